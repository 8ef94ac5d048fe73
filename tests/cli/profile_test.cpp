#include "backend/backend.hpp"
#include "backend/cpu/vectorisation.hpp"
#include "backend/cuda/profiling.hpp"
#include "measure/diagnosis.hpp"
#include "measure/profile_text.hpp"
#include "source/symbols.hpp"
#include "source/vector_code.hpp"
#include "support/workspace.hpp"

namespace hone {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

const Strings kPlantedCauses = {"strided loads", "register spills", "too few blocks", "bank conflicts", "narrow loads"};

std::string kernel_with(const std::string& cause) { return replace_all(cause, " ", "_") + ".cu"; }

class ProfileCommand : public testing::Test {
 protected:
  ProfileCommand() { workspace_.add_fixture("planted"); }

  Ran profile(const std::string& kernel, const Strings& flags = {"--json"}) {
    Strings arguments = {"profile", "planted", kernel};
    append(arguments, flags);
    return workspace_.hone(arguments);
  }

  static void expect_no_planted_cause(const Ran& ran) {
    const json causes = ran.json()["profile"]["causes"];
    for (const json& cause : causes) EXPECT_FALSE(contains(kPlantedCauses, cause["name"].get<std::string>())) << ran;
  }

  Workspace workspace_;
};

TEST_F(ProfileCommand, ReportsVectorisationByLine) {
  const Ran ran = profile("two_loops.cpp", {});
  ASSERT_EQ(ran.status, 0) << ran;
  EXPECT_THAT(ran.out, HasSubstr("two_loops.cpp:5: vectorised"));
  EXPECT_THAT(ran.out, HasSubstr("two_loops.cpp:6: not vectorised: "));
  EXPECT_THAT(ran.out, HasSubstr("Likely bottleneck: scalar loops"));
}

TEST(Vectorisation, ReadsClangsReport) {
  const std::vector<Loop> loops = read_vectorisation(
      "k.cpp:5:3: remark: vectorized loop (vectorization width: 32, interleaved count: 4) [-Rpass=loop-vectorize]\n"
      "k.cpp:7:42: remark: loop not vectorized: call instruction cannot be vectorized "
      "[-Rpass-analysis=loop-vectorize]\n"
      "k.cpp:6:3: remark: loop not vectorized: instruction cannot be vectorized [-Rpass-analysis=loop-vectorize]\n"
      "k.cpp:6:3: remark: loop not vectorized [-Rpass-missed=loop-vectorize]\n");
  EXPECT_THAT(loops, ElementsAre(FieldsAre("k.cpp", 5, 3, true, "(vectorization width: 32, interleaved count: 4)"),
                                 FieldsAre("k.cpp", 6, 3, false, "call instruction cannot be vectorized")));
}

TEST(Vectorisation, LoopsOfIntrinsicsOrVectorTypesAreNotScalar) {
  const VectorCode code(R"(#line 1 "k.cpp"
typedef float Lanes __attribute__((vector_size(32)));
static void put(float* to, __m256 v) { _mm256_storeu_ps(to, v); }
void f(float* y, Lanes* z, int n) {
  for (int i = 0; i < n; i += 8) put(y + i, {});
  for (int i = 0; i < n; ++i) z[i] += 1;
  for (int i = 1; i < n; ++i) y[i] += y[i - 1];
})");
  EXPECT_TRUE(code.has_loop_at({"k.cpp", 4}));
  EXPECT_TRUE(code.has_loop_at({"k.cpp", 5}));
  EXPECT_FALSE(code.has_loop_at({"k.cpp", 6}));
}

TEST(MachineCode, TheHotLoopIsTheInnerOneThatDoesTheWork) {
  std::string work;
  for (int i = 0; i < 9; ++i) work += "  /*0030*/  FFMA R1, R2, R3, R1 ;\n";
  const std::vector<MachineInstruction> loop = read_hot_loop(
      "\n.text.f:\n  /*0000*/  MOV R1, RZ ;\n.L_x_0:\n  /*0010*/  LDG.E R2, [R4] ;\n.L_x_1:\n"
      "  //## File \"/src/k.cu\", line 12\n" +
          work + "  /*0040*/  @P0 BRA `(.L_x_1) ;\n  /*0050*/  @P1 BRA `(.L_x_0) ;\n  /*0060*/  EXIT ;\n",
      "f");
  ASSERT_EQ(loop.size(), 10);
  EXPECT_THAT(loop.front(), FieldsAre("FFMA R1, R2, R3, R1", "k.cu", 12));
}

TEST_F(ProfileCommand, GivesAWrongKernelItsVerdict) {
  workspace_.write("idle.cpp", R"(extern "C" void invert(char*, const char*, int) {})");
  const Ran ran = profile("idle.cpp");
  EXPECT_EQ(ran.status, 1) << ran;
  EXPECT_EQ(ran.json()["results"][0]["verdict"], "wrong") << ran;
  EXPECT_TRUE(ran.json()["profile"].is_null()) << ran;
}

class StaticProfile : public ProfileCommand {
 protected:
  void SetUp() override {
    try {
      hopper_ = find_typical_device("sm_90");
    } catch (const MachineFault& fault) {
      GTEST_SKIP() << fault.what();
    }
  }

  Ran build(const std::string& kernel) { return profile(kernel, {"--arch", "sm_90", "--json"}); }

  Profile counted(const std::string& output) const {
    Profile found{.processors = hopper_.processors};
    backend_named("cuda").profiler()->read_counters(output, hopper_, found);
    return found;
  }

  DeviceInfo hopper_;
};

TEST_F(StaticProfile, NamesTheCausesThatABuildShows) {
  for (const std::string cause : {"register spills", "too few blocks", "narrow loads"}) {
    const Ran ran = build(kernel_with(cause));
    ASSERT_EQ(ran.status, 0) << ran;
    EXPECT_EQ(ran.json()["profile"]["bottleneck"], cause) << ran;
  }
  expect_no_planted_cause(build("good.cu"));
}

TEST_F(StaticProfile, ReportsResourcesOccupancyAndWidths) {
  const Ran ran = build("bank_conflicts.cu");
  ASSERT_EQ(ran.status, 0) << ran;
  EXPECT_TRUE(ran.json()["results"][0]["verdict"].is_null()) << ran;
  json launch = ran.json()["profile"]["launches"][0];
  EXPECT_EQ(launch["function"], "invert");
  EXPECT_GT(launch["registers"], 0);
  EXPECT_EQ(launch["shared_bytes"], 16384);
  EXPECT_EQ(launch["limiter"], "shared memory");
  EXPECT_EQ(launch["resident_blocks"], 13);
  EXPECT_NEAR(launch["waves"].get<double>(), 131072.0 / (13 * 132), 0.01);
  EXPECT_EQ(launch["loads"], json({{"16", 1}}));
  EXPECT_EQ(launch["stores"], json({{"16", 1}}));
  EXPECT_THAT(profile("bank_conflicts.cu", {"--arch", "sm_90"}).out, HasSubstr("assume 132 multiprocessors"));
}

TEST_F(StaticProfile, SeesTensorCores) {
  workspace_.add_fixture("gemm");
  const Ran ran = workspace_.hone({"profile", "gemm", "wmma.cu", "--arch", "sm_80", "--json"});
  ASSERT_EQ(ran.status, 0) << ran;
  EXPECT_EQ(ran.json()["profile"]["launches"][0]["tensor_cores"], json({"wmma"})) << ran;
}

TEST_F(StaticProfile, ReadsTheEntryForm) {
  const Ran ran = build("entry_narrow_loads.cu");
  if (ran.err.find("needs nvcc") != std::string::npos) GTEST_SKIP() << ran.err;
  ASSERT_EQ(ran.status, 0) << ran;
  EXPECT_EQ(ran.json()["profile"]["launches"][0]["function"], "invert<256>") << ran;
  EXPECT_EQ(ran.json()["profile"]["bottleneck"], "narrow loads") << ran;
  workspace_.write("loop.cu", R"(__global__ void invert(char* y, const char* x, int n) {
  for (int i = 0; i < n; ++i) y[i] = ~x[i];
}
extern "C" void run(char* y, const char* x, int n) { invert<<<1, 1>>>(y, x, n); })");
  EXPECT_THAT(build("loop.cu").out, testing::ContainsRegex("nvdisasm is not installed|STG"));
}

TEST_F(StaticProfile, RefusesWhatItCannotBuild) {
  workspace_.write("broken.cu", "// hone: launch f<<<1, 1>>>()\n__global__ void f() { oops; }\n");
  EXPECT_EQ(build("broken.cu").json()["results"][0]["verdict"], "build_error");
  EXPECT_EQ(build("two_loops.cpp").status, 2);
  EXPECT_THAT(profile("good.cu", {"--arch", "hopper"}).err, HasSubstr("use one of sm_70"));
}

TEST_F(StaticProfile, ReadsNsightComputesTable) {
  std::string output =
      "==PROF== Connected to process 7 (hone)\n"
      R"("ID","Process ID","Process Name","Host Name","Kernel Name","Context","Stream","Block Size","Grid Size",)"
      R"("Device","CC","Section Name","Metric Name","Metric Unit","Metric Value")"
      "\n";
  for (const char* metric : {R"("gpu__time_duration.sum","ns","1,250,500")",
                             R"("gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed","%","12.50")",
                             R"("sm__throughput.avg.pct_of_peak_sustained_elapsed","%","n/a")",
                             R"("l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum","request","1,000")",
                             R"("l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum","sector","32,000")",
                             R"("launch__registers_per_thread","register/thread","64")"}) {
    output += fmt::format(R"x("0","7","hone","127.0.0.1","_Z1fPf","1","13","(256, 1, 1)","(4096, 2, 1)","0","9.0",)x"
                          R"("Command line profiler metrics",{}{})",
                          metric, '\n');
  }
  const Profile found = counted(output);
  ASSERT_EQ(found.launches.size(), 1);
  const Launch& launch = found.launches.front();
  EXPECT_EQ(launch.function, "f");
  EXPECT_EQ(launch.geometry->blocks(), 8192);
  EXPECT_EQ(launch.counters->time_us, 1250.5);
  EXPECT_EQ(launch.counters->dram_throughput, 0.125);
  EXPECT_EQ(launch.occupancy->share, 0.5);
  EXPECT_EQ(launch.occupancy->limiter, "registers");
  EXPECT_THAT(profile_text(found), HasSubstr("Likely bottleneck: strided loads; a warp's load touches 32.0 sectors"));
}

TEST_F(StaticProfile, GivesTheStallsByLineOnlyIfTheSamplesFitTheCode) {
  const auto stalls_with = [&](const std::string& second_instruction) {
    Profile found{.launches = {{.symbol = "_Z1fPf",
                                .machine_code = {{"LDG.E R2, [R2.64]", "k.cu", 3},
                                                 {second_instruction, "k.cu", 4},
                                                 {"STG.E [R4.64], R2", "k.cu", 4}}}}};
    backend_named("cuda").profiler()->read_samples(R"x(==PROF== Connected to process 7 (hone)
"Kernel Name","_Z1fPf",
"Address","Source","# Samples","stall_lg","stall_long_sb","stall_selected","stall_lg (Not Issued)"
"0x7fd4a325d200","      LDG.E R2, [R2.64]","300","200","0","100","150"
"0x7fd4a325d210","@!P0  FADD R2, R2, 1","1,300","0","1,200","100","0"
"0x7fd4a325d220","      STG.E [R4.64], R2","400","300","0","100","250"
)x",
                                                   found);
    return found;
  };
  const Profile found = stalls_with("@!P0 FADD R2, R2, 1");
  EXPECT_THAT(found.launches[0].stalls,
              ElementsAre(FieldsAre("k.cu", 4, testing::DoubleEq(0.75), HasSubstr("a load from global")),
                          FieldsAre("k.cu", 3, testing::DoubleEq(0.1), HasSubstr("queue to global"))));
  EXPECT_THAT(profile_text(found), HasSubstr("75% at k.cu:4, mostly for a load"));
  EXPECT_THAT(stalls_with("FMUL R2, R2, 2").launches[0].stalls, ElementsAre());
}

TEST_F(StaticProfile, TunesASwitchOfTheAssembler) {
  workspace_.write("limited.cu", R"(// hone: tune LIMIT = 255, 32
// hone: tune LEVEL = 5, 2
// hone: flags -maxrregcount=LIMIT -Xptxas --register-usage-level=LEVEL
// hone: launch hold<<<1, 32>>>(y)
__global__ void hold(volatile float* y) {
  float held[64];
  for (int i = 0; i < 64; ++i) held[i] = y[i];
  for (int i = 0; i < 64; ++i) y[i] = held[63 - i];
})");
  const auto registers_with = [&](const std::string& limit) {
    const Ran ran = profile("limited.cu", {"--arch", "sm_90", "--json", "--set", limit, "--set", "LEVEL=2"});
    return ran.json()["profile"]["launches"][0]["registers"].get<int>();
  };
  EXPECT_GT(registers_with("LIMIT=255"), 64);
  EXPECT_LE(registers_with("LIMIT=32"), 32);
}

TEST(FunctionName, HasNoParametersWhateverTheirTypes) {
  EXPECT_EQ(function_name("_Z1f3MapIL6Layers1EEi"), "f");
  EXPECT_EQ(function_name("_Z1fIL6Layers1EEvPf"), "f<(Layers)1>");
  EXPECT_EQ(function_name("plain"), "plain");
}

TEST_F(StaticProfile, SaysWhyNsightComputeCountedNothing) {
  EXPECT_THAT([&] { counted("==ERROR== ERR_NVGPUCTRPERM - The user does not have permission\n"); },
              testing::ThrowsMessage<MachineFault>(HasSubstr("NVreg_RestrictProfilingToAdminUsers")));
  EXPECT_THAT([&] { counted("==ERROR== Failed to initialize the profiler: LibraryNotLoaded\n"); },
              testing::ThrowsMessage<MachineFault>(HasSubstr("LibraryNotLoaded")));
}

/// A launch with no symptom, at half of its limit.
class Diagnosis : public testing::Test {
 protected:
  Diagnosis() {
    profile_.timing = Timing{.time_us = {.value = 100}, .limit = Limit{.time_us = 50, .ceiling = "copy"}};
    profile_.launches = {{.function = "f",
                          .resources = {.registers = 32},
                          .instructions = Instructions{.loads = {{16, 1}}, .stores = {{16, 1}}},
                          .geometry = Geometry{{8192, 1, 1}, {256, 1, 1}},
                          .counters = Counters{.time_us = 100, .loads = {1000, 16000}, .stores = {1000, 16000}}}};
  }

  Launch& launch() { return profile_.launches.front(); }
  Strings causes() const { return names_of(diagnose(profile_)); }

  Profile profile_{.processors = 132};
};

TEST_F(Diagnosis, FallsBackOnThroughputs) {
  EXPECT_THAT(causes(), ElementsAre("latency"));
  launch().counters->dram_throughput = 0.9;
  EXPECT_THAT(causes(), ElementsAre("memory traffic"));
}

TEST_F(Diagnosis, RanksAStrideAboveTheWidth) {
  launch().instructions->loads = {{4, 1}};
  launch().counters->loads = {4000, 128000};
  EXPECT_THAT(causes(), ElementsAre("strided loads", "narrow loads"));
}

TEST_F(Diagnosis, BlamesBankConflictsOnlyIfSharedMemoryIsBusy) {
  launch().counters->shared_passes = 32000;
  launch().counters->bank_conflicts = 31000;
  launch().counters->shared_throughput = 0.02;
  EXPECT_THAT(causes(), ElementsAre("latency"));
  launch().counters->shared_throughput = 0.9;
  EXPECT_THAT(causes(), ElementsAre("bank conflicts"));
}

TEST_F(Diagnosis, BlamesSpillsOnlyIfTheyMakeTraffic) {
  launch().resources = {.registers = 32, .spill_store_bytes = 400, .local_bytes = 400};
  EXPECT_THAT(causes(), ElementsAre("latency"));
  launch().counters->local_sectors = 30000;
  EXPECT_THAT(causes(), ElementsAre("register spills"));
}

TEST_F(Diagnosis, AsksForReuseWhereArithmeticIsTheLimit) {
  profile_.timing->limit = Limit{.time_us = 10, .ceiling = "f32", .flops = 200000};
  EXPECT_THAT(causes(), ElementsAre("little reuse"));
}

TEST_F(Diagnosis, OverlooksAnOuterLoop) {
  profile_.launches.clear();
  profile_.loops = {{"k.cpp", 7, 23, false, "complicated access pattern"}, {"k.cpp", 8, 25, true}};
  EXPECT_THAT(causes(), ElementsAre("unclear"));
}

TEST_F(Diagnosis, OverlooksABriefLaunch) {
  profile_.launches.push_back({.function = "finish", .geometry = Geometry(), .counters = Counters{.time_us = 2}});
  EXPECT_THAT(causes(), ElementsAre("latency"));
}

TEST_F(Diagnosis, AsksToMergeLaunchesBetweenWhichTheDeviceWaits) {
  launch().instructions->loads = {{4, 1}};
  profile_.timing->timeline = timeline_of({{"f", 0, 10}, {"finish", 40, 50}, {"f", 90, 100}});
  const Cause first = diagnose(profile_).front();
  EXPECT_THAT(first.evidence, HasSubstr("3 launches work for 30.0 us, and the device waits 70.0 us"));
  EXPECT_EQ(first.remedy, "Merge these launches: f, finish.");
}

TEST_F(Diagnosis, NamesBarriersOnlyIfTheKernelHasSome) {
  EXPECT_THAT(diagnose(profile_).front().remedy, testing::Not(HasSubstr("barriers")));
  launch().instructions->barriers = 2;
  EXPECT_THAT(diagnose(profile_).front().remedy, testing::EndsWith("use fewer barriers."));
}

TEST_F(Diagnosis, FindsNoFaultNearTheLimit) {
  launch().instructions->loads = {{1, 1}};
  profile_.timing->limit->time_us = 95;
  EXPECT_THAT(causes(), ElementsAre("the hardware's limit"));
}

class GpuProfile : public ProfileCommand {
 protected:
  void SetUp() override { SKIP_WITHOUT_GPU(); }

  void expect_bottleneck(const std::string& kernel, const std::string& cause) {
    const Ran ran = profile(kernel, {});
    ASSERT_EQ(ran.status, 0) << ran;
    // A machine may lack the counters or refuse them. Any other reason for having none is a fault.
    const bool lacks_counters =
        ran.out.find("(ncu) is neither") != std::string::npos || ran.out.find("ERR_NVGPUCTRPERM") != std::string::npos;
    if (lacks_counters && (cause == "strided loads" || cause == "bank conflicts")) GTEST_SKIP() << ran;
    EXPECT_TRUE(lacks_counters || ran.out.find("counted run") != std::string::npos) << ran;
    EXPECT_TRUE(ran.out.find("Likely bottleneck: " + cause) != std::string::npos) << ran;
  }

  void expect_planted(const std::string& cause) { expect_bottleneck(kernel_with(cause), cause); }
};

TEST_F(GpuProfile, NamesStridedLoads) { expect_planted("strided loads"); }
TEST_F(GpuProfile, NamesRegisterSpills) { expect_planted("register spills"); }
TEST_F(GpuProfile, NamesTooFewBlocks) { expect_planted("too few blocks"); }
TEST_F(GpuProfile, NamesBankConflicts) { expect_planted("bank conflicts"); }
TEST_F(GpuProfile, NamesNarrowLoads) { expect_planted("narrow loads"); }
TEST_F(GpuProfile, CountsTheEntryForm) { expect_bottleneck("entry_narrow_loads.cu", "narrow loads"); }

TEST_F(GpuProfile, FindsWhereWarpsWait) {
  const Ran ran = profile("strided_loads.cu");
  const json launch = ran.json()["profile"]["launches"][0];
  if (!launch.contains("counters") || ran.out.find("no machine code") != std::string::npos)
    GTEST_SKIP() << "needs counters and nvdisasm";
  ASSERT_TRUE(launch.contains("stalls")) << launch;
  EXPECT_EQ(launch["stalls"][0]["file"], "strided_loads.cu");
  EXPECT_THAT(launch["stalls"][0]["reason"], HasSubstr("global"));
}

TEST_F(GpuProfile, NamesNoPlantedCauseInAGoodKernel) {
  const Ran ran = profile("good.cu");
  ASSERT_EQ(ran.status, 0) << ran;
  expect_no_planted_cause(ran);
}

}  // namespace
}  // namespace hone
