// Scans of segments, runs of keys and axes.
#include <numeric>

#include "support/scans.hpp"

namespace {

using testing::ElementsAre;

/// Inclusive into another array, and then exclusive in place. `Width` columns, or none if it is 0.
template <bool Rows = false, class T, class Op>
void expect_segments(const std::vector<T>& items, const std::vector<int>& offsets, const Op& op, const T& first,
                     int64_t width = 1) {
  const auto copy = copy_of(items);
  const auto bounds = copy_of(offsets);
  const auto input = [&] {
    if constexpr (Rows) return wf::strided(copy, {offsets.back(), width});
    else return wf::range(copy.data(), copy.size());
  }();
  const auto out = output_for<T>(std::ssize(items));
  const auto expected = scans_of(items, offsets, width, op);
  wf::segmented_inclusive_scan(where(), input, bounds, out, op);
  EXPECT_TRUE(holds(out, expected));
  wf::segmented_exclusive_scan(where(), input, bounds, copy, wf::or_else(op, first));
  EXPECT_TRUE(holds(copy, shifted(expected, offsets, width, first)));
}

void expect_mixed(const std::vector<int64_t>& lengths) {
  const auto offsets = offsets_of(lengths);
  expect_segments(noisy<uint32_t>(offsets.back()), offsets, mix{}, no_items);
}

TEST(SegmentedScan, StartsAfreshOnEverySeam) {
  expect_mixed({});
  expect_mixed({0, 0});
  expect_mixed({1024, 0, 1, 1023, 1025, 8, 8192, 0, 8193, 1});
  expect_mixed(seams(1 << 14));
}

TEST(SegmentedScan, OfRandomShapesGivesWhatEachGivesAlone) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    const auto offsets = offsets_of(ragged_lengths(seed, on_real_device ? 40'000 << (2 * (seed / 3)) : 15'000));
    if (seed % 3 == 0) expect_segments(noisy<uint32_t>(offsets.back()), offsets, mix{}, no_items);
    if (seed % 3 == 1) expect_segments(noisy<float>(offsets.back()), offsets, wf::plus{}, 5.0F);
    if (seed % 3 == 2) expect_segments(noisy_maps(offsets.back()), offsets, regrouped_compose{}, affine{1, 0});
  }
}

std::vector<int64_t> mostly_tiny(int64_t count) {
  return generated(count, [](int64_t i) { return i % 5003 == 70 ? 700 : i % 301 == 7 ? 4 + (i % 9) : i % 7 % 4; });
}

/// So many that a warp gets dozens, on any device.
TEST(SegmentedScan, OfMostlyTinyOnesGoesOverSeveralTiles) { expect_mixed(mostly_tiny(140'000)); }

/// Few are long enough to fill the GPU, so one warp meets all that are.
TEST(SegmentedScan, SortedByLengthGoesOverSeveralTiles) {
  std::vector<int64_t> lengths(on_real_device ? 12'000'000 : 30'000, 1);
  for (int i = 0; i < 60; ++i) lengths[i] = on_real_device ? 2040 - i : 1000 - i;
  expect_mixed(lengths);
}

TEST(SegmentedScan, TakesRows) {
  for (const int64_t width : {0, 1, 2, 3, 9, 16, 33}) {
    SCOPED_TRACE(width);
    auto lengths = ragged_lengths(static_cast<unsigned>(width) + 4, 6000 / (width + 1));
    lengths.push_back(45'000 / (width + 1));
    const auto offsets = offsets_of(lengths);
    expect_segments<true>(noisy<uint32_t>(offsets.back() * width), offsets, mix{}, no_items, width);
    if (width % 3 == 0)
      expect_segments<true>(noisy_maps(offsets.back() * width), offsets, regrouped_compose{}, affine{1, 0}, width);
  }
}

TEST(SegmentedScan, GivesTheOperatorOnlyRealNeighbours) {
  const buffer<int> strays = {0};
  const auto offsets = offsets_of({3, 0, 1, 70, 513, 9, 3300, 2});
  for (const int64_t width : {1, 3, 19}) {
    const auto items = intervals(offsets.back(), width);
    const auto copy = copy_of(items);
    const auto bounds = copy_of(offsets);
    wf::segmented_exclusive_scan(where(), wf::strided(copy, {offsets.back(), width}), bounds, copy,
                                 wf::or_else(join_touching{strays.data()}, interval{}));
    EXPECT_TRUE(holds(copy, shifted(scans_of(items, offsets, width, span_both), offsets, width, interval{})));
  }
  EXPECT_EQ(strays.read(0), 0);
}

TEST(SegmentedScan, CountsIndicesWithinEachSegment) {
  const buffer<int64_t> offsets = {0, 2, 2, 700, 20'000};
  const auto out = output_for<wf::indexed<int>>(20'000);
  wf::segmented_inclusive_scan(where(), wf::iota(20'000), offsets, out, wf::argmax{});
  EXPECT_TRUE(holds(out, generated(20'000, [](int64_t i) {
                      return wf::indexed<int>{static_cast<int>(i), i - (i < 2 ? 0 : i < 700 ? 2 : 700)};
                    })));
}

TEST(SegmentedScan, LeavesGapsAsTheyAre) {
  const buffer<int> items = {1, 2, 3, 4, 5, 6, 7};
  const buffer<int> begins = {4, 1, 5};
  const buffer<int> ends = {6, 3, 5};
  wf::segmented_inclusive_scan(where(), items, wf::segments(begins, ends), items, 100, wf::plus{});
  EXPECT_THAT(items.read(), ElementsAre(1, 102, 105, 4, 105, 111, 7));
}

TEST(BadSegmentsOfAScan, AreRefusedOnTheCpuAndEmptyOnTheGpu) {
  const buffer<int> items = {1, 2, 3, 4};
  const buffer<int> begins = {0, 2, -1};
  const buffer<int> ends = {2, 5, 1};
  const auto scan = [&] {
    wf::segmented_inclusive_scan(where(), items, wf::segments(begins, ends), items, 100, wf::plus{});
  };
#if WARPFOLD_HAS_GPU
  scan();
  EXPECT_THAT(items.read(), ElementsAre(101, 103, 3, 4));
#else
  expect_refusal(scan, "segment 1 runs from 2 to 5");
  EXPECT_THAT(items.read(), ElementsAre(1, 2, 3, 4));
#endif
  expect_refusal([&] { wf::segmented_inclusive_scan(where(), wf::range(items.data(), 3), ends, ends, 0, wf::plus{}); },
                 "overlaps the offsets");
}

TEST(OverlappingSegments, AreRefusedOnTheCpuAndStayInBoundsOnTheGpu) {
  const auto ones = copy_of(std::vector(20'000, 1));
  const auto out = output_for<int>(20'000);
  const buffer<int> begins = {7, 7, 7, 7, 0, 7};
  const buffer<int> ends = {20'000, 20'000, 20'000, 20'000, 3, 20'000};
  const auto scan = [&] {
    wf::segmented_inclusive_scan(where(), ones, wf::segments(begins, ends), out, 0, wf::plus{});
  };
#if WARPFOLD_HAS_GPU
  scan();
  EXPECT_TRUE(holds(out, generated(20'000, [](int64_t i) {
                      return static_cast<int>(i < 3 ? i + 1 : i < 7 ? 0 : i - 6);
                    })));
#else
  expect_refusal(scan, "both hold item 7");
#endif
  expect_refusal([&] { wf::check_disjoint(where(), wf::segments(begins, ends), 20'000); }, "both hold item 7");
  expect_refusal([&] { wf::check_disjoint(where(), wf::segments(begins, ends), 9); }, "segment 0 runs from 7");
  wf::check_disjoint(where(), wf::segments(wf::range(begins.data() + 3, 2), wf::range(ends.data() + 3, 2)), 20'000);
}

template <bool Rows = false>
void expect_runs(const std::vector<int64_t>& lengths, int64_t width = 1) {
  const auto offsets = offsets_of(lengths);
  std::vector<int> numbers;
  for (size_t run = 0; run < lengths.size(); ++run) numbers.insert(numbers.end(), lengths[run], static_cast<int>(run));
  const auto keys = copy_of(numbers);
  const auto items = noisy<uint32_t>(offsets.back() * width);
  const auto expected = scans_of(items, offsets, width, mix{});
  const auto copy = copy_of(items);
  if constexpr (Rows) {
    wf::exclusive_scan_by_key(where(), keys, wf::strided(copy, {offsets.back(), width}), copy, mix_or_none);
    EXPECT_TRUE(holds(copy, shifted(expected, offsets, width, no_items)));
  } else {
    wf::inclusive_scan_by_key(where(), keys, copy, copy, mix{});
    EXPECT_TRUE(holds(copy, expected));
  }
}

TEST(ScanByKey, GivesWhatEachRunGivesAlone) {
  expect_runs({});
  expect_runs({1});
  expect_runs({1024, 1, 1023, 6144, 8192, 8191, 1, 1});
  expect_runs(std::vector<int64_t>(3000, 1));
  expect_runs(mostly_tiny(6000));
  for (unsigned seed = 0; seed < 12; seed += 2)
    expect_runs(ragged_lengths(seed, on_real_device ? 40'000 << (seed / 2) : 20'000));
}

TEST(ScanByKey, TakesRows) {
  for (const int64_t width : {0, 3, 40}) expect_runs<true>(ragged_lengths(4, 40'000 / (width + 1)), width);
  expect_runs<true>({1, 9, 300, 3, 2}, 130);
}

struct same_tens {
  WARPFOLD_HOST_DEVICE bool operator()(int left, int right) const { return left / 10 == right / 10; }
};

TEST(ScanByKey, ComparesAsToldAndRefusesToOverwriteKeys) {
  const buffer<int> keys = {1, 5, 12, 19, 10, 3};
  const auto out = output_for<int>(6);
  const auto scan_into = [&](const auto& values, const auto& target) {
    wf::exclusive_scan_by_key(where(), wf::compare_by(keys, same_tens{}), values, target, 100, wf::plus{});
  };
  scan_into(keys, out);
  EXPECT_THAT(out.read(), ElementsAre(100, 101, 100, 112, 131, 100));
  expect_refusal([&] { scan_into(keys, keys); }, "overlaps the keys");
  expect_refusal([&] { scan_into(buffer<int>{1, 2}, out); }, "6 items and another 2");
}

/// `strides` may be any that keep within as many items as the shape has.
void expect_axis(const std::vector<int64_t>& shape, const std::vector<int64_t>& strides, int axis) {
  const auto product = [&](int64_t first, int64_t last) {
    return std::accumulate(shape.begin() + first, shape.begin() + last, int64_t{1}, std::multiplies<>{});
  };
  const int64_t count = product(0, std::ssize(shape));
  const auto items = noisy<uint32_t>(count);
  const auto in_order = generated(count, [&](int64_t i) {
    int64_t place = 0;
    for (size_t d = shape.size(); d-- > 0; i /= shape[d])
      place += (strides[d] < 0 ? (i % shape[d]) - (shape[d] - 1) : i % shape[d]) * strides[d];
    return items[place];
  });
  const auto offsets = offsets_of(std::vector(product(0, axis), shape[axis]));
  const int64_t width = product(axis + 1, std::ssize(shape));
  const auto expected = scans_of(in_order, offsets, width, mix{});

  const auto copy = copy_of(items);
  const auto out = output_for<uint32_t>(count);
  wf::inclusive_scan_axis(where(), wf::strided(copy, shape, strides), axis, out, mix{});
  EXPECT_TRUE(holds(out, expected)) << testing::PrintToString(shape) << " axis " << axis;
  const auto packed = copy_of(in_order);
  wf::exclusive_scan_axis(where(), wf::strided(packed, shape), axis - std::ssize(shape), packed, mix_or_none);
  EXPECT_TRUE(holds(packed, shifted(expected, offsets, width, no_items)))
      << testing::PrintToString(shape) << " axis " << axis;
}

TEST(ScanAxis, GivesWhatEachLineGivesAlone) {
  for (const int axis : {0, 1}) {
    expect_axis({3, 7}, {7, 1}, axis);
    expect_axis({0, 4}, {4, 1}, axis);
    expect_axis({2, 9001}, {9001, 1}, axis);
    expect_axis({7001, 3}, {1, 7001}, axis);
    expect_axis({1100, 20}, {-20, 1}, axis);
  }
  for (const int axis : {0, 1, 2, 3}) expect_axis({5, 1, 37, 35}, {1, 0, -175, 5}, axis);
}

TEST(ScanAxis, GoesDownColumnsInOneStepOrSeveral) {
  for (const int64_t rows : {5, 16, 17, 250, 1000}) expect_axis({rows, 37}, {37, 1}, 0);
  expect_axis({3, 70, 12}, {840, 12, 1}, 1);
  if (on_real_device) expect_axis({5003, 3208}, {3208, 1}, 0);
}

TEST(ScanAxis, RefusesABadAxisAndAnotherLayoutInPlace) {
  const buffer<uint32_t> items = {1, 2, 3, 4, 5, 6};
  expect_refusal([&] { wf::inclusive_scan_axis(where(), wf::strided(items, {2, 3}), 2, items, mix{}); },
                 "axis 2 is out of range");
  expect_refusal([&] { wf::inclusive_scan_axis(where(), wf::strided(items, {2, 3}, {1, 2}), 0, items, mix{}); },
                 "not item for item");
}

}  // namespace
