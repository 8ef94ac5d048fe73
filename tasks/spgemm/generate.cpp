// Two matrices with each row's columns distinct and rising.
#include <hone/reference.hpp>

struct Pattern {
  unsigned long seed;
  long rows, cols, length;
  bool is_banded;

  // Two neighbouring rows share out their entries at random.
  long offset(long row) const {
    const bool is_between = row % 2 == 1 && row < rows;
    return row * length + (is_between ? hone::random_below(~seed, row, 2 * length + 1) - length : 0);
  }

  // The row's band is cut into as many parts as it has entries, and each gives one column.
  void fill(long row, int* offsets, int* columns) const {
    offsets[row] = static_cast<int>(offset(row));
    if (row == rows) return;
    const long first = offset(row), count = offset(row + 1) - first;
    const long band = is_banded && 4 * length < cols ? 4 * length : cols, left = row * (cols - band) / rows;
    for (long i = 0; i < count; ++i) {
      const long begin = i * band / count, end = (i + 1) * band / count;
      columns[first + i] = static_cast<int>(left + begin + hone::random_below(seed, first + i, end - begin));
    }
  }
};

// hone: each row < rows + 1
void of_a(long row, unsigned long seed, int* a_offsets, int* a_columns, long rows, long inner, long length,
          int banded) {
  Pattern{seed, rows, inner, length, banded != 0}.fill(row, a_offsets, a_columns);
}

// hone: each row < inner + 1
void of_b(long row, unsigned long seed, int* b_offsets, int* b_columns, long inner, long cols, long length,
          int banded) {
  Pattern{seed + 1, inner, cols, length, banded != 0}.fill(row, b_offsets, b_columns);
}
