#include "backend/shim.hpp"

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/embedded.hpp"
#include "base/host.hpp"
#include "base/process.hpp"
#include "source/includes.hpp"

namespace hone {
namespace {

std::string spelling_in_c(const Parameter& parameter) {
  if (parameter.kind == Parameter::Kind::pointer) return "void*";
  if (parameter.kind == Parameter::Kind::floating) return parameter.size == 4 ? "float" : "double";
  return fmt::format("__{}INT{}_TYPE__", parameter.kind == Parameter::Kind::integer ? "" : "U", 8 * parameter.size);
}

/// C cannot report a function's type, so the call is written out and the compiler objects if it does not fit.
std::string shim_in_c(const Symbol& symbol, std::size_t index) {
  Strings arguments;
  for (const Parameter& parameter : symbol.parameters) {
    arguments.push_back(fmt::format("*({}*)hone_slots[{}]", spelling_in_c(parameter), arguments.size()));
  }
  std::string strict;
  for (const char* warning : {"int-conversion", "float-conversion", "implicit-function-declaration"}) {
    strict += fmt::format("#pragma GCC diagnostic error \"-W{}\"\n", warning);
  }
  return fmt::format("{}{}void {}(void** hone_slots) {{ {}({}); }}\n", strict, line_marker(symbol.where),
                     caller_name(index), symbol.name, join(arguments));
}

/// A signature for each struct among the parameters of the signature `parent`. They are numbered from `next` on.
std::string member_signatures(const std::vector<Parameter>& parameters, std::size_t parent, const char* space,
                              std::size_t& next) {
  std::string text;
  for (std::size_t place = 0; place < parameters.size(); ++place) {
    Strings names;
    while (names.size() < parameters[place].members.size()) names.push_back(fmt::format("hone_{}", names.size()));
    if (names.empty()) continue;
    const std::size_t index = next++;
    text += fmt::format(
        " template <class HoneStruct> {0} auto hone_members_{1}(const HoneStruct& hone_whole) {{ const auto& [{2}] = "
        "hone_whole;"
        " return decltype(hone_shim::hone_describe_members<{1}>({2}))(); }}"
        " {0} decltype(hone_members_{1}(hone_shim::hone_value_at<{3}>(hone_signature_{4}))) hone_signature_{1}{{}};",
        space, index, join(names), place, parent);
    text += member_signatures(parameters[place].members, index, space, next);
  }
  return text;
}

std::string shim_in_cpp(const Symbol& symbol, std::size_t index, bool host_code, std::size_t& next) {
  const char* space = host_code ? "" : "__device__";
  std::string line = fmt::format("{0} decltype(hone_shim::hone_describe<{1}>(&{2})) hone_signature_{1}{{}};", space,
                                 index, symbol.name);
  line += member_signatures(symbol.parameters, index, space, next);
  if (host_code) {
    line += fmt::format(R"( extern "C" void {}(void** hone_slots) {{ hone_shim::hone_call(&{}, hone_slots); }})",
                        caller_name(index), symbol.name);
  }
  return line_marker(symbol.where) + line + '\n';
}

/// Undoes `kDescription` in shim_prelude.hpp.
Parameter described_by(std::uint64_t word) {
  const auto field = [&](int first_bit, int bits) { return static_cast<int>(word >> first_bit & ((1U << bits) - 1)); };
  return {static_cast<Parameter::Kind>(field(0, 8)), field(8, 24), std::max(field(32, 12), 1),
          static_cast<Parameter::Kind>(field(44, 8)), field(52, 12)};
}

/// `passed` tells which of the parameters have signatures of their own. See `member_signatures`.
std::optional<std::vector<Parameter>> find_signature(std::string_view image, std::uint64_t index,
                                                     const std::vector<Parameter>& passed, std::size_t& next) {
  const std::string mark = "hone-sig" + std::string(reinterpret_cast<const char*>(&index), sizeof index);
  const std::size_t at = image.find(mark);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view rest = image.substr(at + mark.size());
  std::vector<std::uint64_t> words(std::min<std::size_t>(rest.size() / 8, 1024));
  std::memcpy(words.data(), rest.data(), 8 * words.size());
  if (words.empty() || words[0] >= words.size()) return std::nullopt;
  std::vector<Parameter> parameters;
  for (std::size_t i = 0; i < words[0]; ++i) {
    parameters.push_back(described_by(words[i + 1]));
    if (i >= passed.size() || passed[i].members.empty()) continue;
    const std::size_t own = next++;
    const auto members = find_signature(image, own, passed[i].members, next);
    if (!members) return std::nullopt;
    parameters.back().members = *members;
  }
  return parameters;
}

/// NVIDIA's compilers write `file(3): error`; everyone else, and editors, `file:3: error`.
std::string with_usual_location(std::string line) {
  const std::size_t close = line.find("): ");
  const std::size_t open = line.rfind('(', close);
  if (close == std::string::npos || open == std::string::npos) return line;
  if (line.find_first_not_of("0123456789", open + 1) == close) line.erase(close, 1).replace(open, 1, ":");
  return line;
}

void prepend_folders(Strings& variables, const char* name, Strings folders) {
  if (folders.empty()) return;
  if (const std::string inherited = environment(name); !inherited.empty()) folders.push_back(inherited);
  std::erase_if(variables, [&](const std::string& entry) { return entry.starts_with(fmt::format("{}=", name)); });
  variables.push_back(fmt::format("{}={}", name, join(folders, ":")));
}

}  // namespace

std::string caller_name(std::size_t index) { return fmt::format("hone_call_{}", index); }

std::string source_with_shim(const BuildJob& job) {
  const bool is_c = job.language == Language::c;
  std::string text = (is_c ? "" : shipped("src/backend/shim_prelude.hpp")) + job.source;
  std::size_t next = job.symbols.size();
  for (std::size_t i = 0; i < job.symbols.size(); ++i) {
    const Symbol& symbol = job.symbols[i];
    if (symbol.is_function) text += is_c ? shim_in_c(symbol, i) : shim_in_cpp(symbol, i, job.host_code, next);
  }
  return text;
}

Binary finished_binary(const BuildJob& job, std::string image, const std::string& log) {
  Binary binary{.image = std::move(image), .host_code = job.host_code, .symbols = job.symbols, .log = printable(log)};
  std::size_t next = job.symbols.size();
  for (std::size_t i = 0; i < binary.symbols.size(); ++i) {
    Symbol& symbol = binary.symbols[i];
    if (!symbol.is_function || job.language == Language::c) continue;
    const std::optional<std::vector<Parameter>> parameters = find_signature(binary.image, i, symbol.parameters, next);
    if (!parameters)
      return failed_binary(fmt::format("{}: error: {} is not in the binary", to_string(symbol.where), symbol.name));
    symbol.parameters = *parameters;
  }
  return binary;
}

Binary failed_binary(const std::string& log) {
  constexpr std::size_t kLongestLog = 16 << 10;
  Binary binary{.log = printable(log.substr(0, kLongestLog))};
  const Strings lines = split(printable(log), '\n');
  const auto is_error = [](const std::string& line) {
    for (const char* sign : {"error:", "error  ", "fatal  ", "cannot find -l", "undefined reference"}) {
      if (line.find(sign) != std::string::npos) return true;
    }
    return false;
  };
  const auto first = std::ranges::find_if(lines, is_error);
  binary.error = printable(with_usual_location(first != lines.end() ? *first : lines.front()).substr(0, 500));
  if (binary.error.empty()) binary.error = "the compiler failed without a message";
  return binary;
}

Binary build_library(const BuildJob& job, const Strings& command, const std::string& source_name) {
  write_file(fs::absolute(source_name), source_with_shim(job));
  fs::remove("kernel.so");
  Strings variables = current_environment();
  prepend_folders(variables, "CPATH", job.flags.include_folders);
  prepend_folders(variables, "LIBRARY_PATH", job.flags.library_folders);
  prepend_folders(variables, "LD_RUN_PATH", job.flags.library_folders);

  const Finished compiler = run_to_end({.arguments = command, .environment = variables});
  if (compiler.exit.succeeded()) return finished_binary(job, try_read("kernel.so").value_or(""), compiler.output);
  if (compiler.exit.signal == SIGKILL || compiler.output.find("fatal error: Killed signal") != std::string::npos) {
    throw MachineFault("the compiler was killed, perhaps for lack of memory");
  }
  if (fs::space(".").available < (1 << 20))
    throw MachineFault("the disk for temporary files is full; set TMPDIR to another");
  return failed_binary(compiler.output);
}

std::string listing_from(std::string_view text) {
  constexpr std::size_t kLongestListing = 8 << 20;
  return printable(text.substr(0, std::min(text.find('\0'), kLongestListing)));
}

}  // namespace hone
