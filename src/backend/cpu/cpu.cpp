// Finds the host's processor and compilers.
#include "backend/cpu/cpu.hpp"

#include <sys/utsname.h>

#include "backend/cpu/vectorisation.hpp"
#include "backend/shim.hpp"
#include "backend/toolchain.hpp"
#include "base/hash.hpp"
#include "base/host.hpp"
#include "base/process.hpp"

namespace hone {
namespace {

/// All of the last level, which may be split among groups of cores.
std::size_t last_level_cache() {
  std::map<std::pair<std::string, std::string>, std::size_t> by_level_and_cores;
  std::error_code ignored;
  for (const fs::path& core : fs::directory_iterator("/sys/devices/system/cpu", ignored)) {
    for (const fs::path& cache : fs::directory_iterator(core / "cache", ignored)) {
      const auto field = [&](const char* name) { return try_read(cache / name).value_or(""); };
      by_level_and_cores[{field("level"), field("shared_cpu_list")}] = std::strtoull(field("size").c_str(), nullptr, 10)
                                                                       << 10;
    }
  }
  std::size_t total = 0;
  for (const auto& [key, size] : by_level_and_cores)
    total += key.first == by_level_and_cores.rbegin()->first.first ? size : 0;
  return total > 0 ? total : std::size_t{32} << 20;
}

Strings vector_extensions() {
  Strings wanted = words(
      "sse4_2 avx avx2 fma f16c avx_vnni avx512f avx512bw avx512vl avx512_vnni avx512_bf16 avx512_fp16 "
      "amx_bf16 amx_int8 asimd asimdhp bf16 i8mm sve sve2");
  const Strings present = words(proc_field("/proc/cpuinfo", "flags") + ' ' + proc_field("/proc/cpuinfo", "Features"));
  std::erase_if(wanted, [&](const std::string& name) { return !contains(present, name); });
  return wanted;
}

class CpuCompiler : public Compiler {
 public:
  Binary build(const BuildJob& job) override {
    const bool is_c = job.language == Language::c;
    const std::string source = is_c ? "kernel.c" : "kernel.cpp";
    // Without -Bsymbolic, a kernel named like a function of the C library would call that one.
    Strings command = {require_compiler(job.language), "-shared", "-Wl,-Bsymbolic,--as-needed", "-pipe"};
    append(command, cpu_options(job.language, job.flags));
    append(command, {source, "-o", "kernel.so"});
    append(command, job.flags.libraries);
    command.emplace_back("-lm");
    if (!job.explain) return build_library(job, command, source);
    append(command, vectorisation_flags(command.front()));
    fs::remove(kVectorisationFile);
    Binary binary = build_library(job, command, source);
    binary.listing = listing_from(try_read(kVectorisationFile).value_or(""));
    return binary;
  }
};

class CpuBackend : public Backend {
 public:
  std::string name() const override { return "cpu"; }
  std::vector<Language> languages() const override { return {Language::cpp, Language::c}; }

  std::vector<DeviceInfo> find_devices() const override {
    const fs::path compiler = require_compiler(Language::cpp);
    utsname system{};
    uname(&system);
    const std::string model = proc_field("/proc/cpuinfo", "model name");
    DeviceInfo info{.id = "cpu",
                    .backend = name(),
                    .name = model.empty() ? "CPU" : model,
                    .architecture = system.machine,
                    .extensions = vector_extensions(),
                    .processors = usable_cores(),
                    .memory_bytes = host_memory().total,
                    .cache_bytes = last_level_cache(),
                    .software = fs::canonical(compiler).filename()};
    Strings parts = {info.name, std::to_string(info.processors), file_stamp(compiler),
                     file_stamp(find_compiler(Language::c).value_or(""))};
    for (const char* field : {"flags", "Features", "CPU part"}) parts.push_back(proc_field("/proc/cpuinfo", field));
    for (const char* variable : {"CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "OMP_NUM_THREADS"})
      parts.push_back(environment(variable));
    info.fingerprint = hash_of(parts);
    return {info};
  }

  std::unique_ptr<Device> open_device(const DeviceInfo& info, const StartBuild& /*start_build*/) const override {
    return open_cpu_device(info);
  }
  std::unique_ptr<Runner> open_runner(int /*index*/, bool /*will_time*/) const override { return open_cpu_runner(); }
  std::unique_ptr<Compiler> open_compiler(int /*index*/) const override { return std::make_unique<CpuCompiler>(); }

  std::vector<fs::path> toolchain_folders() const override {
    std::vector<fs::path> folders;
    for (const Language language : languages()) {
      if (const auto compiler = find_compiler(language))
        folders.push_back(fs::canonical(*compiler).parent_path().parent_path());
    }
    return folders;
  }

  std::string vendor_library() const override {
    const Command link{{require_compiler(Language::cpp), "-shared", "-include", "cblas.h", "-x", "c++", "/dev/null",
                        "-o", "/dev/null", "-lopenblas"},
                       current_environment()};
    static const bool kLinks = run_to_end(link).exit.succeeded();
    return kLinks ? "OpenBLAS" : "";
  }

  std::vector<Sanitizer> sanitizers() const override { return {}; }
  const Profiler* profiler() const override { return &cpu_profiler(); }
};

}  // namespace

const Backend& cpu_backend() {
  static const CpuBackend backend;
  return backend;
}

}  // namespace hone
