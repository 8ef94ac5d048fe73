#include <algorithm>

#include "report/generated_summary.hpp"
#include "report/result_text.hpp"
#include "report/rewrite_summary.hpp"
#include "report/summary.hpp"
#include "report/table.hpp"

namespace hone {
namespace {

std::string place_of(const std::string& device, const std::string& host) {
  return host.empty() ? device : device + " of " + host;
}

std::string heading_text(const RunHeading& heading) {
  Strings devices;
  for (const DeviceInfo& device : heading.devices) {
    const auto alike = std::ranges::count(heading.devices, device.fingerprint, &DeviceInfo::fingerprint);
    const bool is_among_workers = alike > 1 && !device.host.empty();
    add_once(devices,
             fmt::format("{} ({})", is_among_workers ? count_of(alike, "worker") : place_of(device.id, device.host),
                         device.name));
  }
  return fmt::format("{} on {}, seed {}\n", printable(heading.task), join(devices, " and "), heading.seed);
}

std::string errors_text(const Errors& errors) {
  return fmt::format("{:.2g} absolute, {:.2g} relative, {:.0f}% of what is allowed", errors.absolute, errors.relative,
                     100 * errors.of_allowed);
}

std::string coverage_text(const Result& result) {
  Strings checked = result.checked;
  if (result.repeatable)
    checked.emplace_back(*result.repeatable ? "equal inputs gave equal bits" : "equal inputs gave different bits");
  const std::string errors = result.errors ? errors_text(*result.errors) : "";
  return detail("checked: ", join(checked, "; ")) + detail("worst errors: ", errors) +
         detail("not checked: ", join(texts_of(result.not_checked), "; "));
}

std::string speedup_text(const Interval& ratio) {
  return fmt::format("{:.2f}x ({:.2f} to {:.2f})", ratio.value, ratio.low, ratio.high);
}

std::string comparison_text(const Speedup& speedup) {
  const char* verb = is_faster(speedup.ratio)   ? "faster than"
                     : is_slower(speedup.ratio) ? "slower than"
                                                : "no different from";
  return fmt::format("{} {}: {}", verb, printable(speedup.over), speedup_text(speedup.ratio));
}

Strings timing_cells(const Row& row, const Timing& timing) {
  const double time = timing.time_us.value;
  const Limit limit = timing.limit.value_or(Limit());
  const auto rate = [&](double work, const char* unit) { return work > 0 ? format_rate(work / time * 1e6, unit) : ""; };
  return {row.role,
          label(*row.result),
          format_time(time),
          timing.limit ? fmt::format("{:.0f}%", 100 * limit.time_us / time) : "",
          rate(limit.bytes, "B"),
          rate(limit.flops, "FLOP"),
          timing.speedup ? fmt::format("{:.2f}x", *timing.speedup) : "",
          timing.sol_score ? fmt::format("{:.2f}", *timing.sol_score) : "",
          timing.joules ? fmt::format("{:.3g} mJ", *timing.joules * 1e3) : ""};
}

/// One table for each device and shape.
std::string timing_tables(const std::vector<Row>& rows) {
  Strings titles;
  std::map<std::string, std::vector<Strings>> tables;
  std::map<std::string, Limit> limits;
  for (const Row& row : rows) {
    for (const Timing& timing : row.result->timings) {
      const std::string title =
          fmt::format("{}{}on {}, {} cache", to_string(timing.axes), timing.axes.empty() ? "" : " ",
                      place_of(row.result->device, row.result->host), timing.warm ? "warm" : "cold");
      add_once(titles, title);
      tables
          .try_emplace(title, std::vector<Strings>{{"", "kernel", "time", "of limit", "traffic", "arithmetic",
                                                    "speed-up", "SOL", "energy"}})
          .first->second.push_back(timing_cells(row, timing));
      if (timing.limit) limits[title] = *timing.limit;
    }
  }
  std::string text;
  for (const std::string& title : titles) {
    text += '\n' + title;
    if (limits.contains(title))
      text += fmt::format("; the limit is {} ({})", format_time(limits[title].time_us), limits[title].ceiling);
    text += '\n' + format_table(tables[title], "llrrrrrrr");
  }
  return text;
}

std::string verdict_line(const Row& row) {
  return fmt::format("{}{}: {}\n", row.role.empty() ? "" : row.role + " ", label(*row.result),
                     to_string(row.result->verdict));
}

/// "" where the count of trials or rounds says it all.
std::string stop_text(Stop stop) {
  static const std::map<Stop, std::string> kTexts = {
      {Stop::budget, "the budget is spent"},
      {Stop::near_limit, "the best is within 2% of the hardware's limit"},
      {Stop::no_gain, "no more gain is expected"},
      {Stop::gave_up, "no more allowed params were found"},
      {Stop::interrupted, "interrupted; --resume goes on from here"},
      {Stop::tokens, "the tokens are spent"},
      {Stop::cost, "--max-cost is spent"},
      {Stop::no_model, "the model does not answer; --resume goes on from here"}};
  return kTexts.contains(stop) ? kTexts.at(stop) : "";
}

std::string search_text(const OptimizeSummary& summary) {
  const SearchOutcome& search = summary.optimization.search;
  std::string text =
      fmt::format("{}{}{} in {:.1f} s\n", count_of(search.count, "trial"),
                  search.stop == Stop::complete ? " (the whole space)" : "",
                  search.resumed > 0 ? fmt::format(", {} from the store,", search.resumed) : "", summary.seconds);
  if (!summary.optimization.rewrites) text += detail("stopped: ", stop_text(search.stop));
  for (const SpaceReport& space : search.spaces) {
    if (space.accuracy)
      text += detail("", fmt::format("{}: the surrogate's predictions had a rank correlation of {:.2f} with the times",
                                     printable(space.kernel), *space.accuracy));
  }
  for (const auto& [result, count] : search.rejected) {
    text +=
        verdict_line({count > 1 ? fmt::format("{} trials such as", count) : "trial", &result}) + rejection_text(result);
  }
  return text;
}

std::string conclusion_text(const OptimizeSummary& summary) {
  const Optimization& outcome = summary.optimization;
  if (!outcome.winner) return "No kernel was accepted, so there is no winner.\n";
  const Result& winner = outcome.winner->result;
  const std::string file = printable(summary.winner_file.string());
  std::string text;
  if (!outcome.improved) {
    text = fmt::format("Nothing beat the start. {} is written to {}\n", label(winner), file);
  } else if (winner.speedup) {
    text = fmt::format("The winner is {} as fast as the start: {}\n", speedup_text(winner.speedup->ratio), file);
  } else {
    text = fmt::format("The start {}, so there is no speed-up to quote. The winner: {}\n",
                       outcome.start.result.too_slow ? "is too slow to time" : "was rejected", file);
  }
  if (const std::string library = summary.generation ? vendor_library_of(winner, *summary.generation) : "";
      !library.empty())
    text += detail("", fmt::format("{} won: it does the products. --own-kernels-only searches without it", library));
  const Result& gate = outcome.held_out.value();
  Strings checked = winner.checked;
  std::erase_if(checked, [](const std::string& item) { return item.find("input set") == std::string::npos; });
  for (const std::string& item : gate.checked) add_once(checked, item);
  return text + detail("for the sizes that it excludes: ", printable(summary.fallback_file.string())) +
         notes_text(winner) +
         coverage_text({.checked = checked,
                        .not_checked = unchecked_by_both(winner.not_checked, gate.not_checked),
                        .repeatable = winner.repeatable});
}

std::string patch_text(const Patch& patch, const fs::path& file) {
  std::string text = file.empty()
                         ? "There is no patch for your own files.\n"
                         : fmt::format("To patch your own files: git -C {} apply {}\n", shell_word(patch.folder),
                                       shell_word(fs::absolute(file).lexically_normal()));
  for (const std::string& note : patch.notes) text += detail("note: ", note);
  return printable(text);
}

std::string per_shape_text(const ShapeSummary& one) {
  const Optimization& outcome = one.summary.optimization;
  const std::string start =
      fmt::format("At {}, after {}, ", to_string(one.shape), count_of(outcome.search.count, "trial"));
  if (!outcome.improved) {
    const Result& failed_finalists =
        outcome.failed_finalists.empty() ? outcome.start.result : outcome.failed_finalists.back();
    return start + "nothing beat that winner.\n" +
           (failed_finalists.passed()
                ? ""
                : verdict_line({"finalist", &failed_finalists}) + rejection_text(failed_finalists));
  }
  const Result& best = outcome.winner->result;
  return start +
         fmt::format("{} takes {}{}: {}\n", label(best), format_time(best.timings.front().time_us.value),
                     best.speedup ? ", and is " + speedup_text(best.speedup->ratio) + " as fast as that winner" : "",
                     printable(one.summary.winner_file.string()));
}

}  // namespace

std::string results_text(const std::vector<Row>& rows) {
  std::string text;
  std::string last_coverage;
  Strings timed_devices;
  for (const Row& row : rows) {
    const Result& result = *row.result;
    text += verdict_line(row) + rejection_text(result) + notes_text(result);
    // The first kernel on each device is what the others are compared with.
    if (result.speedup && contains(timed_devices, result.device)) text += detail("", comparison_text(*result.speedup));
    add_once(timed_devices, result.device);
    if (result.passed() && std::exchange(last_coverage, coverage_text(result)) != coverage_text(result))
      text += last_coverage;
  }
  return text + timing_tables(rows);
}

std::string as_text(const Judgement& judgement) {
  std::vector<Row> rows;
  for (const Result& result : judgement.results) rows.push_back({"", &result});
  for (const Result& result : judgement.baselines) rows.push_back({"baseline", &result});
  return heading_text(judgement.heading) + '\n' + results_text(rows) +
         (judgement.against ? '\n' + as_text(*judgement.against) : "");
}

std::string as_text(const OptimizeSummary& summary) {
  const Optimization& outcome = summary.optimization;
  std::string text = heading_text(summary.heading) + (outcome.search.count > 0 ? search_text(summary) : "");
  if (summary.generation) text += as_text(*summary.generation, outcome.search);
  if (outcome.rewrites) text += as_text(*outcome.rewrites) + detail("stopped: ", stop_text(outcome.rewrites->stop));
  if (!outcome.start.result.passed() && outcome.search.start.result.passed()) {
    text += verdict_line({"start", &outcome.start.result}) + rejection_text(outcome.start.result);
  }
  for (const Result& failed_finalists : outcome.failed_finalists)
    text += verdict_line({"finalist", &failed_finalists}) + rejection_text(failed_finalists);
  std::vector<Row> rows = {{"start", &outcome.start.result}};
  if (outcome.improved) rows.push_back({"winner", &outcome.winner.value().result});
  for (const Result& baseline : outcome.baselines) {
    rows.push_back({"baseline", &baseline});
    if (!baseline.passed()) text += verdict_line(rows.back()) + detail("", baseline.reason);
  }
  text += timing_tables(rows) + '\n' + conclusion_text(summary);
  for (const ShapeSummary& one : summary.per_shape) text += per_shape_text(one);
  if (summary.exported) text += as_text(*summary.exported);
  if (summary.patch) text += patch_text(*summary.patch, summary.patch_file);
  return summary.page_file.empty() ? text : text + "The report: " + printable(summary.page_file.string()) + '\n';
}

std::string as_text(const DeviceListing& listing) {
  std::string text;
  for (const auto& [info, ceilings, problem] : listing.devices) {
    text += fmt::format("{}: {} ({}, {}, {} of memory, {} of cache; {})\n", info.id, info.name, info.architecture,
                        count_of(info.processors, info.is_gpu ? "multiprocessor" : "core"),
                        format_bytes(static_cast<double>(info.memory_bytes)),
                        format_bytes(static_cast<double>(info.cache_bytes)), info.software);
    std::vector<Strings> rows = {{"ceiling", "measured"}};
    for (const Probe& probe : probes()) {
      if (!ceilings.contains(probe.name)) continue;
      const double rate = ceilings.at(probe.name);
      rows.push_back({probe.name, probe.unit == "run" ? format_time(1e6 / rate) : format_rate(rate, probe.unit)});
    }
    text += (problem.empty() ? format_table(rows, "lr") : detail("", problem)) + '\n';
  }
  for (const auto& [backend, reason] : listing.missing) text += fmt::format("{}: none. {}\n", backend, reason);
  for (const std::string& tool : listing.missing_tools) {
    if (text.find(tool) == std::string::npos) text += fmt::format("Note: {}.\n", tool);
  }
  for (const std::string& protection : listing.missing_protections)
    text += fmt::format("This system lacks {}.\n", protection);
  return text;
}

}  // namespace hone
