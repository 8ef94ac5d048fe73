#include "kernel/flags.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "base/hash.hpp"
#include "base/host.hpp"
#include "expression/scanner.hpp"

namespace hone {
namespace {

// clang-format off
/// Flags are compared without their leading dashes, as nvcc takes one or two. A final `*` stands for anything.
const Strings kAllowedFlags = {
    "D*", "U*", "O*", "std=*", "w", "g", "Wall", "Wextra", "Wno-*", "pthread", "fopenmp", "fopenmp-simd",
    // The host's instructions and optimisations
    "march=*", "mtune=*", "mcpu=*", "mavx*", "msse*", "mamx*", "mfma", "mf16c", "mbmi*", "mno-*", "mprefer-vector-width=*",
    "fno-*", "ffast-math", "ffp-contract=*", "funsafe-math-optimizations", "fassociative-math", "freciprocal-math",
    "ffinite-math-only", "funroll-*", "ftree-*", "floop-*", "falign-*", "fvect-cost-model=*", "fprefetch-loop-arrays",
    "fpeel-loops", "fschedule-insns*", "fomit-frame-pointer", "finline-*", "fstrict-aliasing", "fwrapv", "fpermissive",
    // CUDA's
    "use_fast_math", "ftz=*", "prec-div=*", "prec-sqrt=*", "fmad=*", "maxrregcount=*", "lineinfo", "restrict",
    "extra-device-vectorization", "expt-relaxed-constexpr", "expt-extended-lambda", "extended-lambda",
    "Xptxas=-O*", "Xptxas=-dlcm=*", "Xptxas=-dscm=*", "Xptxas=-v", "Xptxas=--register-usage-level=*",
    // OpenCL's
    "cl-*",
};
// clang-format on

bool is_plain(std::string_view flag) {
  return std::ranges::all_of(flag, [](char c) { return is_name_part(c) || contains(std::string_view("-+=."), c); });
}

bool is_allowed(std::string_view flag) {
  if (!flag.starts_with('-') || !is_plain(flag)) return false;
  flag.remove_prefix(flag.starts_with("--") ? 2 : 1);
  return std::ranges::any_of(kAllowedFlags, [&](std::string_view allowed) {
    return allowed.ends_with('*') ? flag.starts_with(allowed.substr(0, allowed.size() - 1)) : flag == allowed;
  });
}

/// Joins `-I dir` and its like into single words. A word in double quotes may hold spaces.
Strings joined_flags(std::string_view line, const Location& where) {
  static const Strings kTakeValue = {
      "-I", "-L", "-l", "-D", "--D", "-U", "--U", "-Xptxas=", "-maxrregcount=", "--maxrregcount="};
  Strings flags;
  std::istringstream in{std::string(line)};
  for (std::string word; !(in >> std::ws).eof();) {
    if (!(in >> std::quoted(word))) throw BadInput(where, "a quote is not closed; close it");
    if (!flags.empty() && contains(kTakeValue, flags.back())) {
      flags.back() += word;
    } else {
      flags.push_back(contains(kTakeValue, word + "=") ? word + "=" : word);
    }
  }
  if (!flags.empty() && contains(kTakeValue, flags.back()))
    throw BadInput(where, "the flag '{}' has no value; add one", flags.back());
  return flags;
}

std::string existing_folder(const fs::path& path, const Location& where) {
  std::error_code error;
  std::string folder = fs::canonical(path, error);
  if (error || folder.find(':') != std::string::npos) {
    throw BadInput(where, "'{}' must be a folder that exists, with no colon in its path", printable(path.string()));
  }
  return folder;
}

}  // namespace

void add_flags(Flags& flags, std::string_view line, const fs::path& folder, const Location& where,
               const fs::path& root) {
  flags.base = folder;
  for (const std::string& flag : joined_flags(line, where)) {
    if (flag.starts_with("-I") || flag.starts_with("-L")) {
      Strings& folders = flag[1] == 'I' ? flags.include_folders : flags.library_folders;
      const fs::path mirrored = locate(root, folder, flag.substr(2));
      std::error_code ignored;
      folders.push_back(existing_folder(fs::exists(mirrored, ignored) ? mirrored : folder / flag.substr(2), where));
    } else if (is_allowed(flag)) {
      flags.options.push_back(flag);
    } else if (flag.starts_with("-l") && flag.size() > 2 && is_plain(flag)) {
      flags.libraries.push_back(flag);
    } else if (flag.find("rdc") != std::string::npos ||
               (!flag.starts_with('-') && flag.find(".c") != std::string::npos)) {
      throw BadInput(
          where,
          "hone builds a kernel's files as one, so '{}' is no flag; name each other file on a line `hone: source FILE`",
          printable(flag));
    } else {
      throw BadInput(where,
                     "the flag '{}' is not allowed; `flags` takes -l, -L, -I, -D, -O, -std and optimisation switches",
                     printable(flag));
    }
  }
}

std::string to_string(const Flags& flags) {
  std::ostringstream line;
  line << join(flags.options, " ");
  for (const std::string& folder : flags.include_folders) line << " -I " << std::quoted(folder);
  for (const std::string& folder : flags.library_folders) line << " -L " << std::quoted(folder);
  line << ' ' << join(flags.libraries, " ");
  return std::string(trim(line.str()));
}

std::string fingerprint(const Flags& flags) {
  constexpr std::size_t kMostFiles = 50'000;
  Strings parts;
  for (const Strings* folders : {&flags.include_folders, &flags.library_folders}) {
    for (const std::string& folder : *folders) {
      std::error_code error;
      fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error);
      for (; !error && entry != fs::end(entry) && parts.size() < kMostFiles; entry.increment(error)) {
        if (std::error_code ignored; entry->is_regular_file(ignored)) parts.push_back(file_stamp(entry->path()));
      }
    }
  }
  std::ranges::sort(parts);
  for (const Strings* list : {&flags.options, &flags.libraries, &flags.include_folders, &flags.library_folders}) {
    parts.push_back(join(*list, "\n"));
  }
  return hash_of(parts);
}

}  // namespace hone
