#include "cli/flags.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "base/error.hpp"
#include "cli/workers.hpp"
#include "rewrite/policy.hpp"
#include "task/catalog.hpp"
#include "tune/strategy.hpp"

namespace hone {
namespace {

double parse_temperature(const std::string& text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size() && value >= 0 && value <= 2) return value;
  throw BadInput({"--temperature"}, "'{}' is not a number from 0 to 2", printable(text));
}

Price parse_price(const std::string& text) {
  const Strings amounts = split(text, ',');
  if (amounts.size() != 2) throw BadInput({"--price"}, "give the dollars for a million tokens in and out, as in 3,15");
  return {parse_dollars(amounts[0], "--price"), parse_dollars(amounts[1], "--price")};
}

Language parse_language(const std::string& text) {
  static const std::map<std::string, Language> kNames = {
      {"cuda", Language::cuda},     {"cpp", Language::cpp},       {"c++", Language::cpp},      {"c", Language::c},
      {"opencl", Language::opencl}, {"python", Language::python}, {"triton", Language::python}};
  if (const auto named = kNames.find(lower_case(text)); named != kNames.end()) return named->second;
  if (const std::optional<Language> by_ending = language_of("kernel." + text)) return *by_ending;
  throw BadInput({"--language"}, "unknown language '{}'{}", printable(text),
                 suggestion(text, words("cuda cpp c opencl python triton")));
}

}  // namespace

std::uint64_t parse_whole(const std::string& text, const std::string& flag, std::uint64_t least) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size() && value >= least) return value;
  throw BadInput({flag}, "'{}' is not a whole number from {} up", printable(text), least);
}

double parse_dollars(std::string_view text, const std::string& flag) {
  text = trim(text);
  text.remove_prefix(text.starts_with('$') ? 1 : 0);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc() && end == text.end() && value >= 0 && std::isfinite(value)) return value;
  throw BadInput({flag}, "'{}' is not an amount of dollars, such as 2.50", printable(text));
}

double parse_seconds(const std::string& text, const std::string& flag) {
  static const std::map<std::string, double> kUnits = {{"", 1},   {"us", 1e-6}, {"ms", 1e-3}, {"s", 1},
                                                       {"m", 60}, {"min", 60},  {"h", 3600}};
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const auto unit = kUnits.find(std::string(trim(end)));
  if (error == std::errc() && unit != kUnits.end() && value > 0 && std::isfinite(value)) return value * unit->second;
  throw BadInput({flag}, "'{}' is not a time above zero; write it like 90s, 500ms, 5m or 1h", printable(text));
}

Flag switch_flag(const std::string& name, const std::string& help, bool& value) {
  return {name, "", help, [&value](const std::string&) { value = true; }};
}

Flag text_flag(const std::string& name, const std::string& form, const std::string& help, std::string& value) {
  return {name, form, help, [&value](const std::string& text) { value = text; }};
}

Flag list_flag(const std::string& name, const std::string& form, const std::string& help, Strings& values) {
  return {name, form, help, [&values](const std::string& text) { values.push_back(text); }, true};
}

Flag required(Flag flag) {
  flag.required = true;
  return flag;
}

FlagList joined(const std::vector<FlagList>& lists) {
  FlagList all;
  for (const FlagList& list : lists) append(all, list);
  return all;
}

FlagList without(const Strings& names, FlagList flags) {
  std::erase_if(flags, [&](const Flag& flag) { return contains(names, flag.name); });
  return flags;
}

FlagList reworded(const std::string& name, const std::string& help, FlagList flags) {
  for (Flag& flag : flags) {
    if (flag.name == name) flag.help = help;
  }
  return flags;
}

FlagList store_flags(Options& options) {
  return {switch_flag("--json", "Print one JSON object", options.json),
          text_flag("--store", "FILE", "The store (default: store.sqlite in HONE_HOME)", options.store)};
}

FlagList device_flags(Options& options) {
  return joined({{text_flag("--device", "cpu|cuda[:N]|opencl[:N]",
                            "Where to run (default: the best that can); N may be `all`", options.device),
                  switch_flag("--verbose", "Log each step, with its time, on standard error", options.verbose)},
                 store_flags(options)});
}

FlagList safety_flags(Options& options) {
  return {
      time_flag("--timeout", "For one run of a kernel (default: 30s)", options.timeout_s),
      switch_flag("--sanitize", "Run every tool of the sanitizer", options.sanitize),
      switch_flag("--own-kernels-only", "No Python kernel or generated one has a library compute for it",
                  options.own_kernels_only),
      list_flag("--allow-read", "PATH", "Lets compilers and kernels read it; repeatable", options.allow_read),
      switch_flag("--unconfined", "Run model-written kernels even where confinement is lacking", options.unconfined)};
}

FlagList judging_flags(Options& options) {
  const FlagList own = {
      required(text_flag("TASK", "",
                         "A folder, a task.toml, a KernelBench problem, or one of " + join(shipped_task_names()),
                         options.task)),
      list_flag("KERNEL", "", "Source files (default: the task's own)", options.kernels),
      list_flag("--shape", "AXIS=N,...", "Replaces the task's shapes; repeatable", options.shapes),
      list_flag("--set", "MACRO=VALUE", "Fixes a tuned macro; repeatable", options.settings),
      list_flag("--type", "T=TYPE", "Picks from the task's [types]", options.types),
      whole_flag("--seed", "Repeats a run's inputs (default: fresh)", 0, options.seed),
      switch_flag("--untrusted", "The kernels are model-written: refuse to run them without full confinement",
                  options.untrusted)};
  return joined({device_flags(options), own, safety_flags(options), worker_flags(options)});
}

FlagList timing_flags(Options& options) {
  return {switch_flag("--warm", "Time without emptying the caches", options.warm),
          switch_flag("--energy", "Also measure a call's energy on a GPU", options.energy)};
}

Flag strategy_flag(Options& options) {
  options.strategy = strategy_names().front();
  return text_flag("--strategy", join(strategy_names(), "|"), "How trials are chosen", options.strategy);
}

FlagList search_flags(Options& options) {
  return {time_flag("--budget", "For the search, as in 90s or 5m (default: 60s)", options.budget_s),
          whole_flag("--trials", "Exactly N trials, or the whole space", 1, options.trials),
          switch_flag("--resume", "Go on with the last search of this kind, and repeat nothing", options.resume),
          strategy_flag(options),
          switch_flag("--generate", "Adds kernels from the task's formula to those that are named", options.generate),
          switch_flag("--no-generate", "Generates no kernels, even if none is named", options.no_generate),
          switch_flag("--torch-compile", "Times a PyTorch reference as a baseline, eager and compiled",
                      options.torch_compile)};
}

FlagList rewrite_flags(Options& options) {
  ModelSettings& model = options.model;
  FlagList flags = {
      text_flag("--model", "NAME", "Has this language model rewrite the kernel", model.model),
      text_flag("--proposer", "COMMAND", "Takes the model's place: reads a prompt, prints a reply", model.proposer),
      text_flag("--base-url", "URL", "The model's server (default: its vendor's)", model.base_url),
      text_flag("--api", "openai|responses|anthropic", "Its protocol (default: by the model's name)", model.api),
      text_flag("--policy", join(names_of(policies()), "|"), "How rewrites are chosen", options.policy),
      whole_flag("--rounds", "Rewrites in all (default: 20)", 1, options.rounds),
      whole_flag("--max-tokens", "Starts no round after this many, in and out", 1, options.spending.tokens),
      {"--price", "IN,OUT", "Dollars for a million tokens, to show the cost",
       [&options](const std::string& text) { options.spending.price = parse_price(text); }},
      {"--max-cost", "DOLLARS", "Starts no round after this much; it needs --price",
       [&options](const std::string& text) { options.spending.cost = parse_dollars(text, "--max-cost"); }},
      {"--language", "cuda|cpp|c|opencl|python", "What to write (default: by the start)",
       [&options](const std::string& text) { options.language = parse_language(text); }},
      whole_flag("--in-flight", "Requests at once (default: half the rounds, at most 4)", 1, options.requests),
      time_flag("--tune-budget", "For tuning each rewrite (default: 20s)", options.tuning_s),
      switch_flag("--forecast", "Skips the rewrites that the model is sure will lose", options.forecast),
      switch_flag("--from-scratch", "Starts from none of the task's kernels", options.from_scratch),
      text_flag("--prompts", "DIR", "Templates that replace hone's", options.prompts),
      whole_flag("--max-reply-tokens", "For one reply, with its thinking (default: up to 64000)", 1,
                 model.max_reply_tokens),
      text_flag("--reasoning", "LEVEL", "How much the model thinks, as in low or high", model.reasoning),
      list_flag("--field", "NAME=VALUE", "A further field for each request", model.fields),
      {"--temperature", "T", "Not sent by default",
       [&model](const std::string& text) { model.temperature = parse_temperature(text); }},
      time_flag("--model-timeout", "Of silence from the model (default: 10m)", model.timeout_s),
      {"--retries", "N", "Of a request that failed (default: 6)", [&model](const std::string& text) {
         model.retries = static_cast<int>(std::min<std::uint64_t>(parse_whole(text, "--retries", 0), 1000));
       }}};
  for (Flag& flag : flags) flag.group = kRewriteGroup;
  return flags;
}

}  // namespace hone
