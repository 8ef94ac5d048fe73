#include "tune/strategy.hpp"

#include <set>

#include "support/bad_input.hpp"
#include "task/directive.hpp"
#include "task/task.hpp"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

Space space_of(const Strings& lines, std::vector<Scope> scopes = {Scope()}) {
  Kernel kernel;
  for (const std::string& line : lines) apply_directive(kernel, {line}, {}, {});
  return {std::make_shared<Kernel>(kernel), std::move(scopes)};
}

Strings proposals(const std::string& name, const Space& space, std::size_t most = 1000, std::uint64_t seed = 1) {
  const std::unique_ptr<Strategy> strategy = make_strategy(name, space, seed);
  Strings all;
  for (std::optional<Point> point; all.size() < most && (point = strategy->propose());)
    all.push_back(to_string(space.params_of(*point)));
  return all;
}

const Strings kTrillion = {"tune A = 1..1000", "tune B = 1..1000", "tune C = 1..1000", "tune D = 1..1000",
                           "require D % 2 == 0"};

TEST(Space, ReachesAnyOfATrillionPointsWithoutListingThem) {
  const Space space = space_of(kTrillion);
  EXPECT_EQ(space.volume(), 1e12);
  EXPECT_THAT(space.point_at(999'000'123'456), ElementsAre(999, 0, 123, 456));
}

TEST(Space, AllowsOnlyPointsThatSuitEveryTarget) {
  const Space space = space_of({"tune A = 0..8", "require n % A == 0"}, {{{"n", 12}}, {{"n", 8}}});
  EXPECT_THAT(proposals("exhaustive", space), ElementsAre("A=1", "A=2", "A=4"));
}

TEST(Space, HonoursARequireThatNamesADefinedMacro) {
  const Space space = space_of({"tune A = 1..8", "define PARTS = n / A", "require PARTS >= 4"}, {{{"n", 8}}});
  EXPECT_THAT(proposals("exhaustive", space), ElementsAre("A=1", "A=2"));
}

TEST(Strategy, EachProposesEveryAllowedPointOnceAndThenStops) {
  for (const std::string& name : strategy_names()) {
    EXPECT_THAT(proposals(name, space_of({"tune A = 1..3", "tune B = 1, 2", "require A != B"})),
                UnorderedElementsAre("A=1 B=2", "A=2 B=1", "A=3 B=1", "A=3 B=2"))
        << name;
    EXPECT_THAT(proposals(name, space_of({})), ElementsAre("")) << name;
    EXPECT_THAT(proposals(name, space_of({"tune A = 1, 2", "require A > 2"})), ElementsAre()) << name;
  }
}

TEST(Strategy, EachProposesDistinctAllowedPointsOfATrillion) {
  for (const std::string& name : strategy_names()) {
    const Strings points = proposals(name, space_of(kTrillion));
    EXPECT_EQ(std::set(points.begin(), points.end()).size(), 1000) << name;
    for (const std::string& point : points) ASSERT_EQ((point.back() - '0') % 2, 0) << name << ' ' << point;
  }
}

TEST(Strategy, RandomOrderFollowsItsSeed) {
  for (const Space& space : {space_of(kTrillion), space_of({"tune A = 1..100"})}) {
    EXPECT_EQ(proposals("random", space, 20, 1), proposals("random", space, 20, 1));
    EXPECT_NE(proposals("random", space, 20, 1), proposals("random", space, 20, 2));
  }
}

TEST(Strategy, UnknownNameGetsASuggestion) {
  EXPECT_THAT(refusal_of([] { make_strategy("randm", space_of({}), 1); }),
              testing::HasSubstr("did you mean 'random'?"));
}

}  // namespace
}  // namespace hone
