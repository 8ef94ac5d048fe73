// A row of c is a merge of the rows of b that a's row names. Each entry of a has a cursor into its row of b.
//
// hone: scratch i32 cursors[rows * length]
// hone: scratch i32 lengths[rows]

// Calls `start(column)` for each of the row's columns in turn, and then `add(entry of a, entry of b)` for its products.
template <class Start, class Add>
static void merge(int first, int end, int* cursors, const int* a_columns, const int* b_offsets, const int* b_columns,
                  Start start, Add add) {
  constexpr int kNone = 0x7fffffff;
  const auto head = [&](int i) { return cursors[i] < b_offsets[a_columns[i] + 1] ? b_columns[cursors[i]] : kNone; };
  for (int i = first; i < end; ++i) cursors[i] = b_offsets[a_columns[i]];
  while (true) {
    int least = kNone;
    for (int i = first; i < end; ++i) least = head(i) < least ? head(i) : least;
    if (least == kNone) return;
    start(least);
    for (int i = first; i < end; ++i) {
      if (head(i) == least) add(i, cursors[i]++);
    }
  }
}

// hone: each row < rows
void count(long row, int* lengths, int* cursors, const int* a_offsets, const int* a_columns, const int* b_offsets,
           const int* b_columns) {
  lengths[row] = 0;
  merge(
      a_offsets[row], a_offsets[row + 1], cursors, a_columns, b_offsets, b_columns, [&](int) { ++lengths[row]; },
      [](int, int) {});
}

// hone: once
void sum_lengths(int* c_offsets, const int* lengths, long rows) {
  c_offsets[0] = 0;
  for (long row = 0; row < rows; ++row) c_offsets[row + 1] = c_offsets[row] + lengths[row];
}

// hone: each row < rows
void multiply(long row, int* c_columns, real* c_values, int* cursors, const int* c_offsets, const int* a_offsets,
              const int* a_columns, const real* a_values, const int* b_offsets, const int* b_columns,
              const real* b_values) {
  int place = c_offsets[row] - 1;
  merge(
      a_offsets[row], a_offsets[row + 1], cursors, a_columns, b_offsets, b_columns,
      [&](int column) { c_columns[++place] = column; },
      [&](int in_a, int in_b) { c_values[place] += a_values[in_a] * b_values[in_b]; });
}
