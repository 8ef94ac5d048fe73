#include <nvrtc.h>

#include <algorithm>
#include <cstring>

#include "backend/cuda/parts.hpp"
#include "backend/cuda/profiling.hpp"
#include "backend/cuda/toolkit.hpp"
#include "backend/shim.hpp"
#include "backend/toolchain.hpp"
#include "base/embedded.hpp"

namespace hone {
namespace {

struct Nvrtc {
  Library library = toolkit_library("nvrtc");

  HONE_IMPORT(nvrtcVersion);
  HONE_IMPORT(nvrtcGetNumSupportedArchs);
  HONE_IMPORT(nvrtcGetSupportedArchs);
  HONE_IMPORT(nvrtcGetErrorString);
  HONE_IMPORT(nvrtcCreateProgram);
  HONE_IMPORT(nvrtcDestroyProgram);
  HONE_IMPORT(nvrtcAddNameExpression);
  HONE_IMPORT(nvrtcCompileProgram);
  HONE_IMPORT(nvrtcGetLoweredName);
  HONE_IMPORT(nvrtcGetProgramLogSize);
  HONE_IMPORT(nvrtcGetProgramLog);
  HONE_IMPORT(nvrtcGetCUBINSize);
  HONE_IMPORT(nvrtcGetCUBIN);
  HONE_IMPORT(nvrtcGetPTXSize);
  HONE_IMPORT(nvrtcGetPTX);

  /// NVRTC opens its built-ins by name, and the wheels of CUDA 13 do not tell the loader where they are.
  Nvrtc() {
    const fs::path builtins =
        fs::path(library.path())
            .replace_filename(fmt::format("libnvrtc-builtins.so.{}.{}", version() / 100, version() % 100));
    if (fs::exists(builtins)) Library({builtins});
  }

  /// As in 1209 for 12.9.
  int version() const {
    int major = 0;
    int minor = 0;
    nvrtcVersion(&major, &minor);
    return 100 * major + minor;
  }
};

const Nvrtc& nvrtc() {
  try {
    static const Nvrtc api;
    return api;
  } catch (const MachineFault& fault) {
    if (!toolkit_folder())
      throw MachineFault(fmt::format("CUDA's compiler, NVRTC, is not installed; {}", kHowToGetCuda));
    throw MachineFault(fmt::format("NVRTC does not load: {}; {}", fault.what(), kHowToGetCuda));
  }
}

/// PyTorch's wheels come without CUB, libcu++ and the headers behind `mma.h`, which is no kernel's fault.
void require_headers_named_in(const std::string& log) {
  for (const std::string folder : {"cub", "thrust", "cuda", "nv", "crt"}) {
    if (log.find("cannot open source file \"" + folder + '/') != std::string::npos && !toolkit_has_header(folder))
      throw MachineFault(fmt::format("this CUDA installation lacks the headers <{}/...>; {}", folder, kHowToGetCuda));
  }
}

/// A header that exists only in memory.
struct Header {
  std::string name;
  std::string text;
};

/// What device code may include from the standard library: see standard.cuh.
std::vector<Header> standard_headers() {
  std::vector<Header> headers = {{"hone_standard.cuh", shipped("src/backend/cuda/standard.cuh")}};
  for (const std::string name :
       {"assert", "float", "limits", "math", "stddef", "stdint", "stdio", "stdlib", "string"}) {
    append(headers, {{name + ".h", ""}, {"c" + name, ""}});
  }
  append(headers,
         {{"algorithm", ""}, {"cuda_runtime.h", ""}, {"cuda_runtime_api.h", ""}, {"device_launch_parameters.h", ""}});
  for (const char* name : {"array", "limits", "type_traits", "utility"}) {
    headers.push_back(
        {name, fmt::format("#include <cuda/std/{}>\nnamespace std {{ using namespace cuda::std; }}\n", name)});
  }
  return headers;
}

Strings nvrtc_options(const BuildJob& job) {
  Strings options = {"-arch=" + job.architecture, "-default-device"};
  // Its own cache would start the driver, and write where a builder may not.
  if (nvrtc().version() >= 1209) options.emplace_back("-no-cache");
  if (std::ranges::none_of(job.flags.options, [](const std::string& flag) { return flag.find("std=") <= 2; })) {
    options.emplace_back("-std=c++20");
  }
  for (const Strings& folders : {job.flags.include_folders, toolkit_include_folders()}) {
    for (const std::string& folder : folders) options.push_back("-I" + folder);
  }
  for (const std::string& flag : job.flags.options) {
    const bool nvcc_only = flag.starts_with("-O") || flag.find("expt-") <= 2 || flag.ends_with("extended-lambda");
    if (!nvcc_only && !is_host_flag(flag)) options.push_back(flag);
  }
  return options;
}

class Program {
 public:
  Program(const std::string& source, const std::vector<Symbol>& symbols) {
    const std::vector<Header> headers = standard_headers();
    std::vector<const char*> names;
    std::vector<const char*> texts;
    for (const Header& header : headers) {
      names.push_back(header.name.c_str());
      texts.push_back(header.text.c_str());
    }
    check(nvrtc().nvrtcCreateProgram(&handle_, source.c_str(), "kernel.cu", static_cast<int>(names.size()),
                                     texts.data(), names.data()));
    for (const Symbol& symbol : symbols) {
      if (!symbol.name.empty()) check(nvrtc().nvrtcAddNameExpression(handle_, ("&" + symbol.name).c_str()));
    }
  }
  Program(const Program&) = delete;
  ~Program() { nvrtc().nvrtcDestroyProgram(&handle_); }

  /// False if the source or its flags are at fault.
  bool compile(const Strings& options) {
    std::vector<const char*> pointers;
    for (const std::string& option : options) pointers.push_back(option.c_str());
    const nvrtcResult result = nvrtc().nvrtcCompileProgram(handle_, static_cast<int>(pointers.size()), pointers.data());
    if (result == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE) throw MachineFault("NVRTC is broken: " + log());
    return result == NVRTC_SUCCESS;
  }

  std::string lowered_name(const Symbol& symbol) const {
    const char* name = nullptr;
    nvrtc().nvrtcGetLoweredName(handle_, ("&" + symbol.name).c_str(), &name);
    return name != nullptr ? name : "";
  }

  std::string log() const {
    const std::string text = fetch(nvrtc().nvrtcGetProgramLogSize, nvrtc().nvrtcGetProgramLog);
    return text.substr(0, text.find('\0'));
  }

  std::string cubin() const { return fetch(nvrtc().nvrtcGetCUBINSize, nvrtc().nvrtcGetCUBIN); }
  std::string ptx() const { return fetch(nvrtc().nvrtcGetPTXSize, nvrtc().nvrtcGetPTX); }

 private:
  static void check(nvrtcResult result) {
    if (result != NVRTC_SUCCESS)
      throw MachineFault(fmt::format("NVRTC failed: {}", nvrtc().nvrtcGetErrorString(result)));
  }

  std::string fetch(decltype(&nvrtcGetCUBINSize) get_size, decltype(&nvrtcGetCUBIN) get_bytes) const {
    std::size_t size = 0;
    check(get_size(handle_, &size));
    std::string bytes(size, '\0');
    check(get_bytes(handle_, bytes.data()));
    return bytes;
  }

  nvrtcProgram handle_ = nullptr;
};

/// Takes the `#include` lines off the front of a source.
std::string take_includes(std::string& source) {
  std::size_t end = 0;
  while (source.compare(end, 10, "#include <") == 0 && source.find('\n', end) != std::string::npos)
    end = source.find('\n', end) + 1;
  std::string includes = source.substr(0, end);
  source.erase(0, end);
  return includes;
}

void add_launch_limits(Symbol& symbol, const std::vector<Launch>& functions, const std::string& ptx) {
  const auto function = std::ranges::find(functions, symbol.name, &Launch::symbol);
  if (function == functions.end()) return;
  symbol.registers = function->resources.registers;
  symbol.shared_bytes = function->resources.shared_bytes;
  symbol.most_threads = std::min(threads_by_registers(symbol.registers), launch_bound(ptx, symbol.name).value_or(1024));
}

}  // namespace

Binary build_with_nvrtc(const BuildJob& job) {
  require_known_architecture(job.architecture);
  BuildJob rest = job;
  const std::string includes = take_includes(rest.source);
  // The precompiled headers lie in the builder's folder, and serve only this process.
  const bool precompiles = !includes.empty() && nvrtc().version() >= 1208;
  Strings options = nvrtc_options(job);
  if (job.explain) options.emplace_back("-lineinfo");
  if (precompiles) append(options, {"--pch", "--pch-dir=.", "--pch-verbose=false", "--pch-messages=false"});
  const std::string source = "#include <hone_standard.cuh>\n" + includes + (precompiles ? "#pragma nv_hdrstop\n" : "") +
                             source_with_shim(rest);
  Program program(source, job.symbols);
  options.emplace_back("--ptxas-options=-v");
  if (!program.compile(options)) {
    require_headers_named_in(program.log());
    if (program.log().find("ptxas info") == std::string::npos) return failed_binary(program.log());
    // NVRTC puts ptxas's report in the place of its errors.
    options.pop_back();
    Program quiet(source, job.symbols);
    quiet.compile(options);
    return failed_binary(quiet.log());
  }
  Binary binary = finished_binary(job, program.cubin(), program.log());
  const std::string ptx = program.ptx();
  if (job.explain) {
    binary.listing = listing_from(ptx);
    write_file(fs::absolute("kernel.cubin"), binary.image);
    binary.machine_code = disassemble("kernel.cubin");
  }
  const std::vector<Launch> functions = read_ptxas_log(binary.log);
  for (Symbol& symbol : binary.symbols) {
    if (!symbol.name.empty()) symbol.name = program.lowered_name(symbol);
    add_launch_limits(symbol, functions, ptx);
  }
  if (!job.explain) binary.log.erase(std::min(binary.log.find("ptxas info"), binary.log.size()));
  return binary;
}

void require_known_architecture(const std::string& architecture) {
  int count = 0;
  nvrtc().nvrtcGetNumSupportedArchs(&count);
  std::vector<int> known(count);
  nvrtc().nvrtcGetSupportedArchs(known.data());
  const int wanted = std::atoi(architecture.c_str() + std::strlen("sm_"));
  if (contains(known, wanted)) return;
  throw MachineFault(fmt::format(
      "CUDA {} ({}) cannot build for {}, which needs {} release; {}", nvrtc_version(), nvrtc_path(), architecture,
      wanted < known.at(0) ? "an older" : "a newer",
      wanted < known.at(0)
          ? "run `pip install 'hone-kernels[cu12]'` and set CUDA_HOME to the folder `nvidia` in site-packages"
          : "install one, and set CUDA_HOME to it"));
}

std::string nvrtc_version() { return fmt::format("{}.{}", nvrtc().version() / 100, nvrtc().version() % 100); }

std::string nvrtc_path() { return nvrtc().library.path(); }

}  // namespace hone
