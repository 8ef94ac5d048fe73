// Arguments as programs pass them: with gaps, in place, at offsets, in structs, and to kernels in several files.
#include "judge/verdicts.hpp"

namespace hone {
namespace {

using testing::HasSubstr;

class Passing : public VerdictsOnEachDevice {
 protected:
  /// A task over `m` rows of `n` elements.
  void write_task(const std::string& args, const std::string& parameters, const std::string& statement,
                  const std::string& axes = "", const std::string& sizes = "") {
    workspace.write("t/task.toml", fmt::format(R"(reference = "reference.cpp"
args = [{}]
axes = {{ m = {{ min = 1, max = 9 }}, n = {{ min = 1, max = 40 }}{} }}
shapes = [{{ m = 7, n = 33{} }}]
)",
                                               args, axes, sizes));
    workspace.write("t/reference.cpp",
                    fmt::format("// hone: each i < m, j < n\nvoid reference(long i, long j, {}) {{ {} }}\n", parameters,
                                statement));
  }

  /// A function `f` that one thread runs.
  void write_kernel(const std::string& name, const std::string& operands, const std::string& parameters,
                    const std::string& statement, const std::string& before = "") {
    workspace.write("t/" + name + ending, fmt::format("// hone: {}({})\n{}\n{} void f({}) {{\n  {}\n}}\n",
                                                      on_gpu() ? "launch f<<<1, 1>>>" : "entry f", operands, before,
                                                      on_gpu() ? "__global__" : "", parameters, statement));
  }

  /// What the export of a kernel is found to be.
  std::string verdict_of_export(const std::string& kernel) {
    const Ran exported = workspace.hone({"export", "--task", "t", "--kernel", kernel + ending, "--out", "out"});
    EXPECT_EQ(exported.status, 0) << exported;
    const Ran checked = workspace.hone({"check", "t", "out/hone_t" + ending, "--json"});
    return checked.json().at("results").at(0).at("verdict").get<std::string>() +
           checked.json()["results"][0]["reason"].get<std::string>();
  }

  static std::string each(const std::string& statement, const std::string& columns = "n") {
    return fmt::format("for (int i = 0; i < m; ++i) for (int j = 0; j < {}; ++j) {};", columns, statement);
  }
};
ON_EACH_DEVICE(Passing);

TEST_P(Passing, GapsHoldPoisonAndMustBeLeftAlone) {
  write_task(R"("out f32 y[m, n in ld]", "in f32 x[m, n in ld]", "i32 m", "i32 n", "i32 ld")",
             "real* y, const real* x, int ld", "y[i * ld + j] = 2 * x[i * ld + j];", ", ld = { min = 1, max = 48 }",
             ", ld = 36");
  const auto write = [&](const std::string& name, const std::string& statement) {
    write_kernel(name, "y, x, m, n, ld", "float* y, const float* x, int m, int n, int ld", statement);
  };
  write("right", each("y[i * ld + j] = 2 * x[i * ld + j]"));
  write("dense", each("y[i * ld + j] = 2 * x[i * n + j]"));
  write("reads_gap", each("y[i * ld + j] = 2 * x[i * ld + j] + 0 * x[i * ld + ld - 1]"));
  write("writes_gap", each("y[i * ld + j] = j < n ? 2 * x[i * ld + j] : 0", "ld"));
  expect({"check", "t"}, {{"right"},
                          {"dense", "wrong"},
                          {"reads_gap", "wrong"},
                          {"writes_gap", "violation", {"in a gap of y[m, n in ld]"}}});
  EXPECT_THAT(workspace.hone({"check", "t", "right" + ending, "--shape", "m=2,n=9,ld=8"}).err, HasSubstr("n <= ld"));
}

TEST_P(Passing, AnOutputThatMayBeAnInputIsAlsoRunInPlace) {
  write_task(R"("out f32 y[m, n] may be x", "in f32 x[m, n]", "i32 m", "i32 n")", "real* y, const real* x, int n",
             "y[i * n + j] = x[i * n + j] - x[i * n];");
  const auto write = [&](const std::string& name, const std::string& place) {
    write_kernel(name, "y, x, m, n", "float* y, const float* x, int m, int n",
                 each(fmt::format("y[i * n + {0}] = x[i * n + {0}] - x[i * n]", place)));
  };
  write("backwards", "n - 1 - j");
  write("forwards", "j");
  const Judged judged = expect({"check", "t"}, {{"backwards"}, {"forwards", "wrong", {"in place, where 'y' is 'x'"}}});
  EXPECT_THAT(judged.text("backwards", "checked"), HasSubstr("calls in place"));
}

TEST_P(Passing, OffsetsAndStructsReachTheKernelAndItsExport) {
  write_task(R"("out f32 y[m, n]", "in f32 x[2, m, n]", "i32 m", "i32 n", "f32 a = 1.5")",
             "real* y, const real* x, int m, int n, float a", "y[i * n + j] = a * x[i * n + j] - x[(m + i) * n + j];");
  const auto write = [&](const std::string& name, const std::string& operands) {
    write_kernel(
        name, operands, "Call c, const float* second",
        "const auto [m, n] = c.sizes;\n" + each("c.y[i * n + j] = c.a * c.x[i * n + j] - second[i * n + j]"),
        "struct Sizes { short m; long n; };\nstruct Call { float a; float* y; const float* x; Sizes sizes; };");
  };
  write("right", "{a, y, x, {m, n}}, x + m * n");
  write("short_of_it", "{a, y, x, {m, n}}, x + m * n - 1");
  write("scaled", "{a, y, x, {m, n}}, 2 * x");
  write("swapped", "{y, a, x, {m, n}}, x + m * n");
  expect({"check", "t"}, {{"right"},
                          {"short_of_it", "wrong"},
                          {"scaled", "build_error", {"write an offset as `x + ELEMENTS`"}},
                          {"swapped", "build_error", {"passes y (a pointer)"}}});
  EXPECT_EQ(verdict_of_export("right"), "pass");
}

TEST_P(Passing, AKernelMayLieInSeveralFilesAndAPointerOfAnotherWidthIsNamed) {
  write_task(R"("out f32 y[m, n]", "in f32 x[m, n]", "i32 m", "i32 n")", "real* y, const real* x, int n",
             "y[i * n + j] = 2 * x[i * n + j];");
  const std::string head = std::string(on_gpu() ? "__device__ " : "") + "float twice(float v)";
  workspace.write("t/util" + ending, head + " { return 2 * v; }\n");
  const auto write = [&](const std::string& name, const std::string& line, const std::string& type = "float") {
    write_kernel(name, "y, x, m, n", fmt::format("float* y, const {}* x, int m, int n", type),
                 each("y[i * n + j] = twice(x[i * n + j])"),
                 fmt::format("// hone: {} util{}\n{};", line, ending, head));
  };
  write("right", "source");
  write("as_flag", "flags");
  write("narrow", "source", "short");
  const Judged judged =
      expect({"check", "t"}, {{"right"}, {"as_flag", "build_error", {"hone: source FILE"}}, {"narrow", "wrong"}});
  EXPECT_THAT(judged.text("narrow", "notes"), HasSubstr("2 bytes"));
}

}  // namespace
}  // namespace hone
