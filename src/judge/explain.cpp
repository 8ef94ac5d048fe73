#include "judge/explain.hpp"

#include <cmath>

namespace hone {
namespace {

/// "only the last 3 columns", or "" if the range is everything.
std::string describe_range(std::uint64_t first, std::uint64_t last, std::uint64_t count, const std::string& noun) {
  const std::uint64_t length = last - first + 1;
  const std::string some = length == 1 ? noun : count_of(length, noun);
  if (length == count) return "";
  if (last + 1 == count) return "only the last " + some;
  if (first == 0) return "only the first " + some;
  return length == 1 ? fmt::format("only {} {}", noun, first) : fmt::format("only {}s {} to {}", noun, first, last);
}

std::string describe_places(const Tally& tally, const std::vector<std::int64_t>& extents, std::uint64_t count) {
  // Errors scattered over a wide range have no place worth naming.
  const auto is_compact = [&](std::uint64_t span) { return 2 * span <= count || 2 * tally.count >= span; };
  if (extents.size() == 1)
    return is_compact(tally.last - tally.first + 1) ? describe_range(tally.first, tally.last, count, "element") : "";
  const auto columns = static_cast<std::uint64_t>(extents.back());
  const std::uint64_t rows = count / columns;
  const std::uint64_t first_row = tally.first / columns;
  const std::uint64_t last_row = tally.last / columns;
  if (!is_compact((last_row - first_row + 1) * (tally.last_column - tally.first_column + 1))) return "";
  Strings places = {describe_range(first_row, last_row, rows, "row"),
                    describe_range(tally.first_column, tally.last_column, columns, "column")};
  std::erase(places, "");
  return join(places, " and ");
}

std::string describe_errors(const Tally& tally, Type type) {
  if (tally.unwritten == tally.count) return "never written";
  if (tally.unwritten > 0) return fmt::format("{} never written", tally.unwritten);
  if (tally.not_finite > 0)
    return tally.not_finite == tally.count ? "not finite" : fmt::format("{} not finite", tally.not_finite);
  if (!is_floating(type) || tally.squares == 0) return "";
  const double relative = std::sqrt(tally.error_squares / tally.squares);
  if (relative > 0x1p-6 || relative < 0x1p-15) return "";
  return relative > 0x1p-10 ? "errors the size of bf16 rounding" : "errors the size of f16 or tf32 rounding";
}

}  // namespace

std::vector<std::int64_t> unflatten(std::uint64_t index, const std::vector<std::int64_t>& extents) {
  std::vector<std::int64_t> indices(extents.size());
  for (std::size_t i = extents.size(); i-- > 0; index /= extents[i])
    indices[i] = static_cast<std::int64_t>(index % extents[i]);
  return indices;
}

std::string explain_mismatch(const Mismatch& first, const Tally& tally, const std::vector<std::int64_t>& extents,
                             Type type) {
  Strings index;
  for (const std::int64_t i : first.index) index.push_back(std::to_string(i));
  const int digits = !is_floating(type) || type == Type::f64 ? 17 : type == Type::f32 ? 8 : 5;
  Strings parts = {fmt::format("{} of {} wrong", first.wrong_count, first.element_count),
                   describe_places(tally, extents, first.element_count), describe_errors(tally, type)};
  std::erase(parts, "");
  return fmt::format("{}[{}] is {:.{}g} but should be {:.{}g}{} ({})", first.output, join(index), first.got, digits,
                     first.expected, digits,
                     is_floating(type) && is_finite(first.expected) ? fmt::format(" ± {:.2g}", first.allowed) : "",
                     join(parts));
}

}  // namespace hone
