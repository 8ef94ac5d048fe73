#include "init/kernel_lines.hpp"

#include <algorithm>

#include "init/subject.hpp"
#include "kernel/directive.hpp"

namespace hone {
namespace {

bool is_real_number(const std::string& text) {
  try {
    return std::holds_alternative<double>(Expression::parse(text, {}).natural({})) && is_macro_value(text);
  } catch (const BadInput&) {
    return false;
  }
}

/// Whole numbers are tuned around their values. Real ones are mostly constants of the formula, and are only offered.
KernelLines tune_lines(const std::vector<const Item*>& functions, const Params& macros,
                       const SketchedSignature& signature) {
  KernelLines lines;
  const auto is_unknown = [](const SketchedArgument& argument) { return contains(argument.extents, kUnknown); };
  // While a shape is unknown, any of them may be a size.
  Strings& wholes = std::ranges::any_of(signature.arguments, is_unknown) ? lines.offered : lines.used;
  for (const Param& macro : macros) {
    const bool is_used = std::ranges::any_of(functions, [&](const Item* item) { return item->mentions(macro.name); });
    if (!is_used || contains(signature.size_macros, macro.name) || contains(signature.operands, macro.name)) continue;
    const std::int64_t value = whole_value(macro).value_or(0);
    const std::string start = fmt::format("tune {} = ", macro.name);
    if (value > 0 && value <= 1 << 20) {
      wholes.push_back(start + fmt::format("{}, {}, {}", value, value > 1 ? value / 2 : 2, value > 1 ? value * 2 : 4));
    } else if (is_real_number(macro.value)) {
      lines.offered.push_back(start + macro.value);
    }
  }
  for (const std::string& macro : signature.block_sizes)
    lines.used.push_back(
        fmt::format("tune {} = {}", macro, macro.find("SQRT") != std::string::npos ? "16, 8, 32" : "256, 128, 512"));
  return lines;
}

/// The function's name with its namespaces and template arguments. Those that are numbers get `tune` lines.
std::string instantiate(const Item& function, KernelLines& lines) {
  Strings arguments;
  for (const Declared& parameter : function.template_parameters) {
    const std::string& given = parameter.default_value;
    if (contains(parameter.type, "typename") || contains(parameter.type, "class")) {
      arguments.push_back(given.empty() ? "float" : given);
      continue;
    }
    arguments.push_back(parameter.name);
    const std::string start = fmt::format("tune {} = ", parameter.name);
    if (std::ranges::none_of(lines.used, [&](const std::string& line) { return line.starts_with(start); }))
      lines.used.push_back(start + (given.empty() ? kUnknown : given));
  }
  return function.scope + function.name + (arguments.empty() ? "" : "<" + join(arguments) + ">");
}

/// What stands between `<<<` and `>>>`. A block whose size is free gets a `tune` line.
std::string configure(const Item& function, const ThreadMap& threads, const SourceFile& outline, KernelLines& lines) {
  const std::vector<Spread> spreads = threads.spreads();
  Strings grid;
  Strings block;
  const auto spelled = [&](const std::string& size) {
    const bool tuned = std::ranges::any_of(lines.used, [&](const std::string& line) { return words(line)[1] == size; });
    const Param* macro = find_named(outline.macros, size);
    return macro != nullptr && !tuned ? macro->value : size;
  };
  for (const Spread& spread : spreads) {
    block.push_back(spelled(spread.block));
    if (spread.block.empty()) {
      block.back() = fmt::format("HONE_BLOCK_{}", "XYZ"[grid.size()]);
      const char* sizes = spreads.size() == 1 ? "256, 128, 512" : spreads.size() == 2 ? "16, 8, 32" : "8, 4";
      lines.used.push_back(fmt::format("tune {} = {}", block.back(), sizes));
    }
    Strings count = words(spread.count);
    std::ranges::transform(count, count.begin(), spelled);
    const std::string each = spread.each.empty() ? "" : " * " + spelled(spread.each);
    grid.push_back(fmt::format("cdiv({}, {}{})", join(count, " "), block.back(), each));
  }
  const auto dimensions = [](const Strings& sizes) {
    return sizes.empty() ? kUnknown : sizes.size() == 1 ? sizes[0] : "dim3(" + join(sizes) + ")";
  };
  const bool sizes_shared_memory = contains(function.body, "extern") && contains(function.body, "__shared__");
  return fmt::format("{}, {}{}", dimensions(grid), dimensions(block), sizes_shared_memory ? ", ?" : "");
}

}  // namespace

KernelLines lines_for(const Item& function, const SourceFile& outline, const Params& macros, const ThreadMap& threads,
                      const SketchedSignature& signature) {
  KernelLines lines = tune_lines(reached_from(function, outline), macros, signature);
  const std::string symbol = instantiate(function, lines);
  std::string call = "entry " + symbol;
  if (function.is_kernel() && !signature.rows_of_blocks.empty() && threads.suits_any_block()) {
    lines.used.emplace_back("tune HONE_BLOCK_X = 256, 128, 512");
    call = fmt::format("launch {}<<<{}, HONE_BLOCK_X>>>", symbol, signature.rows_of_blocks);
  } else if (function.is_kernel()) {
    call = fmt::format("launch {}<<<{}>>>", symbol, configure(function, threads, outline, lines));
  }
  lines.used.push_back(fmt::format("{}({})", call, signature.call));
  return lines;
}

}  // namespace hone
