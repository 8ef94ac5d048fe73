#include "kernel/params.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "expression/scanner.hpp"

namespace hone {
namespace {

Number word_value(const std::string& word) { return static_cast<std::int64_t>(derive_seed(0, word) >> 12); }

Number value_of(const std::string& text) { return number_in(text).value_or(word_value(text)); }

/// Adds each `define`d macro whose value follows from `scope`. `LaunchPlan::scope_at` reports those that have none.
void add_definitions(Scope& scope, const Kernel& kernel) {
  for (const Definition& definition : kernel.definitions) {
    if (!definition.value.is_known_in(scope)) continue;
    try {
      const Number value = definition.value.natural(scope);
      scope[definition.name] = value;
    } catch (const BadInput&) {
      continue;
    }
  }
}

}  // namespace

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

const Expression* unmet_requirement(const std::vector<Expression>& requirements, const Scope& scope) {
  for (const Expression& requirement : requirements) {
    if (!requirement.is_known_in(scope)) continue;
    try {
      if (!requirement.holds(scope)) return &requirement;
    } catch (const BadInput&) {
      return &requirement;
    }
  }
  return nullptr;
}

Flags flags_with(Flags flags, const Params& params) {
  for (std::string& option : flags.options) {
    const std::size_t start = option.rfind('=') + 1;
    const Param* param = start > 0 && !option.starts_with("-D") ? find_named(params, option.substr(start)) : nullptr;
    // Only a number or a word, which cannot make another flag of it.
    if (param != nullptr && std::ranges::all_of(param->value, is_name_part))
      option = option.substr(0, start) + param->value;
  }
  return flags;
}

KernelRef pin(const KernelRef& kernel, const Params& settings) {
  auto pinned = std::make_shared<Kernel>(*kernel);
  for (Tunable& tunable : pinned->tunables) {
    if (const Param* setting = find_named(settings, tunable.name)) tunable.values = {setting->value};
  }
  return pinned;
}

}  // namespace hone
