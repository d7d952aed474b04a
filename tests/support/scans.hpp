// What scans should give, and operators that take each of their paths.
#pragma once

#include "shapes.hpp"

/// `compose`, with the promise that opens the work-efficient path.
struct regrouped_compose : compose {};

template <>
struct wf::operator_traits<regrouped_compose> {
  static constexpr bool any_grouping = true;
};

/// The inclusive scan of each segment, in each of `width` columns. Places in no segment hold `T{}`.
template <class T, class Offset, class Op>
std::vector<T> scans_of(const std::vector<T>& items, const std::vector<Offset>& offsets, int64_t width, const Op& op) {
  std::vector<T> results(items.size());
  for (size_t segment = 0; segment + 1 < offsets.size(); ++segment) {
    for (int64_t column = 0; column < width; ++column) {
      const auto leaf = [&](int64_t row) { return items[(row * width) + column]; };
      int64_t row = offsets[segment];
      for (const T& result : serial_scan(row, offsets[segment + 1] - row, leaf, op))
        results[(row++ * width) + column] = result;
    }
  }
  return results;
}

template <class T, class Op>
std::vector<T> scan_of(const std::vector<T>& items, const Op& op) {
  return scans_of(items, std::vector<size_t>{0, items.size()}, 1, op);
}

/// Inclusive results made exclusive: each segment moves down a row, behind `first`.
template <class T, class Offset>
std::vector<T> shifted(std::vector<T> results, const std::vector<Offset>& offsets, int64_t width, const T& first) {
  for (size_t segment = 0; segment + 1 < offsets.size(); ++segment) {
    const int64_t begin = offsets[segment] * width;
    for (int64_t i = (offsets[segment + 1] * width) - 1; i >= begin; --i)
      results[i] = i < begin + width ? first : results[i - width];
  }
  return results;
}

template <class T>
std::vector<T> shifted(const std::vector<T>& results, const T& first) {
  return shifted(results, std::vector<size_t>{0, results.size()}, 1, first);
}

/// Touching intervals, in each of `width` columns.
inline std::vector<interval> intervals(int64_t rows, int64_t width = 1) {
  return generated(rows * width, [&](int64_t i) {
    const auto first = static_cast<int>((i % width * 2 * rows) + (i / width));
    return interval{first, first + 1};
  });
}

inline interval span_both(interval left, interval right) { return {left.first, right.last}; }
