#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "page/sections.hpp"
#include "page/words.hpp"
#include "source/diff.hpp"
#include "store/rewrite_log.hpp"

namespace hone {
namespace {

/// The round whose kernel the model saw. It is always an earlier one.
const Round* origin_of(const Round& round, const History& history) {
  const int number = round.plan.draft.value_or(round.plan.parent.value_or(-1));
  const auto found = std::ranges::find(history, number, &Round::number);
  return number < round.number && found != history.end() ? &*found : nullptr;
}

Json diff_view(const std::string& before, const std::string& after, std::size_t most_lines) {
  constexpr std::array kClasses = {"kept", "added", "removed", "gap"};
  const std::vector<DiffLine> diff = diff_lines(before, after);
  Json lines = Json::array();
  for (std::size_t i = 0; i < std::min(diff.size(), most_lines); ++i)
    lines.push_back({{"kind", kClasses.at(static_cast<std::size_t>(diff[i].kind))}, {"text", diff[i].text}});
  return {{"added", std::ranges::count(diff, DiffLine::Kind::added, &DiffLine::kind)},
          {"removed", std::ranges::count(diff, DiffLine::Kind::removed, &DiffLine::kind)},
          {"lines", lines},
          {"more", diff.size() > most_lines ? count_of(diff.size() - most_lines, "more line") : ""}};
}

Json round_view(const Round& round, const Round* origin, std::size_t most_lines) {
  const bool is_good = round.outcome == Round::Outcome::improved;
  const bool has_diff = round.number > 0 && !round.source.empty();
  return {{"number", round.number},
          {"origin", origin != nullptr ? Json(origin->number) : Json()},
          {"verb", round.plan.draft ? round.plan.prompt + " of" : "from"},
          {"title", round.technique},
          {"kernel", round.result ? round.result->kernel : ""},
          {"outcome", verdict_words(round.result && !round.passed() ? to_string(round.result->verdict)
                                                                    : to_string(round.outcome))},
          {"tone", is_good                                ? "good"
                   : round.passed() || round.is_pending() ? "plain"
                                                          : "bad"},
          {"time", round.passed() ? time_words(round.time_us) : ""},
          {"gain", round.over_parent ? factor_words(*round.over_parent) : ""},
          {"params", round.passed() ? to_string(round.result->params) : ""},
          {"reason", round.result && !round.result->reason.empty() ? round.result->reason : round.reason},
          {"diff", has_diff ? diff_view(origin != nullptr ? origin->source : "", round.source, most_lines) : Json()}};
}

}  // namespace

History history_of(RunId run, Store& store) {
  History history;
  for (const std::string& record : RewriteLog(store, run).rounds()) {
    try {
      history.push_back(parse_round(record));
    } catch (const BadInput&) {
      history.push_back({.number = static_cast<int>(history.size()),
                         .outcome = Round::Outcome::error,
                         .reason = "its record in the store is damaged"});
    }
  }
  return history;
}

Json lineage_section(const RunRecord& record, const History& history) {
  // The winner's forebears have their diffs whole, and all the others share this many lines.
  constexpr std::size_t kLinesForOthers = 20'000;
  if (history.size() < 2) return nullptr;

  const Result* winner = record.best();
  std::vector<const Round*> line;
  for (const Round* round = winner != nullptr ? find_named(history, winner->kernel) : nullptr; round != nullptr;
       round = origin_of(*round, history))
    line.insert(line.begin(), round);
  if (line.size() == 1 && line.front()->number == 0) line.clear();

  Json json = {{"line", Json::array()}, {"others", Json::array()}, {"count", count_of(history.size() - 1, "rewrite")}};
  for (const Round& round : history) {
    if (round.number == 0 && round.source.empty()) continue;
    const bool is_forebear = contains(line, &round);
    json[is_forebear ? "line" : "others"].push_back(
        round_view(round, origin_of(round, history), is_forebear ? SIZE_MAX : kLinesForOthers / history.size()));
  }
  return json;
}

}  // namespace hone
