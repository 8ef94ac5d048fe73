#pragma once

#include <map>
#include <optional>

#include "source/items.hpp"
#include "source/macros.hpp"

namespace hone {

/// What a C, C++, CUDA or OpenCL file declares, as far as its tokens show.
struct SourceFile {
  std::vector<Item> items;
  /// Those without parameters. A name that is defined twice has its first value.
  Params macros;
  /// All macros, each with the text that follows its name.
  Params definitions;
  /// The tokens that a `typedef`, a `using` or a macro stands for.
  std::map<std::string, Strings> aliases;
  /// The data members of each struct, CUDA's vectors among them.
  std::map<std::string, std::vector<Declared>> structs;
};

SourceFile read_source_file(const std::string& source);

/// The value of a macro that is a whole number, such as `16`, `(1 << 4)` or `16u`.
std::optional<std::int64_t> whole_value(const Param& macro);

}  // namespace hone
