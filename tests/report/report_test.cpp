#include "report/out_folder.hpp"
#include "report/table.hpp"
#include "support/bad_input.hpp"

namespace hone {
namespace {

class Out : public testing::Test {
 protected:
  fs::path path(const std::string& name) const { return folder_.path() / "a/out" / name; }
  std::string write(const std::string& text) const { return OutFolder(path("")).write("fast.cu", text).filename(); }

 private:
  TempFolder folder_;
};

TEST_F(Out, CreatesNothingUntilItWrites) {
  const OutFolder out(path(""));
  EXPECT_FALSE(fs::exists(path("")));
  EXPECT_EQ(try_read(out.write("fast.cu", "one")), "one");
}

TEST_F(Out, OverwritesWhatAnEarlierRunWrote) {
  write("one");
  EXPECT_EQ(write("two"), "fast.cu");
  EXPECT_EQ(try_read(path("fast.cu")), "two");
}

TEST_F(Out, KeepsAUsersFileAndReusesItsOwnSecondName) {
  write_file(path("fast.cu"), "mine");
  EXPECT_EQ(write("one"), "fast-2.cu");
  EXPECT_EQ(write("two"), "fast-2.cu");
  EXPECT_EQ(try_read(path("fast.cu")), "mine");
}

TEST_F(Out, KeepsItsOwnFileOnceEdited) {
  write("one");
  write_file(path("fast.cu"), "one, edited");
  EXPECT_EQ(write("two"), "fast-2.cu");
  EXPECT_EQ(try_read(path("fast.cu")), "one, edited");
}

TEST_F(Out, StepsAroundLinksAndFolders) {
  fs::create_directories(path("fast.cu"));
  fs::create_symlink("nowhere", path("fast-2.cu"));
  EXPECT_EQ(write("one"), "fast-3.cu");
  EXPECT_FALSE(fs::exists(path("nowhere")));
}

TEST_F(Out, RefusesAPlaceWhereAFileStands) {
  write_file(path("file"), "");
  for (const char* name : {"file", "file/below"})
    EXPECT_THAT(refusal_of([&] { const OutFolder out(path(name)); }), testing::HasSubstr("name another with --out"));
}

TEST(Table, AlignsByCharactersAndDropsEmptyColumns) {
  EXPECT_EQ(format_table({{"kernel", "note", "time"}, {"é.cu", "", "1"}}, "llr"), "  kernel  time\n  é.cu       1\n");
}

TEST(Table, NumbersTakeTheUnitThatSuitsThem) {
  EXPECT_EQ(format_time(67.9), "67.90 us");
  EXPECT_EQ(format_time(12'500), "12.50 ms");
  EXPECT_EQ(format_time(3e6), "3.00 s");
  EXPECT_EQ(format_rate(3.014e12, "B"), "3.01 TB/s");
  EXPECT_EQ(format_rate(999.9e9, "B"), "1.00 TB/s");
}

TEST(Table, WordsAreQuotedOnlyWhereAShellWouldChangeThem) {
  EXPECT_EQ(shell_word("rows=1,cols=2"), "rows=1,cols=2");
  EXPECT_EQ(shell_word("it's $5"), R"('it'\''s $5')");
  EXPECT_EQ(shell_word(""), "''");
}

}  // namespace
}  // namespace hone
