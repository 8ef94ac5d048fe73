#include "init/from_launches.hpp"

#include <algorithm>
#include <fstream>
#include <functional>
#include <numeric>
#include <utility>

#include "init/observations.hpp"
#include "kernel/launch_plan.hpp"

namespace hone {
namespace {

using Values = std::vector<std::int64_t>;

bool are_equal(const Values& values) { return std::ranges::count(values, values[0]) == std::ssize(values); }

double threads_of(const Observation& launch) {
  return std::accumulate(launch.sizes.begin(), launch.sizes.begin() + 6, 1.0, std::multiplies<double>());
}

/// With no more digits than its type needs.
std::string text_of(const Number& value, const std::string& type) {
  return macro_text(type == "f32" ? Number(std::stod(fmt::format("{}", static_cast<float>(to_real(value))))) : value);
}

/// A `tune` line with that value first.
std::string starting_with(const std::string& line, std::int64_t first) {
  const Strings parts = words(replace_all(line, ",", " "));
  Strings values = {std::to_string(first)};
  for (std::size_t i = 3; i < parts.size(); ++i) add_once(values, parts[i]);
  return fmt::format("tune {} = {}", parts[1], join(values));
}

/// A file of one tensor.
std::string safetensors_of(const SketchedArgument& tensor, const Strings& extents, const std::string& bytes) {
  static const std::map<std::string, std::string> kTypes = {{"e4m3", "F8_E4M3"}, {"e5m2", "F8_E5M2"}};
  std::string type = kTypes.contains(tensor.type) ? kTypes.at(tensor.type) : tensor.type;
  std::ranges::transform(type, type.begin(), [](unsigned char letter) { return std::toupper(letter); });
  const std::string header = fmt::format(R"({{"{}":{{"dtype":"{}","shape":[{}],"data_offsets":[0,{}]}}}})", tensor.name,
                                         type, join(extents), bytes.size());
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + bytes;
}

class LaunchFollower {
 public:
  LaunchFollower(const std::vector<RecordedLaunch>& recorded, const Location& where, SketchedSignature& signature,
                 Draft& draft)
      : where_(where), signature_(signature), draft_(draft) {
    for (const RecordedLaunch& launch : recorded) {
      if (launch.symbol == recorded.front().symbol) launches_.push_back(observe(signature, launch, where));
    }
    std::ranges::stable_sort(launches_, std::greater(), threads_of);
    for (const SketchedArgument& argument : signature.arguments) {
      const auto is_count = [&](const Observation& launch) {
        const auto value = launch.scalars.find(argument.name);
        return value != launch.scalars.end() && std::holds_alternative<std::int64_t>(value->second) &&
               to_real(value->second) > 0;
      };
      if (argument.type != "bool" && std::ranges::all_of(launches_, is_count)) counts_.push_back(argument.name);
    }
  }

  void settle_tensors() {
    Strings absent;
    for (SketchedArgument& tensor : signature_.arguments) {
      if (tensor.role == Role::scalar) continue;
      const auto has_it = [&](const Observation& launch) { return launch.tensors.contains(tensor.name); };
      if (const std::string other = has_it(launches_[0]) ? merge_with_earlier(tensor) : "nullptr"; !other.empty()) {
        absent.push_back(tensor.name);
        signature_.call = substitute(signature_.call, {{tensor.name, other}});
        continue;
      }
      std::erase_if(launches_, std::not_fn(has_it));
      if (tensor.type == kUnknown) tensor.type = "u8";
      if (!shape_holds(tensor)) take_shape_from_memory(tensor);
    }
    std::erase_if(signature_.arguments, [&](const SketchedArgument& one) {
      return contains(absent, one.name) || (one.role == Role::scalar && !launches_[0].scalars.contains(one.name));
    });
  }

  void settle_launch(const Item& kernel, KernelLines& lines) {
    const std::string line =
        *std::ranges::find_if(lines.used, [](const std::string& one) { return one.starts_with("launch"); });
    std::string sizes = line.substr(line.find("<<<") + 3, line.find(">>>") - line.find("<<<") - 3);
    const auto is_lost = [&](const std::string& name) {
      return !launches_[0].scalars.contains(name) && name.ends_with("blocks");
    };
    if (contains(sizes, kUnknown[0]) || std::ranges::any_of(texts_of(tokenize(sizes)), is_lost)) {
      std::erase_if(lines.used, [](const std::string& one) { return one.starts_with("tune HONE_BLOCK"); });
      sizes = fitted_sizes(kernel, lines);
    }
    use_sizes_in(sizes);
    for (std::string& one : lines.used) {
      if (one.starts_with("launch"))
        one = fmt::format("{}<<<{}>>>({})", one.substr(0, one.find("<<<")), sizes, signature_.call);
      // The search starts from what the program does.
      if (one.starts_with("tune HONE_BLOCK_"))
        one = starting_with(one, launches_[0].sizes.at(3 + (words(one)[1].back() - 'X')));
    }
  }

  SketchedSizes settle_scalars() {
    Strings axes;
    for (SketchedArgument& scalar : signature_.arguments) {
      if (scalar.role != Role::scalar) continue;
      scalar.value =
          contains(used_sizes_, scalar.name) ? "" : text_of(launches_[0].scalars.at(scalar.name), scalar.type);
      if (scalar.is_axis()) axes.push_back(scalar.name);
    }
    SketchedSizes sizes;
    for (const Observation& launch : std::exchange(launches_, {})) {
      Params shape;
      for (const std::string& axis : axes) shape.push_back({axis, macro_text(launch.scalars.at(axis))});
      if (contains(sizes.shapes, shape) || (!scales_ && !launches_.empty())) continue;
      sizes.shapes.push_back(shape);
      launches_.push_back(launch);
    }
    for (const std::string& axis : axes) {
      const Values values = each([&](const Observation& launch) { return std::get<0>(launch.scalars.at(axis)); });
      sizes.axes.push_back(
          {axis, scales_ ? fmt::format("{{ min = {}, max = {} }}", std::min<std::int64_t>(std::ranges::min(values), 1),
                                       2 * std::ranges::max(values))
                         : std::to_string(values[0])});
    }
    if (!scales_)
      draft_.notes.emplace_back(
          "a shape or the launch fits no formula of the arguments, so the task has only the largest launch's sizes");
    return sizes;
  }

  void keep_inputs() {
    for (SketchedArgument& tensor : signature_.arguments) {
      if ((tensor.role != Role::in && tensor.role != Role::inout) || (!tensor.rule.empty() && scales_)) continue;
      // Real numbers serve every size, but whole ones may be indices.
      const std::size_t count = is_floating(parse_type(tensor.type).value()) ? 1 : launches_.size();
      Strings files;
      for (std::size_t i = 0; i < count; ++i) files.push_back(keep_input(tensor, i));
      if (!contains(files, "")) tensor.rule = count == 1 ? files[0] : '[' + join(files) + ']';
    }
  }

 private:
  Values each(const std::function<std::int64_t(const Observation&)>& value) const {
    Values values;
    for (const Observation& launch : launches_) values.push_back(value(launch));
    return values;
  }

  Argument parsed(const SketchedArgument& tensor) const { return parse_argument(to_string(tensor), where_, {}); }

  void use_sizes_in(const std::string& text) {
    for (const std::string& word : texts_of(tokenize(text))) {
      if (launches_[0].scalars.contains(word)) add_once(used_sizes_, word);
    }
  }

  /// The name of an earlier tensor for which every launch passes the same memory, or "". That one takes both roles.
  std::string merge_with_earlier(const SketchedArgument& tensor) {
    for (SketchedArgument& other : signature_.arguments) {
      if (&other == &tensor) break;
      const auto is_same = [&](const Observation& launch) {
        return launch.tensors.contains(other.name) && launch.tensors.contains(tensor.name) &&
               launch.tensors.at(other.name).address == launch.tensors.at(tensor.name).address;
      };
      if (other.type != tensor.type || !std::ranges::all_of(launches_, is_same)) continue;
      if (other.extents != tensor.extents) take_shape_from_memory(other);
      if (other.role != tensor.role) other.role = Role::inout;
      return other.name;
    }
    return "";
  }

  /// Whether the shape that the source showed is known in each launch, and fits into its memory.
  bool shape_holds(const SketchedArgument& sketch) {
    if (contains(sketch.extents, kUnknown)) return false;
    const Argument tensor = parsed(sketch);
    const bool holds = std::ranges::all_of(launches_, [&](const Observation& launch) {
      const auto is_known = [&](const Expression& one) { return one.is_known_in(launch.scalars); };
      return std::ranges::all_of(tensor.extents, is_known) &&
             std::ranges::all_of(tensor.used, is_known, &UsedExtent::count) &&
             byte_count(tensor, launch.scalars) <= static_cast<double>(launch.tensors.at(tensor.name).size);
    });
    if (holds) use_sizes_in(join(sketch.extents));
    return holds;
  }

  void take_shape_from_memory(SketchedArgument& tensor) {
    const int width = size_of(parse_type(tensor.type).value());
    const Values counts = each([&](const Observation& launch) { return launch.tensors.at(tensor.name).size / width; });
    const std::string product = fit_product(launches_, counts_, counts);
    tensor.extents = {product.empty() ? std::to_string(counts[0]) : product};
    scales_ = scales_ && !product.empty();
    use_sizes_in(product);
    const bool is_written = std::ranges::any_of(launches_, [&](const Observation& launch) {
      return launch.tensors.at(tensor.name).unchanged < launch.tensors.at(tensor.name).size;
    });
    // Some of it may never be written, so it is no `out`.
    if (is_written || tensor.role == Role::out) tensor.role = Role::inout;
    for (SketchedArgument& other : signature_.arguments) {
      if (other.rule.find("_range") != std::string::npos) other.rule.clear();
    }
  }

  /// A block's size that is a tuned macro's value is taken to be that macro.
  static Param block_size(std::int64_t value, const KernelLines& lines) {
    for (const std::string& line : lines.used) {
      const Strings parts = words(replace_all(line, ",", " "));
      if (value > 1 && parts[0] == "tune" && parts[3] == std::to_string(value)) return {parts[1], parts[3]};
    }
    return {std::to_string(value), std::to_string(value)};
  }

  std::string fitted_sizes(const Item& kernel, const KernelLines& lines) {
    Strings sizes;
    Strings unused = counts_;
    for (std::size_t i = 0; i < launches_[0].sizes.size(); ++i) {
      const Values values = each([&](const Observation& launch) { return launch.sizes[i]; });
      const bool is_grid = i < 3;
      std::string size =
          is_grid || !are_equal(values) ? fit_product(launches_, unused, values) : block_size(values[0], lines).name;
      // A square tile may have fewer rows of threads than of elements.
      for (const std::size_t block : {i + 3, std::size_t{3}}) {
        if (is_grid && size.empty() && (values[0] > 1 || launches_[0].sizes[i + 3] > 1))
          size = fit_product(launches_, unused, values, block_size(launches_[0].sizes[block], lines));
      }
      // Of sizes that happen to be equal, each dimension more likely has its own.
      std::ranges::stable_partition(unused,
                                    [&](const std::string& name) { return !contains(texts_of(tokenize(size)), name); });
      if (size.empty()) {
        size = std::to_string(values[0]);
        scales_ = scales_ && are_equal(values) && (values[0] == 1 || contains(kernel.body, "gridDim"));
      }
      sizes.push_back(i == 6 && are_equal(values) ? std::to_string(values[0]) : size);
    }
    const auto dimensions = [&](std::size_t first) {
      return sizes[first + 1] == "1" && sizes[first + 2] == "1"
                 ? sizes[first]
                 : fmt::format("dim3({}, {}, {})", sizes[first], sizes[first + 1], sizes[first + 2]);
    };
    return fmt::format("{}, {}{}", dimensions(0), dimensions(3), sizes[6] == "0" ? "" : ", " + sizes[6]);
  }

  /// The rule that names its file, or "" for zeros, which are most likely an output that had been cleared.
  std::string keep_input(const SketchedArgument& sketch, std::size_t place) {
    const Observation& launch = launches_[place];
    const Argument tensor = parsed(sketch);
    std::string bytes(static_cast<std::size_t>(byte_count(tensor, launch.scalars)), '\0');
    std::ifstream(launch.tensors.at(tensor.name).file, std::ios::binary).read(bytes.data(), std::ssize(bytes));
    if (is_floating(tensor.type) && bytes.find_first_not_of('\0') == std::string::npos) return "";
    Strings extents;
    for (const std::int64_t extent : extents_of(tensor, launch.scalars)) extents.push_back(std::to_string(extent));
    const std::string file = fmt::format("inputs/{}_{}.safetensors", tensor.name, place + 1);
    draft_.texts[file] = safetensors_of(sketch, extents, bytes);
    return '"' + file + '"';
  }

  const Location& where_;
  SketchedSignature& signature_;
  Draft& draft_;
  std::vector<Observation> launches_;
  /// The integers that are above zero in every launch, and those that a shape or the launch depends on.
  Strings counts_;
  Strings used_sizes_;
  /// Every shape and the launch follow from the arguments, so that other sizes can be run too.
  bool scales_ = true;
};

}  // namespace

SketchedSizes follow_launches(const std::vector<RecordedLaunch>& launches, const Item& kernel, const Location& where,
                              SketchedSignature& signature, KernelLines& lines, Draft& draft) {
  LaunchFollower follower(launches, where, signature, draft);
  follower.settle_tensors();
  follower.settle_launch(kernel, lines);
  SketchedSizes sizes = follower.settle_scalars();
  follower.keep_inputs();
  return sizes;
}

}  // namespace hone
