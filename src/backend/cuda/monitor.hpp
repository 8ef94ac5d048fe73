#pragma once

#include <optional>

#include "backend/device.hpp"

namespace hone {

/// Reads a GPU's state through NVML, which ships with the driver. It changes nothing. Without NVML it knows nothing.
class Monitor {
 public:
  explicit Monitor(const std::string& pci_address);

  /// `own_processes` is the number of hone's that have a context on the GPU.
  Strings disturbances(std::size_t own_processes) const;

  std::optional<double> joules_used() const;

 private:
  void* device_ = nullptr;
};

}  // namespace hone
