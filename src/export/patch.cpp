#include "export/patch.hpp"

#include <algorithm>
#include <set>

#include "export/call_sites.hpp"
#include "kernel/source_text.hpp"
#include "source/diff.hpp"
#include "source/hone_lines.hpp"

namespace hone {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// For each line of `after`, its place in `before`, if it has one.
std::vector<std::optional<std::size_t>> places_in(const Strings& before, const Strings& after) {
  std::vector<std::optional<std::size_t>> places;
  std::size_t place = 0;
  for (const DiffLine& line : align_lines(before, after)) {
    if (line.kind != DiffLine::Kind::removed)
      places.push_back(line.kind == DiffLine::Kind::kept ? std::optional(place) : std::nullopt);
    if (line.kind != DiffLine::Kind::added) ++place;
  }
  return places;
}

/// One of the user's files, and what is to become of each of its lines.
struct EditedFile {
  Strings lines;
  std::set<std::size_t> removed;
  /// By the line before which they go.
  std::map<std::size_t, Strings> added;

  std::string text() const {
    Strings kept;
    for (std::size_t i = 0; i <= lines.size(); ++i) {
      if (added.contains(i)) append(kept, added.at(i));
      if (i < lines.size() && !removed.contains(i)) kept.push_back(lines[i]);
    }
    return join(kept, "\n");
  }
};

/// The start's files as the user has them, and where each line of the start lies in them.
class UsersFiles {
 public:
  UsersFiles(const Task& task, const Kernel& start) : task_(task), start_(start) {
    add_lines_of(start.files.front());
    const Strings shown = split(source_with_values(start, {}), '\n');
    for (const std::optional<std::size_t> place : places_in(lines_, shown))
      origins_of_shown_.push_back(place ? origins_[*place] : Origin());
    lines_ = shown;
  }

  void change_into(const std::string& text) {
    std::size_t place = 0;
    Origin last = {&files.at(original_of(start_.files.front())), 0};
    const auto known = std::ranges::find_if(origins_of_shown_, &Origin::file);
    if (known != origins_of_shown_.end() && known->file != last.file) last.file = known->file;
    for (const auto& [kind, line] : align_lines(lines_, split(text, '\n'))) {
      if (kind == DiffLine::Kind::added) {
        // Lines that the task gives for the file stay the task's.
        if (find_directives(line, "").empty() || start_.outside_lines.empty())
          last.file->added[last.line].push_back(line);
        continue;
      }
      const Origin origin = origins_of_shown_[place++];
      if (origin.file != nullptr) last = {origin.file, origin.line + 1};
      if (kind == DiffLine::Kind::kept) continue;
      if (origin.file != nullptr) origin.file->removed.insert(origin.line);
      if (origin.is_stale)
        throw BadInput({}, "your file no longer has the line `{}`, which the winner changes", trim(line));
    }
  }

  std::map<fs::path, EditedFile> files;

 private:
  struct Origin {
    EditedFile* file = nullptr;
    std::size_t line = 0;
    /// The task's copy has it, but the original does not.
    bool is_stale = false;
  };

  fs::path original_of(const fs::path& file) const {
    fs::path own = fs::weakly_canonical(fs::absolute(file));
    if (task_.copied_from.empty() || !is_within(own, task_.folder)) return own;
    const fs::path original = task_.copied_from / own.lexically_relative(fs::canonical(task_.folder));
    std::error_code ignored;
    return fs::exists(original, ignored) ? fs::canonical(original) : own;
  }

  /// In the order of the start's text, with each of its headers in the place of the `#include`.
  void add_lines_of(const fs::path& file) {
    const fs::path original = original_of(file);
    if (files.contains(original)) return;
    EditedFile& edited = files[original] = {split(read_text(original), '\n')};
    const Strings copy = split(file == start_.files.front() ? start_.text : read_text(file), '\n');
    const std::vector<std::optional<std::size_t>> places = places_in(edited.lines, copy);
    for (std::size_t i = 0; i < copy.size(); ++i) {
      const Strings quoted = split(copy[i], '"');
      const fs::path header = quoted.size() > 2 ? (file.parent_path() / quoted[1]).lexically_normal() : fs::path();
      if (trim(copy[i]).starts_with('#') && contains(start_.files, header)) {
        add_lines_of(header);
        continue;
      }
      lines_.push_back(copy[i]);
      origins_.push_back(places[i] ? Origin{&edited, *places[i]} : Origin{.is_stale = !trim(copy[i]).empty()});
    }
  }

  const Task& task_;
  const Kernel& start_;
  Strings lines_;
  std::vector<Origin> origins_;
  std::vector<Origin> origins_of_shown_;
};

void require_same_calls(const Kernel& start, const Kernel& winner) {
  const auto is_same = [](const Step& one, const Step& other) {
    return one.kind == other.kind && split(one.symbol, '<')[0] == split(other.symbol, '<')[0] &&
           std::ranges::equal(one.arguments, other.arguments, {}, &Expression::text, &Expression::text);
  };
  if (start.language != winner.language || !std::ranges::equal(start.steps, winner.steps, is_same) ||
      names_of(start.scratch) != names_of(winner.scratch))
    throw BadInput({}, "the winner is called in another way than {}", start.name);
  if (!winner.definitions.empty() || !winner.maps.empty() || !winner.loops.all().empty())
    throw BadInput({}, "the winner has a `define`, `map` or `for` line, which only a launcher can follow");
}

fs::path folder_to_apply_in(const std::map<fs::path, EditedFile>& files) {
  fs::path common = files.begin()->first.parent_path();
  for (const auto& file : files) {
    while (!is_within(file.first, common)) common = common.parent_path();
  }
  for (fs::path above = common; above.has_relative_path(); above = above.parent_path()) {
    if (std::error_code ignored; fs::exists(above / ".git", ignored)) return above;
  }
  return common;
}

/// With the line ends and the byte-order mark that the file has.
std::string saved_as(const std::string& bytes, const std::string& text) {
  const Strings stored = split(bytes.substr(bytes.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0), '\n');
  Strings plain = stored;
  for (std::string& line : plain) line.erase(line.size() - (line.ends_with('\r') ? 1 : 0));
  Strings lines = split(text, '\n');
  const std::vector<std::optional<std::size_t>> places = places_in(plain, lines);
  for (std::size_t i = 0; i < lines.size(); ++i)
    lines[i] =
        places[i] ? stored[*places[i]] : lines[i] + (stored[0].ends_with('\r') && i + 1 < lines.size() ? "\r" : "");
  return std::string(bytes.starts_with(kByteOrderMark) ? kByteOrderMark : "") + join(lines, "\n");
}

Strings notes_on_building(const Kernel& start, const Kernel& winner, const LaunchPlan& plan) {
  Strings notes;
  const std::string flags = to_string(flags_with(winner.flags, plan.params));
  if (flags != to_string(start.flags)) notes.push_back("build it with " + flags);
  if (winner.text.find("<hone/") != std::string::npos && start.text.find("<hone/") == std::string::npos)
    notes.emplace_back("it includes hone's headers, so add their folder to your build");
  for (const Expression& requirement : plan.size_requirements())
    notes.push_back(fmt::format("it was checked only where {}", requirement.text()));
  return notes;
}

}  // namespace

Patch patch_for(const Task& task, const Kernel& start, const Kernel& winner, const Params& params) {
  require_same_calls(start, winner);
  UsersFiles users(task, start);
  users.change_into(source_with_values(winner, params));

  const LaunchPlan plan = make_plan(task, winner, params);
  Patch patch{.folder = folder_to_apply_in(users.files), .notes = notes_on_building(start, winner, plan)};
  std::map<fs::path, std::string> texts;
  for (const auto& [path, file] : users.files) texts[path] = file.text();
  for (const LaunchPlan::Call& step : plan.steps) {
    CallSiteEditor editor(plan, step);
    if (!editor.is_needed()) continue;
    for (auto& [path, text] : texts) text = editor.edit(text);
    patch.notes.push_back(
        fmt::format("{}calls in other files must be {}", editor.calls_found() > 0 ? "any " : "the ", editor.model()));
  }
  for (const auto& [path, text] : texts) {
    const std::string bytes = try_read(path).value_or("");
    patch.text += unified_diff(path.lexically_relative(patch.folder), bytes, saved_as(bytes, text));
  }
  return patch;
}

}  // namespace hone
