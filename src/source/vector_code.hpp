#pragma once

#include "base/error.hpp"
#include "source/lexer.hpp"

namespace hone {

/// Finds the loops that their author has vectorised, with intrinsics or vector types. A compiler's report counts them
/// among those that it could not vectorise.
class VectorCode {
 public:
  /// The source is as it was built, with its `#line`s.
  explicit VectorCode(const std::string& source);

  bool has_loop_at(const Location& where) const;

 private:
  bool is_vector_word(const std::string& word) const;

  std::vector<Token> tokens_;
  Strings words_;
  std::vector<Location> places_;
  /// The types, functions, macros and variables that lead to vectors.
  Strings names_;
};

}  // namespace hone
