// Whole matrix products on the tensor cores, whose operands and epilogue are functions: see docs/tiles.md.
#ifndef HONE_PRODUCT_CUH
#define HONE_PRODUCT_CUH

#include <hone/math.hpp>
#include <hone/tile/implicit_gemm.cuh>
#include <hone/tile/overlapped_gemm.cuh>
#include <hone/tile/packed_gemm.cuh>

#endif
