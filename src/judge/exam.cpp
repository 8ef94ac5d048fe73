#include "judge/exam.hpp"

#include <algorithm>

#include "judge/diagnose.hpp"
#include "judge/explain.hpp"
#include "judge/sizes.hpp"

namespace hone {
namespace {

const std::string kDiffersOnNan =
    "it differs from the reference where inputs hold NaN or infinities, which counts only with `nan = \"match\"`";

}  // namespace

Exam::Exam(const Request& request, const std::vector<Candidate>& candidates, Site& site, Oracle& oracle,
           Ceilings& ceilings, OnProgress on_progress)
    : request(request),
      site(site),
      oracle(oracle),
      ceilings(ceilings),
      diagnoses(request.depth != Depth::screen),
      progress(std::move(on_progress)) {
  for (const Candidate& candidate : candidates) contestants.emplace_back(request, candidate, site);
}

std::vector<Contestant*> Exam::field(const std::optional<Shape>& shape) {
  std::vector<Contestant*> standing;
  for (Contestant& contestant : contestants) {
    if (contestant.standing() && (!shape || contestant.program().excludes(*shape) == nullptr))
      standing.push_back(&contestant);
  }
  return standing;
}

void Exam::check(const Shape& shape, const std::vector<const Distribution*>& drawn) {
  check(shape, drawn, field(shape));
}

void Exam::check(const Shape& shape, const std::vector<const Distribution*>& drawn,
                 const std::vector<Contestant*>& chosen, int ordinal) {
  if (chosen.empty() || !oracle.knows(shape)) return;
  const bool is_small = work_at(*request.task, shape) <= kModerateWork;
  std::optional<Frame> frame;
  std::size_t used = 0;
  for (const Distribution* distribution : drawn) {
    if (std::ranges::none_of(chosen, &Contestant::standing) || !oracle.draws(*distribution)) continue;
    const CaseRef set = oracle.case_at(shape, *distribution, ordinal);
    if (!set->dropped) {
      if (!frame) frame.emplace(site, oracle, shape);
      check_on(*frame, set, chosen, ++used == 1 && is_small && request.depth != Depth::screen ? 2 : 1);
    }
    if (set->dropped || set->partial) add_once(overflowed, distribution->name);
  }
  if (used > 0) leave(shape, used);
}

void Exam::check(const std::vector<CaseRef>& sets) {
  const Shape& shape = sets.front()->shape;
  Frame frame(site, oracle, shape);
  for (const CaseRef& set : sets) check_on(frame, set, field(shape), set == sets.front() ? 2 : 1);
  leave(shape, sets.size());
}

void Exam::check_on(Frame& frame, const CaseRef& set, const std::vector<Contestant*>& chosen, int turns) {
  for (Contestant* contestant : chosen) {
    for (int turn = 0; turn < turns && contestant->standing() && contestant->accepts(*set); ++turn) {
      const Attempt attempt = contestant->attempt(frame, set, turn, Clocking::none, request.timeout_s);
      if (!attempt.rejection) {
        contestant->observe(*set, attempt);
      } else if (attempt.rejection->verdict == Verdict::wrong && is_advisory(*request.task, *set->distribution)) {
        add_once(contestant->result.notes, kDiffersOnNan);
      } else {
        reject_with_diagnosis(*this, *contestant, attempt, *set);
      }
    }
  }
}

Course Exam::course_at(const Shape& shape, int fewest, int most, double seconds) {
  const double needed = oracle.bytes_needed(shape, fewest);
  // Later sets keep the stated scalars.
  const auto first_ordinal = [](const Distribution& distribution) { return &distribution == &mildest() ? 0 : 1; };
  if (!oracle.holds(shape) && !oracle.make_room(needed)) {
    throw OutOfMemory(fmt::format("{} needs {}, but only {} of the memory of {} is free", to_string(shape),
                                  format_bytes(needed), format_bytes(static_cast<double>(site.device().free_bytes())),
                                  site.info().id));
  }
  const Distribution* chosen = nullptr;
  for (const Distribution& distribution : smooth_distributions()) {
    const CaseRef set = oracle.case_at(shape, distribution, first_ordinal(distribution));
    if (!set->dropped && (chosen == nullptr || !set->partial)) chosen = &distribution;
    if (!set->dropped && !set->partial) break;
  }
  if (chosen == nullptr) {
    throw BadInput(request.task->where,
                   "at {}, the reference overflows or gives no finite result on any distribution; give the task "
                   "[inputs] on which it does not",
                   to_string(shape));
  }

  Course course;
  course.new_set = [this, shape, chosen, ordinal = std::make_shared<int>(first_ordinal(*chosen))]() -> CaseRef {
    for (int tries = 0; tries < 4; ++tries) {
      if (CaseRef set = oracle.case_at(shape, *chosen, (*ordinal)++); !set->dropped) return set;
    }
    return nullptr;
  };
  for (int count = 0; count < most; ++count) {
    const bool affordable = course.seconds_each() * (count + 1) <= seconds &&
                            oracle.bytes_needed(shape, count + 1) < static_cast<double>(site.info().memory_bytes) / 4;
    if (count >= fewest && !affordable) break;
    if (CaseRef set = course.new_set()) course.sets.push_back(std::move(set));
  }
  if (most == 1) course.new_set = nullptr;
  return course;
}

std::vector<Samples> Exam::time(const Course& course, RaceRules rules) {
  const std::shared_ptr<DeviceLock> lock = lock_device();
  rules.clocking = request.warm ? Clocking::warm : Clocking::cold;
  if (request.depth == Depth::confirm) rules.disturbances = [&] { return site.disturbances(); };
  const Shape& shape = course.sets.front()->shape;
  const std::vector<Contestant*> running = field(shape);
  const std::vector<Samples> times =
      race(running, oracle, course, rules, [&](Contestant& contestant, const Attempt& attempt, const Case& set) {
        contestant.result.too_slow = attempt.rejection->verdict == Verdict::timeout;
        reject_with_diagnosis(*this, contestant, attempt, set);
      });
  leave(shape, course.sets.size());
  std::vector<Samples> by_contestant;
  for (Contestant& contestant : contestants) {
    const auto place = std::ranges::find(running, &contestant);
    by_contestant.push_back(place != running.end() ? times[place - running.begin()] : Samples());
  }
  return by_contestant;
}

std::shared_ptr<DeviceLock> Exam::lock_device() {
  return site.lock([&] { progress("waiting for another hone to finish with " + site.info().id); });
}

void Exam::note_checked(const std::string& what) {
  for (Contestant* contestant : field()) add_once(contestant->result.checked, what);
}

void Exam::note_not_checked(const std::string& what) {
  for (Contestant* contestant : field()) add_once(contestant->result.not_checked, what);
}

void Exam::leave(const Shape& shape, std::size_t sets) {
  for (Contestant& contestant : contestants) contestant.leave_frame();
  if (!contains(shapes_used_, shape)) shapes_used_.push_back(shape);
  sets_used_ += sets;
}

}  // namespace hone
