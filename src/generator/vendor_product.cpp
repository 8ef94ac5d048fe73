#include "generator/vendor_product.hpp"

#include <algorithm>
#include <array>

#include "formula/simplify.hpp"
#include "generator/cuda_product.hpp"

namespace hone {
namespace {

/// The indices of a stack of matrices.
struct StackIndices {
  Terms layers;
  Terms rows;
  Terms columns;

  Terms in_order(bool is_by_rows) const {
    Terms all = layers;
    append(all, is_by_rows ? rows : columns);
    append(all, is_by_rows ? columns : rows);
    return all;
  }
};

/// Where such a stack lies in a tensor.
struct Stack {
  std::string tensor;
  Term start;
  bool is_by_rows = true;
  Term pitch;
  Term layer_stride;
};

/// Nothing unless the tensor's element `read` steps evenly along each of the three, and by one along rows or columns.
std::optional<Stack> stack_at(const Term& read, const StackIndices& indices) {
  Polynomial start = read[0];
  const auto take_stride = [&](const Terms& group) {
    const Term stride = group.empty() ? 0 : stride_of(read[0], group.back()).value_or(0);
    start = start - stride * offset_of(group, extents_of(group));
    return stride;
  };
  const Term layer_stride = take_stride(indices.layers);
  const Term row_stride = take_stride(indices.rows);
  const Term column_stride = take_stride(indices.columns);
  if (!start.term().is_size() || !is_nonnegative(layer_stride)) return std::nullopt;
  if (column_stride == 1 && is_nonnegative(Polynomial(row_stride) - count_of_all(indices.columns)))
    return Stack{read->name, start.term(), true, row_stride, layer_stride};
  if (row_stride == 1 && is_nonnegative(Polynomial(column_stride) - count_of_all(indices.rows)))
    return Stack{read->name, start.term(), false, column_stride, layer_stride};
  return std::nullopt;
}

std::optional<Stack> operand_in_place(const Term& value, Type type, const StackIndices& indices) {
  return value.is(Operation::subscript) && value->type == type ? stack_at(value, indices) : std::nullopt;
}

Type operand_type(const KernelFile& file, const Product& product) {
  return has_tensor_cores(file) ? sixteen_bit_type(product, file.precision()).value_or(Type::f32) : file.real();
}

StackIndices left_indices(const Product& product) { return {product.batch, product.rows, product.depth}; }
StackIndices right_indices(const Product& product) { return {product.batch, product.depth, product.columns}; }

class VendorProductWriter {
 public:
  VendorProductWriter(KernelFile& file, const Fusion& fusion, const PassWriter& write_pass)
      : file_(file), fusion_(fusion), write_pass_(write_pass) {}

  void write() {
    const Stack left = operand("left", product_.left, left_indices(product_));
    const Stack right = operand("right", product_.right, right_indices(product_));
    if (const std::optional<Stack> result = result_in_place()) return add_call(*result, left, right);
    const Type type = is_only_used_rounded() ? type_ : file_.real();
    const auto [sums, element] = add_scratch("sums", type, result_indices_, true);
    add_call(sums, left, right);
    Fusion epilogue = fusion_;
    epilogue.transform([&](const Term& term) { return simplified(substituted(term, {product_.sum}, {element})); });
    add_pass(epilogue);
  }

 private:
  /// Returns it with its element at the indices.
  std::pair<Stack, Term> add_scratch(const std::string& stem, Type type, const StackIndices& indices, bool is_by_rows) {
    const Terms order = indices.in_order(is_by_rows);
    const std::string tensor = file_.add_own_scratch(stem, type, count_of_all(order));
    const Term area =
        indices.layers.empty() ? 0 : simplified(count_of_all(indices.rows) * count_of_all(indices.columns));
    return {{tensor, 0, is_by_rows, count_of_all(is_by_rows ? indices.columns : indices.rows), area},
            element_of(tensor, type, {simplified(offset_of(order, extents_of(order)))})};
  }

  void add_pass(Fusion pass) {
    merge_indices(pass, Terms(pass.columns));
    write_pass_(pass);
  }

  Stack operand(const std::string& stem, const Term& value, const StackIndices& indices) {
    if (const std::optional<Stack> stack = operand_in_place(value, type_, indices)) return *stack;
    const bool is_by_rows = is_contiguous_along(value, indices.columns) || !is_contiguous_along(value, indices.rows);
    const auto [stack, element] = add_scratch(stem, type_, indices, is_by_rows);
    add_pass({.columns = indices.in_order(is_by_rows), .writes = {{element->name, type_, element[0], value}}});
    return stack;
  }

  std::optional<Stack> result_in_place() const {
    const TensorWrite& write = fusion_.writes[0];
    const bool is_plain = fusion_.writes.size() == 1 && (write.type == type_ || write.type == file_.real()) &&
                          (write.value == product_.sum || write.value == converted(product_.sum, write.type));
    return is_plain ? stack_at(element_of(write.tensor, write.type, {write.offset}), result_indices_) : std::nullopt;
  }

  /// Then the library may round the sums to the type of its operands.
  bool is_only_used_rounded() const {
    return std::ranges::none_of(fusion_.terms(), [&](const Term& term) {
      return contains(parts_of({substituted(term, {converted(product_.sum, type_)}, {real_constant(0)})}),
                      product_.sum);
    });
  }

  /// The libraries count in `int`.
  std::string int_code(CodeBlock& body, const Term& size) const {
    if (!size->span.fits_int()) file_.add_line(fmt::format("require {} < 1 << 31", to_string(size)));
    return body.code(size);
  }

  std::string code_of(CodeBlock& body, const Stack& stack) const {
    const std::string start = stack.start == 0 ? "" : " + (" + body.code(stack.start) + ')';
    return fmt::format("blas::by_{}({}{}, {}{})", stack.is_by_rows ? "rows" : "columns", body.tensor(stack.tensor),
                       start, int_code(body, stack.pitch),
                       product_.batch.empty() ? "" : ", " + body.code(stack.layer_stride));
  }

  void add_call(const Stack& result, const Stack& left, const Stack& right) {
    CodeContext context = file_.new_context();
    CodeBlock body(context);
    Strings sizes;
    for (const Terms* indices : {&product_.batch, &product_.rows, &product_.columns, &product_.depth})
      sizes.push_back(int_code(body, count_of_all(*indices)));
    const Strings stacks = {code_of(body, result), code_of(body, left), code_of(body, right)};
    const bool has_tf32 = has_tensor_cores(file_) && type_ == Type::f32 && file_.precision() != "f32";
    body.line("blas::multiply({{{}}}, {},", join(sizes), stacks[0]);
    body.line("               {}, {}{});", stacks[1], stacks[2], has_tf32 ? ", blas::Rounding::tf32" : "");
    file_.add_function({.stem = "multiply",
                        .comment = fmt::format("A matrix product, by {}.", file_.target().vendor_library),
                        .attributes = "static void",
                        .written = {result.tensor}},
                       context, body);
  }

  KernelFile& file_;
  const Fusion& fusion_;
  const PassWriter& write_pass_;
  const Product product_ = product_in(fusion_).value();
  const StackIndices result_indices_{product_.batch, product_.rows, product_.columns};
  const Type type_ = operand_type(file_, product_);
};

}  // namespace

bool suits_vendor(const KernelFile& file, const Product& product) {
  const auto is_never_empty = [](const Terms& indices) {
    return is_nonnegative(Polynomial(count_of_all(indices)) - 1);
  };
  const Type type = operand_type(file, product);
  return std::ranges::all_of(std::array{product.batch, product.rows, product.columns, product.depth}, is_never_empty) &&
         (!product.has_windows() || (operand_in_place(product.left, type, left_indices(product)) &&
                                     operand_in_place(product.right, type, right_indices(product))));
}

void write_vendor_product(KernelFile& file, const Fusion& fusion, const PassWriter& write_pass) {
  VendorProductWriter(file, fusion, write_pass).write();
}

}  // namespace hone
