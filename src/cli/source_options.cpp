#include "cli/source_options.hpp"

#include "cli/flags.hpp"

namespace hone {

std::string SourceOptions::first_flag() const {
  return !function.empty()           ? "--function"
         : !reference.empty()        ? "--reference"
         : !include_folders.empty()  ? "-I"
         : !macros.empty()           ? "-D"
         : !sources.empty()          ? "--source"
         : !compile_commands.empty() ? "--compile-commands"
                                     : "";
}

ExistingKernel SourceOptions::kernel_in(const fs::path& file) const {
  PreprocessorFlags flags{{include_folders.begin(), include_folders.end()}};
  if (!compile_commands.empty()) add_compile_command(flags, compile_commands, file);
  append(flags.macros, macros);
  return {file, function, reference, flags, {sources.begin(), sources.end()}, out};
}

FlagList source_flags(SourceOptions& options) {
  return {
      text_flag("--reference", "NAME", "Its CPU function, as the reference (default: by its name)", options.reference),
      list_flag("-I", "DIR", "Where its headers are; repeatable", options.include_folders),
      list_flag("-D", "NAME[=VALUE]", "A macro of its build; repeatable", options.macros),
      list_flag("--source", "FILE", "Another source file that it needs; repeatable", options.sources),
      text_flag("--compile-commands", "FILE", "Takes -I and -D from a compile_commands.json",
                options.compile_commands)};
}

}  // namespace hone
