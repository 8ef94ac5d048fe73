#include "runs/changes.hpp"

#include <algorithm>

#include "measure/between_runs.hpp"
#include "measure/statistics.hpp"
#include "trial/json_mapping.hpp"

namespace hone {

template <>
inline const Strings kJsonNames<KernelChange::Kind> = {"same", "faster", "slower", "rejected", "unmatched", "unlike"};

namespace {

struct ComparedKernel {
  const Result* result = nullptr;
  /// "" if the store does not know its text.
  std::string hash;
  bool is_winner = false;
};

/// The kernels that a run is about, its winner first.
std::vector<ComparedKernel> compareds_in(const RunRecord& record, Archive& archive) {
  std::vector<ComparedKernel> found;
  for (const RunRecord::Role role : {RunRecord::Role::winner, RunRecord::Role::result, RunRecord::Role::start}) {
    for (const RunRecord::Entry& entry : record.entries) {
      if (entry.role != role) continue;
      found.push_back({&entry.result, archive.kernel_hash(record.run, entry.result.kernel).value_or(""),
                       role == RunRecord::Role::winner});
    }
  }
  return found;
}

/// How sure it is that two should be compared: 0 if nothing says so. Params choose among those of one name.
int likeness(const ComparedKernel& then, const ComparedKernel& now) {
  const auto file_name = [](const ComparedKernel& one) { return fs::path(one.result->kernel).filename(); };
  const int identity = then.is_winner && now.is_winner               ? 4
                       : then.result->kernel == now.result->kernel   ? 3
                       : !then.hash.empty() && then.hash == now.hash ? 2
                       : file_name(then) == file_name(now)           ? 1
                                                                     : 0;
  return identity == 0 ? 0 : 2 * identity + (then.result->params == now.result->params ? 1 : 0);
}

/// For each of `later`, one of `earlier` or null.
std::vector<const ComparedKernel*> counterparts(const std::vector<ComparedKernel>& earlier,
                                                const std::vector<ComparedKernel>& later) {
  std::vector<const ComparedKernel*> found;
  for (const ComparedKernel& now : later) {
    const auto best =
        std::ranges::max_element(earlier, {}, [&](const ComparedKernel& then) { return likeness(then, now); });
    found.push_back(best != earlier.end() && likeness(*best, now) > 0 ? &*best : nullptr);
  }
  // One that is left over on each side was both renamed and edited. A search is represented by its winner.
  std::vector<const ComparedKernel*> left;
  for (const ComparedKernel& then : earlier) {
    if (!contains(found, &then) && (then.is_winner || !earlier.front().is_winner)) left.push_back(&then);
  }
  if (left.size() == 1 && std::ranges::count(found, nullptr) == 1) *std::ranges::find(found, nullptr) = left.front();
  return found;
}

Measurement measurement_of(const RunRecord& record, const Result& result, const Timing& timing) {
  return {timing, record.device_of(result).architecture.starts_with("sm_"), result.was_disturbed()};
}

void add_changes(Changes& changes, const RunRecord& earlier, const RunRecord& later, Archive& archive) {
  std::vector<ComparedKernel> before = compareds_in(earlier, archive);
  std::erase_if(before, [](const ComparedKernel& one) { return !one.result->passed() || one.result->timings.empty(); });
  std::vector<ComparedKernel> after = compareds_in(later, archive);
  // A search is judged by its winner alone.
  if (!after.empty() && after.front().is_winner) after.resize(1);
  const std::vector<const ComparedKernel*> pairs = counterparts(before, after);
  for (std::size_t i = 0; i < after.size(); ++i)
    changes.kernels.push_back(change_of(earlier, pairs[i] ? pairs[i]->result : nullptr, later, *after[i].result));
}

void add_suite_changes(Changes& changes, const RunRecord& earlier, const RunRecord& later) {
  for (const TaskOutcome& task : later.tasks.value()) {
    if (!task.best) continue;
    const TaskOutcome* old = find_named(earlier.tasks.value(), task.name);
    const bool is_known = old != nullptr && old->passed() && old->types == task.types;
    changes.kernels.push_back(change_of(earlier, is_known ? &*old->best : nullptr, later, *task.best));
    changes.kernels.back().task = task.name;
  }
}

}  // namespace

bool Changes::has(KernelChange::Kind kind) const {
  return std::ranges::find(kernels, kind, &KernelChange::kind) != kernels.end();
}

std::string to_string(KernelChange::Kind kind) { return write_json(kind); }

KernelChange::Kind parse_change_kind(const std::string& name) { return read_json<KernelChange::Kind>(name); }

bool are_alike(const DeviceInfo& one, const DeviceInfo& other) {
  const bool are_counted = one.processors > 0 && other.processors > 0;
  return one.name == other.name && (!are_counted || one.processors == other.processors);
}

bool are_alike(const Timing& one, const Timing& other) {
  return one.axes == other.axes && one.warm == other.warm &&
         (!one.limit || !other.limit || one.limit->bytes_vary || one.limit->bytes == other.limit->bytes);
}

RunRecord same_task_in(const RunRecord& earlier, const StoredRun& later) {
  const TaskOutcome* in_suite = earlier.tasks ? find_named(*earlier.tasks, later.task) : nullptr;
  RunRecord found = in_suite != nullptr ? record_of(earlier, *in_suite) : earlier;
  const StoredRun& run = found.run;
  // A task is named after its folder, which may have moved.
  if (!run.task_hash.empty() && run.task_hash == later.task_hash) return found;
  if (run.task != later.task || found.tasks) {
    throw BadInput({}, "{} is of {}, and not of {}; `hone runs --task {}` lists those that are", found.name(),
                   printable(run.task), printable(later.task), printable(later.task));
  }
  if (!run.types.empty() && !later.types.empty() && run.types != later.types) {
    throw BadInput({}, "{} has {}, and not {}; compare runs with the same --type", found.name(), join(run.types, " "),
                   join(later.types, " "));
  }
  return found;
}

KernelChange change_of(const RunRecord& earlier, const Result* then, const RunRecord& later, const Result& now) {
  using Kind = KernelChange::Kind;
  KernelChange change{.now = now, .kind = now.passed() ? Kind::unmatched : Kind::rejected};
  if (then == nullptr) return change;
  change.then = *then;
  if (!now.passed()) return change;
  for (const Timing& timing : now.timings) {
    const auto old = std::ranges::find_if(then->timings, [&](const Timing& one) { return are_alike(one, timing); });
    if (old == then->timings.end()) {
      change.notes.push_back(fmt::format("it has no earlier time for {} on a {} cache", to_string(timing.axes),
                                         timing.warm ? "warm" : "cold"));
      continue;
    }
    change.shapes.push_back(
        {timing.axes, old->time_us.value, timing.time_us.value,
         speedup_between_runs(measurement_of(earlier, *then, *old), measurement_of(later, now, timing))});
  }
  if (change.shapes.empty()) return change;
  const DeviceInfo& old_device = earlier.device_of(*then);
  const DeviceInfo& device = later.device_of(now);
  change.kind = !are_alike(old_device, device)                                         ? Kind::unlike
                : std::ranges::any_of(change.shapes, is_slower, &ShapeChange::speedup) ? Kind::slower
                : std::ranges::any_of(change.shapes, is_faster, &ShapeChange::speedup) ? Kind::faster
                                                                                       : Kind::same;
  if (change.kind == Kind::unlike)
    change.notes.push_back(
        fmt::format("it ran on {}, and before on {}", description_of(device), description_of(old_device)));
  else if (then->was_disturbed() || now.was_disturbed())
    change.notes.emplace_back("the device was disturbed, so more is put down to noise");
  return change;
}

Changes changes_between(const RunRecord& earlier, const RunRecord& later, Archive& archive) {
  Changes changes{.since = earlier.name(), .run = earlier.run.id > 0 ? std::optional(earlier.run.id) : std::nullopt};
  if (earlier.tasks && later.tasks) {
    add_suite_changes(changes, earlier, later);
  } else {
    add_changes(changes, same_task_in(earlier, later.run), later, archive);
  }
  const std::string& old_hash = earlier.run.task_hash;
  if (!old_hash.empty() && old_hash != later.run.task_hash) changes.notes.emplace_back("the task has been edited");
  const std::string& then = earlier.devices.front().software;
  const std::string& now = later.devices.front().software;
  if (!then.empty() && !now.empty() && then != now && are_alike(earlier.devices.front(), later.devices.front()))
    changes.notes.push_back(fmt::format("the software was {}, and is {}", then, now));
  return changes;
}

}  // namespace hone
