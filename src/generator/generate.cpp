#include "generator/generate.hpp"

#include <algorithm>

#include "generator/algebra.hpp"
#include "generator/attention.hpp"
#include "generator/cuda_product.hpp"
#include "generator/graph.hpp"
#include "generator/layout.hpp"
#include "generator/matvec.hpp"
#include "generator/product.hpp"
#include "generator/recipes.hpp"
#include "generator/schedules.hpp"
#include "generator/split.hpp"
#include "generator/vendor_product.hpp"
#include "task/catalog.hpp"
#include "task/task_formula.hpp"

namespace hone {
namespace {

/// A fusion that moves a smaller share of what the largest does is not tuned.
constexpr double kLeastTunedShare = 0.02;

/// Beyond so many multiply-adds for each row of its larger operand, plain loops are no rival on a GPU.
constexpr double kWidestDirectProduct = 512;

using Schedule = void (*)(KernelFile&, const Fusion&);

class Generation {
 public:
  Generation(const Task& task, const Formula& formula, const GeneratorTarget& target, const Recipe& recipe,
             bool ignores_sizes)
      : formula_(formula),
        recipe_(recipe),
        file_(task, formula, target),
        is_gpu_(target.language == Language::cuda),
        ignores_sizes_(ignores_sizes) {}

  /// Whether it gave the tensor cores a product that plain loops would take far longer over.
  bool has_wide_product() const { return has_wide_product_; }

  /// Whether it spared so many scores that no kernel which stores them is a rival.
  bool has_long_attention() const { return has_long_attention_; }

  /// Returns null if the recipe does not apply.
  const KernelFile* write(std::vector<Assignment> lines) {
    lines = rewritten(std::move(lines));
    if (recipe_.has_bands && !cut_into_bands(lines)) return nullptr;
    if (recipe_.repeats_statistics && !repeat_statistics(lines, file_.precision()) && !recipe_.has_bands)
      return nullptr;
    std::vector<ReducedProduct> reduced_products;
    if (recipe_.reduces_products) {
      if (packs_products()) reduced_products = reduce_in_epilogues(lines, file_.sizes());
      if (reduced_products.empty()) return nullptr;
    }
    const bool scatters = is_gpu_ && packs_products() && recipe_.scatters;
    if (scatters) lines = with_scatters_kept(lines);
    if (packs_products() && !recipe_.attends && !recipe_.reduces_products) lines = with_rounded_operands_kept(lines);
    file_.is_tuned = is_tuned();
    file_.skips_zeros = recipe_.has_algebra;
    const CutRules rules{.real = file_.real(),
                         .fuses = recipe_.fuses,
                         .joins_unrelated = recipe_.joins_unrelated,
                         .has_pieces = recipe_.fuses && recipe_.has_pieces,
                         .isolates_products = packs_products(),
                         .scatters = scatters,
                         .looks_back = recipe_.looks_back,
                         .reduced_products = reduced_products,
                         .sizes = file_.sizes(),
                         .chunk_size = [&](const Fusion& fusion) { return chunk_size(fusion); },
                         .team_count = [&](const Fusion& fusion) { return team_count(fusion); }};
    const Cut cut = cut_into_fusions(recipe_.fuses ? inlined(lines, packs_products()) : lines, formula_, rules);
    if (recipe_.attends && !attends_in(cut.fusions)) return nullptr;
    if (recipe_.calls_vendor && !vendor_multiplies_in(cut.fusions)) return nullptr;
    if (recipe_.calls_vendor) file_.link_vendor_library();
    for (const ScratchTensor& tensor : cut.scratch) file_.add_scratch(tensor);
    write_fusions(cut.fusions);
    return &file_;
  }

 private:
  double processors() const { return file_.target().processors; }

  /// A kernel that calls a library takes seconds to build, and that library takes most of its time.
  bool is_tuned() const { return recipe_.fuses && !recipe_.calls_vendor; }

  bool packs_products() const {
    return recipe_.packs_products && (!is_gpu_ || has_tensor_cores(file_) || recipe_.calls_vendor);
  }

  bool attends_in(const std::vector<Fusion>& fusions) const {
    const auto is_stuck = [&](const Fusion& fusion) { return has_softmax(fusion) && !can_attend(file_, fusion); };
    return std::ranges::any_of(fusions, has_softmax) && std::ranges::none_of(fusions, is_stuck);
  }

  bool vendor_multiplies_in(const std::vector<Fusion>& fusions) const {
    std::vector<Product> products;
    for (const Fusion& fusion : fusions) {
      if (const std::optional<Product> product = product_in(fusion)) products.push_back(*product);
    }
    return !products.empty() &&
           std::ranges::all_of(products, [&](const Product& product) { return suits_vendor(file_, product); });
  }

  std::vector<Assignment> rewritten(std::vector<Assignment> lines) const {
    if (recipe_.attends) lines = with_pointwise_inlined(with_softmaxes_in_products(with_pointwise_inlined(lines)));
    if (recipe_.has_algebra)
      lines =
          with_sums_before_products(with_pointwise_inlined(with_single_terms_picked(with_pointwise_inlined(lines))));
    if (recipe_.reduces_products || recipe_.repeats_statistics) lines = with_pointwise_inlined(lines);
    return lines;
  }

  void write_fusions(const std::vector<Fusion>& fusions) {
    double most = 0;
    for (const Fusion& fusion : fusions) most = std::max(most, elements_of(fusion));
    for (Fusion fusion : fusions) {
      if (is_gpu_ && !recipe_.has_pieces) fusion = with_guarded_reads(fusion);
      if (is_gpu_ && recipe_.runs_exps) fusion = with_running_exps(fusion);
      file_.is_tuned = is_tuned() && elements_of(fusion) >= kLeastTunedShare * most;
      write_fusion(fusion);
    }
  }

  void write_fusion(const Fusion& fusion) {
    const std::optional<Product> product = packs_products() ? product_in(fusion) : std::nullopt;
    if (!product && (fusion.scatters() || fusion.runs)) throw std::logic_error("an epilogue has lost its product");
    if (!product) return schedule_for(fusion)(file_, fusion);
    if (recipe_.calls_vendor)
      return write_vendor_product(file_, fusion, [&](const Fusion& pass) { schedule_for(pass)(file_, pass); });
    if (!is_gpu_) return write_cpu_product(file_, fusion);
    const auto count = [&](const Terms& indices) { return file_.at_target(count_of_all(indices)); };
    if (has_softmax(fusion)) {
      has_long_attention_ |= attends_in_16_bits(file_, fusion) && count(product->rows) >= 64 &&
                             count(product->batch) * count(product->rows) * count(product->depth) > 0x1p24;
      return write_cuda_attention(file_, fusion);
    }
    const double narrower = std::min(count(product->rows), count(product->columns));
    has_wide_product_ |= narrower > 4 && narrower * count(product->depth) > kWidestDirectProduct;
    const std::vector<ProductSchedule> schedules = schedules_for(file_, *product, ignores_sizes_);
    const ProductSchedule preferred = recipe_.product_schedule.value_or(schedules[0]);
    const std::optional<Fusion> merge = write_cuda_product(
        file_, fusion, contains(schedules, preferred) ? preferred : schedules[0], ignores_sizes_ && recipe_.splits);
    file_.is_tuned = false;
    if (merge) write_cuda_vectors(file_, *merge);
  }

  /// With those of its windows and sums, of whose terms so many take as long as moving an element.
  double elements_of(const Fusion& fusion) const {
    const double terms_for_an_element = is_gpu_ && packs_products() && product_in(fusion) ? 256 : 8;
    double each = 1;
    for (const Term& serial : parts_of(fusion.terms(), Operation::reduction))
      each += file_.at_target(product_of(extents_of(indices_of(serial)))) / terms_for_an_element;
    return each * file_.at_target(fusion.row_count()) * file_.at_target(fusion.column_count()) /
           (fusion.chunk ? file_.at_target(fusion.chunk->extent()) : 1);
  }

  bool can_use_clusters() const { return recipe_.has_clusters && file_.generation() >= 90; }

  /// So many rows keep one processor busy.
  double rows_per_processor(const Fusion& fusion) const {
    if (!runs_down_columns(fusion)) return can_use_clusters() && !fusion.scan ? 0.25 : 2;
    return !is_gpu_ ? 256 : fusion.scan ? 512 : 64;
  }

  std::optional<Term> chunk_size(const Fusion& fusion) {
    const double rows = file_.at_target(fusion.row_count());
    const double columns = file_.at_target(fusion.column_count());
    const bool is_down = runs_down_columns(fusion);
    const double rows_each = rows_per_processor(fusion);
    // A shorter row is not worth a second launch.
    const double shortest = is_down ? 512 : is_gpu_ ? 8192 : 65536;
    const bool must = rows < rows_each * processors() && columns > (is_down && fusion.scan ? 1 : 4) * shortest;
    const bool may =
        recipe_.splits && (ignores_sizes_ || (columns > shortest && (is_gpu_ ? !is_down || rows < 1024 * processors()
                                                                             : rows < 8 * rows_each * processors())));
    if (!must && !may) return std::nullopt;
    if (recipe_.looks_back && can_look_back(fusion))
      return ignores_sizes_ ? 256 : file_.tune("CHUNK", {2560, 1280, 3072});
    if (ignores_sizes_ && !must) return 16;
    if (is_down)
      return file_.tune(
          "CHUNK",
          nearest_choices({32, 64, 128, 256, 512, 1024, 4096},
                          std::max(rows * columns / (is_gpu_ ? 4 * rows_each : 4096) / processors(), 32.0), 3));
    if (!is_gpu_) return 32768;
    const double wanted = std::min(rows * columns / (8 * processors()), 8192.0);
    return file_.tune("CHUNK", nearest_choices({2048, 4096, 8192, 16384, 32768, 65536}, wanted, 4));
  }

  std::optional<Term> team_count(const Fusion& fusion) {
    if (!recipe_.sums_down_columns || fusion.rows.empty() || runs_down_columns(fusion)) return std::nullopt;
    if (ignores_sizes_) return 3;
    if (!is_gpu_) return 2 * file_.target().processors;
    Choices counts;
    for (const int each : {1, 2, 3, 4, 6, 8, 16, 32, 64})
      counts.push_back(std::int64_t{each} * file_.target().processors);
    // A multiprocessor's registers hold about so many columns with their sums.
    return file_.tune("TEAMS",
                      nearest_choices(counts, 16384 * processors() / file_.at_target(fusion.column_count()), 4));
  }

  Schedule schedule_for(const Fusion& fusion) const {
    if (fusion.is_pointwise()) {
      if (recipe_.has_tiles && transposition_in(fusion)) return is_gpu_ ? write_cuda_tiles : write_cpu_tiles;
      if (is_gpu_ && file_.is_tuned && recipe_.strips_from && fit_of_strips(file_, fusion) >= recipe_.strips_from)
        return write_cuda_strips;
      return is_gpu_ ? write_cuda_vectors : write_cpu_vectors;
    }
    if (runs_down_columns(fusion)) return is_gpu_ ? write_cuda_columns : write_cpu_columns;
    const bool is_long = ignores_sizes_ || file_.at_target(fusion.column_count()) > 8192;
    if (can_use_clusters() && file_.is_tuned && is_long && !fusion.scan && !fusion.chunk) return write_cuda_clusters;
    if (recipe_.has_buffers && !is_gpu_ && fusion.columns.size() == 1 && !fusion.chunk) return write_cpu_buffered_rows;
    return is_gpu_ ? write_cuda_rows : write_cpu_rows;
  }

  const Formula& formula_;
  const Recipe& recipe_;
  KernelFile file_;
  const bool is_gpu_;
  const bool ignores_sizes_;
  bool has_wide_product_ = false;
  bool has_long_attention_ = false;
};

}  // namespace

std::vector<GeneratedKernel> generate_kernels(const Task& task, const GeneratorTarget& target, bool every_schedule) {
  const Formula formula = formula_of(task);
  const std::vector<Assignment> lines = needed_assignments(formula);
  std::vector<GeneratedKernel> kernels;
  Strings texts;
  bool has_wide_product = false;
  const bool has_start = task.kernel_reference || !own_kernel_files(task).empty();
  for (const Recipe& recipe : recipes()) {
    if (recipe.language.value_or(target.language) != target.language) continue;
    if (recipe.calls_vendor && target.vendor_library.empty()) continue;
    if (!recipe.fuses && has_start && !every_schedule) continue;
    if (recipe.fuses && !recipe.packs_products && has_wide_product && !every_schedule) continue;
    Generation generation(task, formula, target, recipe, every_schedule);
    const KernelFile* file = generation.write(lines);
    has_wide_product = has_wide_product || generation.has_wide_product();
    if (file == nullptr || contains(texts, file->text(""))) continue;
    texts.push_back(file->text(""));
    const std::string steps = count_of(file->comments().size(), target.language == Language::cuda ? "kernel" : "loop");
    kernels.push_back({recipe.name + (target.language == Language::cuda ? ".cu" : ".cpp"),
                       fmt::format("{} It has {}.", recipe.idea, steps), file->text(recipe.idea),
                       recipe.calls_vendor ? target.vendor_library : ""});
    if (generation.has_long_attention() && !every_schedule) break;
  }
  return kernels;
}

}  // namespace hone
