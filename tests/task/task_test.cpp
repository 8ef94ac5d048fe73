#include "support/bad_input.hpp"
#include "task/catalog.hpp"

namespace hone {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

const std::string kTask = R"toml(reference = "reference.cpp"
require = ["k <= rows"]
args = [
  "inout T y[rows, cols]",
  "in i8 x[total]",
  "i16 rows",
  "f32 scale = 1 / sqrt(cols)",
]
deterministic = true
[types]
T = ["bf16", "f32"]
[axes]
rows = { min = 1, max = 65536 }
cols = { min = 4, max = 100, step = 8 }
k = [2, 1, 9]
taps = 3
total = "rows * taps"
[[shapes]]
cols = 36
rows = 10
)toml";

class TaskFile : public testing::Test {
 protected:
  TaskFile() { write_file(path("reference.cpp"), "// hone: each row < rows\nvoid reference(long row, real* y) {}\n"); }

  fs::path path(const std::string& name) const { return folder_.path() / name; }

  TaskRef load(const std::string& text = kTask, const Strings& types = {}) const {
    write_file(path("task.toml"), text);
    return load_task(path("task.toml"), types);
  }

  /// With paths counted from the task's folder.
  std::string refusal(const std::string& text, const Strings& types = {}) const {
    return replace_all(refusal_of([&] { load(text, types); }), path("").string(), "");
  }

 private:
  TempFolder folder_;
};

TEST_F(TaskFile, ShapeGainsItsListedFixedAndDerivedAxesInTheTasksOrder) {
  const TaskRef task = load();
  const Shape& shape = task->targets.at(0).shape;
  EXPECT_EQ(to_string(shape), "rows=10,cols=36,k=2,taps=3,total=30");
  EXPECT_EQ(parse_shape(to_string(shape), {}), shape);
  EXPECT_EQ(task->scope_at(shape).at("scale"), Number(double{1.0F / 6}));
  EXPECT_TRUE(task->deterministic);
}

TEST_F(TaskFile, EachTensorMovesOnceAndInoutTwiceUnlessTheTaskSays) {
  const Shape shape = load()->targets.at(0).shape;
  EXPECT_EQ(load()->bytes_at(shape), 2 * 2 * 360 + 30);
  EXPECT_EQ(load("bytes = \"rows / 4\"\n" + kTask)->bytes_at(shape), 2.5);
}

TEST_F(TaskFile, FourBitRowsStartOnAByte) {
  const TaskRef task = load(replace_all(kTask, "in i8 x[total]", "in u4 x[rows, taps]"));
  EXPECT_EQ(task->arguments[1].type, Type::u8);
  EXPECT_THAT(extents_of(task->arguments[1], task->scope_at(task->targets[0].shape)), ElementsAre(10, 2));
}

TEST_F(TaskFile, ALoopRepeatsItsLaunchesWithItsIndexAndIsWellFormed) {
  const auto parse = [&](const std::string& lines) {
    return parse_kernel(*load(), "k.cu", path("k.cu"), "// hone: " + replace_all(lines, ";", "\n// hone: "));
  };
  const KernelRef kernel = parse("zero y;for i < taps;launch f<<<i + 1, 1>>>(y);launch g<<<1, 1>>>(i);end;zero y");
  ASSERT_EQ(kernel->problem, "");
  std::string order;
  kernel->loops.unroll(4, {{"taps", 2}}, [&](std::size_t step, const Scope& scope) {
    order += fmt::format("{}{} ", step, scope.contains("i") ? fmt::format(":{}", to_real(scope.at("i"))) : "");
  });
  EXPECT_EQ(order, "0 1:0 2:0 1:1 2:1 3 ");
  const std::vector<Refused> cases = {{"for i < 2;launch f<<<1, 1>>>(y)", "has no `end`"},
                                      {"launch f<<<1, 1>>>(y);end", "has no `for`"},
                                      {"for i < 2;end;launch f<<<1, 1>>>(y)", "nothing to repeat"},
                                      {"for i < 2;for j < 2", "do not nest"},
                                      {"for rows < 2;launch f<<<1, 1>>>(y);end", "already taken"},
                                      {"for i < 2;zero y;end;launch f<<<1, 1>>>(i)", "unknown axis or name 'i'"},
                                      {"for i < 2;entry f;end", "belongs in the launch form"}};
  for (const Refused& bad : cases) EXPECT_THAT(parse(bad.input)->problem, HasSubstr(bad.message));
}

TEST_F(TaskFile, FirstTypeIsTheDefaultAndOnlyListedOnesCanBePicked) {
  EXPECT_EQ(load()->arguments[0].type, Type::bf16);
  EXPECT_EQ(load(kTask, {"T=f32"})->arguments[0].type, Type::f32);
  EXPECT_THAT(refusal(kTask, {"T=f16"}), HasSubstr("use one of bf16, f32"));
  EXPECT_THAT(refusal(kTask, {"U=f32"}), HasSubstr("a name from [types]"));
}

TEST_F(TaskFile, AKernelsLinesKnowTheSizeOfTheChosenType) {
  const auto pack_size = [&](const std::string& choice) {
    const KernelRef kernel = parse_kernel(*load(kTask, {choice}), "k.cpp", path("k.cpp"),
                                          "// hone: define PACK = 16 / sizeof(T)\nextern \"C\" void f() {}\n");
    return kernel->definitions.at(0).value.integer({});
  };
  EXPECT_EQ(pack_size("T=bf16"), 8);
  EXPECT_EQ(pack_size("T=f32"), 4);
}

TEST_F(TaskFile, HashFollowsTheTypeAndTheReferenceButNotLineEnds) {
  const std::string hash = load()->hash;
  EXPECT_EQ(load("\xEF\xBB\xBF" + replace_all(kTask, "\n", "\r\n"))->hash, hash);
  EXPECT_NE(load(kTask, {"T=f32"})->hash, hash);
  write_file(path("reference.cpp"), "// hone: once\nvoid reference(real* y) {}\n");
  EXPECT_NE(load()->hash, hash);
}

TEST_F(TaskFile, AGroupChangesNoVerdict) {
  const TaskRef grouped = load("group = \"algebra\"\n" + kTask);
  EXPECT_EQ(grouped->group, "algebra");
  EXPECT_EQ(grouped->hash, load()->hash);
}

TEST_F(TaskFile, EveryMistakeIsReportedWithItsLineAndRemedy) {
  struct Mistake {
    std::string right;
    std::string wrong;
    int line;
    std::string message;
  };
  const std::vector<Mistake> mistakes = {
      {"[[shapes]]", "[[shpes]]", 18, "unknown key 'shpes'; did you mean 'shapes'?"},
      {"[axes]", "[!axes]", 12, "correct the TOML"},
      {"step", "stpe", 14, "did you mean 'step'?"},
      {"in i8", "in i7", 5, "unknown type 'i7'; did you mean 'i8'?"},
      {"\"bf16\"", "\"float\"", 11, "use one of f64, f32"},
      {"x[total]", "x[totl]", 5, "did you mean 'total'?"},
      {"cols = 36", "colz = 36", 19, "unknown axis 'colz'; did you mean 'cols'?"},
      {"k <= rows", "k <= row", 2, "did you mean 'rows'?"},
      {"reference.cpp", "gone.cpp", 1, "no such file 'gone.cpp'; paths count from the task's folder"},
      {"reference = \"reference.cpp\"", "", 1, "'reference' is missing; add it"},
      {"in i8", "i8", 5, "needs in, out or inout"},
      {"x[total]", "x[total] = 0", 5, "only an `out` tensor"},
      {"inout T y", "inout i4 y", 4, "only an `in` tensor without gaps can be i4"},
      {"deterministic = true", "bytes = \"sum(z)\"", 9, "did you mean 'sum(y)'?"},
      {"deterministic = true", "flops = \"sum(x)\"", 9, "unknown axis or name 'sum(x)'"},
      {"x[total]", "y[total]", 5, "already taken"},
      {"x[total]", "stream[total]", 5, "reserved"},
      {"i16 rows", "i16 row", 6, "needs `= VALUE`"},
      {"inout T", "in T", 3, "has no output"},
      {"min = 4,", "min = 400,", 14, "min <= max"},
      {"[2, 1, 9]", "[]", 15, "lists no value"},
      {"taps = 3", "taps = 3.5", 16, "must be a whole number"},
      {"= true", "= \"yes\"", 9, "true or false"},
      {"deterministic = true", "precision = \"half\"", 9, "use f64, f32"},
      {"deterministic = true", "tolerance = { rtol = nan }", 9, "0 or more"},
      {"deterministic = true", "inputs = { z = \"normal(0, 1)\" }", 9, "unknown input 'z'"},
      {"deterministic = true", "inputs = { x = \"gauss(0, 1)\" }", 9, "uniform(low, high)"},
      {"deterministic = true", "inputs = { x = \"x.npy\" }", 9, "no such file"},
      {"deterministic = true", "baselines = [\"gone.cu\"]", 9, "no such file"},
      {"rows = 10", "rows = 10\nweight = 0", 21, "above 0"},
      {"rows = 10", "rows = 10\non = \"cuda\"", 21, R"("gpu" or "cpu")"},
      {"rows = 10", "rows = 10\nrows = 11", 21, "correct the TOML"},
      {"rows = 10", "", 18, "lacks axis 'rows'; give it a value from 1 to 65536"},
      {"cols = 36", "cols = 32", 18, "4 to 100 in steps of 8"},
      {"1 / sqrt(cols)", "1e39", 18, "does not fit in f32"},
      {"f32 scale = 1 / sqrt(cols)", "f16 scale = 1e6", 18, "does not fit in f16"}};
  for (const auto& [right, wrong, line, message] : mistakes) {
    EXPECT_THAT(refusal(replace_all(kTask, right, wrong)),
                AllOf(StartsWith(fmt::format("task.toml:{}: ", line)), HasSubstr(message)))
        << wrong;
  }
}

TEST_F(TaskFile, ShapeOutsideTheDomainIsRefusedWithTheReason) {
  const TaskRef task = load();
  const std::vector<Refused> cases = {{"rows=0,cols=4", "allows 1 to 65536"},
                                      {"rows=5,cols=4,k=3", "allows 2 or 1 or 9"},
                                      {"rows=5,cols=4,k=9", "fails the task's `k <= rows`"},
                                      {"rows=5,cols=4,total=1", "derived"},
                                      {"rows=40000,cols=4", "does not fit in i16"},
                                      {"rows=5,rows=6", "given twice"},
                                      {"5x4", "AXIS=VALUE"}};
  for (const Refused& bad : cases)
    EXPECT_THAT(refusal_of([&] { task->checked_shape(parse_shape(bad.input, {}), {}); }), HasSubstr(bad.message));
}

TEST_F(TaskFile, ReferenceParameterMustNameSomething) {
  write_file(path("reference.cpp"), "// hone: once\nvoid reference(real* y, int colz) {}\n");
  EXPECT_THAT(refusal(kTask), AllOf(StartsWith("reference.cpp:2: "), HasSubstr("did you mean 'cols'?")));
}

TEST_F(TaskFile, RefusesDeepNestingAtOnce) {
  for (const std::string& text :
       {"a = " + std::string(100'000, '['), "a = " + std::string(20, '[') + std::string(20, ']'),
        join(Strings(100'000, "a"), ".") + " = 1"})
    EXPECT_THAT(refusal(text), StartsWith("task.toml:1: "));
}

TEST_F(TaskFile, MutatedTaskLoadsOrIsBadInputThatNamesAFile) {
  Random random(1);
  for (int i = 0; i < 2000; ++i) {
    const std::string text = mutated(kTask, random);
    ASSERT_THAT(refusal(text), testing::AnyOf("", StartsWith("task.toml"), StartsWith("reference.cpp")))
        << printable(text);
  }
}

TEST_F(TaskFile, OwnKernelsStartWithThePlainOneAndLeaveOutHelpersAndBaselines) {
  for (const char* name : {"fast.cpp", "plain.cpp", "rival.cpp", "common.hpp", ".#fast.cpp"})
    write_file(path(name), "");
  Strings names;
  for (const KernelRef& kernel : own_kernels(*load("baselines = [\"rival.cpp\"]\n" + kTask)))
    names.push_back(kernel->name);
  EXPECT_THAT(names, ElementsAre("plain.cpp", "fast.cpp"));
}

TEST_F(TaskFile, OwnKernelsLeaveOutThoseForAnotherType) {
  write_file(path("narrow.cpp"), "// hone: require sizeof(T) == 2\nextern \"C\" void f() {}\n");
  EXPECT_EQ(own_kernels(*load(kTask, {"T=bf16"})).size(), 1);
  EXPECT_EQ(own_kernels(*load(kTask, {"T=f32"})).size(), 0);
}

TEST_F(TaskFile, EveryShippedTaskAndKernelReadsCleanly) {
  EXPECT_THAT(shipped_task_names(), testing::IsSupersetOf({"rmsnorm", "sgemm", "softmax"}));
  for (const std::string& name : shipped_task_names()) {
    for (const KernelRef& kernel : own_kernels(*load_task(find_task_file(name, path("cache")))))
      EXPECT_EQ(kernel->problem, "");
  }
}

TEST(Axis, NearestValueIsOnAStepCountedFromTheMinimum) {
  const Axis axis{.min = 4, .max = 99, .step = 8};
  EXPECT_EQ(axis.nearest(-1e300), 4);
  EXPECT_EQ(axis.nearest(33), 36);
  EXPECT_EQ(axis.nearest(1e300), 92);
  EXPECT_EQ((Axis{.listed = {32, 128, 64}}.nearest(70)), 64);
}

}  // namespace
}  // namespace hone
