#include "suite/solutions.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "task/catalog.hpp"

namespace hone {
namespace {

std::vector<fs::path> kernel_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator(folder, ignored)) {
    if (language_of(file) && !file.filename().string().starts_with('.')) files.push_back(file);
  }
  std::ranges::sort(files);
  return files;
}

KernelRef with_problem(const std::string& name, Language language, const BadInput& error) {
  Kernel kernel{.name = name, .language = language, .problem = error.what()};
  kernel.hash = hash_of({kernel.problem});
  return std::make_shared<Kernel>(std::move(kernel));
}

KernelRef load_solution(const Task& task, const fs::path& file, const Strings& withheld) {
  try {
    return as_solution(task, load_kernel(task, file, file), withheld);
  } catch (const BadInput& error) {
    return with_problem(file, language_of(file).value(), error);
  }
}

}  // namespace

Strings withheld_files(const Task& task, bool with_headers) {
  std::vector<fs::path> files = own_kernel_files(task);
  append(files, task.baselines);
  // One in Python states the problem: workers read a `ModelNew`'s sizes and weights from it.
  if (task.kernel_reference && task.kernel_reference->language != Language::python)
    files.emplace_back(task.kernel_reference->name);
  Strings withheld;
  for (const fs::path& file : files) {
    add_once(withheld, fs::weakly_canonical(file));
    if (!with_headers) continue;
    const KernelRef kernel = load_kernel(task, file.filename(), file);
    for (const fs::path& header : kernel->files) add_once(withheld, fs::weakly_canonical(header));
  }
  return withheld;
}

KernelRef as_solution(const Task& task, const KernelRef& kernel, const Strings& withheld) {
  for (const fs::path& file : kernel->files) {
    std::error_code ignored;
    if (std::ranges::none_of(withheld, [&](const fs::path& own) { return fs::equivalent(file, own, ignored); }))
      continue;
    return with_problem(kernel->name, kernel->language,
                        BadInput({kernel->name}, "it takes the task's own {}; a solution must do the work itself",
                                 printable(fs::canonical(file).filename().string())));
  }
  if (!kernel->problem.empty()) return kernel;
  // Other commands let a compiler read the task's kernels, so what they built and found must not be used again.
  const char* mark = kernel->language == Language::python ? "\n# A solution.\n" : "\n// A solution.\n";
  return parse_kernel(task, kernel->name, kernel->files.front(), kernel->text + mark);
}

std::vector<KernelRef> solutions_for(const Task& task, const fs::path& folder, const Strings& withheld) {
  std::vector<fs::path> files = kernel_files_in(folder);
  std::erase_if(files, [&](const fs::path& file) { return file.stem() != task.name; });
  append(files, kernel_files_in(folder / task.name));
  std::vector<KernelRef> kernels;
  for (const fs::path& file : files) kernels.push_back(load_solution(task, file, withheld));
  return kernels;
}

}  // namespace hone
