#pragma once

#include <string>

#include "base/text.hpp"

namespace hone {

/// A shared library loaded at run time. It stays loaded for the life of the process, since libraries that start
/// threads or register exit handlers cannot be unloaded safely.
class Library {
 public:
  /// Loads the first of `candidates` that loads. If none does, the `MachineFault` carries the loader's most telling
  /// message: a library that is present but broken is not reported as missing.
  explicit Library(const Strings& candidates);

  /// The address of a symbol, or null.
  void* find(const char* symbol) const;

  /// The first of two spellings of a function that exists. Throws `MachineFault` if neither does.
  template <class Function>
  Function* require(const char* name, const char* older_name) const {
    return reinterpret_cast<Function*>(require_address(name, older_name));
  }

  /// The file that was loaded.
  std::string path() const;

 private:
  void* require_address(const char* name, const char* older_name) const;

  void* handle_ = nullptr;
};

}  // namespace hone

#define HONE_QUOTE(name) #name

/// Declares a member that points to the C function `name` of the enclosing struct's `library`. Vendors' headers
/// rename functions to their latest version with macros; the name as written is the fall-back.
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define HONE_IMPORT(name) decltype(&::name) name = library.require<decltype(::name)>(HONE_QUOTE(name), #name)
