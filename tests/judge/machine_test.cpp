// Faults and gaps of the machine, which are never a kernel's.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <future>

#include "backend/backend.hpp"
#include "base/host.hpp"
#include "support/workspace.hpp"
#include "worker/confine.hpp"
#include "worker/device_session.hpp"

namespace hone {
namespace {

using testing::HasSubstr;

/// Runs hone from a thread for which, as in many containers, Landlock does not exist.
Ran run_without_landlock(const Workspace& workspace, const Strings& arguments) {
  const auto run = [&] {
    std::array<sock_filter, 4> filter = {
        {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_landlock_create_ruleset, 0, 1),
         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog program{filter.size(), filter.data()};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
    return workspace.hone(arguments);
  };
  return std::async(std::launch::async, run).get();
}

TEST(Machine, NamesAMissingProtectionAndRunsUntrustedKernelsOnlyWhenToldTo) {
  const Workspace workspace;
  workspace.add_fixture("scale");
  const Ran trusted = run_without_landlock(workspace, {"check", "scale", "plain.cpp"});
  EXPECT_EQ(trusted.status, 0) << trusted;
  EXPECT_THAT(trusted.err, HasSubstr("this system lacks Landlock"));

  const Ran refused = run_without_landlock(workspace, {"check", "scale", "plain.cpp", "--untrusted"});
  EXPECT_EQ(refused.status, 3) << refused;
  EXPECT_THAT(refused.err, HasSubstr("add --unconfined"));
  EXPECT_EQ(run_without_landlock(workspace, {"check", "scale", "plain.cpp", "--untrusted", "--unconfined"}).status, 0);
}

TEST(Machine, AWorkerMayOpenTheDeviceFilesOfGpusAndNoOthers) {
  const Workspace workspace;
  const Strings gpus = {"nvidia0", "nvidiactl", "nvmap", "nvgpu", "nvhost-ctrl-gpu", "kfd", "dri/renderD128"};
  for (const Strings& names : {gpus, {"sda", "video0", "nvhost-vi", "nvme0", "dri/card0"}}) {
    for (const std::string& name : names) workspace.write(name, "");
  }
  Strings allowed;
  for (const fs::path& file : gpu_device_files(workspace.path()))
    allowed.push_back(file.lexically_relative(workspace.path()));
  EXPECT_THAT(allowed, testing::UnorderedElementsAreArray(gpus));
}

TEST(Machine, ClangAndItsOpenMpLibraryWorkUnderConfinement) {
  const Workspace workspace;
  workspace.write("empty.cpp", "#include <omp.h>\nint main() {}");
  const Command probe{{"clang++", "-fopenmp", "empty.cpp"}, current_environment(), workspace.path()};
  if (find_programs("clang++").empty() || !run_to_end(probe).exit.succeeded())
    GTEST_SKIP() << "needs Clang with OpenMP";
  const Ran ran = workspace.hone({"check", "rmsnorm", "plain.cpp", "--shape", "rows=64,cols=64"}, {"CXX=clang++"});
  EXPECT_EQ(ran.status, 0) << ran;
}

TEST(GpuMachine, MemoryHeldByAnotherJobIsAnErrorAndNoVerdictOnTheKernel) {
  SKIP_WITHOUT_GPU();
  const Workspace workspace;
  Builders builders(workspace.home() / "cache", {});
  DeviceSession session(find_device("cuda"), builders, {});
  const Strings bench = {"bench", "rmsnorm", "plain.cu", "--shape", "rows=16384,cols=8192", "--json"};
  std::unique_ptr<Block> taken = session.device().allocate(session.device().free_bytes() - (std::size_t{3} << 30));
  const Ran starved = workspace.hone(bench);
  EXPECT_EQ(starved.status, 3) << starved;
  EXPECT_EQ(starved.json().at("results").at(0).at("verdict"), "error") << starved;

  taken.reset();
  const Ran shared = workspace.hone(bench);
  EXPECT_EQ(shared.status, 0) << shared;
  EXPECT_THAT(shared.out, HasSubstr("another process was using the GPU"));
}

TEST(GpuMachine, ATargetWithRoomForOneSetOfInputsIsJudgedAndTimed) {
  SKIP_WITHOUT_GPU();
  SKIP_UNLESS_SLOW();
  const Workspace workspace;
  workspace.write("t/formula.txt", "y[i] = 2 * x[i]\n");
  workspace.write("t/task.toml", fmt::format(R"(formula = "formula.txt"
args = ["out f32 y[n]", "in f32 x[n]", "i64 n"]
axes = {{ n = {} }}
)",
                                             find_device("cuda").memory_bytes / 9 / sizeof(float) / 1024 * 1024));
  const std::string kernel =
      "__global__ void twice(float* y, const float* x) {\n"
      "  const long i = blockIdx.x * 1024L + threadIdx.x;\n  y[i] = 2 * x[i];\n}\n";
  workspace.write("launched.cu", "// hone: launch twice<<<n / 1024, 1024>>>(y, x)\n" + kernel);
  workspace.write(
      "entry.cu",
      kernel + "extern \"C\" void run(float* y, const float* x, long n) { twice<<<n / 1024, 1024>>>(y, x); }\n");
  const Ran ran = workspace.hone({"bench", "t", "launched.cu", "entry.cu", "--quick"});
  EXPECT_EQ(ran.status, 0) << ran;
}

}  // namespace
}  // namespace hone
