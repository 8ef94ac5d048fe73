// What `devices --numerics` has to say.
#pragma once

#include "backend/device.hpp"
#include "measure/numerics.hpp"

namespace hone {

struct NumericsListing {
  struct Entry {
    DeviceInfo device;
    std::optional<Numerics> numerics;
    /// Why there are none.
    std::string problem;
  };

  std::vector<Entry> devices;
  /// The fingerprints of other devices, to compare with.
  Strings others;
};

std::string as_text(const NumericsListing& listing);
std::string as_json(const NumericsListing& listing);

}  // namespace hone
