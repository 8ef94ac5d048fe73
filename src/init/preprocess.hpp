// A file as the compiler sees it, with its `#if`s decided and its own headers found.
#pragma once

#include "kernel/kernel.hpp"

namespace hone {

/// What the user's own build tells the preprocessor.
struct PreprocessorFlags {
  std::vector<fs::path> include_folders;
  /// `NAME` or `NAME=VALUE`.
  Strings macros;
  /// As in `c++20`, or "".
  std::string standard;
};

struct Preprocessed {
  /// The file's lines that count, where they were.
  std::string own;
  /// With those of its headers among them. Macros are defined there, but not expanded.
  std::string whole;
  /// The system's and the toolkit's are not read.
  std::vector<fs::path> headers;
};

/// Runs the system's compiler. Throws `BadInput` for what that refuses, such as an `#error`.
Preprocessed preprocess(const fs::path& file, Language language, const PreprocessorFlags& flags);

/// Adds the `-I`, `-D` and `-std` flags that a `compile_commands.json` has for a file. Throws `BadInput` if it has no such file.
void add_compile_command(PreprocessorFlags& flags, const fs::path& database, const fs::path& file);

}  // namespace hone
