#include "generator/cuda_launch.hpp"

#include "formula/simplify.hpp"
#include "generator/statements.hpp"

namespace hone {

std::string kernel_attributes(const Term& threads, const Term& resident) {
  const std::string blocks = resident == 0 ? "" : ", " + to_string(simplified(quotient_of(resident, threads)));
  return fmt::format("__global__ void __launch_bounds__({}{})", to_string(simplified(threads)), blocks);
}

std::string launch_sizes(const Term& blocks, const std::string& block, bool may_be_many) {
  const std::string count =
      to_string(is_nonnegative(Polynomial(simplified(blocks)) - 1) ? blocks : operate(Operation::max, {blocks, 1}));
  if (blocks->span.fits_int() || !may_be_many) return fmt::format("{}, {}", count, block);
  return fmt::format("dim3(min({0}, 1 << 30), cdiv({0}, 1 << 30)), {1}", count, block);
}

std::string width_macro(KernelFile& file, const Term& width, const Terms& multiples) {
  Strings conditions;
  for (const Term& size : multiples) {
    const bool is_sum = size.is(Operation::add) || size.is(Operation::subtract) || size.is(Operation::choose);
    conditions.push_back(
        fmt::format(fmt::runtime(is_sum ? "({}) % {} == 0" : "{} % {} == 0"), to_string(size), to_string(width)));
  }
  if (conditions.empty()) return to_string(width);
  return file.define("WIDTH", fmt::format("{} ? {} : 1", join(conditions, " && "), to_string(width)));
}

void open_item(CodeBlock& body, const std::string& number, const Terms& indices, const Terms& terms) {
  const Term item = index_variable("item#", product_of(extents_of(indices)));
  body.name_extents(indices);
  const std::string count = body.code(item.extent());
  body.line("if ({} >= {}) return;", number, count);
  body.line("const {} {} = {};", body.type_of(item), body.declare(item), number);
  define_indices(body, indices, item, terms);
}

}  // namespace hone
