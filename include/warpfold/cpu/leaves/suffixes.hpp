// A scan from the end, over states in memory.
#pragma once

#include <warpfold/cpu/leaves/vectors.hpp>

namespace warpfold::detail {

/// At each level of the tree, every left half takes its right half's total. `take(first, count, right)` must join
/// state `right` to the right of each of `count` states from `first`.
template <class Take>
void scan_suffixes(int length, const Take& take) {
  const int whole = length & ~7;
  for (int run = 0; run < whole; run += 8) {
    repeat<4>([&](int pair) { take(run + (2 * pair), 1, run + (2 * pair) + 1); });
    repeat<2>([&](int half) { take(run + (4 * half), 2, run + (4 * half) + 2); });
    take(run, 4, run + 4);
  }
  for (int size = 1; size < length; size *= 2) {
    for (int left = size < 8 ? whole : 0; left + size < length; left += 2 * size) take(left, size, left + size);
  }
}

}  // namespace warpfold::detail
