#include "cluster/wire.hpp"

#include <nlohmann/json.hpp>
#include <tuple>

#include "base/embedded.hpp"
#include "base/hash.hpp"

namespace hone {
namespace {

/// Raise it with any change to a message.
constexpr int kProtocol = 1;

template <class Struct>
struct Members;

/// A struct travels as an object. This does not compile unless it names as many members as the struct has.
#define HONE_TRAVELS(Struct, ...)                            \
  template <>                                                \
  struct Members<Struct> {                                   \
    static constexpr std::string_view kNames = #__VA_ARGS__; \
    static auto of(auto& whole) {                            \
      auto& [__VA_ARGS__] = whole;                           \
      return std::tie(__VA_ARGS__);                          \
    }                                                        \
  }

HONE_TRAVELS(Request, task, candidates, targets, depth, seed, timed, warm, energy, sanitize, thorough, own_kernels_only,
             with_limit, cutoffs_us, timeout_s);
HONE_TRAVELS(Candidate, kernel, params, is_baseline);
HONE_TRAVELS(Target, shape, name, weight, on, where);
HONE_TRAVELS(Location, file, line);

HONE_TRAVELS(Evaluation, results, warnings, source);
HONE_TRAVELS(Limit, time_us, ceiling, bytes, flops);
HONE_TRAVELS(DeviceInfo, id, backend, index, is_gpu, copies, name, architecture, processors, memory_bytes, cache_bytes,
             most_threads, most_shared_bytes, software, fingerprint, address, host);

HONE_TRAVELS(Profile, axes, processors, timing, launches, loops, notes);
HONE_TRAVELS(Timing, axes, time_us, samples, limit, speedup, warm, sol_score, joules);
HONE_TRAVELS(Interval, value, low, high);
HONE_TRAVELS(Launch, function, symbol, resources, instructions, geometry, occupancy, counters);
HONE_TRAVELS(Resources, registers, spill_store_bytes, spill_load_bytes, local_bytes, shared_bytes);
HONE_TRAVELS(Instructions, loads, stores, bulk_copies, tensor_cores);
HONE_TRAVELS(Geometry, grid, block, dynamic_shared_bytes);
HONE_TRAVELS(Occupancy, blocks, share, limiter, waves);
HONE_TRAVELS(Counters, time_us, dram_throughput, compute_throughput, shared_throughput, achieved_occupancy, loads,
             stores, shared_passes, bank_conflicts, local_sectors);
HONE_TRAVELS(Traffic, requests, sectors);
HONE_TRAVELS(Loop, file, line, column, vectorised, remark);

#undef HONE_TRAVELS

template <class Value>
concept Listed = requires {
  Members<Value>::kNames;
};

template <class Value, class... Others>
concept OneOf = (std::is_same_v<Value, Others> || ...);

template <class Value, template <class...> class Template>
constexpr bool kIsA = false;

template <template <class...> class Template, class... Arguments>
constexpr bool kIsA<Template<Arguments...>, Template> = true;

/// Calls `visit(name, member)` for each.
template <class Struct>
void for_each_member(Struct& value, const auto& visit) {
  using List = Members<std::remove_const_t<Struct>>;
  static const Strings kNames = words(replace_all(std::string(List::kNames), ",", " "));
  auto name = kNames.begin();
  std::apply([&](auto&... members) { (visit(*name++, members), ...); }, List::of(value));
}

}  // namespace

std::string wire_version(const std::string& release) {
  Strings parts = {std::to_string(kProtocol)};
  for (const EmbeddedFile& file : shipped_files()) {
    if (!file.name.starts_with("tasks/")) parts.emplace_back(file.bytes);
  }
  return fmt::format("{} ({})", release, hash_of(parts).substr(0, 8));
}

template <class Value>
Json to_wire(const Value& value) {
  Json json;
  if constexpr (Listed<Value>) {
    for_each_member(value, [&](const std::string& name, const auto& member) { json[name] = to_wire(member); });
  } else if constexpr (OneOf<Value, Result, Params, Shape>) {
    json = to_json(value);
  } else if constexpr (kIsA<Value, std::optional>) {
    if (value) json = to_wire(*value);
  } else if constexpr (kIsA<Value, std::vector>) {
    json = Json::array();
    for (const auto& element : value) json.push_back(to_wire(element));
  } else if constexpr (std::is_same_v<Value, double>) {
    json = is_finite(value) ? Json(value) : Json(fmt::format("{}", value));
  } else if constexpr (!OneOf<Value, TaskRef, KernelRef>) {
    json = value;
  }
  return json;
}

template <class Value>
Value from_wire(const Json& json) {
  Value value{};
  if constexpr (Listed<Value>) {
    for_each_member(value, [&]<class Member>(const std::string& name, Member& member) {
      member = from_wire<Member>(json.at(name));
    });
  } else if constexpr (std::is_same_v<Value, Result>) {
    value = read_result(json);
  } else if constexpr (std::is_same_v<Value, Params>) {
    value = read_params(json);
  } else if constexpr (std::is_same_v<Value, Shape>) {
    value = read_shape(json);
  } else if constexpr (kIsA<Value, std::optional>) {
    if (!json.is_null()) value = from_wire<typename Value::value_type>(json);
  } else if constexpr (kIsA<Value, std::vector>) {
    for (const Json& element : json) value.push_back(from_wire<typename Value::value_type>(element));
  } else if constexpr (std::is_same_v<Value, double>) {
    value = json.is_string() ? std::stod(json.get<std::string>()) : json.get<double>();
  } else if constexpr (!OneOf<Value, TaskRef, KernelRef>) {
    json.get_to(value);
  }
  return value;
}

#define HONE_ON_THE_WIRE(Value)        \
  template Json to_wire(const Value&); \
  template Value from_wire(const Json&)
HONE_ON_THE_WIRE(Request);
HONE_ON_THE_WIRE(Evaluation);
HONE_ON_THE_WIRE(Profile);
HONE_ON_THE_WIRE(DeviceInfo);
HONE_ON_THE_WIRE(std::vector<Limit>);
#undef HONE_ON_THE_WIRE

}  // namespace hone
