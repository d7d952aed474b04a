// The fixed order, as its definition. Tests and benchmarks take their answers from here, never from the library.
#pragma once

#include <bit>
#include <cstdint>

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
