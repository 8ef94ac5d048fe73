#include "judge/sizes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "base/random.hpp"

namespace hone {
namespace {

using Values = std::vector<std::int64_t>;

/// The most work for a shape of the battery, and for an axis at its maximum.
constexpr double kSmallWork = 1 << 17;
constexpr double kLongWork = 1 << 23;

std::int64_t least_positive(const Axis& axis) {
  return axis.min != 0 ? axis.min : axis.nearest(static_cast<double>(axis.step));
}

/// The only values that a battery gives an axis, in rising order.
Values awkward_values(const Axis& axis) {
  if (!axis.is_range()) return axis.listed;
  Values values = {least_positive(axis), axis.nearest(static_cast<double>(axis.max))};
  const auto add = [&](double wanted) { values.push_back(axis.nearest(wanted)); };
  const auto step = static_cast<double>(axis.step);
  for (const int steps : {1, 2, 4}) add(static_cast<double>(axis.min) + steps * step);
  for (const int prime : {13, 97, 769, 3079}) add(prime * step);
  for (int exponent = 3; exponent <= 23; exponent += exponent < 14 ? 1 : 3) {
    const double power = std::ldexp(1, exponent);
    add(power + step);
    if (exponent <= 8 || exponent % 2 == 0) add(power);
    if (exponent <= 8 || exponent % 2 == 1) add(power - step);
  }
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

std::optional<Shape> allowed_shape(const Task& task, Shape given) {
  std::erase_if(given, [&](const Size& size) { return find_named(task.axes, size.name)->derived.has_value(); });
  try {
    Shape settled = complete_shape(task.axes, given, {});
    if (task.objection_to(settled).empty() && work_at(task, settled) >= 0) return settled;
  } catch (const BadInput&) {
    // A derived axis or the count of operations has no value there.
  }
  return std::nullopt;
}

Shape with_value(Shape shape, std::size_t axis, std::int64_t value) {
  shape[axis].value = value;
  return shape;
}

/// The shape in which each range has the allowed value nearest to `wanted(axis, its value now)`.
template <class Wanted>
std::optional<Shape> rescaled(const Task& task, Shape shape, const Wanted& wanted) {
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const Axis& axis = task.axes[i];
    if (axis.is_range()) shape[i].value = axis.nearest(wanted(axis, static_cast<double>(shape[i].value)));
  }
  return settle_shape(task, shape);
}

class BatteryMaker {
 public:
  BatteryMaker(const Task& task, const Shape& target, std::uint64_t seed)
      : task_(task),
        target_(target),
        smallest_(smallest_shape(task, target)),
        floor_(8 * work_at(task, smallest_)),
        random_(seed) {
    for (const Axis& axis : task.axes) values_.push_back(awkward_values(axis));
  }

  std::vector<Shape> make() {
    std::vector<Shape> shapes = {smallest_};
    for (std::size_t axis = 0; axis < values_.size(); ++axis) {
      for (const std::int64_t value : values_[axis]) {
        if (std::ranges::any_of(shapes, [&](const Shape& shape) { return shape[axis].value == value; })) continue;
        if (const auto shape = shape_with(axis, value, value == values_[axis].back() ? kLongWork : kSmallWork))
          shapes.push_back(*shape);
      }
    }
    std::ranges::stable_sort(shapes, {}, [&](const Shape& shape) { return work_at(task_, shape); });
    return shapes;
  }

 private:
  /// Gives the other axes awkward values too, from an ever shorter start of their lists until the shape is small.
  std::optional<Shape> shape_with(std::size_t axis, std::int64_t value, double most_work) {
    for (int attempt = 0; attempt < 24; ++attempt) {
      Shape drawn = smallest_;
      for (std::size_t other = 0; other < drawn.size(); ++other) {
        const Values& values = values_[other];
        const double share = task_.axes[other].is_range() ? std::pow(0.85, attempt) : 1;
        if (!values.empty())
          drawn[other].value =
              values[static_cast<std::size_t>(random_.real() * share * static_cast<double>(values.size()))];
      }
      std::optional<Shape> shape = settle_shape(task_, with_value(drawn, axis, value));
      if (shape && work_at(task_, *shape) <= std::max(kSmallWork, floor_)) return shape;
    }
    // A `require` such as `k <= n` may need the others as large as this one.
    const std::optional<Shape> level =
        rescaled(task_, smallest_, [&](const Axis&, double) { return static_cast<double>(value); });
    for (const Shape& others : {smallest_, level.value_or(smallest_), target_}) {
      std::optional<Shape> shape = settle_shape(task_, with_value(others, axis, value));
      if (shape && work_at(task_, *shape) <= std::max(most_work, floor_)) return shape;
    }
    return std::nullopt;
  }

  const Task& task_;
  const Shape& target_;
  Shape smallest_;
  /// Where even the smallest shape is large, the bounds on work give way to this.
  double floor_;
  Random random_;
  std::vector<Values> values_;
};

bool is_unseen(const Task& task, const Shape& shape, const std::vector<Target>& targets) {
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const auto same = [&](const Target& target) { return target.shape[i] == shape[i]; };
    if (task.axes[i].is_range() && !contains(awkward_values(task.axes[i]), shape[i].value) &&
        std::ranges::none_of(targets, same))
      return true;
  }
  return false;
}

}  // namespace

double total_elements(const Task& task, const Shape& shape) {
  const Scope scope = task.scope_at(shape);
  double elements = 0;
  for (const Argument& argument : task.arguments) elements += element_count(argument, scope);
  return elements;
}

double work_at(const Task& task, const Shape& shape) {
  return std::max(total_elements(task, shape), task.flops_at(shape) / 32);
}

std::optional<Shape> settle_shape(const Task& task, const Shape& shape) {
  std::optional<Shape> settled = allowed_shape(task, shape);
  return settled && !has_empty_tensor(task, *settled) ? settled : std::nullopt;
}

double along(const Axis& axis, double share) {
  const double low = std::max(1.0, static_cast<double>(axis.min));
  return low * std::pow(static_cast<double>(axis.max) / low, share);
}

Shape smallest_shape(const Task& task, Shape shape) {
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (task.axes[i].listed.empty()) continue;
    shape = settle_shape(task, with_value(shape, i, std::ranges::min(task.axes[i].listed))).value_or(shape);
  }
  if (const auto least =
          rescaled(task, shape, [](const Axis& axis, double) { return static_cast<double>(least_positive(axis)); }))
    return *least;
  for (int round = 0; round < 200; ++round) {
    const std::vector<Shape> smaller = smaller_shapes(task, shape);
    if (smaller.empty()) break;
    shape = smaller.front();
  }
  return shape;
}

double most_elements(const Task& task, const Shape& shape) {
  double most = 0;
  for (const Argument& tensor : task.tensors()) most = std::max(most, element_count(tensor, task.scope_at(shape)));
  return most;
}

bool has_long_sums(const Task& task, const Shape& shape) {
  const Scope scope = task.scope_at(shape);
  double fewest = infinity();
  for (const Argument& output : task.arguments) {
    if (output.is_output()) fewest = std::min(fewest, element_count(output, scope));
  }
  return std::max(most_elements(task, shape), task.flops_at(shape) / 8) > 256 * fewest;
}

bool has_empty_tensor(const Task& task, const Shape& shape) {
  const Scope scope = task.scope_at(shape);
  return std::ranges::any_of(task.tensors(), [&](const Argument& tensor) { return element_count(tensor, scope) == 0; });
}

std::vector<Shape> empty_shapes(const Task& task, const Shape& target) {
  std::vector<Shape> shapes;
  const auto add = [&](const Shape& wanted) {
    const std::optional<Shape> shape = allowed_shape(task, wanted);
    if (shape && !contains(shapes, *shape)) shapes.push_back(*shape);
  };
  const auto starts_at_zero = [](const Axis& axis) { return axis.is_range() && axis.min == 0; };
  if (std::ranges::none_of(task.axes, starts_at_zero)) return shapes;
  const Shape small = small_shape(task, target);
  Shape all_zero = small;
  for (std::size_t i = 0; i < small.size(); ++i) {
    if (!starts_at_zero(task.axes[i])) continue;
    add(with_value(small, i, 0));
    all_zero[i].value = 0;
  }
  add(all_zero);
  return shapes;
}

std::vector<Shape> battery_of(const Task& task, const Shape& target, std::uint64_t seed) {
  return BatteryMaker(task, target, seed).make();
}

Shape small_shape(const Task& task, const Shape& target) {
  return std::ranges::max(battery_of(task, target, 0), {}, [&](const Shape& shape) {
    double narrowest = infinity();
    for (std::size_t i = 0; i < shape.size(); ++i) {
      if (task.axes[i].is_range()) narrowest = std::min(narrowest, static_cast<double>(shape[i].value));
    }
    const double work = work_at(task, shape);
    return std::tuple(work <= kSmallWork, narrowest, work);
  });
}

std::vector<Shape> held_out_shapes(const Task& task, const std::vector<Target>& targets, std::uint64_t seed) {
  constexpr std::size_t kWanted = 16;
  const double most_work = std::max(kModerateWork, 8 * work_at(task, smallest_shape(task, targets.front().shape)));
  Random random(seed);
  std::vector<Shape> shapes;
  for (int attempt = 0; attempt < 2000 && shapes.size() < kWanted; ++attempt) {
    Shape start = targets.front().shape;
    for (std::size_t i = 0; i < start.size(); ++i) {
      if (!task.axes[i].listed.empty()) start[i].value = random.pick(task.axes[i].listed);
    }
    const auto shape = rescaled(task, start, [&](const Axis& axis, double) { return along(axis, random.real()); });
    if (shape && work_at(task, *shape) <= most_work && is_unseen(task, *shape, targets) && !contains(shapes, *shape))
      shapes.push_back(*shape);
  }
  std::ranges::stable_sort(shapes, {}, [&](const Shape& shape) { return work_at(task, shape); });
  return shapes;
}

std::vector<Shape> held_out_neighbours(const Task& task, const std::vector<Target>& targets, std::uint64_t seed) {
  Random random(seed);
  std::vector<Shape> shapes;
  for (const bool larger : {false, true}) {
    const Shape& target = random.pick(targets).shape;
    for (int attempt = 0; attempt < 200; ++attempt) {
      const auto shape =
          rescaled(task, target, [&](const Axis&, double value) { return value * std::exp2(2 * random.real() - 1); });
      const double growth = shape ? work_at(task, *shape) / work_at(task, target) : 0;
      if (!shape || growth > 2 || (growth > 1) != larger || !is_unseen(task, *shape, targets)) continue;
      shapes.push_back(*shape);
      break;
    }
  }
  return shapes;
}

std::optional<Shape> giant_shape(const Task& task, const Shape& target) {
  std::optional<Shape> found;
  double low = 0;
  double high = 1;
  for (int round = 0; round < 40; ++round) {
    const double share = round == 0 ? 1 : (low + high) / 2;
    const auto shape = rescaled(task, target, [&](const Axis& axis, double) { return along(axis, share); });
    const bool past = shape && most_elements(task, *shape) > 0x1p31 * 1.002;
    if (past) found = shape;
    (past || !shape ? high : low) = share;
  }
  return found;
}

std::vector<Shape> smaller_shapes(const Task& task, const Shape& shape) {
  std::vector<Shape> smaller;
  for (int boldness = 3; boldness >= 0; --boldness) {
    for (std::size_t i = 0; i < shape.size(); ++i) {
      const Axis& axis = task.axes[i];
      if (!axis.is_range()) continue;
      const auto value = static_cast<double>(shape[i].value);
      const std::array wanted = {value - static_cast<double>(axis.step), value * 0.75, value / 2,
                                 static_cast<double>(least_positive(axis))};
      const std::int64_t next = axis.nearest(wanted[boldness]);
      const std::optional<Shape> candidate =
          next < shape[i].value ? settle_shape(task, with_value(shape, i, next)) : std::nullopt;
      if (candidate && !contains(smaller, *candidate)) smaller.push_back(*candidate);
    }
  }
  return smaller;
}

}  // namespace hone
