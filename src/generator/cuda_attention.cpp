// The schedules for attention. include/hone/tile/attention.cuh and panel_attention.cuh are the kernels.
#include <algorithm>

#include "formula/simplify.hpp"
#include "generator/attention.hpp"
#include "generator/cuda_launch.hpp"
#include "generator/cuda_panels.hpp"
#include "generator/schedules.hpp"

namespace hone {
namespace {

constexpr std::int64_t kWidestHead = 256;

PanelFormat attention_format(const KernelFile& file, const Attention& attention) {
  const Terms operands = {attention.of_query, attention.of_key, attention.outer.right};
  const bool is_f16 =
      std::ranges::all_of(operands, [](const Term& operand) { return is_exact_in(operand, Type::f16); });
  if (is_f16 && (file.precision() == "f16" || file.precision() == "bf16")) return {"f16", 64, Type::f16};
  if (file.precision() == "bf16") return {"bf16", 64, Type::bf16};
  return file.precision() == "f32" ? PanelFormat{"split_tf32", 16} : PanelFormat{"tf32", 32};
}

/// Divisions by what is the same for all scores become multiplications.
Term with_reciprocals(const Term& score) {
  return rewritten(score, [](const Term& part) {
    if (!part.is(Operation::divide) || part[1]->varies || !part->varies) return part;
    return part[0] * labelled(operate(Operation::divide, {real_constant(1), part[1]}), "reciprocal");
  });
}

/// Hopper's own kernel takes the values as they lie. The other takes a row for each of their columns.
std::vector<PanelOperand> operands_of(const Attention& attention, bool uses_tma) {
  LineIndices of_values{attention.key_layers, {attention.key}, attention.outer.columns};
  if (!uses_tma) std::swap(of_values.lines, of_values.elements);
  return {{"queries", attention.of_query, {attention.layers, {attention.query}, attention.depth}},
          {"keys", attention.of_key, {attention.key_layers, {attention.key}, attention.depth}},
          {"values", attention.outer.right, of_values}};
}

class AttentionWriter {
 public:
  AttentionWriter(KernelFile& file, const Fusion& fusion)
      : file_(file),
        fusion_(fusion),
        attention_(attention_in(fusion, file.sizes()).value()),
        format_(attention_format(file, attention_)),
        uses_tma_(file.generation() == 90 && format_.stored),
        operands_(file, fusion, format_, operands_of(attention_, uses_tma_)) {}

  void write() {
    for (PanelOperand& operand : operands_.all) {
      const bool is_dense = uses_tma_ && operand.lies_in_panels(format_);
      views_.push_back(uses_tma_ && !is_dense ? operand.side_by_side(file_, format_) : std::nullopt);
      if (!is_dense && !views_.back()) operands_.add_panels(operand);
    }
    operands_.pack(uses_tma_ ? "" : "by_panels");
    uses_tma_ ? attend_with_tma() : attend_by_panels();
  }

 private:
  std::string padded(const std::string& stem, const Term& size) {
    if (size->span.high > kWidestHead) file_.add_line(fmt::format("require {} <= {}", to_string(size), kWidestHead));
    const Term whole = simplified(64 * operate(Operation::max, {quotient_up(size, 64), 1}));
    return whole.whole_constant() ? to_string(whole) : file_.define(stem, to_string(whole));
  }

  void attend_with_tma() {
    const std::string depth = padded("DEPTH", count_of_all(attention_.depth));
    const std::string width = padded("WIDTH", count_of_all(attention_.outer.columns));
    const std::string most_keys = to_string(file_.tune("MOST_KEYS", {128, 64}));
    const Term keys = size_variable(
        file_.define("KEYS", fmt::format("max({}, {}) > 128 ? 64 : {}", depth, width, most_keys)), ValueKind::integer);
    FunctionHead head{.attributes = "__global__ void __launch_bounds__(384, 1)", .launch = "SM_COUNT, 384, 227 << 10"};
    for (std::size_t i = 0; i < views_.size(); ++i) {
      const PanelOperand& operand = operands_.all[i];
      const Term height = i == 0 ? 64 : keys;
      head.maps.push_back(views_[i] ? file_.add_map(operand.value->name, operand.stem, views_[i]->extents, height)
                                    : operands_.map_of(operand, height));
    }
    file_.add_header("hone/tile/attention.cuh");
    add_kernel(head, "attend", {depth, width, to_string(keys)}, [&](CodeBlock&) { return names_of(head.maps); });
  }

  /// For each operand, its matrix and its first column there.
  Terms origins() const {
    Terms numbers;
    for (std::size_t i = 0; i < views_.size(); ++i) {
      const Terms& layers = operands_.all[i].indices.layers;
      append(numbers,
             views_[i] ? Terms{views_[i]->matrix, views_[i]->column} : Terms{offset_of(layers, extents_of(layers)), 0});
    }
    return numbers;
  }

  void attend_by_panels() {
    const PanelOperand& queries = operands_.all[0];
    const Term columns = count_of_all(attention_.outer.columns);
    const std::int64_t width = file_.at_target(columns) > 64 ? 128 : 64;
    const Term blocks = queries.layers() * quotient_up(queries.rows(), 128) * quotient_up(columns, width);
    const Term resident = width == 64 ? file_.tune("RESIDENT", {2, 1}) : 1;
    const FunctionHead head{
        .attributes = fmt::format("__global__ void __launch_bounds__(256, {})", to_string(resident)),
        .launch = launch_sizes(simplified(blocks), "256", false) + ", 49 << 10"};
    file_.add_header("hone/tile/panel_attention.cuh");
    add_kernel(head, "attend_by_panels", {std::to_string(width)}, [&](CodeBlock& body) {
      Strings arguments;
      for (const PanelOperand& operand : operands_.all) arguments.push_back(body.tensor(operand.panels));
      arguments.push_back(body.code(queries.depth()));
      return arguments;
    });
  }

  /// `operands` gives the library function's first arguments.
  void add_kernel(FunctionHead head, const std::string& function, const Strings& tile_sizes,
                  const std::function<Strings(CodeBlock&)>& operands) {
    CodeContext context = file_.new_context();
    context.has_coarse_tanh = context.is_fast && format_.stored;
    CodeBlock body(context);
    const Terms& columns = attention_.outer.columns;
    const LineIndices by_query{attention_.layers, {attention_.query}, {attention_.key}};
    Strings sizes;
    for (const Terms& indices : {attention_.layers, {attention_.query}, {attention_.key}, columns})
      sizes.push_back(fmt::format("int({})", body.code(count_of_all(indices))));
    Strings arguments = operands(body);
    arguments.push_back(body.claim("sizes"));
    body.line("const tile::AttentionSizes {} = {{{}}};", arguments.back(), join(sizes));
    arguments.push_back(declare_for_line(body, "origins", "tile::Origins{{{}}}", origins(), {attention_.layers}));
    arguments.push_back(
        declare_for_line(body, "span", "tile::KeySpan{{{}}}", {attention_.begin, attention_.end}, by_query));
    const std::optional<Term> scale = uses_tma_ ? scale_in(attention_.score, attention_.dot) : std::nullopt;
    arguments.push_back(scale ? fmt::format("tile::Scaled{{{}}}", body.code(labelled(*scale, "factor")))
                              : declare_score(body, with_reciprocals(attention_.score), attention_.dot, by_query));
    context.has_coarse_tanh = false;
    const Term result = result_variable("result#", attention_.outer.sum);
    Fusion epilogue = fusion_;
    epilogue.transform([&](const Term& term) { return substituted(term, {attention_.outer.sum}, {result}); });
    arguments.push_back(
        declare_epilogue(body, epilogue.writes, result, {attention_.layers, columns, {attention_.query}}));
    body.line("tile::{}<{}, {}, tile::Blind::{}>(", function, operands_.format_name(), join(tile_sizes),
              attention_.is_safe ? "zero" : "nan");
    body.line("    {});", join(arguments));
    head.stem = "compute";
    head.comment = "Attention in one pass: the scores of 128 queries never leave their block's registers.";
    head.written = fusion_.written();
    file_.add_function(head, context, body);
  }

  KernelFile& file_;
  const Fusion& fusion_;
  const Attention attention_;
  const PanelFormat format_;
  const bool uses_tma_;
  PanelOperands operands_;
  /// Of each operand that is loaded from between other layers.
  std::vector<std::optional<MatrixView>> views_;
};

}  // namespace

bool can_attend(const KernelFile& file, const Fusion& fusion) {
  const std::optional<Attention> attention = attention_in(fusion, file.sizes());
  return attention && has_tensor_cores(file) &&
         std::max(file.at_target(count_of_all(attention->depth)),
                  file.at_target(count_of_all(attention->outer.columns))) <= kWidestHead;
}

bool attends_in_16_bits(const KernelFile& file, const Fusion& fusion) {
  return attention_format(file, attention_in(fusion, file.sizes()).value()).stored.has_value();
}

void write_cuda_attention(KernelFile& file, const Fusion& fusion) { AttentionWriter(file, fusion).write(); }

}  // namespace hone
