#include <algorithm>

#include "backend/python/interpreter.hpp"
#include "cli/commands.hpp"
#include "cli/workers.hpp"
#include "worker/confine.hpp"

namespace hone {
namespace {

Strings missing_tools() {
  Strings missing;
  for (const Backend* backend : backends()) append(missing, backend->missing_tools());
  try {
    python_install();
  } catch (const MachineFault& fault) {
    missing.push_back(fmt::format("kernels in Python cannot run: {}", fault.what()));
  }
  return missing;
}

int run_devices(Session& session) {
  DeviceListing listing{.missing_protections = session.has_workers() ? Strings() : missing_protections()};
  if (!session.options.device.empty()) listing.devices.push_back({session.find_device(session.options.device)});
  for (const Backend* backend : session.options.device.empty() ? backends() : std::vector<const Backend*>()) {
    try {
      for (const DeviceInfo& device :
           session.has_workers() ? std::vector{session.find_device(backend->name())} : backend->find_devices())
        listing.devices.push_back({device});
    } catch (const MachineFault& fault) {
      listing.missing.push_back({backend->name(), fault.what()});
    } catch (const WrongSetting& fault) {
      listing.missing.push_back({backend->name(), fault.what()});
    }
  }
  if (!session.has_workers()) listing.missing_tools = missing_tools();
  const bool has_cuda = std::ranges::any_of(
      listing.devices, [](const DeviceListing::Present& one) { return one.info.backend == "cuda"; });
  for (DeviceListing::Present& device : listing.devices) {
    // It is most likely the same GPU again, and its copies to and from the host make measuring take a minute.
    if (has_cuda && device.info.copies) {
      device.problem = "not measured, unless you name it: hone devices --device " + device.info.id;
      continue;
    }
    try {
      device.ceilings = Evaluator(device.info, session.store, 0, session.evaluator_settings({}))
                            .ceilings(session.options.measure_again)
                            .get();
    } catch (const MachineFault& fault) {
      device.problem = fault.what();
    }
  }
  session.print(listing);
  return listing.devices.empty() ? 3 : 0;
}

}  // namespace

Subcommand devices_command(Options& options) {
  return {.name = "devices",
          .help = "List the devices and their measured ceilings",
          .examples = {"hone devices"},
          .flags = joined({device_flags(options),
                           worker_flags(options),
                           {switch_flag("--refresh", "Measure the ceilings again", options.measure_again)}}),
          .run = run_devices};
}

}  // namespace hone
