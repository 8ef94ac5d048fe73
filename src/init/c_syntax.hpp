// Small questions about the tokens of a function's body.
#pragma once

#include "source/items.hpp"

namespace hone {

/// Without casts to integers.
Strings without_casts(Words rest);

/// Up to the end of the operand or statement that opens `rest`.
Words first_expression(Words rest);

/// Whether `rest` opens with `=`; or with `+=` or its like, `++` or `--`.
bool assigns(Words rest);
bool updates(Words rest);

/// All that follows each mention of `word`, but for those as a member.
std::vector<Words> after_each(Words body, const std::string& word);

/// What a variable is tested to be below, if that is the same everywhere.
Words bound_of(Words body, const std::string& variable);

struct CallSite {
  /// What stands between `<<<` and `>>>`, if it is a launch.
  std::vector<Words> configuration;
  std::vector<Words> arguments;
  /// The tokens that it takes after the function's name.
  std::size_t length = 0;
};

/// The call whose function's name comes just before `rest`. Its length is 0 if there is none.
CallSite call_at(Words rest);

}  // namespace hone
