#include "init/preprocess.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "backend/toolchain.hpp"
#include "base/process.hpp"

namespace hone {
namespace {

fs::path whole_path(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

/// Quotes group words, and a backslash takes the next character as it is, or joins two lines.
Strings shell_words(std::string_view text) {
  Strings found(1);
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\' && i + 1 < text.size()) {
      if (text[++i] != '\n') found.back() += text[i];
    } else if (quote != 0 ? text[i] == quote : text[i] == '"' || text[i] == '\'') {
      quote = quote != 0 ? '\0' : text[i];
    } else if (quote == 0 && (text[i] == ' ' || text[i] == '\n')) {
      found.emplace_back();
    } else {
      found.back() += text[i];
    }
  }
  std::erase(found, "");
  return found;
}

class Preprocessor {
 public:
  Preprocessor(const fs::path& file, Language language, const PreprocessorFlags& flags) : file_(file) {
    const Language host = language == Language::c || language == Language::opencl ? Language::c : Language::cpp;
    command_ = {require_compiler(host), "-nostdinc", "-w", "-x", host == Language::c ? "c" : "c++"};
    if (language == Language::cuda) append(command_, {"-D__CUDACC__", "-D__NVCC__"});
    for (const fs::path& folder : flags.include_folders) command_.push_back("-I" + whole_path(folder).string());
    for (const std::string& macro : flags.macros) command_.push_back("-D" + macro);
    append(command_, {"-I" + empty_headers().string(), whole_path(file)});
  }

  std::string output() {
    fs::create_directory(empty_headers());
    // The headers that are not the user's own are listed by their names alone, and empty ones stand in for them.
    for (const fs::path name : shell_words(run({"-M", "-MG", "-MT", "."}))) {
      if (name != ".:" && name.has_filename() && is_within(empty_headers() / name, empty_headers()))
        write_file(empty_headers() / name, "");
    }
    return run({"-E", "-fdirectives-only", "-dD"});
  }

  fs::path empty_headers() const { return scratch_.path() / "headers"; }

 private:
  std::string run(const Strings& options) const {
    Strings command = command_;
    append(command, options);
    append(command, {"-o", scratch_.path() / "output"});
    const Finished finished = run_to_end({command, current_environment(), scratch_.path()});
    if (finished.exit.succeeded()) return read_text(scratch_.path() / "output");
    const Strings lines = split(finished.output, '\n');
    const auto error =
        std::ranges::find_if(lines, [](const std::string& line) { return line.find("error") != std::string::npos; });
    throw BadInput({file_.string()}, "the preprocessor refuses it: {}; give the -I and -D flags of your build",
                   printable(error != lines.end() ? *error : finished.output));
  }

  fs::path file_;
  TempFolder scratch_;
  Strings command_;
};

}  // namespace

Preprocessed preprocess(const fs::path& file, Language language, const PreprocessorFlags& flags) {
  Preprocessor preprocessor(file, language, flags);
  Preprocessed result;
  Strings own(split(read_text(file), '\n').size());
  fs::path current;
  std::size_t number = 0;
  for (const std::string& line : split(preprocessor.output(), '\n')) {
    // As in `# 12 "file" 2`.
    const Strings marker = line.starts_with("# ") ? shell_words(line) : Strings();
    if (marker.size() >= 3 && marker[1].find_first_not_of("0123456789") == std::string::npos) {
      number = std::stoul(marker[1].substr(0, 9));
      current = fs::path(marker[2]).lexically_normal();
      std::error_code ignored;
      if (current != whole_path(file) && fs::is_regular_file(current, ignored) &&
          !is_within(current, preprocessor.empty_headers()))
        add_once(result.headers, current);
      continue;
    }
    if (current != "<built-in>") result.whole += line + '\n';
    if (current == whole_path(file) && number >= 1 && number <= own.size()) own[number - 1] = line;
    ++number;
  }
  result.own = join(own, "\n");
  return result;
}

void add_compile_command(PreprocessorFlags& flags, const fs::path& database, const fs::path& file) try {
  for (const nlohmann::json& entry : nlohmann::json::parse(read_text(database))) {
    const fs::path folder = database.parent_path() / entry.at("directory").get<std::string>();
    if (std::error_code ignored; !fs::equivalent(folder / entry.at("file").get<std::string>(), file, ignored)) continue;
    const Strings command = entry.contains("arguments") ? entry["arguments"].get<Strings>()
                                                        : shell_words(entry.at("command").get<std::string>());
    for (std::size_t i = 0; i < command.size(); ++i) {
      if (command[i].starts_with("-std=")) flags.standard = command[i].substr(command[i].find('=') + 1);
      const bool is_folder = command[i].starts_with("-I");
      if (!is_folder && !command[i].starts_with("-D")) continue;
      const std::string value = command[i].size() > 2 || i + 1 == command.size() ? command[i].substr(2) : command[++i];
      is_folder ? flags.include_folders.push_back(folder / value) : flags.macros.push_back(value);
    }
    return;
  }
  throw BadInput({database.string()}, "it has no command for {}; give -I and -D instead", printable(file.string()));
} catch (const nlohmann::json::exception& error) {
  throw BadInput({database.string()}, "it is no compilation database: {}", printable(error.what()));
}

}  // namespace hone
