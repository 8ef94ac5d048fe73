// What lets the chunks of a scan, one to a warp, find their starting values in a single launch.
//
// Chunks form a tree with 32 children to a node. Each posts the total of the largest subtree that ends with it. The first
// of each 32 combines the posts of its ancestors' earlier siblings, and passes that on to its own. So no chain of waits
// is much longer than the tree is deep, few warps read any one post, and the order of the operations is fixed.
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
/// it have the earlier ones. `posts` starts as zeros, with two words for each warp and each 32 bits of a value.
template <class Value, class Operation, class Identity>
__device__ __forceinline__ Value look_back(const Lanes<32>& team, void* posts, long chunk, Value total,
                                           Operation operation, Identity identity) {
  struct Posts {
    detail::Post<Value> subtree, before;
  };
  Posts* const of_row = static_cast<Posts*>(posts) + (team.row() - chunk);
  // A node has `size` chunks.
  const auto earlier_siblings = [&](long node, long size) {
    const long sibling = node / 32 * 32 + team.rank();
    return team.reduce(sibling < node ? of_row[(sibling + 1) * size - 1].subtree.await() : Value(identity), operation);
  };
  const int place = chunk % 32;
  if (place < 31 && team.rank() == 0) of_row[chunk].subtree.publish(total);
  Value before = identity;
  if (place == 0) {
    for (long size = 32; size <= chunk; size *= 32) before = operation(earlier_siblings(chunk / size, size), before);
    if (team.rank() == 0) of_row[chunk].before.publish(before);
    return before;
  }
  before = earlier_siblings(chunk, 1);
  if (place == 31) {
    total = operation(before, total);
    for (long size = 32; chunk / size % 32 == 31; size *= 32)
      total = operation(earlier_siblings(chunk / size, size), total);
    if (team.rank() == 0) of_row[chunk].subtree.publish(total);
  }
  return operation(of_row[chunk - place].before.await(), before);
}

}  // namespace hone

#endif
