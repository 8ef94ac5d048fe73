// The probes of numerics, on simulated devices that each differ from an ordinary one in one way.
#include "measure/numerics.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;
using testing::Optional;
using TensorFormat = Numerics::TensorFormat;

struct SimulatedDevice {
  bool truncates = false;
  bool flushes_inputs = false;
  bool flushes_results = false;
  bool fuses = true;
  /// Relative.
  double fast_exp_error = 0;
  int accumulator_bits = 25;
  bool truncates_dot_products = true;

  static float rounded(double value, bool towards_zero) {
    const auto nearest = static_cast<float>(value);
    return towards_zero && std::abs(nearest) > std::abs(value) ? std::nextafter(nearest, 0.0F) : nearest;
  }

  static float flushed(float value, bool is_flushed) {
    return is_flushed && std::fpclassify(value) == FP_SUBNORMAL ? 0 : value;
  }

  ScalarResults scalar(const ScalarOperands& operands) const {
    const auto result = [&](double value) { return flushed(rounded(value, truncates), flushes_results); };
    const double a = flushed(operands[0], flushes_inputs);
    const double b = flushed(operands[1], flushes_inputs);
    const double c = flushed(operands[2], flushes_inputs);
    ScalarResults results = {result(a + b), result(a * c), result((fuses ? a * b : result(a * b)) + c)};
    const std::array functions = {a / b, 1 / std::sqrt(b), std::exp(a), std::log(b), std::tanh(a)};
    for (std::size_t i = 0; i < functions.size(); ++i) {
      results[3 + i] = static_cast<float>(functions[i]);
      results[3 + functions.size() + i] = static_cast<float>(functions[i] * (i == 2 ? 1 + fast_exp_error : 1));
    }
    return results;
  }

  /// Aligns all terms with the largest, and drops their bits beyond the accumulator's.
  DotResults dot_product(const DotOperands& operands) const {
    std::vector<double> terms = {operands.c};
    for (std::size_t k = 0; k < operands.a.size(); ++k) terms.push_back(double{operands.a[k]} * operands.b[k]);
    const double largest = std::ranges::max(terms, {}, [](double term) { return std::abs(term); });
    const double unit = std::ldexp(1.0, std::ilogb(largest) - accumulator_bits);
    double sum = 0;
    for (const double term : terms) sum += std::trunc(term / unit) * unit;
    const float result = rounded(sum, truncates_dot_products);
    return {result, result, result};
  }

  Numerics probed() const {
    const auto on_each = [this](auto operation) {
      return [this, operation](const auto& rows) {
        std::vector<decltype((this->*operation)(rows[0]))> results;
        results.reserve(rows.size());
        for (const auto& row : rows) results.push_back((this->*operation)(row));
        return results;
      };
    };
    return probe_numerics({on_each(&SimulatedDevice::scalar), on_each(&SimulatedDevice::dot_product)});
  }
};

const Numerics& ordinary_numerics() {
  static const Numerics numerics = SimulatedDevice().probed();
  return numerics;
}

auto differs_only_in(const char* part) {
  const auto differences = [](const Numerics& one) {
    return differences_between(ordinary_numerics().fingerprint, one.fingerprint);
  };
  return testing::ResultOf(differences, Optional(ElementsAre(part)));
}

TEST(NumericsProbes, DescribeAnOrdinaryDevice) {
  const Numerics& numerics = ordinary_numerics();
  EXPECT_EQ(numerics.rounding, "to nearest");
  EXPECT_TRUE(numerics.keeps_subnormal_inputs && numerics.keeps_subnormal_results && numerics.fuses_multiply_add);
  EXPECT_THAT(numerics.functions, Each(Field(&Numerics::Function::fast_ulps, testing::DoubleNear(0.5, 0.01))));
  EXPECT_THAT(numerics.tensor_formats, Each(testing::FieldsAre(testing::_, 25, "towards zero", true, true)));
  EXPECT_THAT(differences_between(numerics.fingerprint, SimulatedDevice().probed().fingerprint), Optional(IsEmpty()));
}

TEST(NumericsProbes, FindEachDifferenceInArithmetic) {
  const Numerics truncating = SimulatedDevice{.truncates = true}.probed();
  EXPECT_EQ(truncating.rounding, "towards zero");
  const Numerics no_inputs = SimulatedDevice{.flushes_inputs = true}.probed();
  EXPECT_TRUE(!no_inputs.keeps_subnormal_inputs && no_inputs.keeps_subnormal_results);
  const Numerics no_results = SimulatedDevice{.flushes_results = true}.probed();
  EXPECT_TRUE(no_results.keeps_subnormal_inputs && !no_results.keeps_subnormal_results);
  const Numerics unfused = SimulatedDevice{.fuses = false}.probed();
  EXPECT_FALSE(unfused.fuses_multiply_add);
  EXPECT_THAT((std::array{truncating, no_inputs, no_results, unfused}), Each(differs_only_in("arithmetic")));
}

TEST(NumericsProbes, MeasureTheErrorOfAFastFunction) {
  const Numerics numerics = SimulatedDevice{.fast_exp_error = 0x1p-20}.probed();
  EXPECT_THAT(numerics.functions[2], testing::FieldsAre("exp", testing::Le(0.5), testing::DoubleNear(16, 0.6)));
  EXPECT_THAT(numerics, differs_only_in("fast functions"));
}

TEST(NumericsProbes, FindTheWidthAndRoundingOfTensorCores) {
  for (const int bits : {13, 23, 24, 26}) {
    const Numerics numerics = SimulatedDevice{.accumulator_bits = bits}.probed();
    EXPECT_THAT(numerics.tensor_formats, Each(Field(&TensorFormat::accumulator_bits, bits)));
    EXPECT_THAT(numerics, differs_only_in("tensor cores"));
  }
  const Numerics rounding = SimulatedDevice{.truncates_dot_products = false}.probed();
  EXPECT_THAT(rounding.tensor_formats, Each(Field(&TensorFormat::rounding, "to nearest")));
  EXPECT_THAT(rounding, differs_only_in("tensor cores"));
}

TEST(NumericsProbes, FingerprintsAreReadAsPeoplePasteThem) {
  EXPECT_THAT(differences_between(" 12055A-b3694b-5d4ab3-none\r\n", "12055a-b3694b-5d4ab3-none"), Optional(IsEmpty()));
  for (const char* text : {"", "12055a-b3694b-5d4ab3", "12055a-b3694b-5d4ab3-nonf", "2055a-b3694b-5d4ab3-none"})
    EXPECT_EQ(differences_between(text, "12055a-b3694b-5d4ab3-none"), std::nullopt) << text;
}

}  // namespace
}  // namespace hone
