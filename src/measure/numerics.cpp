#include "measure/numerics.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/hash.hpp"
#include "base/random.hpp"

namespace hone {
namespace {

constexpr int kRandomOperands = 4096;
constexpr std::size_t kDigitsOfPart = 6;
constexpr auto kFirstFunction = static_cast<std::size_t>(ScalarOperation::first_function);

/// Three quarters of the distance from 1 to the next f32.
constexpr float kOverHalfAnUlp = 0x1.8p-24F;

/// From the results of 1 + kOverHalfAnUlp and of its negative.
std::string rounding_of(float positive, float negative) {
  if (positive > 1) return negative < -1 ? "to nearest" : "up";
  return negative < -1 ? "down" : "towards zero";
}

/// Of either sign, between 1/16 and 8, and with so many bits behind the point. Every machine draws the same.
float random_number(Random& random, int bits) {
  const float fraction = std::ldexp(static_cast<float>(random.below(1U << bits)), -bits);
  const float magnitude = std::ldexp(1 + fraction, static_cast<int>(random.below(7)) - 4);
  return random.below(2) == 0 ? magnitude : -magnitude;
}

/// Of the columns from `first` to before `end`.
template <class Row>
std::string digest_of(const std::vector<Row>& rows, std::size_t first, std::size_t end) {
  Strings bits;
  for (const Row& row : rows) {
    for (std::size_t i = first; i < end; ++i) bits.push_back(std::to_string(std::bit_cast<std::uint32_t>(row[i])));
  }
  return hash_of(bits).substr(0, kDigitsOfPart);
}

double ulps_between(float result, double truth) {
  return std::abs(result - truth) / std::ldexp(1.0, std::max(std::ilogb(truth), -126) - 23);
}

/// Returns the results, which belong in the fingerprint.
std::vector<ScalarResults> probe_arithmetic(const Calculator& calculator, Numerics& numerics) {
  constexpr float kNearOne = 1 + 0x1p-12F;
  const std::vector<ScalarResults> results = calculator.scalars({{1, kOverHalfAnUlp, 0},
                                                                 {-1, -kOverHalfAnUlp, 0},
                                                                 {0x1p-130F, 1, 0x1p20F},
                                                                 {0x1p-100F, 1, 0x1p-30F},
                                                                 {kNearOne, kNearOne, -(1 + 0x1p-11F)}});
  const auto result = [&](std::size_t row, ScalarOperation operation) {
    return results[row][static_cast<std::size_t>(operation)];
  };
  numerics.rounding = rounding_of(result(0, ScalarOperation::add), result(1, ScalarOperation::add));
  numerics.keeps_subnormal_inputs = result(2, ScalarOperation::multiply) != 0;
  numerics.keeps_subnormal_results = result(3, ScalarOperation::multiply) != 0;
  numerics.fuses_multiply_add = result(4, ScalarOperation::multiply_add) == 0x1p-24F;
  return results;
}

std::vector<ScalarResults> probe_functions(const Calculator& calculator, Numerics& numerics) {
  Random random(0);
  std::vector<ScalarOperands> operands(kRandomOperands);
  for (ScalarOperands& row : operands)
    row = {random_number(random, 23), std::abs(random_number(random, 23)), random_number(random, 23)};
  const std::vector<ScalarResults> results = calculator.scalars(operands);
  for (const char* name : kScalarFunctions) numerics.functions.push_back({name});
  for (std::size_t row = 0; row < operands.size(); ++row) {
    const double a = operands[row][0];
    const double b = operands[row][1];
    const std::array truths = {a / b, 1 / std::sqrt(b), std::exp(a), std::log(b), std::tanh(a)};
    for (std::size_t i = 0; i < truths.size(); ++i) {
      Numerics::Function& function = numerics.functions[i];
      function.ulps = std::max(function.ulps, ulps_between(results[row][kFirstFunction + i], truths[i]));
      function.fast_ulps =
          std::max(function.fast_ulps, ulps_between(results[row][kFirstFunction + truths.size() + i], truths[i]));
    }
  }
  return results;
}

/// A small term between two that cancel, each as a product of normal numbers in f16.
int accumulator_bits_of(const Calculator& calculator, std::size_t format) {
  constexpr int kMostBits = 40;
  std::vector<DotOperands> operands;
  for (int bits = 1; bits <= kMostBits; ++bits)
    operands.push_back({{128, std::ldexp(128.0F, -(bits / 2)), -128}, {128, std::ldexp(128.0F, bits / 2 - bits), 128}});
  const std::vector<DotResults> results = calculator.dot_products(operands);
  int bits = 0;
  while (bits < kMostBits && results[bits][format] == std::ldexp(1.0F, 13 - bits)) ++bits;
  return bits;
}

std::vector<DotResults> probe_tensor_cores(const Calculator& calculator, Numerics& numerics) {
  std::vector<DotOperands> operands = {{{0x1.8p-12F}, {0x1p-12F}, 1},
                                       {{-0x1.8p-12F}, {0x1p-12F}, -1},
                                       {.c = 0x1p-130F},
                                       {{0x1p-20F}, {0x1p10F}},
                                       {{0x1p-130F}, {0x1p10F}}};
  Random random(0);
  for (int row = 0; row < kRandomOperands; ++row) {
    DotOperands& drawn = operands.emplace_back(DotOperands{.c = random_number(random, 23)});
    for (std::array<float, 16>* side : {&drawn.a, &drawn.b})
      std::ranges::generate(*side, [&] { return random_number(random, 7) * std::abs(random_number(random, 0)); });
  }
  const std::vector<DotResults> results = calculator.dot_products(operands);
  for (std::size_t format = 0; format < kTensorFormats.size(); ++format) {
    const std::string name = kTensorFormats[format];
    numerics.tensor_formats.push_back({.name = name,
                                       .accumulator_bits = accumulator_bits_of(calculator, format),
                                       .rounding = rounding_of(results[0][format], results[1][format]),
                                       .keeps_subnormal_inputs = results[name == "f16" ? 3 : 4][format] != 0,
                                       .keeps_subnormal_sums = results[2][format] != 0});
  }
  return results;
}

}  // namespace

Numerics probe_numerics(const Calculator& calculator) {
  Numerics numerics;
  std::vector<ScalarResults> all = probe_arithmetic(calculator, numerics);
  const std::vector<ScalarResults> drawn = probe_functions(calculator, numerics);
  append(all, drawn);
  const std::vector<DotResults> dots =
      calculator.dot_products ? probe_tensor_cores(calculator, numerics) : std::vector<DotResults>();
  constexpr std::size_t kFirstFast = kFirstFunction + kScalarFunctions.size();
  numerics.fingerprint = join({digest_of(all, 0, kFirstFunction), digest_of(drawn, kFirstFunction, kFirstFast),
                               digest_of(drawn, kFirstFast, ScalarResults().size()),
                               dots.empty() ? "none" : digest_of(dots, 0, kTensorFormats.size())},
                              "-");
  return numerics;
}

std::optional<Strings> differences_between(const std::string& fingerprint, const std::string& other) {
  const std::array sides = {split(lower_case(std::string(trim(fingerprint))), '-'),
                            split(lower_case(std::string(trim(other))), '-')};
  const auto is_part = [](const std::string& part) {
    return part == "none" ||
           (part.size() == kDigitsOfPart && part.find_first_not_of("0123456789abcdef") == std::string::npos);
  };
  for (const Strings& parts : sides) {
    if (parts.size() != kFingerprintParts.size() || !std::ranges::all_of(parts, is_part)) return std::nullopt;
  }
  Strings differing;
  for (std::size_t i = 0; i < kFingerprintParts.size(); ++i) {
    if (sides[0][i] != sides[1][i]) differing.emplace_back(kFingerprintParts[i]);
  }
  return differing;
}

}  // namespace hone
