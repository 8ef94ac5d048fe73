// Finds the `hone:` lines of a source, in any kind of comment and however they are capitalised.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace hone {

/// The words that can open a kernel's line.
inline const Strings kKernelVerbs = {"tune", "require", "launch", "entry", "setup",  "scratch", "zero", "constant",
                                     "map",  "define",  "arch",   "flags", "source", "for",     "end"};

/// What follows `hone:` on one line.
struct Directive {
  std::string text;
  Location where;
  /// Of the word `hone` in the source.
  std::size_t offset = 0;
};

/// In C, C++, CUDA or OpenCL. Those under `#if 0` do not count.
std::vector<Directive> find_directives(std::string_view source, const std::string& file);

std::vector<Directive> find_python_directives(std::string_view source, const std::string& file);

/// C-like text in which those lines that start with `verb` are plain comments.
std::string without_directives(std::string source, std::string_view verb = "");

}  // namespace hone
