#include "source/python_modules.hpp"

#include "source/python_source.hpp"

namespace hone {

std::map<std::string, std::string> modules_beside(const std::string& source, const fs::path& file,
                                                  std::vector<fs::path>& found) {
  // A folder of kernels often has a `triton.py` or a `torch.py` among them.
  const Strings installed = {"torch", "triton", "numpy", file.stem()};
  std::map<std::string, std::string> modules;
  Strings wanted = imported_packages(source);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const std::string name = wanted[i];
    const fs::path path = file.parent_path() / (name + ".py");
    if (std::error_code ignored; contains(installed, name) || !fs::is_regular_file(path, ignored)) continue;
    found.push_back(path);
    for (const std::string& package : imported_packages(modules[name] = read_text(path))) add_once(wanted, package);
  }
  return modules;
}

}  // namespace hone
