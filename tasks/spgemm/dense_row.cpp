// Gustavson's method: each core sums a row's products in a dense array, and marks the columns that it has met. A first
// pass only counts them.
//
// hone: tune ROWS_PER_TURN = 64, 16, 256
#include <algorithm>
#include <numeric>
#include <vector>

extern "C" void spgemm(int* c_offsets, int* c_columns, float* c_values, const int* a_offsets, const int* a_columns,
                       const float* a_values, const int* b_offsets, const int* b_columns, const float* b_values,
                       int rows, int /*inner*/, int cols, int /*length*/) {
  const auto for_each_product = [=](int row, auto visit) {
    for (int i = a_offsets[row]; i < a_offsets[row + 1]; ++i) {
      for (int j = b_offsets[a_columns[i]]; j < b_offsets[a_columns[i] + 1]; ++j)
        visit(b_columns[j], a_values[i] * b_values[j]);
    }
  };
  c_offsets[0] = 0;
#pragma omp parallel
  {
    std::vector<int> marks(cols, -1);
    std::vector<float> sums(cols);
#pragma omp for schedule(dynamic, ROWS_PER_TURN)
    for (int row = 0; row < rows; ++row) {
      int count = 0;
      for_each_product(row, [&](int column, float) { count += marks[column] != row ? 1 : 0, marks[column] = row; });
      c_offsets[row + 1] = count;
    }
#pragma omp single
    std::partial_sum(c_offsets, c_offsets + rows + 1, c_offsets);
#pragma omp for schedule(dynamic, ROWS_PER_TURN)
    for (int row = 0; row < rows; ++row) {
      int* met = c_columns + c_offsets[row];
      for_each_product(row, [&](int column, float product) {
        if (marks[column] != rows + row) marks[column] = rows + row, *met++ = column, sums[column] = 0;
        sums[column] += product;
      });
      std::sort(c_columns + c_offsets[row], met);
      for (int i = c_offsets[row]; i < c_offsets[row + 1]; ++i) c_values[i] = sums[c_columns[i]];
    }
  }
}
