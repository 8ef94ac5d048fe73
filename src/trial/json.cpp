#include "trial/json.hpp"

#include "trial/json_mapping.hpp"

namespace hone {

template <>
inline const Strings kJsonNames<Note::Kind> = {"other", "disturbance", "sizes", "held_out_size", "sanitizer", "width"};

namespace {

/// The texts, and beside them the kinds if they say anything.
void write_notes(Json& json, const std::string& key, const Notes& notes) {
  json[key] = texts_of(notes);
  if (std::ranges::count(notes, Note::Kind::other, &Note::kind) == std::ssize(notes)) return;
  for (const Note& note : notes) json[key + "_kinds"].push_back(write_json(note.kind));
}

/// Records of JSON schema 1 may have only the texts.
Note::Kind kind_by_text(const std::string& text) {
  if (text.ends_with(" while it was timed")) return Note::Kind::disturbance;
  return text.starts_with("races") ? Note::Kind::sanitizer : Note::Kind::other;
}

Notes read_notes(const Json& json, const std::string& key) {
  const auto kinds = read_json<std::vector<Note::Kind>>(json.value(key + "_kinds", Json()));
  Notes notes;
  for (const std::string& text : json.at(key).get<Strings>())
    notes.push_back({text, kinds.empty() ? kind_by_text(text) : kinds.at(notes.size())});
  return notes;
}

Json write_timing(const Timing& timing) {
  Json json = {{"axes", to_json(timing.axes)}, {"time_us", timing.time_us.value},
               {"low_us", timing.time_us.low}, {"high_us", timing.time_us.high},
               {"samples", timing.samples},    {"cache", timing.warm ? "warm" : "cold"}};
  if (timing.limit) {
    json["limit_us"] = timing.limit->time_us;
    json["limited_by"] = timing.limit->ceiling;
    json["bytes"] = timing.limit->bytes;
    if (timing.limit->bytes_vary) json["bytes_vary"] = true;
    json["flops"] = timing.limit->flops;
    json["percent_of_limit"] = 100 * timing.limit->time_us / timing.time_us.value;
    json["gb_per_s"] = timing.limit->bytes / timing.time_us.value * 1e-3;
    json["tflop_per_s"] = timing.limit->flops / timing.time_us.value * 1e-6;
  }
  if (timing.sol_score) json["sol_score"] = *timing.sol_score;
  if (timing.joules) json["joules"] = *timing.joules;
  if (!timing.timeline.parts.empty()) json["timeline"] = write_json(timing.timeline);
  if (timing.library_share) json["library_share"] = *timing.library_share;
  json["speedup"] = write_json(timing.speedup);
  return json;
}

Timing read_timing(const Json& json) {
  Timing timing{.axes = read_shape(json.at("axes")),
                .time_us = {json.at("time_us"), json.at("low_us"), json.at("high_us")},
                .samples = json.at("samples")};
  if (json.contains("limit_us"))
    timing.limit = {json.at("limit_us"), json.at("limited_by"), json.at("bytes"), json.at("flops"),
                    json.value("bytes_vary", false)};
  if (!json.at("speedup").is_null()) timing.speedup = json.at("speedup").get<double>();
  timing.warm = json.at("cache") == "warm";
  if (json.contains("sol_score")) timing.sol_score = json.at("sol_score").get<double>();
  if (json.contains("joules")) timing.joules = json.at("joules").get<double>();
  if (json.contains("timeline")) timing.timeline = read_json<Timeline>(json.at("timeline"));
  if (json.contains("library_share")) timing.library_share = json.at("library_share").get<double>();
  return timing;
}

Json write_failure(const Failure& failure) {
  Json json = {{"axes", to_json(failure.axes)},
               {"distribution", failure.distribution},
               {"seed", failure.seed},
               {"command", failure.command}};
  if (!failure.passing_precision.empty()) json["passes_with_precision"] = failure.passing_precision;
  if (const std::optional<Mismatch>& first = failure.mismatch) {
    json.update({{"output", first->output},
                 {"index", first->index},
                 {"got", write_json(first->got)},
                 {"expected", write_json(first->expected)},
                 {"allowed", write_json(first->allowed)},
                 {"wrong", first->wrong_count},
                 {"elements", first->element_count}});
  }
  return json;
}

Failure read_failure(const Json& json) {
  Failure failure{.axes = read_shape(json.at("axes")),
                  .distribution = json.at("distribution"),
                  .seed = json.at("seed"),
                  .passing_precision = json.value("passes_with_precision", ""),
                  .command = json.at("command")};
  if (json.contains("output")) {
    failure.mismatch = {json.at("output"),
                        json.at("index"),
                        read_json<double>(json.at("got")),
                        read_json<double>(json.at("expected")),
                        read_json<double>(json.at("allowed")),
                        json.at("wrong"),
                        json.at("elements")};
  }
  return failure;
}

}  // namespace

Json to_json(const Number& number) {
  return std::visit([](auto value) { return Json(value); }, number);
}

Json to_json(const Shape& shape) {
  Json json = Json::object();
  for (const Size& size : shape) json[size.name] = size.value;
  return json;
}

Json to_json(const Params& params) {
  Json json = Json::object();
  for (const Param& param : params) {
    // A value stays text unless JSON spells it the same way, as it does not `0x10` or `1.5f`.
    const Json number = Json::parse(param.value, nullptr, false);
    json[param.name] = number.is_number() && number.dump() == param.value ? number : Json(param.value);
  }
  return json;
}

Json to_json(const Result& result) {
  Json json = {{"kernel", result.kernel}, {"params", to_json(result.params)},
               {"device", result.device}, {"verdict", to_string(result.verdict)},
               {"reason", result.reason}, {"timings", Json::array()},
               {"speedup", nullptr},      {"errors", nullptr}};
  if (!result.host.empty()) json["host"] = result.host;
  for (const Timing& timing : result.timings) json["timings"].push_back(write_timing(timing));
  if (const std::optional<Speedup>& speedup = result.speedup) {
    const Interval& ratio = speedup->ratio;
    json["speedup"] = {{"over", speedup->over}, {"value", ratio.value}, {"low", ratio.low}, {"high", ratio.high}};
  }
  if (const std::optional<Errors>& errors = result.errors) {
    json["errors"] = {{"absolute", write_json(errors->absolute)},
                      {"relative", write_json(errors->relative)},
                      {"of_allowed", write_json(errors->of_allowed)}};
  }
  if (!result.ran.empty()) json["ran"] = result.ran;
  if (result.alignment) json["alignment"] = *result.alignment;
  if (result.failure) json["failure"] = write_failure(*result.failure);
  json["checked"] = result.checked;
  write_notes(json, "not_checked", result.not_checked);
  write_notes(json, "notes", result.notes);
  json.update({{"repeatable", write_json(result.repeatable)},
               {"whole_domain", result.whole_domain},
               {"too_slow", result.too_slow},
               {"log", result.log}});
  return json;
}

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::string json_document(const Json& members) {
  Json json = {{"schema", 1}};
  json.update(members);
  return to_text(json, 2) + '\n';
}

std::string serialize(const Result& result) { return to_text(to_json(result)); }

Shape read_shape(const Json& json) {
  Shape shape;
  for (const auto& [name, value] : json.items()) shape.push_back({name, value});
  return shape;
}

Params read_params(const Json& json) {
  Params params;
  for (const auto& [name, value] : json.items())
    params.push_back({name, value.is_string() ? value.get<std::string>() : value.dump()});
  return params;
}

Result read_result(const Json& json) {
  Result result{.kernel = json.at("kernel"),
                .params = read_params(json.at("params")),
                .device = json.at("device"),
                .host = json.value("host", ""),
                .verdict = parse_verdict(json.at("verdict").get<std::string>()).value(),
                .reason = json.at("reason"),
                .log = json.at("log"),
                .checked = json.at("checked"),
                .not_checked = read_notes(json, "not_checked"),
                .notes = read_notes(json, "notes"),
                .whole_domain = json.at("whole_domain"),
                .too_slow = json.at("too_slow")};
  for (const Json& timing : json.at("timings")) result.timings.push_back(read_timing(timing));
  if (const Json& speedup = json.at("speedup"); !speedup.is_null()) {
    result.speedup = {speedup.at("over"), {speedup.at("value"), speedup.at("low"), speedup.at("high")}};
  }
  if (const Json errors = json.value("errors", Json()); !errors.is_null()) {
    result.errors = {read_json<double>(errors.at("absolute")), read_json<double>(errors.at("relative")),
                     read_json<double>(errors.at("of_allowed"))};
  }
  if (json.contains("alignment")) result.alignment = json.at("alignment").get<int>();
  if (json.contains("ran")) result.ran = json.at("ran").get<Strings>();
  if (json.contains("failure")) result.failure = read_failure(json.at("failure"));
  if (!json.at("repeatable").is_null()) result.repeatable = json.at("repeatable").get<bool>();
  return result;
}

std::optional<Result> parse_result(std::string_view text) {
  try {
    return read_result(Json::parse(text));
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace hone
