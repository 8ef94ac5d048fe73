// Structs among a function's parameters.
#pragma once

#include "init/source_file.hpp"

namespace hone {

/// See `SourceFile::structs`.
std::map<std::string, std::vector<Declared>> structs_in(const Strings& words);

/// The members of the struct that a type names, or null.
const std::vector<Declared>* members_of(const Strings& type, const SourceFile& outline);

/// A function as if it took the members of each struct one by one.
struct Flattened {
  Item function;
  /// The list to call the real one with, with `%` for each of these parameters: `{%, %}, %`.
  std::string call;

  std::string call_with(const Strings& operands) const;
};

Flattened flatten_structs(const Item& function, const SourceFile& outline);

}  // namespace hone
