#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/text.hpp"
#include "rewrite/model.hpp"
#include "rewrite/spending.hpp"

namespace hone {

/// The command line, checked only for its form.
struct Options {
  std::string command;
  std::string task;
  Strings kernels;

  std::string device;
  std::optional<std::uint64_t> seed;
  Strings settings;
  Strings shapes;
  Strings types;
  double timeout_s = 30;
  bool json = false;
  bool verbose = false;
  bool sanitize = false;
  bool quick = false;
  bool own_kernels_only = false;
  bool warm = false;
  bool energy = false;
  bool untrusted = false;
  bool unconfined = false;
  std::string store;
  Strings allow_read;

  std::optional<double> budget_s;
  std::optional<std::size_t> trials;
  std::string out;
  std::string strategy;
  bool resume = false;
  bool per_shape = false;
  bool generate = false;
  bool no_generate = false;
  bool torch_compile = false;

  /// Workers.
  Strings remotes;
  std::optional<std::string> slurm;
  std::optional<std::size_t> workers;
  std::optional<double> silence_s;

  /// Rewrites.
  ModelSettings model;
  std::string policy;
  std::optional<std::size_t> rounds;
  SpendingLimits spending;
  std::optional<Language> language;
  std::optional<double> tuning_s;
  std::string prompts;
  bool forecast = false;
  bool from_scratch = false;
  std::optional<std::size_t> requests;

  bool rewrites() const { return !model.model.empty() || !model.proposer.empty(); }
  bool needs_confinement() const { return (untrusted || rewrites()) && !unconfined; }

  /// `export`.
  Strings runs;
  bool trajectories = false;

  /// `suite`.
  bool small = false;
  bool fixed_shapes = false;
  Strings places;
  std::string solutions;

  /// `replay`.
  Strings spaces;
  std::size_t seeds = 20;
  std::size_t in_flight = 1;

  std::string architecture;
};

}  // namespace hone
