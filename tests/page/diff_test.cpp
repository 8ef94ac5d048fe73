#include "source/diff.hpp"

#include <gmock/gmock.h>

#include <random>

#include "base/text.hpp"

namespace hone {
namespace {

/// As `diff -u` would begin each line, with `@` for a gap.
Strings marked_diff(const Strings& before, const Strings& after) {
  Strings marked;
  for (const DiffLine& line : diff_lines(join(before, "\n"), join(after, "\n")))
    marked.push_back(" +-@"[static_cast<int>(line.kind)] + line.text);
  return marked;
}

Strings side_of(const Strings& marked, char own) {
  Strings lines;
  for (const std::string& line : marked) {
    if (line[0] == ' ' || line[0] == own) lines.push_back(line.substr(1));
  }
  return lines;
}

TEST(Diff, ShowsThreeLinesAroundAChange) {
  EXPECT_EQ(marked_diff(words("a b c d e f g h i j"), words("a b c d e X g h i j")),
            Strings({"@", " c", " d", " e", "-f", "+X", " g", " h", " i", "@"}));
}

TEST(Diff, KeepsAllThatAMoveLeavesInOrder) {
  EXPECT_EQ(marked_diff(words("m a b c"), words("a b c m")), Strings({"-m", " a", " b", " c", "+m"}));
}

TEST(Diff, OfShortTextsHoldsBothWhole) {
  std::mt19937 chance(1);
  // Every third line is one side's own, so nothing is far enough from a change to be left out.
  const auto text = [&](const char* own) {
    Strings lines(chance() % 12);
    for (std::size_t i = 0; i < lines.size(); ++i) lines[i] = i % 3 == 0 ? own : std::to_string(chance() % 3);
    return lines;
  };
  for (int i = 0; i < 300; ++i) {
    const Strings before = text("old");
    const Strings after = text("new");
    const Strings marked = marked_diff(before, after);
    ASSERT_EQ(side_of(marked, '-'), before);
    ASSERT_EQ(side_of(marked, '+'), after);
  }
}

TEST(Diff, OfHugeTextsIsStillRight) {
  const Strings before(3000, "a");
  const Strings after(3000, "b");
  const Strings marked = marked_diff(before, after);
  EXPECT_TRUE(side_of(marked, '-') == before && side_of(marked, '+') == after);
}

}  // namespace
}  // namespace hone
