#include <memory>

#include "backend/bind.hpp"
#include "backend/profiler.hpp"
#include "cli/commands.hpp"
#include "export/description.hpp"
#include "worker/builders.hpp"

namespace hone {
namespace {

struct VariantOptions {
  std::string manifest;
  std::size_t variant = 0;
  std::string shape;
  int processors = 0;
  std::string cubin;
  bool json = false;
};

int build_variant(const VariantOptions& options, Session& session) {
  const Manifest manifest = read_manifest(options.manifest);
  if (options.variant >= manifest.variants.size() || manifest.variants[options.variant].text.empty())
    throw BadInput({"--variant"}, "the export has no such kernel in the launch form");
  const Task task{manifest.task};
  const auto [kernel, plan] = plan_of(manifest.task, manifest.variants[options.variant]);
  DeviceInfo device =
      find_typical_device(manifest.architecture.substr(0, manifest.architecture.find_last_not_of("af") + 1));
  device.processors = options.processors;
  const Shape shape = options.shape.empty() ? Shape() : parse_shape(options.shape, {"--shape"});
  const Binding binding(task, *kernel, plan, shape, device);

  const EvaluatorSettings settings = session.evaluator_settings({});
  const Binary binary = Builders(settings.cache, settings.access).build(binding.build_job(), device).get();
  if (binary.image.empty()) throw MachineFault("cannot build the exported kernel: " + binary.error);
  write_file(options.cubin, binary.image);
  session.print_part(describe_functions(plan, binary));
  return 0;
}

}  // namespace

Subcommand build_variant_command() {
  const auto own = std::make_shared<VariantOptions>();
  return {.name = "build-variant",
          .help = "Build one of an export's CUDA kernels for the Python package to launch",
          .examples = {"hone build-variant export.json --variant 0 --shape n=8 --processors 132 --out kernel.cubin"},
          .flags = {required(text_flag("FILE", "", "The manifest", own->manifest)),
                    whole_flag("--variant", "Its place there", 0, own->variant),
                    text_flag("--shape", "n=8,m=4", "The sizes of all axes, for its macros", own->shape),
                    whole_flag("--processors", "The value of SM_COUNT", 1, own->processors),
                    required(text_flag("--out", "FILE", "Where the cubin goes", own->cubin)),
                    switch_flag("--json", "It is always JSON", own->json)},
          .run = [own](Session& session) { return build_variant(*own, session); },
          .hidden = true};
}

}  // namespace hone
