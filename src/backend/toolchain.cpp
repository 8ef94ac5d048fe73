#include "backend/toolchain.hpp"

#include "base/host.hpp"
#include "base/process.hpp"

namespace hone {

bool is_host_flag(const std::string& flag) {
  const std::string name = flag.substr(flag.find_first_not_of('-'));
  if (name.starts_with("ftz") || name.starts_with("fmad") || name.starts_with("maxrregcount")) return false;
  return name.find_first_of("fmW") == 0 || name == "pthread" || name == "g";
}

Strings cpu_options(Language language, const Flags& flags) {
  // GCC 8 and 9 know C++20 only by this name.
  Strings options = {language == Language::c ? "-std=gnu17" : "-std=gnu++2a", "-O3", "-march=native", "-fopenmp",
                     "-fPIC"};
  append(options, flags.options);
  return options;
}

Strings nvcc_options(const std::string& architecture, const Flags& flags) {
  Strings options = {"-std=c++20", "-O3", "-Xcompiler=-fPIC,-fopenmp",
                     fmt::format("-gencode=arch=compute_{0},code=sm_{0}", architecture.substr(3))};
  for (const std::string& flag : flags.options) options.push_back(is_host_flag(flag) ? "-Xcompiler=" + flag : flag);
  return options;
}

std::optional<fs::path> find_compiler(Language language) {
  const bool is_c = language == Language::c;
  // In `CXX="ccache g++"` the compiler is the last word that is no flag.
  Strings chosen = words(environment(is_c ? "CC" : "CXX"));
  std::erase_if(chosen, [](const std::string& word) { return word.starts_with('-'); });
  const Strings usual = is_c ? Strings{"cc", "gcc", "clang"} : Strings{"c++", "g++", "clang++"};
  for (const std::string& name : chosen.empty() ? usual : Strings{chosen.back()}) {
    for (const fs::path& program : find_programs(name)) {
      // A confined builder could not write to ccache's folder.
      if (fs::canonical(program).filename() != "ccache") return program;
    }
  }
  return std::nullopt;
}

fs::path require_compiler(Language language) {
  if (const std::optional<fs::path> compiler = find_compiler(language)) return *compiler;
  throw MachineFault("no C or C++ compiler is on the PATH; install g++, or set CC and CXX");
}

}  // namespace hone
