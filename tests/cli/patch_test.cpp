// The winner as a patch to the user's own files.
#include "export/patch.hpp"

#include "base/host.hpp"
#include "base/process.hpp"
#include "cli/scale_task.hpp"
#include "task/catalog.hpp"

namespace hone {
namespace {

using testing::Contains;
using testing::HasSubstr;

class Patching : public ScaleTask {
 protected:
  void apply(const fs::path& folder, const fs::path& patch) const {
    const Finished done =
        run_to_end({{find_programs("git").at(0), "apply", path(patch)}, current_environment(), folder});
    EXPECT_TRUE(done.exit.succeeded()) << done.output << read(patch);
  }

  /// Of a kernel in the task's folder, with its own values changed.
  Patch patch_of(const std::string& kernel, const Params& params) const {
    const TaskRef task = load_task(path("scale/task.toml"));
    const KernelRef start = find_kernel(*task, kernel);
    return patch_for(*task, *start, *start, params);
  }
};

TEST_F(Patching, OptimizeWritesOneThatGitAppliesToTheFileAndItsHeader) {
  is_scripted = true;
  write("src/tile.hpp", "#pragma once\r\n#define PAUSE 3000  // In microseconds.\r\n");
  const std::string source = "#include \"tile.hpp\"\n" + scripted_kernel("10 + PAUSE", {"tune PAUSE = 3000, 0"});
  write("src/k.cpp", source);
  const nlohmann::json patch = json_of({"optimize", "scale", "src/k.cpp", "--out", "out"})["patch"];
  apply(patch["folder"].get<std::string>(), patch["file"].get<std::string>());
  EXPECT_THAT(read("src/tile.hpp"), testing::StartsWith("#pragma once\r\n#define PAUSE 0"));
  EXPECT_THAT(read("src/tile.hpp"), testing::EndsWith("\r\n"));
  EXPECT_EQ(read("src/k.cpp"), source);
}

TEST_F(Patching, ChangesTheLaunchesInTheOriginalOfWhichTheTaskHasAPart) {
  const std::string kernel = "template <int U>\n__global__ void k(float* y, const float* x, int n, float a) {}\n";
  const auto program = [&](const std::string& call) {
    return "#include <vector>\n" + kernel + "int main() {\n  " + call + "(out, in, rows * cols, 2);\n}";
  };
  write("mine/k.cu", program("k<1><<<grid, 64, 0, stream>>>"));
  write("scale/k.cu", kernel);
  add_to_task(R"-(copied_from = "../mine"
kernels."k.cu".hone = ["tune B = 64, 256", "tune U = 1, 4", "launch k<U><<<cdiv(n, B * U), B>>>(y, x, n, a)"])-");
  const Patch patch = patch_of("k.cu", {{"B", "256"}, {"U", "4"}});
  write("winner.patch", patch.text);
  apply(patch.folder, "winner.patch");
  EXPECT_EQ(read("mine/k.cu"), program("k<4><<<((rows * cols) + (256 * 4) - 1) / (256 * 4), 256, 0, stream>>>"));
  EXPECT_THAT(patch.notes, Contains(HasSubstr("any calls in other files must be k<4><<<")));
}

TEST_F(Patching, AWinnerWithAnotherBodyReplacesItAndOneCalledOtherwiseGetsNone) {
  is_scripted = true;
  write("mine.cpp", scripted_kernel("3000"));
  write("faster.cpp", scripted_kernel("10"));
  const nlohmann::json patch = json_of({"optimize", "scale", "mine.cpp", "faster.cpp", "--out", "out"})["patch"];
  write("other.cpp", replace_all(scripted_kernel("10"), "void scale", "void other"));
  const Ran refused = hone({"optimize", "scale", "mine.cpp", "other.cpp", "--out", "refused"});
  EXPECT_THAT(refused.out, HasSubstr("called in another way than mine.cpp, so use the export"));
  EXPECT_FALSE(fs::exists(path("refused/winner.patch")));
  apply(patch["folder"].get<std::string>(), patch["file"].get<std::string>());
  EXPECT_EQ(read("mine.cpp"), read("faster.cpp"));
}

}  // namespace
}  // namespace hone
