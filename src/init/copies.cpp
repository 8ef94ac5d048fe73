#include "init/copies.hpp"

#include <algorithm>

#include "init/subject.hpp"

namespace hone {

fs::path common_folder(const fs::path& file, const std::vector<fs::path>& headers) {
  fs::path folder = file.parent_path();
  for (const fs::path& header : headers) {
    while (*header.lexically_relative(folder).begin() == "..") folder = folder.parent_path();
  }
  return folder;
}

void add_copies(Draft& draft, const fs::path& file, std::vector<fs::path> headers, bool is_launched) {
  const fs::path root = common_folder(file, headers);
  Strings cut;
  append(headers, {file});
  for (const fs::path& original : headers) {
    const fs::path name = original.lexically_relative(root);
    const std::string source = read_text(original);
    if (const std::string kept = is_launched ? device_part(source) : source; kept == source) {
      draft.copies[name] = original;
    } else {
      draft.texts[name] = kept;
      cut.push_back(name);
    }
  }
  if (!cut.empty())
    draft.notes.push_back(
        fmt::format("the task's copy of {} has only the device code; write new versions from that", cut.back()));
  const fs::path own = file.lexically_relative(root);
  if (own.has_parent_path()) draft.texts[file.filename()] = fmt::format("#include \"{}\"\n", own.string());
}

std::string flags_line(const PreprocessorFlags& given, const Preprocessed& text, const fs::path& root,
                       bool has_host_code) {
  Strings flags;
  for (const fs::path& folder : given.include_folders) {
    if (std::ranges::none_of(text.headers, [&](const fs::path& header) { return is_within(header, folder); })) continue;
    const std::string name = fs::absolute(folder).lexically_normal().lexically_relative(root);
    add_once(flags, name.find(' ') != std::string::npos ? "-I\"" + name + '"' : "-I" + name);
  }
  for (const std::string& macro : given.macros) flags.push_back("-D" + macro);
  // It is nvcc's own default, and later standards have names such as `lerp` that a file may define.
  if (has_host_code) flags.push_back("-std=" + (given.standard.empty() ? "c++17" : given.standard));
  for (const std::string library : {"cublas", "cublasLt", "cusparse", "cufft", "curand"}) {
    if (has_host_code && text.whole.find(library) != std::string::npos) flags.push_back("-l" + library);
  }
  return flags.empty() ? "" : "flags " + join(flags, " ");
}

}  // namespace hone
