// The recorded launches of a kernel, in the terms of its signature.
#pragma once

#include "capture/recorded_run.hpp"
#include "init/signature.hpp"

namespace hone {

/// One launch.
struct Observation {
  std::array<std::int64_t, 7> sizes{};
  Scope scalars;
  /// Each reaches no further than the next one that starts in the same allocation. A null pointer has none.
  std::map<std::string, RecordedMemory> tensors;
};

/// The kernel with the types that the launched instance has, and its template arguments in its name.
Item as_launched(Item kernel, const std::string& symbol);

/// Throws `BadInput` if the launch's parameters are not those of the signature.
Observation observe(const SketchedSignature& signature, const RecordedLaunch& launch, const Location& where);

/// An expression over the `sizes` that has one value in each of the launches, or "". It is a product of up to three,
/// times a small number; or, with a `divisor`, that product over it, rounded up.
std::string fit_product(const std::vector<Observation>& launches, const Strings& sizes,
                        const std::vector<std::int64_t>& values, const Param& divisor = {});

}  // namespace hone
