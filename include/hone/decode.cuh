// A warp's attention of up to 8 queries to the keys and values that they share, 16 at a time. A sum may take its terms
// in any order, so a cache goes from memory to the tensor cores as it lies, with no stop in shared memory. It needs sm_80.
#ifndef HONE_DECODE_CUH
#define HONE_DECODE_CUH

#include <cuda_bf16.h>

#include <hone/exp.cuh>
#include <hone/mma.cuh>

namespace hone {

/// Four elements of a query's result, over some of the keys: `sums` add up exp(score - exps.max) * value.
struct AttentionPart {
  ExpSum exps;
  float4 sums;

  __device__ __forceinline__ void add(AttentionPart other) {
    const float max = fmaxf(exps.max, other.exps.max);
    const float mine = fast_exp(exps.max - max), theirs = fast_exp(other.exps.max - max);
    const auto mix = [=](float a, float b) { return a * mine + b * theirs; };
    exps = {max, mix(exps.sum, other.exps.sum)};
    sums = {mix(sums.x, other.sums.x), mix(sums.y, other.sums.y), mix(sums.z, other.sums.z), mix(sums.w, other.sums.w)};
  }

  /// Over no keys, the result is zero.
  __device__ __forceinline__ void finish(__nv_bfloat16* y, float factor = 1) const {
    factor = exps.sum == 0 ? 0 : __fdividef(factor, exps.sum);
    const auto result = Pack<__nv_bfloat16>::from([&](int i) { return (&sums.x)[i % 4] * factor; });
    *reinterpret_cast<uint2*>(y) = {result.word(0), result.word(1)};
  }
};

namespace detail {

/// Eight elements of a cache, as they lie there.
template <int kElementBytes>
struct Eight {
  uint4 bits;

  template <Cache kCache>
  __device__ __forceinline__ void fetch(const void* from) {
    bits = load<kCache>(static_cast<const unsigned*>(from)).bits;
  }

  /// Elements 2 * pair and 2 * pair + 1, in bf16.
  __device__ __forceinline__ unsigned word(int pair) const { return (&bits.x)[pair]; }
};

/// The bits of an e4m3 number, below its sign, are those of a bf16 number that is 2^120 times as small.
template <>
struct Eight<1> {
  uint2 bits;

  template <Cache>
  __device__ __forceinline__ void fetch(const void* from) {
    bits = *static_cast<const uint2*>(from);
  }

  __device__ __forceinline__ unsigned word(int pair) const {
    constexpr unsigned kTwoTo120 = 0x7b807b80, kMinusZero = 0x80008000;
    unsigned both;  // Each byte, extended with its sign.
    asm("prmt.b32 %0, %1, 0, %2;" : "=r"(both) : "r"((&bits.x)[pair / 2]), "r"(pair % 2 == 0 ? 0x9180 : 0xb3a2));
    both = both << 4 & 0x87f087f0;
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(both) : "r"(kTwoTo120), "r"(kMinusZero));
    return both;
  }
};

}  // namespace detail

/// The cache holds bf16 or e4m3. Quad n, which is lanes 4n to 4n + 3, follows query n. The lane at `place` in it gets the
/// scores of a tile's keys 4 * i + place, and holds their values.
template <class Element, int kDim, Cache kCache = Cache::normal>
class DecodingWarp {
  static constexpr int kSpans = kDim / 64;  // A span of a key or a value in bf16 is one line of the cache.
  using Eight = detail::Eight<sizeof(Element)>;
  using Tile = Eight[4][kSpans];

 public:
  static constexpr int kTileKeys = 16, kMostQueries = 8;

  __device__ __forceinline__ DecodingWarp(const __nv_bfloat16* q, int queries) {
#pragma unroll
    for (int p = 0; p < 2 * kSpans; ++p) {
      if (quad_ < queries) query_[p / 2][p % 2] = load(q + quad_ * kDim + 8 * place_ + 32 * p).bits;
    }
  }

  /// Takes the tiles that start at `key`, `stride` apart, and reads nothing from `end` on. A key's tile starts at row
  /// `row_of(key)` of `k` and `v`. The next keys travel while the values are used, and the reverse.
  template <class RowOf>
  __device__ __forceinline__ void walk(const Element* k, const Element* v, RowOf row_of, int key, int stride, int end,
                                       float scale) {
    if (key >= end) return;
    Tile keys, values;
    size_t row = row_of(key);
    const auto fetch_keys = [&](int left) { fetch(keys, k + row * kDim, quad_ / 2, threadIdx.x % 8, left); };
    const auto fetch_values = [&](int left) { fetch(values, v + row * kDim, place_, quad_, left); };
    fetch_keys(end - key);
    fetch_values(end - key);
#pragma unroll 1
    for (; key < end; key += stride) {
      const int left = end - key - stride;
      if (left > 0) row = row_of(key + stride);
      float scores[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float dot = dot_with(keys[i]);
        scores[i] = key + 4 * i + place_ < end ? dot * scale : -INFINITY;
      }
      if (left > 0) fetch_keys(left);
      add_values(scores, values);
      if (left > 0) fetch_values(left);
    }
  }

  /// Some lane calls `put_exps(query, ExpSum)` for each of the 8 queries, and `put_sums(query, i, float4)` for its elements
  /// from 4 * i on.
  template <class PutExps, class PutSums>
  __device__ __forceinline__ void report(PutExps put_exps, PutSums put_sums) const {
    const float exp_sum = warp_reduce<4>(exps_.sum);
    if (place_ == 0) put_exps(quad_, ExpSum{exps_.max, exp_sum});
#pragma unroll
    for (int i = 0; i < 4 * kSpans; ++i) {
      const int span = i / 4, half = i / 2 % 2, n = i % 2;
      const float *a = sums_[span][2 * half], *b = sums_[span][2 * half + 1];
      put_sums(2 * place_ + n, 16 * span + 2 * quad_ + half, float4{a[n], a[2 + n], b[n], b[2 + n]});
    }
  }

 private:
  /// Reads this lane's part of every fourth row. In place of rows past the last, it reads that again.
  __device__ __forceinline__ static void fetch(Tile& to, const Element* from, int row, int part, int rows) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      for (int span = 0; span < kSpans; ++span)
        to[i][span].template fetch<kCache>(from + min(row + 4 * i, rows - 1) * kDim + 8 * part + 64 * span);
    }
  }

  /// The halves of a key's span are neighbouring columns of one tile, and those of a query's are rows 8 apart of the other.
  __device__ __forceinline__ float dot_with(const Eight (&key)[kSpans]) const {
    float tile[4] = {};
#pragma unroll
    for (int span = 0; span < kSpans; ++span) {
      const uint4 low = query_[span][0], high = query_[span][1];
      mma_bf16(tile, {low.x, high.x, low.y, high.y}, {key[span].word(0), key[span].word(1)});
      mma_bf16(tile, {low.z, high.z, low.w, high.w}, {key[span].word(2), key[span].word(3)});
    }
    return tile[0] + tile[3];
  }

  __device__ __forceinline__ void add_values(const float (&scores)[4], const Tile& values) {
    float max = exps_.max;
    for (float score : scores) max = fmaxf(max, score);
    max = warp_reduce<4>(max, Max{});
    const auto weights = Pack<__nv_bfloat16>::from([&](int i) { return fast_exp(scores[i % 4] - max); });
    const float shrink = fast_exp(exps_.max - max);
    exps_ = {max, exps_.sum * shrink + weights[0] + weights[1] + weights[2] + weights[3]};

    const float shrinks[] = {shuffle(shrink, 8 * place_), shuffle(shrink, 8 * place_ + 4)};
#pragma unroll
    for (int span = 0; span < kSpans; ++span) {
#pragma unroll
      for (int pair = 0; pair < 4; ++pair) {
        for (int i = 0; i < 4; ++i) sums_[span][pair][i] *= shrinks[i % 2];
        const auto of = [&](int key) { return values[key][span].word(pair); };
        mma_bf16(sums_[span][pair],
                 {firsts(of(0), of(1)), seconds(of(0), of(1)), firsts(of(2), of(3)), seconds(of(2), of(3))},
                 {weights.word(0), weights.word(1)});
      }
    }
  }

  const int quad_ = threadIdx.x % 32 / 4, place_ = threadIdx.x % 4;
  uint4 query_[kSpans][2] = {};
  /// The quad's maximum, and this lane's share of the sum.
  ExpSum exps_ = no_exps();
  /// [span][pair][2 * e + n] is element 64 * span + 8 * quad + 2 * pair + e of query 2 * place + n.
  float sums_[kSpans][4][4] = {};
};

}  // namespace hone

#endif
