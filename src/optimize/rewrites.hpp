// The loop of rewrites: prompt, parse, tune, confirm, gate, repair.
#pragma once

#include <memory>

#include "optimize/search.hpp"
#include "rewrite/model.hpp"
#include "rewrite/policy.hpp"
#include "rewrite/spending.hpp"
#include "rewrite/templates.hpp"

namespace hone {

struct RewriteSettings {
  std::shared_ptr<Model> model;
  Policy policy = greedy_policy();
  Templates templates;
  /// What to write. By default that of the start; or if that is a PyTorch reference, the device's own.
  std::optional<Language> language;
  bool forecast = false;
  std::size_t in_flight = 1;
  /// The rounds and tokens of a resumed run count too.
  std::size_t rounds = 20;
  std::shared_ptr<Spending> spending = std::make_shared<Spending>();
  double budget_s = infinity();
  /// For each rewrite's own `tune` lines.
  double tuning_s = 20;
  /// Gets a line for each round that ends.
  OnProgress on_round = [](const std::string&) {};
  /// Runs a wait for the model, during which the evaluator is not used.
  std::function<void(const std::function<void()>& wait)> while_idle = [](const auto& wait) { wait(); };
};

struct Rewrites {
  std::string policy;
  History history;
  Tokens tokens;
  std::optional<double> cost;
  /// How many rounds had ended before the run was resumed.
  std::size_t resumed = 0;
  Stop stop = Stop::rounds;
  /// Why the model could not be reached, or "".
  std::string failure;
  double seconds = 0;

  /// No limit on time or spending, and no failure, cut it short.
  bool ran_its_course() const { return stop == Stop::rounds || stop == Stop::near_limit; }
};

/// Goes on from the best of `search`, which may have had no kernel at all, and ranks the passing rewrites in it. If it
/// had no start for this device, the first of them becomes its start. Every reply and round is stored in the
/// evaluator's run as it comes, and those that are there already are not asked for again.
Rewrites rewrite(Evaluator& evaluator, const Request& base, SearchOutcome& search, const RewriteSettings& settings,
                 const OnProgress& on_progress);

/// Records that the finals rejected these kernels, where they are rewrites that would have beaten `winner_us`. Returns
/// whether any was, so that `rewrite` has repairs to ask for, even beyond its number of rounds.
bool reject_rewrites(Evaluator& evaluator, const Task& task, History history, const std::vector<Result>& rejected,
                     double winner_us);

}  // namespace hone
