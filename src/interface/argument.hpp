#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "expression/expression.hpp"
#include "types/type.hpp"

namespace hone {

enum class Role { in, out, inout, scratch, scalar };

/// Names that stand for types, such as `T`.
using TypeAliases = std::map<std::string, Type>;

/// With the type itself in each `sizeof(T)`.
std::string with_chosen_sizes(std::string text, const TypeAliases& aliases);

/// A dimension of which only the start holds elements, as in `x[m, n in ld]`. The rest of it is a gap.
struct UsedExtent {
  std::size_t dimension = 0;
  Expression count;
};

inline constexpr std::size_t kMostGaps = 3;

/// A parameter of a task's kernels, or a kernel's workspace.
struct Argument {
  std::string name;
  Role role = Role::scalar;
  Type type = Type::f32;
  /// In memory, gaps included.
  std::vector<Expression> extents;
  /// A scalar's value.
  Expression value;
  /// The caller clears this output before each run.
  bool zeroed = false;
  /// A `const` scalar: no caller passes another value.
  bool is_const = false;
  Location where;
  std::vector<UsedExtent> used;
  /// The input that a caller may pass for this output, or "".
  std::string may_be;
  /// "i4" or "u4" if each of its elements, which are u8, holds two numbers; else "".
  std::string packed;

  bool is_tensor() const { return role != Role::scalar; }
  bool is_input() const { return role == Role::in || role == Role::inout; }
  bool is_output() const { return role == Role::out || role == Role::inout; }
};

/// "in", "out", "inout", "scratch" or "scalar".
std::string to_string(Role role);

/// `out bf16 y[rows, cols]`, `i32 rows`, `const f32 eps = 1e-6`.
Argument parse_argument(std::string_view text, const Location& where, const TypeAliases& aliases);

/// `f32 tmp[n]`.
Argument parse_scratch(Scanner& scanner, const TypeAliases& aliases);

std::vector<std::int64_t> extents_of(const Argument& tensor, const Scope& scope);

/// A real number, so that sizes that could never be allocated can still be reported.
double element_count(const Argument& tensor, const Scope& scope);

/// The share of those that lies in no gap.
double used_share(const Argument& tensor, const Scope& scope);

/// As a task states them: "n", or "n in ld".
Strings extent_texts(const Argument& tensor);

/// ", two i4 to a byte, the first in its low half", or "".
std::string packing_remark(const Argument& tensor);

inline double byte_count(const Argument& tensor, const Scope& scope) {
  return element_count(tensor, scope) * size_of(tensor.type);
}

}  // namespace hone
