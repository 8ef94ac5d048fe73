// Tasks from the launches of a program.
#include <cstring>

#include "base/host.hpp"
#include "base/process.hpp"
#include "init/draft.hpp"
#include "support/workspace.hpp"
#include "task/task.hpp"

namespace hone {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// Its text shows neither the type of `x` nor any shape.
constexpr const char* kOpaqueKernel = R"(#include <cstdio>
#include <utility>
__device__ int place(int cols) { return (blockIdx.y * cols + blockIdx.x * blockDim.x + threadIdx.x) ^ 0; }
template <class T>
__global__ void shift(T* y, const T* x, const T* unused, int rows, int cols, float by, int mode) {
  if (blockIdx.x * blockDim.x + threadIdx.x < cols) y[place(cols)] = x[place(cols)] + by * mode;
}
__global__ void ones(double* x) { x[blockIdx.x] = 1 + blockIdx.x % 7; }
int main() {
  for (auto [rows, cols] : {std::pair(30, 1000), std::pair(7, 300), std::pair(30, 1000)}) {
    double* x;
    double* y;
    cudaMalloc(&x, 8 * rows * cols);
    cudaMalloc(&y, 8 * rows * cols);
    ones<<<rows * cols, 1>>>(x);
    shift<double><<<dim3((cols + 127) / 128, rows), 128>>>(y, x, nullptr, rows, cols, 0.2f, 3);
  }
  return cudaDeviceSynchronize();
}
)";

class Capture : public testing::Test, public Workspace {
 protected:
  Capture() { write("shift.cu", kOpaqueKernel); }

  template <class Value>
  static std::vector<std::uint8_t> bytes_of(Value value) {
    std::vector<std::uint8_t> bytes(sizeof value);
    std::memcpy(bytes.data(), &value, sizeof value);
    return bytes;
  }

  /// As the recorder logs one, with `spare` bytes behind `x`.
  RecordedLaunch launch_at(int rows, int cols, std::size_t spare = 0) const {
    const std::size_t size = sizeof(double) * rows * cols;
    write("memory", std::string(sizeof(double) * 30 * 1000 + spare, '?'));
    const std::vector<std::uint8_t> pointer(8);
    return {"void shift<double>(double*, double const*, double const*, int, int, float, int)",
            {(cols + 127) / 128, rows, 1, 128, 1, 1, 0},
            {pointer, pointer, pointer, bytes_of(rows), bytes_of(cols), bytes_of(0.2F), bytes_of(3)},
            {{0, 0, 1 << 20, size, 0, path("memory")}, {1, 0, 1 << 24, size + spare, size + spare, path("memory")}}};
  }

  std::string task_from(const std::vector<RecordedLaunch>& launches) const {
    write_draft(draft_from_source(
                    {.file = path("shift.cu"), .function = "shift", .folder = path("shift"), .launches = launches}),
                path("shift"));
    return read("shift/task.toml");
  }

  static void expect_task_of_both_sizes(const std::string& text) {
    for (const char* part :
         {R"("inout f64 y[rows * cols]")", R"("in f64 x[rows * cols]")", R"("f32 by = 0.2")", R"("i32 mode = 3")",
          "rows = 30\ncols = 1000", "rows = 7\ncols = 300", R"(x = "inputs/x_1.safetensors")",
          "launch shift<double><<<dim3(cdiv(cols, 128), rows, 1), 128>>>(y, x, nullptr, rows, cols, by, mode)"})
      EXPECT_THAT(text, HasSubstr(part));
  }
};

TEST_F(Capture, SizesSeenInSeveralLaunchesBecomeTargetsAndAxes) {
  expect_task_of_both_sizes(task_from({launch_at(7, 300), launch_at(30, 1000)}));
  EXPECT_EQ(load_task(path("shift/task.toml"))->targets.size(), 2);
}

TEST_F(Capture, MemoryThatFitsNoFormulaLeavesOneFixedShape) {
  EXPECT_THAT(
      task_from({launch_at(30, 1000, 8), launch_at(7, 300, 80)}),
      AllOf(HasSubstr("in f64 x[30001]"), HasSubstr("[axes]\nrows = 30\ncols = 1000\n"), Not(HasSubstr("300\n"))));
}

TEST_F(Capture, OneBufferThatIsPassedTwiceIsOneTensor) {
  RecordedLaunch launch = launch_at(30, 1000);
  launch.memory[1].address = launch.memory[0].address;
  EXPECT_THAT(task_from({launch}), AllOf(HasSubstr("(y, y, nullptr,"), Not(HasSubstr(" x["))));
}

TEST_F(Capture, ALaunchOfAnotherBuildIsRefused) {
  RecordedLaunch launch = launch_at(30, 1000);
  launch.parameters.pop_back();
  EXPECT_THROW(task_from({launch}), BadInput);
  EXPECT_THAT(hone({"capture", "--kernel", "shift", "--", "./shift"}).err,
              HasSubstr("needs both --kernel NAME and --file"));
}

TEST_F(Capture, AProgramOnAGpuGivesItsKernelsAndATaskThatPasses) {
  SKIP_WITHOUT_GPU();
  const Finished built = run_to_end(
      {{find_programs("nvcc").at(0), "-arch=native", "shift.cu", "-o", "program"}, current_environment(), path()});
  ASSERT_TRUE(built.exit.succeeded()) << built.output;
  const Ran ran = hone({"capture", "--kernel", "shift", "--file", "shift.cu", "--json", "--", "./program"});
  ASSERT_EQ(ran.status, 0) << ran;
  EXPECT_EQ(ran.json()["kernels"][0]["name"], "ones");
  EXPECT_EQ(ran.json()["kernels"][1]["launches"], 3);
  expect_task_of_both_sizes(read("shift/task.toml"));
  EXPECT_EQ(hone({"check", "shift"}).status, 0);
  EXPECT_THAT(hone({"capture", "--", "/bin/true"}).err, HasSubstr("launched no CUDA kernel"));
}

}  // namespace
}  // namespace hone
