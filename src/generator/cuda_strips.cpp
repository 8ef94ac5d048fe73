// The schedule for element-wise work with windows.
#include <algorithm>
#include <cmath>

#include "formula/simplify.hpp"
#include "generator/cuda_launch.hpp"
#include "generator/layout.hpp"
#include "generator/schedules.hpp"
#include "generator/statements.hpp"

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
        vectors_(
            plan_window_vectors(interior_.fusion, [&](const std::string& name) { return file.elements_in(name); })) {
    const auto fits = [&](const Term& size) { return std::fmod(file.at_target(size), vectors_.width) == 0; };
    if (!file.is_tuned || !std::ranges::all_of(vectors_.multiples, fits)) vectors_ = {};
  }

  void write() {
    const Term height = file_.tune("STRIP", heights());
    const Term block = file_.tune("BLOCK", {128, 256});
    const Term resident = file_.tune("RESIDENT", {1024, 2048, 512});
    const Term has_interior = vectors_.width > 1 || interior_.margins.empty() ? 0 : file_.tune("INTERIOR", {1, 0});
    Terms indices = fusion_.columns;
    if (vectors_.width > 1) {
      width_ = size_variable(width_macro(file_, file_.tune("ACROSS", {vectors_.width, 1}), vectors_.multiples),
                             ValueKind::integer, {1, static_cast<double>(vectors_.width)});
      indices.back() = index_variable("vector#", quotient_of(across_.extent(), width_));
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
    const bool has_border = !interior_.margins.empty();
    if (has_border && (has_interior != 0 || vectors_.width > 1)) write_interior(body, has_interior);
    write_strip(body, [&](CodeBlock& row) {
      vectors_.width > 1 && !has_border ? write_vectors(row) : write_singly(row, fusion_);
    });
    file_.add_header("hone/team.cuh");
    file_.add_function(fusion_, "Each thread goes down a short strip, so that it reads once what its windows share.",
                       kernel_attributes(block, resident), context, body,
                       launch_sizes(quotient_up(product_of(extents_of(indices)), block), to_string(block), false));
  }

 private:
  using BlockWriter = std::function<void(CodeBlock&)>;

  Choices heights() const {
    double window = 1;
    for (const Term& reduction : parts_of(fusion_.terms(), Operation::reduction))
      window += file_.at_target(product_of(extents_of(indices_of(reduction))));
    const double longest = std::min({kMostUnrolled / window, file_.at_target(down_.extent()), 16.0});
    Choices heights = vectors_.width > 1 ? Choices{4, 2, 8, 1} : Choices{8, 4, 16, 2, 1};
    std::erase_if(heights, [&](std::int64_t height) { return height > 1 && static_cast<double>(height) > longest; });
    heights.resize(std::min<std::size_t>(heights.size(), 3));
    return heights;
  }

  void write_strip(CodeBlock& outer, const BlockWriter& write_row) const {
    const std::string first = outer.code(first_);
    const std::string end = outer.code(down_.extent());
    CodeBlock row = outer.inner();
    const std::string name = row.declare(down_);
    write_row(row);
    outer.nest(fmt::format("hone::for_each_in_strip<{}>({}, {}, [&]({} {})", to_string(height_), first, end,
                           row.type_of(down_), name),
               row, ");");
  }

  void for_each_lane(CodeBlock& row, const BlockWriter& write_lane) const {
    CodeBlock lanes = row.inner();
    const std::string name = lanes.declare(lane_);
    write_lane(lanes);
    row.line("#pragma unroll");
    row.nest(fmt::format("for (int {0} = 0; {0} < {1}; ++{0})", name, to_string(width_)), lanes);
  }

  void write_singly(CodeBlock& row, const Fusion& work) const {
    if (vectors_.width == 1) return write_elements(row, work.writes);
    for_each_lane(row, [&](CodeBlock& lanes) {
      lanes.define(across_, left_ + lane_);
      write_elements(lanes, work.writes);
    });
  }

  void write_vectors(CodeBlock& row) const {
    const auto at_left = [&](const Term& term) { return substituted(term, {across_}, {left_}); };
    Terms elements;
    for (const Term& read : vectors_.accesses) {
      const auto [start, place] = window_place_of(read, interior_.fusion);
      const Term lanes_on = (Polynomial(place) + *stride_of(read[0], across_) * lane_).term();
      elements.push_back(element_of(read->name, read->type, {at_left(start), lanes_on, width_}));
    }
    Strings arrays;
    Terms values;
    for (const TensorWrite& write : interior_.fusion.writes) {
      values.push_back(substituted(substituted(write.value, vectors_.accesses, elements), {across_}, {left_ + lane_}));
      row.line("{} {}[{}];", row.type_of(write.value), arrays.emplace_back(row.claim(stem_of(write.tensor) + "_at")),
               to_string(width_));
    }
    for_each_lane(row, [&](CodeBlock& lanes) {
      lanes.share(values);
      for (std::size_t i = 0; i < values.size(); ++i) {
        const std::string value = lanes.code(values[i]);
        lanes.line("{}[{}] = {};", arrays[i], lanes.code(lane_), value);
      }
    });
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      const TensorWrite& write = interior_.fusion.writes[i];
      const std::string offset = row.code(at_left(write.offset));
      row.line("hone::store_vector(&{}[{}], {});", row.tensor(write.tensor), offset, arrays[i]);
    }
  }

  /// Where no window leaves its tensor. `is_wanted` is a tuned macro, or 0.
  void write_interior(CodeBlock& body, const Term& is_wanted) const {
    Strings conditions = is_wanted != 0 ? Strings{to_string(is_wanted)} : Strings();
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
    write_strip(inside,
                [&](CodeBlock& row) { vectors_.width > 1 ? write_vectors(row) : write_singly(row, interior_.fusion); });
    inside.line("return;");
    body.nest(fmt::format("if ({})", join(conditions, " && ")), inside);
  }

  KernelFile& file_;
  const Fusion& fusion_;
  const Interior interior_;
  const Term down_;
  const Term across_;
  VectorPlan vectors_;
  const Term lane_ = index_variable("j#lane", 8);
  /// The thread's rows, and with vectors its columns.
  Term first_;
  Term height_;
  Term left_;
  Term width_ = 1;
};

}  // namespace

void write_cuda_strips(KernelFile& file, const Fusion& fusion) { StripWriter(file, fusion).write(); }

}  // namespace hone
