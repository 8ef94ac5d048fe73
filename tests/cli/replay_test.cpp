#include "base/host.hpp"
#include "base/process.hpp"
#include "cli/scale_task.hpp"
#include "support/bad_input.hpp"
#include "tune/recording.hpp"

namespace hone {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

/// A Kernel Tuner cache of 400 points, as an interrupted run leaves it. The best is 2 ms, at X=7 Y=12 T=half.
std::string unclosed_cache() {
  std::string text = R"({"kernel_name": "a \"{k", "tune_params_keys": ["X", "Y", "T"], "cache": {)";
  for (int i = 0; i < 400; ++i) {
    const int x = i % 10 + 1;
    const int y = i / 10 % 20 + 1;
    json entry = {{"X", x}, {"Y", y}, {"T", i < 200 ? "half" : "float"}, {"times", {1, 2}}};
    entry["time"] = 2 + 0.1 * std::abs(x - 7) + 0.1 * std::abs(y - 12) + (i < 200 ? 0 : 1);
    if (x == 1) entry["time"] = "CompilationFailedConfig";
    if (x == 2) entry.update({{"time", 0.001}, {"__error__", "RuntimeFailedConfig"}});
    text += fmt::format("\n\"{}\": {},", i, entry.dump());
  }
  return text;
}

std::string closed_cache() { return replace_all(unclosed_cache() + "}\n}", ",}", "}"); }

std::string cache_of(const std::string& entries) {
  return R"({"tune_params_keys": ["X"], "cache": {)" + entries + "}}";
}

class ReplayCommand : public ScaleTask {
 protected:
  ReplayCommand() { write("cache.json", closed_cache()); }

  Recording recording_in(const std::string& text) const {
    write("file", text);
    return read_recording(path("file"));
  }

  std::string gzipped(const std::string& text) const {
    write("zip", text);
    run_to_end({.arguments = {find_programs("gzip").at(0), "-f", path("zip")}, .environment = current_environment()});
    return read("zip.gz");
  }
};

TEST_F(ReplayCommand, ScoresEachSpaceAndTheirMean) {
  write("two.json", cache_of(R"("1": {"X": 1, "time": 4}, "2": {"X": 2, "time": 1})"));
  json output = json_of({"replay", "cache.json", "two.json", "--trials", "1", "--strategy", "exhaustive"});
  EXPECT_EQ(output["spaces"][0]["file"], "cache.json");
  EXPECT_EQ(output["spaces"][0]["fraction_of_optimum"], 0);
  EXPECT_EQ(output["spaces"][1]["fraction_of_optimum"], 0.25);
  EXPECT_EQ(output["fraction_of_optimum"], 0.125);
}

TEST_F(ReplayCommand, DefaultStrategyBeatsRandomAndRepeatsItself) {
  const Strings command = {"replay", "cache.json", "--trials", "80", "--seeds", "5"};
  json space = json_of(command)["spaces"][0];
  EXPECT_EQ(space["strategy"], "surrogate");
  EXPECT_EQ(space["fraction_of_optimum"], 1);
  EXPECT_EQ(space["searches"][4]["params"], json({{"X", 7}, {"Y", 12}, {"T", "half"}}));
  EXPECT_EQ(space["searches"][4]["trials"], 80);
  EXPECT_EQ(json_of(command)["spaces"][0]["accuracy"], space["accuracy"]);
  EXPECT_LT(json_of({"replay", "cache.json", "--trials", "80", "--strategy", "random"})["fraction_of_optimum"], 0.97);
}

TEST_F(ReplayCommand, StrategyHasNothingToPredictFromWhileEveryTrialIsInFlight) {
  const auto accuracy_with = [&](const std::string& in_flight) {
    return json_of({"replay", "cache.json", "--trials", "40", "--in-flight", in_flight})["spaces"][0]["accuracy"];
  };
  EXPECT_EQ(accuracy_with("40"), nullptr);
  EXPECT_TRUE(accuracy_with("4").is_number());
}

TEST_F(ReplayCommand, TimesThatWereNeverAskedForChangeNoChoice) {
  const Strings command = {"replay", "cache.json", "--trials", "12", "--seeds", "1"};
  json before = json_of(command)["spaces"][0]["searches"][0];
  ASSERT_LT(before["fraction_of_optimum"], 1);
  edit("cache.json", R"("time":2.0,)", R"("time":1.0,)");
  json after = json_of(command)["spaces"][0]["searches"][0];
  EXPECT_EQ(after["params"], before["params"]);
  EXPECT_DOUBLE_EQ(after["fraction_of_optimum"].get<double>(), before["fraction_of_optimum"].get<double>() / 2);
}

TEST_F(ReplayCommand, PrintsATableAndWarnsOfAFileThatBreaksOff) {
  write("open.json", unclosed_cache());
  const Ran ran = hone({"replay", "open.json", "--trials", "999", "--seeds", "2"});
  EXPECT_EQ(ran.status, 0) << ran;
  EXPECT_THAT(ran.out, AllOf(HasSubstr("open.json     400  2000.0 us  exhaustive"), HasSubstr("1.000 of the optimum")));
  EXPECT_THAT(ran.err, HasSubstr("open.json breaks off"));
}

TEST_F(ReplayCommand, ReadsCachesThatAreGzippedOrCutAnywhere) {
  const std::string text = closed_cache();
  const std::string zipped = gzipped(text);
  EXPECT_EQ(recording_in(zipped).times_us, recording_in(text).times_us);
  EXPECT_FALSE(recording_in(zipped).unclosed);
  EXPECT_TRUE(recording_in(zipped.substr(0, zipped.size() / 2)).unclosed);
  for (std::size_t cut = 1; cut < 70; cut += 3) {
    const Recording recording = recording_in(text.substr(0, text.size() - cut));
    EXPECT_GE(recording.times_us.size(), 398);
    EXPECT_EQ(recording.best_us, 2000);
  }
}

TEST_F(ReplayCommand, ReadsWhatPythonAndOlderKernelTunersWrite) {
  const Recording recording = recording_in(R"({"cache": {
    "1": {"X": [1, 2], "time": 1e20}, "2": {"X": true, "GB/s": -Infinity, "time": NaN}, "3": {"X": "NaN", "time": 3}},
    "tune_params_keys": ["X"]})");
  EXPECT_THAT(recording.space.tunables()[0].values, testing::UnorderedElementsAre("[1,2]", "true", "NaN"));
  EXPECT_EQ(std::ranges::count_if(recording.times_us, [](const auto& trial) { return trial.second.has_value(); }), 1);
}

TEST_F(ReplayCommand, ReadsT4) {
  const Recording recording = recording_in(R"({"schema_version": "1.0.0", "results": [
    {"configuration": {"X": 1}, "invalidity": "correct",
     "measurements": [{"name": "GFLOP/s", "value": 1, "unit": ""}, {"name": "time", "value": 3, "unit": "ms"}]},
    {"configuration": {"X": 2}, "invalidity": "correct", "measurements": [{"name": "time", "value": 2, "unit": "s"}]},
    {"configuration": {"X": 3}, "invalidity": "correctness", "measurements": [{"name": "time", "value": 1}]},
    {"configuration": {"X": 4}, "invalidity": "constraints"}]})");
  EXPECT_EQ(recording.times_us, (decltype(recording.times_us){{{0}, 3e3}, {{1}, 2e6}, {{2}, std::nullopt}}));
}

TEST_F(ReplayCommand, ReadsTheKernelWithMostTrialsInARunThatTunedTypes) {
  write("k.cpp",
        scale_kernel({"tune T = double, unsigned char, short", "require T != short"}, "if (sizeof(T) > 1) y[0] += 1"));
  json_of({"optimize", "scale", "plain.cpp", "k.cpp", "--strategy", "surrogate"});
  json space = json_of({"replay", "run:1"})["spaces"][0];
  EXPECT_EQ(space["points"], 2);
  EXPECT_EQ(space["searches"][0]["params"], json({{"T", "unsigned char"}}));
}

TEST_F(ReplayCommand, SaysWhatIsWrongWithAFile) {
  std::string damaged = gzipped(closed_cache());
  damaged[damaged.size() - 6] ^= 1;
  const std::vector<Refused> cases = {
      {"", "file: is empty"},
      {"x,time\n1,2", "file:1: is not one JSON object"},
      {"{}{}", "is not one JSON object"},
      {R"({"a": 1})", "neither `cache` nor `results`"},
      {R"({"cache": {}})", "tune_params_keys"},
      {R"({"cache" {}})", "not valid JSON"},
      {"{\"a\": " + std::string(100, '['), "nests over 64 deep"},
      {cache_of(""), "has no time in its 0 trials"},
      {cache_of(R"("1": {"X": 1, "time": "InvalidConfig"})"), "has no time in its 1 trial"},
      {cache_of("\n\"1\": {\"time\": 1}"), "file:2: this trial has no value for 'X'"},
      {cache_of(R"("1": {"X": 1, "time": -1})"), "not a positive number"},
      {cache_of(R"("1": {"X": 1 "time": 1})"), "not a valid JSON object"},
      {cache_of(R"("1": 5)"), "must be a JSON object"},
      {R"({"results": [{"configuration": {"X": 1}, "measurements": []}]})", "no measurement named 'time'"},
      {R"({"results": [{}]})", "no `configuration`"},
      {damaged, "damaged gzip"}};
  for (const Refused& refused : cases)
    EXPECT_THAT(refusal_of([&] { recording_in(refused.input); }), HasSubstr(refused.message));
}

TEST_F(ReplayCommand, ReadsOrRefusesAnyDamagedFile) {
  const std::string cache = cache_of(R"("1": {"X": 1, "time": 4, "times": [4]}, "2": {"X": "a", "time": "Failed"})");
  const std::string t4 =
      R"({"results": [{"configuration": {"X": 1}, "measurements": [{"name": "time", "value": 3}]}]})";
  Random random(1);
  for (int round = 0; round < 500; ++round) {
    refusal_of([&] { EXPECT_GT(recording_in(mutated(round % 2 == 0 ? cache : t4, random)).best_us, 0); });
  }
}

TEST_F(ReplayCommand, BadNamesAreStatus2) {
  const std::vector<Refused> cases = {{"absent.json", "absent.json: cannot be read"},
                                      {"scale", "scale: cannot be read"},
                                      {"run:7", "run:7: the store has no trials"},
                                      {"run:last", "goes by its number"}};
  for (const Refused& refused : cases)
    EXPECT_THAT(json_of({"replay", refused.input}, 2)["error"].get<std::string>(), HasSubstr(refused.message));
}

}  // namespace
}  // namespace hone
