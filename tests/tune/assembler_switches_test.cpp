#include "backend/profiler.hpp"
#include "export/project.hpp"
#include "export/winners.hpp"
#include "kernel/source_text.hpp"
#include "optimize/optimize.hpp"
#include "support/scripted_executor.hpp"
#include "support/workspace.hpp"

namespace hone {
namespace {

using testing::HasSubstr;

class AssemblerSwitches : public testing::Test, public Workspace {
 protected:
  void SetUp() override {
    try {
      device_ = find_typical_device("sm_90");
    } catch (const MachineFault& fault) {
      GTEST_SKIP() << fault.what();
    }
    add_fixture("planted");
    request_.task = load_task(path("planted/task.toml"));
    request_.targets = request_.task->targets;
  }

  Optimization optimized(const std::string& lines, const SearchLimits& limits = {}) {
    write("k.cu", "// hone: tune BLOCK = 64, 32\n// hone: launch f<<<1, BLOCK>>>(y)\n" + lines +
                      "\n__global__ void f(float* y) {}\n");
    Store store(path("store.sqlite"));
    Evaluator evaluator(device_, store, 1, {.cache = path("cache"), .open_executor = open_scripted_executor});
    return optimize(evaluator, request_, {load_kernel(*request_.task, "k.cu", path("k.cu"))}, {}, limits, {},
                    [](const std::string&) {});
  }

  DeviceInfo device_;
  Request request_{.timeout_s = 30};
};

TEST_F(AssemblerSwitches, OneThatGainsGoesIntoTheWinnersFileAndItsExport) {
  const Optimization outcome = optimized("#define TIME_US BLOCK * (register_limit == 128 ? 9000 : 10000)");
  const Trial& winner = outcome.winner.value();
  EXPECT_EQ(to_string(winner.result.params), "BLOCK=32 REGISTER_LIMIT=128");
  EXPECT_THAT(source_to_keep(*winner.kernel, {}, winner.result.params), HasSubstr("flags -maxrregcount=128"));
  const Files files = export_files(spec_of(request_, device_, outcome, {}, {}));
  EXPECT_THAT(files.at("export.json"), HasSubstr("\"-maxrregcount=128\""));
}

TEST_F(AssemblerSwitches, NoneIsTriedBeyondAGivenNumberOfTrials) {
  const Optimization outcome = optimized("#define TIME_US BLOCK * (register_limit ? 9000 : 10000)", {.trials = 2});
  EXPECT_EQ(to_string(outcome.winner.value().result.params), "BLOCK=32");
}

TEST_F(AssemblerSwitches, NoneWinsByNoiseOrPastTheGateOrAgainstTheKernelsOwn) {
  const std::string gains = "#define TIME_US BLOCK * (register_limit ? 9000 : 10000)\n";
  for (const std::string& lines :
       {std::string("#define TIME_US BLOCK * (register_limit ? 9900 : 10000)"),
        gains + "#define IS_WRONG register_limit && depth == 2", gains + "// hone: flags -maxrregcount=40"})
    EXPECT_EQ(to_string(optimized(lines).winner.value().result.params), "BLOCK=32") << lines;
}

}  // namespace
}  // namespace hone
