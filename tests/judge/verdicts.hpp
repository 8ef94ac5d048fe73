// Judging several kernels in one call of hone, and comparing the verdicts with a table.
#pragma once

#include <map>

#include "support/workspace.hpp"

namespace hone {

struct Expected {
  std::string kernel;
  /// A regular expression, such as `crash|violation`.
  std::string verdict = "pass";
  /// What the reason must say.
  Strings phrases = {};
};

struct Judged {
  Ran ran;
  /// By the kernel's name in the table.
  std::map<std::string, nlohmann::json> results;

  std::string text(const std::string& kernel, const std::string& field) const {
    return results.at(kernel).at(field).dump();
  }
  double time_us(const std::string& kernel) const { return results.at(kernel).at("timings").at(0).at("time_us"); }
};

class Verdicts : public testing::Test {
 protected:
  /// Runs `command`, such as {"check", "capped"}, on the table's kernels. A task that is not in the workspace yet is
  /// taken from the fixtures, and a kernel without an ending gets `ending`.
  Judged expect(Strings command, const std::vector<Expected>& table, Strings variables = {}) {
    if (!fs::exists(workspace.path(command.at(1)))) workspace.add_fixture(command[1]);
    for (const Expected& row : table)
      command.push_back(row.kernel + (fs::path(row.kernel).has_extension() ? "" : ending));
    if (!contains(command, "--seed")) append(command, {"--seed", "1"});
    command.emplace_back("--json");
    // Threads that spin make a busy machine several times slower.
    variables.emplace_back("OMP_WAIT_POLICY=passive");
    Judged judged{workspace.hone(command, variables)};
    const nlohmann::json results = judged.ran.json().value("results", nlohmann::json::array());
    if (results.size() != table.size()) throw std::runtime_error(testing::PrintToString(judged.ran));
    bool all_pass = true;
    for (std::size_t i = 0; i < table.size(); ++i) {
      const std::string reason = results[i].at("reason");
      SCOPED_TRACE(command[1] + "/" + table[i].kernel + ": " + reason + "\n" +
                   results[i].value("log", "").substr(0, 1000));
      EXPECT_THAT(results[i].at("verdict").get<std::string>(), testing::MatchesRegex(table[i].verdict));
      for (const std::string& phrase : table[i].phrases) EXPECT_THAT(reason, testing::HasSubstr(phrase));
      all_pass = all_pass && results[i].at("verdict") == "pass";
      judged.results[table[i].kernel] = results[i];
    }
    EXPECT_EQ(judged.ran.status, all_pass ? 0 : 1) << judged.ran.err;
    return judged;
  }

  /// Puts top-level keys before a task's text, and tables after it.
  void amend_task(const std::string& task, const std::string& keys, const std::string& tables = "") {
    if (!fs::exists(workspace.path(task))) workspace.add_fixture(task);
    workspace.write(task + "/task.toml", keys + "\n" + workspace.read(task + "/task.toml") + "\n" + tables + "\n");
  }

  Workspace workspace;
  std::string ending = ".cpp";
};

class GpuVerdicts : public Verdicts {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_GPU();
    ending = ".cu";
  }
};

/// For tests that hold on both devices. The parameter is the kernels' ending.
class VerdictsOnEachDevice : public Verdicts, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    ending = GetParam();
    if (on_gpu()) {
      SKIP_WITHOUT_GPU();
    }
  }

  bool on_gpu() const { return ending == ".cu"; }
};

}  // namespace hone

#define ON_EACH_DEVICE(Suite)                                    \
  INSTANTIATE_TEST_SUITE_P(Cpu, Suite, testing::Values(".cpp")); \
  INSTANTIATE_TEST_SUITE_P(Gpu, Suite, testing::Values(".cu"))
