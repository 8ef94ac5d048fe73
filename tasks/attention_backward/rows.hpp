// What the reference and `generate` share. A work item keeps four rows of its own, and meets others eight at a time.
#pragma once

#include <hone/reference.hpp>

constexpr int kOwn = 4, kOthers = 8;

/// A number for each own row and each other one.
struct Pairs {
  real of[kOwn][kOthers] = {};
};

struct Rows {
  int dim;
  real of[128][kOwn] = {};

  void read(const real* matrix, hone::Indices own) {
    for (int d = 0; d < dim; ++d) {
      for (int i = 0; i < kOwn; ++i) of[d][i] = matrix[own[i] * dim + d];
    }
  }

  void write(real* matrix, hone::Indices own, real factor) const {
    for (int i = 0; i < kOwn && own.has(i); ++i) {
      for (int d = 0; d < dim; ++d) matrix[own[i] * dim + d] = of[d][i] * factor;
    }
  }

  Pairs dots_with(const real* matrix, hone::Indices others) const {
    Pairs dots;
    for (int d = 0; d < dim; ++d) {
      for (int j = 0; j < kOthers; ++j) {
        for (int i = 0; i < kOwn; ++i) dots.of[i][j] += of[d][i] * matrix[others[j] * dim + d];
      }
    }
    return dots;
  }

  void add(const Pairs& weights, const real* matrix, hone::Indices others) {
    for (int d = 0; d < dim; ++d) {
      real sums[kOwn] = {};
      for (int j = 0; j < kOthers; ++j) {
        for (int i = 0; i < kOwn; ++i) sums[i] += weights.of[i][j] * matrix[others[j] * dim + d];
      }
      for (int i = 0; i < kOwn; ++i) of[d][i] += sums[i];
    }
  }
};

/// Calls `visit(i, j)` for each pair.
template <class Visit>
void for_each_pair(Visit visit) {
  for (int i = 0; i < kOwn; ++i) {
    for (int j = 0; j < kOthers; ++j) visit(i, j);
  }
}
