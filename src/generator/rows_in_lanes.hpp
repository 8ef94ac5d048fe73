// A thread that takes several neighbouring rows at once, one in each lane of its vectors.
#pragma once

#include "formula/code.hpp"
#include "generator/fusion.hpp"

namespace hone {

/// What belongs to a row, such as the result of a reduction, is then an array with an element for each lane.
class RowsInLanes {
 public:
  /// `width` is the macro or the number that counts the lanes.
  RowsInLanes(const Fusion& fusion, Term lane, std::string width);

  /// Declares the running results, and returns the name of their array.
  std::string start_reduction(CodeBlock& body, const RowReduction& reduction);

  /// Computes, once for each lane, the largest parts of `terms` that are the same along a row.
  void hoist(CodeBlock& body, const Terms& terms);

  /// In a block that has the lane: adds what each term of a row becomes there.
  void enter(CodeBlock& lanes, Terms& from, Terms& to) const;

  /// The writes that are made once for each row.
  void write(CodeBlock& outer, std::vector<TensorWrite> writes) const;

 private:
  /// `array[lane]`, followed by `member`.
  struct Element {
    Term value;
    std::string array;
    std::string member;
  };

  using InLane = std::function<Term(const Term&)>;

  void for_each_lane(CodeBlock& outer, const std::function<void(CodeBlock&, const InLane&)>& write_lane) const;

  Term row_;
  Term lane_;
  std::string width_;
  /// The variables that differ between the lanes, and those that differ along a row.
  Terms across_;
  Terms along_;
  std::vector<Element> elements_;
};

}  // namespace hone
