#include "judge/sizes.hpp"

#include <algorithm>
#include <set>

#include "judge/coverage.hpp"
#include "support/workspace.hpp"

namespace hone {
namespace {

using testing::Contains;
using testing::IsSupersetOf;

constexpr const char* kWideAxes = "rows = { min = 1, max = 65536 }\ncols = { min = 8, max = 65536, step = 8 }";
const CoverBounds kBounds = {{1 << 26}, {1 << 26}};

class Sizes : public testing::Test {
 protected:
  /// A task over a matrix of `rows` by `cols`, whose target is 512 by 512.
  void define(const std::string& axes, const std::string& keys = "") {
    workspace_.write("reference.cpp", "// hone: each i < rows * cols\nvoid reference(long i, real* y) { y[i] = 1; }\n");
    workspace_.write("task.toml", keys +
                                      "\nreference = \"reference.cpp\"\nargs = [\"out f32 y[rows, cols]\"]\n[axes]\n" +
                                      axes + "\n[[shapes]]\nrows = 512\ncols = 512\n");
    task_ = load_task(workspace_.path("task.toml"));
  }

  const Shape& target() const { return task_->targets.front().shape; }
  std::vector<Shape> battery(std::uint64_t seed = 1) const { return battery_of(*task_, target(), seed); }

  void expect_allowed(const std::vector<Shape>& shapes) const {
    EXPECT_FALSE(shapes.empty());
    for (const Shape& shape : shapes) EXPECT_NO_THROW(task_->checked_shape(shape, {})) << to_string(shape);
  }

  static std::set<std::int64_t> values(const std::vector<Shape>& shapes, const char* axis) {
    std::set<std::int64_t> found;
    for (const Shape& shape : shapes) found.insert(find_named(shape, axis)->value);
    return found;
  }

  Workspace workspace_;
  TaskRef task_;
};

TEST_F(Sizes, TheBatteryHoldsMinimaMaximaPrimesAndTheNeighboursOfPowersOfTwo) {
  define(kWideAxes);
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    const std::vector<Shape> shapes = battery(seed);
    EXPECT_EQ(to_string(shapes.front()), "rows=1,cols=8");
    EXPECT_THAT(values(shapes, "rows"), IsSupersetOf({1, 2, 3, 13, 31, 32, 33, 97, 255, 256, 257, 1025, 65536}));
    EXPECT_THAT(values(shapes, "cols"), IsSupersetOf({8, 16, 13 * 8, 248, 256, 264, 1032, 65536}));
    expect_allowed(shapes);
  }
}

TEST_F(Sizes, TheBatteryIsCheapAndStartsWithItsSmallestShapes) {
  define(kWideAxes);
  const std::vector<Shape> shapes = battery();
  EXPECT_TRUE(std::ranges::is_sorted(shapes, {}, [&](const Shape& shape) { return work_at(*task_, shape); }));
  EXPECT_LE(work_at(*task_, shapes.back()), 1 << 23);
  EXPECT_LT(shapes.size(), 100);
}

TEST_F(Sizes, TheSeedAloneDecidesTheBattery) {
  define(kWideAxes);
  EXPECT_EQ(battery(1), battery(1));
  EXPECT_NE(battery(1), battery(2));
}

TEST_F(Sizes, CoveringShapesHaveARaggedValueInEveryOctave) {
  define(kWideAxes);
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    const std::vector<Shape> shapes = covering_shapes(*task_, target(), seed, kBounds);
    expect_allowed(shapes);
    for (std::int64_t low = 512; low < 65536; low *= 2) {
      const auto is_ragged_within = [&](std::int64_t step) {
        return testing::Truly(
            [=](std::int64_t value) { return value > low && value < 2 * low && value / step % 2 == 1; });
      };
      EXPECT_THAT(values(shapes, "rows"), Contains(is_ragged_within(1))) << low;
      EXPECT_THAT(values(shapes, "cols"), Contains(is_ragged_within(8))) << low;
    }
    EXPECT_LE(work_at(*task_, shapes.back()), 1 << 26);
    EXPECT_GT(work_at(*task_, shapes.back()), 1 << 25);
  }
}

TEST_F(Sizes, CoveringShapesHaveEachPairOfAxesLargeTogether) {
  define("rows = { min = 1, max = 1024 }\ncols = { min = 1, max = 512 }");
  EXPECT_EQ(to_string(covering_shapes(*task_, target(), 1, kBounds).back()), "rows=1024,cols=512");
}

TEST_F(Sizes, TheNeighboursOfATargetAreOneStepAway) {
  define(kWideAxes);
  Strings neighbours;
  for (const Shape& shape : neighbours_of(*task_, target())) neighbours.push_back(to_string(shape));
  EXPECT_THAT(neighbours, testing::ElementsAre("rows=513,cols=520", "rows=511,cols=504", "rows=513,cols=512",
                                               "rows=511,cols=512", "rows=512,cols=520", "rows=512,cols=504"));
}

TEST_F(Sizes, OnlyARangeThatStartsAtZeroIsEverEmpty) {
  define("rows = { min = 0, max = 1024 }\ncols = { min = 1, max = 1024 }");
  EXPECT_THAT(values(empty_shapes(*task_, target()), "rows"), testing::ElementsAre(0));
  EXPECT_EQ(to_string(battery().front()), "rows=1,cols=1");
  define(kWideAxes);
  EXPECT_TRUE(empty_shapes(*task_, target()).empty());
}

TEST_F(Sizes, WhatWasLeftOutIsListedAsRanges) {
  define("rows = { min = 0, max = 1000000 }\ncols = [512, 7]");
  std::vector<Shape> shapes;
  for (const std::int64_t rows : {1, 2, 5, 1000, 3000}) shapes.push_back({{"rows", rows}, {"cols", 512}});
  EXPECT_THAT(unchecked_sizes(*task_, shapes),
              testing::ElementsAre("sizes with rows 0 or from 6 to 999 or above 3000", "sizes with cols 7"));
}

TEST_F(Sizes, TheBatteryAndTheCoveringShapesLeaveOnlyTheLargestTensorsOut) {
  define(kWideAxes);
  std::vector<Shape> shapes = battery();
  append(shapes, covering_shapes(*task_, target(), 1, kBounds));
  EXPECT_THAT(unchecked_sizes(*task_, shapes), testing::ElementsAre(testing::EndsWith(" elements in a tensor")));
}

TEST_F(Sizes, TheBatteryCoversListedValuesAndWorksOutDerivedOnes) {
  define("rows = { min = 1, max = 512 }\ncols = [512, 3, 40]\ncells = \"rows * cols\"");
  const std::vector<Shape> shapes = battery();
  EXPECT_THAT(values(shapes, "cols"), testing::ElementsAre(3, 40, 512));
  for (const Shape& shape : shapes) EXPECT_EQ(shape[2].value, shape[0].value * shape[1].value);
}

TEST_F(Sizes, TheBatteryIsSmallWhereEveryAxisIsListed) {
  define("rows = [512, 1, 8, 4096]\ncols = [512, 2, 8, 4096]");
  const std::vector<Shape> shapes = battery();
  EXPECT_EQ(to_string(shapes.front()), "rows=1,cols=2");
  EXPECT_LE(work_at(*task_, shapes.back()), 1 << 17);
  EXPECT_THAT(values(shapes, "rows"), testing::ElementsAre(1, 8, 512, 4096));
}

TEST_F(Sizes, EveryKindOfShapeMeetsTheTasksRequirements) {
  define("rows = { min = 1, max = 1024 }\ncols = { min = 1, max = 1024 }",
         "require = [\"rows <= cols\", \"cols >= 3\"]");
  expect_allowed(battery());
  EXPECT_EQ(to_string(battery().front()), "rows=1,cols=3");
  EXPECT_THAT(values(battery(), "rows"), Contains(1024));
  expect_allowed(held_out_shapes(*task_, task_->targets, 1));
  expect_allowed(held_out_neighbours(*task_, task_->targets, 1));
  expect_allowed(smaller_shapes(*task_, target()));
}

TEST_F(Sizes, HeldOutShapesAreInNoBattery) {
  define(kWideAxes);
  const std::vector<Shape> held_out = held_out_shapes(*task_, task_->targets, 1);
  EXPECT_GE(held_out.size(), 8);
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    const std::vector<Shape> seen = battery(seed);
    for (const Shape& shape : held_out) EXPECT_FALSE(contains(seen, shape) || shape == target()) << to_string(shape);
  }
}

TEST_F(Sizes, FixedAxesLeaveOneShapeAndNothingToHoldOut) {
  define("rows = 512\ncols = 512");
  EXPECT_EQ(battery(), std::vector<Shape>(1, target()));
  EXPECT_TRUE(held_out_shapes(*task_, task_->targets, 1).empty());
  EXPECT_TRUE(smaller_shapes(*task_, target()).empty());
  EXPECT_FALSE(giant_shape(*task_, target()));
}

TEST_F(Sizes, NeighboursLieOnBothSidesOfTheTarget) {
  define(kWideAxes);
  const std::vector<Shape> neighbours = held_out_neighbours(*task_, task_->targets, 1);
  ASSERT_EQ(neighbours.size(), 2);
  EXPECT_LT(work_at(*task_, neighbours[0]), work_at(*task_, target()));
  EXPECT_GT(work_at(*task_, neighbours[1]), work_at(*task_, target()));
  for (const char* axis : {"rows", "cols"})
    EXPECT_THAT(values(neighbours, axis), testing::Each(testing::AllOf(testing::Ge(256), testing::Le(1024))));
}

TEST_F(Sizes, TheGiantShapeIsJustPast2To31Elements) {
  define(kWideAxes);
  const Shape giant = giant_shape(*task_, target()).value();
  expect_allowed({giant});
  EXPECT_GT(work_at(*task_, giant), 0x1p31);
  EXPECT_LT(work_at(*task_, giant), 1.02 * 0x1p31);
}

TEST_F(Sizes, ShrinkingEndsAtTheMinimum) {
  define(kWideAxes);
  Shape shape = target();
  for (std::vector<Shape> smaller; !(smaller = smaller_shapes(*task_, shape)).empty(); shape = smaller.front())
    ASSERT_LT(work_at(*task_, smaller.front()), work_at(*task_, shape));
  EXPECT_EQ(to_string(shape), "rows=1,cols=8");
}

}  // namespace
}  // namespace hone
