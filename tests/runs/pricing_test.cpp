#include "runs/pricing.hpp"

#include <gmock/gmock.h>

#include "base/random.hpp"

namespace hone {
namespace {

using testing::ElementsAre;

/// A time of zero stands for none.
DeviceTimes device_taking(const std::string& name, const std::vector<double>& times_us) {
  DeviceTimes device{{.backend = "cuda", .name = name}};
  for (const double time_us : times_us)
    device.times.push_back(time_us > 0 ? std::optional(ItemTime{time_us}) : std::nullopt);
  return device;
}

TEST(PriceOfWork, RanksByCostAndMixesWithinTheLatency) {
  const std::vector<WorkItem> items = {{.task = "norm", .calls = 2}, {.task = "gemm"}};
  const std::vector devices = {device_taking("Fast", {10, 100}), device_taking("Cheap", {20, 300})};
  const auto priced = [&](std::optional<double> latency_us) {
    return price_work(items, devices, {{"fast", 3.6}, {"cheap", 0.9}}, latency_us);
  };
  const Pricing unbounded = priced({});
  EXPECT_THAT(unbounded.ranking[0].devices, ElementsAre(1, 1));
  EXPECT_DOUBLE_EQ(unbounded.ranking[0].dollars, 85e-9);
  EXPECT_DOUBLE_EQ(unbounded.ranking[1].dollars, 120e-9);
  EXPECT_THAT(unbounded.mix.value().devices, ElementsAre(1, 1));
  EXPECT_THAT(priced(320).mix.value().devices, ElementsAre(0, 1));
  EXPECT_THAT(priced(319).mix.value().devices, ElementsAre(1, 0));
  EXPECT_TRUE(priced(120).meets_latency());
  EXPECT_FALSE(priced(119).meets_latency());
  EXPECT_THAT(priced(119).mix.value().devices, ElementsAre(0, 0));
}

TEST(PriceOfWork, TheMixIsTheCheapestOfAll) {
  constexpr std::size_t kItems = 5;
  const std::vector<HourlyPrice> prices = {{"d0", 1}, {"d1", 2}, {"d2", 5}};
  Random random(1);
  for (int trial = 0; trial < 50; ++trial) {
    std::vector<DeviceTimes> devices;
    for (const HourlyPrice& price : prices) {
      std::vector<double> times_us(kItems);
      for (double& time_us : times_us) time_us = 1 + static_cast<double>(random.below(100)) / price.dollars;
      devices.push_back(device_taking(price.device, times_us));
    }
    const auto latency_us = static_cast<double>(random.below(200));
    double least = infinity();
    for (std::size_t choice = 0; choice < 243; ++choice) {
      double time_us = 0;
      double dollars = 0;
      for (std::size_t item = 0, rest = choice; item < kItems; ++item, rest /= 3) {
        time_us += devices[rest % 3].times[item].value().time_us;
        dollars += devices[rest % 3].times[item].value().time_us * prices[rest % 3].dollars / 3600e6;
      }
      if (time_us <= latency_us) least = std::min(least, dollars);
    }
    const Pricing pricing = price_work(std::vector<WorkItem>(kItems), devices, prices, latency_us);
    EXPECT_DOUBLE_EQ(pricing.meets_latency() ? pricing.mix.value().dollars : infinity(), least) << trial;
  }
}

TEST(PriceOfWork, ADeviceWithoutATimeIsNotRankedButMayJoinTheMix) {
  const Pricing pricing =
      price_work(std::vector<WorkItem>(2), {device_taking("A", {1, 0}), device_taking("B", {9, 9})}, {{"cuda", 1}}, {});
  EXPECT_THAT(pricing.ranking, ElementsAre(testing::Field(&WorkPlan::devices, ElementsAre(1, 1))));
  EXPECT_THAT(pricing.mix.value().devices, ElementsAre(0, 1));
  EXPECT_FALSE(price_work({{}}, {device_taking("A", {0})}, {{"A", 1}}, {}).meets_latency());
}

TEST(PriceOfWork, TheLongestNameCounts) {
  const std::vector devices = {device_taking("H100 PCIe", {1}), device_taking("H100", {1}), device_taking("L4", {1})};
  const Pricing pricing = price_work({{}}, devices, {{"h100 pcie", 2}, {"H100", 3}}, {});
  EXPECT_EQ(pricing.devices.at(0).dollars_an_hour, 2);
  EXPECT_EQ(pricing.devices.at(1).dollars_an_hour, 3);
  EXPECT_EQ(pricing.unpriced.at(0).name, "L4");
  EXPECT_THROW(price_work({{}}, devices, {{"B200", 5}}, {}), BadInput);
}

}  // namespace
}  // namespace hone
