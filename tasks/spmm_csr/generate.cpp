// A matrix in compressed sparse rows, with each row's columns distinct and rising. With `power_law` it is like a graph:
// many rows are empty, a few are very long, and columns lie anywhere. Without, it is like a mesh: row lengths are
// within half of their mean, and columns lie in a band around the diagonal.
#include <hone/reference.hpp>

static long smaller(long a, long b) { return a < b ? a : b; }
static long larger(long a, long b) { return a > b ? a : b; }

// A power law's share of rows longer than x falls as x^-1.5.
static double weight_of_row(unsigned long seed, long row, int power_law) {
  const double chance = hone::random_fraction(~seed, row);
  return power_law != 0 ? pow(chance, -1 / 1.5) - 1 : chance + 0.5;
}

// hone: once
void share_out_entries(unsigned long seed, int* offsets, long rows, long cols, long nnz, int power_law) {
  double total = 0;
  for (long row = 0; row < rows; ++row) total += weight_of_row(seed, row, power_law);
  double so_far = 0;
  offsets[0] = 0;
  for (long row = 0; row < rows; ++row) {
    so_far += weight_of_row(seed, row, power_law);
    const long least = larger(offsets[row], nnz - (rows - 1 - row) * cols), most = smaller(offsets[row] + cols, nnz);
    offsets[row + 1] =
        static_cast<int>(larger(least, smaller(lround(so_far / total * static_cast<double>(nnz)), most)));
  }
}

// The row's band is cut into as many parts as it has entries, and each gives one column.
//
// hone: each row < rows
void choose_columns(long row, unsigned long seed, int* columns, const int* offsets, long rows, long cols,
                    int power_law) {
  constexpr long kBand = 2048;
  const long length = offsets[row + 1] - offsets[row];
  const long band = power_law != 0 ? cols : smaller(cols, larger(length, kBand));
  const long left = larger(0, smaller(row * cols / rows - band / 2, cols - band));
  for (long i = 0, begin = 0; i < length; ++i) {
    const long end = (i + 1) * band / length;
    const auto within =
        static_cast<long>(hone::random_fraction(seed, offsets[row] + i) * static_cast<double>(end - begin));
    columns[offsets[row] + i] = static_cast<int>(left + begin + within);
    begin = end;
  }
}
