// The shapes of the segmented cases, and the check of their results.
#pragma once

#include <cmath>
#include <functional>
#include <random>

#include "../tests/support/oracle.hpp"
#include "harness.hpp"

namespace bench {

/// Gives the length of a segment from its number and a random word.
using lengths = std::function<double(std::size_t segment, std::uint64_t word)>;

inline lengths uniform(std::uint64_t mean) {
  return [mean](std::size_t /*segment*/, std::uint64_t word) { return static_cast<double>(word % ((2 * mean) + 1)); };
}

/// 1 / u, for u uniform in (0, 1].
inline double power_law(std::size_t /*segment*/, std::uint64_t word) {
  return std::floor(0x1p64 / (static_cast<double>(word) + 1));
}

inline lengths one_giant(int items) {
  return [items](std::size_t segment, std::uint64_t /*word*/) { return segment == 1000 ? items / 2 : 8; };
}

inline lengths constant(int length) {
  return [length](std::size_t /*segment*/, std::uint64_t /*word*/) { return length; };
}

inline std::vector<std::pair<std::string, lengths>> twelve_distributions(int items) {
  std::vector<std::pair<std::string, lengths>> all = {
      {"power_law", power_law}, {"one_giant", one_giant(items)}, {"one_segment", constant(items)}};
  for (const int mean : {4, 16, 64, 256, 1024, 4096, 1 << 16, 1 << 20, 1 << 24})
    all.emplace_back("mean_" + std::to_string(mean), uniform(mean));
  return all;
}

inline std::vector<int> keys_in_runs(int items, int length) {
  std::vector<int> keys(items);
#pragma omp parallel for
  for (int i = 0; i < items; ++i) keys[i] = i / length;
  return keys;
}

inline std::vector<int> offsets_for(int items, const lengths& length_of) {
  std::mt19937_64 random(1);
  std::vector<int> offsets = {0};
  while (offsets.back() < items)
    offsets.push_back(static_cast<int>(std::min<double>(items, offsets.back() + length_of(offsets.size(), random()))));
  return offsets;
}

/// Whether `sums` holds, for each segment and then each of `features`, the oracle's sum of `item(row, feature)`.
template <class Item>
bool sums_are_right(const std::vector<float>& sums, const std::vector<int>& offsets, std::int64_t features,
                    const Item& item) {
  std::int64_t wrong = 0;
#pragma omp parallel for reduction(+ : wrong) schedule(guided)
  for (std::int64_t place = 0; place < (std::ssize(offsets) - 1) * features; ++place) {
    const int begin = offsets[place / features];
    const int end = offsets[(place / features) + 1];
    const auto leaf = [&, feature = place % features](std::int64_t row) -> float { return item(row, feature); };
    wrong += sums[place] == (begin == end ? 0.0F : serial_fold(begin, end - begin, leaf, std::plus<>{})) ? 0 : 1;
  }
  return wrong == 0;
}

/// Whether `sums` holds the oracle's running sums down each segment of `items`, which are rows of `features`.
inline bool running_sums_are_right(const std::vector<float>& sums, const std::vector<int>& offsets,
                                   std::int64_t features, const std::vector<float>& items) {
  std::int64_t wrong = 0;
#pragma omp parallel for reduction(+ : wrong) schedule(guided)
  for (std::int64_t line = 0; line < (std::ssize(offsets) - 1) * features; ++line) {
    const auto place = [&](std::int64_t row) { return (row * features) + (line % features); };
    const auto leaf = [&](std::int64_t row) { return items[place(row)]; };
    std::int64_t row = offsets[line / features];
    for (const float sum : serial_scan(row, offsets[(line / features) + 1] - row, leaf, std::plus<>{}))
      wrong += sums[place(row++)] == sum ? 0 : 1;
  }
  return wrong == 0;
}

}  // namespace bench
