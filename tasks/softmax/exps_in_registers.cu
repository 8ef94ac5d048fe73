// One block per row, just large enough to hold it at HELD chunks a thread. Each thread takes its
// exponentials against its own maximum and keeps them in registers, so one reduction and one factor
// finish the row. Only what a longer row has beyond MAX_BLOCK * HELD chunks is read twice.
//
// hone: tune HELD = 4, 2, 3, 6, 8
// hone: tune MAX_BLOCK = 256, 512, 1024
// hone: tune STREAM = 0, 1
// hone: require MAX_BLOCK * HELD <= 4096
// hone: launch softmax<<<rows, min(MAX_BLOCK, 32 * cdiv(cols, 32 * 8 * HELD))>>>(y, x, cols)
#include <cuda_bf16.h>

// Eight bf16 values. A struct of __nv_bfloat162 would be moved four bytes at a time.
using Chunk = uint4;

struct Exps {
  float2 pair[4];
};

// Part of a row: `sum` is the sum of exp(x - max) over it.
struct Partial {
  float max, sum;
};

// Missing elements read as minus infinity. Maxima start from a finite value, so the difference is never NaN.
constexpr unsigned short kMinusInfinity = 0xff80;
constexpr unsigned kTwoMinusInfinities = 0xff80ff80;
constexpr float kLowest = -3.4e38f;

__device__ __nv_bfloat162* pairs(Chunk& chunk) { return reinterpret_cast<__nv_bfloat162*>(&chunk); }

// __expf, less the three instructions that it spends on subnormal results.
__device__ float fast_exp(float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x * 1.44269504f));
  return result;
}

__device__ float max_of(Chunk chunk, float so_far) {
  const __nv_bfloat162* p = pairs(chunk);
  const __nv_bfloat162 larger = __hmax2(__hmax2(p[0], p[1]), __hmax2(p[2], p[3]));
  return fmaxf(so_far, __bfloat162float(__hmax(larger.x, larger.y)));
}

__device__ Exps exps_of(Chunk chunk, float max) {
  const unsigned words[] = {chunk.x, chunk.y, chunk.z, chunk.w};
  Exps exps;
  for (int p = 0; p < 4; ++p) {
    const unsigned word = words[p];  // A shift and a mask widen it in fewer instructions than __bfloat1622float2.
    exps.pair[p] = {fast_exp(__uint_as_float(word << 16) - max), fast_exp(__uint_as_float(word & 0xffff0000) - max)};
  }
  return exps;
}

__device__ float sum_of(const Exps& exps) {
  float sum = 0;
  for (float2 e : exps.pair) sum += e.x + e.y;
  return sum;
}

// With STREAM, the cache is told that nothing will read the result soon.
__device__ void store_scaled(Chunk* to, const Exps& exps, float scale) {
  Chunk chunk;
  for (int p = 0; p < 4; ++p) pairs(chunk)[p] = __floats2bfloat162_rn(exps.pair[p].x * scale, exps.pair[p].y * scale);
  if (STREAM) return __stcs(to, chunk);
  *to = chunk;
}

__device__ Partial including(Partial part, Chunk chunk) {
  const float max = max_of(chunk, part.max);
  return {max, part.sum * fast_exp(part.max - max) + sum_of(exps_of(chunk, max))};
}

__device__ Partial warp_merge(Partial part) {
  float max = part.max;
  for (int offset = 16; offset > 0; offset /= 2) max = fmaxf(max, __shfl_xor_sync(~0u, max, offset));
  float sum = part.sum * fast_exp(part.max - max);
  for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_xor_sync(~0u, sum, offset);
  return {max, sum};
}

__device__ Partial block_merge(Partial part) {
  __shared__ Partial of_warp[MAX_BLOCK / 32];
  const unsigned lane = threadIdx.x % 32;
  part = warp_merge(part);
  if (lane == 0) of_warp[threadIdx.x / 32] = part;
  __syncthreads();
  return warp_merge(lane < blockDim.x / 32 ? of_warp[lane] : Partial{kLowest, 0});
}

__global__ void __launch_bounds__(MAX_BLOCK)
    softmax(__nv_bfloat16* __restrict__ y, const __nv_bfloat16* __restrict__ x, int cols) {
  const size_t start = size_t{blockIdx.x} * cols;
  const int first = threadIdx.x, block = blockDim.x;
  const int rest = first + HELD * block;

  // A row is a head, aligned chunks and a tail. The 14 or fewer loose elements go one to a thread.
  const int head = min(cols, int(-start % 8));
  const int chunks = (cols - head) / 8;
  const int loose_col = first < head ? first : first + 8 * chunks;
  const Chunk* in = reinterpret_cast<const Chunk*>(x + start + head);
  Chunk* out = reinterpret_cast<Chunk*>(y + start + head);

  Chunk held[HELD];
#pragma unroll
  for (int i = 0; i < HELD; ++i) {
    held[i] = {kTwoMinusInfinities, kTwoMinusInfinities, kTwoMinusInfinities, kTwoMinusInfinities};
    if (const int c = first + i * block; c < chunks) held[i] = in[c];
  }
  const float loose = __bfloat162float(loose_col < cols ? x[start + loose_col] : __ushort_as_bfloat16(kMinusInfinity));

  Partial mine = {fmaxf(kLowest, loose), 0};
  mine.sum = fast_exp(loose - mine.max);
#pragma unroll 1
  for (int c = rest; c < chunks; c += block) mine = including(mine, in[c]);

  float max = mine.max;
  for (Chunk chunk : held) max = max_of(chunk, max);
  float sum = mine.sum * fast_exp(mine.max - max);
  Exps exps[HELD];
#pragma unroll
  for (int i = 0; i < HELD; ++i) {
    exps[i] = exps_of(held[i], max);
    sum += sum_of(exps[i]);
  }

  const Partial row = block_merge({max, sum});
  const float reciprocal = __fdividef(1, row.sum);
  const float scale = fast_exp(max - row.max) * reciprocal;
#pragma unroll
  for (int i = 0; i < HELD; ++i) {
    if (const int c = first + i * block; c < chunks) store_scaled(out + c, exps[i], scale);
  }
  if (loose_col < cols) y[start + loose_col] = __float2bfloat16(fast_exp(loose - row.max) * reciprocal);
#pragma unroll 1
  for (int c = rest; c < chunks; c += block) store_scaled(out + c, exps_of(in[c], row.max), reciprocal);
}
