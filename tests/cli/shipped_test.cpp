// The tasks that ship with hone. tests/backend/cuda_build_test.cpp builds their CUDA kernels.
#include "backend/backend.hpp"
#include "base/random.hpp"
#include "evaluator/choices.hpp"
#include "evaluator/evaluator.hpp"
#include "judge/sizes.hpp"
#include "suite/suite_task.hpp"
#include "support/workspace.hpp"
#include "task/catalog.hpp"

namespace hone {
namespace {

class ShippedTask : public testing::TestWithParam<std::string>, public Workspace {};

TEST_P(ShippedTask, HasAGroupAndACpuKernelThatIsRight) {
  SuiteTask suite_task = find_suite_tasks({.places = {GetParam()}, .cache = path("cache")}).tasks.at(0);
  ASSERT_EQ(suite_task.problem, "");
  const Task& task = *suite_task.task;
  EXPECT_THAT(task.group, testing::AnyOf("algebra", "language", "science", "sparse", "tensor"));
  for (const char* kind : {"cpu", "gpu"})
    EXPECT_THAT(task.targets, testing::Contains(testing::Field(&Target::on, testing::AnyOf(kind, ""))));

  narrow_to(find_device("cpu"), suite_task);
  fall_back_to_plain(suite_task);
  // Generated kernels for the other tasks are much like these.
  const bool is_typical =
      contains(words("softmax rmsnorm_backward prefix_sum transpose heat2d sgemm attention"), task.name);
  if (!task.formula_file.empty() && (is_typical || suite_task.candidates.empty() || wants_slow_tests()))
    append(suite_task.candidates,
           load_generated(task, generate_for(task, find_device("cpu"), {task.targets.back()}), path("cache")));
  ASSERT_FALSE(suite_task.candidates.empty());
  Request request{.task = suite_task.task,
                  .targets = {{small_shape(task, task.targets.front().shape)}},
                  .depth = wants_slow_tests() ? Depth::confirm : Depth::screen,
                  .seed = fresh_seed(),
                  .timed = false};
  for (const KernelRef& kernel : suite_task.candidates) request.candidates.push_back({kernel});
  Store store(path("store.sqlite"));
  Evaluator evaluator(find_device("cpu"), store, 1, {home() / "cache"});
  const Evaluation evaluation = evaluator.submit(request).get();
  for (const Result& result : evaluation.results)
    EXPECT_TRUE(result.passed()) << result.kernel << ": " << result.reason << ", with the seed " << request.seed;
}

INSTANTIATE_TEST_SUITE_P(All, ShippedTask, testing::ValuesIn(shipped_task_names()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace hone
