// `hone suite` with a model.
#include <atomic>
#include <csignal>
#include <set>

#include "cli/scripted_model.hpp"

namespace hone {
namespace {

class RewritingSuite : public Rewriting {
 protected:
  void add_tasks(int count) const {
    for (int i = 0; i < count; ++i) {
      const fs::path folder = fmt::format("all/task{:02}", i);
      for (const char* file : {"task.toml", "reference.cpp"}) write(folder / file, read(fs::path("scale") / file));
      write(folder / "plain.cpp", taking(6000));
      write(folder / "eager.py", "#define TIME_US 1500\ndef run(x): return x\n");
      edit(folder / "task.toml", "[axes]", "baselines = ['eager.py']\n[axes]");
    }
  }

  static Strings suite(const ScriptedServer& server, const Strings& more) {
    Strings arguments = {"suite", "all",        "--device",   "cpu",      "--json", "--model",
                         "m",     "--base-url", server.url(), "--rounds", "2"};
    append(arguments, more);
    return arguments;
  }

  /// The same prompt gets the same reply.
  static ScriptedAnswer faster(const Asked& asked) {
    return fenced(taking(asked.user.find("Round 1") == std::string::npos ? 2000 : 1000));
  }
};

TEST_F(RewritingSuite, HasRequestsForSeveralTasksInFlightAndScoresAndKeepsTheWinners) {
  add_tasks(3);
  std::atomic<int> arrived = 0;
  const ScriptedServer server([&](const Asked& asked) {
    ++arrived;
    return eventually([&] { return arrived >= 3; }) ? faster(asked) : ScriptedAnswer("Alone.");
  });
  const Ran ran = hone(suite(server, {"--out", "out"}), ScriptedServer::variables());
  ASSERT_EQ(ran.status, 0) << ran;
  const nlohmann::json output = ran.json();
  EXPECT_EQ(column_of(output["tasks"], "task"), Strings({"task00", "task01", "task02"}));
  EXPECT_TRUE(output["over"]["eager"]["fast_1"] == 1 && output["over"]["eager"]["fast_2"] == 0) << output["over"];
  EXPECT_EQ(output["input_tokens"], 600);
  EXPECT_EQ(read("out/task01.cpp"), taking(1000));
}

TEST_F(RewritingSuite, ARewriteThatFallsAtTheLastConfirmGetsItsRepair) {
  add_tasks(1);
  const ScriptedServer server(
      {fenced(taking(5000)), fenced(scripted_kernel("207", {}, "beside_baseline")), fenced(taking(210))});
  const Ran ran = hone(suite(server, {"--in-flight", "1", "--out", "out"}), ScriptedServer::variables());
  EXPECT_EQ(server.requests().size(), 3) << ran;
  EXPECT_EQ(read("out/task00.cpp"), taking(210));
}

TEST_F(RewritingSuite, SharesOneLimitAndGoesOnFromThere) {
  add_tasks(3);
  const ScriptedServer server(faster);
  hone(suite(server, {"--in-flight", "1", "--max-tokens", "300"}), ScriptedServer::variables());
  EXPECT_EQ(server.requests().size(), 3);
  EXPECT_EQ(hone(suite(server, {"--resume"}), ScriptedServer::variables()).json()["input_tokens"], 600);
  EXPECT_EQ(server.requests().size(), 6);
}

TEST_F(RewritingSuite, KilledAgainAndAgainItRepeatsNoRequestThatWasAnswered) {
  add_tasks(20);
  std::mutex mutex;
  std::multiset<std::string> answered;
  std::atomic<std::size_t> allowed = 0;
  std::atomic<int> stalled = 0;
  const ScriptedServer server([&](const Asked& asked) {
    const std::lock_guard lock(mutex);
    if (answered.size() >= allowed) {
      ++stalled;
      return ScriptedAnswer("Slowly.", ScriptedAnswer::Delivery::stall);
    }
    answered.insert(asked.user);
    return faster(asked);
  });
  const Strings arguments = suite(server, {"--in-flight", "4", "--resume"});
  for (const int replies : {5, 14, 27}) {
    allowed = replies;
    stalled = 0;
    const pid_t process = start(arguments, ScriptedServer::variables());
    EXPECT_TRUE(eventually([&] { return stalled == 4; }));
    kill(process, SIGKILL);
    finish(process);
  }
  allowed = 1000;
  EXPECT_EQ(hone(arguments, ScriptedServer::variables()).json()["all"]["passed"], 20);
  EXPECT_EQ(answered.size(), 40);
}

}  // namespace
}  // namespace hone
