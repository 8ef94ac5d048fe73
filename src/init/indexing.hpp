// How a function, and those that it calls or launches, index the pointers that it is given. A shape is found only where
// every access is shown to lie within it.
#pragma once

#include "init/source_file.hpp"
#include "interface/argument.hpp"

namespace hone {

struct PointerUse {
  Role role = Role::in;
  /// Empty if they are not known.
  Strings extents;
  /// If its elements are subscripts: what they must be below.
  Strings bounds;
};

struct Indexing {
  std::map<std::string, PointerUse> pointers;
  /// The sizes that the extents name. Some may be new, such as the rows of a table that only data subscripts.
  Strings sizes;
  /// For a kernel that gives each row a block: their number.
  std::string rows_of_blocks;
};

/// `pointers` and `integers` are those among its parameters.
Indexing indexing_of(const Item& function, const SourceFile& outline, const Strings& pointers, const Strings& integers);

}  // namespace hone
