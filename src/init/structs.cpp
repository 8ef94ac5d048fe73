#include "init/structs.hpp"

#include <algorithm>

#include "expression/scanner.hpp"
#include "init/c_syntax.hpp"

namespace hone {
namespace {

constexpr int kDeepestStruct = 4;

/// Those of `const float *x, y[3] = {}`.
void add_declarators(std::vector<Declared>& members, Words statement) {
  Strings base;
  for (Words part : split_outside_brackets(statement, ",", true)) {
    part = {part.begin(),
            std::ranges::find_if(part, [](const std::string& word) { return word == "=" || word == "{"; })};
    const auto bracket = std::ranges::find(part, "[");
    if (bracket == part.begin() || !is_name_start((bracket - 1)->front())) continue;
    Declared member{*(bracket - 1), base};
    member.type.insert(member.type.end(), part.begin(), bracket - 1);
    for (Words rest(bracket, part.end()); opens_with(rest, {"["}); rest = rest.subspan(group_length(rest)))
      member.extents.push_back(group_length(rest) == 3 ? rest[1] : "");
    if (base.empty()) base.assign(member.type.begin(), std::ranges::find(member.type, "*"));
    members.push_back(member);
  }
}

std::vector<Declared> data_members(Words body) {
  std::vector<Declared> members;
  while (!body.empty()) {
    if (body[0].starts_with('#') || body[0] == "public" || body[0] == ":" || body[0] == ";") {
      body = body.subspan(1);
      continue;
    }
    const Words head(body.begin(), std::ranges::find_first_of(body, Strings{";", "{", "="}));
    const bool is_function = contains(head, "(") || contains(head, "operator");
    std::size_t length = 0;
    while (length < body.size() && body[length] != ";") {
      const bool is_body = body[length] == "{";
      length += is_body ? group_length(body.subspan(length)) : 1;
      if (is_body && is_function) break;
    }
    if (!is_function && !contains(Strings{"static", "using", "typedef", "enum"}, body[0]))
      add_declarators(members, body.first(length));
    body = body.subspan(length);
  }
  return members;
}

class Flattener {
 public:
  Flattener(const Item& function, const SourceFile& outline) : outline_(outline), result_{function} {
    result_.function.parameters.clear();
    taken_ = names_of(function.parameters);
    Strings parts;
    for (const Declared& parameter : function.parameters) parts.push_back(add(parameter, {parameter.name}, 0));
    result_.call = join(parts);
  }

  const Flattened& result() const { return result_; }

 private:
  /// `path` is how the body spells it. Returns its part of the call.
  std::string add(Declared parameter, const Strings& path, int depth) {
    const bool is_pointer = contains(parameter.type, "*") || (depth == 0 && !parameter.extents.empty());
    const std::vector<Declared>* members = is_pointer ? nullptr : members_of(parameter.type, outline_);
    const int length = depth > 0 && parameter.extents.size() == 1 ? std::atoi(parameter.extents[0].c_str()) : 0;
    if ((members == nullptr && length < 1) || length > 16 || depth == kDeepestStruct) {
      if (depth > 0) replace(path, {parameter.name = free_name(path, is_pointer)});
      result_.function.parameters.push_back(parameter);
      return "%";
    }
    const std::size_t first = result_.function.parameters.size();
    Strings parts;
    for (std::size_t i = 0; i < (length > 0 ? static_cast<std::size_t>(length) : members->size()); ++i) {
      Strings inner = path;
      append(inner, length > 0 ? Strings{"[", std::to_string(i), "]"} : Strings{".", (*members)[i].name});
      parts.push_back(add(length > 0 ? Declared{"", parameter.type} : (*members)[i], inner, depth + 1));
    }
    // Where the whole is used, any of its members may be.
    Strings all = {"("};
    for (const Declared& member : std::span(result_.function.parameters).subspan(first))
      append(all, {member.name, ","});
    all.back() = ")";
    replace(path, all);
    return '{' + join(parts) + '}';
  }

  /// The member's own, unless the body has that for something else.
  std::string free_name(const Strings& path, bool is_pointer) {
    const Strings& body = result_.function.body;
    Strings alias = {path.back(), "="};
    append(alias, path);
    const bool is_lane = path.back() == "]" || (!is_pointer && contains(Strings{"x", "y", "z", "w"}, path.back()));
    const bool is_free = !contains(taken_, path.back()) && !is_lane &&
                         (after_each(body, path.back()).empty() || !std::ranges::search(body, alias).empty());
    Strings words = path;
    std::erase_if(words, [](const std::string& word) { return !is_name_part(word[0]); });
    return taken_.emplace_back(is_free ? path.back() : join(words, "_"));
  }

  void replace(const Strings& path, const Strings& with) {
    Strings& body = result_.function.body;
    Strings changed;
    for (Words rest = body; !rest.empty();) {
      const bool matches = opens_with(rest, path) && (changed.empty() || changed.back() != ".");
      append(changed, matches ? with : Strings{rest[0]});
      rest = rest.subspan(matches ? path.size() : 1);
    }
    body = changed;
  }

  const SourceFile& outline_;
  Flattened result_;
  Strings taken_;
};

}  // namespace

std::map<std::string, std::vector<Declared>> structs_in(const Strings& words) {
  std::map<std::string, std::vector<Declared>> structs;
  for (const std::string element : {"int", "uint", "float", "double"}) {
    for (const std::size_t lanes : {2, 3, 4}) {
      for (const char lane : std::string_view("xyzw", lanes))
        structs[element + std::to_string(lanes)].push_back({std::string(1, lane), {element}});
    }
  }
  structs["dim3"] = structs["uint3"];
  for (const Words rest : after_each(words, "struct")) {
    const auto brace = std::ranges::find_first_of(rest, Strings{"{", ";", "*", ",", ":"});
    if (brace == rest.end() || *brace != "{" || (brace != rest.begin() && *(brace - 1) == ")")) continue;
    const Words from_brace(brace, rest.end());
    const std::size_t length = group_length(from_brace);
    if (length < 3 || length == from_brace.size()) continue;
    const std::vector<Declared> members = data_members(from_brace.subspan(1, length - 2));
    if (members.empty()) continue;
    if (brace != rest.begin()) structs[*(brace - 1)] = members;
    if (is_name_start(from_brace[length][0])) structs[from_brace[length]] = members;
  }
  return structs;
}

const std::vector<Declared>* members_of(const Strings& type, const SourceFile& outline) {
  for (const std::string& word : type) {
    if (outline.structs.contains(word)) return &outline.structs.at(word);
    for (const std::string& meant : outline.aliases.contains(word) ? outline.aliases.at(word) : Strings()) {
      if (outline.structs.contains(meant) && !contains(outline.aliases.at(word), "*"))
        return &outline.structs.at(meant);
    }
  }
  return nullptr;
}

std::string Flattened::call_with(const Strings& operands) const {
  std::string text;
  auto next = operands.begin();
  for (const char letter : call) text += letter == '%' ? *next++ : std::string(1, letter);
  return text;
}

Flattened flatten_structs(const Item& function, const SourceFile& outline) {
  return Flattener(function, outline).result();
}

}  // namespace hone
