// The task `hmc` has no one right answer, so its check must tell samplers apart by their statistics.
#include "base/embedded.hpp"
#include "base/text.hpp"
#include "support/workspace.hpp"

namespace hone {
namespace {

TEST(StatisticalCheck, RejectsWrongSamplersAndPassesOtherRandomNumbers) {
  struct Edit {
    std::string name, from, to, verdict = "wrong";
  };
  const std::vector<Edit> edits = {
      {"other_numbers", "iteration, item, 0)", "iteration, item, 1)", "pass"},
      {"always_accepts", "logarithm(uniforms[0]) <", "-1e9F <"},
      {"shared_numbers", "philox(first_chain + lane,", "philox(first_chain,"},
      {"shared_by_two", "philox(first_chain + lane,", "philox((first_chain + lane) / 2,"},
      {"shared_by_blocks", "philox(first_chain + lane,", "philox((first_chain + lane) % 1024,"},
      {"hot_momenta", "radius = -2 *", "radius = -2.4F *"},
      {"long_last_kick", "step < steps ? time : time / 2", "time"},
      {"skips_ragged_rows", "for (; i < dim; ++i) potential", "for (; i < 0; ++i) potential"},
  };
  const std::string right = shipped("tasks/hmc/chain_per_lane.cpp");
  const Workspace workspace;
  Strings command = {"check", "hmc"};
  for (const Edit& edit : edits) {
    ASSERT_THAT(right, testing::HasSubstr(edit.from));
    workspace.write(command.emplace_back(edit.name + ".cpp"), replace_all(right, edit.from, edit.to));
  }
  command.insert(command.end(), {"--shape", "chains=4096,dim=12,iterations=4,steps=8", "--seed", "1", "--json"});

  const Ran ran = workspace.hone(command);
  ASSERT_EQ(ran.status, 1) << ran;
  for (std::size_t i = 0; i < edits.size(); ++i) {
    EXPECT_EQ(ran.json()["results"][i]["verdict"], edits[i].verdict) << edits[i].name;
  }
}

}  // namespace
}  // namespace hone
