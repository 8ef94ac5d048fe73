#include "judge/explain.hpp"

#include <cmath>
#include <functional>
#include <numeric>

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
  // The index of a lone wrong element says all, unless it is a tail's.
  if (tally.count == 1) {
    const bool is_tail = extents.back() > 1 && tally.last_column + 1 == static_cast<std::uint64_t>(extents.back());
    return !is_tail ? "" : extents.size() == 1 ? "only the last element" : "only the last column";
  }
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

std::string describe_errors(const Tally& tally) {
  // Poison is so large, or NaN, that adding to it leaves it as it was.
  if (tally.unwritten == tally.count) return "never written, or only added to";
  if (tally.unwritten > 0) return fmt::format("{} never written", tally.unwritten);
  if (tally.not_finite == 0) return "";
  return tally.not_finite == tally.count ? "not finite" : fmt::format("{} not finite", tally.not_finite);
}

std::string describe_value(double value, Type type) {
  const int digits = !is_floating(type) || type == Type::f64 ? 17 : type == Type::f32 ? 8 : 5;
  return std::isnan(value) ? "nan" : fmt::format("{:.{}g}", value, digits);
}

}  // namespace

std::vector<std::int64_t> unflatten(std::uint64_t index, const std::vector<std::int64_t>& extents) {
  std::vector<std::int64_t> indices(extents.size());
  for (std::size_t i = extents.size(); i-- > 0; index /= extents[i])
    indices[i] = static_cast<std::int64_t>(index % extents[i]);
  return indices;
}

std::string explain_mismatch(const Mismatch& first, const Tally& tally, const std::vector<std::int64_t>& extents,
                             Type type, const std::string& source) {
  Strings index;
  for (const std::int64_t i : first.index) index.push_back(std::to_string(i));
  const std::string places =
      describe_places(tally, extents, std::accumulate(extents.begin(), extents.end(), Bits{1}, std::multiplies()));
  Strings parts = {
      fmt::format("{} of {} {}", first.wrong_count, first.element_count, source.empty() ? "wrong" : "differ"), places,
      describe_errors(tally)};
  std::erase(parts, "");
  const std::string margin =
      is_floating(type) && is_finite(first.expected) ? fmt::format(" ± {:.2g}", first.allowed) : "";
  const std::string got = fmt::format("{}[{}] is {}", first.output, join(index), describe_value(first.got, type));
  const std::string expected = fmt::format("{}{} ({})", describe_value(first.expected, type), margin, join(parts));
  if (source.empty()) return fmt::format("{} but should be {}", got, expected);
  return fmt::format("it differs from {0}: {1} where {0} gives {2}", source, got, expected);
}

std::string describe_inputs(const Case& set) {
  Strings scalars;
  for (const auto& [name, value] : set.scalars) scalars.push_back(fmt::format("{}={:.6g}", name, to_real(value)));
  return fmt::format("{}on {} inputs{}{}", set.shape.empty() ? "" : "at " + to_string(set.shape) + " ",
                     set.distribution->name, scalars.empty() ? "" : " with ", join(scalars));
}

std::string describe_rounding(const Tally& tally, std::uint64_t element_count) {
  if (element_count < kFewestForRounding || tally.count < 4 || tally.not_finite + tally.unwritten > 0) return "";
  const double relative = std::sqrt(tally.error_squares / tally.squares);
  const bool has_outlier = 2 * tally.peak > std::sqrt(tally.squares / static_cast<double>(element_count));
  if (has_outlier || relative > 0x1p-6 || relative < 0x1p-15) return "";
  return relative > 0x1p-10 ? "errors the size of bf16 rounding" : "errors the size of f16 or tf32 rounding";
}

}  // namespace hone
