#include "task/params.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "task/knot.hpp"
#include "task/task.hpp"

namespace hone {
namespace {

constexpr Fuel kFuelForDefaults = 2'000'000;

Number word_value(const std::string& word) { return static_cast<std::int64_t>(derive_seed(0, word) >> 12); }

Number value_of(const std::string& text) { return number_in(text).value_or(word_value(text)); }

bool knows_all(const Scope& scope, const Expression& expression) {
  return std::ranges::all_of(expression.names(), [&](const std::string& name) { return scope.contains(name); });
}

/// Adds each `define`d macro whose value follows from `scope`. `kernel_scope` reports those that have none.
void add_definitions(Scope& scope, const Kernel& kernel) {
  for (const Definition& definition : kernel.definitions) {
    if (!knows_all(scope, definition.value)) continue;
    try {
      const Number value = definition.value.natural(scope);
      scope[definition.name] = value;
    } catch (const BadInput&) {
      continue;
    }
  }
}

/// The first allowed combination. Where that lies too deep to find, another will do, but always the same one.
std::optional<Params> first_allowed(const Kernel& kernel, const std::vector<Scope>& scopes, bool& gave_up) {
  Point point(kernel.tunables.size());
  for (const Knot& knot : knots_of(kernel, scopes)) {
    Fuel fuel = kFuelForDefaults;
    if (knot.walk(point, fuel, [] { return true; })) continue;
    if (fuel < 0) {
      Random random(0);
      fuel = kFuelForDefaults;
      if (knot.draw(point, random, fuel)) continue;
    }
    gave_up = fuel < 0;
    return std::nullopt;
  }
  Params params;
  for (const Tunable& tunable : kernel.tunables) params.push_back({tunable.name, tunable.values[point[params.size()]]});
  return params;
}

}  // namespace

std::string to_string(const Params& params) {
  Strings settings;
  for (const Param& param : params) settings.push_back(param.name + "=" + param.value);
  return join(settings, " ");
}

std::optional<Number> number_in(const std::string& value) {
  if (value.empty() || (is_name_start(value[0]) && value != "true" && value != "false")) return std::nullopt;
  try {
    return Expression::parse(value, {}).natural({});
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

Scope word_values(const Kernel& kernel) {
  Scope scope;
  for (const Tunable& tunable : kernel.tunables) {
    for (const std::string& value : tunable.values) {
      if (is_name_start(value[0])) scope[value] = word_value(value);
    }
  }
  return scope;
}

Scope with_params(Scope scope, const Kernel& kernel, const Params& params) {
  scope.insert(kernel.words.begin(), kernel.words.end());
  for (const Param& param : params) scope[param.name] = value_of(param.value);
  add_definitions(scope, kernel);
  return scope;
}

Scope kernel_scope(const Task& task, const Kernel& kernel, const Params& params, const Shape& shape, int processors,
                   const Scope& scalars) {
  Scope scope = with_params(task.scope_at(shape, scalars), kernel, params);
  scope["SM_COUNT"] = std::int64_t{processors};
  for (const Definition& definition : kernel.definitions) scope[definition.name] = definition.value.natural(scope);
  return scope;
}

const Expression* unmet_requirement(const Kernel& kernel, const Scope& scope) {
  for (const Expression& requirement : kernel.requirements) {
    if (!knows_all(scope, requirement)) continue;
    try {
      if (!requirement.holds(scope)) return &requirement;
    } catch (const BadInput&) {
      return &requirement;
    }
  }
  return nullptr;
}

KernelRef pin(const KernelRef& kernel, const Params& settings) {
  auto pinned = std::make_shared<Kernel>(*kernel);
  for (Tunable& tunable : pinned->tunables) {
    if (const Param* setting = find_named(settings, tunable.name)) tunable.values = {setting->value};
  }
  return pinned;
}

Params default_params(const Task& task, const Kernel& kernel, const std::vector<Shape>& shapes) {
  std::vector<Scope> at_shapes = {Scope()};
  for (const Shape& shape : shapes) at_shapes.push_back(task.scope_at(shape));
  bool gave_up = false;
  if (const std::optional<Params> params = first_allowed(kernel, at_shapes, gave_up)) return *params;
  if (const std::optional<Params> params = first_allowed(kernel, {Scope()}, gave_up)) return *params;
  throw BadInput(kernel.requirements.front().where(), "{}",
                 gave_up ? "a long search found no combination that meets `require`; loosen it, or list values that "
                           "meet it first"
                         : "the `require` lines exclude every combination of the tuned values; loosen them");
}

}  // namespace hone
