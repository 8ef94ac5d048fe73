// Eight centroids at a time, so that each coordinate of the point serves several sums.
//
// hone: each i < n
void reference(long i, int* labels, const real* points, const real* centroids, int k, int dim) {
  real least = 0;
  for (long first = 0; first < k; first += 8) {
    real squares[8] = {};
    for (int d = 0; d < dim; ++d) {
      for (int j = 0; j < 8; ++j) {
        const real gap = points[i * dim + d] - centroids[(first + j < k ? first + j : first) * dim + d];
        squares[j] += gap * gap;
      }
    }
    for (int j = 0; j < 8; ++j) {
      if (first + j > 0 && !(squares[j] < least)) continue;
      least = squares[j];
      labels[i] = static_cast<int>(first + j);
    }
  }
}
