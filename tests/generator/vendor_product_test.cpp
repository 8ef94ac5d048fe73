// The rival that calls cuBLAS or OpenBLAS: what it copies, whether it is right, and where it takes part.
#include "backend/backend.hpp"
#include "evaluator/choices.hpp"
#include "evaluator/evaluator.hpp"
#include "support/workspace.hpp"

namespace hone {
namespace {

/// Over the axes b, m, n and k.
struct VendorCase {
  std::string name;
  std::string precision;
  Strings tensors;
  std::string formula;
  /// Those of the kernel for a GPU.
  Strings scratch;
};

const std::vector<VendorCase> kVendorCases = {
    {"in_place", "f32", {"out f32 y[m, n]", "in f32 x[m, k]", "in f32 w[k, n]"}, "y[i, j] = sum(l: x[i, l] * w[l, j])"},
    {"transposed_and_interleaved",
     "f64",
     {"out f64 y[n, b, m]", "in f64 x[b, k, m]", "in f64 w[n, b, k + 2]"},
     "y[j, g, i] = sum(l < k: x[g, l, i] * w[j, g, l + 1])"},
    {"two_depths",
     "tf32",
     {"out f32 y[m, n]", "in f32 x[m, b, k]", "in f32 w[n, b, k]"},
     "y[i, j] = sum(g, l: x[i, g, l] * w[j, g, l])"},
    {"work_around",
     "f32",
     {"inout f32 y[b, m, n]", "in f32 x[b, k, m]", "in f32 w[n, k]", "in f32 bias[n]"},
     "y[g, i, j] = relu(y[g, i, j] + sum(l: tanh(x[g, l, i]) * w[j, l]) + bias[j])",
     {"f32 left", "f32 sums"}},
    {"rounded_sums",
     "bf16",
     {"out bf16 y[m, n]", "in bf16 x[m, k]", "in bf16 w[n, 2 * k]"},
     "y[i, j] = silu(bf16(sum(l < k: x[i, l] * w[j, 2 * l])))",
     {"bf16 right", "bf16 sums"}},
    {"softmax_behind",
     "f32",
     {"out f32 y[m, n]", "in f16 x[m, k]", "in f16 w[n, k]"},
     "p[i < m, j < n] = sum(l: x[i, l] * w[j, l])\ntop[i < m] = max(j < n: p[i, j])\n"
     "y[i, j] = exp(p[i, j] - top[i]) / sum(c < n: exp(p[i, c] - top[i]))",
     {"f32 p"}},
};

class VendorTasks : public Workspace {
 protected:
  TaskRef task_of(const VendorCase& one, const std::string& more = "") const {
    Strings arguments;
    for (const std::string& tensor : one.tensors) arguments.push_back('"' + tensor + '"');
    write("t/formula.txt", one.formula);
    write("t/task.toml", fmt::format(R"(formula = "formula.txt"
precision = "{}"
args = [{}]
{}
[axes]
b = {{ min = 1, max = 3 }}
m = {{ min = 1, max = 150 }}
n = {{ min = 1, max = 150 }}
k = {{ min = 1, max = 150 }}
[[shapes]]
b = 2
m = 130
n = 67
k = 77
)",
                                     one.precision, join(arguments), more));
    return load_task(path("t/task.toml"));
  }

  static std::vector<GeneratedKernel> only_vendors(std::vector<GeneratedKernel> kernels) {
    std::erase_if(kernels, [](const GeneratedKernel& kernel) { return kernel.vendor_library.empty(); });
    return kernels;
  }

  static std::vector<GeneratedKernel> for_hopper(const TaskRef& task) {
    return only_vendors(generate_kernels(*task, {Language::cuda, "sm_90", 132, task->targets[0].shape, "cuBLAS"}));
  }
};

class VendorProducts : public testing::TestWithParam<VendorCase>, public VendorTasks {
 protected:
  void check(const std::string& backend) {
    if (backend_named(backend).vendor_library().empty()) GTEST_SKIP() << "the vendor's library is not installed";
    const DeviceInfo device = find_device(backend);
    const TaskRef task = task_of(GetParam());
    const std::vector<KernelRef> kernels =
        load_generated(*task, only_vendors(generate_for(*task, device, task->targets)), path("cache"));
    ASSERT_EQ(kernels.size(), 1);
    const Request request{.task = task, .candidates = {{kernels[0]}}, .targets = task->targets, .timed = false};
    Store store(path("store.sqlite"));
    const Result result = Evaluator(device, store, 1, {home() / "cache"}).submit(request).get().results.at(0);
    EXPECT_TRUE(result.passed()) << result.reason << result.log;
  }
};

TEST_P(VendorProducts, CopyOnlyWhatTheLibraryCannotTakeWhereItLies) {
  const std::string source = for_hopper(task_of(GetParam())).at(0).source;
  Strings scratch;
  const std::string mark = "// hone: scratch ";
  for (const std::string& line : split(source, '\n')) {
    if (line.starts_with(mark)) scratch.push_back(line.substr(mark.size(), line.find('[') - mark.size()));
  }
  EXPECT_THAT(scratch, testing::UnorderedElementsAreArray(GetParam().scratch)) << source;
  EXPECT_EQ(source.find("Rounding::tf32") != std::string::npos, GetParam().precision == "tf32") << source;
}

TEST_P(VendorProducts, AreRightOnTheCpu) {
  if (!contains(Strings{"transposed_and_interleaved", "work_around"}, GetParam().name)) {
    SKIP_UNLESS_SLOW();
  }
  check("cpu");
}

TEST_P(VendorProducts, AreRightOnAGpu) {
  SKIP_WITHOUT_GPU();
  check("cuda");
}

INSTANTIATE_TEST_SUITE_P(All, VendorProducts, testing::ValuesIn(kVendorCases),
                         [](const auto& test) { return test.param.name; });

class VendorRival : public testing::Test, public VendorTasks {};

TEST_F(VendorRival, IsNotWrittenForAConvolution) {
  const TaskRef task = task_of({"",
                                "f32",
                                {"out f32 y[n, m]", "in f32 x[k, m + 2]", "in f32 w[n, k, 3]"},
                                "y[o, c] = sum(i < k, q < 3: x[i, c + q] * w[o, i, q])"});
  EXPECT_THAT(for_hopper(task), testing::IsEmpty());
}

TEST_F(VendorRival, StaysOutOfASearchOnRequestAndWhereALibraryIsTheBaseline) {
  if (backend_named("cpu").vendor_library().empty()) GTEST_SKIP() << "OpenBLAS is not installed";
  const auto count = [](const Request& request) {
    return only_vendors(generate_rivals(request, find_device("cpu"))).size();
  };
  const TaskRef task = task_of(kVendorCases[0]);
  EXPECT_EQ(count({.task = task, .targets = task->targets}), 1);
  EXPECT_EQ(count({.task = task, .targets = task->targets, .own_kernels_only = true}), 0);
  write("t/theirs.cpp", "// hone: flags -lopenblas\nextern \"C\" void run(float*, const float*, const float*) {}");
  EXPECT_EQ(count({.task = task_of(kVendorCases[0], R"(baselines = ["theirs.cpp"])"), .targets = task->targets}), 0);
}

}  // namespace
}  // namespace hone
