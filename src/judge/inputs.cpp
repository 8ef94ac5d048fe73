#include "judge/inputs.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/hash.hpp"
#include "judge/lower.hpp"

namespace hone {
namespace {

using Law = Fill::Law;

Fill fill_by_default(const Buffer& input, const Distribution& distribution) {
  if (is_floating(input.type)) return {input.elements(), distribution.law, distribution.shift, distribution.scale};
  return {input.elements(), distribution.integers_below > 0 ? Law::whole_numbers : Law::any_bits, 0,
          distribution.integers_below};
}

Fill fill_by_rule(const Buffer& input, const InputRule& rule, const Scope& scope) {
  const bool is_index = rule.kind == InputRule::Kind::index;
  const double first = is_index ? 0 : rule.parameters[0].real(scope);
  const double second =
      is_index ? static_cast<double>(rule.parameters[0].integer(scope)) - 1 : rule.parameters[1].real(scope);
  if (rule.kind == InputRule::Kind::normal) return {input.elements(), Law::normal, first, second};
  const auto holds = [&](double value) {
    return is_floating(input.type) || decode(input.type, encode(input.type, value)) == std::round(value);
  };
  if (second < first || !holds(first) || !holds(second)) {
    throw BadInput(rule.where, "'{}' cannot be drawn from {} to {} as {}; correct the rule or the type", input.name,
                   first, second, to_string(input.type));
  }
  if (is_floating(input.type) && !is_index) return {input.elements(), Law::uniform, first, second - first};
  return {input.elements(), Law::whole_numbers, first, second - first + 1};
}

/// One offset gets the most rows, so that a sum over all of them does not cancel, which would punish long sums more
/// than the tolerance foresees. A tensor of one row gets a harsh distribution at random.
void fill_mixed(Device& device, const Buffer& input, std::uint64_t row_length, std::uint64_t seed) {
  constexpr std::array<std::size_t, 8> kBands = {0, 4, 1, 4, 2, 5, 3, 4};
  const std::uint64_t rows = input.count / row_length;
  for (std::size_t band = 0; band < kBands.size(); ++band) {
    const std::uint64_t begin = rows * band / kBands.size() * row_length;
    Buffer part = input;
    part.offset += begin * size_of(input.type);
    part.count = rows * (band + 1) / kBands.size() * row_length - begin;
    Fill fill = fill_by_default(part, distributions()[rows > 1 ? kBands[band] : 1 + seed % 5]);
    fill.seed = scramble(seed + band);
    device.sweep(fill, part.count);
  }
}

/// At sizes other than the file's, its values repeat.
void fill_from_file(Device& device, const Buffer& input, const std::string& bytes) {
  std::size_t done = std::min(bytes.size(), input.size());
  device.upload(input.data(), bytes.data(), done);
  for (; done < input.size(); done *= 2)
    device.copy(input.data() + done, input.data(), std::min(done, input.size() - done));
}

}  // namespace

const std::vector<Distribution>& distributions() {
  static const std::vector<Distribution> all = {
      {"normal", Law::normal, 0, 1, 0},         {"uniform(0, 1)", Law::uniform, 0, 1, 8},
      {"normal * 30", Law::normal, 0, 30, 0},   {"normal * 0.001", Law::normal, 0, 0.001, 2},
      {"normal + 100", Law::normal, 100, 1, 0}, {"normal - 100", Law::normal, -100, 1, 0}};
  return all;
}

const Distribution& mixture() {
  static const Distribution mixed{.name = "mixed"};
  return mixed;
}

Buffers draw_inputs(const Task& task, const Shape& shape, const Distribution& distribution, std::uint64_t seed,
                    Site& site) {
  Device& device = site.device();
  const Scope scope = task.scope_at(shape);
  Buffers inputs;
  for (const Argument& argument : task.arguments) {
    if (!argument.is_input()) continue;
    const auto count = static_cast<std::uint64_t>(element_count(argument, scope));
    const Buffer& input = inputs.emplace_back(site.private_arena().allocate(argument.name, argument.type, count));
    const InputRule* rule = rule_at(task.input_rules, input.name, shape);
    if (rule != nullptr && rule->stored) {
      fill_from_file(device, input, rule->stored->bytes);
      continue;
    }
    if (rule == nullptr && &distribution == &mixture()) {
      fill_mixed(device, input, extents_of(argument, scope).back(), derive_seed(seed, input.name));
      continue;
    }
    Fill fill = rule != nullptr ? fill_by_rule(input, *rule, scope) : fill_by_default(input, distribution);
    fill.seed = derive_seed(seed, input.name);
    device.sweep(fill, count);
  }
  return inputs;
}

void amend_inputs(Trusted& generate, const Shape& shape, const Buffers& inputs, std::uint64_t seed, double timeout_s) {
  Site& site = generate.site();
  Buffers wide;
  for (const Buffer& input : inputs)
    convert(site.device(), input, wide.emplace_back(widened(site, input, input.name, Role::inout)));
  wide.push_back(site.trusted_arena().allocate(kSeedBuffer, Role::in, Type::u64, 1));
  site.device().upload(wide.back().data(), &seed, sizeof seed);
  generate.run(shape, wide, timeout_s);
  for (std::size_t i = 0; i < inputs.size(); ++i) convert(site.device(), wide[i], inputs[i]);
}

bool may_negate(const Task& task, const std::string& input) {
  if (task.generate && task.generate->mentions(input)) return false;
  return std::ranges::all_of(task.input_rules, [&](const InputRule& rule) {
    return rule.name != input || (rule.kind == InputRule::Kind::normal && rule.parameters[0].text() == "0");
  });
}

void convert(Device& device, const Buffer& from, const Buffer& to) {
  if (from.type == to.type) return device.copy(to.data(), from.data(), from.size());
  device.sweep(Convert{from.elements(), to.elements()}, from.count);
}

Buffer widened(Site& site, const Buffer& like, const std::string& name, Role role) {
  return site.trusted_arena().allocate(name, role, is_floating(like.type) ? Type::f64 : like.type, like.count);
}

Buffer moved(const Buffer& buffer, Site& from, Site& to) {
  if (&from == &to || !buffer.block) return buffer;
  Buffer copy = to.private_arena().allocate(buffer.name, buffer.type, buffer.count);
  transfer(from.device(), buffer, to.device(), copy);
  return copy;
}

}  // namespace hone
