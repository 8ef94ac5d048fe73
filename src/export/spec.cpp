#include "export/spec.hpp"

#include "export/launcher.hpp"
#include "export/manifest.hpp"
#include "export/project.hpp"
#include "kernel/source_text.hpp"

namespace hone {

Files export_files(const ExportSpec& spec) {
  for (const Variant& variant : spec.variants) {
    if (!variant.kernel->problem.empty()) throw BadInput(variant.kernel->problem);
  }
  const ExportLayout layout = layout_of(spec);
  Files files = {{kManifestName, manifest_of(layout)}};
  if (layout.has_launcher()) {
    files.insert({{layout.source_name(0), launcher_of(layout)},
                  {layout.symbol + ".h", header_of(layout)},
                  {"example.c", example_of(layout)},
                  {"CMakeLists.txt", cmake_file_of(layout)}});
    return files;
  }
  for (std::size_t i = 0; i < spec.variants.size(); ++i) {
    const Variant& variant = spec.variants[i];
    files[layout.source_name(i)] = source_to_keep(*variant.kernel, spec.task->types, variant.plan.params);
    for (const auto& [module, text] : variant.kernel->modules) files[module + ".py"] = text;
  }
  return files;
}

}  // namespace hone
