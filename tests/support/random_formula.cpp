#include "support/random_formula.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace hone {
namespace {

/// Index `a` runs over the axis `na`, and so on. A tensor's `indices` are those of its dimensions, as in "ab".
struct RandomTensor {
  std::string name;
  std::string indices;
};

Strings each_of(const std::string& indices, const std::string& pattern) {
  Strings texts;
  for (const char index : indices) texts.push_back(replace_all(pattern, "@", std::string(1, index)));
  return texts;
}

std::string with_subscripts(const std::string& name, const Strings& subscripts) {
  return subscripts.empty() ? name : fmt::format("{}[{}]", name, join(subscripts));
}

class FormulaDrawer {
 public:
  explicit FormulaDrawer(std::uint64_t seed) : random_(seed) {}

  RandomTask draw() {
    for (std::uint64_t lines = 1 + random_.below(3); lines > 0; --lines) add_line();
    Strings arguments = {add_output("y", tensors_.back())};
    if (one_in(3)) arguments.push_back(add_output("other", random_.pick(tensors_)));
    const std::string type = random_.pick(Strings{"f32", "f32", "bf16", "f16"});
    for (std::size_t i = 0; i < kInputs; ++i)
      arguments.push_back(declaration("in " + (i == 3 ? "f32" : type), tensors_[i]));
    append(arguments, {"\"in i32 labels[na]\"", "\"f32 gain = 0.75\""});
    const std::int64_t step = random_.pick(std::vector<std::int64_t>{1, 1, 8});
    std::string toml = fmt::format(
        "formula = \"formula.txt\"\nargs = [{}]\n[axes]\nna = {{ min = 1, max = 300 }}\n"
        "nb = {{ min = {}, max = 70000, step = {} }}\nnc = {}\n[inputs]\nlabels = \"index(nb)\"\n",
        join(arguments), step, step, one_in(2) ? "3" : "{ min = 1, max = 9 }");
    // The first decides the schedules.
    std::vector<std::pair<int, int>> shapes = {{37, 48}, {5, 2056}, {130, 7}, {1, 1}, {2, 5003}, {66, 264}};
    random_.shuffle(shapes);
    for (const auto& [rows, columns] : shapes)
      toml += fmt::format("[[shapes]]\nna = {}\nnb = {}\nnc = 3\n", rows, (columns + step - 1) / step * step);
    return {toml, formula_};
  }

 private:
  static constexpr std::size_t kInputs = 4;

  bool one_in(std::uint64_t count) { return random_.below(count) == 0; }

  static std::string declaration(const std::string& start, const RandomTensor& tensor) {
    return fmt::format("\"{} {}[{}]\"", start, tensor.name,
                       tensor.indices.empty() ? "1" : join(each_of(tensor.indices, "n@")));
  }

  std::string add_output(const std::string& name, const RandomTensor& source) {
    std::vector<char> order(source.indices.begin(), source.indices.end());
    if (one_in(4)) random_.shuffle(order);
    const RandomTensor output{name, {order.begin(), order.end()}};
    const std::string value = with_subscripts(source.name, each_of(source.indices, "@"));
    const bool adds = one_in(8);
    const std::string left = with_subscripts(name, each_of(output.indices, "@"));
    formula_ += fmt::format("{} = {}{}\n", left, adds ? left + " + " : "", value);
    return declaration(adds ? "inout f32" : one_in(4) && source.name != "place" ? "out bf16" : "out f32", output);
  }

  std::string element(const RandomTensor& tensor, const std::string& indices) {
    Strings subscripts = each_of(tensor.indices, "@");
    if (subscripts.empty() || !one_in(4)) return with_subscripts(tensor.name, subscripts);
    std::string& moved = subscripts[random_.below(subscripts.size())];
    const std::string index = moved;
    const auto as = [&](const std::string& pattern) {
      moved = replace_all(pattern, "@", index);
      return with_subscripts(tensor.name, subscripts);
    };
    if (index == "b" && contains(indices, 'a') && one_in(4)) return as("labels[a]");
    if (one_in(4)) return fmt::format("({} >= 2 ? {} : 0.5)", index, as("@ - 2"));
    if (one_in(5)) return fmt::format("(2 * {0} < n{0} ? {1} : 0.5)", index, as("2 * @"));
    if (!one_in(3)) return as(random_.pick(Strings{"n@ - 1 - @", "@ / 2", "min(@ + 1, n@ - 1)", "(@ + 3) % n@"}));
    const std::string first = as("@ + n@ / 2");
    return fmt::format("({0} < n{0} - n{0} / 2 ? {1} : -{2})", index, first, as("@ - (n@ - n@ / 2)"));
  }

  /// The latest tensor that has exactly these indices, or one that has some of them.
  std::string operand(const std::string& indices, bool has_all) {
    std::vector<RandomTensor> fitting;
    for (const RandomTensor& tensor : tensors_) {
      const bool fits = std::ranges::all_of(tensor.indices, [&](char index) { return contains(indices, index); });
      if (fits && tensor.name != "place" && (!has_all || tensor.indices.size() == indices.size()))
        fitting.push_back(tensor);
    }
    return fitting.empty() ? "gain" : element(one_in(3) ? random_.pick(fitting) : fitting.back(), indices);
  }

  std::string value(const std::string& indices) {
    const std::string pattern =
        random_.pick(Strings{"X", "X", "X * Y", "X + gain * Y", "max(X, Y)", "tanh(X) - Y", "relu(X)",
                             "X / (1 + abs(Y))", "gelu(X)", "softplus(X)", "sigmoid(X) * Y"});
    const std::string first = operand(indices, true);
    return replace_all(replace_all(pattern, "X", first), "Y", operand(indices, false));
  }

  void assign(const std::string& indices, const std::string& text, const std::string& name = "") {
    tensors_.push_back({name.empty() ? fmt::format("t{}", tensors_.size()) : name, indices});
    formula_ += fmt::format("{} = {}\n", with_subscripts(tensors_.back().name, each_of(indices, "@ < n@")), text);
  }

  /// A line of its own for a value, and its element.
  std::string named(const std::string& indices, const std::string& text) {
    assign(indices, text);
    return with_subscripts(tensors_.back().name, each_of(indices, "@"));
  }

  void add_line() {
    const std::string& latest = tensors_.back().indices;
    const std::string indices = tensors_.size() > kInputs && !latest.empty() && !one_in(4)
                                    ? latest
                                    : random_.pick(Strings{"ab", "ab", "cab", "ba"});
    std::string kept;
    std::string reduced;
    const char along = indices[random_.below(indices.size())];
    for (const char index : indices) (index == along || one_in(4) ? reduced : kept) += index;
    const std::string bounds = join(each_of(reduced, "@ < n@"));
    const std::string own = named(indices, value(indices));
    const auto at = [&](const std::string& place) {
      Strings subscripts = each_of(indices, "@");
      subscripts[indices.find(along)] = place;
      return with_subscripts(own.substr(0, own.find('[')), subscripts);
    };
    switch (random_.below(8)) {
      case 0:
        return assign(kept, fmt::format("{}({}: {})", random_.pick(Strings{"sum", "max", "min", "mean"}), bounds, own));
      case 1: {
        const std::string mean = named(kept, fmt::format("mean({}: {})", bounds, own));
        return assign(indices, fmt::format("({} - {}) * rsqrt({} + 0.1)", own, mean,
                                           named(kept, fmt::format("mean({}: square({} - {}))", bounds, own, mean))));
      }
      case 2: {
        const std::string weight =
            named(indices, fmt::format("exp({} - {})", own, named(kept, fmt::format("max({}: {})", bounds, own))));
        return assign(indices, fmt::format("{} / {}", weight, named(kept, fmt::format("sum({}: {})", bounds, weight))));
      }
      case 3:
        return assign(indices, fmt::format("{0}(k < 3: {1} + k >= 1 && {1} + k <= n{1} ? {2} : 0)",
                                           one_in(2) ? "sum" : "max", along, at(fmt::format("{} + k - 1", along))));
      case 4:
        return assign(indices,
                      fmt::format("sum(k {} {}: {})", random_.pick(Strings{"<=", "<", ">=", ">"}), along, at("k")));
      case 5:
        // Behind GELU's flat minimum, the judge would take hundreds of further runs of the reference.
        if (find_named(tensors_, "place") != nullptr || formula_.find("gelu") != std::string::npos) return;
        return assign(kept, fmt::format("{}({}: {})", one_in(2) ? "argmax" : "argmin", bounds, operand(indices, true)),
                      "place");
      case 6: {
        const std::string total = named(kept, fmt::format("mean({}: square({}))", bounds, own));
        if (kept.empty()) return;
        return assign(reduced, fmt::format("sum({}: {} * rsqrt({} + 1))", join(each_of(kept, "@ < n@")), own, total));
      }
      default:
        if (contains(indices, 'c')) return;
        return assign("c" + replace_all(indices, std::string(1, along), ""),
                      fmt::format("mean({0} < n{0}: {1} * u[c, {2}])", along, own, along == 'a' ? "a, 0" : "0, b"));
    }
  }

  Random random_;
  std::vector<RandomTensor> tensors_ = {{"x", "ab"}, {"z", "ba"}, {"u", "cab"}, {"w", "b"}};
  std::string formula_;
};

}  // namespace

RandomTask random_task(std::uint64_t seed) { return FormulaDrawer(seed).draw(); }

std::optional<Params> random_params(const Kernel& kernel, Random& random) {
  Params params;
  for (const Tunable& tunable : kernel.tunables) params.push_back({tunable.name, random.pick(tunable.values)});
  return unmet_requirement(kernel.requirements, with_params({}, kernel, params)) == nullptr ? std::optional(params)
                                                                                            : std::nullopt;
}

}  // namespace hone
