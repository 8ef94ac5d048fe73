#include "init/strides.hpp"

#include <algorithm>

#include "formula/simplify.hpp"

namespace hone {
namespace {

Polynomial stride_at(const Polynomial& offset, const Term& index) { return offset.divided_by_atom(index).first; }

/// The index whose stride is a multiple of every other's.
std::optional<Term> outermost_index(const Polynomial& offset) {
  Terms indices = offset.atoms();
  std::erase_if(indices, [](const Term& atom) { return atom.is_size(); });
  const auto is_outermost = [&](const Term& index) {
    const Polynomial stride = stride_at(offset, index);
    return index.is_index() && stride.term().is_size() && is_nonnegative(stride) &&
           std::ranges::all_of(indices,
                               [&](const Term& other) { return stride.is_multiple_of(stride_at(offset, other)); });
  };
  const auto found = std::ranges::find_if(indices, is_outermost);
  return found != indices.end() ? std::optional(*found) : std::nullopt;
}

/// Whether a dimension's length is a size of its own, which a caller sets to at least the count.
bool may_hold(const Polynomial& length, const Term& count) {
  const Terms atoms = length.atoms();
  return atoms.size() == 1 && length == atoms[0] && atoms[0]->variables.size() == 1 && count.is_size() &&
         !count->variables.empty() && !contains(count->variables, *atoms[0]->variables.begin());
}

}  // namespace

std::optional<AccessedShape> shape_behind(Polynomial offset, const Terms& open) {
  AccessedShape shape;
  // The elements that one step of the last dimension so far passes over.
  Polynomial room = 1;
  while (const std::optional<Term> index = outermost_index(offset)) {
    const auto [stride, rest] = offset.divided_by_atom(*index);
    const Polynomial extent = shape.extents.empty() ? Polynomial(index->extent()) : room.divided_by(stride).first;
    const bool is_open = contains(open, *index);
    const bool has_gap = !is_open && !(extent == index->extent());
    if (!shape.extents.empty() && (!room.is_multiple_of(stride) || (has_gap && !may_hold(extent, index->extent()))))
      break;
    if (has_gap) shape.used.emplace(shape.extents.size(), index->extent());
    if (is_open) shape.needed.emplace_back(*index, extent.term());
    shape.is_dense = shape.is_dense && !is_open;
    shape.extents.push_back(extent.term());
    room = stride;
    offset = rest;
  }
  if (!is_nonnegative(offset) || !is_nonnegative(room - offset - 1)) return std::nullopt;
  shape.is_dense = shape.is_dense && room == 1;
  if (!(room == 1) || shape.extents.empty()) shape.extents.push_back(room.term());
  return shape;
}

}  // namespace hone
