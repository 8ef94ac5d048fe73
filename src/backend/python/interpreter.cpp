#include "backend/python/interpreter.hpp"

#include <map>

#include "base/embedded.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/home.hpp"
#include "base/host.hpp"
#include "base/library.hpp"
#include "base/process.hpp"

namespace hone {
namespace {

/// The lines that describe.py prints, by their first word.
std::map<std::string, Strings> ask_python(const fs::path& program) {
  // The working folder is first on the path of `-c`, and must not be the user's.
  const Finished finished =
      run_to_end({{program, "-c", shipped("python/hone_worker/describe.py")}, current_environment(), "/"});
  std::map<std::string, Strings> facts;
  for (const std::string& line : split(finished.output, '\n')) {
    if (const std::size_t space = line.find(' '); space != std::string::npos)
      facts[line.substr(0, space)].push_back(line.substr(space + 1));
  }
  if (finished.exit.succeeded() && facts.contains("program")) return facts;
  throw MachineFault(fmt::format("{} is not a working Python 3.10 or later; set HONE_PYTHON to one. It {}: {}",
                                 program.string(), to_string(finished.exit),
                                 printable(split(trim(finished.output), '\n').back())));
}

const std::map<std::string, Strings>& python_facts() {
  static const std::map<std::string, Strings> facts = ask_python(python_program());
  return facts;
}

/// A conda environment's packages need its own C++ library, where that is newer than the one that hone loads.
Strings newer_libraries(const fs::path& folder) {
  std::error_code ignored;
  const fs::path theirs = fs::canonical(folder / "libstdc++.so.6", ignored);
  const fs::path ours = fs::canonical(Library({"libstdc++.so.6"}).path(), ignored);
  if (strverscmp(theirs.filename().c_str(), ours.filename().c_str()) <= 0) return {};
  Strings libraries = {theirs};
  if (fs::exists(folder / "libgcc_s.so.1", ignored)) libraries.push_back(folder / "libgcc_s.so.1");
  return libraries;
}

/// Confined processes can keep no bytecode of their own, so hone compiles it for them, once and on every core.
void provide_bytecode(PythonInstall& install, const Strings& sources) {
  static const Home home;
  const fs::path folder = home.cache() / "bytecode";
  const std::string variable = "PYTHONPYCACHEPREFIX=" + folder.string();
  if (const fs::path marker = folder / install.fingerprint; !try_read(marker)) {
    Strings environment = install.environment;
    environment.push_back(variable);
    Strings command = words(fmt::format("-m compileall -qq -j {} -x /tests?/", usable_cores()));
    command.insert(command.begin(), install.program);
    append(command, sources);
    run_to_end({command, environment, "/"});
    write_cache_file(marker, "");
  }
  install.environment.push_back(variable);
  install.folders.push_back(folder);
}

PythonInstall find_install() {
  std::map<std::string, Strings> facts = python_facts();
  PythonInstall install{.program = facts["program"].front(), .folders = facts["prefix"]};
  if (facts["library"].empty()) {
    throw MachineFault(
        fmt::format("{} has no shared library to embed; install its libpython (on Debian and Ubuntu, "
                    "python3-dev), or set HONE_PYTHON to another",
                    install.program.string()));
  }
  install.library = facts["library"].front();
  append(install.folders, facts["path"]);
  install.folders.push_back(install.library);
  install.environment = {"HONE_PYTHON=" + install.program.string(),
                         "HONE_LIBPYTHON=" + install.library.string(),
                         "PYTHONPATH=" + join(facts["path"], ":"),
                         fmt::format("PATH={}:{}", install.program.parent_path().string(), environment("PATH")),
                         "LD_PRELOAD=" + join(newer_libraries(install.library.parent_path()), ":"),
                         "PYTHONUTF8=1",
                         "PYTHONUNBUFFERED=1",
                         "PYTHONDONTWRITEBYTECODE=1"};
  Strings stamps = {file_stamp(install.library)};
  append(stamps, facts["package"]);
  install.fingerprint = hash_of(stamps);
  if (!facts["uncompiled"].empty()) provide_bytecode(install, facts["uncompiled"]);
  return install;
}

}  // namespace

fs::path python_program() {
  const std::string chosen = environment("HONE_PYTHON");
  if (chosen.find('/') != std::string::npos) return fs::absolute(chosen);
  const std::vector<fs::path> found = find_programs(chosen.empty() ? "python3" : chosen);
  if (!found.empty()) return found.front();
  throw MachineFault(fmt::format("{} is not on the PATH; install Python 3.10 or later, or set HONE_PYTHON",
                                 chosen.empty() ? "python3" : printable(chosen)));
}

Strings python_package_folders() {
  try {
    return python_facts().at("path");
  } catch (const MachineFault&) {
    return {};
  }
}

const PythonInstall& python_install() {
  static const PythonInstall install = find_install();
  return install;
}

fs::path unpack_python(const fs::path& cache) {
  // The folder is named after its contents, so that different releases can share a cache.
  Strings contents;
  for (const EmbeddedFile& file : shipped_files()) {
    if (file.name.starts_with("python/")) append(contents, {std::string(file.name), std::string(file.bytes)});
  }
  fs::path folder = cache / "python" / hash_of(contents).substr(0, 8);
  unpack(shipped_files(), "python/", folder);
  return folder;
}

}  // namespace hone
