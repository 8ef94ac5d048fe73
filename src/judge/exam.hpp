#pragma once

#include <deque>
#include <functional>

#include "judge/race.hpp"
#include "measure/ceilings.hpp"

namespace hone {

/// Hears what is being done, in a few words, for a progress line.
using OnProgress = std::function<void(const std::string&)>;

/// The steps from which each depth is made, applied to a few contestants at a time. A contestant that fails one
/// takes no part in the later ones.
class Exam {
 public:
  Exam(const Request& request, const std::vector<Candidate>& candidates, Site& site, Oracle& oracle, Ceilings& ceilings,
       OnProgress on_progress);

  const Request& request;
  Site& site;
  Oracle& oracle;
  Ceilings& ceilings;
  std::deque<Contestant> contestants;
  Strings warnings;
  /// The distributions on which the reference had no answer for some element.
  Strings overflowed;
  /// Whether a failure is shrunk and explained.
  bool diagnoses;
  OnProgress progress;

  /// Those still standing. With a shape, only those that accept it.
  std::vector<Contestant*> field(const std::optional<Shape>& shape = std::nullopt);

  /// Checks the field on each of the distributions at one shape, untimed. At a small shape, the first set is run twice.
  void check(const Shape& shape, const std::vector<const Distribution*>& drawn);
  void check(const std::vector<CaseRef>& sets);

  /// Checks only those contestants.
  void check(const Shape& shape, const std::vector<const Distribution*>& drawn, const std::vector<Contestant*>& chosen,
             int ordinal = 0);

  /// Inputs on the mildest distribution that the reference can bear: as many sets as fit in `seconds` of its time,
  /// but from `fewest` to `most`.
  Course course_at(const Shape& shape, int fewest, int most, double seconds);

  /// Times the field. The result has an entry for every contestant, empty for those that did not finish.
  std::vector<Samples> time(const Course& course, RaceRules rules);

  /// See `Site::lock`.
  std::shared_ptr<DeviceLock> lock_device();

  /// Adds to the lists of every standing contestant.
  void note_checked(const std::string& what);
  void note_not_checked(const std::string& what);

  /// How many sets of inputs, and how many shapes, have been used.
  std::size_t sets_used() const { return sets_used_; }
  std::size_t shapes_used() const { return shapes_used_.size(); }

 private:
  void check_on(Frame& frame, const CaseRef& set, const std::vector<Contestant*>& chosen, int turns);
  void leave(const Shape& shape, std::size_t sets);

  std::size_t sets_used_ = 0;
  std::vector<Shape> shapes_used_;
};

}  // namespace hone
