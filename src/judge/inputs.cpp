#include "judge/inputs.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/hash.hpp"
#include "judge/convert.hpp"
#include "judge/domain.hpp"
#include "judge/lower.hpp"
#include "task/scalars.hpp"

namespace hone {
namespace {

Fill fill_by_default(const Buffer& input, const Distribution& distribution, std::uint64_t seed) {
  if (is_floating(input.type))
    return {input.elements(), distribution.law, distribution.shift, distribution.scale, seed};
  return {input.elements(), distribution.integers_below > 0 ? Fill::Law::whole_numbers : Fill::Law::any_bits, 0,
          distribution.integers_below, seed};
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
    const Distribution& distribution = smooth_distributions()[rows > 1 ? kBands[band] : 1 + seed % 5];
    device.sweep(fill_by_default(part, distribution, scramble(seed + band)), part.count);
  }
}

/// The levels of ties are multiples of a power of two, so that their sums are exact in any order.
void keep_within(const Domain& domain, Plant& plant) {
  const double width = domain.high - domain.low;
  plant.zero = domain.low <= 0 && 0 < domain.high ? 0 : domain.shift;
  if (domain.law == Fill::Law::whole_numbers) {
    plant.low = domain.low;
    plant.step = width / (Plant::kLevels - 1);
  } else {
    plant.step = width > 0 ? std::exp2(std::floor(std::log2(width / Plant::kLevels))) : 0;
    plant.low = width > 0 ? (std::round((domain.low + width / 2) / plant.step) - 2) * plant.step : domain.low;
  }
  for (const double extra : domain.extras) plant.extras[plant.extra_count++] = extra;
  // Whole rows of padding are as common as whole rows of zeros.
  if (!domain.extras.empty() && plant.seed % 2 == 0) plant.zero = domain.extras[plant.seed / 2 % domain.extras.size()];
}

/// Where intermediates may have as little range as f16, the product of two outliers must still fit.
double largest_outlier(const Task& task, Type type) {
  const bool has_little_range = contains(Strings{"f16", "e4m3", "e5m2"}, task.precision);
  return has_little_range ? 64 : std::min(1e6, format_of(type).largest / 4);
}

}  // namespace

InputDrawer::InputDrawer(TaskRef task) : task_(std::move(task)) {
  for (const InputRule& rule : task_->input_rules) {
    if (rule.stored) files_.emplace(&rule, rule.stored);
  }
}

void InputDrawer::allow_masks(const std::string& input, Masks masks) {
  if (masks != Masks::none) masks_[input] = masks;
}

bool InputDrawer::can_draw(const Distribution& distribution) const {
  return !distribution.is_hard() || !takers_of(distribution.pattern).empty();
}

Strings InputDrawer::takers_of(Pattern pattern) const {
  if (pattern == Pattern::outliers || pattern == Pattern::non_finite) return unbounded_inputs(*task_);
  Strings names;
  for (const Argument& input : task_->arguments) {
    const InputRule* rule = find_named(task_->input_rules, input.name);
    const bool is_drawn = input.is_input() && !is_generated(*task_, input.name) && (rule == nullptr || !rule->stored);
    if (pattern == Pattern::masks ? masks_.contains(input.name) : is_drawn) names.push_back(input.name);
  }
  return names;
}

/// Outliers, masks and NaN go into one input at a time, as in real programs: their products would only overflow.
Pattern InputDrawer::pattern_for(const std::string& input, const Case& set) const {
  const Strings takers = takers_of(set.pattern());
  if (!contains(takers, input)) return Pattern::none;
  const bool goes_to_all = contains(std::array{Pattern::zeros, Pattern::sparse, Pattern::ties}, set.pattern());
  return goes_to_all || takers[scramble(set.seed) % takers.size()] == input ? set.pattern() : Pattern::none;
}

/// Several files of whole numbers may describe one structure, such as a sparse matrix, which varying them would break.
/// They stay as they are, unless nothing else could vary.
bool InputDrawer::is_varied(const InputRule& file) const {
  if (!files_.at(&file).can_vary()) return false;
  if (!files_.at(&file).holds_whole_numbers()) return true;
  Strings whole;
  for (const auto& [rule, input] : files_) {
    if (input.holds_whole_numbers()) add_once(whole, rule->name);
  }
  return whole.size() == 1 || std::ssize(whole) == std::ranges::count_if(task_->arguments, &Argument::is_input);
}

Buffers InputDrawer::draw(const Case& set, DeviceSession& session) const {
  const Scope scope = task_->scope_at(set.shape, set.scalars);
  Buffers inputs;
  for (const Argument& argument : task_->arguments) {
    if (!argument.is_input()) continue;
    const auto count = static_cast<std::uint64_t>(element_count(argument, scope));
    const Buffer& input = inputs.emplace_back(session.private_arena().allocate(argument.name, argument.type, count));
    if (count == 0) continue;
    fill(session.device(), input, set, scope);
    plant(session.device(), input, set, scope);
  }
  return inputs;
}

void InputDrawer::fill(Device& device, const Buffer& input, const Case& set, const Scope& scope) const {
  const std::uint64_t seed = derive_seed(set.seed, input.name);
  const InputRule* rule = rule_at(task_->input_rules, input.name, set.shape);
  if (rule != nullptr && rule->stored) {
    const FileInput& file = files_.at(rule);
    set.varies_files&& is_varied(*rule) ? file.load_varied(device, input, seed) : file.load(device, input);
  } else if (rule != nullptr) {
    const Domain domain = domain_of(*rule, input.type, scope);
    device.sweep(Fill{input.elements(), domain.law, domain.shift, domain.scale, seed}, input.count);
  } else if (set.distribution == &mixture()) {
    fill_mixed(device, input, extents_of(*find_named(task_->arguments, input.name), scope).back(), seed);
  } else {
    device.sweep(fill_by_default(input, *set.distribution, seed), input.count);
  }
}

void InputDrawer::plant(Device& device, const Buffer& input, const Case& set, const Scope& scope) const {
  const auto columns = static_cast<Bits>(extents_of(*find_named(task_->arguments, input.name), scope).back());
  Plant plant{.values = input.elements(),
              .rows = input.count / columns,
              .columns = columns,
              .seed = derive_seed(set.seed, "pattern of " + input.name),
              .pattern = pattern_for(input.name, set),
              .layout_seed = set.seed,
              .step = 1};
  if (const InputRule* rule = rule_at(task_->input_rules, input.name, set.shape)) {
    if (rule->stored) return;
    keep_within(domain_of(*rule, input.type, scope), plant);
  } else if (is_floating(input.type)) {
    // Halves, whole numbers, and the corners of ReLU6 and its kin.
    plant.step = std::array{0.5, 1.0, 1.5, 3.0}[set.seed / 8 % 4];
    plant.low = -2 * plant.step;
    plant.huge = largest_outlier(*task_, input.type);
    const bool takes_lowest = masks_.contains(input.name) && masks_.at(input.name) == Masks::infinity_and_lowest;
    plant.other_mask = takes_lowest ? -format_of(input.type).largest : -infinity();
    // A scalar may be a threshold, which an element can equal.
    for (const std::string& scalar : plant.pattern == Pattern::ties ? free_scalars(*task_) : Strings()) {
      const double value = to_real(scope.at(scalar));
      if (plant.extra_count < Plant::kMostExtras && std::abs(value) < plant.huge)
        plant.extras[plant.extra_count++] = value;
    }
  }
  if (plant.pattern != Pattern::none || plant.extra_count > 0) device.sweep(plant, input.count);
}

Strings InputDrawer::not_drawn() const {
  Strings ruled;
  Strings generated;
  Strings stored;
  Strings unvaried;
  Strings unmasked;
  for (const Argument& input : task_->arguments) {
    if (!input.is_input()) continue;
    const InputRule* rule = find_named(task_->input_rules, input.name);
    const std::string name = "'" + input.name + "'";
    if (is_generated(*task_, input.name)) {
      generated.push_back(name);
    } else if (rule != nullptr) {
      (!rule->stored ? ruled : is_varied(*rule) ? stored : unvaried).push_back(name);
    } else if (is_floating(input.type) && !masks_.contains(input.name)) {
      unmasked.push_back(name);
    }
  }
  Strings phrases;
  const auto add = [&](const Strings& names, const char* phrase) {
    if (!names.empty()) phrases.push_back(fmt::format(fmt::runtime(phrase), join(names)));
  };
  add(ruled, "values of {} outside the task's [inputs]");
  add(generated, "values of {} that `generate` does not make");
  add(stored, "values of {} unlike those in the task's files");
  add(unvaried, "values of {} other than those in the task's files");
  add(unmasked, "masks in {}, which the task does not take as masks");
  return phrases;
}

void amend_inputs(const Task& task, Trusted& generate, const Case& set, DeviceSession& judged, double timeout_s) {
  DeviceSession& session = generate.session();
  Buffers wanted = set.inputs;
  std::erase_if(wanted, [&](const Buffer& input) { return !task.generate.value().mentions(input.name); });
  const Buffers local = moved(wanted, judged, session);
  Buffers wide;
  for (const Buffer& input : local)
    convert(session.device(), input, wide.emplace_back(widened(session, input, input.name, Role::inout)));
  wide.push_back(session.trusted_arena().allocate(kSeedBuffer, Role::in, Type::u64, 1));
  session.device().upload(wide.back().data(), &set.seed, sizeof set.seed);
  generate.run(set.shape, set.scalars, wide, timeout_s);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (!is_generated(task, wanted[i].name)) continue;
    convert(session.device(), wide[i], local[i]);
    if (&session != &judged) transfer(session.device(), local[i], judged.device(), wanted[i]);
  }
}

}  // namespace hone
