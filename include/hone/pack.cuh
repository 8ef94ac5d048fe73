// Sixteen bytes of elements, the most that a thread moves in one instruction. Elements are read as `float` if they are
// narrower, and rounded to nearest even on the way back.
#ifndef HONE_PACK_CUH
#define HONE_PACK_CUH

struct __nv_bfloat16;

namespace hone {
namespace detail {

template <class Element, bool kIsNarrow = __is_class(Element)>
struct Widened {
  using Type = Element;
};
template <class Element>
struct Widened<Element, true> {
  using Type = float;
};

template <class Element>
constexpr bool kIsBf16 = false;
template <>
inline constexpr bool kIsBf16<__nv_bfloat16> = true;

}  // namespace detail

/// The type to compute in: `float` for bf16, f16 and fp8, and otherwise the type itself.
template <class Element>
using Wide = typename detail::Widened<Element>::Type;

/// Index a pack only with constants, as in an unrolled loop, or it leaves the registers.
template <class Element>
struct Pack {
  static constexpr int kSize = 16 / sizeof(Element);

  uint4 bits;  // An array of elements would be moved one at a time.

  /// The pack of value_at(0), value_at(1) and so on.
  template <class Function>
  __device__ __forceinline__ static Pack from(Function value_at) {
    Pack pack;
#pragma unroll
    for (int i = 0; i < kSize; i += 2) {
      const Wide<Element> first = value_at(i), second = value_at(i + 1);
#if __CUDA_ARCH__ >= 800
      if constexpr (detail::kIsBf16<Element>) {
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"((&pack.bits.x)[i / 2]) : "f"(second), "f"(first));
        continue;
      }
#endif
      const Element pair[] = {Element(first), Element(second)};
      memcpy(reinterpret_cast<char*>(&pack.bits) + i * sizeof(Element), pair, sizeof(pair));
    }
    return pack;
  }

  __device__ __forceinline__ static Pack filled(Wide<Element> value) {
    return from([=](int) { return value; });
  }

  __device__ __forceinline__ unsigned word(int i) const { return (&bits.x)[i]; }

  __device__ __forceinline__ Wide<Element> operator[](int i) const {
    if constexpr (detail::kIsBf16<Element>) {
      return __uint_as_float(i % 2 == 0 ? word(i / 2) << 16 : word(i / 2) & 0xffff0000);
    } else {
      return Wide<Element>(reinterpret_cast<const Element*>(&bits)[i]);
    }
  }
};

/// What the caches are told about an access to global memory.
enum class Cache {
  normal,
  streaming,  ///< Nothing will want it again soon, so it is evicted first.
  l2_only,    ///< For loads that should take no room in L1.
  read_only,  ///< For loads of what nothing writes while the kernel runs.
  read_once,  ///< Like read_only, and it takes no room in L1.
  lasting,    ///< For loads that L2 should evict last, and so after what the kernel writes.
};

#define HONE_LOAD_LASTING(in_l1, operands)                                  \
  "{ .reg .b64 policy; createpolicy.fractional.L2::evict_last.b64 policy; " \
  "ld.global" in_l1 ".L2::cache_hint" operands ", policy; }"

/// `from` must be a multiple of 16 bytes.
template <Cache kCache = Cache::normal, class Element>
__device__ __forceinline__ Pack<Element> load(const Element* from) {
  const uint4* address = reinterpret_cast<const uint4*>(from);
  if constexpr (kCache == Cache::streaming) return {__ldcs(address)};
  if constexpr (kCache == Cache::lasting) {
#if __CUDA_ARCH__ >= 800
    uint4 bits;
    asm volatile(HONE_LOAD_LASTING("", ".v4.u32 {%0, %1, %2, %3}, [%4]")
                 : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
                 : "l"(address));
    return {bits};
#else
    return {*address};
#endif
  }
  if constexpr (kCache == Cache::l2_only) return {__ldcg(address)};
  if constexpr (kCache == Cache::read_only) return {__ldg(address)};
  if constexpr (kCache == Cache::read_once) {
    uint4 bits;
    // Volatile, or the compiler could lift it out of the test that guards it.
    asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
                 : "l"(address));
    return {bits};
  }
  if constexpr (kCache == Cache::normal) return {*address};
}

/// Starts to bring what lies around an address into L2.
__device__ __forceinline__ void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// One float, which L2 evicts last.
__device__ __forceinline__ float load_lasting(const float* from) {
#if __CUDA_ARCH__ >= 800
  float value;
  asm(HONE_LOAD_LASTING(".L1::evict_last", ".f32 %0, [%1]") : "=f"(value) : "l"(from));
  return value;
#else
  return *from;
#endif
}

#undef HONE_LOAD_LASTING

/// `to` must be a multiple of 16 bytes.
template <Cache kCache = Cache::normal, class Element>
__device__ __forceinline__ void store(Element* to, Pack<Element> pack) {
  static_assert(kCache == Cache::normal || kCache == Cache::streaming, "a store is normal or streaming");
  uint4* address = reinterpret_cast<uint4*>(to);
  if constexpr (kCache == Cache::streaming) __stcs(address, pack.bits);
  if constexpr (kCache == Cache::normal) *address = pack.bits;
}

/// Starts to copy a pack into shared memory, past the registers. It needs sm_80, as do the next two.
template <Cache kCache = Cache::normal, class Element>
__device__ __forceinline__ void start_copy(Pack<Element>* to, const Element* from) {
  static_assert(kCache == Cache::normal || kCache == Cache::streaming, "a copy is normal or streaming");
  // Before CUDA 13.4, ptxas can turn a copy with a hint into an illegal instruction.
  constexpr bool kTakesHints = 100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__ >= 1304;
  const unsigned shared = __cvta_generic_to_shared(to);
  if constexpr (kCache == Cache::streaming && kTakesHints) {
    unsigned long long policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;" ::"r"(shared), "l"(from), "l"(policy)
                 : "memory");
  } else {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared), "l"(from) : "memory");
  }
}

/// Makes a batch of the copies that this thread has started since the last, even if there are none.
__device__ __forceinline__ void close_batch() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits for all of this thread's batches but the newest kPending. Other threads also need a barrier to see them.
template <int kPending = 0>
__device__ __forceinline__ void wait_for_batches() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

/// Reads up to `count` elements one at a time, from any address. The rest of the pack is `fill`.
template <class Element>
__device__ __forceinline__ Pack<Element> load_some(const Element* from, long long count, Wide<Element> fill = 0) {
  return Pack<Element>::from([=](int i) { return i < count ? Wide<Element>(from[i]) : fill; });
}

/// Writes up to `count` elements one at a time, to any address.
template <class Element>
__device__ __forceinline__ void store_some(Element* to, long long count, Pack<Element> pack) {
#pragma unroll
  for (int i = 0; i < Pack<Element>::kSize; ++i) {
    if (i < count) to[i] = Element(pack[i]);
  }
}

/// A row that starts anywhere, seen as `head` loose elements, then aligned packs, then a loose tail.
template <class Element>
struct Split {
  int head, packs;

  __device__ __forceinline__ Split(const Element* row, int length)
      : head(min(length, int(-reinterpret_cast<size_t>(row) % 16 / sizeof(Element)))),
        packs(unsigned(length - head) / Pack<Element>::kSize) {}

  /// The column where a pack starts.
  __device__ __forceinline__ int column(int pack) const { return head + pack * Pack<Element>::kSize; }

  /// The column of loose element `i`, which is past the row's end if there is none. A warp can take them all at once.
  __device__ __forceinline__ int loose_column(int i) const { return i < head ? i : i + packs * Pack<Element>::kSize; }
};

}  // namespace hone

#endif
