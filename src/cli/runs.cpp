#include <memory>

#include "cli/commands.hpp"
#include "cli/pricing_options.hpp"
#include "cli/stored_runs.hpp"
#include "report/pricing_summary.hpp"
#include "report/runs_summary.hpp"

namespace hone {
namespace {

struct RunsOptions {
  Strings runs;
  RunFilter filter{.most = 20};
  bool all = false;
  PricingOptions pricing;
};

RunListing listing_of(Archive& archive, RunFilter filter, bool all) {
  if (all) filter.most.reset();
  RunListing listing{.total = archive.count(filter)};
  for (const StoredRun& run : archive.runs(filter)) listing.runs.push_back(record_of(run));
  return listing;
}

/// The count of runs says what to do, so a verb before them is optional.
Strings named_runs(Strings words) {
  static const std::map<std::string, std::size_t> kCounts = {{"list", 0}, {"show", 1}, {"compare", 2}};
  if (const auto verb = words.empty() ? kCounts.end() : kCounts.find(words.front()); verb != kCounts.end()) {
    words.erase(words.begin());
    if (words.size() != verb->second)
      throw BadInput({}, "`runs {}` takes {}; see `hone runs --help`", verb->first, count_of(verb->second, "run"));
  }
  if (words.size() > 2) throw BadInput({}, "runs shows one run or compares two; name no more");
  return words;
}

int run_runs(Session& session, const RunsOptions& options) {
  const Strings names = named_runs(options.runs);
  Archive archive(session.store);
  if (options.pricing.is_wanted()) {
    const RunFilter& filter = options.filter;
    if (!names.empty() || !(filter.task + filter.command + filter.device).empty())
      throw BadInput({"--price"}, "it looks at the whole store; name no run, --task, --command or --device");
    const Pricing pricing = pricing_of(options.pricing, archive);
    session.print(pricing);
    return pricing.meets_latency() ? 0 : 1;
  }
  if (names.empty()) {
    session.print(listing_of(archive, options.filter, options.all));
  } else if (names.size() == 1) {
    const RunRecord record = record_of(archive.run(names[0], options.filter), archive);
    session.print(RunDetails{record, best_source(record, archive)});
  } else {
    RunPair pair{record_of(archive.run(names[0], options.filter), archive),
                 record_of(archive.run(names[1], options.filter), archive)};
    pair.changes = changes_between(pair.earlier, pair.later, archive);
    session.print(pair);
  }
  return 0;
}

}  // namespace

Subcommand runs_command(Options& options) {
  const auto own = std::make_shared<RunsOptions>();
  const FlagList flags = {list_flag("RUN", "", "A number or `last`: one run to show, or two to compare", own->runs),
                          whole_flag("--last", "Lists this many (default: 20)", 1, own->filter.most),
                          switch_flag("--all", "Lists every run", own->all)};
  return {.name = "runs",
          .help = "List, show and compare stored runs, or choose a device by them",
          .examples = {"hone runs --task softmax", "hone runs 12", "hone runs 12 last",
                       "hone runs --price H100=2.50 --price H200=3.60 --work rmsnorm,x32 --work gemm --latency 3ms"},
          .flags = joined({flags, run_filter_flags(own->filter), pricing_flags(own->pricing), store_flags(options)}),
          .run = [own](Session& session) { return run_runs(session, *own); },
          .vet = [&options](const FlagList&) { require_store(options); }};
}

}  // namespace hone
