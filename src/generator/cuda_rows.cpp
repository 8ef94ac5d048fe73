// The schedules on include/hone/team.cuh: a team of threads passes over a row, or over a chunk of element-wise work.
#include <algorithm>
#include <cmath>

#include "formula/simplify.hpp"
#include "generator/cuda_launch.hpp"
#include "generator/cuda_team.hpp"
#include "generator/schedules.hpp"
#include "generator/statements.hpp"

namespace hone {
namespace {

/// A row of more vectors gets a whole block.
constexpr double kLongestRowOfAWarp = 160;

/// Elements of a row that a thread keeps, where nothing speaks for another number.
constexpr double kUsuallyHeld = 32;

/// The errors of nearly equal terms do not cancel, so a longer sum in one thread can drift past the tolerance.
constexpr double kMostTermsOfAThread = 2048;

Term row_length(const Fusion& fusion) {
  return simplified(fusion.chunk ? operate(Operation::min, {fusion.chunk_size, fusion.column_count()})
                                 : fusion.column_count());
}

/// Those of some rising numbers of threads to a row that are enough for its sums at any size, or else the last.
Choices enough_threads(const Fusion& fusion, Choices counts) {
  const bool sums = std::ranges::any_of(fusion.reductions, [](const RowReduction& one) {
    return one.value->kind == ValueKind::real && (one.reducer == "sum" || one.exp_sum);
  });
  const double needed = sums ? row_length(fusion)->span.high / kMostTermsOfAThread : 0;
  const double least = std::min(needed, static_cast<double>(counts.back()));
  std::erase_if(counts, [&](std::int64_t count) { return static_cast<double>(count) < least; });
  return counts;
}

/// Elements to a thread, in whole vectors. Several reads share the registers.
Choices held_choices(const Fusion& fusion, int width, double wanted) {
  const auto reads = static_cast<std::int64_t>(parts_of(terms_of(fusion.reductions), Operation::subscript).size());
  Choices choices;
  for (const std::int64_t vectors : {1, 2, 4, 6, 8, 12}) {
    if (vectors <= 4 || reads <= 2) choices.push_back(vectors * std::max(width, 4));
  }
  return nearest_choices(choices, wanted, 4);
}

TeamPlan plan_for(KernelFile& file, const Fusion& fusion, bool allows_ragged) {
  TeamPlan plan{.vectors = file.is_tuned || file.at_target(fusion.column_count()) > 4096
                               ? plan_vectors(fusion, allows_ragged)
                               : VectorPlan()};
  plan.width = width_macro(file, plan.vectors.width, plan.vectors.multiples);
  return plan;
}

void write_short_rows(KernelFile& file, const Fusion& fusion) {
  TeamPlan plan = plan_for(file, fusion, fusion.scan.has_value());
  const int width = plan.vectors.width;
  const double length = file.at_target(row_length(fusion));
  const Choices counts = fusion.look_back ? Choices{32} : enough_threads(fusion, {1, 2, 4, 8, 16, 32});
  const Term lanes = file.tune("LANES", nearest_choices(counts, length / width / 2, length > 128.0 * width ? 1 : 3));
  const Term block = file.tune("BLOCK", fusion.look_back ? Choices{128} : Choices{128, 256});
  if (fusion.look_back) {
    plan.held = simplified(quotient_of(fusion.chunk_size, 32));
  } else {
    plan.held = fusion.scan ? 0 : file.tune("HELD", held_choices(fusion, width, length / file.at_target(lanes)));
    plan.unroll = fusion.scan ? file.tune("UNROLL", {4, 2, 8}) : 2;
  }
  plan.comment = "Some lanes of a warp take each row, and need no shared memory.";
  plan.team = fmt::format("Lanes<{}>", to_string(lanes));
  plan.attributes = kernel_attributes(block, fusion.look_back ? file.tune("RESIDENT", {512, 896}) : 0);
  plan.launch = launch_sizes(quotient_up(fusion.team_count() * lanes, block), to_string(block));
  write_team(file, fusion, plan);
}

/// Just enough warps to hold a row, in each of `blocks` blocks.
std::string threads_for(const Fusion& fusion, const Term& block, const Term& held, const Term& blocks) {
  const Term length = simplified(operate(Operation::max, {row_length(fusion), 1}));
  return fmt::format("min({}, 32 * cdiv({}, {}))", to_string(block), to_string(length),
                     to_string(simplified(32 * held * blocks)));
}

/// Nothing if the vectors would not be aligned at the target.
std::optional<TeamPlan> plan_rows_in_lanes(KernelFile& file, const Fusion& fusion) {
  const auto is_plain = [](const RowReduction& one) { return one.value->kind == ValueKind::real && one.position == 0; };
  // Wider states would overfill shared memory.
  const VectorPlan vectors = plan_vectors_across_rows(fusion, std::ranges::all_of(fusion.reductions, is_plain) ? 8 : 4);
  const auto fits = [&](const Term& size) { return std::fmod(file.at_target(size), vectors.width) == 0; };
  const auto runs_exps = [](const RowReduction& one) { return one.exp_sum.has_value(); };
  if (!file.is_tuned || vectors.width == 1 || !std::ranges::all_of(vectors.multiples, fits) || fusion.scan ||
      fusion.team || std::ranges::any_of(fusion.reductions, runs_exps))
    return std::nullopt;
  return TeamPlan{
      .vectors = vectors, .has_rows_in_lanes = true, .width = width_macro(file, vectors.width, vectors.multiples)};
}

}  // namespace

void write_cuda_vectors(KernelFile& file, const Fusion& fusion) {
  TeamPlan plan = plan_for(file, fusion, true);
  const Term block = file.tune("BLOCK", {256, 128, 512});
  const std::int64_t width = std::max(plan.vectors.width, has_windows(fusion) ? 1 : 4);
  // Where reads need no more than the flat index, all can start before the first is used.
  const Terms streamed = streamed_accesses(fusion);
  const bool holds =
      plan.vectors.width > 1 && std::ranges::all_of(streamed, [&](const Term& access) {
        return !depends_on_any((Polynomial(access[0]) - offset_of(fusion.columns, extents_of(fusion.columns))).term(),
                               fusion.columns);
      });
  const Choices counts = {holds ? 2 * width : width, holds ? width : 2 * width, 4 * width};
  const Term each = file.tune("EACH", file.is_tuned ? counts : Choices{plan.vectors.width});
  (holds ? plan.held : plan.unroll) =
      holds ? each : size_variable(fmt::format("{} / {}", to_string(each), plan.width), ValueKind::integer);
  Fusion tiled = fusion;
  tiled.chunk_size = simplified(block * each);
  tiled.chunk = index_variable("block#", quotient_up(fusion.column_count(), tiled.chunk_size));
  tiled.rows = {*tiled.chunk};
  plan.comment = "Each block takes a tile of consecutive elements.";
  plan.team = fmt::format("Block<{}>", to_string(block));
  plan.has_whole_blocks = true;
  plan.attributes = kernel_attributes(block, holds ? 0 : file.tune("RESIDENT", {1024, 2048}));
  plan.launch = launch_sizes(tiled.chunk->extent(), to_string(block), false);
  write_team(file, tiled, plan);
}

void write_cuda_rows(KernelFile& file, const Fusion& fusion) {
  const double length = file.at_target(row_length(fusion));
  const double rows = file.at_target(fusion.row_count());
  const int width = plan_vectors(fusion, true).width;
  if (length <= kLongestRowOfAWarp * width || fusion.look_back ||
      (fusion.scan && rows >= 32.0 * file.target().processors))
    return write_short_rows(file, fusion);
  TeamPlan plan = plan_for(file, fusion, !fusion.team);
  const bool passes_again = fusion.passes().size() > 1 || !fusion.writes_of(false).empty();
  const double threads = passes_again || rows < file.target().processors ? length / kUsuallyHeld : 256;
  const Term block = file.tune("BLOCK", nearest_choices({128, 256, 512, 1024}, std::max(threads, 256.0), 3));
  const Term each = fusion.scan
                        ? Term(std::int64_t{4} * width)
                        : file.tune("HELD", held_choices(fusion, width, passes_again ? kUsuallyHeld : 4 * width));
  plan.held = fusion.scan ? 0 : each;
  plan.unroll = fusion.scan ? file.tune("UNROLL", {4, 2, 8}) : length <= 8192.0 * width ? 2 : 4;
  if (!passes_again) plan.unroll = size_variable("hone::kInBatches", ValueKind::integer);
  plan.comment = fusion.scan ? "A block goes along each row, and carries its running result."
                 : passes_again
                     ? "A block takes each row, and holds as much of it as it can in registers between the passes."
                     : "A block takes each row.";
  plan.team = "Block<>";
  plan.has_whole_blocks = true;
  plan.attributes = kernel_attributes(block);
  plan.launch = launch_sizes(fusion.team_count(), threads_for(fusion, block, each, 1));
  write_team(file, fusion, plan);
}

void write_cuda_clusters(KernelFile& file, const Fusion& fusion) {
  TeamPlan plan = plan_for(file, fusion, true);
  const int width = plan.vectors.width;
  const double length = file.at_target(row_length(fusion));
  const Term blocks = file.tune("CLUSTER", nearest_choices({2, 4, 8}, length / (256 * kUsuallyHeld), 2));
  const Term block =
      file.tune("BLOCK", nearest_choices({256, 512, 1024}, length / file.at_target(blocks) / kUsuallyHeld, 3));
  plan.held =
      file.tune("HELD", held_choices(fusion, width, std::min(length / file.at_target(blocks * block), kUsuallyHeld)));
  plan.unroll = 2;
  plan.comment = "A cluster of blocks takes each row, so that even a long one stays in registers between the passes.";
  plan.team = fmt::format("Cluster<{}>", to_string(blocks));
  plan.has_whole_blocks = true;
  plan.attributes = kernel_attributes(block) + fmt::format(" __cluster_dims__({})", to_string(blocks));
  plan.launch = launch_sizes(operate(Operation::max, {fusion.row_count(), 1}) * blocks,
                             threads_for(fusion, block, plan.held, blocks));
  file.need_architecture("sm_90+");
  write_team(file, fusion, plan);
}

void write_cuda_columns(KernelFile& file, const Fusion& fusion) {
  const double length = file.at_target(row_length(fusion));
  const double rows = file.at_target(fusion.row_count());
  const bool passes_again = fusion.passes().size() > 1 || !fusion.writes_of(false).empty();
  TeamPlan plan = plan_rows_in_lanes(file, fusion).value_or(TeamPlan{.width = "1"});
  const Term width = size_variable(plan.width, ValueKind::integer, {1, 8});
  const double wanted = std::min(
      length / 8, passes_again ? 32 : std::max(4096.0 * file.target().processors * plan.vectors.width / rows, 16.0));
  const Choices depths = enough_threads(fusion, {1, 2, 4, 8, 16, 32});
  const Term depth = fusion.scan ? 1 : file.tune("DEPTH", nearest_choices(depths, wanted, 3));
  Term lanes;
  if (plan.has_rows_in_lanes) {
    lanes = size_variable(file.define("LANES", fmt::format("max(256 / {}, 32 / {})", to_string(depth), plan.width)),
                          ValueKind::integer, {8, 256});
  } else {
    lanes = file.tune("LANES", nearest_choices({32, 64, 128, 256}, 256 / file.at_target(depth), 3));
    if ((lanes * depth)->span.high > 1024) file.add_line(fmt::format("require {} <= 1024", to_string(lanes * depth)));
  }
  const Choices held = plan.has_rows_in_lanes ? Choices{2, 4, 6, 8, 12, 16} : Choices{4, 8, 16, 32};
  if (passes_again && !fusion.scan)
    plan.held = file.tune("HELD", nearest_choices(held, length / file.at_target(depth), 3));
  plan.unroll = plan.held != 0 ? 4 : file.tune("UNROLL", plan.has_rows_in_lanes ? Choices{4, 8, 2} : Choices{8, 4, 16});
  plan.comment = "Neighbouring threads take neighbouring rows, which lie side by side in memory.";
  plan.team = fmt::format("Column<{}, {}>", to_string(lanes), to_string(depth));
  plan.attributes = kernel_attributes(lanes * depth);
  plan.launch = launch_sizes(quotient_up(fusion.row_count(), plan.has_rows_in_lanes ? lanes * width : lanes),
                             fmt::format("dim3({}, {})", to_string(lanes), to_string(depth)));
  write_team(file, fusion, plan);
}

}  // namespace hone
