#pragma once

#include "judge/contestant.hpp"

namespace hone {

/// Runs the contestant under each of the back end's sanitizers, each in a worker of its own, and notes in its result
/// what was and was not checked. Sanitizers are slow, so `shapes` should be few and small.
/// Unless it is "", `only` names the one to run.
void sanitize(Contestant& contestant, const TaskRef& task, const std::vector<Shape>& shapes, Oracle& oracle,
              double timeout_s, const std::string& only);

}  // namespace hone
