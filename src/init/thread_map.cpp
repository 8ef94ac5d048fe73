#include "init/thread_map.hpp"

#include <algorithm>

#include "expression/scanner.hpp"
#include "init/c_syntax.hpp"

namespace hone {
namespace {

/// A sum of products in one order, so that `a + c * b` reads as `b * c + a` does.
Strings sorted_terms(Words sum) {
  Strings terms;
  for (const Words term : split_outside_brackets(sum, "+")) {
    Strings factors;
    for (const Words factor : split_outside_brackets(term, "*"))
      factors.push_back(join({factor.begin(), factor.end()}, ""));
    std::ranges::sort(factors);
    terms.push_back(join(factors, "*"));
  }
  std::ranges::sort(terms);
  return terms;
}

/// The `K` of a term `(thread) * K` in the sum, where `thread` has those terms; or "".
std::string multiplier_of(Words sum, const Strings& thread) {
  for (const Words term : split_outside_brackets(sum, "+")) {
    std::vector<Words> factors = split_outside_brackets(term, "*");
    std::ranges::sort(factors, {}, &Words::size);
    if (factors.size() == 2 && factors[0].size() == 1 && factors[1].size() > 2 && factors[1][0] == "(" &&
        sorted_terms(factors[1].subspan(1, factors[1].size() - 2)) == thread)
      return factors[0][0];
  }
  return "";
}

}  // namespace

ThreadMap::ThreadMap(const Item& function, Strings sizes)
    : body_(without_casts(function.body)), sizes_(std::move(sizes)) {}

bool ThreadMap::cooperates() const {
  return std::ranges::any_of(body_, [](const std::string& word) {
    return word.starts_with("__sh") || word.starts_with("__sync") || word == "barrier" || word == "get_local_id";
  });
}

bool ThreadMap::suits_any_block() const {
  return !cooperates() && after_each(body_, "blockIdx").size() == 1 && !after_each(body_, "threadIdx").empty() &&
         std::ranges::all_of(after_each(body_, "threadIdx"), [](Words rest) {
           const std::vector<Words> head = split_outside_brackets(rest, ";");
           return opens_with(rest, {".", "x", ";"}) && head.size() > 2 && head[2].size() > 1 &&
                  opens_with(head[2].subspan(1), {"+", "=", "blockDim", ".", "x", ")"});
         });
}

std::vector<Spread> ThreadMap::spreads() const {
  std::vector<Spread> found;
  while (const std::optional<Spread> spread = found.size() < 3 ? spread_along(found.size()) : std::nullopt) {
    if (cooperates() && spread->block.empty()) return {};
    found.push_back(*spread);
  }
  const bool all_explained =
      after_each(body_, "blockIdx").size() + after_each(body_, "get_global_id").size() == found.size();
  return all_explained ? found : std::vector<Spread>();
}

std::size_t ThreadMap::bounded_indices() const {
  Strings indices;
  for (const std::string& word : body_) {
    if (is_name_start(word[0])) add_once(indices, word);
  }
  return std::ranges::count_if(indices, [&](const std::string& word) { return !sizes_above(word).empty(); });
}

Strings ThreadMap::sizes_above(const std::string& variable) const {
  Strings factors;
  for (const Words factor : split_outside_brackets(bound_of(body_, variable), "*")) {
    if (factor.size() != 1 || !contains(sizes_, factor[0])) return {};
    factors.push_back(factor[0]);
  }
  return factors;
}

std::optional<Spread> ThreadMap::spread_along(std::size_t dimension) const {
  const std::string letter(1, "xyz"[dimension]);
  Strings blocks = sizes_;
  blocks.push_back("blockDim." + letter);
  for (std::size_t i = 0; i + 1 < body_.size(); ++i) {
    const Words rest = Words(body_).subspan(i + 1);
    const Strings bound = assigns(rest) ? sizes_above(body_[i]) : Strings();
    if (bound.empty()) continue;
    const Words index = first_expression(rest.subspan(1));
    if (sorted_terms(index) == Strings{fmt::format("get_global_id({})", dimension)}) return Spread{join(bound, " * ")};
    for (const std::string& block : blocks) {
      const Strings thread = sorted_terms(Strings{"blockIdx." + letter, "*", block, "+", "threadIdx." + letter});
      const std::string each = multiplier_of(index, thread);
      const bool is_known = contains(sizes_, each) || whole_value({"", each}).value_or(0) > 0;
      if (sorted_terms(index) == thread || is_known)
        return Spread{join(bound, " * "), block == blocks.back() ? "" : block, each};
    }
  }
  return std::nullopt;
}

}  // namespace hone
