#include "report/out_folder.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"

namespace hone {

OutFolder::OutFolder(fs::path folder) : folder_(std::move(folder)) {
  std::error_code ignored;
  fs::path existing = fs::absolute(folder_, ignored);
  while (existing.has_relative_path() && !fs::exists(existing, ignored)) existing = existing.parent_path();
  if (fs::is_directory(existing, ignored) && access(existing.c_str(), W_OK | X_OK) == 0) return;
  throw BadInput({folder_.string()}, "hone cannot write a folder there; name another with --out");
}

fs::path OutFolder::write(const fs::path& name, const std::string& text) const {
  const fs::path list = folder_ / ".hone-files";
  Strings written = words(try_read(list).value_or(""));
  const auto entry = [](const fs::path& file, const std::string& bytes) { return hash_of({file.filename(), bytes}); };

  fs::path path = folder_ / name;
  for (int number = 2; fs::exists(fs::symlink_status(path)); ++number) {
    if (std::erase(written, entry(path, try_read(path).value_or(""))) > 0) break;
    path = folder_ / fmt::format("{}-{}{}", name.stem().string(), number, name.extension().string());
  }
  write_file(path, text);
  written.push_back(entry(path, text));
  write_file(list, join(written, "\n") + '\n');
  return path;
}

}  // namespace hone
