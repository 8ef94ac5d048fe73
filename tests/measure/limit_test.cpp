#include "measure/limit.hpp"

#include "backend/backend.hpp"
#include "support/workspace.hpp"

namespace hone {
namespace {

/// A GPU whose ceilings are all on file already, so that nothing is measured.
class Limits : public testing::Test {
 protected:
  Limit limit(const std::string& type, const std::string& keys, std::int64_t n, bool warm = false) {
    workspace_.write("t/check.cpp", "const char* check() { return nullptr; }");
    workspace_.write("t/task.toml",
                     fmt::format("check = 'check.cpp'\n{1}\nargs = ['out {0} y[n]', 'in {0} x[n]']\n[axes]\nn = {2}",
                                 type, keys, n));
    const std::map<std::string, double> rates = {
        {"copy", 1e12}, {"cache", 4e12}, {"f64", 1e12}, {"f64_tensor", 2e12}, {"f32", 1e13},
        {"tf32", 5e13}, {"bf16", 1e14},  {"fp8", 2e14}, {"launch", 1e6},      {"short_copy", short_copy_rate}};
    for (const auto& [name, rate] : rates)
      write_cache_file(workspace_.path("ceilings/card") / name, std::to_string(rate));
    Builders builders(workspace_.path(), {});
    DeviceSession session({.backend = "cuda", .is_gpu = true, .cache_bytes = 100'000'000, .fingerprint = "card"},
                          builders, {});
    Ceilings ceilings(session, workspace_.path(), [] { return false; });
    return limit_of(*load_task(workspace_.path("t/task.toml")), {{"n", n}}, warm, ceilings);
  }

  Workspace workspace_;
  double short_copy_rate = 1e12;
};

MATCHER_P2(IsLimit, ceiling, time_us, "") {
  *result_listener << arg.ceiling << " " << arg.time_us;
  return arg.ceiling == ceiling && std::abs(arg.time_us - time_us) < 1e-6;
}

TEST_F(Limits, TheLargestOfBytesOperationsAndTheShortestKernelBinds) {
  EXPECT_THAT(limit("f32", "flops = 'n'", 10), IsLimit("launch", 1));
  EXPECT_THAT(limit("f32", "flops = 'n'", 1'000'000), IsLimit("copy", 8));
  EXPECT_THAT(limit("f32", "flops = '1000 * n'", 1'000'000), IsLimit("f32", 100));
}

TEST_F(Limits, AStreamPaysOnceForWhatAShortCopyLacksOfTheFullSpeed) {
  short_copy_rate = 0.8e12;
  EXPECT_THAT(limit("f32", "", 1'000'000), IsLimit("copy", 10));
  EXPECT_THAT(limit("f32", "", 100'000'000), IsLimit("copy", 800 + 0.25e-6 * kShortCopyBytes));
}

TEST_F(Limits, TheRateIsThatOfTheNarrowerOfTheInputsAndThePrecision) {
  const std::string work = "flops = '1000 * n'";
  EXPECT_THAT(limit("f64", work, 1'000'000), IsLimit("f64_tensor", 500));
  EXPECT_THAT(limit("f32", work + "\nprecision = 'tf32'", 1'000'000), IsLimit("tf32", 20));
  EXPECT_THAT(limit("f32", work + "\nprecision = 'bf16'", 1'000'000), IsLimit("bf16", 10));
  EXPECT_THAT(limit("f16", work, 1'000'000), IsLimit("bf16", 10));
  EXPECT_THAT(limit("e4m3", work, 1'000'000), IsLimit("fp8", 5));
}

TEST_F(Limits, OnlyAMatrixProductInF32GetsAThirdOfTheTensorCoresRate) {
  const std::string keys = "flops = '1000 * n'\nformula = 'f.txt'";
  workspace_.write("t/f.txt", "y[i] = sum(k < 500: x[(i + k) % n] * x[k % n])");
  EXPECT_THAT(limit("f32", keys, 1'000'000), IsLimit("f32", 100));
  workspace_.write("t/f.txt",
                   "p[i < n, j < 2] = sum(k < 500: x[(i + k) % n] * x[(j + k) % n])\ny[i] = max(j: p[i, j])");
  EXPECT_THAT(limit("f32", keys, 1'000'000), IsLimit("bf16", 30));
}

TEST_F(Limits, WarmDataThatFitsIsHeldToTheCachesBandwidth) {
  EXPECT_THAT(limit("f32", "", 10'000'000, true), IsLimit("cache", 20));
  EXPECT_THAT(limit("f32", "", 20'000'000, true), IsLimit("copy", 160));
}

TEST(Limit, OfWorkInPlaceOnACpuIsThatOfAnUpdate) {
  const Ran ran = Workspace().hone({"bench", "saxpy", "several_streams.cpp", "--shape", "n=100000", "--json"});
  ASSERT_EQ(ran.status, 0) << ran;
  EXPECT_EQ(ran.json()["results"][0]["timings"][0]["limited_by"], "update");
}

TEST(Ceiling, FromABusyDeviceIsKeptOnlyUntilItIsIdle) {
  const Workspace workspace;
  Builders builders(workspace.path(), {});
  DeviceSession session(find_device("cpu"), builders, {});
  const auto rate = [&](bool busy) { return Ceilings(session, workspace.path(), [=] { return busy; }).rate("f32"); };
  const std::optional<double> doubtful = rate(true);
  EXPECT_EQ(rate(true), doubtful);
  const std::optional<double> sure = rate(false);
  EXPECT_NE(sure, doubtful);
  EXPECT_EQ(rate(false), sure);
  EXPECT_EQ(rate(true), sure);
}

TEST(SolScore, IsAHalfAtTheFastestBaselineAndOneAtTheLimit) {
  const auto taking = [](double time_us) {
    return Result{.timings = {{.time_us = {time_us}, .limit = Limit{.time_us = 10}}}};
  };
  const auto score = [&](double time_us, const std::vector<Result>& baselines) {
    Result result = taking(time_us);
    score_against_baselines(result, baselines);
    return result.timings[0].sol_score;
  };
  EXPECT_EQ(score(20, {taking(50), taking(20)}), 0.5);
  EXPECT_EQ(score(10, {taking(20)}), 1);
  EXPECT_EQ(score(40, {taking(20)}), 0.25);
  EXPECT_EQ(score(20, {}), std::nullopt);
  EXPECT_EQ(score(20, {taking(9)}), std::nullopt);
}

TEST(Limit, LabelsAWarmCacheAndFlagsATimeFarBelowTheLimit) {
  const Workspace workspace;
  workspace.add_fixture("scale");
  workspace.write("scale/task.toml", "bytes = '1e12'\n" + workspace.read("scale/task.toml"));
  const Ran ran = workspace.hone({"bench", "scale", "plain.cpp", "--warm", "--json"});
  ASSERT_EQ(ran.status, 0) << ran;
  EXPECT_EQ(ran.json()["results"][0]["timings"][0]["cache"], "warm");
  EXPECT_EQ(ran.json()["results"][0]["timings"][0]["limited_by"], "cache");
  EXPECT_THAT(ran.out, testing::HasSubstr("well below the limit at n=2000, so it was checked again"));
}

TEST(GpuEnergy, MeasuresEnergyThatImpliesAPlausiblePower) {
  SKIP_WITHOUT_GPU();
  const Ran ran =
      Workspace().hone({"bench", "rmsnorm", "plain.cu", "--shape", "rows=8192,cols=8192", "--energy", "--json"});
  ASSERT_EQ(ran.status, 0) << ran;
  const nlohmann::json timing = ran.json()["results"][0]["timings"][0];
  if (!timing.contains("joules")) GTEST_SKIP() << "this GPU has no energy counter";
  const double watts = timing["joules"].get<double>() / timing["time_us"].get<double>() * 1e6;
  EXPECT_THAT(watts, testing::AllOf(testing::Gt(10), testing::Lt(2000)));
}

}  // namespace
}  // namespace hone
