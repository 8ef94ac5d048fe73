#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "support/bad_input.hpp"

namespace hone {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Text, SplitKeepsEmptyPiecesAndWordsDropsThem) {
  EXPECT_THAT(split(",a,,b,", ','), ElementsAre("", "a", "", "b", ""));
  EXPECT_THAT(words(" a\t b\r\n"), ElementsAre("a", "b"));
  EXPECT_EQ(join(split(",a,,b,", ','), ","), ",a,,b,");
}

TEST(Text, PrintableKeepsUtf8AndHidesEscapesAndBrokenBytes) {
  EXPECT_EQ(printable("é € 😀\n\t"), "é € 😀\n\t");
  EXPECT_EQ(printable("\x1b[2J\r\x7f"), "?[2J??");
  EXPECT_EQ(printable("\xc0\x80 \xed\xa0\x80 \xc2\x9b \xe2\x82"), "?? ??? ?? ??");
}

TEST(Text, SuggestsANearWordOrElseListsThemAll) {
  EXPECT_EQ(suggestion("shpes", {"axes", "shapes"}), "; did you mean 'shapes'?");
  EXPECT_EQ(suggestion("banana", {"axes", "shapes"}), "; use one of axes, shapes");
  EXPECT_EQ(suggestion("banana", {}), "");
}

TEST(Files, TextLosesItsByteOrderMarkAndCarriageReturns) {
  const TempFolder folder;
  write_file(folder.path() / "a", "\xEF\xBB\xBFone\r\ntwo\rthree\n");
  EXPECT_EQ(read_text(folder.path() / "a"), "one\ntwo\nthree\n");
}

TEST(Files, RefusesTextThatIsMissingHugeOrUtf16) {
  const TempFolder folder;
  write_file(folder.path() / "huge", std::string(kLargestText + 1, ' '));
  write_file(folder.path() / "wide", std::string("\xff\xfex\0", 4));
  EXPECT_THAT(refusal_of([&] { read_text(folder.path() / "absent"); }), HasSubstr("absent: cannot read it"));
  EXPECT_THAT(refusal_of([&] { read_text(folder.path() / "huge"); }), HasSubstr("over the limit of 4.0 MiB"));
  EXPECT_THAT(refusal_of([&] { read_text(folder.path() / "wide"); }), HasSubstr("save it as UTF-8"));
}

TEST(Files, DamagedCacheFileReadsAsMissing) {
  const TempFolder folder;
  const fs::path file = folder.path() / "cache/entry";
  write_cache_file(file, "two\nlines");
  EXPECT_EQ(read_cache_file(file), "two\nlines");
  const std::string whole = try_read(file).value_or("");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    write_file(file, whole.substr(0, size));
    EXPECT_EQ(read_cache_file(file), std::nullopt) << size;
  }
}

TEST(Files, TrimmingRemovesTheOldestButNeverTheNewest) {
  const TempFolder folder;
  for (const auto& [name, age] : {std::pair{"b", 1}, {"c", 2}, {"a", 3}}) {
    write_file(folder.path() / name, "ten bytes.");
    fs::last_write_time(folder.path() / name, fs::file_time_type::clock::now() - std::chrono::hours(age));
  }
  const auto left_after = [&](std::uintmax_t most_bytes) {
    trim_folder(folder.path(), most_bytes);
    Strings names;
    for (const fs::path& file : fs::directory_iterator(folder.path())) names.push_back(file.filename());
    return names;
  };
  EXPECT_THAT(left_after(30), testing::UnorderedElementsAre("a", "b", "c"));
  EXPECT_THAT(left_after(29), testing::UnorderedElementsAre("b", "c"));
  EXPECT_THAT(left_after(0), testing::ElementsAre("b"));
  EXPECT_NO_THROW(trim_folder(folder.path() / "missing", 0));
}

TEST(Files, WithinFollowsLinksAndComparesWholeNames) {
  const TempFolder folder;
  const fs::path task = folder.path() / "task";
  write_file(task / "own", "");
  write_file(folder.path() / "task2/other", "");
  fs::create_symlink("../task2/other", task / "link");
  EXPECT_TRUE(is_within(task / "own", task));
  EXPECT_FALSE(is_within(task / "../task2/other", task));
  EXPECT_FALSE(is_within(task / "link", task));
}

TEST(Hash, ChangesWhenABoundaryMoves) {
  EXPECT_NE(hash_of({"ab", "c"}), hash_of({"a", "bc"}));
  EXPECT_NE(hash_of({"a"}), hash_of({"a", ""}));
  EXPECT_NE(derive_seed(1, "gate"), derive_seed(1, "confirm"));
  EXPECT_NE(derive_seed(1, "gate"), derive_seed(2, "gate"));
}

TEST(Random, GivesTheStreamOfSplitMix64) {
  Random random(0);
  EXPECT_EQ(random.bits(), 0xe220a8397b1dcdaf);
  EXPECT_EQ(random.bits(), 0x6e789e6aa1b965f4);
}

TEST(Parallel, VisitsEveryItemOnce) {
  for (const std::uint64_t count : {0, 1, 7, 1001}) {
    std::vector<int> visits(count);
    parallel_ranges(count, 3, [&](std::uint64_t begin, std::uint64_t end) {
      for (std::uint64_t i = begin; i < end; ++i) ++visits.at(i);
    });
    EXPECT_THAT(visits, Each(1));
  }
}

TEST(Process, PassesArgumentsWithoutAShell) {
  const Finished finished = run_to_end({.arguments = {"/bin/echo", "$HOME; `a`  *"}});
  EXPECT_TRUE(finished.exit.succeeded());
  EXPECT_EQ(finished.output, "$HOME; `a`  *\n");
}

}  // namespace
}  // namespace hone
