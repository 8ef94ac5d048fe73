#include "backend/cuda/parts.hpp"
#include "backend/cuda/profiling.hpp"
#include "backend/cuda/toolkit.hpp"
#include "backend/shim.hpp"
#include "backend/toolchain.hpp"
#include "base/embedded.hpp"

namespace hone {

Binary build_with_nvcc(const BuildJob& job) {
  const std::optional<fs::path> nvcc = toolkit_program("nvcc");
  if (!nvcc) throw MachineFault("an entry-form CUDA kernel needs nvcc; install the CUDA toolkit, or set CUDA_HOME");
  require_known_architecture(job.architecture);
  Strings command = {*nvcc, "-shared", "-Xlinker=-Bsymbolic"};
  append(command, nvcc_options(job.architecture, job.flags));
  append(command, {"kernel.cu", "-o", "kernel.so"});
  append(command, job.flags.libraries);
  if (job.explain) append(command, {"-Xptxas=-v", "-lineinfo", "--keep"});
  BuildJob whole = job;
  whole.source += shipped("src/backend/cuda/entry_epilogue.cuh");
  append(whole.flags.library_folders, toolkit_library_folders());
  Binary binary = build_library(whole, command, "kernel.cu");
  if (job.explain) binary.listing = listing_from(try_read("kernel.ptx").value_or(""));
  for (const fs::path& file : job.explain ? fs::directory_iterator(".") : fs::directory_iterator()) {
    // The device linker leaves one too, which holds no code.
    if (file.extension() == ".cubin" && file.filename().string().starts_with("kernel."))
      binary.machine_code = disassemble(file);
  }
  return binary;
}

}  // namespace hone
