#include "base/embedded.hpp"

namespace hone {

std::optional<std::string_view> find_shipped(std::string_view name) {
  for (const EmbeddedFile& file : shipped_files()) {
    if (file.name == name) return file.bytes;
  }
  return std::nullopt;
}

std::string shipped(std::string_view name) { return std::string(find_shipped(name).value()); }

void unpack(Bundle bundle, std::string_view prefix, const fs::path& folder) {
  for (const EmbeddedFile& file : bundle) {
    if (!file.name.starts_with(prefix)) continue;
    const fs::path path = folder / file.name.substr(prefix.size());
    if (try_read(path) != file.bytes) write_file(path, file.bytes);
  }
}

}  // namespace hone
