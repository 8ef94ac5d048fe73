#include <algorithm>
#include <memory>

#include "backend/python/interpreter.hpp"
#include "cli/commands.hpp"
#include "cli/workers.hpp"
#include "measure/device_calculator.hpp"
#include "report/numerics_summary.hpp"
#include "worker/confine.hpp"

namespace hone {
namespace {

struct DevicesOptions {
  bool measures_again = false;
  bool probes_numerics = false;
  Strings fingerprints;
};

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

DeviceListing find_all_devices(const Session& session) {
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
  return listing;
}

int run_numerics(Session& session, const Strings& others) {
  if (session.has_workers())
    throw BadInput({"--numerics"}, "it probes this machine alone; run it on the other, and --compare its fingerprint");
  for (const std::string& fingerprint : others) {
    if (!differences_between(fingerprint, fingerprint))
      throw BadInput({"--compare"}, "'{}' is no fingerprint; copy one that `hone devices --numerics` printed",
                     printable(fingerprint));
  }
  NumericsListing listing{.others = others};
  const EvaluatorSettings settings = session.evaluator_settings({});
  Builders builders(settings.cache, settings.access);
  for (const DeviceListing::Present& device : find_all_devices(session).devices) {
    NumericsListing::Entry& entry = listing.devices.emplace_back(NumericsListing::Entry{device.info});
    try {
      DeviceSession opened(device.info, builders, settings.access);
      entry.numerics = probe_numerics(calculator_of(opened));
    } catch (const MachineFault& fault) {
      entry.problem = fault.what();
    }
  }
  session.print(listing);
  return std::ranges::any_of(listing.devices, [](const auto& entry) { return entry.numerics.has_value(); }) ? 0 : 3;
}

int run_devices(Session& session, const DevicesOptions& options) {
  if (options.probes_numerics || !options.fingerprints.empty()) return run_numerics(session, options.fingerprints);
  DeviceListing listing = find_all_devices(session);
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
                            .ceilings(options.measures_again)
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
  const auto own = std::make_shared<DevicesOptions>();
  const FlagList flags = {
      switch_flag("--refresh", "Measure the ceilings again", own->measures_again),
      switch_flag("--numerics", "Probe how each device rounds, in place of its ceilings", own->probes_numerics),
      list_flag("--compare", "FINGERPRINT", "Says whether that device would give equal bits; repeatable",
                own->fingerprints)};
  return {.name = "devices",
          .help = "List the devices and their measured ceilings",
          .examples = {"hone devices", "hone devices --numerics"},
          .flags = joined({device_flags(options), worker_flags(options), flags}),
          .run = [own](Session& session) { return run_devices(session, *own); }};
}

}  // namespace hone
