// OpenCL's functions, loaded at run time, and owners for its handles.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <type_traits>

#include "base/library.hpp"

namespace hone {

struct OpenCl {
  Library library;

  HONE_IMPORT(clGetPlatformIDs);
  HONE_IMPORT(clGetPlatformInfo);
  HONE_IMPORT(clGetDeviceIDs);
  HONE_IMPORT(clGetDeviceInfo);
  HONE_IMPORT(clCreateContext);
  HONE_IMPORT(clReleaseContext);
  HONE_IMPORT(clCreateCommandQueue);
  HONE_IMPORT(clReleaseCommandQueue);
  HONE_IMPORT(clCreateBuffer);
  HONE_IMPORT(clCreateSubBuffer);
  HONE_IMPORT(clReleaseMemObject);
  HONE_IMPORT(clCreateProgramWithSource);
  HONE_IMPORT(clCreateProgramWithBinary);
  HONE_IMPORT(clBuildProgram);
  HONE_IMPORT(clGetProgramInfo);
  HONE_IMPORT(clGetProgramBuildInfo);
  HONE_IMPORT(clReleaseProgram);
  HONE_IMPORT(clCreateKernel);
  HONE_IMPORT(clGetKernelInfo);
  HONE_IMPORT(clGetKernelArgInfo);
  HONE_IMPORT(clGetKernelWorkGroupInfo);
  HONE_IMPORT(clSetKernelArg);
  HONE_IMPORT(clReleaseKernel);
  HONE_IMPORT(clEnqueueReadBuffer);
  HONE_IMPORT(clEnqueueWriteBuffer);
  HONE_IMPORT(clEnqueueFillBuffer);
  HONE_IMPORT(clEnqueueNDRangeKernel);
  HONE_IMPORT(clFinish);
  HONE_IMPORT(clWaitForEvents);
  HONE_IMPORT(clGetEventProfilingInfo);
  HONE_IMPORT(clReleaseEvent);
};

/// Loaded on first use. Throws `MachineFault` if there is no library.
const OpenCl& opencl();

/// Whether this process runs under Oclgrind, whose simulator is then the only device.
bool is_simulated();

/// The name of an error code.
std::string opencl_message(cl_int code);

/// Throws a `MachineFault` that says what was being done, unless the code is `CL_SUCCESS`.
void check_opencl(cl_int code, const char* doing);

template <auto kRelease>
struct Release {
  void operator()(auto* handle) const { (opencl().*kRelease)(handle); }
};

template <class Handle, auto kRelease>
using ClOwned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<kRelease>>;

using ClContext = ClOwned<cl_context, &OpenCl::clReleaseContext>;
using ClQueue = ClOwned<cl_command_queue, &OpenCl::clReleaseCommandQueue>;
using ClBuffer = ClOwned<cl_mem, &OpenCl::clReleaseMemObject>;
using ClProgram = ClOwned<cl_program, &OpenCl::clReleaseProgram>;
using ClKernel = ClOwned<cl_kernel, &OpenCl::clReleaseKernel>;
using ClEvent = ClOwned<cl_event, &OpenCl::clReleaseEvent>;

/// Calls one of the `clCreate` functions, whose last parameter takes the error code.
template <class Owner>
Owner create(const char* doing, auto function, auto... arguments) {
  cl_int code = CL_SUCCESS;
  Owner owner(function(arguments..., &code));
  check_opencl(code, doing);
  return owner;
}

/// The answer of one of the `clGet...Info` functions, given the arguments that come before its size.
template <class Value>
Value query(auto function, auto... arguments) {
  Value value{};
  if constexpr (std::is_same_v<Value, std::string>) {
    std::size_t size = 0;
    check_opencl(function(arguments..., 0, nullptr, &size), "read a property");
    value.resize(size + 1);
    check_opencl(function(arguments..., value.size(), value.data(), nullptr), "read a property");
    value.resize(value.find('\0'));
  } else {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers
    check_opencl(function(arguments..., sizeof value, &value, nullptr), "read a property");
  }
  return value;
}

}  // namespace hone
