// Turns a race's samples into the timings of results.
#pragma once

#include "judge/exam.hpp"

namespace hone {

/// `times` has an entry for every contestant.
void record_timings(Exam& exam, const Shape& shape, const std::vector<Samples>& times);

/// `times` holds each target's race.
void record_speedups(Exam& exam, const std::vector<std::vector<Samples>>& times);

/// Both add to the timings last recorded. A time well below the limit is no verdict, as the task's counts may be wrong;
/// but it earns one more check.
void record_limit(Exam& exam, const Shape& shape, const Course& course);
void record_energy(Exam& exam, const CaseRef& inputs);

}  // namespace hone
