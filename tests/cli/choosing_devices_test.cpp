// `hone runs --price` and `hone devices --numerics`.
#include "cli/scale_task.hpp"
#include "store/store.hpp"

namespace hone {
namespace {

using nlohmann::json;
using testing::HasSubstr;

/// Run 1 took 100 us on this processor at n=2048. Run 2 took 40 us at n=4096 on an Abacus, which has four times the
/// bandwidth.
class PricedRuns : public ScaleTask {
 protected:
  PricedRuns() {
    is_scripted = true;
    write("slow.cpp", scripted_kernel("100"));
    write("fast.cpp", scripted_kernel("40"));
    json_of({"bench", "scale", "slow.cpp", "--shape", "n=2048"});
    json moved = json_of({"bench", "scale", "fast.cpp", "--shape", "n=4096"});
    moved["devices"][0]["name"] = "Abacus";
    Database database(home() / "store.sqlite");
    database.query("UPDATE runs SET summary = ?, device_name = 'Abacus', device_fingerprint = 'a' WHERE id = 2",
                   {moved.dump()});
    database.query("DELETE FROM ceilings");
    database.query(
        "INSERT INTO ceilings SELECT device_fingerprint, column1, column2 * id * id FROM runs, "
        "(VALUES ('launch', 1e9), ('copy', 1e10), ('short_copy', 1e10), ('f32', 1e15))");
  }

  static Strings pricing(const Strings& more) {
    Strings arguments = {"runs", "--price", "cpu=1", "--price", "abacus=$3.60"};
    append(arguments, more);
    return arguments;
  }
};

TEST_F(PricedRuns, UseMeasuredTimesAndMarkEstimates) {
  const json output = json_of(pricing({"--work", "scale,n=2048,x10"}));
  const json& abacus = output["devices"][0]["times"][0];
  const json& processor = output["devices"][1]["times"][0];
  EXPECT_EQ(processor["estimated"], false);
  EXPECT_EQ(processor["kernel"], "slow.cpp");
  EXPECT_NEAR(processor["time_us"].get<double>(), 100, 2);
  EXPECT_EQ(abacus["estimated"], true);
  EXPECT_NEAR(abacus["time_us"].get<double>(), 20, 1);
  EXPECT_EQ(output["ranking"][0]["devices"], json::parse("[0]"));
  EXPECT_NEAR(output["mix"]["dollars"].get<double>(), 200e-9, 10e-9);

  const Ran late = hone(pricing({"--work", "scale n=2048 x10", "--latency", "150us"}));
  EXPECT_EQ(late.status, 1);
  EXPECT_THAT(late.out, testing::AllOf(HasSubstr("No mix ends within 150"), HasSubstr("~ is estimated")));
}

TEST_F(PricedRuns, EstimateFromASuiteToo) {
  write("solutions/scale.cpp", scripted_kernel("50"));
  json_of({"suite", "scale", "--kernels", "solutions", "--device", "cpu"});
  const json output = json_of(pricing({"--work", "scale,n=777"}));
  ASSERT_EQ(output["devices"].size(), 2) << output;
  for (const json& device : output["devices"]) EXPECT_TRUE(device["times"][0].is_object()) << output;
}

TEST_F(PricedRuns, NameWhatIsWrongWithAQuestion) {
  for (const auto& [arguments, cause] : std::vector<std::pair<Strings, std::string>>{
           {pricing({}), "both --price and --work"},
           {pricing({"--work", "scael"}), "scale"},
           {pricing({"--work", "scale,ten"}), "is not a task with its sizes"},
           {pricing({"--work", "scale,m=4"}), "'m'"},
           {pricing({"--work", "scale", "--price", "H100=2"}), "no device in the store has 'H100'"},
           {pricing({"--work", "scale", "--price", "cpu=2,50"}), "is not an amount of dollars"},
           {pricing({"--work", "scale", "--price", "2.50"}), "like H100=2.50"},
           {pricing({"--work", "scale,x0"}), "from 1 up"},
           {pricing({"--work", "scale", "1"}), "the whole store"}}) {
    const Ran ran = hone(arguments);
    EXPECT_EQ(ran.status, 2) << ran;
    EXPECT_THAT(ran.err, HasSubstr(cause));
  }
}

using DeviceNumerics = ScaleTask;

TEST_F(DeviceNumerics, OfAProcessorAreIeeesAndRepeat) {
  const json numerics = json_of({"devices", "--numerics", "--device", "cpu"})["devices"][0]["numerics"];
  EXPECT_EQ(numerics["rounding"], "to nearest");
  EXPECT_EQ(numerics["keeps_subnormal_results"], true);
  EXPECT_LE(numerics["functions"]["divide"]["ulps"], 0.5);
  const std::string own = numerics["fingerprint"];
  const json compared = json_of(
      {"devices", "--device", "cpu", "--compare", own, "--compare", replace_all(own, "none", "012345")})["comparisons"];
  EXPECT_EQ(compared[0]["differences"], json::array());
  EXPECT_EQ(compared[1]["differences"], json({"tensor cores"}));
  EXPECT_THAT(hone({"devices", "--compare", "H100"}).err, HasSubstr("is no fingerprint"));
}

using GpuNumerics = ScaleTask;

TEST_F(GpuNumerics, ShowItsTensorCoresAndFastFunctions) {
  SKIP_WITHOUT_GPU();
  const json numerics = json_of({"devices", "--numerics", "--device", "cuda"})["devices"][0]["numerics"];
  EXPECT_EQ(numerics["fuses_multiply_add"], true);
  EXPECT_GT(numerics["functions"]["exp"]["fast_ulps"], numerics["functions"]["exp"]["ulps"]);
  for (const json& format : numerics["tensor_cores"]) EXPECT_GE(format["accumulator_bits"], 23) << numerics;
}

}  // namespace
}  // namespace hone
