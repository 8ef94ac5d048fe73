// A product whose results an element-wise line interleaves, as that of a strided transposed convolution does its phases.
// Such a line can still be the epilogue, if it goes over the product's elements and scatters its own.
#pragma once

#include "formula/formula.hpp"

namespace hone {

struct Scatter {
  /// The line, over the product's indices and with the product in it.
  Assignment line;
  /// Where each of its elements goes, and whether there is such a place.
  Terms subscripts;
  Term condition;
};

/// `read` is that of `product` in `reader`. The phases of an operand differ only in which taps they have; that is left to
/// the other operand's zeros, so that all phases share its windows.
std::optional<Scatter> scatter_of(const Assignment& product, const Term& read, const Assignment& reader);

}  // namespace hone
