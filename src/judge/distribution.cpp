#include "judge/distribution.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace hone {

const std::vector<Distribution>& smooth_distributions() {
  using Law = Fill::Law;
  static const std::vector<Distribution> all = {
      {"normal", Law::normal, 0, 1, 0},         {"uniform(0, 1)", Law::uniform, 0, 1, 8},
      {"normal * 30", Law::normal, 0, 30, 0},   {"normal * 0.001", Law::normal, 0, 0.001, 2},
      {"normal + 100", Law::normal, 100, 1, 0}, {"normal - 100", Law::normal, -100, 1, 0}};
  return all;
}

const Distribution& mildest() { return smooth_distributions().front(); }

const std::vector<Distribution>& hard_distributions() {
  static const std::vector<Distribution> all = {
      {.name = "masked", .pattern = Pattern::masks},     {.name = "partly zero", .pattern = Pattern::zeros},
      {.name = "sparse", .pattern = Pattern::sparse},    {.name = "tied", .pattern = Pattern::ties},
      {.name = "outlier", .pattern = Pattern::outliers}, {.name = "non-finite", .pattern = Pattern::non_finite}};
  return all;
}

const Distribution& hard_distribution(Pattern pattern) {
  return *std::ranges::find(hard_distributions(), pattern, &Distribution::pattern);
}

const Distribution& mixture() {
  static const Distribution mixed{.name = "mixed"};
  return mixed;
}

const Distribution& distribution_named(const std::string& name) {
  if (const Distribution* smooth = find_named(smooth_distributions(), name)) return *smooth;
  const Distribution* hard = find_named(hard_distributions(), name);
  return hard != nullptr ? *hard : mixture();
}

}  // namespace hone
