// How a device rounds, as its results on chosen operands show.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "base/text.hpp"

namespace hone {

/// Of the operands a, b and c in f32: a + b, a * c, a * b + c as the compiler builds it, and then `kScalarFunctions`,
/// first the library's and then the fast ones.
enum class ScalarOperation { add, multiply, multiply_add, first_function };

/// a / b, 1 / sqrt(b), exp(a), log(b) and tanh(a).
inline constexpr std::array kScalarFunctions = {"divide", "rsqrt", "exp", "log", "tanh"};
inline constexpr std::array kTensorFormats = {"f16", "bf16", "tf32"};

using ScalarOperands = std::array<float, 3>;
using ScalarResults = std::array<float, 3 + 2 * kScalarFunctions.size()>;

/// c + a . b
struct DotOperands {
  std::array<float, 16> a{};
  std::array<float, 16> b{};
  float c = 0;
};
using DotResults = std::array<float, kTensorFormats.size()>;

/// A device, or a simulation of one.
struct Calculator {
  std::function<std::vector<ScalarResults>(const std::vector<ScalarOperands>&)> scalars;
  /// Null without tensor cores.
  std::function<std::vector<DotResults>(const std::vector<DotOperands>&)> dot_products;
};

struct Numerics {
  struct Function {
    std::string name;
    /// The worst error that was seen, of the library's function and of the fast one.
    double ulps = 0;
    double fast_ulps = 0;
  };

  struct TensorFormat {
    std::string name;
    /// A term survives beside others that are up to 2 to this power times as large. That is 23 for a chain of sums in f32.
    int accumulator_bits = 0;
    std::string rounding;
    bool keeps_subnormal_inputs = false;
    bool keeps_subnormal_sums = false;
  };

  /// "to nearest", "towards zero", "down" or "up".
  std::string rounding;
  bool keeps_subnormal_inputs = false;
  bool keeps_subnormal_results = false;
  /// Whether `a * b + c` rounds once.
  bool fuses_multiply_add = false;
  std::vector<Function> functions;
  std::vector<TensorFormat> tensor_formats;
  /// A hash of the results on thousands of operands for each of `kFingerprintParts`, with dashes between them.
  std::string fingerprint;
};

inline constexpr std::array kFingerprintParts = {"arithmetic", "library functions", "fast functions", "tensor cores"};

Numerics probe_numerics(const Calculator& calculator);

/// The parts in which two devices give other bits. Nothing unless both are fingerprints.
std::optional<Strings> differences_between(const std::string& fingerprint, const std::string& other);

}  // namespace hone
