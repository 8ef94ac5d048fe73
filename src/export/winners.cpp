#include "export/winners.hpp"

#include "export/builds.hpp"
#include "kernel/source_text.hpp"
#include "source/hone_lines.hpp"

namespace hone {
namespace {

/// As a file of its own would give it, so that any evaluator can build it.
KernelRef with_flags(const Task& task, const Variant& variant, const Flags& flags) {
  const Kernel& kernel = *variant.kernel;
  const std::string source = without_directives(source_to_keep(kernel, task.types, variant.plan.params), "flags");
  const fs::path& file = kernel.files.front();
  return parse_kernel(task, kernel.name, file.parent_path() / ("exported_" + file.filename().string()),
                      fmt::format("{}\n// hone: flags {}\n", source, to_string(flags)));
}

/// Returns whether the variant went in. `part` says what it is to the user.
bool add_beside(ExportSpec& spec, const Variant& best, Variant variant, const std::string& part,
                const Recheck& recheck) {
  const Kernel own = *variant.kernel;
  const Kernel& winner = *best.kernel;
  if (own.language != winner.language) {
    spec.notes.push_back(part + " is in another language than the winner, so the export leaves it out");
    return false;
  }
  if (variant.flags().options != best.flags().options && has_launcher(winner.language)) {
    auto changed = std::make_shared<Kernel>(own);
    changed->flags.options = best.flags().options;
    const std::vector<Target> targets = variant.shape ? std::vector<Target>{{*variant.shape}} : spec.targets;
    if (!recheck(with_flags(*spec.task, variant, changed->flags), targets).passed()) {
      spec.notes.push_back(part + " does not pass with the winner's `flags`, so the export leaves it out");
      return false;
    }
    spec.notes.push_back(part + " is built with the winner's `flags`; it was checked with them, but not timed");
    variant.kernel = changed;
    variant.plan.alignment = kFullAlignment;
  }
  spec.variants.push_back(variant);
  return true;
}

/// `at_gate` is null for a kernel that has not been there.
Variant variant_of(const Task& task, const Trial& trial, const Result* at_gate,
                   const std::optional<Shape>& shape = {}) {
  const int alignment = at_gate != nullptr ? at_gate->alignment.value_or(kFullAlignment) : kFullAlignment;
  return {trial.kernel, make_plan(task, *trial.kernel, trial.result.params, alignment), shape};
}

}  // namespace

ExportSpec spec_of(const Request& request, const DeviceInfo& device, const Optimization& overall,
                   const std::vector<const Optimization*>& per_shape, const Recheck& recheck) {
  const Trial& winner = overall.winner.value();
  ExportSpec spec{.task = request.task,
                  .device = device,
                  .targets = request.targets,
                  .checked = true,
                  .timings = winner.result.timings,
                  .not_checked = texts_of(overall.held_out.value().not_checked)};
  const Variant general = variant_of(*request.task, winner, &overall.held_out.value());
  for (std::size_t i = 0; i < per_shape.size(); ++i) {
    if (!per_shape[i]->improved) continue;
    const Trial& best = per_shape[i]->winner.value();
    const Shape& shape = request.targets[i].shape;
    if (add_beside(spec, general, variant_of(*request.task, best, &per_shape[i]->held_out.value(), shape),
                   "the winner at " + to_string(shape), recheck))
      spec.timings[i] = best.result.timings.front();
  }
  spec.variants.push_back(general);

  const Trial& start = overall.start;
  const bool is_whole = has_launcher(winner.kernel->language) ? builds_of(spec, spec.variants.back()).are_whole
                                                              : winner.result.whole_domain;
  if (!is_whole && overall.improved && (start.result.passed() || start.result.too_slow))
    add_beside(spec, general, variant_of(*request.task, start, nullptr), "the fall-back", recheck);
  return spec;
}

}  // namespace hone
