// Rows that are too few or too long are split into chunks, whose results are merged in a fixed order.
#pragma once

#include "generator/cuts.hpp"

namespace hone {

/// Whether a fusion with one row index and one column index can still be split with one more reduction of
/// `write.value`; or, without a `reducer`, with that write.
bool can_be_split(const Fusion& fusion, const std::string& reducer, const TensorWrite& write);

/// The fusions that do its work in chunks of `size` columns. It adds the scratch through which they talk.
std::vector<Fusion> split_rows(const Fusion& whole, const Term& size, const CutRules& rules,
                               std::vector<ScratchTensor>& scratch);

/// Whether it is a scan whose chunks, in the order of their threads, need only earlier ones.
bool can_look_back(const Fusion& fusion);

}  // namespace hone
