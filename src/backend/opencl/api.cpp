#include "backend/opencl/api.hpp"

#include <map>

#include "base/error.hpp"
#include "base/host.hpp"

namespace hone {

const OpenCl& opencl() {
  // Oclgrind preloads its library, which a look-up in the usual one would bypass.
  static const OpenCl api{Library({is_simulated() ? "liboclgrind-rt.so" : "libOpenCL.so.1"})};
  return api;
}

bool is_simulated() { return environment("LD_PRELOAD").find("liboclgrind-rt.so") != std::string::npos; }

std::string opencl_message(cl_int code) {
#define HONE_NAMED(name) \
  { name, #name }
  static const std::map<cl_int, std::string> kNames = {
      HONE_NAMED(CL_DEVICE_NOT_AVAILABLE),
      HONE_NAMED(CL_COMPILER_NOT_AVAILABLE),
      HONE_NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
      HONE_NAMED(CL_OUT_OF_RESOURCES),
      HONE_NAMED(CL_OUT_OF_HOST_MEMORY),
      HONE_NAMED(CL_BUILD_PROGRAM_FAILURE),
      HONE_NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
      HONE_NAMED(CL_INVALID_VALUE),
      HONE_NAMED(CL_INVALID_COMMAND_QUEUE),
      HONE_NAMED(CL_INVALID_BINARY),
      HONE_NAMED(CL_INVALID_BUILD_OPTIONS),
      HONE_NAMED(CL_INVALID_ARG_SIZE),
      HONE_NAMED(CL_INVALID_WORK_GROUP_SIZE),
      HONE_NAMED(CL_INVALID_WORK_ITEM_SIZE),
      HONE_NAMED(CL_INVALID_GLOBAL_WORK_SIZE),
      HONE_NAMED(CL_INVALID_BUFFER_SIZE),
  };
#undef HONE_NAMED
  return kNames.contains(code) ? kNames.at(code) : fmt::format("error {}", code);
}

void check_opencl(cl_int code, const char* doing) {
  if (code == CL_SUCCESS) return;
  const std::string message = fmt::format("OpenCL cannot {}: {}", doing, opencl_message(code));
  if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY) throw OutOfMemory(message);
  throw MachineFault(message);
}

}  // namespace hone
