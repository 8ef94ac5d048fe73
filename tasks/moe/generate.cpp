// An uneven routing. One expert in 16 gets no token, and the busiest of 128 gets five times its share. A token may
// choose an expert twice.
#include <hone/reference.hpp>

// hone: each slot < tokens * top
void choose(long slot, unsigned long seed, int* choices, int experts) {
  const int chosen = experts - experts / 16;
  const auto by_demand = static_cast<long>(pow(hone::random_fraction(~seed, slot), 1.5) * chosen);
  choices[slot] = hone::scattered(seed, by_demand, experts);
}
