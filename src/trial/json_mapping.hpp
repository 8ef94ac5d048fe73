// Structs as JSON objects with the names of their members, for hone's own messages and stored records. The JSON that
// users see is laid out by hand, since its form must outlast any change to a struct.
#pragma once

#include <nlohmann/json.hpp>
#include <tuple>

#include "trial/json.hpp"
#include "trial/request.hpp"

namespace hone {

template <class Struct>
struct JsonMembers;

/// Gives a struct its mapping. This does not compile unless it names as many members as the struct has.
#define HONE_JSON_STRUCT(Struct, ...)                        \
  template <>                                                \
  struct JsonMembers<Struct> {                               \
    static constexpr std::string_view kNames = #__VA_ARGS__; \
    static auto of(auto& whole) {                            \
      auto& [__VA_ARGS__] = whole;                           \
      return std::tie(__VA_ARGS__);                          \
    }                                                        \
  }

HONE_JSON_STRUCT(Location, file, line);
HONE_JSON_STRUCT(Timeline::Part, name, launches, time_us);
HONE_JSON_STRUCT(Timeline, parts, idle_us);

/// An enumeration is a number, unless this gives its names.
template <class Enumeration>
inline const Strings kJsonNames;

namespace json_mapping {

template <class Value>
concept Mapped = requires {
  JsonMembers<Value>::kNames;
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
  using List = JsonMembers<std::remove_const_t<Struct>>;
  static const Strings kNames = words(replace_all(std::string(List::kNames), ",", " "));
  auto name = kNames.begin();
  std::apply([&](auto&... members) { (visit(*name++, members), ...); }, List::of(value));
}

}  // namespace json_mapping

/// Tasks and kernels are left null.
template <class Value>
Json write_json(const Value& value) {
  using namespace json_mapping;
  Json json;
  if constexpr (Mapped<Value>) {
    for_each_member(value, [&](const std::string& name, const auto& member) { json[name] = write_json(member); });
  } else if constexpr (OneOf<Value, Result, Params, Shape>) {
    json = to_json(value);
  } else if constexpr (kIsA<Value, std::optional>) {
    if (value) json = write_json(*value);
  } else if constexpr (kIsA<Value, std::vector>) {
    json = Json::array();
    for (const auto& element : value) json.push_back(write_json(element));
  } else if constexpr (std::is_same_v<Value, double>) {
    // JSON has no NaN or infinities.
    json = is_finite(value) ? Json(value) : Json(fmt::format("{}", value));
  } else if constexpr (std::is_enum_v<Value>) {
    const auto place = static_cast<int>(value);
    json = kJsonNames<Value>.empty() ? Json(place) : Json(kJsonNames<Value>.at(place));
  } else if constexpr (!OneOf<Value, TaskRef, KernelRef>) {
    json = value;
  }
  return json;
}

/// Throws if the JSON is not such a value.
template <class Value>
Value read_json(const Json& json) {
  using namespace json_mapping;
  Value value{};  // NOLINT(bugprone-invalid-enum-default-initialization)
  if constexpr (Mapped<Value>) {
    for_each_member(value, [&]<class Member>(const std::string& name, Member& member) {
      member = read_json<Member>(json.at(name));
    });
  } else if constexpr (std::is_same_v<Value, Result>) {
    value = read_result(json);
  } else if constexpr (std::is_same_v<Value, Params>) {
    value = read_params(json);
  } else if constexpr (std::is_same_v<Value, Shape>) {
    value = read_shape(json);
  } else if constexpr (kIsA<Value, std::optional>) {
    if (!json.is_null()) value = read_json<typename Value::value_type>(json);
  } else if constexpr (kIsA<Value, std::vector>) {
    for (const Json& element : json) value.push_back(read_json<typename Value::value_type>(element));
  } else if constexpr (std::is_same_v<Value, double>) {
    value = json.is_string() ? std::stod(json.get<std::string>()) : json.get<double>();
  } else if constexpr (std::is_enum_v<Value>) {
    const Strings& names = kJsonNames<Value>;
    const auto name = json.is_string() ? std::ranges::find(names, json.get<std::string>()) : names.end();
    value = static_cast<Value>(name != names.end() ? name - names.begin() : json.get<int>());
  } else if constexpr (!OneOf<Value, TaskRef, KernelRef>) {
    json.get_to(value);
  }
  return value;
}

}  // namespace hone
