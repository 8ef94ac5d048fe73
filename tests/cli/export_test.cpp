#include "base/host.hpp"
#include "base/process.hpp"
#include "cli/scale_task.hpp"

namespace hone {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class Export : public ScaleTask {
 protected:
  Export() { add_fixture("window"); }

  /// What a shell command that must succeed prints, in the working folder.
  std::string shell(const std::string& command) const {
    const Finished done = run_to_end(
        {.arguments = {"/bin/sh", "-c", "cd \"$0\" && " + command, path()}, .environment = current_environment()});
    EXPECT_TRUE(done.exit.succeeded()) << command << '\n' << done.output;
    return done.output;
  }

  json manifest(const std::string& folder = "out") const { return json::parse(read(folder + "/export.json")); }

  json checked(const std::string& task, const std::string& file) const {
    return json_of({"check", task, file, "--seed", "1"})["results"][0];
  }

  /// Builds an export by its manifest, with the fake runtime, and returns what that saw.
  std::string calls_of_runtime(const std::string& kernel) const {
    json_of({"export", "--task", "window", "--kernel", kernel, "--arch", "sm_90", "--out", "out"});
    Strings command = {"nvcc -Werror=all-warnings -Iout out/hone_window.cu window/user/fake_runtime.cpp -o faked"};
    append(command, manifest()["flags"].get<Strings>());
    for (const std::string& word : words(read("window/user/fake_runtime.cpp"))) {
      if (word.starts_with("__wrap_")) command.push_back("-Xlinker=--wrap=" + word.substr(7, word.find('(') - 7));
    }
    std::erase(command, "-O3");
    shell(join(command, " "));
    return shell("./faked");
  }
};

TEST_F(Export, WinnerAndItsFallBackPassTheCheckAndBuildWithoutHone) {
  const json output = json_of({"optimize", "window", "slow.cpp", "every_line.cpp", "--out", "out", "--seed", "1"});
  ASSERT_EQ(output["winner"]["kernel"], "every_line.cpp");
  EXPECT_EQ(output["export"]["manifest"], "out/export.json");
  EXPECT_THAT(manifest()["notes"].get<Strings>(), ElementsAre(HasSubstr("the fall-back is built with the winner's")));
  EXPECT_THAT(column_of(manifest()["variants"], "kernel"),
              ElementsAre("every_line.cpp", "every_line.cpp", "every_line.cpp", "slow.cpp"));
  EXPECT_THAT(read("out/hone_window.h"), HasSubstr("n from 2 to 100000 in steps of 2"));
  EXPECT_EQ(checked("window", "out/hone_window.cpp")["whole_domain"], true);

  shell("cmake -S window/user -B built -G Ninja -DCMAKE_CXX_FLAGS='-Wall -Wextra -Werror' && cmake --build built");
  EXPECT_EQ(shell("built/example"), "hone_window ran at n=2000,taps=3,padded=2003\n");
  EXPECT_EQ(shell("built/misuse"),
            "right: 0 30\nown workspace: 0 30\nfall-back: 0 30\n"
            "too large: 1 -1\noff step: 1 -1\nunlisted: 1 -1\nunmet: 1 -1\nwrong scalar: 1 -1\n"
            "empty: 1 -1\nless aligned: 0 30\nmisaligned: 2 -1\nnull: 2 -1\nless aligned workspace: 0 30\nmisaligned "
            "workspace: 2 -1\n"
            "overlap: 3 -1\nsmall workspace: 4 -1\n");

  // The store alone is enough, and a file of the user's stays.
  fs::remove_all(path("window"));
  write("again/CMakeLists.txt", "mine");
  const json again = json_of({"export", "--out", "again"})["export"];
  EXPECT_EQ(again["folder"], "again/export");
  EXPECT_EQ(again["files"].size(), 5);
  for (const std::string name : again["files"]) EXPECT_EQ(read("again/export/" + name), read("out/" + name));
  EXPECT_EQ(read("again/CMakeLists.txt"), "mine");
  EXPECT_THAT(json_of({"export", "2", "--out", "again"}, 2)["error"].get<std::string>(), HasSubstr("run 2"));
}

TEST_F(Export, AcceptsTheLeastAlignmentAtWhichTheGateFoundTheWinnerRightAndEmptyCalls) {
  // It trusts x to be as aligned as y, so only a run with x moved alone shows what it needs.
  write("k.cpp", scale_kernel({}, "if (n > 16 && (long)y % 32 == 0 && (long)x % 32 != 0) __builtin_trap()"));
  EXPECT_EQ(json_of({"optimize", "scale", "k.cpp", "--out", "out"})["winner"]["held_out"]["alignment"], 32);
  EXPECT_EQ(manifest()["alignment"], 32);
  write("user.cpp", R"(#include <initializer_list>
    #include <stdio.h>
    #include "out/hone_scale.cpp"
    alignas(256) float x[99], y[99];
    int main() {
      for (int shift : {8, 4}) printf("%d ", hone_scale(y, x + shift, 50, 1.5f, nullptr, 0, nullptr));
      for (int n : {0, -1}) printf("%d ", hone_scale(nullptr, nullptr, n, 1.5f, nullptr, 0, nullptr));
      printf("%d", HONE_SCALE_ALIGNMENT);
    })");
  EXPECT_EQ(shell("c++ -std=c++20 -fopenmp user.cpp -o user && ./user"), "0 2 0 1 32");
}

TEST_F(Export, BuildsOfOneCFileKeepTheirNamesApart) {
  json_of({"export", "--task", "window", "--kernel", "in_c.c", "--out", "out"});
  EXPECT_EQ(manifest()["checked"], false);
  EXPECT_EQ(manifest()["variants"].size(), 3);
  EXPECT_EQ(checked("window", "out/hone_window.c")["whole_domain"], true);
}

TEST_F(Export, CalculatesAsHoneDoesAndBuildsAMacroWithManyValuesOnlyForTheTargets) {
  // Any difference between the launcher's arithmetic and hone's would refuse the target.
  write("k.c",
        "// hone: define N = n\n"
        "// hone: define A = cdiv(-n, 7) + (n % (n - 3) << log2(n) / 2) - (!n || n > 3 ? max(n >> 2, n & 48 | 1) : 1 / "
        "(n - n))\n"
        "// hone: define B = sqrt(n) / 2 + cdiv(n, 3.0) + (n > 1) / (1 + (n > 1)) + a\n"
        "void scale(float* y, const float* x, int n, float a) {\n"
        "  for (int i = 0; i < N; ++i) y[i] = a * x[i] + 0 * (A + B);\n"
        "}\n");
  const Ran ran =
      hone({"export", "--task", "scale", "--kernel", "k.c", "--shape", "n=50", "--shape", "n=9", "--out", "out"});
  EXPECT_THAT(ran.out, AllOf(HasSubstr("unchecked"), HasSubstr("refuses some of the task's sizes"))) << ran;
  const json result =
      json_of({"check", "scale", "out/hone_scale.c", "--shape", "n=50", "--shape", "n=9"})["results"][0];
  EXPECT_EQ(result["whole_domain"], false);
}

TEST_F(Export, PerShapeRunsEachShapesOwnGatedWinnerThere) {
  is_scripted = true;
  write("k.cpp", "#define TIME_US (n > 1000) == SMALL ? 6000 : 10 + SMALL\n#include <stdio.h>\n#include <stdlib.h>\n" +
                     scale_kernel({"tune SMALL = 1, 0"}, "if (getenv(\"TELL\")) printf(\"%d\", SMALL)"));
  const json output = json_of({"optimize", "scale", "k.cpp", "--shape", "n=300", "--shape", "n=4000", "--per-shape",
                               "--out", "out", "--seed", "1"});
  const json& shapes = output["per_shape"];
  ASSERT_EQ(shapes.size(), 2);
  for (const int i : {0, 1}) {
    EXPECT_EQ(shapes[i]["winner"]["params"]["SMALL"], 1 - i);
    EXPECT_EQ(shapes[i]["winner"]["held_out"]["verdict"], "pass");
  }
  const std::string overall = output["winner"]["params"]["SMALL"].dump();
  EXPECT_THAT(column_of(manifest()["variants"], "when"), ElementsAre(overall == "0" ? "n == 300" : "n == 4000", "1"));

  write("user.cpp", R"(#include "out/hone_scale.cpp"
    alignas(256) float x[4096], y[4096];
    int main(int, char** words) { return hone_scale(y, x, atoi(words[1]), 1.5f, nullptr, 0, nullptr); })");
  EXPECT_EQ(shell("c++ -std=c++20 -fopenmp user.cpp -o user && for n in 300 4000 301 3999; do TELL=1 ./user $n; done"),
            "10" + overall + overall);
}

TEST_F(Export, AShapesOwnWinnerMayBeSlowAtEveryOtherSize) {
  // The one kernel does the same work at any size. The other does far less at 300, and far more elsewhere.
  write("k.cpp",
        scale_kernel({"tune NARROW = 0, 1"},
                     "const int units = n < 100 ? 0 : !NARROW ? 20 : n == 300 ? 1 : 4000 / (1 + 9 * (n < 4000));"
                     "for (int i = 0; i < 2000 * units; ++i) asm volatile(\"\")"));
  const json output = json_of({"optimize", "scale", "k.cpp", "--shape", "n=300", "--shape", "n=4000", "--per-shape",
                               "--out", "out", "--seed", "1"});
  EXPECT_EQ(output["winner"]["params"]["NARROW"], 0);
  EXPECT_EQ(output["per_shape"][0]["winner"]["params"]["NARROW"], 1) << output;
  EXPECT_EQ(output["per_shape"][1]["winner"]["held_out"], output["winner"]["held_out"]);
}

TEST_F(Export, OpenClKernelGetsItsFileAndAManifestButNoLauncher) {
  const json exported = json_of({"export", "--task", "scale", "--kernel", "plain.cl", "--out", "out"})["export"];
  EXPECT_THAT(exported["files"].get<Strings>(), ElementsAre("export.json", "hone_scale.cl"));
  EXPECT_THAT(exported["notes"].get<Strings>(), Contains(HasSubstr("no C launcher")));
  EXPECT_EQ(read("out/hone_scale.cl"), read("scale/plain.cl"));
}

TEST_F(Export, SaysWhatToDoAboutBadInput) {
  const auto error = [&](Strings arguments) {
    arguments.insert(arguments.begin(), "export");
    return json_of(arguments, 2)["error"].get<std::string>();
  };
  write("k.cpp", scale_kernel({"lunch"}));
  EXPECT_THAT(error({"--task", "scale", "--kernel", "k.cpp", "--out", "out"}),
              HasSubstr("k.cpp:1: unknown hone: line"));
  EXPECT_THAT(error({"--kernel", "k.cpp", "--out", "out"}), HasSubstr("--task"));
  EXPECT_THAT(error({"--out", "out"}), HasSubstr("optimize"));
  EXPECT_THAT(error({}), HasSubstr("--out DIR"));
  EXPECT_FALSE(fs::exists(path("out")));
}

TEST_F(Export, CudaLaunchFormMakesEachCallOnTheCallersStream) {
  if (find_programs("nvcc").empty()) GTEST_SKIP() << "needs nvcc";
  const std::string call =
      "allow 65536\nallocate 256 on -1\nzero 80 at 65536 on -1\ncopy 12 from 32768 on -1\n"
      "launch {} x 128 with 65536 on -1: 0 65536 {} 1.5\nlaunch 1 x 1 with 0 on -1: 8192 65536 10\n"
      "free 65536 on -1\nstatus 0\n";
  EXPECT_EQ(calls_of_runtime("every_line.cu"),
            fmt::format(fmt::runtime(call), 8, 1000) + "status 1\n" + fmt::format(fmt::runtime(call), 4, 500));
  EXPECT_EQ(manifest()["capturable"], true);
}

TEST_F(Export, CudaLaunchGetsATensorMapAndALoopOfTheCallsSizes) {
  if (find_programs("nvcc").empty()) GTEST_SKIP() << "needs nvcc";
  const std::string call =
      "map 2 dimensions of floats: {} x 4, 16 apart, in 8 x 16, swizzled over 64\n"
      "launch {} x 1 with 0 on -1: 0 16384 {}\n";
  const auto launch = [&](int n, int blocks) { return fmt::format(fmt::runtime(call), n / 4, blocks, n); };
  EXPECT_EQ(calls_of_runtime("mapped.cu"),
            launch(1000, 1) + launch(1000, 2) + "status 0\nstatus 1\n" + launch(500, 1) + "status 0\n");
}

TEST_F(Export, CudaEntryOnTheDefaultStreamIsOrderedWithTheCallersAndRefusesCapture) {
  if (find_programs("nvcc").empty()) GTEST_SKIP() << "needs nvcc";
  const std::string call = "record on the caller's\nthe default waits\nrecord on the default\nthe caller's waits\n";
  EXPECT_EQ(calls_of_runtime("entry.cu"), "wait\nwait\n" + call + "status 0\nstatus 1\nstatus 7\n");
  EXPECT_EQ(manifest()["capturable"], false);
}

TEST_F(Export, CudaExampleLinksWithASharedLibraryToo) {
  if (find_programs("nvcc").empty()) GTEST_SKIP() << "needs nvcc";
  json_of({"export", "--task", "window", "--kernel", "entry.cu", "--arch", "sm_90", "--out", "out"});
  shell("cmake -S out -B out/build -DBUILD_SHARED_LIBS=ON && cmake --build out/build");
  EXPECT_TRUE(fs::exists(path("out/build/example")));
}

TEST_F(Export, BothCudaFormsPassTheCheckAndRunFromTheirCMakeFilesOnAGpu) {
  SKIP_WITHOUT_GPU();
  for (const std::string kernel : {"every_line", "entry"}) {
    json_of({"optimize", "window", kernel + ".cu", "--out", kernel});
    EXPECT_EQ(checked("window", kernel + "/hone_window.cu")["whole_domain"], true);
    shell(fmt::format("cmake -S {0} -B {0}/build && cmake --build {0}/build && {0}/build/example", kernel));
  }
}

}  // namespace
}  // namespace hone
