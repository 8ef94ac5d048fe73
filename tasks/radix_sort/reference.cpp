// A counting sort by each byte, from the lowest.
//
// hone: scratch u32 spare[2, n]

static void sort_by_byte(unsigned* to_keys, unsigned* to_values, const unsigned* keys, const unsigned* values, long n,
                         int shift) {
  long starts[257] = {};
  for (long i = 0; i < n; ++i) ++starts[(keys[i] >> shift & 255) + 1];
  for (int byte = 0; byte < 256; ++byte) starts[byte + 1] += starts[byte];
  for (long i = 0; i < n; ++i) {
    const long place = starts[keys[i] >> shift & 255]++;
    to_keys[place] = keys[i];
    to_values[place] = values[i];
  }
}

// hone: once
void reference(unsigned* sorted_keys, unsigned* sorted_values, unsigned* spare, const unsigned* keys,
               const unsigned* values, long n) {
  sort_by_byte(spare, spare + n, keys, values, n, 0);
  sort_by_byte(sorted_keys, sorted_values, spare, spare + n, n, 8);
  sort_by_byte(spare, spare + n, sorted_keys, sorted_values, n, 16);
  sort_by_byte(sorted_keys, sorted_values, spare, spare + n, n, 24);
}
