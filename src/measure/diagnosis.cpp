#include "measure/diagnosis.hpp"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

constexpr std::size_t kMostCauses = 3;
/// Lighter causes are not worth a rewrite.
constexpr double kLeastWeight = 0.15;
/// From this share of the limit on, whatever looks wrong with a kernel costs it little.
constexpr double kNearLimit = 0.85;

/// A symptom's check. One that finds nothing returns a cause with no weight.
using Symptom = Cause (*)(const Launch& launch, const Profile& profile);

/// "" without a timing.
std::string binding_ceiling(const Profile& profile) {
  return profile.timing && profile.timing->limit ? profile.timing->limit->ceiling : "";
}

bool is_tensor_ceiling(const std::string& ceiling) {
  return contains(Strings{"f64_tensor", "tf32", "bf16", "fp8"}, ceiling);
}

bool is_arithmetic_ceiling(const std::string& ceiling) {
  return is_tensor_ceiling(ceiling) || ceiling == "f32" || ceiling == "f64";
}

int widest_of(const std::map<int, int>& accesses, int otherwise) {
  return accesses.empty() ? otherwise : accesses.rbegin()->first;
}

double all_sectors(const Counters& counters) {
  return std::max(counters.loads.sectors + counters.stores.sectors + counters.local_sectors, 1.0);
}

Cause too_few_blocks(const Launch& launch, const Profile& profile) {
  // With fewer threads than this, a multiprocessor's schedulers have nothing to run while a warp waits.
  constexpr double kFewestThreads = 256;
  if (!launch.geometry) return {};
  const Geometry& geometry = *launch.geometry;
  const double filled = geometry.blocks() / profile.processors * std::min(geometry.threads() / kFewestThreads, 1.0);
  return {"too few blocks",
          fmt::format("its grid has {} of {} threads for {} multiprocessors",
                      count_of(static_cast<std::uint64_t>(geometry.blocks()), "block"), geometry.threads(),
                      profile.processors),
          fmt::format("Launch at least {} blocks: give each less work, or split a long reduction among blocks.",
                      2 * profile.processors),
          1 - filled};
}

Cause partial_wave(const Launch& launch, const Profile& profile) {
  if (!launch.occupancy || launch.occupancy->waves <= 1) return {};
  const double waves = launch.occupancy->waves;
  // The last blocks share their multiprocessors with fewer others, and so win back some of the loss.
  return {"a partial wave", fmt::format("its grid is {:.2f} waves, so the last leaves the device partly idle", waves),
          fmt::format("Make the grid a multiple of {} blocks, or use smaller tiles so that there are more waves.",
                      launch.occupancy->blocks * profile.processors),
          (1 - waves / std::ceil(waves)) / 2};
}

Cause low_occupancy(const Launch& launch, const Profile& /*profile*/) {
  if (!launch.occupancy) return {};
  const auto& [blocks, share, limiter, waves] = *launch.occupancy;
  const char* remedy = limiter == "registers"       ? "Hold fewer values in each thread, or use smaller blocks."
                       : limiter == "shared memory" ? "Keep less in shared memory, or give each block more threads."
                                                    : "Use blocks of 128 to 512 threads.";
  if (blocks == 0) return {"a block that does not fit", "no multiprocessor has the " + limiter + " for one", remedy, 1};
  // Tensor-core kernels hide latency in their pipelines, and give up occupancy on purpose.
  if (waves <= 1 || (launch.instructions && !launch.instructions->tensor_cores.empty())) return {};
  return {"low occupancy", fmt::format("{} limit it to {:.0f}% of a multiprocessor's warps", limiter, 100 * share),
          remedy, 0.5 - share};
}

Cause local_memory(const Launch& launch, const Profile& /*profile*/) {
  const Resources& resources = launch.resources;
  if (resources.local_bytes == 0) return {};
  const bool spills = resources.spill_store_bytes > 0;
  Cause cause = spills ? Cause{"register spills",
                               fmt::format("each thread has {} registers and spills {} bytes", resources.registers,
                                           resources.spill_store_bytes),
                               "Hold fewer values at once in each thread, or allow it more registers."}
                       : Cause{"arrays in local memory",
                               fmt::format("each thread keeps {} bytes on its stack", resources.local_bytes),
                               "Index each thread's arrays only with constants, by unrolling the loops over them."};
  // Without counters, the stack's size against the registers' stands for how much it is used.
  cause.weight = resources.local_bytes / (resources.local_bytes + 4.0 * resources.registers) / (spills ? 1 : 2);
  if (!launch.counters) return cause;
  cause.weight = launch.counters->local_sectors / all_sectors(*launch.counters);
  cause.evidence += fmt::format(", which makes {:.0f}% of its memory traffic", 100 * cause.weight);
  return cause;
}

Cause strided_access(const Launch& launch, const Profile& /*profile*/) {
  if (!launch.counters) return {};
  // A warp whose 32 threads each move N adjacent bytes touches N sectors. Taking the widest N errs towards silence.
  const Instructions code = launch.instructions.value_or(Instructions());
  const int load_bytes = widest_of(code.loads, 16);
  const int store_bytes = widest_of(code.stores, 16);
  const auto wasted = [](const Traffic& traffic, int bytes) {
    // One more is what a misaligned start costs.
    return std::max(traffic.sectors - traffic.requests * (bytes + 1), 0.0);
  };
  const Counters& counters = *launch.counters;
  const double by_loads = wasted(counters.loads, load_bytes);
  const double by_stores = wasted(counters.stores, store_bytes);
  const bool loads = 2 * by_loads >= by_stores;
  return {loads ? "strided loads" : "strided stores",
          fmt::format("a warp's {} touches {:.1f} sectors, where adjacent addresses would take {}",
                      loads ? "load" : "store", (loads ? counters.loads : counters.stores).sectors_per_request(),
                      loads ? load_bytes : store_bytes),
          "Let adjacent threads access adjacent addresses: put threadIdx.x on the last axis, or transpose tiles in "
          "shared memory.",
          (by_loads + by_stores) / all_sectors(counters)};
}

Cause bank_conflicts(const Launch& launch, const Profile& /*profile*/) {
  if (!launch.counters || launch.counters->shared_passes <= 0) return {};
  const Counters& counters = *launch.counters;
  const double repeats = std::min(counters.bank_conflicts / counters.shared_passes, 1.0);
  return {"bank conflicts",
          fmt::format("shared memory is busy {:.0f}% of the time, and {:.0f}% of its passes are repeats",
                      100 * counters.shared_throughput, 100 * repeats),
          "Spread a warp's accesses over the 32 banks: pad each row of the shared array by one access, or swizzle it.",
          repeats * counters.shared_throughput};
}

Cause narrow_loads(const Launch& launch, const Profile& profile) {
  if (!launch.instructions || launch.instructions->bulk_copies > 0) return {};
  const int bytes = widest_of(launch.instructions->loads, 16);
  if (bytes > 4) return {};
  const double weight = bytes == 1 ? 0.6 : bytes == 2 ? 0.45 : 0.25;
  return {"narrow loads", fmt::format("its widest global load moves {} for a thread", count_of(bytes, "byte")),
          "Load and store 16 bytes at a time (float4, uint4), with several loads in flight before the first use.",
          is_arithmetic_ceiling(binding_ceiling(profile)) ? kLeastWeight : weight};
}

Cause little_reuse(const Launch& launch, const Profile& profile) {
  // Below this, even loads that all hit the nearest cache cannot keep the arithmetic units fed.
  constexpr double kFewestFlopsPerByte = 2;
  if (!launch.counters || launch.counters->loads.sectors <= 0 || !is_arithmetic_ceiling(binding_ceiling(profile)))
    return {};
  const double flops_per_byte = profile.timing->limit->flops / (32 * launch.counters->loads.sectors);
  return {"little reuse", fmt::format("it does {:.2f} operations for each byte that it loads", flops_per_byte),
          "Stage tiles of the inputs in shared memory, and let each thread compute a tile of results in registers.",
          0.8 * (1 - flops_per_byte / kFewestFlopsPerByte)};
}

Cause no_tensor_cores(const Launch& launch, const Profile& profile) {
  const std::string ceiling = binding_ceiling(profile);
  if (!is_tensor_ceiling(ceiling) || !launch.instructions || !launch.instructions->tensor_cores.empty()) return {};
  return {"no tensor cores", fmt::format("the limit is their {} rate, and it has none of their instructions", ceiling),
          "Multiply tiles with mma.sync, or with wgmma on sm_90a; <hone/tile.cuh> has both.", 0.9};
}

/// Empty without a timing.
Timeline timeline_in(const Profile& profile) { return profile.timing ? profile.timing->timeline : Timeline(); }

/// The share of a call's time that goes to the launch's function, with the gaps between launches counted. Where
/// nothing was measured, each may take all of it.
double share_of_time(const Launch& launch, const Profile& profile) {
  if (const Timeline timeline = timeline_in(profile); !timeline.parts.empty()) {
    const Timeline::Part* part = find_named(timeline.parts, launch.function);
    return part != nullptr ? part->time_us / (timeline.busy_us() + timeline.idle_us) : 0;
  }
  double total_us = 0;
  for (const Launch& one : profile.launches) total_us += one.counters ? one.counters->time_us : 0;
  return total_us == 0 ? 1 : launch.counters ? launch.counters->time_us / total_us : 0;
}

Cause separate_launches(const Profile& profile) {
  // What a launch takes to fill the device and to drain it.
  constexpr double kRampUs = 1.5;
  const Timeline timeline = timeline_in(profile);
  if (timeline.launches() < 2) return {};
  const double whole_us = timeline.busy_us() + timeline.idle_us;
  const double lost_us = timeline.idle_us + std::min(kRampUs * (timeline.launches() - 1), timeline.busy_us());
  return {"separate launches",
          fmt::format("its {} launches work for {:.1f} us, and the device waits {:.1f} us between them",
                      timeline.launches(), timeline.busy_us(), timeline.idle_us),
          fmt::format("Merge these launches: {}.", join(names_of(timeline.parts))), lost_us / whole_us};
}

std::vector<Cause> causes_in_launches(const Profile& profile) {
  std::vector<Cause> causes = {separate_launches(profile)};
  for (const Launch& launch : profile.launches) {
    for (const Symptom symptom : {too_few_blocks, strided_access, bank_conflicts, local_memory, little_reuse,
                                  no_tensor_cores, narrow_loads, low_occupancy, partial_wave}) {
      Cause& cause = causes.emplace_back(symptom(launch, profile));
      cause.weight *= share_of_time(launch, profile);
      if (profile.launches.size() > 1) cause.evidence = fmt::format("in {}, {}", launch.function, cause.evidence);
    }
  }
  return causes;
}

/// GCC also tries each outer loop, whose failure is no loss. Where it does not say so, the layout has to.
bool is_outer(const std::vector<Loop>& loops, std::size_t index) {
  constexpr int kLongestPreamble = 3;
  const Loop& loop = loops[index];
  if (loop.remark.find("nest") != std::string::npos || loop.remark.find("outer") != std::string::npos) return true;
  if (index + 1 == loops.size()) return false;
  const Loop& next = loops[index + 1];
  return next.file == loop.file && next.line <= loop.line + kLongestPreamble && next.column > loop.column;
}

Cause scalar_loops(const std::vector<Loop>& loops) {
  Strings places;
  for (std::size_t i = 0; i < loops.size(); ++i) {
    if (!loops[i].vectorised && !is_outer(loops, i))
      places.push_back(to_string(Location{loops[i].file, loops[i].line}));
  }
  if (places.empty()) return {};
  return {"scalar loops", fmt::format("the compiler did not vectorise {}", join(places)),
          "Give the hot loop unit stride and no calls or early exits, and mark it `#pragma omp simd`, with a "
          "`reduction` clause for a sum.",
          std::ranges::any_of(loops, &Loop::vectorised) ? 0.3 : 0.7};
}

std::string overlap_remedy(const Instructions& code) {
  Strings waits;
  if (code.barriers > 0) waits.emplace_back("barriers");
  if (code.atomics > 0) waits.emplace_back("atomics");
  return fmt::format("Keep more independent work in flight in each thread{}{}.",
                     waits.empty() ? "" : ", and use fewer ", join(waits, " and "));
}

/// For a kernel that shows no symptom, from what is known about the whole.
Cause general_cause(const Profile& profile) {
  if (!profile.timing) {
    return {"none that the build shows", "strided accesses and bank conflicts show only in a GPU's counters",
            "Profile it on a GPU, for its time against the limit."};
  }
  const bool by_arithmetic = is_arithmetic_ceiling(binding_ceiling(profile));
  if (profile.launches.empty()) {
    return {"unclear", "nothing that is known of it shows an obstacle",
            fmt::format("Keep the device's {} busy, and work in blocks that stay in the cache.",
                        count_of(profile.processors, "processor"))};
  }
  const auto share_of = [&](const Launch& launch) { return share_of_time(launch, profile); };
  const Launch& longest = *std::ranges::max_element(profile.launches, {}, share_of);
  const std::optional<Counters>& counters = longest.counters;
  const std::string reuse = fmt::format("Read each value once: {}keep tiles in shared memory and registers.",
                                        timeline_in(profile).launches() > 1 ? "merge these launches, and " : "");
  const std::string overlap = overlap_remedy(longest.instructions.value_or(Instructions()));
  if (!counters)
    return {"unclear", "the build shows no obstacle, and there are no counters", by_arithmetic ? reuse : overlap};
  const std::string evidence = fmt::format("DRAM runs at {:.0f}% of its peak and the multiprocessors at {:.0f}%",
                                           100 * counters->dram_throughput, 100 * counters->compute_throughput);
  if (std::max(counters->dram_throughput, counters->compute_throughput) < 0.6) return {"latency", evidence, overlap};
  if (counters->dram_throughput > counters->compute_throughput) return {"memory traffic", evidence, reuse};
  return {"instruction throughput", evidence,
          "Spend fewer instructions on each result: compute several in each thread, and hoist divisions and indexing."};
}

std::optional<Cause> hardware_limit(const Profile& profile) {
  if (!profile.timing || !profile.timing->limit) return std::nullopt;
  const Limit& limit = *profile.timing->limit;
  const double reached = limit.time_us / profile.timing->time_us.value;
  if (reached < kNearLimit) return std::nullopt;
  return Cause{"the hardware's limit",
               fmt::format("it reaches {:.0f}% of the {} ceiling", 100 * reached, limit.ceiling),
               "Change the task, as little is left in the kernel: fuse it with its neighbours, or use narrower types."};
}

}  // namespace

std::vector<Cause> diagnose(const Profile& profile) {
  if (const std::optional<Cause> limit = hardware_limit(profile)) return {*limit};
  std::vector<Cause> suspects = causes_in_launches(profile);
  suspects.push_back(scalar_loops(profile.loops));
  std::ranges::stable_sort(suspects, std::greater(), &Cause::weight);
  std::vector<Cause> causes;
  for (const Cause& cause : suspects) {
    if (cause.weight >= kLeastWeight && causes.size() < kMostCauses && find_named(causes, cause.name) == nullptr)
      causes.push_back(cause);
  }
  return causes.empty() ? std::vector{general_cause(profile)} : causes;
}

}  // namespace hone
