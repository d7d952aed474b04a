// What a reducer should give in every algorithm.
#pragma once

#include <optional>

#include "shapes.hpp"

/// Any NaN counts as the same.
template <class T>
bool same_bits(const T& a, const T& b) {
  if constexpr (std::is_floating_point_v<T>) {
    return bits(a) == bits(b) || (std::isnan(a) && std::isnan(b));
  } else if constexpr (requires { a.tail; }) {
    return same_bits(a.head, b.head) && same_bits(a.tail, b.tail);
  } else if constexpr (requires { a.head; }) {
    return same_bits(a.head, b.head);
  } else if constexpr (requires { a.index; }) {
    return same_bits(a.value, b.value) && a.index == b.index;
  } else if constexpr (requires { a.min; }) {
    return same_bits(a.min, b.min) && same_bits(a.max, b.max);
  } else {
    return a == b;
  }
}

// NOLINTNEXTLINE
MATCHER_P(HasBits, expected, "") { return same_bits(arg, static_cast<std::remove_cvref_t<decltype(arg)>>(expected)); }

/// Items `first`, `first + step`, and so on.
struct line {
  int64_t first, count, step = 1;
};

/// The reducer's own steps in the serial order, over those `items` of a line that are not NaN. If they are
/// `masked` and not skipped, a line of them is like one of no items.
template <class Reducer, class T>
auto without_nans(const Reducer& reducer, const std::vector<T>& items, line places, bool masked = false) {
  using state = std::optional<decltype(reducer.lift(items[0], 0))>;
  const auto leaf = [&](int64_t i) {
    const T item = items[places.first + (i * places.step)];
    return std::isnan(item) ? state() : state(reducer.lift(item, i));
  };
  const auto join = [&](const state& a, const state& b) { return !a ? b : !b ? a : state(reducer.combine(*a, *b)); };
  const state total = places.count == 0 ? state() : serial_fold(0, places.count, leaf, join);
  const std::vector<T> rest(std::min<int64_t>(places.count, masked ? 0 : 1), not_a_number);
  return total ? reducer.finish(*total) : wf::reduce(wf::cpu{}, rest, wf::skip_nan(reducer));
}

/// A third are NaN, some of them in long ranges.
template <class T>
std::vector<T> noisy_with_nans(int64_t count) {
  auto items = noisy<T>(count);
  for (int64_t i = 0; i < count; ++i) {
    if (bits(items[i]) % 4 == 0 || i / 300 % 9 == 0) items[i] = not_a_number;
  }
  return items;
}

/// `expected(line)` gives what `op` should for those items of `input`, which must be some thousands long.
template <class Input, class Op, class Expected>
void expect_in_every_algorithm(const Input& input, const Op& op, const Expected& expected) {
  const auto count = static_cast<int64_t>(input.size());
  const auto out = output_for<decltype(expected(line{}))>(count);
  // Checks a sample of many results.
  const auto expect = [&](const char* algorithm, int64_t results, const auto& line_of) {
    const auto found = out.read();
    for (int64_t i = 0; i < results; i += 1 + (results > 2000 ? i / 8 : 0))
      ASSERT_TRUE(same_bits(found[i], expected(line_of(i)))) << algorithm << ", result " << i;
  };
  EXPECT_TRUE(same_bits(wf::reduce(where(), input, op), expected({0, count})));

  std::vector<int64_t> lengths = {1, 2, 3, 7, 33, 300, 5, 1025, 64};
  lengths.insert(lengths.end(), 50, 2);
  lengths.push_back((count / 3) - offsets_of(lengths).back());
  const auto offsets = offsets_of(lengths);
  const auto bounds = copy_of(offsets);
  const int64_t pieces = std::ssize(lengths);
  const auto piece_at = [&](int64_t row) { return std::ranges::upper_bound(offsets, row) - offsets.begin() - 1; };
  const auto piece = [&](int64_t i) { return line{offsets[i], lengths[i]}; };

  wf::segmented_reduce(where(), input, bounds, out.data(), op);
  expect("segments", pieces, piece);

  const auto keys = copy_of(generated(count, piece_at));
  wf::reduce_by_key(where(), keys, input, output_for<int64_t>(count), out, output_for<int>(1), op);
  expect("keys", pieces, piece);

  wf::reduce_axes(where(), wf::strided(input, {count / 3, 3}), {0}, out.data(), op);
  expect("columns", 3, [&](int64_t i) { return line{i, count / 3, 3}; });

  wf::inclusive_scan(where(), input, out, op);
  expect("scan", count, [](int64_t i) { return line{0, i + 1}; });

  wf::segmented_exclusive_scan(where(), wf::strided(input, {count / 3, 3}), bounds, out.data(), op);
  expect("scan of rows", count / 3 * 3, [&](int64_t i) {
    const int64_t first = offsets[piece_at(i / 3)];
    return line{(first * 3) + (i % 3), (i / 3) - first, 3};
  });
}
