#pragma once

#include "backend/backend.hpp"

namespace hone {

const Backend& cpu_backend();

std::unique_ptr<Device> open_cpu_device(const DeviceInfo& info);
std::unique_ptr<Runner> open_cpu_runner();

/// Pages mapped from a file or from nothing, with `guard` unmapped bytes on each side.
std::unique_ptr<Block> map_pages(int descriptor, std::size_t size, bool writable, std::size_t guard);

}  // namespace hone
