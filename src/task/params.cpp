#include "task/params.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "task/task.hpp"

namespace hone {
namespace {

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

/// Walks the combinations in order, leaving a branch as soon as a `require` line rules it out.
class FirstCombination {
 public:
  FirstCombination(const Kernel& kernel, std::vector<Scope> scopes) : kernel_(kernel), scopes_(std::move(scopes)) {}

  bool extend(Params& params) {
    const auto unmet = [&](Scope scope) {
      add_definitions(scope, kernel_);
      return unmet_requirement(kernel_, scope) != nullptr;
    };
    if (std::ranges::any_of(scopes_, unmet)) return false;
    if (params.size() == kernel_.tunables.size()) return true;
    const Tunable& next = kernel_.tunables[params.size()];
    for (const std::string& value : next.values) {
      if (--patience_ < 0) break;
      params.push_back({next.name, value});
      for (Scope& scope : scopes_) scope[next.name] = value_of(value);
      if (extend(params)) return true;
      params.pop_back();
    }
    for (Scope& scope : scopes_) scope.erase(next.name);
    return false;
  }

  bool gave_up() const { return patience_ < 0; }

 private:
  const Kernel& kernel_;
  std::vector<Scope> scopes_;
  int patience_ = 1'000'000;
};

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

Scope kernel_scope(const Task& task, const Kernel& kernel, const Params& params, const Shape& shape, int processors) {
  Scope scope = with_params(task.scope_at(shape), kernel, params);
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
  std::vector<Scope> at_shapes = {kernel.words};
  for (const Shape& shape : shapes) at_shapes.push_back(with_params(task.scope_at(shape), kernel, {}));
  Params params;
  if (FirstCombination(kernel, at_shapes).extend(params)) return params;
  FirstCombination anywhere(kernel, {kernel.words});
  if (anywhere.extend(params)) return params;
  throw BadInput(kernel.requirements.front().where(), "{}",
                 anywhere.gave_up()
                     ? "none of the first million combinations meets `require`; list values that do first"
                     : "the `require` lines exclude every combination of the tuned values; loosen them");
}

}  // namespace hone
