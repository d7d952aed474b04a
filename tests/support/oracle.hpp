// The fixed order, as its definition. Tests and benchmarks take their answers from here, never from the library.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

/// The tree over `leaf(first)` to `leaf(first + count - 1)`.
template <class Leaf, class Op>
auto serial_fold(std::int64_t first, std::int64_t count, const Leaf& leaf, const Op& op) -> decltype(leaf(first)) {
  if (count == 1) return leaf(first);
  const auto split = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(count - 1)));
  return op(serial_fold(first, split, leaf, op), serial_fold(first + split, count - split, leaf, op));
}

/// The tree over `count` items, each converted to `Accumulator`.
template <class Accumulator, class T, class Op>
Accumulator serial_fold(const T* items, std::int64_t count, const Op& op) {
  return serial_fold(0, count, [items](std::int64_t i) { return Accumulator(items[i]); }, op);
}

/// `serial_fold` of each prefix of `count` leaves from `first`, in n log n steps instead of n^2: a prefix is the
/// largest power of two below its length, and then a prefix of the rest.
template <class Leaf, class Op>
auto serial_scan(std::int64_t first, std::int64_t count, const Leaf& leaf, const Op& op) {
  std::vector<decltype(leaf(first))> results;
  results.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) results.push_back(leaf(first + i));
  const auto scan = [&](const auto& self, std::int64_t begin, std::int64_t length) -> void {
    if (length <= 1) return;
    const auto split = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(length - 1)));
    self(self, begin, split);
    self(self, begin + split, length - split);
    for (std::int64_t i = split; i < length; ++i)
      results[begin + i] = op(results[begin + split - 1], results[begin + i]);
  };
  scan(scan, 0, count);
  return results;
}

/// For each of `count` leaves from `first`, the tree over all of them with the earlier ones absent.
template <class Leaf, class Op>
auto serial_reverse_scan(std::int64_t first, std::int64_t count, const Leaf& leaf, const Op& op) {
  std::vector<decltype(leaf(first))> results;
  results.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) results.push_back(leaf(first + i));
  const auto scan = [&](const auto& self, std::int64_t begin, std::int64_t length) -> void {
    if (length <= 1) return;
    const auto split = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(length - 1)));
    self(self, begin, split);
    self(self, begin + split, length - split);
    for (std::int64_t i = 0; i < split; ++i) results[begin + i] = op(results[begin + i], results[begin + split]);
  };
  scan(scan, 0, count);
  return results;
}
