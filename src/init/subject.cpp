#include "init/subject.hpp"

#include <algorithm>
#include <functional>

#include "init/c_syntax.hpp"
#include "init/plain_type.hpp"

namespace hone {
namespace {

using Items = std::vector<const Item*>;

Items those(Items items, const std::function<bool(const Item&)>& holds) {
  std::erase_if(items, [&](const Item* item) { return !holds(*item); });
  return items;
}

Items functions_in(const SourceFile& outline) {
  Items functions;
  for (const Item& item : outline.items) {
    if (!item.name.empty()) functions.push_back(&item);
  }
  return functions;
}

Strings names_among(const Items& items) {
  Strings names;
  for (const Item* item : items) add_once(names, item->name);
  return names;
}

bool is_device_code(const Item& item) { return item.is_kernel() || contains(item.head, "__device__"); }

/// As `cudaMalloc` and `cublasHandle_t` are.
bool is_of_a_library(const std::string& word) {
  return (word.starts_with("cuda") && word != "cuda") || word.starts_with("cublas") || word.starts_with("cudnn");
}

/// The functions that are not marked as device code, and that no device code names.
Items host_functions(const SourceFile& outline) {
  Items host = those(functions_in(outline),
                     [](const Item& item) { return !is_device_code(item) && !contains(item.head, "constexpr"); });
  for (std::size_t before = 0; before != host.size();) {
    before = host.size();
    const Items device = those(functions_in(outline), [&](const Item& item) { return !contains(host, &item); });
    host = those(host, [&](const Item& item) {
      return std::ranges::none_of(device, [&](const Item* user) { return contains(user->body, item.name); });
    });
  }
  return host;
}

bool includes_host_header(std::string_view line) {
  static const Strings kStarts = {"iostream", "iomanip", "fstream", "sstream",   "vector",   "string>", "chrono",
                                  "random",   "memory",  "numeric", "stdexcept", "map>",     "thread>", "functional",
                                  "time.h",   "ctime",   "sys/",    "unistd.h",  "omp.h",    "cuda.h",  "cublas",
                                  "cudnn",    "torch/",  "ATen/",   "c10/",      "pybind11", "thrust/", "helper_"};
  if (!trim(line).starts_with('#') || line.find("include") == std::string_view::npos) return false;
  return std::ranges::any_of(kStarts,
                             [&](const std::string& start) { return line.find('<' + start) != std::string::npos; });
}

}  // namespace

const Item& choose_function(const SourceFile& outline, Language language, const std::string& wanted,
                            const Location& where) {
  const Items callable = those(functions_in(outline), [&](const Item& item) {
    return item.name != "main" && (item.is_kernel() || (language != Language::opencl && !is_device_code(item)));
  });
  if (callable.empty()) throw BadInput(where, "it defines no function that hone could run; name another file");
  if (!wanted.empty()) {
    const Items named =
        those(callable, [&](const Item& item) { return item.name == wanted || item.scope + item.name == wanted; });
    if (!named.empty()) return *named.front();
    throw BadInput(where, "it defines no function '{}'{}", printable(wanted),
                   suggestion(wanted, names_among(callable)));
  }

  Items likely = callable;
  const auto prefer = [&](const std::function<bool(const Item&)>& holds) {
    if (Items fewer = those(likely, holds); !fewer.empty()) likely = fewer;
  };
  prefer([](const Item& item) { return contains(item.head, "*") || contains(item.head, "["); });
  prefer([](const Item& item) { return item.extern_c && !item.is_kernel(); });
  prefer(&Item::is_kernel);
  prefer([&](const Item& item) {
    return std::ranges::none_of(likely,
                                [&](const Item* user) { return user != &item && contains(user->body, item.name); });
  });
  prefer([](const Item& item) { return !contains(item.head, "static"); });
  if (likely.size() == 1) return *likely.front();
  throw BadInput(where, "it could mean {}; pick one with --function", join(names_among(likely), " or "));
}

Items reached_from(const Item& function, const SourceFile& outline) {
  Items reached = {&function};
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (const Item* other : functions_in(outline)) {
      if (contains(reached[i]->body, other->name)) add_once(reached, other);
    }
  }
  return reached;
}

bool uses_the_device(const Item& function, const SourceFile& outline) {
  return std::ranges::any_of(reached_from(function, outline), [](const Item* item) {
    return (is_device_code(*item) && !contains(item->head, "__host__")) ||
           std::ranges::any_of(item->body, is_of_a_library);
  });
}

const Item& launcher_or(const Item& kernel, const SourceFile& outline) {
  const Items launchers = those(functions_in(outline), [&](const Item& item) {
    return std::ranges::any_of(after_each(item.body, kernel.name),
                               [](Words rest) { return !call_at(rest).configuration.empty(); });
  });
  if (!kernel.is_kernel() || launchers.size() != 1) return kernel;
  const Item& launcher = *launchers[0];
  const auto type_of = [&](const Declared& parameter) { return plain_type(parameter, launcher, outline); };
  const auto can_be_passed = [&](const Declared& one) {
    return contains(one.type, "cudaStream_t") || (!type_of(one).element.empty() && type_of(one).pointers <= 1);
  };
  const bool takes_memory =
      std::ranges::any_of(launcher.parameters, [&](const Declared& one) { return type_of(one).pointers > 0; });
  // One that allocates takes the host's memory, and an entry cannot be overloaded.
  const bool fits = takes_memory && std::ranges::all_of(launcher.parameters, can_be_passed) &&
                    !contains(launcher.body, "cudaMalloc") && launcher.name != kernel.name;
  return fits ? launcher : kernel;
}

std::string device_part(const std::string& source) {
  const SourceFile outline = read_source_file(source);
  const Items host = host_functions(outline);
  const Strings host_names = names_among(host);
  const Strings lines = split(source, '\n');
  std::vector<bool> dropped(lines.size());
  const auto mark = [&](const Item& item, bool value) {
    std::fill(dropped.begin() + item.first_line - 1, dropped.begin() + item.last_line, value);
  };
  const auto is_for_host = [&](const Item& item) {
    if (!item.name.empty()) return contains(host, &item);
    const bool is_prototype =
        item.body.empty() && !is_device_code(item) &&
        std::ranges::any_of(host_names, [&](const std::string& name) { return item.mentions(name); });
    const bool is_handle = !is_device_code(item) && std::ranges::any_of(item.head, is_of_a_library);
    return is_prototype || is_handle || opens_with(item.head, {"using", "namespace", "std"});
  };
  for (const Item& item : outline.items) mark(item, is_for_host(item));

  Strings kept;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const bool doubles_a_gap =
        i > 0 && dropped[i - 1] && trim(lines[i]).empty() && !kept.empty() && kept.back().empty();
    if (!dropped[i] && !doubles_a_gap && !includes_host_header(lines[i])) kept.push_back(lines[i]);
  }
  return join(kept, "\n");
}

}  // namespace hone
