// The flags with which `init` and `capture` are told of a kernel's file.
#pragma once

#include "cli/command.hpp"
#include "init/draft.hpp"

namespace hone {

struct SourceOptions {
  std::string out;
  std::string function;
  std::string reference;
  Strings include_folders;
  Strings macros;
  Strings sources;
  std::string compile_commands;

  /// The first that was given of those that go only with a kernel's file, or "".
  std::string first_flag() const;

  ExistingKernel kernel_in(const fs::path& file) const;
};

/// All but `--out` and `--function`.
FlagList source_flags(SourceOptions& options);

}  // namespace hone
