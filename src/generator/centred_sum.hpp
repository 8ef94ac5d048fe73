// A sum of `square(value - centre)` or `exp(value - centre)`, where the centre is the same for all its terms. A chunk of
// the terms can be summed about a centre of its own, and so need not wait for the whole's.
#pragma once

#include "formula/term.hpp"

namespace hone {

struct CentredSum {
  Term value;
  Term centre;
  bool is_exponential = false;

  /// Of `value` over a chunk, it gives the `first` of the functions below.
  std::string first_reducer() const { return is_exponential ? "max" : "sum"; }

  /// What a chunk of `length` terms sums.
  Term term_in_chunk(const Term& first, const Term& length) const;

  /// What the chunk adds to the whole, given its `own` sum.
  Term share(const Term& own, const Term& first, const Term& length) const;
};

/// `term` is what is reduced, along those indices.
std::optional<CentredSum> centred_sum(const std::string& reducer, const Term& term, const Terms& along);

}  // namespace hone
