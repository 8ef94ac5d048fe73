// All that can be said about CUDA kernels without a GPU: they build, and their launch lines fit.
#include "backend/cuda/parts.hpp"
#include "backend/cuda/toolkit.hpp"
#include "base/random.hpp"
#include "constraints/default_params.hpp"
#include "evaluator/choices.hpp"
#include "judge/lower.hpp"
#include "kernel/source_text.hpp"
#include "measure/ceilings.hpp"
#include "support/random_formula.hpp"
#include "support/workspace.hpp"
#include "task/catalog.hpp"

namespace hone {
namespace {

using testing::HasSubstr;

class CudaBuild : public testing::Test {
 protected:
  void SetUp() override {
    try {
      nvrtc_version();
    } catch (const MachineFault& fault) {
      GTEST_SKIP() << fault.what();
    }
    workspace_.add_fixture("scale");
    scale_ = load_task(workspace_.path("scale/task.toml"));
  }

  static Shape first_shape(const Task& task) {
    Shape shape = task.targets.front().shape;
    shape.push_back({kCopiesAxis, 1});
    return shape;
  }

  Program for_hopper(const TaskRef& task, const KernelRef& kernel) {
    const DeviceInfo hopper{.backend = "cuda",
                            .architecture = "sm_90",
                            .processors = 132,
                            .memory_bytes = 80UL << 30,
                            .most_threads = 1024,
                            .most_shared_bytes = 227 << 10};
    return {task, kernel, default_params(*task, *kernel, {first_shape(*task)}), hopper, builders_};
  }

  /// Why the kernel does not build for a Hopper GPU, or "".
  std::string failure_of(const TaskRef& task, const KernelRef& kernel) {
    if (!kernel->problem.empty()) return kernel->problem;
    const std::optional<Rejection> rejection = for_hopper(task, kernel).check_build(first_shape(*task));
    return rejection ? rejection->reason + "\n" + rejection->log : "";
  }

  std::string failure_of(const std::string& source) {
    return failure_of(scale_, parse_kernel(*scale_, "k.cu", "k.cu", source));
  }

  Workspace workspace_;
  Builders builders_{workspace_.path("cache"), {}};
  TaskRef scale_;
};

/// The task with its default types, then with each other type that it offers.
std::vector<TaskRef> in_every_type(const fs::path& file) {
  std::vector<TaskRef> tasks = {load_task(file)};
  for (const auto& [name, types] : tasks.front()->offered_types) {
    for (std::size_t i = 1; i < types.size(); ++i) tasks.push_back(load_task(file, {name + "=" + types[i]}));
  }
  return tasks;
}

std::vector<KernelRef> generated_for_hopper(const Task& task, const fs::path& cache) {
  return load_generated(task, generate_kernels(task, {Language::cuda, "sm_90", 132, task.targets[0].shape}, true),
                        cache);
}

/// Unless the slow tests are wanted, only those with host code: `CudaRelease` builds the others.
std::vector<KernelRef> cuda_kernels(const Task& task, const fs::path& cache) {
  std::vector<KernelRef> kernels = own_kernels(task);
  if (kernels.empty()) kernels = generated_for_hopper(task, cache);
  // nvcc takes seconds for each.
  if (wants_slow_tests() && toolkit_program("nvcc")) append(kernels, baseline_kernels(task));
  std::erase_if(kernels, [](const KernelRef& kernel) { return kernel->language != Language::cuda; });
  EXPECT_GE(kernels.size(), 2) << task.name;
  if (!wants_slow_tests()) std::erase_if(kernels, [](const KernelRef& kernel) { return !kernel->runs_host_code(); });
  return kernels;
}

TEST_F(CudaBuild, EveryShippedKernelAndReferenceBuilds) {
  std::vector<std::pair<TaskRef, KernelRef>> builds;
  for (const std::string& name : shipped_task_names()) {
    const std::vector<TaskRef> tasks = in_every_type(find_task_file(name, workspace_.path("cache")));
    for (const TaskRef& task : tasks) {
      if (task != tasks.front() && !wants_slow_tests()) break;
      std::vector<KernelRef> kernels = cuda_kernels(*task, workspace_.path("cache"));
      for (const Type real : {Type::f64, Type::f32}) {
        if (task == tasks.front() && task->portable_reference)
          kernels.push_back(lower(*task, *task->portable_reference, Language::cuda, real, false));
      }
      for (const KernelRef& kernel : kernels) {
        builds.emplace_back(task, kernel);
        if (kernel->problem.empty()) for_hopper(task, kernel).prefetch(first_shape(*task));
      }
    }
  }
  for (const auto& [task, kernel] : builds)
    EXPECT_EQ(failure_of(task, kernel), "") << task->name << "/" << kernel->name;
}

TEST_F(CudaBuild, EveryScheduleOfRandomFormulasBuilds) {
  std::vector<std::pair<TaskRef, KernelRef>> builds;
  for (int seed = 0; seed < (wants_slow_tests() ? 60 : 4); ++seed) {
    const auto [toml, formula] = random_task(seed);
    workspace_.write(fmt::format("{}/formula.txt", seed), formula);
    workspace_.write(fmt::format("{}/task.toml", seed), toml);
    const TaskRef task = load_task(workspace_.path(fmt::format("{}/task.toml", seed)));
    std::vector<KernelRef> kernels = generated_for_hopper(*task, workspace_.path("cache"));
    kernels.push_back(lower(*task, *task->portable_reference, Language::cuda, Type::f32, false));
    for (const KernelRef& kernel : kernels) {
      builds.emplace_back(task, kernel);
      if (kernel->problem.empty()) for_hopper(task, kernel).prefetch(first_shape(*task));
    }
  }
  for (const auto& [task, kernel] : builds) {
    const std::string failure = failure_of(task, kernel);
    EXPECT_TRUE(failure.empty()) << "seed " << task->name << ", " << kernel->name << ": " << failure << task->formula;
  }
}

TEST_F(CudaBuild, EveryLaunchFormFixtureOfTheJudgeBuilds) {
  // What is wrong with these kernels shows only when they run.
  for (const std::string name : {"argmax", "capped", "causal_mask", "center", "gelu", "gemm", "histogram",
                                 "invert_bytes", "layernorm", "matvec", "row_softmax", "segment_sum"}) {
    workspace_.add_fixture(name);
    const TaskRef task = load_task(workspace_.path(name) / "task.toml");
    std::vector<KernelRef> kernels = own_kernels(*task);
    std::erase_if(kernels, [](const KernelRef& kernel) {
      return kernel->language != Language::cuda || fs::path(kernel->name).filename().string().starts_with("entry_");
    });
    EXPECT_GE(kernels.size(), 2) << name;
    kernels.push_back(lower(*task, task->portable_reference.value(), Language::cuda, Type::f64, false));
    std::erase_if(kernels, [](const KernelRef& kernel) { return kernel->name.starts_with("too_m"); });
    for (const KernelRef& kernel : kernels) EXPECT_EQ(failure_of(task, kernel), "") << name << "/" << kernel->name;
  }
}

TEST_F(CudaBuild, FindsThatALaunchCannotFitWithoutADevice) {
  const auto launching = [&](const std::string& sizes, const std::string& bounds = "") {
    return failure_of(fmt::format(R"(// hone: launch f<<<1, {}>>>(y, x, n)
__global__ void {} f(float* y, const volatile float* x, int n) {{
  __shared__ float staged[1024];
  float held[100];
  for (int i = 0; i < 100; ++i) held[i] = x[i];
  for (int i = 100; i-- > 0;) staged[i + n] = x[int(held[i])];
  y[0] = staged[2 * n];
}})",
                                  sizes, bounds));
  };
  EXPECT_EQ(launching("256, 223 << 10"), "");
  EXPECT_THAT(launching("dim3(64, 32)"),
              HasSubstr("k.cu:1: cannot launch: the block has 2048 threads, but can have 1024"));
  EXPECT_THAT(launching("1024"), HasSubstr("the block has 1024 threads, but with 1"));
  EXPECT_THAT(launching("256", "__launch_bounds__(128)"), HasSubstr("its launch bounds it can have 128"));
  EXPECT_THAT(launching("256, 224 << 10"), HasSubstr("needs 233472 bytes of shared memory, but can have 232448"));
}

TEST_F(CudaBuild, ATunedMacroMayShareItsNameWithAParameterOfCub) {
  const std::string source = R"(// hone: tune BLOCK_DIM_X = 64, 128
// hone: launch f<<<1, BLOCK_DIM_X>>>(y)
#include <cub/block/block_reduce.cuh>
__global__ void f(float* y) { *y = cub::BlockReduce<float, BLOCK_DIM_X>().Sum(*y); }
)";
  const KernelRef kernel = parse_kernel(*scale_, "k.cu", "k.cu", source);
  EXPECT_EQ(failure_of(scale_, kernel), "");
  EXPECT_THAT(source_to_keep(*kernel, {}, {{"BLOCK_DIM_X", "128"}}), HasSubstr(".cuh>\n#define BLOCK_DIM_X 128\n"));
}

TEST_F(CudaBuild, AKernelBuildsForEveryFloatingType) {
  workspace_.add_fixture("matvec");
  for (const std::string type : {"f64", "bf16", "f16", "e4m3", "e5m2"}) {
    const TaskRef task = load_task(workspace_.path("matvec/task.toml"), {"T=" + type});
    EXPECT_EQ(failure_of(task, find_kernel(*task, "narrow_sum_when_long.cu")), "") << type;
  }
}

TEST_F(CudaBuild, MakesACubinWhichADriverOlderThanTheToolkitCanLoad) {
  const Binary binary = build_with_nvrtc({.language = Language::cuda,
                                          .host_code = false,
                                          .source = "extern \"C\" __global__ void f() {}",
                                          .architecture = "sm_90"});
  EXPECT_EQ(binary.image.substr(0, 4), "\177ELF") << binary.error;
}

TEST_F(CudaBuild, TheJudgesOwnKernelsBuild) {
  for (const BuildJob& job : sweep_jobs("sm_75")) EXPECT_EQ(builders_.build(job, {.backend = "cuda"}).get().log, "");
  workspace_.write("probe/task.toml",
                   replace_all(workspace_.read("scale/task.toml"), "\"i32 n\"", "\"i64 bytes = n << 12\""));
  workspace_.write("probe/reference.cpp", workspace_.read("scale/reference.cpp"));
  const TaskRef task = load_task(workspace_.path("probe/task.toml"));
  for (const Probe& probe : probes()) {
    if (probe.file == "tensor_cores" && (probe.name != "fp8" || !toolkit_program("nvcc"))) continue;
    if (probe.name == "update") continue;
    const std::string name = probe_file(probe, "cuda").value();
    EXPECT_EQ(failure_of(task, pin(parse_kernel(*task, name, name, shipped(name)), probe.settings)), "") << name;
  }
}

TEST_F(CudaBuild, TheProbesOfNumericsBuild) {
  for (const char* probe : {"arithmetic", "dot_products"}) {
    const std::string name = probe_file({.file = probe}, "cuda").value();
    EXPECT_EQ(failure_of(replace_all(std::string(shipped(name)), "<<<rows", "<<<n")), "") << name;
  }
}

TEST_F(CudaBuild, BuildsThatComeOneAtATimeShareOneBuilder) {
  if (!fs::exists("/proc/thread-self/children")) GTEST_SKIP() << "needs Linux's lists of children";
  for (int build = 0; build < 3; ++build) {
    const BuildJob job{.language = Language::cuda,
                       .host_code = false,
                       .source = fmt::format("// {}\n", fresh_seed()),
                       .architecture = "sm_75"};
    ASSERT_EQ(builders_.build(job, {.backend = "cuda"}).get().error, "");
  }
  Strings children;
  for (const fs::path& thread : fs::directory_iterator("/proc/self/task"))
    append(children, words(try_read(thread / "children").value_or("")));
  EXPECT_EQ(children.size(), 1);
}

TEST_F(CudaBuild, RefusesALaunchThatDoesNotFitTheKernel) {
  const auto launching = [&](const std::string& arguments) {
    return failure_of("\n\n// hone: launch f<<<1, 32>>>(" + arguments +
                      ")\n__global__ void f(float* __restrict__ y, const float* x, short n, float a) {}");
  };
  EXPECT_EQ(launching("y, x, n, a"), "");
  EXPECT_EQ(launching("y, nullptr, n / 2, 3"), "");
  EXPECT_THAT(launching("y, x, n"), HasSubstr("k.cu:3: launch passes 3 arguments, but f takes 4"));
  EXPECT_THAT(
      launching("y, x, a, n"),
      HasSubstr("k.cu:3: launch passes a (a real number) as argument 3, but that parameter of f is of type i16"));
  EXPECT_THAT(launching("y, n, n, a"), HasSubstr("is a pointer"));
  EXPECT_THAT(launching("y, x, x, a"), HasSubstr("x (a pointer) as argument 3"));
  EXPECT_THAT(launching("y, x, n * 100, a"), HasSubstr("(200000)"));
}

TEST_F(CudaBuild, NamesTheLineOfAnError) {
  EXPECT_THAT(failure_of("// hone: launch f<<<1, 1>>>()\n__global__ void f() {\n  nonsense;\n}"),
              testing::StartsWith("k.cu:3: error"));
  EXPECT_THAT(failure_of("\n// hone: launch g<<<1, 1>>>()\n__global__ void f() {}"),
              testing::StartsWith("k.cu:2: error"));
}

TEST_F(CudaBuild, GivesTheAssemblersOwnError) {
  EXPECT_THAT(failure_of("// hone: launch f<<<1, 1>>>(y, n)\n"
                         "__global__ void f(float* y, int n) { __shared__ volatile float s[13000]; *y = s[n]; }"),
              testing::ContainsRegex("^ptxas error.*too much shared data"));
}

TEST_F(CudaBuild, FindsTemplatesNamespacesAndConstants) {
  EXPECT_EQ(failure_of(R"(// hone: tune BLOCK = 64, 128
// hone: tune WIDE = 2
// hone: constant ns::table = x
// hone: launch ns::f<BLOCK, (WIDE > 1)><<<dim3(n, 2), BLOCK, BLOCK * sizeof(float)>>>(y)
// hone: launch plain<<<SM_COUNT, 32>>>()
namespace ns {
__constant__ float table[4096];
template <int BLOCK, bool kWide> __global__ void f(float* y) { y[0] = table[BLOCK * WIDE]; }
}
extern "C" __global__ void plain() {})"),
            "");
}

TEST_F(CudaBuild, AcceptsTheHeadersThatDeviceCodeUses) {
  EXPECT_EQ(failure_of(R"(// hone: flags -O3 --use_fast_math -Xptxas -O2 --expt-relaxed-constexpr -maxrregcount=64
// hone: launch f<<<1, 32>>>(y, n)
#include <cuda_runtime.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda.h>
#include <mma.h>
#include <math_constants.h>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <stdio.h>
#include <limits>
#include <type_traits>
#include <cooperative_groups.h>
#include <cub/block/block_reduce.cuh>
__global__ void f(float* y, std::size_t n) {
  constexpr float kLowest = -INFINITY;
  static_assert(std::is_same_v<std::uint32_t, unsigned>);
  y[0] = std::max(std::exp(y[1]), kLowest) + FLT_MAX + NAN + std::numeric_limits<float>::lowest();
  if (n == 0) printf("%d", 1);
})"),
            "");
}

}  // namespace
}  // namespace hone
