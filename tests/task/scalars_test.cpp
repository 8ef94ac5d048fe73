#include "task/scalars.hpp"

#include "support/workspace.hpp"

namespace hone {
namespace {

TaskRef task_with_scalars(const Workspace& workspace) {
  workspace.write("reference.cpp",
                  "// hone: each i < n\nvoid reference(long i, real* y, float low, float high, float beta, float eps, "
                  "float half, float pi, int skip) { y[i] = 1; }\n");
  workspace.write("task.toml", R"(reference = "reference.cpp"
args = ["out f32 y[n]", "i32 n", "f32 low = 0.9", "f32 high = 1", "f32 beta = 0", "f32 eps = 1e-6",
        "f32 half = high / 2", "const f32 pi = 3.14", "f32 unread = 2", "i32 skip = -100"]
[axes]
n = 8
[[shapes]]
n = 8
)");
  return load_task(workspace.path("task.toml"));
}

TEST(Scalars, ThoseThatAreConstUnreadOrIntegersStayFixed) {
  const TaskRef task = task_with_scalars(Workspace());
  EXPECT_THAT(free_scalars(*task), testing::ElementsAre("low", "high", "beta", "eps"));
  EXPECT_THAT(fixed_scalars(*task), testing::ElementsAre("pi", "unread", "skip"));
}

TEST(Scalars, OtherValuesKeepTheirOrderAndWhatFollowsFromThem) {
  const TaskRef task = task_with_scalars(Workspace());
  const Shape& shape = task->targets.front().shape;
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    const Scope scope = task->scope_at(shape, vary_scalars(*task, shape, seed));
    const auto value = [&](const char* name) { return to_real(scope.at(name)); };
    EXPECT_LT(value("high"), 0.96);
    EXPECT_LT(value("low"), value("high"));
    EXPECT_LT(value("beta"), value("low"));
    EXPECT_GT(value("beta"), 0.05);
    EXPECT_GT(value("eps"), 1e-3);
    EXPECT_EQ(value("half"), value("high") / 2);
  }
}

}  // namespace
}  // namespace hone
