// The schedule for element-wise work with windows, or with reads that skip or repeat elements.
#include <algorithm>

#include "formula/simplify.hpp"
#include "generator/cuda_launch.hpp"
#include "generator/layout.hpp"
#include "generator/schedules.hpp"
#include "generator/statements.hpp"
#include "generator/vector_reads.hpp"

namespace hone {
namespace {

/// Elements of windows that one thread's unrolled strip may combine.
constexpr double kMostUnrolled = 300;

/// A thread takes a few rows. Where the rows are aligned it also takes a vector's worth of columns.
class StripWriter {
 public:
  StripWriter(KernelFile& file, const Fusion& fusion)
      : file_(file),
        fusion_(fusion),
        interior_(interior_of(fusion, fusion.columns)),
        down_(fusion.columns[fusion.columns.size() - 2]),
        across_(fusion.columns.back()),
        vectors_(plan_vector_reads(file, fusion)),
        interior_vectors_(vectors_.width > 1 ? plan_vector_reads(file, interior_.fusion) : VectorReads()) {}

  void write() {
    const Term height = file_.tune("STRIP", heights());
    const Term block = file_.tune("BLOCK", {128, 256});
    const double operands = window() * vectors_.width;
    const Term resident = file_.tune("RESIDENT", operands > 256  ? Choices{256, 512}
                                                 : operands > 48 ? Choices{512, 1024}
                                                                 : Choices{1024, 2048, 512});
    // A warp with threads on both sides of the border takes both ways.
    const bool is_narrow = vectors_.width > 1 && file_.at_target(across_.extent()) < 128.0 * vectors_.width;
    const Term has_interior = interior_.margins.empty() || is_narrow ? 0 : file_.tune("INTERIOR", {1, 0});
    Terms indices = fusion_.columns;
    if (vectors_.width > 1) {
      Terms multiples = vectors_.multiples;
      append(multiples, interior_vectors_.multiples);
      width_ = multiples.empty() ? vectors_.width
                                 : size_variable(width_macro(file_, vectors_.width, fewest_multiples(multiples)),
                                                 ValueKind::integer, {1, static_cast<double>(vectors_.width)});
      indices.back() = index_variable("vector#", simplified(quotient_of(across_.extent(), width_)));
      left_ = labelled(indices.back() * width_, "left");
    }
    const Term strip = indices[indices.size() - 2] = index_variable("strip#", quotient_up(down_.extent(), height));
    first_ = labelled(strip * height, "first");
    height_ = height;

    CodeContext context = file_.new_context();
    CodeBlock body(context);
    Terms terms = fusion_.terms();
    append(terms, {strip, left_});
    body.name_extents({down_});
    open_item(body, "hone::thread_index()", indices, terms);
    if (has_interior != 0) write_interior(body, has_interior);
    write_strip(body, fusion_, vectors_);
    file_.add_header("hone/team.cuh");
    file_.add_function(fusion_,
                       window() > 1 || !vectors_.rearranges()
                           ? "Each thread goes down a short strip, so that it reads once what its rows share."
                           : "Each thread takes whole vectors of results, and picks their operands from whole vectors.",
                       kernel_attributes(block, resident), context, body,
                       launch_sizes(quotient_up(product_of(extents_of(indices)), block), to_string(block), false));
  }

 private:
  /// The elements that go into one result.
  double window() const {
    double count = 1;
    for (const Term& reduction : parts_of(fusion_.terms(), Operation::reduction))
      count += file_.at_target(product_of(extents_of(indices_of(reduction))));
    return count;
  }

  Choices heights() const {
    const double longest = std::min({kMostUnrolled / window(), file_.at_target(down_.extent()), 16.0});
    Choices heights = vectors_.width > 1 ? Choices{4, 2, 8, 1} : Choices{8, 4, 16, 2, 1};
    std::erase_if(heights, [&](std::int64_t height) { return height > 1 && static_cast<double>(height) > longest; });
    heights.resize(std::min<std::size_t>(heights.size(), 3));
    return heights;
  }

  void write_strip(CodeBlock& outer, const Fusion& work, const VectorReads& vectors) const {
    const auto write_row = [&](CodeBlock& row) {
      vectors_.width > 1 ? write_vectors(row, work, vectors) : write_elements(row, work.writes);
    };
    if (down_.extent() == 1) return write_row(outer);
    const std::string first = outer.code(first_);
    const std::string end = outer.code(down_.extent());
    CodeBlock row = outer.inner();
    const std::string name = row.declare(down_);
    write_row(row);
    outer.nest(fmt::format("hone::for_each_in_strip<{}>({}, {}, [&]({} {})", to_string(height_), first, end,
                           row.type_of(down_), name),
               row, ");");
  }

  void write_vectors(CodeBlock& row, const Fusion& work, VectorReads vectors) const {
    vectors.lane = vectors_.lane;
    Strings arrays;
    Terms values;
    for (const TensorWrite& write : work.writes) {
      values.push_back(vectors.in_lane(write.value, across_, left_, width_));
      row.line("{} {}[{}];", row.type_of(write.value), arrays.emplace_back(row.claim(stem_of(write.tensor) + "_at")),
               to_string(width_));
    }
    CodeBlock lanes = row.inner();
    const std::string lane = lanes.declare(vectors.lane);
    lanes.share(values);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::string value = lanes.code(values[i]);
      lanes.line("{}[{}] = {};", arrays[i], lane, value);
    }
    nest_lanes(row, lanes, vectors.lane, to_string(width_));
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      const std::string offset = row.code(substituted(work.writes[i].offset, {across_}, {left_}));
      row.line("hone::store_vector(&{}[{}], {});", row.tensor(work.writes[i].tensor), offset, arrays[i]);
    }
  }

  /// Where no window leaves its tensor.
  void write_interior(CodeBlock& body, const Term& is_wanted) const {
    Strings conditions = {to_string(is_wanted)};
    for (const Polynomial& margin : interior_.margins) {
      const auto nearest_to_edge = [&](const Term& index, const Term& first, const Term& count) {
        return stride_of(margin.term(), index)->whole_constant() < 0 ? first + count - 1 : first;
      };
      const Term column = vectors_.width > 1 ? nearest_to_edge(across_, left_, width_) : across_;
      const Term least =
          substituted(margin.term(), {down_, across_}, {nearest_to_edge(down_, first_, height_), column});
      conditions.push_back(body.code(least) + " >= 0");
    }
    CodeBlock inside = body.inner();
    inside.is_guarded = true;
    write_strip(inside, interior_.fusion, interior_vectors_);
    inside.line("return;");
    body.nest(fmt::format("if ({})", join(conditions, " && ")), inside);
  }

  KernelFile& file_;
  const Fusion& fusion_;
  const Interior interior_;
  const Term down_;
  const Term across_;
  const VectorReads vectors_;
  const VectorReads interior_vectors_;
  /// The thread's rows, and with vectors its columns.
  Term first_;
  Term height_;
  Term left_;
  Term width_ = 1;
};

}  // namespace

Fit fit_of_strips(const KernelFile& file, const Fusion& fusion) {
  const VectorReads vectors = plan_vector_reads(file, with_wide_last_index(fusion));
  if (vectors.rearranges() || (fusion.columns.size() > 1 && has_windows(fusion))) return Fit::good;
  return fusion.columns.size() > 1 && vectors.width > 1 ? Fit::possible : Fit::none;
}

void write_cuda_strips(KernelFile& file, const Fusion& fusion) {
  Fusion wide = with_wide_last_index(fusion);
  if (plan_vector_reads(file, wide).width == 1) wide = fusion;
  if (wide.columns.size() == 1) wide.columns.insert(wide.columns.begin(), index_variable("row#only", 1));
  StripWriter(file, wide).write();
}

}  // namespace hone
