#include "source/diff.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

namespace hone {
namespace {

using LineSpan = std::span<const std::string>;

Strings lines_in(const std::string& text) {
  Strings lines = split(text, '\n');
  if (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

Strings lines_with_ends(const std::string& text) {
  Strings lines = lines_in(text);
  for (std::string& line : lines) line += &line != &lines.back() || text.ends_with('\n') ? "\n" : "";
  return lines;
}

/// As git writes a name that has special characters.
std::string quoted_path(const std::string& path) {
  if (path.find_first_of(" \t\n\"\\") == std::string::npos) return path;
  return '"' + replace_all(replace_all(replace_all(path, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n") + '"';
}

void add_lines(std::vector<DiffLine>& diff, DiffLine::Kind kind, LineSpan lines) {
  for (const std::string& line : lines) diff.push_back({kind, line});
}

/// By the longest common subsequence.
void add_differences(std::vector<DiffLine>& diff, LineSpan before, LineSpan after) {
  constexpr std::size_t kMostCells = 4'000'000;
  std::size_t i = 0;
  std::size_t j = 0;
  if (before.size() * after.size() <= kMostCells) {
    std::vector common(before.size() + 1, std::vector<int>(after.size() + 1));
    for (std::size_t a = before.size(); a-- > 0;) {
      for (std::size_t b = after.size(); b-- > 0;)
        common[a][b] = before[a] == after[b] ? common[a + 1][b + 1] + 1 : std::max(common[a + 1][b], common[a][b + 1]);
    }
    while (i < before.size() && j < after.size()) {
      if (before[i] == after[j]) {
        diff.push_back({DiffLine::Kind::kept, after[j++]});
        ++i;
      } else if (common[i + 1][j] >= common[i][j + 1]) {
        diff.push_back({DiffLine::Kind::removed, before[i++]});
      } else {
        diff.push_back({DiffLine::Kind::added, after[j++]});
      }
    }
  }
  add_lines(diff, DiffLine::Kind::removed, before.subspan(i));
  add_lines(diff, DiffLine::Kind::added, after.subspan(j));
}

std::vector<DiffLine> with_gaps(const std::vector<DiffLine>& whole) {
  constexpr std::ptrdiff_t kContext = 3;
  const auto is_change = [](const DiffLine& line) { return line.kind != DiffLine::Kind::kept; };
  std::vector<DiffLine> shown;
  for (std::ptrdiff_t i = 0; i < std::ssize(whole); ++i) {
    if (std::any_of(whole.begin() + std::max<std::ptrdiff_t>(i - kContext, 0),
                    whole.begin() + std::min(i + kContext + 1, std::ssize(whole)), is_change)) {
      shown.push_back(whole[i]);
    } else if (shown.empty() || shown.back().kind != DiffLine::Kind::gap) {
      shown.push_back({DiffLine::Kind::gap});
    }
  }
  return shown;
}

}  // namespace

std::vector<DiffLine> align_lines(const Strings& before, const Strings& after) {
  const std::size_t head = std::ranges::mismatch(before, after).in1 - before.begin();
  const LineSpan old_rest = LineSpan(before).subspan(head);
  const LineSpan new_rest = LineSpan(after).subspan(head);
  const std::size_t tail =
      std::mismatch(old_rest.rbegin(), old_rest.rend(), new_rest.rbegin(), new_rest.rend()).first - old_rest.rbegin();
  std::vector<DiffLine> whole;
  add_lines(whole, DiffLine::Kind::kept, LineSpan(before).first(head));
  add_differences(whole, old_rest.first(old_rest.size() - tail), new_rest.first(new_rest.size() - tail));
  add_lines(whole, DiffLine::Kind::kept, old_rest.last(tail));
  return whole;
}

std::vector<DiffLine> diff_lines(const std::string& before, const std::string& after) {
  return with_gaps(align_lines(lines_in(before), lines_in(after)));
}

std::string unified_diff(const std::string& path, const std::string& before, const std::string& after) {
  constexpr std::size_t kContext = 3;
  const std::vector<DiffLine> lines = align_lines(lines_with_ends(before), lines_with_ends(after));
  const auto changes_within = [&](std::size_t from, std::size_t count) {
    const auto part = std::span(lines).subspan(from, std::min(count, lines.size() - from));
    return std::ranges::any_of(part, [](const DiffLine& line) { return line.kind != DiffLine::Kind::kept; });
  };
  std::string text;
  std::array<int, 2> numbers = {1, 1};
  for (std::size_t i = 0; i < lines.size();) {
    const std::array<int, 2> first = numbers;
    const bool is_shown = changes_within(i, kContext + 1);
    std::string hunk;
    do {
      const auto& [kind, line] = lines[i++];
      hunk += (kind == DiffLine::Kind::kept ? ' ' : kind == DiffLine::Kind::added ? '+' : '-') + line;
      if (!line.ends_with('\n')) hunk += "\n\\ No newline at end of file\n";
      numbers[0] += kind != DiffLine::Kind::added ? 1 : 0;
      numbers[1] += kind != DiffLine::Kind::removed ? 1 : 0;
    } while (is_shown && i < lines.size() &&
             changes_within(i - std::min(i, kContext), std::min(i, kContext) + kContext + 1));
    if (is_shown)
      text += fmt::format("@@ -{},{} +{},{} @@\n{}", first[0], numbers[0] - first[0], first[1], numbers[1] - first[1],
                          hunk);
  }
  if (text.empty()) return "";
  return fmt::format("diff --git {0} {1}\n--- {0}\n+++ {1}\n{2}", quoted_path("a/" + path), quoted_path("b/" + path),
                     text);
}

}  // namespace hone
