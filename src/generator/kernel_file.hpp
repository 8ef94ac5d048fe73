#pragma once

#include "formula/code.hpp"
#include "generator/cuts.hpp"
#include "generator/generate.hpp"

namespace hone {

/// Values to tune over, the default first.
using Choices = std::vector<std::int64_t>;

/// The `count` of `values` that are nearest to `wanted` in ratio, the nearest first.
Choices nearest_choices(Choices values, double wanted, std::size_t count);

/// A tensor map, as a kernel's parameter.
struct MapParameter {
  std::string type;
  std::string name;
};

struct FunctionHead {
  /// Its name. After "compute" comes that of the last tensor that it writes.
  std::string stem;
  std::string comment;
  std::string attributes;
  /// The tensors that it changes.
  Strings written;
  /// What goes between `<<<` and `>>>`. Without it, the function is called.
  std::string launch;
  std::vector<MapParameter> maps;
  /// At the target's sizes it gets a build of its own.
  bool knows_sizes = false;
};

struct DeviceFunction {
  std::string name;
  /// The tensors and numbers that it takes.
  Strings parameters;

  std::string call_in(CodeBlock& block) const;
};

/// The text of a generated kernel as it grows: its `hone:` lines and its functions.
class KernelFile {
 public:
  KernelFile(const Task& task, const Formula& formula, const GeneratorTarget& target);

  const GeneratorTarget& target() const { return target_; }

  /// f32 or f64.
  Type real() const { return real_; }

  /// The coarsest format that the task allows for intermediate values.
  const std::string& precision() const { return precision_; }

  /// 90 for sm_90, and 0 for a CPU.
  int generation() const;

  /// The sizes at the target, with each tuned macro at its default.
  const Scope& sizes() const { return sizes_; }
  double at_target(const Term& size) const;
  Term elements_in(const std::string& tensor) const { return element_counts_.at(tensor); }

  /// While it is false, `tune` gives the default and adds no line.
  bool is_tuned = true;

  /// Whether a product may leave out terms with a factor of zero, which would be NaN where the other is infinite.
  bool skips_zeros = false;

  /// Adds a `tune` line, and returns its macro.
  Term tune(const std::string& stem, const Choices& values);
  std::string tune_word(const std::string& stem, const Strings& values);
  std::string define(const std::string& stem, const std::string& expression);

  /// Adds a `hone:` line that is no step.
  void add_line(const std::string& line) { add_once(lines_, line); }
  void add_header(const std::string& header) { add_once(headers_, header); }
  void add_alias(const std::string& declaration) { add_once(aliases_, declaration); }

  /// Of all that are needed, the `arch` line names the latest.
  void need_architecture(const std::string& name) { architecture_ = std::max(architecture_, name); }

  /// Makes the target's `vendor_library` known as `blas`. A CUDA file then has the entry form, so this comes before any
  /// function.
  void link_vendor_library();

  void add_scratch(const ScratchTensor& tensor);

  /// For a schedule's own use. Returns the tensor's name in terms.
  std::string add_own_scratch(const std::string& stem, Type type, const Term& count);

  /// For the body of the next function. Its macros must have been made.
  CodeContext new_context() const;

  /// Adds a step that fills a scratch tensor with zeros.
  void add_zeroing(const std::string& tensor) { steps_.push_back("zero " + context_.renamed.at(tensor)); }

  /// Adds a `map` line for tiles of `height` rows, of a tensor that is seen as a stack of matrices. If those are
  /// interleaved, all their first rows come first.
  MapParameter add_map(const std::string& tensor, const std::string& stem, const Terms& extents, const Term& height,
                       bool is_interleaved = false);

  /// Adds a function, and its launch or call.
  void add_function(const FunctionHead& head, const CodeContext& context, const CodeBlock& body);

  /// The same for the one that does a fusion's work.
  void add_function(const Fusion& fusion, const std::string& comment, const std::string& attributes,
                    const CodeContext& context, const CodeBlock& body, const std::string& launch = "");

  /// Adds a device function that only others call.
  DeviceFunction add_device_function(const std::string& stem, const std::string& comment, const CodeContext& context,
                                     const CodeBlock& body);

  /// Declares the narrow types to which terms convert.
  void add_types_of(const Terms& terms);

  /// What its functions do, a sentence for each.
  const Strings& comments() const { return comments_; }
  std::string text(const std::string& idea) const;

 private:
  struct FunctionParameter {
    /// As terms have it, and as the `hone:` lines do.
    std::string name;
    std::string operand;
    std::string type;
    bool is_tensor = false;
  };

  std::string type_name(Type type);
  std::string declaration(const FunctionParameter& parameter, const Strings& written) const;
  std::vector<FunctionParameter> parameters_of(const CodeContext& context) const;
  void add_text(const std::string& comment, const std::string& above, const std::string& start,
                const Strings& declarations, const std::string& body);
  std::string known_sizes(const CodeContext& context);
  std::string step_for(const std::string& name, const std::string& launch, const Strings& operands);
  std::string entry() const;

  const GeneratorTarget& target_;
  Type real_ = Type::f32;
  std::string precision_;
  std::string architecture_;
  bool has_entry_ = target_.language == Language::cpp;
  Scope sizes_;
  std::map<std::string, Term> element_counts_;
  /// The axes in a tensor's dimensions but the first, and the macro that tells whether all are as at the target.
  std::set<std::string> inner_axes_;
  std::string at_target_;
  CodeContext context_;
  std::vector<FunctionParameter> parameters_;
  std::set<std::string> used_;
  Strings written_;
  std::set<Type> narrow_types_;
  Strings lines_;
  Strings steps_;
  Strings headers_;
  Strings aliases_ = {"namespace math = hone::math;"};
  Strings comments_;
  std::string functions_;
};

/// Text as `//` lines of at most 120 characters.
std::string comment_lines(const std::string& text);

}  // namespace hone
