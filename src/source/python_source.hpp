// Reading and amending Python text, as far as hone needs to.
#pragma once

#include <optional>
#include <string>

#include "source/items.hpp"
#include "source/macros.hpp"

namespace hone {

/// The source with its comments and the insides of its strings turned into spaces.
std::string python_code(const std::string& source);

/// What its `import` and `from` statements name, at any depth, each up to the first dot.
Strings imported_packages(const std::string& source);

/// Whether an `import` or `from` statement, at any depth, names the package.
bool imports(const std::string& source, std::string_view package);

/// Whether it may start a compiler, as it loads or at its first call with a new shape.
bool compiles_as_it_runs(const std::string& source);

/// A top-level function, with its line and its parameters' names. Nothing if there is none.
std::optional<Item> find_python_function(const std::string& source, const std::string& name);

struct SourceWithMacros {
  /// Its top-level assignments to macros give their new values. No line has moved.
  std::string source;
  /// Assignments for the other macros, a line each.
  std::string missing;
};

/// A macro of `find_autotuned` picks one of its function's configurations.
SourceWithMacros assign_macros(const std::string& original, const Params& macros);

/// Puts statements after the opening comments, the docstring and the imports from `__future__`.
std::string insert_statements(const std::string& source, const std::string& statements);

}  // namespace hone
