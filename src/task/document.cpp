#include "task/document.hpp"

// On some malformed files, such as `[!`, toml++ 3.3 fails an assertion just before it would report the error. Under
// NDEBUG its assertions become assumptions, which is worse.
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

#include <algorithm>

namespace hone {
namespace {

constexpr int kDeepestToml = 16;

Entry to_entry(const toml::node& node, std::string name, const Location& where, int depth) {
  if (depth > kDeepestToml) throw BadInput(where, "the file nests over {} deep; flatten it", kDeepestToml);
  Entry entry{.name = std::move(name), .where = where};
  const auto line_of = [&](const auto& part) {
    return Location{where.file, static_cast<int>(part.source().begin.line)};
  };
  if (const toml::table* table = node.as_table()) {
    entry.kind = Entry::Kind::table;
    // toml++ sorts keys by name, but the order of the axes matters.
    std::vector<const toml::key*> keys;
    for (const auto& member : *table) keys.push_back(&member.first);
    std::ranges::sort(keys, [](auto* a, auto* b) { return a->source().begin < b->source().begin; });
    for (const toml::key* key : keys) {
      entry.children.push_back(to_entry(table->at(key->str()), printable(key->str()), line_of(*key), depth + 1));
    }
  } else if (const toml::array* list = node.as_array()) {
    entry.kind = Entry::Kind::list;
    for (const toml::node& item : *list) entry.children.push_back(to_entry(item, entry.name, line_of(item), depth + 1));
  } else if (node.is_string()) {
    entry.kind = Entry::Kind::string;
    entry.value = node.as_string()->get();
  } else if (node.is_floating_point()) {
    entry.kind = Entry::Kind::real;
    entry.value = node.as_floating_point()->get();
  } else if (node.is_integer() || node.is_boolean()) {
    entry.kind = node.is_integer() ? Entry::Kind::integer : Entry::Kind::boolean;
    entry.value = node.value_or(std::int64_t{0});
  }
  return entry;
}

const Entry& expect_kind(const Entry& entry, Entry::Kind kind, std::string_view wanted) {
  if (entry.kind != kind) throw BadInput(entry.where, "'{}' must be {}", entry.name, wanted);
  return entry;
}

/// toml++ bounds the nesting of values, but recurses once for each part of a dotted key.
void refuse_long_keys(const std::string& text, const std::string& file) {
  int number = 0;
  for (const std::string& line : split(text, '\n')) {
    ++number;
    if (std::ranges::count(line, '.') > 1000) throw BadInput({file, number}, "the line has over 1000 dots; shorten it");
  }
}

}  // namespace

bool Entry::boolean() const { return std::get<0>(expect_kind(*this, Kind::boolean, "true or false").value) != 0; }

std::int64_t Entry::integer() const { return std::get<0>(expect_kind(*this, Kind::integer, "a whole number").value); }

double Entry::real() const {
  return kind == Kind::integer ? static_cast<double>(integer())
                               : std::get<1>(expect_kind(*this, Kind::real, "a number").value);
}

const std::string& Entry::string() const {
  return std::get<2>(expect_kind(*this, Kind::string, "a string in quotes").value);
}

const std::vector<Entry>& Entry::list() const {
  return expect_kind(*this, Kind::list, "a list in [brackets]").children;
}

const std::vector<Entry>& Entry::table() const { return expect_kind(*this, Kind::table, "a table of keys").children; }

const Entry& Entry::require(std::string_view key, std::string_view example) const {
  if (const Entry* member = find(key)) return *member;
  throw BadInput(where, "'{}' is missing; add it, as in {}", key, example);
}

void Entry::allow_only(const Strings& keys) const {
  for (const Entry& member : table()) {
    if (contains(keys, member.name)) continue;
    throw BadInput(member.where, "unknown key '{}'{}", member.name, suggestion(member.name, keys));
  }
}

Entry parse_toml(const std::string& text, const std::string& file) {
  refuse_long_keys(text, file);
  try {
    return to_entry(toml::parse(text), "", {file, 1}, 0);
  } catch (const toml::parse_error& error) {
    throw BadInput({file, static_cast<int>(error.source().begin.line)}, "{}; correct the TOML",
                   printable(error.description()));
  }
}

}  // namespace hone
