#pragma once

#include "generator/kernel_file.hpp"

namespace hone {

/// What stands before the name of a kernel whose blocks have at most so many threads. With `resident`, the compiler
/// leaves room for only so many on a multiprocessor, and uses the registers that this frees to start its loads early.
std::string kernel_attributes(const Term& threads, const Term& resident = 0);

/// The grid and the block of a `launch` line. The grid is never empty. Where `may_be_many` and the axes allow more
/// blocks than one dimension holds, it has two, which `hone::block_index()` counts together.
std::string launch_sizes(const Term& blocks, const std::string& block, bool may_be_many = true);

/// The number or the macro that is `width` where all those sizes are multiples of it, and 1 elsewhere.
std::string width_macro(KernelFile& file, const Term& width, const Terms& multiples);

/// Declares the number of a thread or a block, which ends if there is no work for it, and defines `indices` from that.
void open_item(CodeBlock& body, const std::string& number, const Terms& indices, const Terms& terms);

}  // namespace hone
