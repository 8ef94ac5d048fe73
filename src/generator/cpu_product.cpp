// The schedule for matrix products and convolutions on a CPU. include/hone/product.hpp does the multiplying.
#include <algorithm>

#include "formula/simplify.hpp"
#include "generator/cpu_loops.hpp"
#include "generator/needed_depth.hpp"
#include "generator/product.hpp"
#include "generator/schedules.hpp"
#include "generator/statements.hpp"

namespace hone {
namespace {

/// Writes the functions that each handle one line of a matrix.
class LineWriter {
 public:
  LineWriter(CodeBlock& body, const Product& product, Type real) : body_(body), product_(product), real_(real) {}

  /// Returns the argument for `multiply_in_blocks`.
  std::string operand(const std::string& stem, const Term& value, const Terms& rows, const Terms& columns) {
    const bool is_transposed = is_contiguous_along(value, rows) && !is_contiguous_along(value, columns);
    const std::string name =
        write(stem, is_transposed ? columns : rows, is_transposed ? rows : columns, [&](const Term& element) {
          return std::vector<TensorWrite>{{element->name, real_, element[0], value}};
        });
    return fmt::format("hone::{}{{{}}}", is_transposed ? "ByColumns" : "ByRows", name);
  }

  std::string epilogue(Fusion fusion) {
    return write("finish", product_.rows, product_.columns, [&](const Term& sum) {
      fusion.transform([&](const Term& term) { return substituted(term, {product_.sum}, {sum}); });
      return fusion.writes;
    });
  }

 private:
  using Writes = std::function<std::vector<TensorWrite>(const Term& element_of_line)>;

  std::string write(const std::string& stem, const Terms& across, const Terms& along, const Writes& writes) {
    const std::string name = body_.claim(stem);
    CodeBlock lambda = body_.inner();
    const Term batch = index_variable("batch#", count_of_all(product_.batch));
    const Term number = index_variable("number#", count_of_all(across));
    const Term begin = index_variable("begin#", count_of_all(along));
    const Term end = index_variable("end#", count_of_all(along) + 1);
    Strings parameters;
    for (const Term& one : {batch, number, begin, end}) parameters.push_back("long " + lambda.declare(one));
    if (product_.batch.empty()) parameters[0] = "long /*batch*/";
    const std::string line = lambda.claim("line");
    Fusion work{.writes = writes(element_of(line, real_, {offset_of(along, extents_of(along)) - begin}))};
    const Terms batch_indices = merge_indices(work, product_.batch);
    const Terms line_indices = merge_indices(work, across);
    merge_indices(work, along);
    define_indices(lambda, batch_indices, batch, work.terms());
    define_indices(lambda, line_indices, number, work.terms());
    write_runs(lambda, work.columns, begin, end, work.terms(),
               [&](CodeBlock& run, const InnerLoop& loop) { write_run_with_border(run, work, loop); });
    body_.nest(fmt::format("const auto {} = [=]({}, {}* {})", name, join(parameters), c_name(real_), line), lambda,
               ";");
    return name;
  }

  CodeBlock& body_;
  const Product& product_;
  const Type real_;
};

}  // namespace

void write_cpu_product(KernelFile& file, const Fusion& fusion) {
  const Product product = product_in(fusion).value();
  const auto choices = [&](const Terms& indices, Choices sizes) {
    // All sizes that hold the whole dimension are alike.
    const double whole = file.at_target(count_of_all(indices));
    const std::int64_t enough = std::ranges::min(
        sizes, {}, [&](std::int64_t size) { return static_cast<double>(size) >= whole ? size : INT64_MAX - size; });
    std::erase_if(sizes, [&](std::int64_t size) { return size > enough; });
    return sizes;
  };
  const Term height = file.tune("BLOCK_M", choices(product.rows, {192, 96, 384}));
  const Term width = file.tune("BLOCK_N", choices(product.columns, {512, 256, 128}));
  const Term depth = file.tune("BLOCK_K", choices(product.depth, {128, 256, 64}));
  file.add_header("hone/product.hpp");
  add_cpu_function(file, fusion, "A matrix product, whose operands are packed block by block.", [&](CodeBlock& body) {
    LineWriter lines(body, product, file.real());
    Strings arguments;
    for (const Terms* indices : {&product.batch, &product.rows, &product.columns, &product.depth})
      arguments.push_back(body.code(count_of_all(*indices)));
    arguments.push_back(lines.operand("left", product.left, product.rows, product.depth));
    arguments.push_back(lines.operand("right", product.right, product.depth, product.columns));
    arguments.push_back(lines.epilogue(fusion));
    if (const std::string needed = file.skips_zeros ? declare_needed_depth(body, fusion, product) : ""; !needed.empty())
      arguments.push_back(needed);
    body.line("hone::multiply_in_blocks<{}, {}, {}, {}>(", c_name(file.real()), to_string(height), to_string(width),
              to_string(depth));
    body.line("    {});", join(arguments));
  });
}

}  // namespace hone
