// hone: scratch real values[2, rows, width]
#include <hone/reference.hpp>

// hone: for layer < layers

// hone: each i < cdiv(rows, 16), j < width / 4
void multiply(long layer, long i, long j, real* y, real* values, const real* x, const real* weights, const real* biases,
              long rows, long layers, long width) {
  const bool is_last = layer == layers - 1;
  const real* from = layer == 0 ? x : values + (layer - 1) % 2 * rows * width;
  real* to = is_last ? y : values + layer % 2 * rows * width;
  hone::dot_products(
      {16 * i, rows}, {4 * j, width}, width, [&](long row, long p) { return from[row * width + p]; },
      [&](long col, long p) { return weights[(layer * width + col) * width + p]; },
      [&](long row, long col, real sum) {
        sum += biases[layer * width + col];
        to[row * width + col] = is_last || !(sum < 0) ? sum : 0;
      });
}

// hone: end
