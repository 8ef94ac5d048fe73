#include "init/subject.hpp"

#include <algorithm>
#include <functional>

#include "init/c_syntax.hpp"
#include "init/plain_type.hpp"
#include "init/structs.hpp"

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

bool includes_host_header(std::string_view line, bool uses_cub) {
  static const Strings kForDevice = {"algorithm", "array",  "cassert", "cfloat",  "climits", "cmath",       "cstddef",
                                     "cstdint",   "cstdio", "cstdlib", "cstring", "limits",  "type_traits", "utility"};
  static const Strings kStarts = {
      "time.h", "sys/",  "unistd.h", "pthread.h", "omp.h",   "mpi.h",    "cuda.h",   "cuda_profiler_api.h",
      "nvtx",   "nccl",  "cublas",   "cudnn",     "cufft",   "cusparse", "cusolver", "curand.h",
      "torch/", "ATen/", "c10/",     "pybind11",  "thrust/", "helper_"};
  const Strings parts = split(replace_all(std::string(line), ">", "<"), '<');
  if (!trim(line).starts_with('#') || parts[0].find("include") == std::string::npos || parts.size() < 3) return false;
  if (parts[1] == "cub/cub.cuh") return !uses_cub;
  const bool is_standard = parts[1].find_first_of("./") == std::string::npos;
  return is_standard
             ? !contains(kForDevice, parts[1])
             : std::ranges::any_of(kStarts, [&](const std::string& start) { return parts[1].starts_with(start); });
}

/// A variable outside functions that has a starting value and may change, which device code cannot name.
bool is_host_variable(const Item& item) {
  static const Strings kOthers = {"const",        "constexpr",   "using",      "typedef",      "namespace",
                                  "template",     "enum",        "struct",     "class",        "__device__",
                                  "__constant__", "__managed__", "__shared__", "static_assert"};
  const auto value = std::ranges::find(item.head, "=");
  return value != item.head.end() && std::none_of(item.head.begin(), value, [](const std::string& word) {
           return contains(kOthers, word) || word == "(";
         });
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
  // What a launcher puts into a struct cannot be followed.
  const bool takes_struct = flatten_structs(kernel, outline).call.find('{') != std::string::npos;
  if (!kernel.is_kernel() || launchers.size() != 1 || takes_struct) return kernel;
  const Item& launcher = *launchers[0];
  const auto type_of = [&](const Declared& parameter) { return plain_type(parameter, launcher, outline); };
  const auto can_be_passed = [&](const Declared& one) {
    return contains(one.type, "cudaStream_t") || (!type_of(one).element.empty() && type_of(one).pointers <= 1 &&
                                                  (type_of(one).pointers == 1 || type_of(one).lanes == 1));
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
    return is_prototype || is_handle || is_host_variable(item) || opens_with(item.head, {"using", "namespace", "std"});
  };
  for (const Item& item : outline.items) mark(item, is_for_host(item));

  const bool uses_cub =
      std::ranges::any_of(outline.items, [&](const Item& item) { return !is_for_host(item) && item.mentions("cub"); });
  Strings kept;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const bool doubles_a_gap =
        i > 0 && dropped[i - 1] && trim(lines[i]).empty() && !kept.empty() && kept.back().empty();
    if (dropped[i] || doubles_a_gap) continue;
    if (!includes_host_header(lines[i], uses_cub)) {
      kept.push_back(lines[i]);
    } else if (lines[i].find("<cublas") != std::string::npos) {
      // Files come to rely on what it includes.
      for (const char* header : {"#include <cuda_fp16.h>", "#include <cuda_bf16.h>"}) add_once(kept, header);
    }
  }
  return join(kept, "\n");
}

}  // namespace hone
