#include "init/indexing.hpp"

#include <algorithm>

#include "expression/scanner.hpp"
#include "formula/simplify.hpp"
#include "init/c_syntax.hpp"
#include "init/strides.hpp"

namespace hone {
namespace {

constexpr int kDeepestCall = 4;
constexpr std::size_t kLongestExpression = 200;

Term size_called(const std::string& name) { return size_variable(name, ValueKind::integer, {1, 0x1p20}); }

/// An integer, or an offset from one of the given pointers.
struct Value {
  Term term;
  std::string pointer;
};

struct PointerAccess {
  Value place;
  /// `out` for a plain assignment.
  Role role;
};

/// What the functions that have been read share.
struct Findings {
  const SourceFile& outline;
  std::vector<PointerAccess> accesses;
  /// The indices whose values are elements of a pointer, and that pointer.
  std::map<Term, std::string> loaded;
  std::string rows_of_blocks;
  int count = 0;

  Term new_index(const Term& extent) { return index_variable(fmt::format("i#{}", ++count), simplified(extent)); }
  Term unknown() { return result_variable(fmt::format("unknown#{}", ++count), size_variable("", ValueKind::integer)); }
};

/// Goes through one body in the order of its text. A declaration hides any earlier one of its name.
class BodyReader {
 public:
  BodyReader(Findings& findings, const Item& function, std::map<std::string, Value> names, int depth)
      : findings_(findings), body_(without_casts(function.body)), names_(std::move(names)), depth_(depth) {}

  void read() {
    forget_changed_names();
    read_part(body_);
  }

 private:
  std::size_t place_of(Words rest) const { return rest.data() - body_.data(); }
  const std::string& before(Words rest, std::size_t distance = 1) const {
    return body_[place_of(rest) - std::min(distance, place_of(rest))];
  }

  bool follows_increment(Words rest) const {
    return before(rest) == before(rest, 2) && (before(rest) == "+" || before(rest) == "-");
  }

  /// `rest` opens with the name.
  bool is_declared(Words rest) const {
    const std::string& last = before(rest);
    const bool follows_type = last == "*" ? is_name_start(before(rest, 2)[0]) || before(rest, 2) == ">"
                                          : is_name_start(last[0]) && last != "else";
    return assigns(rest.subspan(1)) && (follows_type || last == "," || (last == "(" && before(rest, 2) == "for"));
  }

  /// Those that change outside the head of a loop may have any value.
  void forget_changed_names() {
    for (Words rest = body_; !rest.empty(); rest = rest.subspan(1)) {
      if (opens_with(rest, {"for", "("})) rest = rest.subspan(group_length(rest.subspan(1)));
      const bool changes =
          updates(rest.subspan(1)) || (assigns(rest.subspan(1)) && !is_declared(rest)) || follows_increment(rest);
      if (changes && before(rest) != "*" && before(rest) != ".") add_once(changed_, rest[0]);
    }
    for (auto& [name, value] : names_) {
      if (contains(changed_, name)) value.term = findings_.unknown();
    }
  }

  void read_part(Words rest) {
    while (!rest.empty()) {
      const bool is_name = is_name_start(rest[0][0]) && before(rest) != ".";
      rest = rest.subspan(!is_name ? 1 : is_declared(rest) ? read_declaration(rest) : read_use(rest));
    }
  }

  /// This and the next two return how many tokens they have dealt with.
  std::size_t read_declaration(Words rest) {
    const Words start = rest.subspan(2);
    const std::size_t sign = opens_with(start, {"&"}) ? 1 : 0;
    const Words definition = start.first(sign + first_expression(start.subspan(sign)).size());
    Value value =
        opens_with(start.subspan(definition.size()), {"?"}) ? Value{findings_.unknown()} : value_of(definition);
    const bool is_pointer = !value.pointer.empty();
    if (!is_pointer) read_part(definition);
    const Words after = start.subspan(definition.size());
    if (opens_with(after, {";", rest[0]}) && !assigns(after.subspan(2)) && !updates(after.subspan(2))) {
      value.term = opens_with(definition, {"-"}) ? findings_.unknown() : loop_index(after.subspan(2));
    } else if (!is_pointer && (contains(definition, "blockIdx") || contains(definition, "get_global_id"))) {
      const Term bound = value_of(bound_of(body_, rest[0])).term;
      if (bound.is_size()) value.term = findings_.new_index(bound);
      if (value.term.is_index() && std::ranges::equal(definition, Strings{"blockIdx", ".", "x"}))
        findings_.rows_of_blocks = to_string(value.term.extent());
    }
    if (contains(changed_, rest[0])) value.term = findings_.unknown();
    names_[rest[0]] = value;
    return 2 + definition.size();
  }

  std::size_t read_use(Words rest) {
    const Words after = rest.subspan(1);
    const auto known = names_.find(rest[0]);
    if (known == names_.end()) return read_call(rest);
    if (known->second.pointer.empty()) return 1;
    const bool is_tested = opens_with(after, {"!", "="}) || opens_with(after, {"=", "="}) || opens_with(after, {"?"}) ||
                           (before(rest, 2) == "if" && opens_with(after, {")"}));
    if (is_tested) return 1;
    const std::size_t length = opens_with(after, {"["}) ? group_length(after) : 0;
    const bool is_atomic = before(rest, 2).starts_with("atomic") && opens_with(after, {","});
    const bool is_element = length > 0 || before(rest) == "*" || is_atomic;
    Value place = known->second;
    place.term = length >= 2  ? place.term + value_of(after.subspan(1, length - 2)).term
                 : is_element ? place.term
                              : findings_.unknown();
    Words next = after.subspan(length);
    const bool is_member = opens_with(next, {"."}) && next.size() > 1;
    next = next.subspan(is_member ? 2 : 0);
    const bool escapes = !is_element || is_atomic || (before(rest) == "&" && before(rest, 2) != "&");
    const bool changes = escapes || updates(next) || follows_increment(rest) || (is_member && assigns(next));
    // What is assigned is read first.
    const Words assigned = assigns(next) ? split_outside_brackets(next.subspan(1), ";")[0] : Words();
    read_part(after.first(length));
    read_part(assigned);
    findings_.accesses.push_back({place, changes ? Role::inout : assigns(next) ? Role::out : Role::in});
    return assigned.empty() ? 1 + length : place_of(assigned) + assigned.size() - place_of(rest);
  }

  std::size_t read_call(Words rest) {
    const CallSite call = call_at(rest.subspan(1));
    const auto callee = std::ranges::find_if(findings_.outline.items, [&](const Item& item) {
      return item.name == rest[0] && item.is_kernel() != call.configuration.empty() &&
             item.parameters.size() >= call.arguments.size();
    });
    if (call.length == 0 || callee == findings_.outline.items.end() || depth_ == kDeepestCall) return 1;
    std::map<std::string, Value> names;
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      if ((names[callee->parameters[i].name] = value_of(call.arguments[i])).pointer.empty())
        read_part(call.arguments[i]);
    }
    if (const Term grid = call.configuration.empty() ? findings_.unknown() : value_of(call.configuration[0]).term;
        grid.is_size())
      names["blockIdx.x"] = {findings_.new_index(grid)};
    BodyReader(findings_, *callee, names, depth_ + 1).read();
    return 1 + call.length;
  }

  /// `test` is what follows the index in the loop's condition. It is taken to start at zero or later.
  Term loop_index(Words test) {
    if (!opens_with(test, {"<"})) return findings_.unknown();
    const bool includes_end = opens_with(test, {"<", "="});
    const Term end = value_of(first_expression(test.subspan(includes_end ? 2 : 1))).term + (includes_end ? 1 : 0);
    Terms indices = parts_of({end});
    std::erase_if(indices, [&](const Term& part) { return !part.is_index() || findings_.loaded.contains(part); });
    const std::optional<Polynomial> extent = extreme_of(end, indices, true);
    return extent && extent->term().is_size() ? findings_.new_index(extent->term()) : findings_.unknown();
  }

  Value value_of(Words words) {
    if (words.empty() || words.size() > kLongestExpression) return {findings_.unknown()};
    for (const Strings& symbols : {Strings{"+", "-"}, Strings{"*", "/", "%"}}) {
      std::size_t last = 0;
      for (std::size_t i = 0; i < words.size();
           i += words[i] == "(" || words[i] == "[" ? group_length(words.subspan(i)) : 1)
        last = contains(symbols, words[i]) ? i : last;
      if (last > 0) return combined(value_of(words.first(last)), words[last][0], value_of(words.subspan(last + 1)));
    }
    if (words[0] == "(" && words.size() > 2 && group_length(words) == words.size())
      return value_of(words.subspan(1, words.size() - 2));
    const std::size_t sign = words[0] == "&" ? 1 : 0;
    const Words subscript = words.subspan(std::min(sign + 1, words.size()));
    if (subscript.size() > 2 && subscript[0] == "[" && group_length(subscript) == subscript.size()) {
      const Value base = value_of(words.subspan(sign, 1));
      Value place = combined(base, '+', value_of(subscript.subspan(1, subscript.size() - 2)));
      if (sign > 0) return place;
      if (base.pointer.empty()) return {findings_.unknown()};
      findings_.accesses.push_back({place, Role::in});
      return {findings_.loaded.emplace(findings_.new_index(size_called(base.pointer + "_range")), base.pointer)
                  .first->first};
    }
    const std::string name = join({words.begin(), words.end()}, "");
    if (const auto known = names_.find(name); known != names_.end()) return known->second;
    const Param* macro = find_named(findings_.outline.macros, name);
    const std::optional<std::int64_t> number = whole_value(macro != nullptr ? *macro : Param{"", name});
    return {!number ? findings_.unknown() : macro != nullptr && *number > 0 ? size_called(name) : Term(*number)};
  }

  Value combined(const Value& a, char symbol, const Value& b) {
    const std::string pointer = a.pointer.empty() ? b.pointer : a.pointer;
    if (symbol == '+') return {a.term + b.term, pointer};
    if (symbol == '-') return {a.term - b.term, b.pointer.empty() ? pointer : ""};
    if (symbol == '*') return {a.term * b.term};
    if (a.term.is_size() && b.term.is_size())
      return {symbol == '/' ? quotient_of(a.term, b.term) : remainder_of(a.term, b.term)};
    if (!b.term.is_size() || b.term == 0) return {findings_.unknown()};
    if (symbol == '%') return {findings_.new_index(b.term)};
    const bool divides = a.term.is_index() && Polynomial(a.term.extent()).is_multiple_of(b.term);
    return {divides ? findings_.new_index(quotient_of(a.term.extent(), b.term)) : findings_.unknown()};
  }

  Findings& findings_;
  const Strings body_;
  std::map<std::string, Value> names_;
  const int depth_;
  Strings changed_;
};

/// The most detailed of the accesses' shapes, if all have as many elements. The first element alone counts for none.
std::optional<AccessedShape> common_shape(const std::vector<PointerAccess>& accesses, const Terms& open) {
  std::optional<AccessedShape> common;
  const bool has_others =
      std::ranges::any_of(accesses, [](const PointerAccess& one) { return !(Polynomial(one.place.term) == 0); });
  for (const PointerAccess& access : accesses) {
    if (has_others && Polynomial(access.place.term) == 0) continue;
    const std::optional<AccessedShape> shape = shape_behind(access.place.term, open);
    if (!shape || (common && !(Polynomial(product_of(shape->extents)) == product_of(common->extents))))
      return std::nullopt;
    if (!common) common = {.is_dense = false, .used = shape->used};
    if (shape->used != common->used) return std::nullopt;
    if (shape->extents.size() > common->extents.size()) common->extents = shape->extents;
    common->is_dense = common->is_dense || (shape->is_dense && access.role == Role::out);
    append(common->needed, shape->needed);
  }
  return common;
}

/// The integer that a kernel never reads is taken to count its blocks.
std::string name_of_blocks(const Item& kernel, Strings integers) {
  std::erase_if(integers, [&](const std::string& name) { return contains(kernel.body, name); });
  return integers.size() == 1 ? integers[0] : "blocks";
}

}  // namespace

Indexing indexing_of(const Item& function, const SourceFile& outline, const Strings& pointers,
                     const Strings& integers) {
  Findings findings{outline};
  std::map<std::string, Value> names;
  for (const std::string& name : pointers) names[name] = {0, name};
  for (const std::string& name : integers) names[name] = {size_called(name)};
  if (function.is_kernel()) names["blockIdx.x"] = {findings.new_index(size_called(name_of_blocks(function, integers)))};
  BodyReader(findings, function, names, 0).read();

  Indexing indexing{.rows_of_blocks = findings.rows_of_blocks};
  Terms open;
  for (const auto& [index, pointer] : findings.loaded) open.push_back(index);
  for (const std::string& name : pointers) {
    std::vector<PointerAccess> accesses = findings.accesses;
    std::erase_if(accesses, [&](const PointerAccess& access) { return access.place.pointer != name; });
    const AccessedShape shape = common_shape(accesses, open).value_or(AccessedShape());
    PointerUse& use = indexing.pointers[name];
    if (std::ranges::any_of(accesses, [](const PointerAccess& access) { return access.role != Role::in; }))
      use.role = accesses[0].role == Role::out && shape.is_dense ? Role::out : Role::inout;
    for (const Term& extent : shape.extents) {
      use.extents.push_back(to_string(extent));
      for (const std::string& size : extent->variables) add_once(indexing.sizes, size);
    }
    for (const auto& [dimension, count] : shape.used) {
      use.extents[dimension].insert(0, to_string(count) + " in ");
      for (const std::string& size : count->variables) add_once(indexing.sizes, size);
    }
    for (const auto& [index, extent] : shape.needed)
      add_once(indexing.pointers[findings.loaded.at(index)].bounds, to_string(extent));
  }
  return indexing;
}

}  // namespace hone
