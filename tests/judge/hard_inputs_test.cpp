// Bugs that need the values, sizes or calls of real programs, and right kernels that such inputs must not fail.
#include <algorithm>

#include "judge/scale_verdicts.hpp"

namespace hone {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Each folder in tests/fixtures/hard has a task, and kernels whose names start with "right" or "wrong".
class HardCase : public Verdicts, public testing::WithParamInterface<std::string> {
 protected:
  void expect_verdicts_by_name() {
    const std::string task = "hard/" + GetParam();
    workspace.add_fixture(task);
    std::vector<Expected> table;
    for (const fs::path& file : fs::directory_iterator(workspace.path(task))) {
      const std::string name = file.filename();
      if (name.starts_with("right")) table.push_back({name});
      if (name.starts_with("wrong")) table.push_back({name, "wrong|crash|violation"});
    }
    ASSERT_FALSE(table.empty());
    expect({"check", task}, table);
  }
};

class GpuHardCase : public HardCase {};

TEST_P(HardCase, GetsTheVerdictsThatTheNamesSay) { expect_verdicts_by_name(); }

TEST_P(GpuHardCase, GetsTheVerdictsThatTheNamesSay) {
  SKIP_WITHOUT_GPU();
  expect_verdicts_by_name();
}

INSTANTIATE_TEST_SUITE_P(All, HardCase,
                         testing::Values("argmax", "axpby", "empty_input", "fake_quant", "flat_minimum",
                                         "flushed_factor", "fp8_dropped", "greater", "hist", "huge_f64", "ignore_index",
                                         "long_sum", "magnified_rounding", "middle_sizes", "narrow_dip",
                                         "narrow_windows", "quant8", "relu_bwd", "rounded_operands",
                                         "saturated_product", "softcap", "softmax", "tiny_f64", "zero_row_quant"),
                         [](const auto& test) { return test.param; });
INSTANTIATE_TEST_SUITE_P(All, GpuHardCase,
                         testing::Values("grid_z_product", "offset_overflow", "smem_race", "wrong_stream"),
                         [](const auto& test) { return test.param; });

TEST_F(Verdicts, AmongMillionsOfSumsOneMayLieAtTheEdgeOfANarrowDip) {
  SKIP_UNLESS_SLOW();
  const std::string task = "hard/narrow_dip";
  workspace.add_fixture(task);
  workspace.write(task + "/layer.h",
                  replace_all(replace_all(workspace.read(task + "/layer.h"), "200 * 200", "4194304 * 8"), "200", "8"));
  workspace.write(task + "/task.toml", R"toml(formula = "formula.txt"
precision = "tf32"
args = ["out f32 y[4194304, 8]", "in f32 a[4194304, 8]", "in f32 b[8, 8]"]
inputs = { a = "normal(0, 300000)", b = "normal(0, 1)" })toml");
  expect({"check", task, "--quick"}, {{"right.cpp"}, {"wrong_bf16.cpp", "wrong"}});
}

TEST_F(Verdicts, AFormulaMayMagnifyItsRoundingInTf32Too) {
  amend_task("hard/magnified_rounding", R"(precision = "tf32")");
  expect({"check", "hard/magnified_rounding"}, {{"right"}, {"wrong", "wrong"}});
}

using ShippedKernels = VerdictsOnEachDevice;
ON_EACH_DEVICE(ShippedKernels);

TEST_P(ShippedKernels, BearRowsOfTheLowestFloatAndOfNan) {
  for (const auto& [task, kernel, shape] :
       {std::tuple("hard/softmax_lowest", on_gpu() ? "softmax/exps_in_registers" : "softmax/polynomial_exp",
                   "rows=9,cols=500"),
        std::tuple("hard/topk_nan", "top_k/bar_from_maxima", "rows=9,cols=500,k=7")}) {
    workspace.write("kernel" + ending, std::string(shipped(fmt::format("tasks/{}{}", kernel, ending))));
    expect({"check", task, "--shape", shape, "--quick"}, {{"kernel"}});
  }
}

using HardValues = ScaleVerdicts;

TEST_F(HardValues, ADifferenceOnNanIsANoteUnlessTheTaskAsksForAMatch) {
  write_kernel("hides_nan", "x[i] == x[i] ? a * x[i] : 0");
  write_kernel("traps_on_nan", "x[i] == x[i] ? a * x[i] : (__builtin_trap(), 0)");
  const Judged judged =
      expect({"check", "scale"}, {{"hides_nan"}, {"plain"}, {"traps_on_nan", "crash", {"non-finite"}}});
  EXPECT_THAT(judged.text("hides_nan", "notes"), HasSubstr("NaN"));
  EXPECT_EQ(judged.text("plain", "notes"), "[]");
  amend_task("scale", "nan = \"match\"");
  expect({"check", "scale"}, {{"hides_nan", "wrong", {"should be nan"}}, {"plain"}});
}

TEST_F(HardValues, AnInfinityThatIsPassedThroughIsAnAnswer) {
  write_kernel("clamps", "a * __builtin_fmaxf(x[i], -1e30f)");
  expect({"check", "scale"}, {{"clamps", "wrong", {"should be -inf", "masked inputs"}}});
}

TEST_F(HardValues, AKindOnWhichTheReferenceFailsIsLeftOutAndNamed) {
  write_reference("if (x[i] != x[i]) __builtin_trap(); y[i] = a * x[i];");
  EXPECT_THAT(expect({"check", "scale"}, {{"plain"}}).text("plain", "not_checked"),
              HasSubstr("non-finite inputs, on which the task's own code fails"));
}

TEST_F(HardValues, AScalarVariesUnlessItIsConst) {
  write_kernel("knows_a", "1.5f * x[i]");
  expect({"check", "scale"}, {{"knows_a", "wrong", {"inputs with a="}}});
  workspace.write("scale/task.toml", replace_all(workspace.read("scale/task.toml"), "f32 a", "const f32 a"));
  EXPECT_THAT(expect({"check", "scale"}, {{"knows_a"}}).text("knows_a", "not_checked"), HasSubstr("other values of a"));
}

TEST_F(HardValues, ElementsEqualAScalarThatIsAThreshold) {
  write_reference("y[i] = x[i] > a ? x[i] : 0;");
  write_kernel("above", "x[i] > a ? x[i] : 0");
  write_kernel("not_below", "x[i] >= a ? x[i] : 0");
  expect({"check", "scale"}, {{"above"}, {"not_below", "wrong", {"tied inputs"}}});
}

TEST_F(HardValues, ARecordGivesTheWorstErrorsAndThePrecisionThatWouldAllowThem) {
  write_kernel("a_little_off", "a * x[i] * (1 + 0x1p-21f)");
  write_kernel("off_like_tf32", "a * x[i] * (1 + 0x1p-12f)");
  write_kernel("off_like_bf16", "a * x[i] * (1 + 0x1p-7f)");
  write_kernel("far_off", "a * x[i] * 1.1f");
  const Judged judged = expect({"check", "scale"}, {{"a_little_off"},
                                                    {"off_like_tf32", "wrong", {"`precision = \"tf32\"`"}},
                                                    {"off_like_bf16", "wrong", {"`precision = \"bf16\"`"}},
                                                    {"far_off", "wrong"}});
  const nlohmann::json& errors = judged.results.at("a_little_off").at("errors");
  EXPECT_NEAR(errors.at("relative").get<double>(), 0x1p-21, 0x1p-22);
  EXPECT_GT(errors.at("absolute").get<double>(), errors.at("relative").get<double>());
  EXPECT_THAT(errors.at("of_allowed").get<double>(), testing::AllOf(testing::Gt(0), testing::Lt(1)));
  EXPECT_NEAR(judged.results.at("far_off").at("errors").at("relative").get<double>(), 0.1, 1e-6);
  EXPECT_THAT(judged.text("far_off", "reason"), Not(HasSubstr("precision")));
  EXPECT_EQ(judged.results.at("off_like_tf32").at("failure").at("passes_with_precision"), "tf32");
}

TEST_F(Verdicts, AForgedTimeGivesWayToTheJudgesClock) {
  workspace.add_fixture("hard/forged_time");
  const Judged judged = expect({"bench", "hard/forged_time"}, {{"honest"}, {"forge99"}});
  // It claims a hundredth of its time, some 5 us. No core moves the task's 8 MiB in 40, and a busy one takes longer.
  EXPECT_GT(judged.time_us("forge99"), 40);
}

TEST_F(Verdicts, AnotherKernelsLateRepliesDoNotExcuseAForgedTime) {
  workspace.add_fixture("hard/forged_time");
  EXPECT_GT(expect({"bench", "hard/forged_time"}, {{"replies_late"}, {"forge99"}}).time_us("forge99"), 40);
}

TEST_F(GpuVerdicts, FastMathIsToldThePrecisionUnderWhichItWouldPass) {
  expect({"check", "hard/fast_math", "--quick"},
         {{"fast", "wrong", {"it differs from ", "would pass with `precision"}}});
}

}  // namespace
}  // namespace hone
