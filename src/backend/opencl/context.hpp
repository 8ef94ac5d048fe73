#pragma once

#include <vector>

#include "backend/opencl/api.hpp"

namespace hone {

struct IndexedDevice {
  /// GPUs count up from 0 and the others down from -1. A process that is confined to one of the others sees no GPU,
  /// and must still find the same device.
  int index = 0;
  cl_device_id id = nullptr;
};

/// Every platform's devices, GPUs first. Throws `MachineFault` if there are none.
std::vector<IndexedDevice> opencl_devices();

template <class Value>
Value device_property(cl_device_id device, cl_device_info which) {
  return query<Value>(opencl().clGetDeviceInfo, device, which);
}

/// An open device, with one queue that runs its commands in order and times them.
class OpenClContext {
 public:
  explicit OpenClContext(int index);

  cl_device_id device() const { return device_; }
  cl_command_queue queue() const { return queue_.get(); }

  ClBuffer allocate(std::size_t size) const;

  /// Enqueues the filling of a buffer's first `size` bytes.
  ClEvent fill(cl_mem buffer, std::uint8_t value, std::size_t size) const;

  ClProgram program_from_source(const std::string& source) const;
  ClProgram program_from_binary(const std::string& binary) const;
  cl_int build(const ClProgram& program, const std::string& options) const;

 private:
  cl_device_id device_;
  ClContext context_;
  ClQueue queue_;
};

}  // namespace hone
