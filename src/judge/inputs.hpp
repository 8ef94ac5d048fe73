#pragma once

#include <string>
#include <vector>

#include "judge/trusted.hpp"

namespace hone {

/// How inputs without an `[inputs]` rule are drawn.
struct Distribution {
  std::string name;
  Fill::Law law;
  double shift;
  double scale;
  /// Integers are drawn below this, which makes ties and repeats; 0 stands for their whole range.
  double integers_below;
};

/// The mildest comes first. Each of the others exposes a shortcut: a skipped clamp, epsilon or subtraction of the
/// maximum, or a variance that cancels.
const std::vector<Distribution>& distributions();

/// Gives the rows of each tensor different distributions, so that one set at a costly shape meets them all.
const Distribution& mixture();

/// The task's input tensors, in order, in the site's private memory.
Buffers draw_inputs(const Task& task, const Shape& shape, const Distribution& distribution, std::uint64_t seed,
                    Site& site);

/// Lets the task's `generate` amend inputs that lie on its site.
void amend_inputs(Trusted& generate, const Shape& shape, const Buffers& inputs, std::uint64_t seed, double timeout_s);

/// Whether an input stays within the task's domain when its sign is flipped.
bool may_negate(const Task& task, const std::string& input);

/// Copies between buffers on one device, converting floating-point types.
void convert(Device& device, const Buffer& from, const Buffer& to);

/// A buffer like `like` for the task's own code, in which floating-point elements are f64.
Buffer widened(Site& site, const Buffer& like, const std::string& name, Role role);

/// The buffer itself if the sites are the same, else a private copy on `to`.
Buffer moved(const Buffer& buffer, Site& from, Site& to);

}  // namespace hone
