// hone: scratch real low[rows, rank]

// hone: each row < rows, r < rank
void shrink(long row, long r, real* low, const real* x, const int* ids, const real* down, long inputs, long rank) {
  real sum = 0;
  for (long p = 0; ids[row] >= 0 && p < inputs; ++p)
    sum += down[(ids[row] * rank + r) * inputs + p] * x[row * inputs + p];
  low[row * rank + r] = sum;
}

// hone: each row < rows, col < outputs
void expand(long row, long col, real* y, const real* low, const int* ids, const real* up, long outputs, long rank,
            float scale) {
  real sum = 0;
  for (long r = 0; ids[row] >= 0 && r < rank; ++r)
    sum += up[(ids[row] * outputs + col) * rank + r] * low[row * rank + r];
  y[row * outputs + col] += scale * sum;
}
