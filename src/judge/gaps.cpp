#include "judge/gaps.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "judge/comparison.hpp"
#include "judge/explain.hpp"

namespace hone {
namespace {

static_assert(std::extent_v<decltype(FillGaps::gaps)> == kMostGaps);

Tally sweep_gaps(Device& device, const Task& task, const Shape& shape, const Buffer& buffer, Elements from,
                 std::uint8_t poison) {
  const Argument* tensor = find_named(task.arguments, buffer.name);
  if (tensor == nullptr || tensor->used.empty() || buffer.count == 0) return {};
  const Scope scope = task.scope_at(shape);
  const std::vector<std::int64_t> extents = extents_of(*tensor, scope);
  FillGaps sweep{buffer.elements(), from, repeated(poison, size_of(buffer.type))};
  FillGaps::Gap* gap = sweep.gaps;
  for (const auto& [dimension, count] : tensor->used) {
    const Bits stride = std::accumulate(extents.begin() + static_cast<std::ptrdiff_t>(dimension) + 1, extents.end(),
                                        Bits{1}, std::multiplies());
    *gap++ = {stride * extents[dimension], stride * count.integer(scope)};
  }
  return device.sweep(sweep, buffer.count);
}

}  // namespace

void poison_gaps(Device& device, const Task& task, const Shape& shape, const Buffer& tensor, std::uint8_t poison) {
  sweep_gaps(device, task, shape, tensor, {}, poison);
}

void fill_gaps(Device& device, const Task& task, const Shape& shape, const Buffer& output) {
  sweep_gaps(device, task, shape, output, output.elements(), 0);
}

std::optional<Rejection> check_gaps(Device& device, const Task& task, const Case& set, const Buffer& output,
                                    std::uint8_t poison) {
  const auto answer = std::ranges::find(set.answers, output.name, [](const Answer& one) { return one.truth.name; });
  const Buffer& from = answer != set.answers.end() ? answer->truth : output;
  const Tally written = sweep_gaps(device, task, set.shape, output, from.elements(), poison);
  if (written.count == 0) return std::nullopt;
  const Argument& tensor = *find_named(task.arguments, output.name);
  Strings index;
  for (const std::int64_t i : unflatten(written.first, extents_of(tensor, task.scope_at(set.shape))))
    index.push_back(std::to_string(i));
  return Rejection{Verdict::violation, fmt::format("it writes {0}[{1}], which is in a gap of {0}[{2}]", output.name,
                                                   join(index), join(extent_texts(tensor)))};
}

}  // namespace hone
