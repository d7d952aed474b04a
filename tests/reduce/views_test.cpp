#include <algorithm>

#include "support/backend.hpp"
#include "support/items.hpp"
#include "support/oracle.hpp"

namespace {

/// Reads every third item.
struct thirds {
  using value_type = uint32_t;
  using difference_type = std::ptrdiff_t;
  const uint32_t* at;

  WARPFOLD_HOST_DEVICE uint32_t operator*() const { return *at; }
  WARPFOLD_HOST_DEVICE uint32_t operator[](difference_type i) const { return at[3 * i]; }
  WARPFOLD_HOST_DEVICE difference_type operator-(thirds other) const { return (at - other.at) / 3; }
};

TEST(Range, TakesAnyRandomAccessIterator) {
  for (const int64_t count : {1, 1025, 20'001}) {
    const auto items = noisy<uint32_t>(3 * count);
    EXPECT_EQ(wf::reduce(wf::cpu{}, wf::range(thirds{items.data()}, 1), mix{}), *thirds{items.data()});
    const auto copy = copy_of(items);
    EXPECT_EQ(wf::reduce(where(), wf::range(thirds{copy.begin()}, thirds{copy.end()}), mix{}),
              serial_fold(0, count, [&](int64_t i) { return items[3 * i]; }, mix{}));
  }
}

TEST(Range, RefusesWhatCannotBeAnArray) {
  const buffer<int> items = {1, 2, 3};
  const auto* const straddling = reinterpret_cast<const int*>(reinterpret_cast<const char*>(items.data()) + 1);
  expect_refusal([&] { return wf::range(items.data(), -3); }, "-3");
  expect_refusal([&] { return wf::range(items.end(), items.begin()); }, "negative");
  expect_refusal([&] { return wf::reduce(where(), wf::range(straddling, 2), wf::sum{}); }, "aligned");
  expect_refusal([] { return wf::reduce(where(), wf::range(static_cast<int*>(nullptr), 2), wf::sum{}); }, "null");
}

TEST(Range, ReadsItsCountAndInitLate) {
  const auto items = noisy<uint32_t>(40'000);
  const auto copy = copy_of(items);
  const buffer<uint32_t> init = {9};
  for (const int count : {0, 1, 1024, 8193, 30'000, 40'000}) {
    const buffer<int> wanted = {count};
    const auto input = wf::range(copy.data(), wf::device_value(wanted.data()), copy.size());
    EXPECT_EQ(wf::reduce(where(), input, wf::device_value(init.data()), mix{}),
              count == 0 ? 9 : mix{}(9, serial_fold<uint32_t>(items.data(), count, mix{})));
  }
}

TEST(Range, NeverFollowsABadLateCount) {
  const buffer<int> items = {1, 2, 3};
  for (const int64_t count : {-1, 4}) {
    const buffer<int64_t> wanted = {count};
    const auto sum = [&] {
      return wf::reduce(where(), wf::range(items.data(), wf::device_value(wanted.data()), 3), wf::sum{});
    };
    if (WARPFOLD_HAS_GPU) EXPECT_EQ(sum(), count < 0 ? 0 : 6);
    else expect_refusal(sum, "between 0 and 3");
  }
}

TEST(Iota, Counts) {
  EXPECT_EQ(wf::reduce(where(), wf::iota(100'000), wf::sum{}), 4'999'950'000);
  EXPECT_EQ(wf::reduce(where(), wf::iota(-5, 3), wf::sum{}), -12);
  expect_refusal([] { return wf::iota(3, 2); }, "negative");
}

struct blend {
  WARPFOLD_HOST_DEVICE uint32_t operator()(const wf::tuple<std::uint8_t, uint64_t, int>& fields) const {
    const auto& [narrow, wide, place] = fields;
    return (narrow * static_cast<uint32_t>(wide >> 9)) + place;
  }
};

TEST(Zip, PairsInputsOfAnyWidthAndAlignment) {
  for (const int count : {1, 513, 20'001}) {
    const auto narrow = noisy<std::uint8_t>(count + 5);
    const auto wide = noisy<uint64_t>(count + 1);
    const auto narrow_copy = copy_of(narrow);
    const auto wide_copy = copy_of(wide);
    const auto rows =
        wf::zip(wf::range(narrow_copy.data() + 5, count), wf::range(wide_copy.data() + 1, count), wf::iota(count));
    const auto leaf = [&](int64_t i) { return blend{}({narrow[i + 5], wide[i + 1], static_cast<int>(i)}); };
    EXPECT_EQ(wf::reduce(where(), wf::transform(rows, blend{}), mix{}), serial_fold(0, count, leaf, mix{}));
  }
}

TEST(Zip, RefusesUnequalLengths) {
  expect_refusal([] { return wf::zip(wf::iota(3), wf::iota(4)); }, "3 items and another 4");
}

TEST(Gather, FoldsInTheOrderOfItsIndices) {
  const auto values = noisy<uint32_t>(777);
  const auto values_copy = copy_of(values);
  for (const int64_t count : seams(1 << 13)) {
    auto indices = noisy<int>(count);
    for (int& index : indices) index = (index & 0xffff) % 777;
    const auto indices_copy = copy_of(indices);
    const auto gathered = wf::gather(values_copy, indices_copy);
    const auto leaf = [&](int64_t i) { return values[indices[i]]; };
    const auto items = generated(count, leaf);
    EXPECT_EQ(wf::reduce(where(), gathered, mix{}), serial_fold(0, count, leaf, mix{}));
    EXPECT_EQ(wf::reduce(where(), gathered, wf::argmax{}).index, std::ranges::max_element(items) - items.begin());
  }
}

TEST(Gather, NeverFollowsABadIndex) {
  const buffer<uint32_t> values = {10, 20, 30};
  const auto fold = [&](const buffer<int>& indices) { return wf::reduce(where(), wf::gather(values, indices), mix{}); };
  if (WARPFOLD_HAS_GPU) {
    // An absent item keeps its place, so 20 pairs with 30 and not with 10.
    EXPECT_EQ(fold({0, -1, 1, 2, 3}), mix{}(10, mix{}(20, 30)));
    expect_refusal([&] { return fold({3, -1}); }, "no item is present");
  } else {
    expect_refusal([&] { return fold({0, -1, 1, 2, 3}); }, "index -1 at position 1");
  }
}

}  // namespace
