// Makers of flags, and the flags that several commands share. Each flag writes to the variable that it is given.
#pragma once

#include <cstdint>

#include "cli/command.hpp"
#include "cli/options.hpp"

namespace hone {

std::uint64_t parse_whole(const std::string& text, const std::string& flag, std::uint64_t least);

/// `2.50` or `$2.50`.
double parse_dollars(std::string_view text, const std::string& flag);

/// `90`, `90s`, `500ms`, `2m`, `1h`.
double parse_seconds(const std::string& text, const std::string& flag);

Flag switch_flag(const std::string& name, const std::string& help, bool& value);
Flag text_flag(const std::string& name, const std::string& form, const std::string& help, std::string& value);
Flag list_flag(const std::string& name, const std::string& form, const std::string& help, Strings& values);
Flag required(Flag flag);

template <class Whole>
Flag whole_flag(const std::string& name, const std::string& help, std::uint64_t least, Whole& value) {
  return {name, "N", help, [=, &value](const std::string& text) { value = parse_whole(text, name, least); }};
}

template <class Seconds>
Flag time_flag(const std::string& name, const std::string& help, Seconds& value) {
  return {name, "TIME", help, [=, &value](const std::string& text) { value = parse_seconds(text, name); }};
}

FlagList joined(const std::vector<FlagList>& lists);
FlagList without(const Strings& names, FlagList flags);

/// Gives one of the flags another line of help.
FlagList reworded(const std::string& name, const std::string& help, FlagList flags);

/// `--json` and `--store`.
FlagList store_flags(Options& options);

/// Those, `--device` and `--verbose`.
FlagList device_flags(Options& options);

/// What any command that runs kernels takes.
FlagList safety_flags(Options& options);

/// All of the above, the task, its kernels and what picks among their sizes, types and params.
FlagList judging_flags(Options& options);

FlagList timing_flags(Options& options);
Flag strategy_flag(Options& options);
FlagList search_flags(Options& options);

/// They are all in the group `kRewriteGroup`.
FlagList rewrite_flags(Options& options);
inline constexpr const char* kRewriteGroup = "Rewrites";

}  // namespace hone
