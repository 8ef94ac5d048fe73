// The sizes at which kernels are checked, drawn from a task's axes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "task/task.hpp"

namespace hone {

/// The most work for a held-out shape. Shapes beyond it get few sets of inputs.
inline constexpr double kModerateWork = 1 << 21;

/// A measure of what judging at a shape costs: about its number of elements, or more if each takes many operations.
double work_at(const Task& task, const Shape& shape);

/// The shape with its derived axes worked out again, if the task allows it and no tensor is empty.
std::optional<Shape> settle_shape(const Task& task, const Shape& shape);

/// Every axis at its minimum; each axis at small values, primes and around powers of two; and each at its maximum,
/// with the others small. The smallest come first, and none is empty.
std::vector<Shape> battery_of(const Task& task, const Shape& target, std::uint64_t seed);

/// For each range that starts at zero, the other axes small; and all such at zero together.
std::vector<Shape> empty_shapes(const Task& task, const Shape& target);

bool has_empty_tensor(const Task& task, const Shape& shape);

/// As small as `require` allows without being empty, found by shrinking a shape that is known to be allowed.
Shape smallest_shape(const Task& task, Shape shape);

/// Whether an element of an output depends on hundreds of inputs, going by their counts and the `flops`.
bool has_long_sums(const Task& task, const Shape& shape);

/// The elements of all arguments, and of the largest tensor.
double total_elements(const Task& task, const Shape& shape);
double most_elements(const Task& task, const Shape& shape);

/// From an axis's minimum at 0 to its maximum at 1, in equal ratios.
double along(const Axis& axis, double share);

/// The shape of a battery whose narrowest range is widest: small, yet with some tiles along every axis.
Shape small_shape(const Task& task, const Shape& target);

/// Random shapes of moderate size that are in no battery and among no targets.
std::vector<Shape> held_out_shapes(const Task& task, const std::vector<Target>& targets, std::uint64_t seed);

/// Held-out shapes with each axis between half and twice its value in a target: one smaller and one larger.
std::vector<Shape> held_out_neighbours(const Task& task, const std::vector<Target>& targets, std::uint64_t seed);

/// A shape at which a tensor has just over 2^31 elements, if the axes allow one.
std::optional<Shape> giant_shape(const Task& task, const Shape& target);

/// Smaller shapes to try in place of one that fails, the boldest first.
std::vector<Shape> smaller_shapes(const Task& task, const Shape& shape);

}  // namespace hone
