// `hone optimize` with a model, which is a scripted server. The device is scripted too.
#include <atomic>
#include <csignal>

#include "cli/scripted_model.hpp"
#include "optimize/rejections.hpp"

namespace hone {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class EachPolicy : public Rewriting, public testing::WithParamInterface<std::tuple<std::string, std::string>> {};

TEST_P(EachPolicy, TakesASlowKernelToAFastOne) {
  const auto [policy, api] = GetParam();
  const ScriptedServer server([](const Asked& asked) {
    if (asked.user.find("You are the critic") != std::string::npos)
      return ScriptedAnswer("Bottleneck: it sleeps\nRemedy: wake it");
    return ScriptedAnswer(asked.user.find("Step 1:") != std::string::npos ? "Step 1: wake it\nScore 1: 1"
                                                                          : fenced(taking(500)));
  });
  const json output = optimize(server, {"slow.cpp", "--rounds", "1", "--policy", policy}, 0, api);
  EXPECT_THAT(outcomes_of(output), ElementsAre("improved"));
  EXPECT_EQ(read("out/rewrite_1.cpp"), taking(500));
  const bool asks_first = policy == "critic" || policy == "tree";
  ASSERT_EQ(server.requests().size(), asks_first ? 2 : 1);
  EXPECT_THAT(server.requests().back().user, HasSubstr(asks_first           ? "wake it"
                                                       : policy == "bandit" ? "Use tiling"
                                                                            : "Write a faster"));
  EXPECT_EQ(output["rewrites"]["output_tokens"], 20 * server.requests().size());
}

INSTANTIATE_TEST_SUITE_P(Rewriting, EachPolicy,
                         testing::Values(std::tuple("greedy", "openai"), std::tuple("critic", "anthropic"),
                                         std::tuple("bandit", "openai"), std::tuple("elites", "anthropic"),
                                         std::tuple("tree", "responses")));

TEST_F(Rewriting, RepairsFromTheReasonThenTunesTheRewriteAndExportsTheTrajectory) {
  const std::string tunable = scripted_kernel("PAUSE", {"tune PAUSE = 9000, 500"}, "1");
  const ScriptedServer server({"Technique: Less Sleep.\n" + fenced(tunable),
                               "<<<<<<< SEARCH\n#define IS_WRONG 1\n=======\n#define IS_WRONG 0\n>>>>>>> REPLACE\n"});
  json output = optimize(server, {"slow.cpp", "--rounds", "2", "--seed", "987654321"});
  EXPECT_THAT(outcomes_of(output), ElementsAre("rejected", "improved"));
  EXPECT_EQ(output["winner"]["params"], json({{"PAUSE", 500}}));
  EXPECT_EQ(output["winner"]["held_out"]["verdict"], "pass");
  const std::vector<Asked> asked = server.requests();
  EXPECT_THAT(asked.at(0).user, AllOf(HasSubstr(taking(6000)), HasSubstr("out f32 y[n]"), HasSubstr("- copy: "),
                                      HasSubstr("% of the limit of"), HasSubstr("Its profile"),
                                      HasSubstr("What tends to help"), Not(HasSubstr("{{"))));
  EXPECT_THAT(asked.at(1).user, AllOf(HasSubstr(tunable), HasSubstr("is `wrong`: y["), Not(HasSubstr("987654321")),
                                      Not(HasSubstr("seed"))));

  const Strings lines = split(trim(hone({"export", "--trajectories"}).out), '\n');
  ASSERT_EQ(lines.size(), 2);
  json first = json::parse(lines[0]);
  EXPECT_TRUE(first["prompt"] == asked[0].user && first["verdict"] == "wrong" && first["reward"] == 0) << first;
  EXPECT_THAT(first["reply"], HasSubstr(tunable));
  EXPECT_GT(json::parse(lines[1])["reward"].get<double>(), 0);
  EXPECT_EQ(hone({"export", "--trajectories", "9"}).status, 2);

  for (const fs::path& file : {home() / "store.sqlite", path("out/report.json")})
    EXPECT_THAT(try_read(file).value(), Not(HasSubstr(ScriptedServer::kKey)));
  const ScriptedServer later({"No."});
  optimize(later, {"slow.cpp", "--rounds", "1"});
  EXPECT_THAT(later.requests().at(0).user, testing::ContainsRegex("- less sleep: [0-9.]+x over 1 rewrite"));
}

TEST_F(Rewriting, UnusableRepliesAreReportedAndNeverScored) {
  const ScriptedServer server({"I would unroll it.", ScriptedAnswer::cut_off(fenced(taking(1))),
                               "<<<<<<< SEARCH\nmissing\n=======\nnew\n>>>>>>> REPLACE\n",
                               fenced("// The same again.\n" + taking(6000)),
                               ScriptedAnswer::failure(400, "too long", "context_length_exceeded")});
  const json output = optimize(server, {"slow.cpp", "--rounds", "5"});
  EXPECT_THAT(outcomes_of(output), ElementsAre("prose", "cut_off", "bad_edit", "duplicate", "refused"));
  for (const json& round : output["rewrites"]["rounds"])
    EXPECT_TRUE(round["trials"] == 0 && round["reward"].is_null() && !round["reason"].get<std::string>().empty())
        << round;
  EXPECT_THAT(server.requests().at(4).user, HasSubstr("Round 4: duplicate: it is the starting kernel again"));
  EXPECT_EQ(output["improved"], false);
}

TEST_F(Rewriting, RealJudgeProfilesTheStartAndTakesARewriteThroughTheGate) {
  is_scripted = false;
  write("slow.cpp", scale_kernel({}, "if (n > 900) " + kMuchWork));
  const ScriptedServer server({fenced(scale_kernel())});
  EXPECT_EQ(optimize(server, {"slow.cpp", "--rounds", "1"})["winner"]["kernel"], "rewrite_1.cpp");
  EXPECT_THAT(server.requests().at(0).user, AllOf(HasSubstr("- copy: "), HasSubstr("Its profile")));
}

TEST_F(Rewriting, AFastRewriteThatFallsAtTheGateIsRepairedAndWins) {
  const std::string flawed = scripted_kernel("207", {}, "depth == 2");
  const ScriptedServer server({"Technique: luck\n" + fenced(flawed), fenced(taking(207))});
  const json output = optimize(server, {"slow.cpp", "--rounds", "2"});
  EXPECT_THAT(outcomes_of(output), ElementsAre("rejected", "improved"));
  EXPECT_EQ(output["winner"]["kernel"], "rewrite_2.cpp");
  EXPECT_NEAR(output["winner"]["speedup"]["value"].get<double>(), 29, 0.1);
  EXPECT_THAT(server.requests().at(1).user,
              AllOf(HasSubstr(flawed), HasSubstr(taking(6000)), HasSubstr("held out"), Not(HasSubstr("y[0]"))));
}

TEST_F(Rewriting, OneThatFallsInTheFinalsGetsItsRepairsBeyondTheRounds) {
  write("scale/rival.cpp", taking(5000));
  add_to_task("baselines = [\"rival.cpp\"]");
  const std::string flawed = scripted_kernel("207", {}, "beside_baseline");
  const ScriptedServer server({fenced(flawed), fenced(kWrong), fenced(taking(210))});
  const json output = optimize(server, {"slow.cpp", "--rounds", "1"});
  EXPECT_THAT(outcomes_of(output), ElementsAre("rejected", "rejected", "improved"));
  EXPECT_EQ(output["winner"]["kernel"], "rewrite_3.cpp");
}

TEST_F(Rewriting, LessonsComeFromKernelsThatPassedTheGateInLikeTasks) {
  optimize(ScriptedServer({"Technique: luck\n" + fenced(scripted_kernel("9", {}, "depth == 2"))}),
           {"slow.cpp", "--rounds", "1"});
  optimize(ScriptedServer({"Technique: skill\n" + fenced(taking(500))}), {"slow.cpp", "--rounds", "1"});
  const ScriptedServer later({"No."});
  optimize(later, {"slow.cpp", "--rounds", "1"});
  EXPECT_THAT(later.requests().at(0).user, AllOf(HasSubstr("- skill: 12.00x"), Not(HasSubstr("luck"))));
  edit("scale/task.toml", "x[n]", "x[n, 1]");
  optimize(later, {"slow.cpp", "--rounds", "1"});
  EXPECT_THAT(later.requests().at(1).user, Not(HasSubstr("skill")));
}

TEST_F(Rewriting, NothingIsAskedBeforeTheReferenceHasRun) {
  is_scripted = false;
  edit("scale/reference.cpp", "y[i] =", "nonsense =");
  const ScriptedServer server({fenced(taking(1))});
  optimize(server, {"--from-scratch", "--device", "cpu"}, 2);
  EXPECT_THAT(server.requests(), testing::IsEmpty());
}

TEST_F(Rewriting, TakesTheBlockWithAnEntryPointInAnyLanguageThatTheDeviceRuns) {
  const std::string usage =
      fenced("extern \"C\" void scale(float*, const float*, int, float);\nint main() { scale(0, 0, 0, 1); }");
  const ScriptedServer server({fenced(taking(500)) + "Use it so:\n" + usage, fenced(read("scale/plain.cu"))});
  const json output = optimize(server, {"slow.cpp", "--rounds", "2", "--language", "python"});
  EXPECT_THAT(server.requests().at(0).user, AllOf(HasSubstr("One Python file"), Not(HasSubstr("SEARCH"))));
  EXPECT_EQ(read("out/rewrite_1.cpp"), taking(500));
  EXPECT_EQ(output["rewrites"]["rounds"][1]["verdict"], "unsupported");
  optimize(server, {"slow.cpp", "--language", "cuda"}, 2);
}

TEST_F(Rewriting, FromAPyTorchReferenceItWritesCppAndStartsFromTheGeneratedKernel) {
  fs::remove_all(path("scale"));
  write("scale/task.toml",
        "reference = 'reference.py'\nformula = 'formula.txt'\nargs = ['out f32 y[n]', 'in f32 x[n]', 'i32 n']\n"
        "axes.n = { min = 1, max = 99 }\nshapes = [{ n = 9 }]\n");
  write("scale/formula.txt", "y[i] = 2 * x[i]\n");
  write("scale/reference.py", "import torch\n#define TIME_US 5\ndef run(x): return 2 * x\n");
  const ScriptedServer server({"No."});
  optimize(server, {"--device", "cpu", "--rounds", "1"});
  EXPECT_THAT(server.requests().at(0).user,
              AllOf(HasSubstr("One C++20 file"), HasSubstr("Generated by hone"), HasSubstr("SEARCH")));
}

TEST_F(Rewriting, APromptShowsTheKernelAsItWasWrittenAndWhatTheJudgeDoes) {
  const std::string written = "#include <hone/narrow.hpp>\n#include <hone/philox.hpp>\n" + taking(6000);
  write("slow.cpp", written);
  const ScriptedServer server({fenced(taking(6001)), "No."});
  optimize(server, {"slow.cpp", "--rounds", "2"});
  const std::string prompt = server.requests().at(1).user;
  EXPECT_THAT(prompt, AllOf(HasSubstr(written), Not(HasSubstr("struct Minifloat")), HasSubstr("## <hone/philox.hpp>"),
                            HasSubstr("hone: define"), HasSubstr("ties; outliers"),
                            HasSubstr("It has these extensions"), Not(HasSubstr("Change the task"))));
  EXPECT_THAT(prompt, HasSubstr("Round 1: no better, 6001.0 us"));
}

TEST_F(Rewriting, ThreeRepliesThatAreAllThinkingEndTheRun) {
  for (const std::string api : {"openai", "responses", "anthropic"}) {
    ScriptedAnswer pondering = ScriptedAnswer::cut_off("");
    pondering.thinking = "Hmm.";
    const ScriptedServer server({pondering});
    EXPECT_THAT(optimize(server, {"slow.cpp"}, 3, api)["error"].get<std::string>(), HasSubstr("--max-reply-tokens"));
    EXPECT_EQ(server.requests().size(), 3);
  }
}

TEST_F(Rewriting, EachRoundPrintsWhatHasBeenSpentUntilTheMoneyIsGone) {
  const ScriptedServer server({fenced(taking(500)), "Words."});
  const Ran ran = hone(command(server.url(), {"slow.cpp", "--price", "1000,5000", "--max-cost", "$0.35"}),
                       ScriptedServer::variables());
  EXPECT_THAT(ran.err, AllOf(HasSubstr("round 1: improved, 500.0 us; so far 100 tokens in and 20 out ($0.20)\n"),
                             HasSubstr("round 2: prose")));
  EXPECT_EQ(ran.json()["rewrites"]["stop"], "cost");
  EXPECT_DOUBLE_EQ(ran.json()["rewrites"]["cost"].get<double>(), 0.4);
  optimize(server, {"slow.cpp", "--max-cost", "1"}, 2);
}

TEST_F(Rewriting, RewriteCannotIncludeTheTasksKernelsOrBaselines) {
  write("scale/vendor.cpp", scale_kernel());
  add_to_task("baselines = [\"vendor.cpp\"]");
  const ScriptedServer server({fenced("#include \"vendor.cpp\"\n// hone: entry scale\n")});
  const json output = optimize(server, {"scale/plain.cpp", "--rounds", "1"});
  EXPECT_THAT(outcomes_of(output), ElementsAre("rejected"));
  EXPECT_THAT(output.at("rewrites").dump(), HasSubstr("build_error"));
}

TEST_F(Rewriting, WritesAKernelFromNothingAndPortsOneFromAnotherBackEnd) {
  const ScriptedServer server({fenced(taking(500))});
  EXPECT_EQ(optimize(server, {"plain.cu", "--device", "cpu", "--rounds", "1"})["winner"]["file"], "out/rewrite_1.cpp");
  EXPECT_THAT(server.requests().at(0).user, AllOf(HasSubstr("Port it"), HasSubstr(read("scale/plain.cu"))));
  for (const char* kernel : {"plain.cu", "plain.cl", "plain.cpp"}) fs::remove(path("scale") / kernel);
  EXPECT_EQ(optimize(server, {"--device", "cpu", "--rounds", "1"})["winner"]["kernel"], "rewrite_1.cpp");
  EXPECT_THAT(server.requests().at(1).user,
              AllOf(HasSubstr("Write a first kernel"), HasSubstr(read("scale/reference.cpp"))));
  const json nothing = optimize(ScriptedServer({fenced(kWrong)}), {"--device", "cpu", "--rounds", "1"}, 1);
  EXPECT_TRUE(nothing["winner"].is_null() && nothing["start"].is_null());
}

TEST_F(Rewriting, SeveralRequestsAreInFlight) {
  std::atomic<int> arrived = 0;
  const ScriptedServer server([&](const Asked&) {
    ++arrived;
    return ScriptedAnswer(eventually([&] { return arrived >= 3; }) ? "Together." : fenced(kWrong));
  });
  EXPECT_THAT(outcomes_of(optimize(server, {"slow.cpp", "--rounds", "3", "--in-flight", "3"})),
              ElementsAre("prose", "prose", "prose"));
}

TEST_F(Rewriting, StopsAtTheLimitsOnTokensAndTime) {
  const ScriptedServer chatty({"Words."});
  json output = optimize(chatty, {"slow.cpp", "--max-tokens", "200"});
  EXPECT_EQ(output["rewrites"]["stop"], "tokens");
  EXPECT_EQ(chatty.requests().size(), 2);
  output = optimize(ScriptedServer({ScriptedAnswer("Slowly.", ScriptedAnswer::Delivery::stall)}),
                    {"slow.cpp", "--budget", "1s"});
  EXPECT_EQ(output["rewrites"]["stop"], "budget");
  EXPECT_EQ(output["winner"]["kernel"], "slow.cpp");
}

TEST_F(Rewriting, DeadEndpointEndsTheRunWithItsStateSavedAndResumeRepeatsNoRequest) {
  const ScriptedServer dying({"Bottleneck: a\nRemedy: b", fenced(taking(2000)), "Bottleneck: c\nRemedy: paid for",
                              ScriptedAnswer::failure(503, "gone")});
  json output = optimize(dying, {"slow.cpp", "--rounds", "2", "--policy", "critic", "--retries", "0"}, 3);
  EXPECT_THAT(output["error"], HasSubstr("gone"));
  EXPECT_THAT(outcomes_of(output), ElementsAre("improved", "pending"));
  EXPECT_EQ(output["winner"]["kernel"], "rewrite_1.cpp");

  const ScriptedServer revived({fenced(taking(100))});
  output = optimize(revived, {"slow.cpp", "--rounds", "2", "--policy", "critic", "--resume"});
  EXPECT_THAT(outcomes_of(output), ElementsAre("improved", "improved"));
  ASSERT_EQ(revived.requests().size(), 1);
  EXPECT_THAT(revived.requests()[0].user, HasSubstr("paid for"));
  EXPECT_EQ(output["rewrites"]["input_tokens"], 400);
}

TEST_F(Rewriting, CtrlCWritesTheBestRewriteSoFar) {
  const ScriptedServer server({fenced(taking(500)), ScriptedAnswer("Slowly.", ScriptedAnswer::Delivery::stall)});
  const pid_t process = start(command(server.url(), {"slow.cpp"}), ScriptedServer::variables());
  EXPECT_TRUE(eventually([&] { return server.requests().size() == 2; }));
  kill(process, SIGINT);
  const Ran ran = finish(process);
  EXPECT_EQ(ran.status, 130) << ran;
  EXPECT_EQ(read("out/rewrite_1.cpp"), taking(500));
}

TEST_F(Rewriting, ConfidentLosersSkipTheDeviceAfterOneIsMeasured) {
  const std::string gloom = "Speed-up: 0.5\nConfidence: 0.95";
  const ScriptedServer server({fenced(taking(12000)), gloom, fenced(taking(12001)), gloom});
  json output = optimize(server, {"slow.cpp", "--rounds", "2", "--forecast"});
  EXPECT_THAT(outcomes_of(output), ElementsAre("no_better", "skipped"));
  EXPECT_EQ(output["rewrites"]["forecasts"]["right"], 1);
  EXPECT_THAT(server.requests().at(1).user, AllOf(HasSubstr(taking(6000)), HasSubstr(taking(12000))));
}

TEST_F(Rewriting, ProposerGetsAnOverriddenPromptInWhichTextStaysText) {
  ASSERT_EQ(hone({"export", "--prompts", "mine"}).status, 0);
  write("mine/rewrite.md", "Mine: {{description}} {{> answer.md}}");
  edit("scale/task.toml", "description = \"", "description = \"<a & {{task}}> ");
  write("reply.txt", fenced(taking(500)));
  const Ran ran = hone({"optimize", "scale", "slow.cpp", "--proposer", "cat > prompt.txt; cat reply.txt", "--rounds",
                        "1", "--prompts", "mine"});
  EXPECT_THAT(ran.out, AllOf(HasSubstr("improved"), HasSubstr("rewrite_1.cpp"))) << ran;
  EXPECT_THAT(read("prompt.txt"), AllOf(HasSubstr("Mine: <a & {{task}}> "), HasSubstr("Technique:")));
}

TEST_F(Rewriting, BadUsageIsRefusedBeforeAnyRequest) {
  write("misnamed/rewrit.md", "");
  write("broken/rewrite.md", "{{#open}}");
  const auto refusal = [&](const Strings& flags) {
    Strings arguments = {"optimize", "scale", "slow.cpp"};
    append(arguments, flags);
    return json_of(arguments, 2).at("error").get<std::string>();
  };
  EXPECT_THAT(refusal({"--rounds", "3"}), HasSubstr("need --model"));
  EXPECT_THAT(refusal({"--proposer", "touch asked", "--policy", "gredy"}), HasSubstr("did you mean 'greedy'"));
  EXPECT_THAT(refusal({"--proposer", "touch asked", "--prompts", "misnamed"}), HasSubstr("did you mean 'rewrite.md'"));
  EXPECT_THAT(refusal({"--proposer", "touch asked", "--prompts", "broken"}), HasSubstr("no Mustache template"));
  EXPECT_FALSE(fs::exists(path("asked")));
}

TEST(GateRejection, ANarrowMissIsPutDownToRounding) {
  const auto hint = [](double of_allowed) {
    return with_size_hidden({.verdict = Verdict::wrong, .errors = Errors{.of_allowed = of_allowed}}, Task()).reason;
  };
  EXPECT_THAT(hint(1.6), HasSubstr("look at rounding"));
  EXPECT_THAT(hint(1e4), HasSubstr("no whole tile"));
}

}  // namespace
}  // namespace hone
