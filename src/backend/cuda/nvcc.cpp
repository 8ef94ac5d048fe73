#include "backend/cuda/parts.hpp"
#include "backend/cuda/toolkit.hpp"
#include "backend/shim.hpp"
#include "base/embedded.hpp"

namespace hone {

bool is_host_flag(const std::string& flag) {
  const std::string name = flag.substr(flag.find_first_not_of('-'));
  if (name.starts_with("ftz") || name.starts_with("fmad") || name.starts_with("maxrregcount")) return false;
  return name.find_first_of("fmW") == 0 || name == "pthread" || name == "g";
}

Binary build_with_nvcc(const BuildJob& job) {
  const std::optional<fs::path> nvcc = toolkit_program("nvcc");
  if (!nvcc) throw MachineFault("an entry-form CUDA kernel needs nvcc; install the CUDA toolkit, or set CUDA_HOME");
  Strings command = {*nvcc,
                     "-std=c++20",
                     "-O3",
                     "-shared",
                     "-Xcompiler=-fPIC,-fopenmp",
                     "-Xlinker=-Bsymbolic",
                     fmt::format("-gencode=arch=compute_{0},code=sm_{0}", job.architecture.substr(3))};
  for (const std::string& flag : job.flags.options) command.push_back(is_host_flag(flag) ? "-Xcompiler=" + flag : flag);
  append(command, {"kernel.cu", "-o", "kernel.so"});
  append(command, job.flags.libraries);
  if (job.explain) append(command, {"-Xptxas=-v", "--keep"});
  BuildJob whole = job;
  whole.source += shipped("src/backend/cuda/entry_epilogue.cuh");
  append(whole.flags.library_folders, toolkit_library_folders());
  Binary binary = build_library(whole, command, "kernel.cu");
  if (job.explain) binary.listing = listing_from(try_read("kernel.ptx").value_or(""));
  return binary;
}

}  // namespace hone
