#include <algorithm>
#include <numeric>

#include "support/scans.hpp"

namespace {

using testing::ElementsAre;

template <class Result, class T, class... Fold>
std::vector<Result> scanned(const std::vector<T>& items, const Fold&... fold) {
  const auto out = output_for<Result>(std::ssize(items));
  wf::inclusive_scan(where(), copy_of(items), out, fold...);
  return out.read();
}

/// Inclusive into another array, and then exclusive in place.
template <class T, class Op>
void expect_prefixes(const std::vector<T>& items, const Op& op, const T& first) {
  const auto input = copy_of(items);
  const auto out = output_for<T>(std::ssize(items));
  const auto expected = scan_of(items, op);
  wf::inclusive_scan(where(), input, out, op);
  EXPECT_TRUE(holds(out, expected)) << items.size() << " items";
  wf::exclusive_scan(where(), input, input, wf::or_else(op, first));
  EXPECT_TRUE(holds(input, shifted(expected, first))) << items.size() << " items";
}

TEST(Scan, GivesReduceOfEveryPrefix) {
  const auto items = noisy<uint32_t>(20'000);
  const auto results = scanned<uint32_t>(items, mix{});
  for (int64_t count = 1; count <= 20'000; count += 1 + (count / 50))
    ASSERT_EQ(results[count - 1], serial_fold<uint32_t>(items.data(), count, mix{})) << count;
}

TEST(Scan, FollowsTheOrderOnEverySeam) {
  expect_prefixes(noisy<uint32_t>(0), mix{}, no_items);
  for (const int64_t count : seams(1 << 14)) {
    expect_prefixes(noisy<uint32_t>(count), mix{}, no_items);
    expect_prefixes(noisy<float>(count), wf::plus{}, 9.0F);
  }
}

TEST(Scan, FollowsTheOrderOverSeveralTiles) {
  expect_prefixes(noisy<uint32_t>((67 << 13) + 5), mix{}, no_items);
  expect_prefixes(noisy<double>((35 << 12) + 1), wf::plus{}, 0.0);
  if (!on_real_device) return;
  for (const int tiles : {32, 300, 527, 528, 2113})
    expect_prefixes(noisy<uint32_t>((tiles << 13) + 5), mix{}, no_items);
}

TEST(Scan, RegroupsOnlyWhereThatChangesNothing) {
  for (const int64_t count : {1, 2, 5, 129, 1025, 8192, 60'001}) {
    expect_prefixes(noisy<int>(count), wf::plus{}, -1);
    expect_prefixes(noisy_maps(count), regrouped_compose{}, affine{1, 0});
  }
}

TEST(Scan, TakesAnyAlignment) {
  constexpr int count = 17'000;
  const auto items = noisy<float>(count + 3);
  const auto input = copy_of(items);
  for (const auto& [from, to] : {std::pair{1, 0}, {0, 3}, {2, 2}}) {
    const auto out = output_for<float>(count + to);
    wf::inclusive_scan(where(), wf::range(input.data() + from, count), out.data() + to, wf::plus{});
    auto expected = serial_scan(from, count, [&](int64_t i) { return items[i]; }, std::plus<>{});
    expected.insert(expected.begin(), to, 0);
    EXPECT_TRUE(holds(out, expected));
  }
}

TEST(Scan, JoinsTheInitLast) {
  const auto items = noisy<uint32_t>(9000);
  auto expected = scan_of(items, mix{});
  for (uint32_t& result : expected) result = mix{}(7, result);
  EXPECT_EQ(scanned<uint32_t>(items, 7U, mix{}), expected);
  const buffer<uint32_t> seven = {7};
  const auto input = copy_of(items);
  wf::exclusive_scan(where(), input, input, wf::device_value(seven.data()), mix{});
  EXPECT_TRUE(holds(input, shifted(expected, 7U)));
}

TEST(Scan, GivesTheOperatorOnlyRealNeighbours) {
  const buffer<int> strays = {0};
  for (const int64_t count : {3, 33, 257, 4097, 21'001}) {
    const auto items = intervals(count);
    const auto input = copy_of(items);
    EXPECT_EQ(scanned<interval>(items, join_touching{strays.data()}), scan_of(items, span_both));
    wf::exclusive_scan(where(), input, input, interval{-1, 0}, join_touching{strays.data()});
    EXPECT_EQ(input.read(count - 1), (interval{-1, static_cast<int>(count) - 1}));
  }
  EXPECT_EQ(strays.read(0), 0);
  EXPECT_THAT(scanned<interval>(intervals(1), join_touching{nullptr}), ElementsAre(interval{0, 1}));
}

TEST(Scan, NeverFallsAndNeverMovesOnAZero) {
  const auto few = scanned<double, double>({0, 0, 0, .1, 0, .1, .4, 0}, wf::plus{});
  EXPECT_THAT(few, ElementsAre(0, 0, 0, .1, .1, .2, .6, .6));

  const auto random = noisy<float>(on_real_device ? 1 << 24 : 100'000);
  const auto weights = generated(std::ssize(random), [&](int64_t i) { return std::max(random[i], 0.0F); });
  const auto totals = scanned<float>(weights, wf::plus{});
  int64_t wrong = 0;
  for (size_t i = 1; i < totals.size(); ++i)
    wrong += (weights[i] == 0 ? totals[i] == totals[i - 1] : totals[i] >= totals[i - 1]) ? 0 : 1;
  EXPECT_EQ(wrong, 0);
}

TEST(Scan, GivesOneAnswerEveryTime) {
  const auto items =
      generated(60'000, [](int64_t i) { return (i % 2 == 0 ? 1.0 : -1.0) / static_cast<double>(i + 1); });
  const auto first = scanned<double>(items, wf::plus{});
  EXPECT_EQ(bits(first.back()), 0x3fe62e318517288dU);
  for (int repeat = 1; repeat < (on_real_device ? 200 : 2); ++repeat)
    ASSERT_TRUE(scanned<double>(items, wf::plus{}) == first);
}

TEST(Scan, AccumulatesByTheItemsAndNotTheOutput) {
  const buffer<bool> flags = {true, false, true, true};
  const auto counts = output_for<uint64_t>(300);
  wf::inclusive_scan(where(), flags, counts.data(), wf::plus{});
  EXPECT_TRUE(holds(counts, {1, 1, 2, 3}));
  const auto ones = copy_of(std::vector<std::uint8_t>(300, 1));
  wf::inclusive_scan(where(), wf::range(reinterpret_cast<const bool*>(ones.data()), 300), counts, wf::plus{});
  EXPECT_EQ(counts.read(299), 300);

  const auto halves = scanned<std::int8_t>(std::vector(20'000, 0x1p-8F), wf::sum{});
  EXPECT_EQ(halves, generated(20'000, [](int64_t i) { return static_cast<std::int8_t>((i + 1) / 256); }));
  EXPECT_EQ((scanned<unordered, int>({8, 6, 7}, one_type_minimum{})[2].value), 6);
}

TEST(Scan, RoundsHalvesOnlyOnStore) {
  const auto as_floats = [](const auto& halves) {
    return generated(std::ssize(halves), [&](int64_t i) { return static_cast<float>(halves[i]); });
  };
  using half = wf::float16;
  EXPECT_THAT(as_floats(scanned<half, half>({half(2048), half(1), half(1), half(0)}, wf::sum{})),
              ElementsAre(2048, 2048, 2050, 2050));
  EXPECT_EQ(as_floats(scanned<half>(std::vector(20'000, half(1)), wf::sum{})),
            generated(20'000, [](int64_t i) { return static_cast<float>(half(static_cast<double>(i + 1))); }));
  EXPECT_EQ(as_floats(scanned<wf::bfloat16>(std::vector(64, wf::bfloat16(1.0078125)), wf::prod{})).back(), 1.6484375F);
}

TEST(Scan, RunsReducers) {
  auto items = noisy<float>(12'000);
  items[11'000] = items[11'500] = not_a_number;
  const auto peaks = scanned<float>(items, wf::max{});
  const auto places = scanned<wf::indexed<float>>(items, wf::argmax{});
  int64_t best = 0;
  for (int64_t i = 0; i < 11'000; ++i) {
    if (items[i] > items[best]) best = i;
    ASSERT_EQ(places[i], (wf::indexed<float>{items[best], best}));
    ASSERT_EQ(peaks[i], items[best]);
  }
  EXPECT_TRUE(std::isnan(peaks.back()));
  EXPECT_EQ(places.back().index, 11'000);
}

struct tagged_one {
  WARPFOLD_HOST_DEVICE tagged operator()(int64_t /*i*/) const { return tagged(1); }
};

struct tag_value {
  int value = 0;
  tag_value() = default;
  WARPFOLD_HOST_DEVICE explicit tag_value(const tagged& given) : value(given.value()) {}
};

TEST(Scan, ConstructsEveryValueThatItUses) {
  const auto out = output_for<tag_value>(9000);
  wf::exclusive_scan(where(), wf::transform(wf::iota(9000), tagged_one{}), out, tagged(1), wf::plus{});
  const auto results = out.read();
  for (int i = 0; i < 9000; ++i) ASSERT_EQ(results[i].value, i + 1);
}

template <int Words>
struct wide {
  uint32_t words[Words];
  bool operator==(const wide&) const = default;
};

struct mix_words {
  template <int Words>
  WARPFOLD_HOST_DEVICE wide<Words> operator()(wide<Words> left, const wide<Words>& right) const {
    for (int i = 0; i < Words; ++i) left.words[i] = mix{}(left.words[i], right.words[i]);
    return left;
  }
};

template <int Words>
void expect_wide_prefixes(int64_t count) {
  std::vector<wide<Words>> items(count);
  std::memcpy(items.data(), noisy<uint32_t>(count * Words).data(), count * sizeof(wide<Words>));
  const auto input = copy_of(items);
  wf::inclusive_scan(where(), input, input, mix_words{});
  EXPECT_TRUE(holds(input, scan_of(items, mix_words{}))) << Words << " words";
}

TEST(Scan, TakesValuesOfUpToAKibibyte) {
  expect_wide_prefixes<3>(7001);
  expect_wide_prefixes<9>(2100);
  expect_wide_prefixes<256>(400);
}

TEST(Scan, TakesViews) {
  const auto items = noisy<float>(10'000);
  const auto input = copy_of(items);
  const auto order = generated(10'000, [](int64_t i) { return static_cast<int>(i * 7 % 10'000); });
  const auto indices = copy_of(order);
  const auto out = output_for<float>(10'000);
  wf::inclusive_scan(where(), wf::gather(input, indices), out, wf::sum{});
  EXPECT_TRUE(holds(out, serial_scan(0, 10'000, [&](int64_t i) { return items[order[i]]; }, std::plus<>{})));

  wf::inclusive_scan(where(), wf::strided(input, {100, 100}, {1, 100}), out, wf::sum{});
  EXPECT_TRUE(
      holds(out, serial_scan(0, 10'000, [&](int64_t i) { return items[(i % 100 * 100) + (i / 100)]; }, std::plus<>{})));

  const auto squares = generated(10'000, [&](int64_t i) { return items[i] * items[i]; });
  wf::inclusive_scan(where(), wf::transform(wf::zip(input, input), wf::multiplies{}), input, wf::sum{});
  EXPECT_TRUE(holds(input, scan_of(squares, std::plus<>{})));
}

TEST(Scan, StopsAtACountThatIsReadLater) {
  for (const int count : {0, 3, 8192, 20'001, 30'000}) {
    const buffer<int> wanted = {count};
    const auto ones = copy_of(std::vector(30'000, 1));
    wf::inclusive_scan(where(), wf::range(ones.data(), wf::device_value(wanted.data()), 30'000), ones, wf::plus{});
    EXPECT_TRUE(holds(ones, generated(30'000, [&](int64_t i) { return i < count ? static_cast<int>(i + 1) : 1; })));
  }
}

TEST(BadScans, AreRefusedBeforeAnyWrite) {
  const buffer<int> items = {1, 2, 3, 4};
  const buffer<int> indices = {2, 1, 0};
  const auto three = wf::range(items.data(), 3);
  const auto refused = [&](const auto& input, auto out, const char* text) {
    expect_refusal([&] { wf::inclusive_scan(where(), input, out, wf::plus{}); }, text);
  };
  refused(items, wf::range(indices.data(), 3), "holds 3 items, but the call gives 4");
  refused(three, items.data() + 1, "not item for item");
  refused(wf::range(items.data() + 1, 3), items.data(), "not item for item");
  refused(wf::range(reinterpret_cast<const bool*>(items.data()), 2), reinterpret_cast<uint64_t*>(items.data()),
          "not item for item");
  refused(wf::gather(items, indices), items.data(), "overlaps the gathered values");
  refused(wf::strided(items, {2, 2}, {1, 2}), items.data(), "not item for item");
  refused(wf::range(items.data(), wf::device_value(items.data() + 1), 4), items.data(), "overlaps the count");
  expect_refusal([&] { wf::exclusive_scan(where(), items, items, wf::device_value(items.data()), wf::plus{}); },
                 "overlaps the init");
  EXPECT_THAT(items.read(), ElementsAre(1, 2, 3, 4));
}

}  // namespace
