#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hone {

/// One value of a TOML file. Each accessor throws `BadInput`, with the line, if the value is of another kind.
struct Entry {
  enum class Kind { other, boolean, integer, real, string, list, table };

  /// Its key, or that of the list that it is in.
  std::string name;
  Location where;
  Kind kind = Kind::other;
  std::variant<std::int64_t, double, std::string> value;
  /// In the file's order.
  std::vector<Entry> children;

  bool boolean() const;
  std::int64_t integer() const;
  double real() const;
  const std::string& string() const;
  const std::vector<Entry>& list() const;
  const std::vector<Entry>& table() const;

  /// A table's member, or null.
  const Entry* find(std::string_view key) const { return find_named(table(), key); }

  /// A table's member. `example` shows what to write if it is missing.
  const Entry& require(std::string_view key, std::string_view example) const;

  /// Throws if a table has any other member.
  void allow_only(const Strings& keys) const;
};

/// The file as a table.
Entry parse_toml(const std::string& text, const std::string& file);

}  // namespace hone
