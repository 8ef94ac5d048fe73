// Each command's flags write to the `Options` that it is given. What only one command needs, its own file may keep.
#pragma once

#include "cli/flags.hpp"
#include "cli/session.hpp"

namespace hone {

/// In the order of `--help`.
std::vector<Subcommand> all_commands(Options& options);

Subcommand optimize_command(Options& options);
Subcommand check_command(Options& options);
Subcommand bench_command(Options& options);
Subcommand profile_command(Options& options);
Subcommand generate_command(Options& options);
Subcommand init_command(Options& options);
Subcommand capture_command(Options& options);
Subcommand suite_command(Options& options);
Subcommand devices_command(Options& options);
Subcommand replay_command(Options& options);
Subcommand runs_command(Options& options);
Subcommand report_command(Options& options);
Subcommand export_command(Options& options);
Subcommand serve_command(Options& options);
Subcommand mcp_command(Options& options);
Subcommand worker_command(Options& options);
Subcommand describe_command(Options& options);
Subcommand build_variant_command();
Subcommand compare_formulas_command(Options& options);
Subcommand completions_command(Options& options);

}  // namespace hone
