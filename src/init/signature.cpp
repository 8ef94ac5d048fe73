#include "init/signature.hpp"

#include <algorithm>

#include "init/indexing.hpp"
#include "init/subject.hpp"

namespace hone {
namespace {

/// Any value serves to check a kernel against its old self, if it is neither 0 nor 1.
std::string value_for(const Declared& parameter, const PlainType& type) {
  const std::string& given = parameter.default_value;
  if (type.is_whole()) return "";
  if (!given.empty() && (given == "false" || given.find_first_not_of("0123456789.eEf+-") == std::string::npos))
    return given;
  return type.element == "bool" ? "true" : parameter.name.starts_with("eps") ? "1e-5" : "0.75";
}

/// That of the reference, if there is one, under the names of the subject's parameters. Its loops are the plainer.
Indexing indexing_for(const Item& subject, const SourceFile& outline, const OwnReference* reference) {
  Item function = reference != nullptr ? *reference->function : subject;
  if (reference != nullptr) {
    std::map<std::string, std::string> names;
    for (std::size_t i = 0; i < function.parameters.size(); ++i)
      names[std::exchange(function.parameters[i].name, reference->arguments[i])] = reference->arguments[i];
    for (std::string& word : function.body)
      word = names.contains(word) ? names[word] : contains(reference->arguments, word) ? word + "_local" : word;
  }
  Strings pointers;
  Strings integers;
  for (const Declared& parameter : function.parameters) {
    const PlainType type = plain_type(parameter, function, outline);
    if (type.pointers > 0 || type.is_whole()) (type.pointers > 0 ? pointers : integers).push_back(parameter.name);
  }
  return indexing_of(function, outline, pointers, integers);
}

Strings extents_for(const Declared& parameter, const PointerUse& use, const Strings& sizes) {
  const auto is_known = [&](const std::string& extent) {
    return contains(sizes, extent) || (!extent.empty() && extent.find_first_not_of("0123456789") == std::string::npos);
  };
  Strings declared = parameter.extents;
  if (declared.size() <= 1 && std::ranges::none_of(declared, is_known))
    return use.extents.empty() ? Strings{kUnknown} : use.extents;
  std::ranges::replace_if(declared, std::not_fn(is_known), kUnknown);
  return declared;
}

void sketch_tensor(SketchedArgument& tensor, const Declared& parameter, const PlainType& type, const PointerUse& use,
                   const Strings& sizes) {
  tensor.role = type.is_const ? Role::in : use.role;
  tensor.extents = extents_for(parameter, use, sizes);
  if (type.lanes > 1) tensor.extents.push_back(std::to_string(type.lanes));
  std::string least;
  for (const std::string& bound : type.is_whole() ? use.bounds : Strings())
    least = least.empty() ? bound : fmt::format("min({}, {})", least, bound);
  if (!least.empty()) tensor.rule = fmt::format(R"-("index({})")-", least);
}

bool is_block_size(const std::string& parameter) {
  const std::string name = lower_case(parameter);
  return name.find("thread") != std::string::npos ||
         (name.find("block") != std::string::npos && name.find("size") != std::string::npos);
}

std::string macro_for(std::string parameter) {
  std::ranges::transform(parameter, parameter.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return "HONE_" + parameter;
}

/// Once every shape is known, an integer that is in none of them is no size. A macro gives way to its value.
void settle_sizes(SketchedSignature& signature, const SourceFile& outline) {
  Strings sizes;
  for (SketchedArgument& argument : signature.arguments) {
    for (std::string& extent : argument.extents) {
      for (const std::string& word : texts_of(tokenize(extent))) {
        add_once(sizes, word);
        if (const Param* macro = find_named(outline.macros, word); macro != nullptr && whole_value(*macro)) {
          add_once(signature.size_macros, word);
          extent = substitute(extent, {{word, std::to_string(whole_value(*macro).value_or(0))}});
        }
      }
    }
  }
  for (SketchedArgument& argument : signature.arguments) {
    if (argument.is_axis() && !contains(sizes, argument.name) && !contains(sizes, kUnknown)) argument.value = kUnknown;
  }
}

}  // namespace

std::string to_string(const SketchedArgument& argument) {
  if (argument.role == Role::scalar)
    return fmt::format("{} {}{}", argument.type, argument.name, argument.is_axis() ? "" : " = " + argument.value);
  const char* role = argument.role == Role::in ? "in" : argument.role == Role::out ? "out" : "inout";
  return fmt::format("{} {} {}[{}]", role, argument.type, argument.name, join(argument.extents));
}

Strings sizes_in(const Item& function, const SourceFile& outline) {
  Strings sizes;
  for (const Declared& parameter : function.parameters) {
    const PlainType type = plain_type(parameter, function, outline);
    if (type.pointers == 0 && type.is_whole()) sizes.push_back(parameter.name);
  }
  for (const Param& macro : outline.macros) {
    if (whole_value(macro).value_or(0) > 0) sizes.push_back(macro.name);
  }
  return sizes;
}

SketchedSignature sketch_signature(const Item& function, const SourceFile& outline, const OwnReference* reference,
                                   const Location& where) {
  Indexing indexing = indexing_for(function, outline, reference);
  SketchedSignature signature{.rows_of_blocks = indexing.rows_of_blocks};
  for (const Declared& parameter : function.parameters) {
    if (contains(parameter.type, "cudaStream_t")) {
      signature.operands.emplace_back("stream");
      continue;
    }
    const PlainType type = plain_type(parameter, function, outline);
    if (type.element.empty() || type.pointers > 1 || (type.pointers == 0 && type.lanes > 1)) {
      throw BadInput(
          where,
          "hone passes numbers, arrays of one type and structs of those, and '{}' of {} is `{}`{}; add a function "
          "that takes only those, and name it with --function",
          parameter.name, function.name, printable(join(parameter.type, " ")),
          type.is_mixed ? ", whose members differ in type" : "");
    }
    const bool launches = !function.is_kernel() && uses_the_device(function, outline);
    if (launches && type.pointers == 0 && is_block_size(parameter.name) && !contains(indexing.sizes, parameter.name)) {
      signature.operands.push_back(signature.block_sizes.emplace_back(macro_for(parameter.name)));
      continue;
    }
    SketchedArgument argument{.name = parameter.name, .type = type.element};
    if (contains(Strings{"", "real", "stream"}, argument.name))
      argument.name += fmt::format("_{}", signature.operands.size() + 1);
    if (type.pointers == 0) {
      argument.value = value_for(parameter, type);
    } else {
      sketch_tensor(argument, parameter, type, indexing.pointers[parameter.name], sizes_in(function, outline));
    }
    signature.operands.push_back(argument.name);
    signature.arguments.push_back(argument);
  }
  for (const std::string& size : indexing.sizes) {
    if (find_named(signature.arguments, size) == nullptr && find_named(outline.macros, size) == nullptr)
      signature.arguments.push_back({.name = size, .type = "i32"});
  }
  settle_sizes(signature, outline);
  return signature;
}

}  // namespace hone
