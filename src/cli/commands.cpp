#include "cli/commands.hpp"

namespace hone {

std::vector<Subcommand> all_commands(Options& options) {
  // clang-format off
  return {
      optimize_command(options),
      check_command(options),
      bench_command(options),
      profile_command(options),
      generate_command(options),
      init_command(options),
      capture_command(options),
      suite_command(options),
      devices_command(options),
      replay_command(options),
      runs_command(options),
      report_command(options),
      export_command(options),
      serve_command(options),
      mcp_command(options),
      worker_command(options),
      describe_command(options),
      build_variant_command(),
      compare_formulas_command(options),
      completions_command(options),
  };
  // clang-format on
}

}  // namespace hone
