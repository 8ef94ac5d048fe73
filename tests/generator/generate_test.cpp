// The cuts that the generator finds, and the commands that use it.
#include "generator/generate.hpp"

#include "support/workspace.hpp"
#include "task/catalog.hpp"

namespace hone {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Generating : public testing::Test, public Workspace {
 protected:
  /// The task `t`, whose reference is the formula.
  TaskRef task_with(const std::string& outputs, const std::string& formula,
                    const std::string& shape = "rows = 4096\ncols = 4096") const {
    write("t/formula.txt", formula);
    write("t/task.toml", fmt::format(R"(formula = "formula.txt"
args = [{}, "in f32 x[rows, cols]", "in f32 w[cols]"]
[axes]
rows = {{ min = 1, max = 4096 }}
cols = {{ min = 2, max = 8192, step = 2 }}
[[shapes]]
{}
)",
                                     outputs, shape));
    return load_task(path("t/task.toml"));
  }

  static std::string cuda_kernel(const TaskRef& task, const std::string& file = "fused.cu") {
    const std::vector<GeneratedKernel> kernels =
        generate_kernels(*task, {Language::cuda, "sm_90", 132, task->targets[0].shape});
    const auto found = std::ranges::find(kernels, file, &GeneratedKernel::file);
    return found != kernels.end() ? found->source : "";
  }

  static std::size_t launches_in(const std::string& source) {
    return std::ranges::count_if(split(source, '\n'),
                                 [](const std::string& line) { return line.starts_with("// hone: launch"); });
  }

  static constexpr const char* kMatrix = R"("out f32 y[rows, cols]")";
};

TEST_F(Generating, AResidualSumAndItsNormAreOneLaunchThatReadsXOnce) {
  const std::string source =
      cuda_kernel(task_with(R"("out f32 h[rows, cols]", "out f32 y[rows, cols]")",
                            "h[r, c] = x[r, c] + w[c]\ny[r, c] = h[r, c] * rsqrt(mean(k: square(h[r, k])))"));
  EXPECT_EQ(launches_in(source), 1) << source;
  EXPECT_EQ(source.find("&x["), source.rfind("&x[")) << source;
}

TEST_F(Generating, AMatrixTimesANormalisedVectorIsOneLaunchOfOnePass) {
  const TaskRef task = task_with(
      R"("out f32 y[rows]")", "n[c < cols] = w[c] * rsqrt(mean(k: square(w[k])))\ny[r] = silu(sum(c: x[r, c] * n[c]))");
  const std::string source = cuda_kernel(task, "matvec.cu");
  EXPECT_EQ(launches_in(cuda_kernel(task)), 2);
  EXPECT_EQ(launches_in(source), 1) << source;
  EXPECT_EQ(source.find(".for_each("), source.rfind(".for_each(")) << source;
}

TEST_F(Generating, MatricesOfDifferentHeightsShareALaunchAndAreRightOnAGpu) {
  const TaskRef task = task_with(R"("out f32 q[48]", "out f32 k[16]", "in f32 wq[48, cols]", "in f32 wk[16, cols]")",
                                 "n[c < cols] = w[c] * rsqrt(mean(i: square(w[i])) + 1e-6)\n"
                                 "q[r] = sum(c: wq[r, c] * n[c])\nk[r] = sum(c: wk[r, c] * n[c])",
                                 "rows = 1\ncols = 4096");
  const std::string source = cuda_kernel(task, "bands.cu");
  EXPECT_EQ(launches_in(cuda_kernel(task, "matvec.cu")), 2);
  EXPECT_EQ(launches_in(source), 1) << source;
  if (!gpu_absence().empty()) return;
  write("bands.cu", source);
  const Ran ran = hone({"check", "t", "bands.cu", "--quick"});
  EXPECT_EQ(ran.status, 0) << ran;
}

TEST_F(Generating, AKernelForShortRowsHasEnoughLanesForTheSumOfTheLongest) {
  const auto kernel_for = [&](const std::string& reducer) {
    const TaskRef task =
        task_with(R"("out f32 y[rows]")", "y[r] = " + reducer + "(c: x[r, c])", "rows = 4096\ncols = 2");
    return cuda_kernel(task);
  };
  EXPECT_THAT(kernel_for("sum"), HasSubstr("LANES = 4, 8, 16"));
  EXPECT_THAT(kernel_for("max"), HasSubstr("LANES = 1, 2, 4"));
}

TEST_F(Generating, AnExponentialBehindAnArgminKeepsItsSubnormalResults) {
  const std::string source = cuda_kernel(task_with(R"("out f32 y[rows]")", "y[r] = argmin(c: exp(x[r, c]))"));
  EXPECT_THAT(source, HasSubstr("::exp("));
  EXPECT_THAT(source, Not(HasSubstr("math::exp(")));
}

TEST_F(Generating, TheHalvesOfAConcatenationShareAThreadAndNeedNoClamp) {
  const std::string source =
      cuda_kernel(task_with(kMatrix, "y[r, c] = c < cols / 2 ? -x[r, c + cols / 2] : x[r, c - cols / 2]"));
  EXPECT_EQ(launches_in(source), 1) << source;
  EXPECT_THAT(source, Not(HasSubstr("clamp_index")));
}

TEST_F(Generating, UnequalPiecesAreReadAsVectorsInOnePass) {
  const std::string source = cuda_kernel(
      task_with(kMatrix, "y[r, c] = c < cols / 4 ? -x[r, c + cols / 2] : x[r, c - cdiv(cols, 4)]"), "joined.cu");
  EXPECT_EQ(launches_in(source), 1) << source;
  EXPECT_THAT(source, Not(HasSubstr("clamp_index")));
}

TEST_F(Generating, ANormWhoseRowsAreThenMovedIsOneLaunch) {
  const std::string source = cuda_kernel(
      task_with(kMatrix, "n[r < rows, c < cols] = x[r, c] - mean(k: x[r, k])\ny[r, c] = n[(r + 3) % rows, c]"));
  EXPECT_EQ(launches_in(source), 1) << source;
  EXPECT_EQ(source.find("&x["), source.rfind("&x[")) << source;
}

TEST_F(Generating, ReadsThatSkipRepeatOrLeaveTheirRowComeFromVectors) {
  for (const auto& [formula, read] : {std::pair("x[r, i64(c * 0.5)]", "from_vector<(WIDTH + 1) / 2>"),
                                      std::pair("x[r, cols - 1 - c]", "from_vector<WIDTH>"),
                                      std::pair("2 * c < cols ? x[r, 2 * c] : 0", "from_row<WIDTH>"),
                                      std::pair("sum(k < 3: c >= k ? x[r, c - k] : 0)", "from_row<WIDTH>")}) {
    const std::string source = cuda_kernel(task_with(kMatrix, fmt::format("y[r, c] = {}", formula)), "fused.cu");
    EXPECT_THAT(source, HasSubstr(read));
  }
}

TEST_F(Generating, AReadThatOnlyTheInteriorMayMakeStaysBehindItsTest) {
  const std::string source = cuda_kernel(task_with(
      kMatrix, "y[r, c] = (c >= 1 ? w[c - 1] : 0) * sum(k < 3: r >= k ? x[r - k, c] : 0)", "rows = 64\ncols = 4094"));
  EXPECT_GT(source.find("w[c - 1]"), source.find("if (INTERIOR")) << source;
  EXPECT_THAT(source, HasSubstr("w[c - 1]"));
}

TEST_F(Generating, ASumDownTheColumnsTakesVectorsOnlyWhereTheTargetIsAligned) {
  const auto kernel_at = [&](const std::string& cols) {
    return cuda_kernel(task_with(R"("out f32 y[cols]")", "y[c] = sum(r: x[r, c])", "rows = 64\ncols = " + cols));
  };
  EXPECT_THAT(kernel_at("4096"), HasSubstr("make_rows<WIDTH"));
  EXPECT_THAT(kernel_at("4094"), HasSubstr("make_row<1"));
}

TEST_F(Generating, TheTargetsInnerSizesAreConstantsButItsRowsAreNot) {
  const std::string source = cuda_kernel(task_with(kMatrix, "y[r, c] = x[r, c] * w[c]", "rows = 4096\ncols = 768"));
  EXPECT_THAT(source, HasSubstr("define KNOWN_SIZES = cols == 768\n"));
  EXPECT_THAT(source, HasSubstr("if (KNOWN_SIZES) cols = 768;"));
}

TEST_F(Generating, AWholeTensorsVarianceIsFoundInOnePassOverItsChunks) {
  const std::string source =
      cuda_kernel(task_with(R"("out f32 y[1]")", "m = mean(r, c: x[r, c])\ny = mean(r, c: square(x[r, c] - m))"));
  EXPECT_EQ(launches_in(source), 2) << source;
  EXPECT_EQ(source.find("&x["), source.rfind("&x[")) << source;
}

TEST_F(Generating, ASumDownTheColumnsSharesTheRowsRead) {
  const std::string source = cuda_kernel(
      task_with(R"("out f32 y[cols]")", "m[r] = max(c: x[r, c])\ny[c] = sum(r: x[r, c] / m[r])"), "persistent.cu");
  EXPECT_EQ(launches_in(source), 2) << source;
  EXPECT_EQ(source.find("(at, &x["), source.rfind("(at, &x[")) << source;
}

TEST_F(Generating, AScanThatIsReadBackwardsIsOneLaunch) {
  const std::string source =
      cuda_kernel(task_with(kMatrix, "s[r, c < cols] = sum(k <= c: x[r, cols - 1 - k])\ny[r, c] = s[r, cols - 1 - c]"));
  EXPECT_EQ(launches_in(source), 1) << source;
  EXPECT_THAT(source, HasSubstr("Direction::backward"));
}

TEST_F(Generating, AScanOfOneLongRowIsOneLaunchThatReadsXOnce) {
  const std::string source = cuda_kernel(load_task(find_task_file("prefix_sum", path("cache"))), "look_back.cu");
  EXPECT_EQ(launches_in(source), 1) << source;
  EXPECT_EQ(source.find("(at, &x["), source.rfind("(at, &x[")) << source;
}

TEST_F(Generating, AFiniteMaskSkipsKeysOnlyIfEachQuerySeesItsOwn) {
  write("t/task.toml", R"(formula = "f.txt"
precision = "bf16"
args = ["out bf16 y[n, 64]", "in bf16 q[n, 64]", "in bf16 k[n, 64]", "in bf16 v[n, 64]"]
axes.n = { min = 1, max = 512 }
shapes = [{ n = 512 }])");
  const auto attention_with = [&](const std::string& mask) {
    write("t/f.txt", fmt::format("s[i < n, j < n] = sum(d: q[i, d] * k[j, d]) + ({} : 0)\n", mask) +
                         "e[i < n, j < n] = exp(s[i, j] - max(l < n: s[i, l]))\n"
                         "y[i, d] = sum(j: e[i, j] / sum(l < n: e[i, l]) * v[j, d])");
    return cuda_kernel(load_task(path("t/task.toml")), "attention.cu");
  };
  EXPECT_THAT(attention_with("j > i ? -3e38"), HasSubstr("KeySpan{0, i + 1}"));
  EXPECT_THAT(attention_with("j >= i ? -inf"), HasSubstr("KeySpan{0, i}"));
  for (const char* mask : {"j >= i ? -3e38", "j > i ? -1e4", "j > n - i ? -inf"})
    EXPECT_THAT(attention_with(mask), HasSubstr("KeySpan{0, n}")) << mask;
}

TEST_F(Generating, AScanLosesNoSmallTermsToALargeSum) {
  write("t/task.toml",
        "formula = 'f.txt'\nargs = ['out f32 y[n]', 'in f32 x[n]', 'i32 n']\naxes.n = [300000]\n"
        "shapes = [{ n = 300000 }]\ninputs.x = 'uniform(0, 1)'\ntolerance = { rtol = 5e-6, atol = 0 }\n");
  write("t/f.txt", "y[i] = sum(k <= i: k == 0 ? 1e9 : x[k])\n");
  ASSERT_EQ(hone({"generate", "t", "--device", "cpu"}).status, 0);
  const Ran ran = hone({"check", "t", "generated/plain.cpp", "--device", "cpu"});
  EXPECT_EQ(ran.status, 0) << ran;
}

TEST_F(Generating, ProductsInAnyLayoutArePackedWithTheirWorkAroundThem) {
  write("t/task.toml", R"(formula = "f.txt"
args = ["out f32 y[b, n, m]", "out bf16 z[b, n, k]", "out f32 s[b, m]", "in f32 x[b, k, m]", "in bf16 w[n, k]"]
axes = { b = { min = 1, max = 2 }, m = { min = 1, max = 600 }, n = { min = 1, max = 200 }, k = { min = 1, max = 300 } }
shapes = [{ b = 2, m = 515, n = 7, k = 131 }, { b = 1, m = 5, n = 197, k = 3 }])");
  write("t/f.txt",
        R"(y[g, j, i] = relu(sum(p < k, t < 3: (i + t >= 1 && i + t <= m ? x[g, p, i + t - 1] : 0) * w[j, p]) - 1)
z[g, j, p] = sum(i < m: 2 * x[g, p, i] * x[g, j % k, i] * w[j, 0])
e[g, i, j] = sum(p: x[g, p, i] * w[j, p])
s[g, i] = mean(j: (e[g, i, j] - w[j, 0]) / 2))");
  ASSERT_EQ(hone({"generate", "t", "--device", "cpu"}).status, 0);
  const auto products_in = [&](const std::string& file) {
    return std::ranges::count_if(split(read(file), '\n'),
                                 [](const auto& line) { return line.starts_with("  hone::multiply_in_blocks"); });
  };
  EXPECT_EQ(products_in("generated/fused.cpp"), 3) << read("generated/fused.cpp");
  EXPECT_EQ(products_in("generated/algebra.cpp"), 2) << read("generated/algebra.cpp");
  const Ran ran = hone({"check", "t", "generated/fused.cpp", "generated/algebra.cpp", "--device", "cpu", "--quick"});
  EXPECT_EQ(ran.status, 0) << ran;
}

TEST_F(Generating, OnlyASumOfWhatIsAffineInAProductPassesThroughIt) {
  const auto has_algebra = [&](const std::string& term) {
    const std::string product = "p[r, c < cols] = sum(k < 40: x[r, k % cols] * w[(c + k) % cols])\n";
    return !cuda_kernel(task_with(R"("out f32 y[rows]")", product + "y[r] = " + term), "algebra.cu").empty();
  };
  EXPECT_TRUE(has_algebra("mean(c: 1 - (p[r, c] + w[c]) * w[c] / 3)"));
  for (const char* term : {"sum(c: square(p[r, c]))", "sum(c: 1 / p[r, c])", "sum(c: relu(p[r, c]))", "max(c: p[r, c])",
                           "sum(c: p[r, c] * x[r, c])", "sum(c: p[r, c]) + p[r, 0]"})
    EXPECT_FALSE(has_algebra(term)) << term;
}

TEST_F(Generating, AProductSkipsTheZerosOfABandAndTheResultsThatAreMasked) {
  write("t/task.toml", R"(formula = "f.txt"
args = ["out f32 y[m, n]", "in f32 x[m, k]", "in f32 w[k, n]"]
axes = { m = [1, 97, 515], n = [1, 300], k = [1, 37, 400] }
shapes = [{ m = 515, n = 300, k = 400 }])");
  write("t/f.txt",
        R"(p[i < m, j < n] = sum(l: (2 * l <= i + 5 && l > i - 300 ? x[i, l] : 0) * (l < j - 40 ? 0 : w[l, j]))
y[i, j] = i >= 2 * j ? p[i, j] : 1)");
  ASSERT_EQ(hone({"generate", "t", "--device", "cpu"}).status, 0);
  for (const char* corner : {"corners.top", "corners.bottom", "corners.left"})
    EXPECT_THAT(read("generated/algebra.cpp"), HasSubstr(corner));
  const Ran ran =
      hone({"check", "t", "generated/algebra.cpp", "--device", "cpu", "--set", "BLOCK_M=96", "--set", "BLOCK_N=128"});
  EXPECT_EQ(ran.status, 0) << ran;
}

TEST_F(Generating, AProductWithADiagonalFactorIsElementWise) {
  const std::string source =
      cuda_kernel(task_with(kMatrix, "y[r, c] = sum(k < cols: x[r, k] * (k == c ? w[c] : 0))"), "algebra.cu");
  EXPECT_EQ(launches_in(source), 1) << source;
  EXPECT_THAT(source, Not(HasSubstr("tile::")));
}

TEST_F(Generating, AValueThatIsCentredIsRoundedAlikeInEveryPass) {
  const std::string product = "t[r, c] = x[r, c] * w[c]\n";
  EXPECT_THAT(cuda_kernel(task_with(kMatrix, product + "y[r, c] = t[r, c] - mean(k: t[r, k])")), HasSubstr("unfused("));
  EXPECT_THAT(cuda_kernel(task_with(kMatrix, product + "y[r, c] = t[r, c] - 1")), Not(HasSubstr("unfused(")));
  EXPECT_THAT(cuda_kernel(task_with(kMatrix, product + "s[r, c] = t[r, c] + 1\ny[r, c] = s[r, c] - max(k: s[r, k])")),
              HasSubstr("unfused("));
  const std::string quotient = "t[r, c] = x[r, c] / x[r, 0]\ny[r, c] = t[r, c] - ";
  EXPECT_THAT(cuda_kernel(task_with(kMatrix, quotient + "max(k: t[r, k])")), Not(HasSubstr("reciprocal")));
  EXPECT_THAT(cuda_kernel(task_with(kMatrix, quotient + "max(k: x[r, k])")), HasSubstr("reciprocal"));
}

TEST_F(Generating, ADivisionBeforeAStepStaysExact) {
  EXPECT_THAT(cuda_kernel(task_with(kMatrix, "y[r, c] = x[r, c] / 2.5")), HasSubstr("* 0.4f"));
  EXPECT_THAT(cuda_kernel(task_with(kMatrix, "y[r, c] = floor(x[r, c] / 2.5)")), HasSubstr("/ 2.5f"));
}

TEST_F(Generating, AFormulaAloneGivesACheckedWinner) {
  task_with(kMatrix, "new[r] = max(c: abs(x[r, c]))\ny[int, c] = x[int, c] * w[c] / (1 + new[int])\r\n",
            "rows = 64\ncols = 512");
  write("t/task.toml", replace_all(replace_all(read("t/task.toml"), "4096", "70"), "8192", "600"));
  const Ran ran = hone({"optimize", "t", "--device", "cpu", "--out", "out", "--json"});
  ASSERT_EQ(ran.status, 0) << ran;
  EXPECT_EQ(ran.json()["start"]["kernel"], "generated/plain.cpp");
  EXPECT_EQ(ran.json()["generated"]["formula"],
            "new[r] = max(c: abs(x[r, c]))\ny[int, c] = x[int, c] * w[c] / (1 + new[int])\n");
  EXPECT_EQ(ran.json()["generated"]["kernels"].at(1)["kernel"], "generated/fused.cpp");
  EXPECT_TRUE(ran.json()["generated"]["kernels"].at(1)["time_us"].is_number());
  EXPECT_THAT(read("out/report.html"), HasSubstr("new[r] = max(c: abs(x[r, c]))"));

  write("wrong.cpp", "extern \"C\" void f(float* y, const float* x, const float* w) { *y = *x * *w; }\n");
  EXPECT_EQ(hone({"check", "t", "wrong.cpp"}).status, 1);
}

TEST_F(Generating, TheCommandWritesCudaWithoutAGpu) {
  const Ran ran = hone({"generate", "cross_entropy", "--arch", "sm_90", "--json"});
  ASSERT_EQ(ran.status, 0) << ran;
  Strings files;
  for (const json output = ran.json(); const json& kernel : output["kernels"]) files.push_back(kernel["file"]);
  EXPECT_THAT(files,
              ElementsAre("generated/fused.cu", "generated/online.cu", "generated/split.cu", "generated/clusters.cu"));
  EXPECT_THAT(read("generated/online.cu"), HasSubstr("RunningExps"));
  EXPECT_THAT(hone({"generate", "cross_entropy", "--arch", "sm_80"}).out, Not(HasSubstr("clusters")));
  EXPECT_THAT(hone({"generate", "top_k"}).err, HasSubstr("the task has no formula"));
}

TEST_F(Generating, ASearchGeneratesUnlessKernelsAreNamedOrItIsToldOtherwise) {
  is_scripted = true;
  const auto generates = [&](Strings arguments) {
    arguments.insert(arguments.begin(), {"optimize", "softmax", "--json", "--trials", "4", "--device", "cpu"});
    return hone(arguments).json().contains("generated");
  };
  EXPECT_TRUE(generates({}));
  EXPECT_FALSE(generates({"--no-generate"}));
  EXPECT_FALSE(generates({"plain.cpp"}));
  EXPECT_TRUE(generates({"plain.cpp", "--generate"}));
}

TEST_F(Generating, AWrongFormulaBesideAReferenceStopsOnlyTheGenerator) {
  is_scripted = true;
  add_fixture("scale");
  const std::string hash = load_task(path("scale/task.toml"))->hash;
  write("scale/formula.txt", "y[i] = b * x[i]\n");
  write("scale/task.toml", "formula = \"formula.txt\"\n" + read("scale/task.toml"));
  EXPECT_EQ(load_task(path("scale/task.toml"))->hash, hash);
  const Ran ran = hone({"optimize", "scale", "--trials", "1"});
  EXPECT_EQ(ran.status, 0) << ran;
  EXPECT_THAT(ran.err, HasSubstr("no kernels are generated: scale/formula.txt:1: unknown name 'b'"));
  EXPECT_EQ(hone({"optimize", "scale", "--generate"}).status, 2);
}

}  // namespace
}  // namespace hone
