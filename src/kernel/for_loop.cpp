#include "kernel/for_loop.hpp"

#include <algorithm>

namespace hone {
namespace {

constexpr std::int64_t kMostRepeats = 4096;

}  // namespace

Index parse_index(Scanner& in) {
  const std::string name = in.name("INDEX < COUNT");
  in.expect("<");
  return {name, Expression::parse(in)};
}

void ForLoops::open(Scanner& in, std::size_t steps) {
  if (!loops_.empty() && !loops_.back().end)
    throw BadInput(in.where(), "loops do not nest; `end` the last `for` first");
  loops_.push_back({parse_index(in), steps});
}

void ForLoops::close(const Location& where, std::size_t steps) {
  if (loops_.empty() || loops_.back().end) throw BadInput(where, "this `end` has no `for`; remove it");
  if (loops_.back().first == steps) throw BadInput(where, "the loop has nothing to repeat; remove it");
  loops_.back().end = steps;
}

void ForLoops::check(const Strings& numbers, const Strings& taken) const {
  for (const ForLoop& loop : loops_) {
    const Location& where = loop.extent.where();
    if (!loop.end) throw BadInput(where, "this `for` has no `end`; add the line `hone: end`");
    if (contains(numbers, loop.name) || contains(taken, loop.name))
      throw BadInput(where, "the name '{}' is already taken; choose another", loop.name);
    loop.extent.require_known(numbers);
  }
}

const ForLoop* ForLoops::around(std::size_t step) const {
  const auto found = std::ranges::find_if(
      loops_, [&](const ForLoop& loop) { return loop.first <= step && step < loop.end.value_or(step + 1); });
  return found != loops_.end() ? &*found : nullptr;
}

Strings ForLoops::with_index(Strings numbers, std::size_t step) const {
  if (const ForLoop* loop = around(step)) numbers.push_back(loop->name);
  return numbers;
}

void ForLoops::unroll(std::size_t steps, const Scope& scope,
                      const std::function<void(std::size_t, const Scope&)>& visit) const {
  std::size_t step = 0;
  for (const ForLoop& loop : loops_) {
    for (; step < loop.first; ++step) visit(step, scope);
    const std::int64_t repeats = loop.extent.integer(scope);
    if (repeats > kMostRepeats)
      throw BadInput(loop.extent.where(), "'{}' is {}, but a loop can run {} times", loop.extent.text(), repeats,
                     kMostRepeats);
    step = loop.end.value();
    Scope inner = scope;
    for (std::int64_t index = 0; index < repeats; ++index) {
      inner[loop.name] = index;
      for (std::size_t within = loop.first; within < step; ++within) visit(within, inner);
    }
  }
  for (; step < steps; ++step) visit(step, scope);
}

}  // namespace hone
