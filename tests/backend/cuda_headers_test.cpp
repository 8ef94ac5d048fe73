// The device headers under include/hone, in the uses that no shipped kernel makes of them.
#include "backend/cuda/parts.hpp"
#include "support/workspace.hpp"

namespace hone {
namespace {

class DeviceHeaders : public testing::Test {
 protected:
  void SetUp() override {
    try {
      nvrtc_version();
    } catch (const MachineFault& fault) {
      GTEST_SKIP() << fault.what();
    }
    workspace_.add_fixture("scale");
    // Three types in one chain, in place, on a small grid of three warps a block.
    workspace_.write("chain.cu", R"(// hone: scratch f16 ones[n]
// hone: scratch u8 signs[n]
// hone: launch prepare<<<2, 96>>>(y, ones, signs, x, n)
// hone: launch finish<<<1, 96>>>(y, ones, signs, n, a)
#include <cuda_fp16.h>
#include <hone/fuse.cuh>

__global__ void prepare(float* y, __half* ones, unsigned char* signs, const float* x, int n) {
  hone::read(x).map([](float v) { return fabsf(v); }).write(y).map([](float) { return 1.0f; }).write(ones).run<2>(n);
  hone::read(x).map([](float v) { return v < 0; }).write(signs).run(n);
}

__global__ void finish(float* y, const __half* ones, const unsigned char* signs, int n, float a) {
  const float count = hone::read(ones).reduce(n, 0.0f);
  const float largest = hone::read(ones).reduce(n, -1.0f, hone::Max{});
  const auto product = [=](float v, float one, bool sign) { return (sign ? -a : a) * v * one * largest + (count - n); };
  hone::read(y).map(product, hone::read(ones), hone::read(signs)).write(y).run(n);
}
)");
  }

  Workspace workspace_;
};

TEST_F(DeviceHeaders, AChainOfMixedTypesMovesSixteenBytesAtATime) {
  const Ran ran = workspace_.hone({"profile", "scale", "chain.cu", "--arch", "sm_90", "--json"});
  ASSERT_EQ(ran.status, 0) << ran;
  const nlohmann::json launches = ran.json()["profile"]["launches"];
  ASSERT_EQ(launches.size(), 2) << ran;
  for (const nlohmann::json& launch : launches)
    EXPECT_TRUE(launch["loads"].contains("16") && launch["stores"].contains("16")) << ran;
}

TEST_F(DeviceHeaders, AChainIsRightAtEveryLengthOnGpu) {
  SKIP_WITHOUT_GPU();
  const Ran ran = workspace_.hone({"check", "scale", "chain.cu"});
  EXPECT_EQ(ran.status, 0) << ran;
}

// With these params the ring's address has a part that is uniform, which CUDA 13.0 cannot combine with a cache hint.
TEST_F(DeviceHeaders, AStreamingCopyIntoARingRunsOnGpu) {
  SKIP_WITHOUT_GPU();
  const Ran ran =
      workspace_.hone({"check", "rmsnorm_backward", "columns_in_registers.cu", "--set", "LEAST_HELD=4", "--set",
                       "RING_KB=192", "--set", "LOAD=streaming", "--shape", "rows=8192,cols=8192"});
  EXPECT_EQ(ran.status, 0) << ran;
}

}  // namespace
}  // namespace hone
