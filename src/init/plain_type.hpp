#pragma once

#include "init/source_file.hpp"

namespace hone {

/// Stands in task.toml for what only the user knows.
inline constexpr const char* kUnknown = "?";

/// A parameter's type, as far as it matters to a task.
struct PlainType {
  /// One of hone's types; else `kUnknown` behind a pointer, and "" without one.
  std::string element;
  /// 4 for `float4`, 2 for a complex number, and the members of a struct.
  int lanes = 1;
  int pointers = 0;
  bool is_const = false;
  /// It points to structs whose members differ in type, and so has no `element`.
  bool is_mixed = false;

  bool is_whole() const { return element.starts_with('i') || element.starts_with('u'); }
  bool is_real() const { return !element.empty() && !is_whole() && element != "bool" && element != kUnknown; }
};

PlainType plain_type(const Declared& parameter, const Item& function, const SourceFile& outline);

}  // namespace hone
