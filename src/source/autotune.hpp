// The configurations of `@triton.autotune` as macros to tune. They are counted in the text, since it cannot be run yet.
#pragma once

#include "base/text.hpp"
#include "source/macros.hpp"

namespace hone {

/// The value of a macro that leaves the choice to Triton.
inline constexpr const char* kEveryConfiguration = "autotune";

struct Autotuned {
  /// `CONFIG_` and the function's name.
  std::string macro;
  int line = 0;
  /// A comprehension's conditions are not applied, so there may be fewer.
  int count = 0;
  /// Where the list of configurations stands in the source.
  std::size_t begin = 0;
  std::size_t end = 0;
};

std::vector<Autotuned> find_autotuned(const std::string& source);

/// Each list whose macro is a number is cut down to that configuration, counting round. No line moves.
std::string with_chosen_configurations(std::string source, const Params& macros);

}  // namespace hone
