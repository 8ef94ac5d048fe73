#include "backend/opencl/context.hpp"

#include <array>
#include <numeric>

#include "base/error.hpp"

namespace hone {
namespace {

/// The loader and the drivers report an empty list as an error, so any error leaves it empty.
template <class Handle>
std::vector<Handle> list_of(auto function, auto... arguments) {
  cl_uint count = 0;
  if (function(arguments..., 0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Handle> handles(count);
  if (function(arguments..., count, handles.data(), nullptr) != CL_SUCCESS) return {};
  return handles;
}

cl_device_id device_at(int index) {
  for (const IndexedDevice& device : opencl_devices()) {
    if (device.index == index || is_simulated()) return device.id;
  }
  throw MachineFault("the OpenCL device is out of a confined process's reach; `hone devices` lists the others");
}

}  // namespace

std::vector<IndexedDevice> opencl_devices() {
  const std::vector<cl_platform_id> platforms = list_of<cl_platform_id>(opencl().clGetPlatformIDs);
  if (platforms.empty())
    throw MachineFault("OpenCL's loader finds no driver that starts; install your GPU's, or pocl-opencl-icd");
  std::vector<IndexedDevice> gpus;
  std::vector<IndexedDevice> others;
  Strings names;
  for (cl_platform_id platform : platforms) {
    names.push_back(query<std::string>(opencl().clGetPlatformInfo, platform, CL_PLATFORM_NAME));
    for (cl_device_id id : list_of<cl_device_id>(opencl().clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
      if ((device_property<cl_device_type>(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0) {
        gpus.push_back({static_cast<int>(gpus.size()), id});
      } else {
        others.push_back({-1 - static_cast<int>(others.size()), id});
      }
    }
  }
  append(gpus, others);
  if (gpus.empty()) throw MachineFault(fmt::format("OpenCL's drivers ({}) find no device", join(names)));
  return gpus;
}

OpenClContext::OpenClContext(int index)
    : device_(device_at(index)),
      context_(create<ClContext>("open the device", opencl().clCreateContext, nullptr, 1, &device_, nullptr, nullptr)),
      queue_(create<ClQueue>("create a queue", opencl().clCreateCommandQueue, context_.get(), device_,
                             CL_QUEUE_PROFILING_ENABLE)) {}

ClBuffer OpenClContext::allocate(std::size_t size) const {
  return create<ClBuffer>("allocate memory", opencl().clCreateBuffer, context_.get(), CL_MEM_READ_WRITE, size, nullptr);
}

ClEvent OpenClContext::fill(cl_mem buffer, std::uint8_t value, std::size_t size) const {
  // Drivers write one pattern at a time, so the longest that divides the size is the quickest.
  std::array<std::uint8_t, 16> pattern{};
  pattern.fill(value);
  cl_event event = nullptr;
  check_opencl(opencl().clEnqueueFillBuffer(queue(), buffer, pattern.data(), std::gcd(size, pattern.size()), 0, size, 0,
                                            nullptr, &event),
               "fill memory");
  return ClEvent(event);
}

ClProgram OpenClContext::program_from_source(const std::string& source) const {
  const char* text = source.c_str();
  return create<ClProgram>("read a source", opencl().clCreateProgramWithSource, context_.get(), 1, &text, nullptr);
}

ClProgram OpenClContext::program_from_binary(const std::string& binary) const {
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const std::size_t size = binary.size();
  return create<ClProgram>("read a binary", opencl().clCreateProgramWithBinary, context_.get(), 1, &device_, &size,
                           &bytes, nullptr);
}

cl_int OpenClContext::build(const ClProgram& program, const std::string& options) const {
  return opencl().clBuildProgram(program.get(), 1, &device_, options.c_str(), nullptr, nullptr);
}

}  // namespace hone
