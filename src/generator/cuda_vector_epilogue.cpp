#include "generator/cuda_vector_epilogue.hpp"

#include <algorithm>
#include <cmath>

#include "generator/cuda_launch.hpp"
#include "generator/product.hpp"
#include "generator/statements.hpp"

namespace hone {
namespace {

/// The type that the task's precision names, or to which the formula itself first rounds every use of the sum.
std::optional<Type> narrow_type_for(const KernelFile& file, const std::vector<TensorWrite>& writes, const Term& sum) {
  for (const Type type : {Type::bf16, Type::f16}) {
    const auto rounds = [&](const TensorWrite& write) {
      return write.value == sum ? write.type == type
                                : !substituted(write.value, {converted(sum, type)}, {real_constant(0)}).depends_on(sum);
    };
    if (file.precision() == to_string(type) || std::ranges::all_of(writes, rounds)) return type;
  }
  return std::nullopt;
}

}  // namespace

std::optional<VectorEpilogue> VectorEpilogue::plan(const KernelFile& file, const std::vector<TensorWrite>& writes,
                                                   const Term& sum, const LineIndices& indices) {
  const std::optional<Type> type = narrow_type_for(file, writes, sum);
  if (!type) return std::nullopt;
  VectorEpilogue epilogue;
  epilogue.work_.writes = writes;
  epilogue.sum_ = sum;
  epilogue.type_ = *type;
  epilogue.layers_ = merge_indices(epilogue.work_, indices.layers);
  epilogue.rows_ = merge_indices(epilogue.work_, indices.elements);
  epilogue.columns_ = merge_indices(epilogue.work_, indices.lines);
  epilogue.work_.columns = LineIndices{epilogue.layers_, epilogue.rows_, epilogue.columns_}.all();
  const VectorPlan& vectors = epilogue.vectors_ = plan_vectors(epilogue.work_, false);
  const auto is_vector = [&](const TensorWrite& write) {
    return contains(vectors.accesses, element_of(write.tensor, write.type, {write.offset}));
  };
  const auto is_aligned = [&](const Term& size) { return std::fmod(file.at_target(size), vectors.width) == 0; };
  const bool fits = vectors.width >= 4 && std::ranges::all_of(epilogue.work_.writes, is_vector) &&
                    std::ranges::all_of(vectors.multiples, is_aligned);
  return fits ? std::optional(epilogue) : std::nullopt;
}

Terms VectorEpilogue::vector_reads() const {
  Terms reads = parts_of(work_.terms(), Operation::subscript);
  std::erase_if(reads, [&](const Term& read) { return !contains(vectors_.accesses, read); });
  return reads;
}

std::string VectorEpilogue::add_arguments(KernelFile& file, double depth) {
  file.add_types_of({converted(sum_, type_)});
  const auto streamed =
      std::ranges::count_if(vector_reads(), [&](const Term& read) { return depends_on_any(read, rows_); });
  width_ = width_macro(file, vectors_.width, vectors_.multiples);
  const Term prefetches = streamed == 0 ? 0 : file.tune("PREFETCH", depth < 2048 ? Choices{1, 0} : Choices{0, 1});
  const Term warps = file.tune("FINISHERS", depth <= 256 ? Choices{11} : depth < 768 ? Choices{11, 3} : Choices{3, 11});
  return fmt::format("{}, {}, {}, {}, {}", to_string(type_), width_, streamed == 1 || streamed == 2 ? 11 : 4,
                     to_string(prefetches), to_string(warps));
}

std::string VectorEpilogue::declare_in(CodeBlock& body) const {
  const std::string name = body.claim("finish");
  CodeBlock columns = body.inner();
  CodeBlock row = columns.inner();
  CodeBlock vector = row.inner();
  CodeBlock lanes = vector.inner();
  const Terms terms = work_.terms();
  const std::string layer = declare_parameter(columns, "layer", layers_, terms);
  const std::string at = columns.claim("at");
  const Term column = columns_.size() == 1 ? columns_[0] : index_variable("column#", count_of_all(columns_));
  columns.line("const {} {} = {}.index;", columns.type_of(column), columns.declare(column), at);
  if (columns_.size() > 1) define_indices(columns, columns_, column, terms);
  const std::string line = declare_parameter(row, "row", rows_, terms);

  const Term lane = index_variable("j#lane", vectors_.width);
  const std::string place = lanes.declare(lane);
  const std::string sums = vector.claim("sums");
  lanes.declare(sum_, fmt::format("{}[{}]", sums, place));
  Terms from = {columns_.back()};
  Terms to = {columns_.back() + lane};
  for (const Term& read : vector_reads()) {
    CodeBlock& home = depends_on_any(read, rows_) ? row : columns;
    const std::string offset = home.code(read[0]);
    const std::string loaded = home.claim(stem_of(read->name) + "_at");
    home.line("const auto {} = hone::load({}, &{}[{}]);", loaded, at, home.tensor(read->name), offset);
    from.push_back(read);
    to.push_back(result_variable(fmt::format("element#{}", to.size()), read));
    const std::string element = fmt::format("{}[{}]", loaded, place);
    lanes.declare(to.back(), lanes.type_of(read) == "float" && read->type != Type::f64
                                 ? element
                                 : fmt::format("{}({})", lanes.type_of(read), element));
  }

  Terms values;
  for (const TensorWrite& write : work_.writes) values.push_back(substituted(write.value, from, to));
  lanes.share(values);
  Strings arrays;
  for (std::size_t i = 0; i < values.size(); ++i) {
    arrays.push_back(vector.claim(stem_of(work_.writes[i].tensor) + "_at"));
    vector.line("{} {}[{}];", vector.type_of(values[i]), arrays[i], width_);
    const std::string value = lanes.code(values[i]);
    lanes.line("{}[{}] = {};", arrays[i], place, value);
  }
  nest_lanes(vector, lanes, lane, width_);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::string offset = vector.code(work_.writes[i].offset);
    vector.line("hone::store({}, &{}[{}], {});", at, vector.tensor(work_.writes[i].tensor), offset, arrays[i]);
  }
  row.nest(fmt::format("return [=](auto {})", sums), vector, ";");
  columns.nest(fmt::format("return [=]({})", line), row, ";");
  body.nest(fmt::format("const auto {} = [=]({}, auto {})", name, layer, at), columns, ";");
  return name;
}

}  // namespace hone
