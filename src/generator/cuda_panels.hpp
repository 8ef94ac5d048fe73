// Operands on their way to the tensor cores: the functions that give them, and the launches that pack them into panels.
#pragma once

#include "generator/cuda_lines.hpp"

namespace hone {

/// One of include/hone/tile/formats.cuh.
struct PanelFormat {
  std::string name;
  /// The numbers of a row that one panel holds.
  std::int64_t depth = 64;
  /// The type of the tensors that have this format as they are.
  std::optional<Type> stored;

  bool is_split() const { return name.starts_with("split"); }
  bool is_scaled() const { return name == "split_f16"; }
};

/// Whether rounding to bf16 or to f16 changes no value of a term.
bool is_exact_in(const Term& term, Type type);

/// Where the layers of an operand lie in a tensor that is seen as a stack of matrices, which may be wider.
struct MatrixView {
  Terms extents;
  Term matrix;
  Term column;
};

struct PanelOperand {
  std::string stem;
  Term value;
  LineIndices indices;

  /// Its function, where it has one; and its scratch tensors, or "".
  std::optional<DeviceFunction> function;
  std::string panels;
  std::string ranges;

  Term layers() const;
  Term rows() const;
  Term depth() const;

  /// Whether TMA can load its panels from the tensor itself.
  bool lies_in_panels(const PanelFormat& format) const;

  /// Whether it can if all layers' first rows come first, as those of x[token, layer, :] do.
  bool interleaves_layers(const PanelFormat& format) const;

  /// Where it can if layers may lie side by side, as the heads of a projection do.
  std::optional<MatrixView> side_by_side(const KernelFile& file, const PanelFormat& format) const;
};

class PanelOperands {
 public:
  /// Adds the lines that the library needs of a file.
  PanelOperands(KernelFile& file, const Fusion& fusion, PanelFormat format, std::vector<PanelOperand> operands);

  std::string format_name() const { return "tile::Format::" + format_.name; }

  void add_function(PanelOperand& operand);

  /// Gives it scratch, which `pack` fills.
  void add_panels(PanelOperand& operand);

  /// Adds the launches. `order` is one of the library's, or "" for that of a tensor map.
  void pack(const std::string& order);

  MapParameter map_of(const PanelOperand& operand, const Term& height);

  std::vector<PanelOperand> all;

 private:
  Term panel_width(const PanelOperand& operand) const;
  void add_pass(FunctionHead head, const std::function<void(CodeBlock&, const PanelOperand&)>& write);

  KernelFile& file_;
  const PanelFormat format_;
};

}  // namespace hone
