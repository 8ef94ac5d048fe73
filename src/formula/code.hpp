// Writing terms as C++, for the CPU and for CUDA.
#pragma once

#include <set>

#include "formula/term.hpp"

namespace hone {

/// What all the blocks of one function share.
struct CodeContext {
  /// "float", "double", or a reference's "real".
  std::string real = "float";
  /// Whether to use the fast versions of functions and of division, which may be a few ulp off.
  bool is_fast = false;
  /// Whether a fast division by what a loop does not change may be a multiplication, which rounds otherwise.
  bool hoists_reciprocals = true;
  /// Whether an exact one may start from a reciprocal too. What is too small to have one is scaled first.
  bool refines_quotients = false;
  /// Whether `tanh` may be the GPU's own, which has 11 bits.
  bool has_coarse_tanh = false;
  /// Whether `tanh` and `erf` may have 14 bits, on a GPU.
  bool has_rough_functions = false;
  /// Whether to choose between floats that are read from memory without a branch, as a vectorised loop must.
  bool avoids_branches = false;
  /// A reference has only formula/reference_prelude.hpp, and no narrow types.
  bool is_reference = false;
  /// What the code calls each tensor and each variable that is a parameter, where that is not its own name.
  std::map<std::string, std::string> renamed;
  /// The names that are in use, with those of the blocks that are open.
  std::set<std::string> reserved;
  /// The tensors, axes and scalars that the code has used so far.
  std::set<std::string> used;
};

/// Adds `stem`, or `stem_2` and so on, to `taken`: the first that is neither there nor a word of C++ or CUDA.
std::string claim_name(const std::string& stem, std::set<std::string>& taken);

/// Whether the loop of a reduction over it is.
bool is_unrolled(const Term& index);

/// A tensor is read at one subscript, its offset; or at three: an aligned offset, the places on from there, and the width
/// of the vectors to load. With two more, the offset is that of a row, the places count from an aligned column of it, and
/// the read is clamped to its length.
///
/// The lines between two braces. A value is computed once, and in the outermost block that has all that it depends on.
class CodeBlock {
 public:
  explicit CodeBlock(CodeContext& context) : context_(context) {}
  CodeBlock(const CodeBlock&) = delete;
  ~CodeBlock();

  /// A block inside this one, to be added with `nest` when it is complete.
  CodeBlock inner();

  /// Nothing is moved out of such a block, since its reads may be valid only under its condition.
  bool is_guarded = false;

  /// A name for a local variable of this block.
  std::string claim(const std::string& stem);

  /// From here on, `code` stands for `variable`.
  void declare(const Term& variable, const std::string& code);

  /// Declares a variable under a name of its own, and returns that.
  std::string declare(const Term& variable);

  /// Adds `const TYPE NAME = VALUE;` for a variable.
  void define(const Term& variable, const Term& value);

  /// Gives names to the extents that are more than an axis or a number.
  void name_extents(const Terms& indices);

  /// Parts that several of these have, or that one has twice, are given names when they are first written.
  void share(const Terms& roots);

  std::string code(const Term& term);

  /// `int`, `long`, `bool` or the real type.
  std::string type_of(const Term& term) const;

  /// The pointer to a tensor.
  std::string tensor(const std::string& name);

  /// `for (int i = 0; i < n; ++i)`, for an index that is declared in `body`.
  std::string loop_over(const Term& index, CodeBlock& body);

  /// The type and the first value of the running result of a reduction of `body`. `position` is one that it counts.
  std::pair<std::string, std::string> start_of(const std::string& reducer, const Term& body, const Term& position);

  /// Declares that result, and returns its name.
  std::string start_reduction(const std::string& reducer, const std::string& stem, const Term& body,
                              const Term& position);

  /// Combines one more value with the running result `name`.
  void accumulate(const std::string& reducer, const std::string& name, const Term& value, const Term& position);

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    lines_.push_back(fmt::format(format, std::forward<Args>(args)...));
  }

  /// Adds `header {`, the block, and `}` with `footer`.
  void nest(const std::string& header, const CodeBlock& block, const std::string& footer = "");

  /// With two spaces before each line.
  std::string text() const;

 private:
  struct Text;

  CodeBlock(CodeContext& context, CodeBlock* outer) : context_(context), outer_(outer), shared_(outer->shared_) {}

  CodeBlock& home_of(const Term& term);
  Text named(const Term& term);
  Text spelled(const Term& term);
  Text spelled_arithmetic(const Term& term);
  Text spelled_division(const Term& term);
  Text spelled_element(const Term& term);
  Text spelled_conversion(const Term& term);
  Text spelled_call(const std::string& function, const Terms& arguments);
  Text infix(const Term& term, const std::string& symbol);
  std::string loops(const Term& reduction);

  CodeContext& context_;
  CodeBlock* outer_ = nullptr;
  Strings lines_;
  Strings names_;
  std::set<std::string> variables_;
  std::map<Term, std::string> known_;
  std::set<Term> shared_;
};

}  // namespace hone
