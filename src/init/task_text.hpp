// The `task.toml` of a draft.
#pragma once

#include "init/kernel_lines.hpp"

namespace hone {

/// With the values as TOML spells them.
struct SketchedSizes {
  Params axes;
  std::vector<Params> shapes;
};

/// `keys` are the texts that open the file, and `file` is the kernel's.
std::string task_text(const Params& keys, const SketchedSignature& signature, const SketchedSizes& sizes,
                      const std::string& file, const KernelLines& lines);

/// Such a text, in which those axes take only multiples of the step.
std::string with_steps(std::string text, const Strings& axes, int step);

}  // namespace hone
