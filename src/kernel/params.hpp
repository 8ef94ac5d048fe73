#pragma once

#include <string>
#include <vector>

#include "kernel/kernel.hpp"
#include "source/macros.hpp"

namespace hone {

/// The number that a macro's value spells, if it spells one.
std::optional<Number> number_in(const std::string& value);

/// See `Kernel::words`.
Scope word_values(const Kernel& kernel);

/// Adds the params to `scope`, and the `define`d macros that then have a value.
Scope with_params(Scope scope, const Kernel& kernel, const Params& params);

/// The first `require` line that does not hold in `scope`, or null. Lines that mention names missing from `scope`
/// are passed over. A line that cannot be evaluated, as in `N % 0`, does not hold.
const Expression* unmet_requirement(const std::vector<Expression>& requirements, const Scope& scope);

/// With the value of each param that a switch names, as `-maxrregcount=LIMIT` does.
Flags flags_with(Flags flags, const Params& params);

/// A copy of `kernel` whose tunables named in `settings` have only the given values.
KernelRef pin(const KernelRef& kernel, const Params& settings);

}  // namespace hone
