// Every schedule's kernel must agree with the plain evaluation of a formula.
#include "support/random_formula.hpp"

#include "backend/backend.hpp"
#include "base/random.hpp"
#include "evaluator/choices.hpp"
#include "evaluator/evaluator.hpp"
#include "support/workspace.hpp"

namespace hone {
namespace {

class RandomFormulas : public testing::TestWithParam<int>, public Workspace {
 protected:
  void check(const std::string& backend, int count) {
    const DeviceInfo device = find_device(backend);
    Store store(path("store.sqlite"));
    Evaluator evaluator(device, store, 1, {home() / "cache"});
    std::vector<std::pair<std::string, std::future<Evaluation>>> pending;
    for (int seed = GetParam() * count; seed < (GetParam() + 1) * count; ++seed) {
      const auto [toml, formula] = random_task(seed);
      write(fmt::format("{}/formula.txt", seed), formula);
      write(fmt::format("{}/task.toml", seed), toml);
      const TaskRef task = load_task(path(fmt::format("{}/task.toml", seed)));
      const GeneratorTarget target{backend_named(backend).languages().front(), device.architecture, device.processors,
                                   task->targets[0].shape, backend_named(backend).vendor_library()};
      Request request{.task = task,
                      .targets = task->targets,
                      .depth = Depth::screen,
                      .seed = static_cast<std::uint64_t>(seed),
                      .timed = false};
      // A screen times each of its targets, which a CPU is slow to do.
      if (!device.is_gpu) request.targets.resize(2);
      Random random(seed);
      for (const KernelRef& kernel : load_generated(*task, generate_kernels(*task, target, true), path("cache")))
        request.candidates.push_back({kernel, random_params(*kernel, random)});
      pending.emplace_back(fmt::format("seed {}:\n{}{}", seed, formula, toml.substr(0, toml.find("[inputs]"))),
                           evaluator.submit(request));
    }
    for (auto& [description, evaluation] : pending) {
      SCOPED_TRACE(description);
      for (const Result& result : evaluation.get().results)
        EXPECT_TRUE(result.passed()) << result.kernel << ' ' << to_string(result.params) << ": " << result.reason
                                     << '\n'
                                     << result.log;
    }
  }
};

TEST_P(RandomFormulas, GiveRightKernelsOnTheCpu) {
  if (GetParam() > 0) {
    SKIP_UNLESS_SLOW();
  }
  check("cpu", 4);
}

TEST_P(RandomFormulas, GiveRightKernelsOnAGpu) {
  SKIP_WITHOUT_GPU();
  check("cuda", 25);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomFormulas, testing::Range(0, 20));

}  // namespace
}  // namespace hone
