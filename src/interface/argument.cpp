#include "interface/argument.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace hone {
namespace {

Type read_type(Scanner& scanner, const TypeAliases& aliases) {
  const std::string name = scanner.name("a type");
  if (aliases.contains(name)) return aliases.at(name);
  if (const std::optional<Type> type = parse_type(name)) return *type;
  Strings known = type_names();
  for (const auto& alias : aliases) known.push_back(alias.first);
  throw BadInput(scanner.where(), "unknown type '{}'{}", name, suggestion(name, known));
}

void read_extent(Scanner& scanner, Argument& tensor) {
  Expression extent = Expression::parse(scanner);
  if (tensor.role != Role::scratch && scanner.accept_word("in")) {
    if (tensor.used.size() == kMostGaps)
      throw BadInput(tensor.where, "at most {} dimensions can have gaps; merge some", kMostGaps);
    tensor.used.push_back({tensor.extents.size(), std::exchange(extent, Expression::parse(scanner))});
  }
  tensor.extents.push_back(extent);
}

/// Each row starts on a byte.
void count_in_bytes(Argument& tensor) {
  if (tensor.role != Role::in || !tensor.used.empty())
    throw BadInput(tensor.where, "only an `in` tensor without gaps can be {}; declare its bytes as u8", tensor.packed);
  tensor.extents.back() = Expression::binary(Operation::cdiv, tensor.extents.back(), Expression(2));
}

Argument read_declaration(Scanner& scanner, Role role, const TypeAliases& aliases) {
  Argument argument{.role = role, .where = scanner.where()};
  argument.packed = scanner.accept_word("i4") ? "i4" : scanner.accept_word("u4") ? "u4" : "";
  argument.type = argument.packed.empty() ? read_type(scanner, aliases) : Type::u8;
  argument.name = scanner.name("a name");
  if (argument.is_tensor()) {
    scanner.expect("[");
    do read_extent(scanner, argument);
    while (scanner.accept(","));
    scanner.expect("]");
  } else if (scanner.sees("[")) {
    throw BadInput(argument.where, "'{}' is a tensor, so it needs in, out or inout before its type", argument.name);
  }
  if (!argument.packed.empty()) count_in_bytes(argument);
  return argument;
}

Role read_role(Scanner& scanner) {
  if (scanner.accept_word("in")) return Role::in;
  if (scanner.accept_word("out")) return Role::out;
  return scanner.accept_word("inout") ? Role::inout : Role::scalar;
}

}  // namespace

std::string with_chosen_sizes(std::string text, const TypeAliases& aliases) {
  for (const auto& [name, type] : aliases)
    text = replace_all(text, fmt::format("sizeof({})", name), fmt::format("sizeof({})", to_string(type)));
  return text;
}

std::string to_string(Role role) {
  constexpr std::array kNames = {"in", "out", "inout", "scratch", "scalar"};
  return kNames.at(static_cast<std::size_t>(role));
}

Argument parse_argument(std::string_view text, const Location& where, const TypeAliases& aliases) {
  Scanner scanner(text, where);
  const bool is_const = scanner.accept_word("const");
  const Role role = read_role(scanner);
  if (is_const && (role != Role::scalar || contains(text, '[')))
    throw BadInput(where, "only a scalar can be `const`; a tensor that the kernel may only read is `in`");
  Argument argument = read_declaration(scanner, role, aliases);
  argument.is_const = is_const;
  if (!argument.is_tensor()) {
    argument.value = scanner.accept("=") ? Expression::parse(scanner) : Expression::variable(argument.name, where);
    if (is_floating(argument.type)) argument.value = argument.value.as_real();
  } else if (scanner.accept("=")) {
    argument.zeroed = argument.role == Role::out && Expression::parse(scanner).real({}) == 0;
    if (!argument.zeroed) throw BadInput(where, "only an `out` tensor can have a starting value, and only `= 0`");
  } else if (scanner.accept_word("may")) {
    if (!scanner.accept_word("be")) scanner.fail_expecting("`be`");
    if (argument.role != Role::out) throw BadInput(where, "only an `out` tensor `may be` an input; take that off");
    argument.may_be = scanner.name("an input's name");
  }
  scanner.expect_end();
  return argument;
}

Argument parse_scratch(Scanner& scanner, const TypeAliases& aliases) {
  return read_declaration(scanner, Role::scratch, aliases);
}

std::vector<std::int64_t> extents_of(const Argument& tensor, const Scope& scope) {
  std::vector<std::int64_t> extents;
  for (const Expression& extent : tensor.extents) extents.push_back(extent.integer(scope));
  return extents;
}

double element_count(const Argument& tensor, const Scope& scope) {
  double count = 1;
  for (const std::int64_t extent : extents_of(tensor, scope)) count *= extent > 0 ? static_cast<double>(extent) : 0;
  return count;
}

double used_share(const Argument& tensor, const Scope& scope) {
  double share = 1;
  for (const auto& [dimension, count] : tensor.used) {
    const auto extent = static_cast<double>(std::max<std::int64_t>(tensor.extents[dimension].integer(scope), 1));
    share *= static_cast<double>(count.integer(scope)) / extent;
  }
  return share;
}

Strings extent_texts(const Argument& tensor) {
  Strings texts;
  for (const Expression& extent : tensor.extents) texts.push_back(extent.text());
  for (const auto& [dimension, count] : tensor.used) texts[dimension].insert(0, count.text() + " in ");
  return texts;
}

std::string packing_remark(const Argument& tensor) {
  return tensor.packed.empty() ? "" : fmt::format(", two {} to a byte, the first in its low half", tensor.packed);
}

}  // namespace hone
