// A schedule gives a fusion's rows and columns to threads, and writes the function that does its work. A new one is a
// function here, and a line in generate.cpp that says where it applies.
#pragma once

#include "generator/kernel_file.hpp"
#include "generator/recipes.hpp"

namespace hone {

/// Element-wise work in 16-byte vectors.
void write_cuda_vectors(KernelFile& file, const Fusion& fusion);

/// A thread goes down a short strip of elements, whose windows overlap in its registers. It also suits reads that skip or
/// repeat elements.
Fit fit_of_strips(const KernelFile& file, const Fusion& fusion);
void write_cuda_strips(KernelFile& file, const Fusion& fusion);

/// Transposed reads pass through shared memory.
void write_cuda_tiles(KernelFile& file, const Fusion& fusion);

/// Part of a warp, a warp or a block takes a row.
void write_cuda_rows(KernelFile& file, const Fusion& fusion);

/// A thread block cluster takes a row. It needs sm_90.
void write_cuda_clusters(KernelFile& file, const Fusion& fusion);

/// Neighbouring threads take neighbouring rows.
void write_cuda_columns(KernelFile& file, const Fusion& fusion);

/// One pass for a fusion with a softmax between two products. It needs tensor cores.
bool can_attend(const KernelFile& file, const Fusion& fusion);
bool attends_in_16_bits(const KernelFile& file, const Fusion& fusion);
void write_cuda_attention(KernelFile& file, const Fusion& fusion);

void write_cpu_vectors(KernelFile& file, const Fusion& fusion);
void write_cpu_tiles(KernelFile& file, const Fusion& fusion);
void write_cpu_rows(KernelFile& file, const Fusion& fusion);
void write_cpu_columns(KernelFile& file, const Fusion& fusion);

/// A packed GEMM, with the other work in its packing and its epilogue. The fusion must have a `Product`.
void write_cpu_product(KernelFile& file, const Fusion& fusion);

/// The results of functions are kept from one pass over a row to the next. It needs one column index, and no chunks.
void write_cpu_buffered_rows(KernelFile& file, const Fusion& fusion);

}  // namespace hone
