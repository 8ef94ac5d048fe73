// scripts/check-cuda-releases.sh runs this with the oldest and the newest NVRTC.
#include <list>

#include "backend/bind.hpp"
#include "backend/cuda/parts.hpp"
#include "base/host.hpp"
#include "constraints/default_params.hpp"
#include "evaluator/choices.hpp"
#include "judge/lower.hpp"
#include "support/workspace.hpp"
#include "task/catalog.hpp"
#include "worker/program.hpp"

namespace hone {
namespace {

/// The shipped ones; and for some tasks, and those with none for the device, the generated ones and the reference.
std::vector<KernelRef> kernels_to_build(const Task& task, const DeviceInfo& device, const fs::path& cache) {
  std::vector<KernelRef> kernels = own_kernels(task);
  std::erase_if(kernels, [&](const KernelRef& kernel) {
    return kernel->language != Language::cuda || kernel->runs_host_code() || !incompatibility(*kernel, device).empty();
  });
  if (kernels.empty() || contains(words("softmax prefix_sum heat2d transpose sgemm"), task.name)) {
    append(kernels, load_generated(task, generate_for(task, device, {task.targets.front()}), cache));
    kernels.push_back(lower(task, task.portable_reference.value(), Language::cuda, Type::f64, false));
  }
  return kernels;
}

TEST(CudaRelease, BuildsTheShippedKernelsAndSomeGeneratedOnes) {
  const std::string architecture = environment("HONE_TEST_ARCHITECTURE");
  if (architecture.empty()) GTEST_SKIP() << "set HONE_TEST_ARCHITECTURE";
  const DeviceInfo device{.id = "cuda",
                          .backend = "cuda",
                          .is_gpu = true,
                          .architecture = architecture,
                          .processors = 108,
                          .memory_bytes = 80UL << 30,
                          .most_threads = 1024,
                          .most_shared_bytes = 227 << 10};
  const Workspace workspace;
  Builders builders(workspace.path("cache"), {});
  for (const std::string& name : shipped_task_names()) {
    const TaskRef task = load_task(find_task_file(name, workspace.path("cache")));
    Shape shape = task->targets.front().shape;
    shape.push_back({kCopiesAxis, 1});
    const std::vector<KernelRef> kernels = kernels_to_build(*task, device, workspace.path("cache"));
    EXPECT_FALSE(kernels.empty()) << name;
    std::list<Program> programs;
    for (const KernelRef& kernel : kernels)
      programs.emplace_back(task, kernel, default_params(*task, *kernel, {shape}), device, builders).prefetch(shape);
    for (Program& program : programs) {
      const std::optional<Rejection> rejection = program.check_build(shape);
      EXPECT_FALSE(rejection) << name << ": " << rejection.value().reason << '\n'
                              << rejection.value().log.substr(0, 600);
    }
  }
  for (const BuildJob& job : sweep_jobs(architecture)) EXPECT_EQ(builders.build(job, device).get().log, "");
}

}  // namespace
}  // namespace hone
