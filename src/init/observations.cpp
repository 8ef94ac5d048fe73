#include "init/observations.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace hone {
namespace {

Number number_in(const std::uint8_t* bytes, Type type) {
  Bits bits = 0;
  std::memcpy(&bits, bytes, size_of(type));
  if (is_floating(type)) return decode(type, bits);
  return size_of(type) == 8 ? static_cast<std::int64_t>(bits) : static_cast<std::int64_t>(decode(type, bits));
}

void bound_by_neighbours(Observation& launch) {
  for (auto& [name, tensor] : launch.tensors) {
    for (const auto& other : launch.tensors) {
      if (other.second.address > tensor.address)
        tensor.size = std::min(tensor.size, other.second.address - tensor.address);
    }
  }
}

/// The lists of up to three sizes, the shortest first.
std::vector<Strings> products_of(const Strings& sizes) {
  std::vector<Strings> products = {{}};
  for (std::size_t i = 0; i < products.size() && products[i].size() < 3; ++i) {
    for (auto size = products[i].empty() ? sizes.begin() : std::ranges::find(sizes, products[i].back());
         size != sizes.end(); ++size) {
      products.push_back(products[i]);
      products.back().push_back(*size);
    }
  }
  products.erase(products.begin());
  // Sizes that happen to be equal are more likely a product of each than a power of one.
  std::ranges::stable_partition(products,
                                [](const Strings& one) { return std::ranges::adjacent_find(one) == one.end(); });
  return products;
}

}  // namespace

Item as_launched(Item kernel, const std::string& symbol) {
  const std::size_t list = symbol.rfind('(');
  if (list == std::string::npos) return kernel;
  const Strings types = split(symbol.substr(list + 1, symbol.size() - list - 2), ',');
  for (std::size_t i = 0; i < types.size() && types.size() == kernel.parameters.size(); ++i) {
    if (kernel.parameters[i].extents.empty()) kernel.parameters[i].type = texts_of(tokenize(types[i]));
  }
  const std::size_t open = symbol.find(kernel.name + '<');
  if (open == std::string::npos) return kernel;
  const Strings given =
      texts_of(tokenize(symbol.substr(open + kernel.name.size() + 1, list - open - kernel.name.size() - 2)));
  const std::vector<Words> arguments = split_outside_brackets(given, ",", true);
  for (std::size_t i = 0; i < std::min(arguments.size(), kernel.template_parameters.size()); ++i)
    kernel.template_parameters[i].default_value = join({arguments[i].begin(), arguments[i].end()}, " ");
  return kernel;
}

Observation observe(const SketchedSignature& signature, const RecordedLaunch& launch, const Location& where) {
  const auto mismatch = [&] {
    return BadInput(where,
                    "the program's {} takes other parameters; give the -I and -D flags of its build, and use a driver "
                    "for CUDA 12.4 or later",
                    printable(launch.symbol));
  };
  Observation seen{launch.sizes};
  auto argument = signature.arguments.begin();
  const Strings call = texts_of(tokenize(replace_all(replace_all(signature.call, "{", "("), "}", ")")));
  const std::vector<Words> parameters = split_outside_brackets(call, ",");
  if (parameters.size() != launch.parameters.size()) throw mismatch();
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    std::size_t place = 0;
    for (; argument != signature.arguments.end() && contains(parameters[i], argument->name); ++argument) {
      const Type type = argument->role == Role::scalar ? parse_type(argument->type).value() : Type::u64;
      place = (place + size_of(type) - 1) / size_of(type) * size_of(type);
      if (place + size_of(type) > launch.parameters[i].size()) throw mismatch();
      if (argument->role == Role::scalar) seen.scalars[argument->name] = number_in(&launch.parameters[i][place], type);
      for (const RecordedMemory& memory : launch.memory) {
        if (argument->role != Role::scalar && memory.parameter == i && memory.place == place)
          seen.tensors[argument->name] = memory;
      }
      place += size_of(type);
    }
    const std::size_t padding = parameters[i].size() > 1 ? 15 : 0;
    if (place + padding < launch.parameters[i].size()) throw mismatch();
  }
  bound_by_neighbours(seen);
  return seen;
}

std::string fit_product(const std::vector<Observation>& launches, const Strings& sizes,
                        const std::vector<std::int64_t>& values, const Param& divisor) {
  constexpr int kLargestFactor = 4;
  for (int factor = 1; factor <= (divisor.name.empty() ? kLargestFactor : 1); ++factor) {
    for (const Strings& product : products_of(sizes)) {
      const std::string text = (factor > 1 ? fmt::format("{} * ", factor) : "") + join(product, " * ");
      const Expression expression = Expression::parse(text, {});
      const auto fits = [&](const Observation& launch, std::int64_t value) {
        return std::ceil(expression.real(launch.scalars) / (divisor.name.empty() ? 1 : std::stod(divisor.value))) ==
               static_cast<double>(value);
      };
      if (std::ranges::equal(launches, values, fits))
        return divisor.name.empty() ? text : fmt::format("cdiv({}, {})", text, divisor.name);
    }
  }
  return "";
}

}  // namespace hone
