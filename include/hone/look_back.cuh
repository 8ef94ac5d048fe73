// What lets the chunks of a scan, one to a warp, find their starting values in a single launch.
//
// Chunks form a tree with 32 children to a node. Each posts the total of the largest subtree that ends with it, and
// combines the posts of its ancestors' earlier siblings. So no chain of waits is longer than the tree is deep, and the
// order of the operations is fixed.
#ifndef HONE_LOOK_BACK_CUH
#define HONE_LOOK_BACK_CUH

#include <hone/team.cuh>

namespace hone {
namespace detail {

/// Each 32 bits of a value travel in one word with the mark that they are there, so they need no fence.
template <class Value>
struct Post {
  static constexpr int kWords = sizeof(Value) / 4;
  static constexpr long long kPatience = 1LL << 36;  // In clock cycles: half a minute.

  unsigned long long words[kWords];

  __device__ __forceinline__ void publish(Value value) {
    unsigned bits[kWords];
    memcpy(bits, &value, sizeof(Value));
#pragma unroll
    for (int i = 0; i < kWords; ++i)
      asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(words + i), "l"(1ULL << 32 | bits[i]));
  }

  __device__ __forceinline__ Value await() const {
    const long long deadline = clock64() + kPatience;
    unsigned bits[kWords];
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      for (unsigned long long word;; __nanosleep(200)) {
        asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(word) : "l"(words + i));
        bits[i] = word;
        if (word != 0) break;
        if (clock64() > deadline) __trap();
      }
    }
    Value value;
    memcpy(&value, bits, sizeof(Value));
    return value;
  }
};

}  // namespace detail

/// The totals of a row's earlier chunks, combined. Warp `team.row()` has the chunk of this number, and the warps before
/// it have the earlier ones. `posts` starts as zeros, with a word for each warp and each 32 bits of a value.
template <class Value, class Operation, class Identity>
__device__ __forceinline__ Value look_back(const Lanes<32>& team, void* posts, long chunk, Value total,
                                           Operation operation, Identity identity) {
  detail::Post<Value>* const of_row = static_cast<detail::Post<Value>*>(posts) + (team.row() - chunk);
  Value before = identity;
  bool has_posted = false;
  for (long node = chunk, size = 1;; node /= 32, size *= 32) {
    const int place = node % 32;
    if (!has_posted && place < 31) {
      if (team.rank() == 0) of_row[chunk].publish(operation(before, total));
      has_posted = true;
    }
    if (node == 0) return before;
    const long sibling = node - place + team.rank();
    const Value posted = sibling < node ? of_row[(sibling + 1) * size - 1].await() : Value(identity);
    before = operation(team.reduce(posted, operation), before);
  }
}

}  // namespace hone

#endif
