// Every schedule and format of a product, or of attention, on a GPU must agree with the plain evaluation.
#include "backend/backend.hpp"
#include "base/random.hpp"
#include "evaluator/choices.hpp"
#include "evaluator/evaluator.hpp"
#include "support/random_formula.hpp"
#include "support/workspace.hpp"

namespace hone {
namespace {

using testing::HasSubstr;

/// Over the axes b, m, n and k.
struct ProductCase {
  std::string name;
  std::string precision;
  Strings tensors;
  std::string formula;
  /// What that kernel for Hopper shows, such as the format of the operands or the keys that a query sees.
  std::string shows;
  std::string kernel = "fused.cu";
};

/// After a line for `s[g, i, j]`.
const std::string kSoftmaxTimesV = R"(
top[g < b, i < m] = max(j < n: s[g, i, j])
e[g < b, i < m, j < n] = exp(s[g, i, j] - top[g, i])
total[g < b, i < m] = sum(j < n: e[g, i, j])
y[g, i, d] = sum(j: e[g, i, j] / total[g, i] * v[g // 2, j, d]))";

const std::vector<ProductCase> kProductCases = {
    {"linear",
     "f32",
     {"out f32 y[m, n]", "in f32 x[m, k]", "in f32 w[n, k]", "in f32 bias[n]"},
     "y[i, j] = relu(sum(l: x[i, l] * w[j, l]) + bias[j])",
     "Format::split_f16,"},
    {"transposed_batches",
     "f32",
     {"inout f32 y[b, m, n]", "in f32 x[b, k, m]", "in f32 w[b, k, n]"},
     "y[g, i, j] = y[g, i, j] + sum(l: tanh(x[g, l, i]) * w[g, l, j])",
     "Format::split_f16,"},
    {"beyond_the_range_of_f16",
     "f32",
     {"out f32 y[m, n]", "in f32 x[m, k]", "in f32 w[k, n]"},
     "y[i, j] = sum(l: (l % 2 == 0 ? x[i, l] * 1e-12 : x[i, l]) * (l % 2 == 0 ? w[l, j] * 1e12 : w[l, j]))",
     "Format::split_f16,"},
    {"bf16_in_panels",
     "f32",
     {"out bf16 y[b, m, n]", "in bf16 x[b, m, 8 * k]", "in bf16 w[b, n, 8 * k]"},
     "y[g, i, j] = sum(l: x[g, i, l] * w[g, j, l])",
     "Format::bf16,"},
    {"interleaved_batches",
     "f32",
     {"out bf16 y[m, b, n]", "in bf16 x[m, b, 8 * k]", "in bf16 w[n, b, 8 * k]"},
     "y[i, g, j] = sum(l: x[i, g, l] * w[j, g, l])",
     "= x[m, b, 8 * k] in tiles of [128, 1, 64]"},
    {"rounded_between_products",
     "bf16",
     {"out bf16 y[m, n]", "in bf16 x[m, k]", "in bf16 up[8 * b, k]", "in bf16 down[n, 8 * b]"},
     "hidden[i, h] = bf16(relu(sum(l: x[i, l] * up[h, l])))\ny[i, j] = sum(h: hidden[i, h] * down[j, h])",
     "= hidden[1, m, 8 * b] in tiles"},
    {"f16",
     "f32",
     {"out f32 y[n, m]", "in f16 x[m, k]", "in f16 w[k, n]"},
     "y[j, i] = sum(l: x[i, l] * w[l, j])",
     "Format::f16,"},
    {"padded_convolution",
     "tf32",
     {"out f32 y[b, n, 5, m]", "in f32 x[b, k, 9, m]", "in f32 w[n, k, 3, 2]"},
     "y[g, o, r, c] = sum(i < k, p < 3, q < 2: (2 * r + p >= 1 && 2 * r + p <= 9 && c + 3 * q >= 2 && c + 3 * q < m + 2"
     " ? x[g, i, 2 * r + p - 1, c + 3 * q - 2] : 0) * w[o, i, p, q])",
     "Format::tf32,"},
    {"interleaved_phases",
     "tf32",
     {"out f32 y[b, n, 2 * m - 1]", "in f32 x[b, k, m]", "in f32 w[k, n, 3]"},
     "p[s < 2, g < b, o < n, c < m] = sum(i < k, q < 2: (2 * q + s < 3 && c >= q ? x[g, i, c - q] : 0)"
     " * (2 * q + s < 3 ? w[i, o, 2 * q + s] : 0))\n"
     "y[g, o, c] = p[(c + 1) % 2, g, o, (c + 1) // 2] + x[g, 0, c // 2]",
     "Format::tf32,"},
    {"grouped_convolution",
     "bf16",
     {"out bf16 y[b, 2 * n, m]", "in f32 x[b, 2 * k, m + 4]", "in bf16 w[2 * n, k, 5]"},
     "y[g, o, c] = sum(i < k, q < 5: x[g, o // n * k + i, c + q] * w[o, i, q])",
     "Format::bf16,"},
    {"banded_and_masked",
     "f32",
     {"out f32 y[m, n]", "in f32 x[m, k]", "in f32 w[k, n]"},
     "p[i < m, j < n] = sum(l: (2 * l <= i + 5 && l > i - 300 ? x[i, l] : 0) * (l < j - 40 ? 0 : w[l, j]))\n"
     "y[i, j] = i >= 2 * j ? p[i, j] : 1",
     "Format::split_f16,"},
    {"capped_window",
     "bf16",
     {"out bf16 y[b, m, 64]", "in bf16 q[b, m, 128]", "in bf16 u[2, n, 128]", "in bf16 v[2, n, 64]"},
     "s[g < b, i < m, j < n] = j < i - m + n - 90 || j > i + max(n - m, 0) + 40 ? -inf : 5 * tanh(sum(d: q[g, i, d] * "
     "u[g // 2, j, d]) / 50)" +
         kSoftmaxTimesV,
     "+ 41",
     "attention.cu"},
    {"window_around_and_prefix",
     "bf16",
     {"out bf16 y[b, m, 64]", "in bf16 q[b, m, 64]", "in bf16 u[2, n, 64]", "in bf16 v[2, n, 64]"},
     "s[g < b, i < m, j < n] = ((abs(i - j) > 140) | (j > i && j >= 70) ? -inf : sum(d: q[g, i, d] * u[g // 2, j, d])) "
     "/ 8" +
         kSoftmaxTimesV,
     "i - 140",
     "attention.cu"},
    {"causal_with_holes",
     "f16",
     {"out f32 y[b, m, 24]", "in f16 q[m, b, k]", "in f16 u[2, k, n]", "in f16 v[2, n, 24]"},
     "s[g < b, i < m, j < n] = j <= i && j % 7 != 3 ? sum(d: q[i, g, d] * u[g // 2, d, j]) / 9 + (j - i) * 0.01 : "
     "-inf" +
         kSoftmaxTimesV,
     "i + 1",
     "attention.cu"},
    {"scaled_wide_heads",
     "bf16",
     {"out bf16 y[b, m, 200]", "in f32 q[b, m, 40]", "in bf16 u[b, n, 40]", "in bf16 v[2, n, 200]"},
     "s[g < b, i < m, j < n] = -0.2 * sum(d: q[g, i, d] * u[g, j, d])" + kSoftmaxTimesV,
     "tile::Scaled",
     "attention.cu"},
    {"heads_side_by_side",
     "bf16",
     {"out bf16 y[b, m, 64]", "in bf16 q[m, b, 64]", "in bf16 u[n, 4, 64]", "in bf16 v[2, n, 64]"},
     "s[g < b, i < m, j < n] = sum(d: q[i, g, d] * u[j, g + 1, d]) / 8" + kSoftmaxTimesV,
     "map keys_map = u[1, n, 256]",
     "attention.cu"},
    {"causal_in_f32",
     "f32",
     {"out f32 y[b, m, 72]", "in f32 q[b, m, k]", "in f32 u[2, n, k]", "in f32 v[2, n, 72]"},
     "s[g < b, i < m, j < n] = j <= i ? sum(d: q[g, i, d] * u[g // 2, j, d]) / 9 : -inf" + kSoftmaxTimesV,
     "attend_by_panels<tile::Format::split_tf32",
     "attention.cu"},
    {"residual_in_vectors",
     "bf16",
     {"inout bf16 h[b, m, n + 5]", "out f32 y[b, m, n + 5]", "in bf16 x[b, m, 8 * k]", "in bf16 w[n + 5, 8 * k]",
      "in bf16 bias[n + 5]", "in f32 scale[m]"},
     "p[g < b, i < m, j < n + 5] = sum(l: x[g, i, l] * w[j, l]) * scale[i] + bias[j] + h[g, i, j]\n"
     "y[g, i, j] = tanh(p[g, i, j]) + j\nh[g, i, j] = p[g, i, j]",
     "multiply_overlapped"},
    {"pooled_convolution",
     "tf32",
     {"out f32 y[b, n, 3, m]", "in f32 x[b, k, 8, 2 * m + 1]", "in f32 w[n, k, 2, 2]", "in f32 bias[n]"},
     "p[g < b, o < n, r < 7, c < 2 * m] = sum(i < k, u < 2, v < 2: x[g, i, r + u, c + v] * w[o, i, u, v])\n"
     "y[g, o, r, c] = max(u < 2, v < 2: relu(p[g, o, 2 * r + u, 2 * c + v] + bias[o]))",
     "reducing<4, tile::Along::fast>",
     "reduced.cu"},
    {"normalised_convolution",
     "tf32",
     {"out f32 y[b, n, m]", "in f32 x[b, k, m + 1]", "in f32 w[n, k, 2]"},
     "p[g < b, o < n, c < m] = sum(i < k, q < 2: x[g, i, c + q] * w[o, i, q])\n"
     "centre[g < b] = mean(o < n, c < m: p[g, o, c])\n"
     "spread[g < b] = mean(o < n, c < m: square(p[g, o, c] - centre[g]))\n"
     "y[g, o, c] = (p[g, o, c] - centre[g]) * rsqrt(spread[g] + 0.01)",
     "reducing<16, tile::Along::fast>",
     "reduced.cu"},
    {"log_sum_down_columns",
     "f32",
     {"out f32 y[n]", "in f32 x[m, k]", "in f32 w[n, k]"},
     "p[i < m, j < n] = sum(l: x[i, l] * w[j, l])\ntop[j < n] = max(i < m: p[i, j])\n"
     "y[j] = top[j] + log(sum(i < m: exp(p[i, j] - top[j])))",
     "reducing<16, tile::Along::slow>",
     "reduced.cu"},
};

class Products : public testing::TestWithParam<ProductCase>, public Workspace {
 protected:
  TaskRef task() const {
    Strings arguments;
    for (const std::string& tensor : GetParam().tensors) arguments.push_back('"' + tensor + '"');
    write("t/formula.txt", GetParam().formula);
    write("t/task.toml", fmt::format(R"(formula = "formula.txt"
precision = "{}"
args = [{}]
[axes]
b = {{ min = 1, max = 3 }}
m = {{ min = 1, max = 600 }}
n = {{ min = 1, max = 300 }}
k = {{ min = 1, max = 600 }}
[[shapes]]
b = 2
m = 515
n = 131
k = 77
)",
                                     GetParam().precision, join(arguments)));
    return load_task(path("t/task.toml"));
  }

  static bool is_of_interest(const std::string& source) {
    const std::map<std::string, std::string> marks = {
        {"fused.cu", "tile::product"}, {"attention.cu", "tile::attend"}, {"reduced.cu", "tile::reducing"}};
    return source.find(marks.at(GetParam().kernel)) != std::string::npos;
  }
};

TEST_P(Products, TakeTheFastestWayThatTheirTypesAndMasksAllow) {
  const TaskRef product = task();
  const std::vector<GeneratedKernel> kernels =
      generate_kernels(*product, {Language::cuda, "sm_90", 132, product->targets[0].shape}, true);
  const auto kernel = std::ranges::find(kernels, GetParam().kernel, &GeneratedKernel::file);
  ASSERT_NE(kernel, kernels.end());
  EXPECT_THAT(kernel->source, HasSubstr(GetParam().shows));
}

TEST_P(Products, BuildForAmpereAndHopperWithNoWarning) {
  if (GetParam().name != "padded_convolution") {
    SKIP_UNLESS_SLOW();
  }
  const TaskRef product = task();
  for (const std::string architecture : {"sm_80", "sm_90"}) {
    for (const GeneratedKernel& kernel :
         generate_kernels(*product, {Language::cuda, architecture, 132, product->targets[0].shape}, true)) {
      if (!is_of_interest(kernel.source)) continue;
      write("k.cu", kernel.source);
      const Ran ran = hone({"profile", "t", "k.cu", "--arch", architecture});
      if (ran.err.find("NVRTC") != std::string::npos) GTEST_SKIP() << ran.err;
      EXPECT_EQ(ran.status, 0) << ran << kernel.source;
      EXPECT_THAT(ran.out, testing::Not(HasSubstr("the assembler warns"))) << kernel.source;
    }
  }
}

TEST_P(Products, AreRightOnAGpu) {
  SKIP_WITHOUT_GPU();
  const DeviceInfo device = find_device("cuda");
  const TaskRef product = task();
  Request request{.task = product, .targets = product->targets, .seed = 1, .timed = false};
  Random random(1);
  for (const std::string& architecture : std::set<std::string>{device.architecture, "sm_80"}) {
    const GeneratorTarget target{Language::cuda, architecture, device.processors, product->targets[0].shape};
    for (const KernelRef& kernel :
         load_generated(*product, generate_kernels(*product, target, true), path(architecture))) {
      if (is_of_interest(kernel->source)) request.candidates.push_back({kernel, random_params(*kernel, random)});
    }
  }
  Store store(path("store.sqlite"));
  const Evaluation evaluation = Evaluator(device, store, 1, {home() / "cache"}).submit(request).get();
  EXPECT_FALSE(evaluation.results.empty());
  for (const Result& result : evaluation.results)
    EXPECT_TRUE(result.passed()) << result.kernel << ' ' << to_string(result.params) << ": " << result.reason
                                 << result.log;
}

INSTANTIATE_TEST_SUITE_P(All, Products, testing::ValuesIn(kProductCases),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace hone
