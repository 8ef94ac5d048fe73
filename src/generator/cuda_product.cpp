#include "generator/cuda_product.hpp"

#include <algorithm>
#include <cmath>

#include "formula/simplify.hpp"
#include "generator/cuda_launch.hpp"
#include "generator/cuda_panels.hpp"
#include "generator/cuda_vector_epilogue.hpp"
#include "generator/needed_depth.hpp"

namespace hone {
namespace {

/// The fastest that holds the operands exactly, or that the task's precision allows.
PanelFormat format_for(const KernelFile& file, const Product& product, ProductSchedule schedule) {
  if (const std::optional<Type> type = sixteen_bit_type(product, file.precision())) return {to_string(*type), 64, type};
  if (file.precision() != "f32") return {"tf32", 32};
  return schedule == ProductSchedule::packed ? PanelFormat{"split_f16", 32} : PanelFormat{"split_tf32", 16};
}

std::vector<PanelOperand> operands_of(const Product& product) {
  return {{"left", product.left, {product.batch, product.rows, product.depth}},
          {"right", product.right, {product.batch, product.columns, product.depth}}};
}

bool needs_no_packing(const PanelOperand& operand, const PanelFormat& format) {
  return operand.lies_in_panels(format) || operand.interleaves_layers(format);
}

class CudaProductWriter {
 public:
  CudaProductWriter(KernelFile& file, const Fusion& fusion, ProductSchedule schedule, bool must_split)
      : file_(file),
        fusion_(fusion),
        product_(product_in(fusion).value()),
        is_packed_(schedule == ProductSchedule::packed),
        must_split_(must_split),
        format_(format_for(file, product_, schedule)),
        is_swapped_(!is_packed_ &&
                    file.at_target(count_of_all(product_.columns)) > file.at_target(count_of_all(product_.rows))),
        panels_(file, fusion, format_, operands_of(product_)),
        operands_(panels_.all) {
    if (is_swapped_) std::ranges::reverse(operands_);
  }

  std::optional<Fusion> write() {
    for (PanelOperand& operand : operands_) {
      panels_.add_function(operand);
      if (is_packed_ ? !needs_no_packing(operand, format_) : &operand == &operands_[1]) panels_.add_panels(operand);
    }
    panels_.pack(is_packed_ ? "" : "by_panels");
    is_packed_ ? multiply_packed() : multiply_gathered();
    return parts_ == 1 ? std::nullopt : std::optional(merge());
  }

 private:
  double rows_of(std::size_t operand) const { return file_.at_target(operands_[operand].rows()); }

  /// `wanted` tiles keep the device busy.
  void choose_parts(double height, const Term& width, double wanted) {
    if (fusion_.scatters() || fusion_.runs) return;
    const double tiles = file_.at_target(operands_[0].layers()) * std::ceil(rows_of(0) / height) *
                         std::ceil(rows_of(1) / file_.at_target(width));
    const double most = file_.at_target(operands_[0].depth()) / kShallowestPart;
    const auto parts = static_cast<std::int64_t>(std::min(wanted / std::max(tiles, 1.0), most));
    parts_ = parts >= 4 ? file_.tune("PARTS", {parts, parts / 2, 2 * parts}) : parts >= 2 ? parts : must_split_ ? 3 : 1;
    if (parts_ == 1) return;
    part_ = index_variable("part#", parts_);
    const Terms indices = LineIndices{product_.batch, product_.rows, product_.columns}.all();
    const std::string partial = file_.add_own_scratch("partial_sums", Type::f32, parts_ * count_of_all(indices));
    partial_ = element_of(partial, Type::f32,
                          {simplified(part_ * count_of_all(indices) + offset_of(indices, extents_of(indices)))});
  }

  void multiply_packed() {
    const double processors = file_.target().processors;
    const double down = file_.at_target(operands_[0].layers()) * std::ceil(rows_of(0) / 128);
    const double wanted =
        std::min({rows_of(1), rows_of(1) * down / processors * 1.5, format_.is_split() ? 128.0 : 256.0});
    const Term width =
        file_.tune("BN", nearest_choices(format_.is_split() ? Choices{64, 128, 192} : Choices{64, 128, 192, 256},
                                         std::max(wanted, std::min(rows_of(1), 128.0)), format_.is_split() ? 2 : 3));
    const Term cluster = file_.tune("CLUSTER", rows_of(0) > 128 ? Choices{2, 1} : Choices{1});
    const Term band = file_.tune("BAND", down > 8 ? Choices{16, 8} : Choices{8});
    choose_parts(128, width, processors);
    FunctionHead head{.comment = "A persistent block on each multiprocessor multiplies panels that TMA loads."};
    if (parts_ == 1 && !format_.is_split() && !fusion_.scatters() && !fusion_.runs)
      vector_epilogue_ = VectorEpilogue::plan(file_, epilogue().writes, sum_, epilogue_indices());
    if (vector_epilogue_) head.comment += " Three warps do a tile's epilogue while the next is multiplied.";
    const std::string overlap =
        vector_epilogue_ ? ", " + vector_epilogue_->add_arguments(file_, file_.at_target(operands_[0].depth())) : "";
    head.attributes = fmt::format("__global__ void __launch_bounds__(384, 1) __cluster_dims__({})", to_string(cluster));
    head.launch = fmt::format("SM_COUNT / {0} * {0}, 384, 227 << 10", to_string(cluster));
    head.maps = {panels_.map_of(operands_[0], 128),
                 panels_.map_of(operands_[1], simplified(quotient_of(width, cluster)))};
    add_product(head, [&](CodeBlock&) {
      return fmt::format("multiply_{}<{}, {}, {}{}>({}, {}", vector_epilogue_ ? "overlapped" : "packed",
                         to_string(width), to_string(cluster), to_string(band), overlap, head.maps[0].name,
                         head.maps[1].name);
    });
  }

  void multiply_gathered() {
    // A split format has two accumulators.
    const std::int64_t widest = format_.is_split() ? 128 : 256;
    Choices widths;
    for (const std::int64_t width : {16, 32, 64, 128, 192, 256}) {
      if (width <= widest && (widths.empty() || static_cast<double>(widths[0]) < rows_of(1)))
        widths.insert(widths.begin(), width);
    }
    // A narrower tile leaves room for more warps, which a shallow product needs for its epilogue.
    const std::size_t count = widths[0] > 128 ? 4 : widths[0] > 32 ? 2 : 1;
    const Term width =
        file_.tune("BN", nearest_choices(widths, static_cast<double>(std::min(widths[0], widest / 2)), count));
    const auto most = static_cast<double>(format_.name == "tf32" ? 256 : 128);
    const Term tiles = file_.tune("TILES", 2 * file_.at_target(width) > most ? Choices{1, 2} : Choices{2, 1});
    if (2 * width->span.high > most && file_.is_tuned)
      file_.add_line(fmt::format("require {} <= {}", to_string(tiles * width), std::max(most, width->span.high)));
    const Term threads = file_.tune("THREADS", {128, 256});
    const Term height = simplified(quotient_of(threads, 2) * tiles);
    choose_parts(file_.at_target(height), width, 6.0 * file_.target().processors);
    const std::string shape = fmt::format("{}, {}, {}", to_string(threads), to_string(tiles), to_string(width));
    const PanelOperand& left = operands_[0];
    const Term blocks =
        parts_ * left.layers() * quotient_up(left.rows(), height) * quotient_up(operands_[1].rows(), width);
    FunctionHead head{
        .comment = fmt::format("An implicit GEMM: each thread computes its share of the {} operand into registers.",
                               left.stem)};
    head.attributes = fmt::format("__global__ void __launch_bounds__({}, tile::kResidentBlocks<{}, {}>)",
                                  to_string(threads), panels_.format_name(), shape);
    head.launch =
        fmt::format("{}, 1024 + max(384 * {}, 160 * {})", launch_sizes(simplified(blocks), to_string(threads), false),
                    to_string(width), to_string(threads));
    add_product(head, [&](CodeBlock& body) {
      return fmt::format("multiply_gathered<{}>({}", shape, body.tensor(operands_[1].panels));
    });
  }

  /// In terms of `sum_`.
  Fusion epilogue() const {
    if (parts_ != 1) return {.writes = {{partial_->name, Type::f32, partial_[0], sum_}}};
    Fusion work = fusion_;
    work.transform([&](const Term& term) { return substituted(term, {product_.sum}, {sum_}); });
    return work;
  }

  LineIndices epilogue_indices() const {
    LineIndices indices{product_.batch, product_.columns, product_.rows};
    if (parts_ != 1) indices.layers.insert(indices.layers.begin(), part_);
    return indices;
  }

  /// Declares the function for the runs, and returns the product with it.
  std::string with_reduction(CodeBlock& body, const Term& run, const std::string& product) const {
    LineIndices indices = epilogue_indices();
    const bool is_fast = indices.lines.back() == run;
    (is_fast ? indices.lines : indices.elements).back() = index_variable(run->name, 1);
    return fmt::format("tile::reducing<{}, tile::Along::{}>({}, {})", to_string(run.extent()),
                       is_fast ? "fast" : "slow", product, declare_reduction(body, fusion_.writes_of(true), indices));
  }

  /// `call` gives the library's function and its arguments before the product.
  void add_product(FunctionHead head, const std::function<std::string(CodeBlock&)>& call) {
    CodeContext context = file_.new_context();
    // Three warps must keep up with the tensor cores.
    context.has_rough_functions =
        context.is_fast && vector_epilogue_ && contains(Strings{"bf16", "f16"}, file_.precision());
    CodeBlock body(context);
    Strings arguments;
    for (const PanelOperand& operand : operands_) arguments.push_back(operand.function.value().call_in(body));
    arguments.push_back(vector_epilogue_
                            ? vector_epilogue_->declare_in(body)
                            : declare_epilogue(body, epilogue().writes_of(false), sum_, epilogue_indices()));
    arguments.push_back(to_string(parts_));
    for (const PanelOperand& operand : operands_) {
      if (!operand.ranges.empty()) arguments.push_back(body.tensor(operand.ranges));
    }
    const std::string product = body.claim("product");
    body.line("const auto {} = tile::product<{}, tile::Fastest::{}>(", product, panels_.format_name(),
              is_swapped_ ? "row" : "col");
    body.line("    {}){};", join(arguments), fusion_.scatters() ? ".with_missing_taps()" : "");
    const std::string needed = file_.skips_zeros ? declare_needed_depth(body, fusion_, product_, is_swapped_) : "";
    std::string whole = needed.empty() ? product : fmt::format("tile::skipping({}, {})", product, needed);
    if (fusion_.runs) whole = with_reduction(body, fusion_.runs->index, whole);
    body.line("tile::{}, {});", call(body), whole);
    head.stem = "compute";
    head.written = epilogue().written();
    file_.add_function(head, context, body);
  }

  Fusion merge() const {
    Fusion merged = fusion_;
    merged.transform(
        [&](const Term& term) { return substituted(term, {product_.sum}, {reduction_of("sum", {part_}, partial_)}); });
    return merged;
  }

  static constexpr double kShallowestPart = 512;

  KernelFile& file_;
  const Fusion& fusion_;
  const Product product_;
  const Term sum_ = result_variable("sum#", product_.sum);
  const bool is_packed_;
  const bool must_split_;
  const PanelFormat format_;
  /// The product's columns are the rows of the tensor cores.
  const bool is_swapped_;
  PanelOperands panels_;
  std::vector<PanelOperand>& operands_;
  std::optional<VectorEpilogue> vector_epilogue_;
  Term parts_ = 1;
  /// With several parts: their index, and the element that holds one's sum.
  Term part_;
  Term partial_;
};

}  // namespace

bool has_tensor_cores(const KernelFile& file) { return file.generation() >= 80 && file.real() == Type::f32; }

std::optional<Type> sixteen_bit_type(const Product& product, const std::string& precision) {
  for (const Type type : {Type::bf16, Type::f16}) {
    if (is_exact_in(product.left, type) && is_exact_in(product.right, type)) return type;
  }
  return contains(Strings{"bf16", "e4m3", "e5m2"}, precision) ? std::optional(Type::bf16) : std::nullopt;
}

std::vector<ProductSchedule> schedules_for(const KernelFile& file, const Product& product, bool ignores_sizes) {
  using enum ProductSchedule;
  if (file.generation() != 90) return {gathered};
  if (ignores_sizes) return {packed, gathered};
  const std::vector<PanelOperand> operands = operands_of(product);
  const PanelOperand& left = operands[0];
  const PanelOperand& right = operands[1];
  const bool is_left_larger = file.at_target(left.rows()) >= file.at_target(right.rows());
  if (needs_no_packing(is_left_larger ? left : right, format_for(file, product, packed))) return {packed, gathered};
  // Packing pays where each number meets many others. It would store each window of a convolution whole.
  const double uses = file.at_target((is_left_larger ? right : left).rows()) / (product.has_windows() ? 4 : 1);
  if (uses < 96) return {gathered};
  // A shallow product is mostly its epilogue, for which the implicit GEMM has more warps.
  if (file.at_target(left.depth()) <= 256) return {gathered, packed};
  if (uses > 512) return {packed};
  return uses > 192 ? std::vector{packed, gathered} : std::vector{gathered, packed};
}

std::optional<Fusion> write_cuda_product(KernelFile& file, const Fusion& fusion, ProductSchedule schedule,
                                         bool must_split) {
  return CudaProductWriter(file, fusion, schedule, must_split).write();
}

}  // namespace hone
