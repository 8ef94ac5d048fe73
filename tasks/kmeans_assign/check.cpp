// Rounding decides near ties, so a label may differ from the reference's if its centroid is hardly farther. The margin
// is the error of |c|^2 - 2 p.c in f32, the form in which every fast kernel compares distances.

struct Distance {
  real squared = 0;
  real terms = 0;   // The size of what was summed.
  int repeats = 0;  // Terms that equal the one before. They round alike, so their errors add up.
};

static Distance distance(const real* point, const real* centroid, int dim) {
  Distance result;
  for (int d = 0; d < dim; ++d) {
    result.squared += (point[d] - centroid[d]) * (point[d] - centroid[d]);
    result.terms += point[d] * point[d] + centroid[d] * centroid[d];
    if (d > 0 && point[d] == point[d - 1] && centroid[d] == centroid[d - 1]) ++result.repeats;
  }
  return result;
}

const char* check(const int* labels, const int* expected_labels, const real* points, const real* centroids, int n,
                  int k, int dim) {
  const real drift = sizeof(hone::T) < 4 ? dim / 4.0 : 0;  // Tensor cores truncate their sums.
  const real margin = (4 + 2 * sqrt(dim) + drift) * 0x1p-24;
  for (long i = 0; i < n; ++i) {
    if (labels[i] == expected_labels[i]) continue;
    if (labels[i] < 0 || labels[i] >= k) return "a label is not between 0 and k - 1";
    const Distance given = distance(points + i * dim, centroids + long{labels[i]} * dim, dim);
    const Distance least = distance(points + i * dim, centroids + long{expected_labels[i]} * dim, dim);
    const auto error = [&](const Distance& sum) { return (margin + sum.repeats * 0x1p-25) * sum.terms; };
    if (given.squared - least.squared > error(given) + error(least)) {
      return "a point has a nearer centroid than that of its label, by more than f32 rounding explains";
    }
  }
  return nullptr;
}
