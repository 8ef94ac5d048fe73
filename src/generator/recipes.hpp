#pragma once

#include "generator/cuda_product.hpp"

namespace hone {

/// How well a schedule suits a fusion.
enum class Fit { none, possible, good };

/// One way to cut and schedule a formula. Those that come to the same kernel as an earlier one are dropped.
struct Recipe {
  std::string name;
  std::string idea;
  /// The only one for which it differs from the others.
  std::optional<Language> language;
  bool fuses = true;
  bool has_pieces = true;
  /// It splits the rows that are long, and not only those that are too few to fill the device.
  bool splits = false;
  /// It sums exponentials in the pass that finds their maximum.
  bool runs_exps = false;
  /// Reductions along like rows share a fusion, even if that saves no read.
  bool joins_unrelated = false;
  bool sums_down_columns = false;
  bool has_clusters = false;
  /// Element-wise work goes in strips where they fit so well.
  std::optional<Fit> strips_from = Fit::good;
  bool has_tiles = false;
  bool has_buffers = false;
  bool packs_products = true;
  bool has_algebra = false;
  /// The reductions of a product's results start in its epilogue.
  bool reduces_products = false;
  /// Each row of a matrix finds the statistics of the vector that it multiplies.
  bool repeats_statistics = false;
  /// A team takes several rows of the matrices that multiply a vector.
  bool has_bands = false;
  bool looks_back = false;
  bool scatters = true;
  /// It is only for formulas with a softmax between two products.
  bool attends = false;
  /// It is only for formulas whose products a vendor's library can do.
  bool calls_vendor = false;
  /// It takes this schedule for a product, wherever that is worth trying.
  std::optional<ProductSchedule> product_schedule;
};

/// The plainest first.
const std::vector<Recipe>& recipes();

}  // namespace hone
