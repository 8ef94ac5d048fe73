#include "suite/outcome.hpp"

#include "trial/json_mapping.hpp"

namespace hone {

HONE_JSON_STRUCT(Tokens, input, output);
HONE_JSON_STRUCT(TaskOutcome::Rewriting, rounds, tokens, stop, is_finished, source);

Json to_json(const TaskOutcome& outcome) {
  return {{"task", outcome.name},
          {"path", outcome.path},
          {"group", outcome.group},
          {"types", outcome.types},
          {"seed", outcome.seed},
          {"verdict", outcome.verdict},
          {"reason", outcome.reason},
          {"best", write_json(outcome.best)},
          {"plain", write_json(outcome.plain)},
          {"plain_timeout_s", outcome.plain_timeout_s},
          {"baselines", write_json(outcome.baselines)},
          {"screens", write_json(outcome.screens)},
          {"rejected", write_json(outcome.rejected)},
          {"allclose", write_json(outcome.allclose)},
          {"rewriting", write_json(outcome.rewriting)},
          {"warnings", outcome.warnings},
          {"trials", outcome.trials},
          {"seconds", outcome.seconds},
          {"resumed", outcome.resumed}};
}

TaskOutcome read_outcome(const Json& json) {
  return {.name = json.at("task"),
          .path = json.at("path"),
          .group = json.at("group"),
          .types = json.at("types"),
          .seed = json.at("seed"),
          .verdict = json.at("verdict"),
          .reason = json.at("reason"),
          .best = read_json<std::optional<Result>>(json.at("best")),
          .plain = read_json<std::optional<Result>>(json.at("plain")),
          .plain_timeout_s = json.at("plain_timeout_s"),
          .baselines = read_json<std::vector<Result>>(json.at("baselines")),
          .screens = read_json<std::vector<Result>>(json.at("screens")),
          .rejected = read_json<std::vector<Result>>(json.at("rejected")),
          .allclose = read_json<std::vector<Result>>(json.value("allclose", Json::array())),
          .rewriting = read_json<std::optional<TaskOutcome::Rewriting>>(json.value("rewriting", Json())),
          .warnings = json.at("warnings"),
          .trials = json.at("trials"),
          .seconds = json.at("seconds")};
}

std::optional<TaskOutcome> parse_outcome(std::string_view text) try {
  return read_outcome(Json::parse(text));
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace hone
