#pragma once

#include <string>
#include <vector>

#include "task/kernel.hpp"
#include "task/shape.hpp"

namespace hone {

/// A macro and its value.
struct Param {
  std::string name;
  std::string value;

  bool operator==(const Param&) const = default;
};

/// A value for each of a kernel's tunables, in their order.
using Params = std::vector<Param>;

/// `BLOCK=256 HELD=4`.
std::string to_string(const Params& params);

/// The number that a macro's value spells, if it spells one.
std::optional<Number> number_in(const std::string& value);

/// See `Kernel::words`.
Scope word_values(const Kernel& kernel);

/// Adds the params to `scope`, and the `define`d macros that then have a value.
Scope with_params(Scope scope, const Kernel& kernel, const Params& params);

/// What a kernel's expressions see at one shape: axes, scalars, params, `define`d macros and `SM_COUNT`.
Scope kernel_scope(const Task& task, const Kernel& kernel, const Params& params, const Shape& shape, int processors,
                   const Scope& scalars = {});

/// The first `require` line that does not hold in `scope`, or null. Lines that mention names missing from `scope`
/// are passed over. A line that cannot be evaluated, as in `N % 0`, does not hold.
const Expression* unmet_requirement(const Kernel& kernel, const Scope& scope);

/// A copy of `kernel` whose tunables named in `settings` have only the given values.
KernelRef pin(const KernelRef& kernel, const Params& settings);

/// The first combination that meets `require` at every shape, or else the first that meets the lines that name no
/// axis. Throws `BadInput` if there is none.
Params default_params(const Task& task, const Kernel& kernel, const std::vector<Shape>& shapes);

}  // namespace hone
