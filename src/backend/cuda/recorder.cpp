#include "backend/cuda/profiling.hpp"
#include "backend/cuda/toolkit.hpp"
#include "backend/shim.hpp"
#include "backend/toolchain.hpp"
#include "base/embedded.hpp"
#include "base/process.hpp"

namespace hone {

Strings recorder_environment(const fs::path& folder, const std::string& kernel, const std::string& cupti) {
  write_file(folder / "recorder.cpp", shipped("src/backend/cuda/recorder/recorder.cpp"));
  Strings command = {require_compiler(Language::cpp),
                     "-std=c++17",
                     "-O1",
                     "-shared",
                     "-fPIC",
                     "recorder.cpp",
                     "-o",
                     "recorder.so",
                     "-ldl"};
  for (const std::string& headers : toolkit_include_folders()) command.push_back("-I" + headers);
  command.push_back("-I" + (fs::path(cupti).parent_path().parent_path() / "include").string());
  if (const Finished built = run_to_end({command, current_environment(), folder}); !built.exit.succeeded())
    throw MachineFault(
        fmt::format("cannot build the recorder, which needs CUPTI's headers: {}", failed_binary(built.output).error));
  return {"CUDA_INJECTION64_PATH=" + (folder / "recorder.so").string(), "HONE_CAPTURE_FOLDER=" + folder.string(),
          "HONE_CAPTURE_KERNEL=" + kernel, "HONE_CAPTURE_CUPTI=" + cupti};
}

}  // namespace hone
