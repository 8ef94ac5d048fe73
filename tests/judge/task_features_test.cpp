// What a task can ask of the judge beyond a plain reference.
#include "judge/scale_verdicts.hpp"

namespace hone {
namespace {

using testing::HasSubstr;
using testing::Not;

using TaskFeatures = VerdictsOnEachDevice;
ON_EACH_DEVICE(TaskFeatures);

TEST_P(TaskFeatures, GenerateMakesInputsWithStructure) {
  expect({"check", "segment_sum"}, {{"plain"}, {"never_empty", "wrong", {"but should be 0"}}});
}

TEST_P(TaskFeatures, AReferenceLoopsReadsFourBitsAndGetsAParallelGeneratesInputs) {
  expect({"check", "horner", "--quick"}, {{"plain"}, {"unsigned_digits", "wrong"}});
}

TEST_F(Verdicts, TheLimitCountsTheSumsOfTheTimedInputs) {
  amend_task("horner", "bytes = \"1000 * sum(lengths) * sizeof(T)\"");
  const Judged judged = expect({"bench", "horner"}, {{"plain"}});
  const nlohmann::json timing = judged.results.at("plain").at("timings").at(0);
  // generate.cpp gives the 10 rows the lengths 0, 1, 2, 3, 4, 0, 1, 2, 3, 4.
  EXPECT_EQ(timing.at("bytes"), 1000 * 20 * 4);
  EXPECT_EQ(timing.at("bytes_vary"), true);
}

TEST_P(TaskFeatures, ACheckFunctionReplacesTheComparisonAndGivesTheReason) {
  const Judged judged = expect({"check", "argmax"}, {{"last_of_equals"},
                                                     {"ignores_sign", "wrong", {"a larger element exists"}},
                                                     {"counts_from_one", "wrong", {"best is out of range", "n=1 "}}});
  EXPECT_THAT(judged.text("last_of_equals", "checked"), HasSubstr("check function"));
}

TEST_P(TaskFeatures, IndicesSpanTheirRangeAndZeroedOutputsStartAsZeros) {
  expect({"check", "histogram"},
         {{"plain"}, {"no_last_bin", "wrong", {"is 0 but should be"}}, {"power_of_two", "wrong", {"bins=5"}}});
}

TEST_P(TaskFeatures, StagesOfAReferenceRunInOrderAndScratchStartsAsGarbage) {
  EXPECT_EQ(expect({"check", "center"}, {{"plain"}, {"dirty_scratch", "wrong"}}).ran.json().at("warnings"),
            nlohmann::json::array());
}

TEST_P(TaskFeatures, AnOrdinaryKernelCanBeTheReference) {
  workspace.add_fixture("matvec");
  workspace.write("matvec/task.toml",
                  replace_all(workspace.read("matvec/task.toml"), "reference.cpp", "backwards" + ending));
  const Judged judged = expect(
      {"check", "matvec"}, {{"in_lanes"}, {"backwards"}, {"drops_last", "wrong", {"it differs from ", "backwards"}}});
  EXPECT_THAT(judged.text("drops_last", "reason"), Not(HasSubstr("should be")));
  EXPECT_THAT(judged.text("backwards", "checked"), HasSubstr("compared only with itself"));
  EXPECT_THAT(judged.text("in_lanes", "checked"), Not(HasSubstr("itself")));
}

TEST_F(ScaleVerdicts, AnInputRuleReplacesEveryDistribution) {
  write_kernel("trusts_range", "x[i] >= 0.5f && x[i] <= 1.5f ? a * x[i] : 0");
  expect({"check", "scale"}, {{"trusts_range", "wrong"}});
  amend_task("scale", "", "[inputs]\nx = \"uniform(0.5, 1.5)\"");
  expect({"check", "scale"}, {{"trusts_range"}});
}

TEST_F(ScaleVerdicts, BitsThatVaryAreReportedAndRefusedOnlyIfTheTaskIsDeterministic) {
  write_kernel("wobbles", "a * x[i] * (runs % 2 == 0 ? 1 : 1 + 0x1p-23f)");
  EXPECT_EQ(expect({"check", "scale"}, {{"wobbles"}}).text("wobbles", "repeatable"), "false");
  amend_task("scale", "deterministic = true");
  const Judged judged = expect({"check", "scale"}, {{"wobbles", "violation", {"different bits"}}, {"plain"}});
  EXPECT_EQ(judged.text("plain", "repeatable"), "true");
}

TEST_F(ScaleVerdicts, AFixedToleranceReplacesTheDerivedOneAndTheVerdictSaysSo) {
  write_kernel("slightly_off", "a * x[i] * 1.001f");
  write_kernel("far_off", "a * x[i] * 1.1f");
  expect({"check", "scale"}, {{"slightly_off", "wrong"}});
  amend_task("scale", "", "[tolerance]\nrtol = 0.01\natol = 0");
  const Judged judged = expect({"check", "scale"}, {{"slightly_off"}, {"far_off", "wrong"}});
  EXPECT_THAT(judged.text("slightly_off", "checked"), HasSubstr("own tolerance (rtol 0.01"));
}

TEST_F(ScaleVerdicts, ADistributionOnWhichTheReferenceOverflowsIsNamed) {
  write_reference("y[i] = exp(x[i]);");
  write_kernel("exponential", "__builtin_expf(x[i])");
  const std::string dropped = expect({"check", "scale"}, {{"exponential"}}).text("exponential", "not_checked");
  EXPECT_THAT(dropped, HasSubstr("normal + 100"));
  EXPECT_THAT(dropped, HasSubstr("results that overflow"));
  EXPECT_THAT(dropped, Not(HasSubstr("uniform")));
}

TEST_F(ScaleVerdicts, TheBoundHoldsNearBothEndsOfTheRangeOfF32) {
  const std::string task = workspace.read("scale/task.toml");
  write_kernel("slightly_off", "a * x[i] * 1.001f");
  write_kernel("rounds_twice", "a * (x[i] / 3) * 3");
  for (const std::string factor : {"1e30", "1e-28"}) {
    SCOPED_TRACE(factor);
    workspace.write("scale/task.toml", replace_all(task, "a = 1.5", "a = " + factor));
    expect({"check", "scale"}, {{"rounds_twice"}, {"slightly_off", "wrong"}});
  }
}

TEST_F(ScaleVerdicts, TheBoundHoldsWhereTheSensitivityPassesTheRangeOfF32) {
  write_reference("y[i] = exp(x[i]);");
  amend_task("scale", "", "[inputs]\nx = \"uniform(85, 88)\"");
  write_kernel("exponential", "__builtin_expf(x[i])");
  write_kernel("halved", "__builtin_expf(x[i]) / 2");
  expect({"check", "scale"}, {{"exponential"}, {"halved", "wrong"}});
}

TEST_F(ScaleVerdicts, ASoundTaskIsNotCalledWeak) { EXPECT_THAT(warnings_with("plain"), Not(HasSubstr("weak"))); }

TEST_F(ScaleVerdicts, WarnsWhenZerosWouldPass) {
  amend_task("scale", "", "[tolerance]\nrtol = 0\natol = 1000");
  EXPECT_THAT(warnings_with("plain"), HasSubstr("zeros would pass for 'y'"));
}

TEST_F(ScaleVerdicts, WarnsWhenAConstantWouldPass) {
  amend_task("scale", "", "[inputs]\nx = \"normal(100, 0.001)\"\n[tolerance]\nrtol = 0.01\natol = 0");
  EXPECT_THAT(warnings_with("plain"), HasSubstr("a constant would pass for 'y'"));
}

TEST_F(ScaleVerdicts, WarnsWhenACopyOfAnInputWouldPass) {
  write_reference("y[i] = fmax(x[i], real(0));");
  write_kernel("relu", "x[i] > 0 ? x[i] : 0");
  amend_task("scale", "", "[inputs]\nx = \"uniform(0, 1)\"");
  EXPECT_THAT(warnings_with("relu"), HasSubstr("a copy of 'x' would pass for 'y'"));
}

TEST_F(ScaleVerdicts, AReferenceThatLeavesAnElementUnwrittenIsTheTasksFault) {
  write_reference("if (i != 7) y[i] = a * x[i];");
  EXPECT_THAT(complaint(), HasSubstr("leaves 1 element of 'y' unwritten"));
}

TEST_F(ScaleVerdicts, AReferenceThatCrashesIsTheTasksFault) {
  write_reference("__builtin_trap();");
  EXPECT_THAT(complaint(), HasSubstr("reference"));
}

TEST_F(ScaleVerdicts, AnUndefinedTypeChoiceIsRefused) {
  workspace.add_fixture("matvec");
  const Ran ran = workspace.hone({"check", "matvec", "backwards.cpp", "--type", "T=i8", "--json"});
  EXPECT_EQ(ran.status, 2) << ran;
  EXPECT_THAT(ran.json().value("error", ""), HasSubstr("bf16"));
}

TEST_F(ScaleVerdicts, OneBenchOverAHundredKernelsOfWhichHalfFailGivesAHundredVerdicts) {
  SKIP_UNLESS_SLOW();
  std::vector<Expected> table;
  const auto add = [&](const std::string& value, const std::string& verdict) {
    table.push_back({"kernel" + std::to_string(table.size()), verdict});
    write_kernel(table.back().kernel, value);
  };
  for (int pair = 0; pair < 50; ++pair) {
    add("a * x[i]", "pass");
    if (pair % 25 == 5) {
      add("[] { for (volatile bool on = true; on;) {} return 0; }()", "timeout");
    } else if (pair % 2 == 0) {
      add(pair % 4 == 0 ? "(__builtin_trap(), 0)" : "x[i + (1L << 40)]", "crash");
    } else {
      add("nonsense", "build_error");
    }
  }
  const Judged judged = expect({"bench", "scale", "--timeout", "1"}, table);
  ASSERT_EQ(judged.results.size(), 100);
  for (const Expected& row : table)
    EXPECT_EQ(judged.results.at(row.kernel).at("speedup").is_object(), row.verdict == "pass") << row.kernel;
}

}  // namespace
}  // namespace hone
