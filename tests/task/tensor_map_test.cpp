#include "kernel/tensor_map.hpp"

#include "support/bad_input.hpp"
#include "task/task.hpp"

namespace hone {
namespace {

class MapLine : public testing::Test {
 protected:
  MapLine() {
    task_.axes = {{.name = "heads", .max = 64}, {.name = "rows", .max = 4096}, {.name = "cols", .max = 4096}};
    for (const char* text : {"out f32 y[rows, cols]", "in bf16 x[heads, rows, cols]", "i32 rows"})
      task_.arguments.push_back(parse_argument(text, {}, {}));
  }

  KernelRef kernel_with(const std::string& line, const std::string& call = "launch f<<<1, 1>>>(y)") const {
    const std::string source = fmt::format("// hone: scratch u8 s[256]\n// hone: {}\n// hone: {}\n", line, call);
    return parse_kernel(task_, "k.cu", "k.cu", source);
  }

  Tiling tiling(const std::string& line, std::int64_t cols = 72) const {
    const KernelRef kernel = kernel_with(line);
    if (!kernel->problem.empty()) throw BadInput(kernel->problem);
    return tiling_of(kernel->maps.at(0), task_.scope_at({{"heads", 3}, {"rows", 100}, {"cols", cols}}));
  }

  Task task_;
};

TEST_F(MapLine, TakesTheTensorsOwnExtentsOrOthers) {
  const Tiling own = tiling("map t = x in tiles of [128, 64]");
  EXPECT_THAT(own.extents, testing::ElementsAre(3, 100, 72));
  EXPECT_THAT(own.tile, testing::ElementsAre(1, 128, 64));
  EXPECT_EQ(own.type, Type::bf16);
  EXPECT_THAT(tiling("map t = x[heads * rows, cols] in tiles of [8, 8]").extents, testing::ElementsAre(300, 72));
  EXPECT_THAT(tiling("map t = s in tiles of [64]").tile, testing::ElementsAre(64));
}

TEST_F(MapLine, SwizzlesRowsOfThirtyTwoSixtyFourAndOneHundredAndTwentyEightBytes) {
  for (const auto& [cols, span] : std::map<int, int>{{4, 0}, {8, 32}, {12, 0}, {16, 64}, {32, 128}, {64, 0}})
    EXPECT_EQ(tiling(fmt::format("map t = y in tiles of [8, {}]", cols)).swizzle_bytes(), span) << cols;
}

TEST_F(MapLine, SaysWhatTheCopyEngineWouldRefuse) {
  const std::vector<Refused> lines = {
      {"map t = rows in tiles of [8]", "k.cu:2: `map` needs a tensor"},
      {"map t = x [8, 64]", "in tiles of [rows, columns]"},
      {"map x = x in tiles of [8, 64]", "the name 'x' is already taken"},
      {"map t = x in tiles of [BM, 64]", "BM"},
      {"map t = y in tiles of [1, 8, 64]", "the tile has 3 sizes, but y has 2"},
      {"map t = x[1, 1, 1, 1, 1, 8] in tiles of [8]", "at most 5 dimensions"},
      {"map t = x[heads + 1, rows, cols] in tiles of [8, 64]", "covers 28800 elements, but x has 21600"},
      {"map t = x in tiles of [257, 64]", "'257' is 257, but a tile's side must be 1 to 256"},
      {"map t = x in tiles of [8, 4]", "a row of the tile has 8 bytes"}};
  for (const Refused& line : lines)
    EXPECT_THAT(refusal_of([&] { tiling(line.input); }), testing::HasSubstr(line.message)) << line.input;
  EXPECT_THAT(refusal_of([&] { tiling("map t = x in tiles of [8, 64]", 70); }),
              testing::HasSubstr("add `require cols % 8 == 0`"));
  EXPECT_THAT(kernel_with("map t = x in tiles of [8, 64]", "entry run")->problem, testing::HasSubstr("launch form"));
}

}  // namespace
}  // namespace hone
