// The tile library. Each primitive is the subject of a kernel in tests/fixtures/tiles, which the judge checks.
#include "backend/cuda/parts.hpp"
#include "backend/cuda/toolkit.hpp"
#include "rewrite/prompt_fields.hpp"
#include "support/workspace.hpp"
#include "task/catalog.hpp"

namespace hone {
namespace {

struct TileKernel {
  std::string task;
  std::string file;
  /// Where `optimize` tries each of its tuned values. Every shipped kernel's ring wraps at these.
  std::string shape;
  int trials = 1;
};

const std::vector<TileKernel> kTileKernels = {
    {"tiles/copy", "engine.cu", "layers=3,rows=1000,cols=904"},
    {"tiles/copy", "swizzle.cu", "layers=3,rows=1000,cols=904"},
    {"tiles/copy", "warp.cu", "layers=3,rows=1000,cols=904"},
    {"tiles/copy", "registers.cu", "layers=3,rows=1000,cols=904"},
    {"tiles/copy", "pipeline.cu", "layers=3,rows=1000,cols=904", 7},
    {"tiles/copy", "adding.cu", "layers=3,rows=1000,cols=904"},
    {"tiles/copy", "bulk.cu", "layers=3,rows=1000,cols=904"},
    {"tiles/bytes", "fp8.cu", "m=128,n=16"},
    {"tiles/rows", "rows.cu", "rows=256", 2},
    {"tiles/product", "mma.cu", "m=128,n=256"},
    {"tiles/product", "wgmma.cu", "m=128,n=256", 3},
    {"gemm", "ampere.cu", "m=1100,n=1304,k=456", 27},
    {"gemm", "hopper.cu", "m=3001,n=2776,k=456", 96},
    {"gemm_swiglu", "hopper.cu", "m=3001,n=1304,k=456", 16},
    {"attention", "hopper.cu", "batch=2,heads=13,seq=1100,dim=128,causal=1", 14},
    {"attention", "hopper.cu", "batch=2,heads=13,seq=1100,dim=64,causal=0", 14},
    {"gemm_fp8", "hopper.cu", "m=1100,n=1304,k=912", 6},
    {"gemm_int4", "hopper.cu", "m=27,n=1003,k=3712", 6},
    {"gemm_2_4", "hopper.cu", "m=1100,n=1304,k=1024", 12},
    {"dora", "hopper.cu", "tokens=37,outputs=1304,inputs=1096,rank=200", 6},
    {"attention_backward", "hopper.cu", "batch=1,kv_heads=2,queries=2,seq=700"}};

class Tiles : public testing::Test, public Workspace {
 protected:
  void SetUp() override {
    try {
      nvrtc_version();
    } catch (const MachineFault& fault) {
      GTEST_SKIP() << fault.what();
    }
    add_fixture("tiles");
  }

  Ran profile_for_hopper(const std::string& task, const std::string& file) const {
    return hone({"profile", task, file, "--arch", "sm_90", "--json"});
  }

  /// The reason why a kernel with this body does not build, or "".
  std::string objection_to(const std::string& body) const {
    write("k.cu", fmt::format(R"(// hone: arch sm_90a
// hone: map x_map = x in tiles of [64, 64]
// hone: launch f<<<1, 128>>>(x_map)
#include <hone/tile.cuh>
using namespace hone::tile;
__global__ void f(const __grid_constant__ Map<64, 3> x) {{
  __shared__ Shared<64, 128> a;
  __shared__ Barrier landed;
  {};
}})",
                              body));
    const Ran ran = profile_for_hopper("tiles/copy", "k.cu");
    return ran.status == 0 ? "" : ran.out;
  }
};

TEST_F(Tiles, EveryKernelKeepsItsTilesInRegistersAndOverlapsItsProducts) {
  for (const TileKernel& kernel : kTileKernels) {
    const Ran ran = hone({"profile", kernel.task, kernel.file, "--shape", kernel.shape, "--arch", "sm_90", "--json"});
    ASSERT_EQ(ran.status, 0) << ran;
    EXPECT_EQ(ran.json()["profile"]["launches"][0]["local_bytes"], 0) << ran;
    EXPECT_THAT(ran.out, testing::Not(testing::HasSubstr("the assembler warns"))) << ran;
  }
}

TEST_F(Tiles, TheProfileTellsOfProductsThatWaitForEachOther) {
  write("k.cu", replace_all(shipped("tasks/gemm/hopper.cu"), "wait_for_products<1>();", "sums.values[0] += k;"));
  EXPECT_THAT(profile_for_hopper("gemm", "k.cu").out, testing::HasSubstr("the assembler warns: (C75"));
}

TEST_F(Tiles, MisuseFailsToCompileWithAMessage) {
  ASSERT_EQ(objection_to("start_load(a, x, {}, landed); Floats<64, 64> sums; start_product(sums, a, transposed(a))"),
            "");
  const std::map<std::string, std::string> misuses = {
      {"__shared__ Shared<64, 48> b", "columns must be a multiple of 64"},
      {"Floats<32, 64> sums", "16 rows (a warp's) or 64 (a warpgroup's)"},
      {"Floats<64, 128> sums; start_product(sums, a, a)", "is transposed(b) meant?"},
      {"Floats<64, 128> sums; start_product(sums, a, transposed(a))", "as many columns as b"},
      {"Floats<64, 64> sums; start_product(sums, sums, a)", "a must be a Shared or a Bf16s tile"},
      {"__shared__ Shared<32, 64> b; start_load(b, x, {}, landed)", "must have as many rows"},
      {"a.band<32>(0)", "only a tile of 64 columns has bands"},
      {"shared_storage<Pipeline<Shared<256, 128>, 4>>()", "at most 227 KB"}};
  for (const auto& [body, message] : misuses) EXPECT_THAT(objection_to(body), testing::HasSubstr(message)) << body;
}

TEST_F(Tiles, AScheduleVisitsEachTileOnceAndALayoutEachByte) {
  EXPECT_EQ(objection_to(R"(
  static_assert([] {
    for (int rows = 1; rows <= 9; ++rows) {
      int visits[9][5] = {};
      for (int i = 0; i < rows * 5; ++i) {
        const Place place = place_of<4>(i, rows, 5);
        if (place.row >= rows || ++visits[place.row][place.col] > 1) return false;
      }
    }
    bool taken[16 * 128] = {};
    for (int i = 0; i < 16 * 128; ++i) {
      bool& place = taken[Shared<16, 128>::offset(i / 128, i % 128) / 2];
      if (place) return false;
      place = true;
    }
    return true;
  }());
  static_assert(Shared<16, 128>::offset(9, 64 + 17) == 2048 + 9 * 128 + (2 ^ 1) * 16 + 2))"),
            "");
}

TEST_F(Tiles, AMapGoesOnlyToAParameterOfItsSize) {
  write("k.cu", "// hone: map t = x in tiles of [8, 64]\n// hone: launch f<<<1, 1>>>(t)\n__global__ void f(short*) {}");
  EXPECT_THAT(profile_for_hopper("tiles/copy", "k.cu").out,
              testing::HasSubstr("passes t (a tensor map) as argument 1"));
  EXPECT_THAT(hone({"profile", "tiles/copy", "k.cu", "--arch", "sm_80"}).out,
              testing::HasSubstr("needs sm_90 or later"));
}

TEST_F(Tiles, PromptsOfferAWorkingExampleForTensorCoreTasksOnHopper) {
  const auto form_for = [&](const std::string& name, const std::string& architecture) {
    const TaskRef task = load_task(find_task_file(name, path("cache")));
    const DeviceInfo device{.backend = "cuda", .is_gpu = true, .architecture = architecture};
    return Templates().render("form.md", task_fields({.task = task, .targets = task->targets}, device, {}));
  };
  EXPECT_THAT(form_for("rmsnorm", "sm_90") + form_for("sgemm", "sm_90") + form_for("gemm", "sm_80"),
              testing::Not(testing::HasSubstr("tile.cuh")));
  const std::string form = form_for("attention", "sm_90");
  const std::size_t start = form.find("// hone: arch sm_90a");
  ASSERT_NE(start, std::string::npos) << form;
  write("example.cu", form.substr(start, form.find("\n\n", start) - start));
  const Ran built = profile_for_hopper("gemm", "example.cu");
  EXPECT_EQ(built.status, 0) << built;
  if (!gpu_absence().empty()) return;
  const Ran checked = hone({"check", "gemm", "example.cu", "--shape", "m=3001,n=2776,k=456"});
  EXPECT_EQ(checked.status, 0) << checked;
}

TEST_F(Tiles, AKernelBuildsWithNvccToo) {
  if (!toolkit_program("nvcc")) GTEST_SKIP() << "needs nvcc";
  std::string source = shipped("tasks/gemm_swiglu/hopper.cu");
  source = replace_all(replace_all(source, "// hone: map", "//"), "// hone: launch", "//");
  write("k.cu", source + "extern \"C\" void run(void*, void*, void*, int, int, int) {}\n");
  const Ran ran = profile_for_hopper("gemm_swiglu", "k.cu");
  EXPECT_EQ(ran.status, 0) << ran;
}

class TilesOnGpu : public Tiles, public testing::WithParamInterface<TileKernel> {};

TEST_P(TilesOnGpu, AreRightAtEveryTunedValue) {
  SKIP_WITHOUT_GPU();
  const auto& [task, file, shape, trials] = GetParam();
  const Ran ran = hone({"optimize", task, file, "--shape", shape, "--trials", "1000", "--timeout", "5", "--json"});
  if (ran.out.find("it needs sm_") != std::string::npos) GTEST_SKIP() << "needs another architecture";
  ASSERT_EQ(ran.status, 0) << ran;
  EXPECT_EQ(ran.json()["trials"], trials) << ran;
  // The gate may turn down a right finalist for being slow at a size that it drew.
  const nlohmann::json rejected = ran.json()["rejected"];
  for (const nlohmann::json& result : rejected)
    EXPECT_THAT(result["reason"].get<std::string>(), testing::ContainsRegex("^it takes .* times as long as")) << ran;
}

INSTANTIATE_TEST_SUITE_P(All, TilesOnGpu, testing::ValuesIn(kTileKernels), [](const auto& test) {
  const std::string name =
      fmt::format("{}_{}_{}", test.param.task, fs::path(test.param.file).stem().string(), test.index);
  return replace_all(name, "/", "_");
});

}  // namespace
}  // namespace hone
