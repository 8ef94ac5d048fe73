#include "generator/cuda_panels.hpp"

#include <algorithm>
#include <cmath>

#include "formula/simplify.hpp"
#include "generator/product.hpp"

namespace hone {
namespace {

Term at_least_one(const Term& size) { return simplified(operate(Operation::max, {size, 1})); }

/// Whether it is a whole tensor that TMA can read, with its indices in this order.
bool is_dense(const PanelOperand& operand, const PanelFormat& format, const Terms& order) {
  const Term& value = operand.value;
  return value.is(Operation::subscript) && value->type == format.stored &&
         Polynomial(value[0]) == offset_of(order, extents_of(order)) && Polynomial(operand.depth()).is_multiple_of(8) &&
         std::ranges::all_of(order, [](const Term& index) { return is_nonnegative(Polynomial(index.extent()) - 1); });
}

}  // namespace

bool is_exact_in(const Term& term, Type type) {
  if (term.is(Operation::choose)) return is_exact_in(term[1], type) && is_exact_in(term[2], type);
  if (term.is(Operation::constant)) return to_real(term->constant) == 0;
  if (term.is(Operation::convert) && size_of(term->type) >= 4) return is_exact_in(term[0], type);
  return (term.is(Operation::subscript) || term.is(Operation::convert)) &&
         (term->type == type || size_of(term->type) == 1);
}

Term PanelOperand::layers() const { return count_of_all(indices.layers); }
Term PanelOperand::rows() const { return count_of_all(indices.lines); }
Term PanelOperand::depth() const { return count_of_all(indices.elements); }

bool PanelOperand::lies_in_panels(const PanelFormat& format) const { return is_dense(*this, format, indices.all()); }

bool PanelOperand::interleaves_layers(const PanelFormat& format) const {
  return !lies_in_panels(format) &&
         is_dense(*this, format, LineIndices{indices.lines, indices.layers, indices.elements}.all());
}

std::optional<MatrixView> PanelOperand::side_by_side(const KernelFile& file, const PanelFormat& format) const {
  if (parts_of({value}, Operation::subscript) != Terms{value} || value->type != format.stored ||
      indices.lines.size() != 1 || !Polynomial(depth()).is_multiple_of(format.depth))
    return std::nullopt;
  const std::optional<Term> width = stride_of(value[0], indices.lines[0]);
  if (!width || !is_nonnegative(Polynomial(*width) - 1) || !is_nonnegative(Polynomial(rows()) - 1)) return std::nullopt;
  const Polynomial area = *width * rows();
  const Polynomial start =
      Polynomial(value[0]) - *width * indices.lines[0] - offset_of(indices.elements, extents_of(indices.elements));
  const auto [matrix, column] = start.divided_by(area);
  const auto [matrices, rest] = Polynomial(file.elements_in(value->name)).divided_by(area);
  const bool fits = !depends_on_any(start.term(), indices.elements) && rest == 0 && is_nonnegative(matrices - 1) &&
                    is_nonnegative(column) && is_nonnegative(Polynomial(*width) - column - depth()) &&
                    column.is_multiple_of(8) && Polynomial(*width).is_multiple_of(8);
  return fits ? std::optional(MatrixView{{matrices.term(), rows(), *width}, matrix.term(), column.term()})
              : std::nullopt;
}

PanelOperands::PanelOperands(KernelFile& file, const Fusion& fusion, PanelFormat format,
                             std::vector<PanelOperand> operands)
    : all(std::move(operands)), file_(file), format_(std::move(format)) {
  file.add_header("hone/product.cuh");
  file.add_alias("namespace tile = hone::tile;");
  file.add_types_of(fusion.terms());
  file.need_architecture(file.generation() == 90 ? "sm_90a" : "sm_80+");
  // The library counts rows and panels in `int`.
  for (const PanelOperand& operand : all) {
    for (const auto& [count, bits] : {std::pair(operand.layers(), 24), {operand.rows(), 30}, {operand.depth(), 28}}) {
      if (count->span.high >= std::ldexp(1, bits))
        file.add_line(fmt::format("require {} < 1 << {}", to_string(count), bits));
    }
  }
}

void PanelOperands::add_function(PanelOperand& operand) {
  if (!operand.function) operand.function = add_operand(file_, operand.stem, operand.value, operand.indices);
}

Term PanelOperands::panel_width(const PanelOperand& operand) const {
  return simplified(at_least_one(quotient_up(operand.depth(), format_.depth)) * 64);
}

void PanelOperands::add_panels(PanelOperand& operand) {
  add_function(operand);
  const Term rows = simplified(at_least_one(operand.layers()) * at_least_one(operand.rows()));
  operand.panels = file_.add_own_scratch(operand.stem + "_panels", Type::u16, rows * panel_width(operand));
  if (format_.is_scaled()) operand.ranges = file_.add_own_scratch(operand.stem + "_ranges", Type::u64, rows);
}

void PanelOperands::add_pass(FunctionHead head, const std::function<void(CodeBlock&, const PanelOperand&)>& write) {
  CodeContext context = file_.new_context();
  CodeBlock body(context);
  double elements = 0;
  for (const PanelOperand& operand : all) {
    if (operand.panels.empty()) continue;
    write(body, operand);
    append(head.written, {operand.ranges, operand.panels});
    elements += file_.at_target(operand.layers() * operand.rows() * operand.depth());
  }
  if (head.written.empty()) return;
  head.attributes = "__global__ void __launch_bounds__(tile::kPackingThreads, 4)";
  head.launch = fmt::format("{}SM_COUNT, 256", elements > 4096.0 * file_.target().processors ? "16 * " : "");
  file_.add_function(head, context, body);
}

void PanelOperands::pack(const std::string& order) {
  if (format_.is_scaled()) {
    for (const PanelOperand& operand : all) file_.add_zeroing(operand.ranges);
    add_pass({"measure_rows", "Finds the scales that bring each row into the range of f16."},
             [](CodeBlock& body, const PanelOperand& operand) {
               body.line("tile::measure_rows({}, {});", body.tensor(operand.ranges),
                         operand.function.value().call_in(body));
             });
  }
  add_pass({"pack", format_.is_split() ? "Splits each number into a high part and a low one, for the tensor cores."
                                       : "Lays the numbers out for the tensor cores."},
           [&](CodeBlock& body, const PanelOperand& operand) {
             Strings arguments = {body.tensor(operand.panels), operand.function.value().call_in(body)};
             if (format_.is_scaled()) arguments.push_back(body.tensor(operand.ranges));
             body.line("tile::pack<{}{}>({});", format_name(), order.empty() ? "" : ", tile::Order::" + order,
                       join(arguments));
           });
}

MapParameter PanelOperands::map_of(const PanelOperand& operand, const Term& height) {
  const bool is_packed = !operand.panels.empty();
  return file_.add_map(is_packed ? operand.panels : operand.value->name, operand.stem,
                       {at_least_one(operand.layers()), at_least_one(operand.rows()),
                        is_packed ? panel_width(operand) : operand.depth()},
                       height, !is_packed && operand.interleaves_layers(format_));
}

}  // namespace hone
