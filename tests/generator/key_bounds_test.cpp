// However a mask is spelled, attention visits only the keys that it leaves.
#include "generator/generate.hpp"
#include "support/workspace.hpp"

namespace hone {
namespace {

class KeyRanges : public testing::Test, public Workspace {
 protected:
  /// The kernel's range of keys for query `i`, with " masked" if its score still has a mask. `dot` is the product.
  std::string span_for(const std::string& score) const {
    write("t/formula.txt", "dot[i < n, j < n] = sum(d: q[i, d] * u[j, d])\ns[i < n, j < n] = " +
                               replace_all(score, "dot", "dot[i, j]") + R"(
top[i < n] = max(j < n: s[i, j])
total[i < n] = sum(j < n: exp(s[i, j] - top[i]))
y[i, d] = sum(j: exp(s[i, j] - top[i]) / total[i] * v[j, d]))");
    write("t/task.toml", R"(formula = "formula.txt"
precision = "bf16"
args = ["out bf16 y[n, 64]", "in bf16 q[n, 64]", "in bf16 u[n, 64]", "in bf16 v[n, 64]", "in bool seen[n]"]
[axes]
n = { min = 1, max = 4096 }
[[shapes]]
n = 4096
)");
    const TaskRef task = load_task(path("t/task.toml"));
    const std::vector<GeneratedKernel> kernels =
        generate_kernels(*task, {Language::cuda, "sm_90", 132, task->targets[0].shape});
    const std::string source = std::ranges::find(kernels, "attention.cu", &GeneratedKernel::file)->source;
    const std::size_t start = source.find('{', source.find("KeySpan")) + 1;
    return replace_all(source.substr(start, source.find('}', start) - start), "math::", "") +
           (source.find("INFINITY") != std::string::npos ? " masked" : "");
  }
};

TEST_F(KeyRanges, AreFoundInEverySpellingOfAWindow) {
  for (const std::string hidden : {"j > i || i - j >= 64", "(j > i) | (i - j >= 64)", "!((j <= i) & (i - j < 64))",
                                   "!((j <= i) * (i - j < 64))", "(i - j < 64 ? (j <= i ? 1.0 : 0) : 0) == 0",
                                   "(j > i ? 1.0 : i - j >= 64 ? 2.0 : 0) > 0.5", "max(j - i - 1, i - j - 64) >= 0"}) {
    EXPECT_THAT(span_for(hidden + " ? -inf : dot"),
                testing::AnyOf("maximum(0, i - 63), i + 1", "maximum(i - 63, 0), i + 1"))
        << hidden;
  }
}

TEST_F(KeyRanges, AreFoundBehindAPositiveScaleOnly) {
  EXPECT_EQ(span_for("(j > i ? -inf : dot) / 8"), "0, i + 1");
  EXPECT_EQ(span_for("(j > i ? -inf : dot) * -0.125"), "0, n masked");
}

TEST_F(KeyRanges, ReplaceAFiniteMaskOnlyIfEachQuerySeesItself) {
  EXPECT_EQ(span_for("j > i || i - j >= 64 ? -3e38 : dot"), "maximum(0, i - 63), i + 1");
  EXPECT_EQ(span_for("j >= i || i - j >= 64 ? -3e38 : dot"), "0, n");
}

TEST_F(KeyRanges, LeaveTheMaskWhereTheyOnlyEncloseIt) {
  EXPECT_EQ(span_for("(j <= i) & seen[j] ? dot : -inf"), "0, i + 1 masked");
  EXPECT_EQ(span_for("j <= i || j < 9 ? dot : -inf"), "0, minimum(n, maximum(i + 1, 9)) masked");
  EXPECT_EQ(span_for("j <= i || seen[j] ? dot : -inf"), "0, n masked");
}

}  // namespace
}  // namespace hone
