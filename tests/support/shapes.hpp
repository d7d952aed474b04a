// Seeded random segments, and what each should give.
#pragma once

#include "backend.hpp"
#include "items.hpp"
#include "oracle.hpp"

/// Offsets for `lengths`, after a gap.
template <class Offset = int>
std::vector<Offset> offsets_of(const std::vector<int64_t>& lengths, Offset gap = 0) {
  std::vector<Offset> offsets = {gap};
  for (const int64_t length : lengths) offsets.push_back(offsets.back() + static_cast<Offset>(length));
  return offsets;
}

/// Lengths that add up to about `total`. Each seed has its own mix of empty, tiny, middling and giant ones.
inline std::vector<int64_t> ragged_lengths(unsigned seed, int64_t total) {
  std::mt19937_64 random(seed);
  const auto usual_bits = seed % 12;
  std::vector<int64_t> lengths;
  for (int64_t left = total; left > 0; left -= lengths.back() + 1) {
    const auto length_bits = random() % 16 == 0 ? random() % (seed % 2 == 0 ? 17 : 9) : usual_bits;
    lengths.push_back(std::min(static_cast<int64_t>(random() % ((1U << length_bits) + 2)), left));
  }
  return lengths;
}

/// `mix` over `leaf(begin)` to `leaf(end - 1)`, or `no_items`.
inline constexpr uint32_t no_items = 0xe;

template <class Leaf>
uint32_t mixed(int64_t begin, int64_t end, const Leaf& leaf) {
  return begin == end ? no_items : serial_fold(begin, end - begin, leaf, mix{});
}

inline const auto mix_or_none = wf::or_else(mix{}, no_items);  // NOLINT(*-throwing-static-initialization)

template <class T>
buffer<T> output_for(int64_t count) {
  return copy_of(std::vector<T>(count));
}

/// Names the first difference, where `EXPECT_EQ` would print two long lists.
template <class T>
testing::AssertionResult holds(const buffer<T>& out, const std::vector<T>& expected) {
  const auto found = out.read();
  if (found.size() < expected.size()) return testing::AssertionFailure() << "the output is too short";
  for (size_t i = 0; i < expected.size(); ++i) {
    bool equal = found[i] == expected[i];
    if constexpr (std::is_floating_point_v<T>) equal = bits(found[i]) == bits(expected[i]);
    if (equal) continue;
    return testing::AssertionFailure() << "result " << i << " is " << testing::PrintToString(found[i]) << ", not "
                                       << testing::PrintToString(expected[i]);
  }
  return testing::AssertionSuccess();
}
