#include "rewrite/prompt_fields.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "kernel/source_text.hpp"
#include "measure/ceilings.hpp"
#include "rewrite/header_guide.hpp"

namespace hone {
namespace {

constexpr std::size_t kLatestRounds = 6;
constexpr std::size_t kMostLessons = 6;
constexpr std::size_t kLongestLog = 3000;

/// The part of a playbook that fits each of `diagnose`'s causes. The others get the part `general`.
const std::map<std::string, std::string> kPlaybookParts = {
    {"strided loads", "access"},         {"strided stores", "access"},
    {"narrow loads", "access"},          {"memory traffic", "traffic"},
    {"the hardware's limit", "traffic"}, {"little reuse", "reuse"},
    {"instruction throughput", "reuse"}, {"no tensor cores", "tensor"},
    {"too few blocks", "parallelism"},   {"a partial wave", "parallelism"},
    {"low occupancy", "parallelism"},    {"latency", "parallelism"},
    {"register spills", "registers"},    {"arrays in local memory", "registers"},
    {"bank conflicts", "banks"},         {"scalar loops", "vectors"}};

std::string declaration_of(const Argument& argument) {
  constexpr std::array kRoles = {"in", "out", "inout"};
  const std::string typed = to_string(argument.type) + " " + argument.name;
  if (!argument.is_tensor())
    return argument.value.text() == argument.name
               ? typed
               : (argument.is_const ? "const " : "") + typed + " = " + argument.value.text();
  Strings extents;
  for (const Expression& extent : argument.extents) extents.push_back(extent.text());
  return fmt::format("{} {}[{}]{}", kRoles.at(static_cast<std::size_t>(argument.role)), typed, join(extents),
                     argument.zeroed ? ", zeroed by the caller" : packing_remark(argument));
}

std::string range_of(const Axis& axis) {
  if (axis.derived) return axis.name + " = " + axis.derived->text();
  if (axis.is_range())
    return fmt::format("{} from {} to {}{}", axis.name, axis.min, axis.max,
                       axis.step > 1 ? fmt::format(" in steps of {}", axis.step) : "");
  Strings values;
  for (const std::int64_t value : axis.listed) values.push_back(std::to_string(value));
  return axis.name + " = " + join(values, " or ");
}

/// Within a fence that nothing in it can close.
std::string code_block(const std::string& code) {
  if (trim(code).empty()) return "";
  std::string fence = "```";
  while (code.find(fence) != std::string::npos) fence += '`';
  return fmt::format("{0}\n{1}{2}{0}", fence, printable(code), code.ends_with('\n') ? "" : "\n");
}

std::string distance_of(const Timing& timing) {
  const Limit limit = timing.limit.value_or(Limit());
  return fmt::format(
      "{}{}{:.1f} us (give or take {:.1f}), which is {:.0f}% of the limit of {:.1f} us (set by the ceiling `{}`)",
      to_string(timing.axes), timing.axes.empty() ? "" : ": ", timing.time_us.value,
      (timing.time_us.high - timing.time_us.low) / 2, 100 * limit.time_us / timing.time_us.value, limit.time_us,
      limit.ceiling);
}

std::string story_of(const Round& round) {
  std::string story =
      fmt::format("Round {}{}: {}", round.number, round.technique.empty() ? "" : " (" + round.technique + ")",
                  replace_all(to_string(round.outcome), "_", " "));
  if (round.passed()) story += fmt::format(", {:.1f} us", round.time_us);
  return round.reason.empty() ? story : story + ": " + round.reason;
}

void add_parent(Fields& fields, const Round& parent) {
  const Result& result = parent.result.value();
  fields.texts["kernel"] = code_block(parent.source);
  fields.texts["params"] = to_string(result.params);
  fields.texts["profile"] = trim(parent.insight.text);
  for (const Timing& timing : result.timings) fields.lists["timings"].push_back(distance_of(timing));
}

void add_draft(Fields& fields, const Round& draft) {
  fields.texts["draft"] = code_block(draft.source);
  if (!draft.result) return;
  fields.texts["verdict"] = to_string(draft.result->verdict);
  fields.texts["reason"] = draft.result->reason;
  fields.texts["draft_params"] = to_string(draft.result->params);
  // What a kernel prints as it runs is its own business.
  if (draft.result->verdict == Verdict::build_error)
    fields.texts["log"] = code_block(draft.result->log.substr(0, kLongestLog));
}

std::string domain_of(const InputRule& rule) {
  constexpr std::array kKinds = {"uniform", "normal", "index"};
  if (rule.kind == InputRule::Kind::file) return rule.name + ": values from a file, varied from run to run";
  Strings parameters;
  for (const Expression& parameter : rule.parameters) parameters.push_back(parameter.text());
  return fmt::format("{}: {}({})", rule.name, kKinds.at(static_cast<std::size_t>(rule.kind)), join(parameters));
}

/// Whether it reads bf16, and does so much with each byte that only the tensor cores could keep up with memory.
bool suits_tiles(const Request& base) {
  constexpr double kFlopsPerByte = 50;
  const Task& task = *base.task;
  const auto is_bf16 = [](const Argument& tensor) { return tensor.is_input() && tensor.type == Type::bf16; };
  const auto is_dense = [&](const Target& at) {
    return task.flops_at(at.shape) > kFlopsPerByte * task.bytes_at(at.shape);
  };
  return std::ranges::any_of(task.arguments, is_bf16) && std::ranges::any_of(base.targets, is_dense);
}

}  // namespace

Fields task_fields(const Request& base, const DeviceInfo& device, const std::map<std::string, double>& ceilings) {
  const Task& task = *base.task;
  Fields fields{.switches = {device.backend}};
  fields.texts = {{"task", task.name},
                  {"description", task.description},
                  {"precision", task.precision},
                  {"cache", base.warm ? "warm" : "cold"},
                  {"device", fmt::format("{} ({}, {}, {} of last-level cache; {})", device.name, device.architecture,
                                         count_of(device.processors, device.is_gpu ? "multiprocessor" : "core"),
                                         format_bytes(static_cast<double>(device.cache_bytes)), device.software)}};
  fields.texts["extensions"] = join(device.extensions);
  if (task.matches_nan) fields.switches.emplace_back("matches_nan");
  for (const InputRule& rule : task.input_rules) add_once(fields.lists["inputs"], domain_of(rule));
  if (task.deterministic) fields.switches.emplace_back("deterministic");
  if (device.architecture == "sm_90" && suits_tiles(base)) fields.switches.emplace_back("tiles");
  if (task.portable_reference)
    fields.texts["portable_reference"] = code_block(source_to_show(task.portable_reference->file));
  if (task.kernel_reference) fields.texts["kernel_reference"] = code_block(source_to_show(*task.kernel_reference));
  if (task.generate) fields.texts["generate"] = code_block(source_to_show(task.generate->file));
  if (task.check) fields.texts["check"] = code_block(source_to_show(task.check->file));
  for (const Argument& argument : task.arguments) fields.lists["arguments"].push_back(declaration_of(argument));
  for (const auto& [name, type] : task.types) fields.lists["types"].push_back(name + " is " + to_string(type));
  for (const Axis& axis : task.axes) fields.lists["axes"].push_back(range_of(axis));
  for (const Expression& requirement : task.requirements) fields.lists["axes"].push_back(requirement.text());
  for (const Target& target : base.targets) fields.lists["targets"].push_back(to_string(target.shape));
  for (const Probe& probe : probes()) {
    if (!ceilings.contains(probe.name)) continue;
    const double rate = ceilings.at(probe.name);
    fields.lists["ceilings"].push_back(probe.unit == "run"
                                           ? fmt::format("{}: {:.2f} us", probe.name, 1e6 / rate)
                                           : fmt::format("{}: {:.0f} G{}/s", probe.name, rate / 1e9, probe.unit));
  }
  return fields;
}

Fields round_fields(Fields fields, const History& history, const Round& round, const std::vector<Lesson>& lessons) {
  const Plan& plan = round.plan;
  append(fields.switches, plan.hints);
  if (!plan.technique.empty()) fields.switches.push_back(plan.technique);
  const Language language = language_of(round.name).value();
  const Round* shown = shown_round(history, plan);
  if (language == Language::python) fields.switches.emplace_back("python");
  if (language == Language::c) fields.switches.emplace_back("plain_c");
  if (shown != nullptr && language_of(shown->name) == language) fields.switches.emplace_back("editable");
  fields.lists["headers"] = header_guides(language, shown != nullptr ? shown->source : "");
  fields.texts["step"] = plan.step;
  fields.texts["rewrite"] = code_block(round.source);
  if (plan.draft) add_draft(fields, history.at(*plan.draft));
  if (plan.parent) add_parent(fields, history.at(*plan.parent));
  const auto part = kPlaybookParts.find(plan.parent ? history.at(*plan.parent).insight.bottleneck : "");
  fields.switches.push_back(part != kPlaybookParts.end() ? part->second : "general");

  const std::vector<const Round*> ended = ended_rounds(history);
  for (std::size_t i = ended.size() - std::min(ended.size(), kLatestRounds); i < ended.size(); ++i)
    fields.lists["outcomes"].push_back(story_of(*ended[i]));
  for (const Lesson& lesson : std::span(lessons).first(std::min(lessons.size(), kMostLessons))) {
    fields.lists["lessons"].push_back(
        fmt::format("{}: {:.2f}x over {}", lesson.technique, lesson.speedup, count_of(lesson.times, "rewrite")));
  }
  return fields;
}

}  // namespace hone
