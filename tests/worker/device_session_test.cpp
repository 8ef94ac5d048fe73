#include "worker/device_session.hpp"

#include <array>

#include "support/workspace.hpp"
#include "worker/program.hpp"

namespace hone {
namespace {

TEST(DeviceSession, CountsTheWorkersOfThisProcessesOtherSessionsAsItsOwn) {
  const Workspace workspace;
  Builders builders(workspace.path("cache"), {});
  const DeviceSession session(find_device("cpu"), builders, {});
  {
    DeviceSession other(find_device("cpu"), builders, {});
    other.start_spares(2);
    EXPECT_EQ(session.own_processes(), 3);
  }
  EXPECT_EQ(session.own_processes(), 1);
}

TEST(Spares, WithholdAWorkersBlocksUntilItHasEndedWhichIsBeforeAnyTimedRun) {
  const Workspace workspace;
  workspace.add_fixture("scale");
  Builders builders(workspace.path("cache"), {});
  DeviceSession session(find_device("cpu"), builders, {});
  const TaskRef task = load_task(workspace.path("scale/task.toml"));
  const KernelRef kernel = parse_kernel(*task, "a.cpp", workspace.path("a.cpp"), workspace.read("scale/plain.cpp"));
  Program program(task, kernel, {}, session.info(), builders);
  Arena arena(session.device());
  const auto vector_called = [&](const char* name) { return arena.allocate(name, Role::inout, Type::f32, 8); };
  Call call = std::get<Call>(program.call_at({{"n", 8}}, {vector_called("y"), vector_called("x")}, arena));
  const std::array lent = {call.buffers[0].data(), call.buffers[1].data()};

  Spares spares([](Runtime) { return std::make_shared<Worker>(ChildConfig{.backend = "cpu"}); });
  std::shared_ptr<Worker> worker = spares.take(Runtime::native);
  ASSERT_FALSE(worker->prepare(call, 10));
  const pid_t id = worker->id();
  call = {};
  worker.reset();
  const Buffer while_it_ends = vector_called("y");
  EXPECT_FALSE(contains(lent, while_it_ends.data()));

  spares.pause_background_work(true);
  EXPECT_FALSE(is_living_child(id));
  EXPECT_TRUE(contains(lent, vector_called("x").data()));
}

}  // namespace
}  // namespace hone
