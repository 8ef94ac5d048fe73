#include "backend/opencl/line_map.hpp"

#include <iomanip>
#include <sstream>

#include "base/text.hpp"

namespace hone {

LineMap::LineMap(const std::string& source) {
  constexpr std::string_view kMarker = "#line ";
  Location next = {"hone's macros", 1};
  for (const std::string& line : split(source, '\n')) {
    origins_.push_back(next);
    ++next.line;
    if (line.starts_with(kMarker)) {
      std::istringstream(line.substr(kMarker.size())) >> next.line >> std::quoted(next.file);
    } else {
      unmarked_ += line;
    }
    unmarked_ += '\n';
  }
}

std::string LineMap::translate(const std::string& log) const {
  Strings lines = split(log, '\n');
  for (std::string& line : lines) line = translate_line(line);
  return join(lines, "\n");
}

std::string LineMap::translate_line(const std::string& line) const {
  // NVIDIA's driver writes `<kernel>:3:5: error: ...`, and PoCL `error: /folder/tempfile.cl:3:5: ...`.
  const Strings fields = split(line, ':');
  const bool severity_first = fields.front() == "error" || fields.front() == "warning";
  const std::size_t file = severity_first ? 1 : 0;
  if (fields.size() < file + 4 || !(fields[file].ends_with(".cl") || fields[file].ends_with('>'))) return line;
  const std::size_t number = std::strtoull(fields[file + 1].c_str(), nullptr, 10);
  if (number == 0 || number > origins_.size()) return line;

  // Within a macro, PoCL follows the column with a second place.
  const std::size_t column = line.find(':', line.find(fields[file]) + fields[file].size() + 1) + 1;
  const std::size_t message = line.find(": ", column);
  if (message == std::string::npos) return line;
  return fmt::format("{}:{}{}{}", to_string(origins_[number - 1]), std::strtoull(&line[column], nullptr, 10),
                     severity_first ? ": " + fields.front() : "", line.substr(message));
}

}  // namespace hone
