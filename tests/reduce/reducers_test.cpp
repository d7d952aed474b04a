#include <algorithm>
#include <numeric>

#include "support/backend.hpp"
#include "support/items.hpp"

namespace {

/// Enough to reach each kind of seam once.
constexpr int64_t tile_seams[] = {1, 31, 33, 1023, 1024, 4097, 8193, 70'001};

template <class T, class Wide>
void expect_wide_sums() {
  static_assert(std::is_same_v<wf::result_t<wf::sum, T>, Wide>);
  for (const int64_t count : tile_seams) {
    const auto items = noisy<T>(count);
    EXPECT_EQ(reduced(items, wf::sum{}), static_cast<Wide>(std::accumulate(items.begin(), items.end(), uint64_t{0})))
        << count;
  }
}

TEST(Sum, WidensIntegersAndWraps) {
  EXPECT_EQ(reduced<std::int8_t>({100, 100, 100}, wf::sum{}), 300);
  expect_wide_sums<std::int8_t, int64_t>();
  expect_wide_sums<std::uint8_t, uint64_t>();
  expect_wide_sums<std::int16_t, int64_t>();
  expect_wide_sums<uint32_t, uint64_t>();
  expect_wide_sums<int64_t, int64_t>();
}

TEST(Sum, CountsBools) {
  const auto bytes = copy_of(generated(9001, [](int64_t i) { return static_cast<char>(i % 3 == 0); }));
  EXPECT_EQ(wf::reduce(where(), wf::range(reinterpret_cast<const bool*>(bytes.data()) + 1, 9000), wf::sum{}), 3000);
}

TEST(Prod, WidensIntegersAndWraps) {
  for (const int64_t count : tile_seams) {
    auto items = noisy<std::int32_t>(count);
    for (auto& item : items) item |= 1;
    EXPECT_EQ(reduced(items, wf::prod{}),
              static_cast<int64_t>(std::accumulate(items.begin(), items.end(), uint64_t{1}, std::multiplies<>{})));
  }
}

template <class T, class Reducer>
void expect_extremes() {
  constexpr bool least = std::is_same_v<Reducer, wf::min> || std::is_same_v<Reducer, wf::argmin>;
  for (const int64_t count : tile_seams) {
    const auto items = noisy<T>(count);
    const auto best =
        least ? std::min_element(items.begin(), items.end()) : std::max_element(items.begin(), items.end());
    const auto result = reduced(items, Reducer{});
    if constexpr (requires { result.index; }) {
      EXPECT_EQ(result.value, *best) << count;
      EXPECT_EQ(result.index, best - items.begin()) << count;
    } else {
      EXPECT_EQ(result, *best) << count;
    }
  }
}

TEST(MinMax, FindTheExtremes) {
  expect_extremes<float, wf::min>();
  expect_extremes<double, wf::max>();
  expect_extremes<int64_t, wf::min>();
  expect_extremes<uint64_t, wf::max>();
  expect_extremes<std::int16_t, wf::max>();
}

TEST(ArgMinMax, FindTheFirstExtreme) {
  expect_extremes<float, wf::argmin>();
  expect_extremes<wf::float16, wf::argmax>();
  expect_extremes<double, wf::argmax>();
  expect_extremes<std::int8_t, wf::argmax>();
  expect_extremes<std::uint8_t, wf::argmin>();
  expect_extremes<std::uint16_t, wf::argmin>();
  expect_extremes<uint32_t, wf::argmax>();
}

TEST(ArgMinMax, FindEveryPlaceInATile) {
  const auto items = copy_of(std::vector<std::int8_t>(32'768, -7));
  for (int64_t place = 0; place < 4200; place += 37) {
    items.write(place, -6);
    EXPECT_EQ(wf::reduce(where(), items, wf::argmax{}), (wf::indexed<std::int8_t>{-6, place}));
    items.write(place, -7);
  }
}

TEST(ArgMinMax, BreakTiesByTheLowestIndex) {
  EXPECT_EQ(reduced<uint32_t>({4, 9, 9, 1, 9}, wf::argmax{}).index, 1);
  for (const int64_t count : tile_seams) {
    std::vector items(count, 3.0F);
    std::fill(items.begin() + (count / 3), items.end(), 2.0F);
    EXPECT_EQ(reduced(items, wf::argmin{}).index, count / 3);
  }
}

TEST(MinMax, TreatInfinitiesAsValues) {
  for (const int64_t count : tile_seams) {
    EXPECT_EQ(reduced(std::vector(count, inf), wf::min{}), inf);
    EXPECT_EQ(reduced(std::vector(count, inf), wf::argmin{}), (wf::indexed<float>{inf, 0}));
  }
}

TEST(MinMax, PropagateTheFirstNaN) {
  EXPECT_EQ(reduced<float>({7, 8, not_a_number, -3}, wf::argmin{}).index, 2);
  for (const int64_t count : tile_seams) {
    auto items = noisy<float>(count);
    items.front() = -inf;
    items.back() = not_a_number;
    items[count / 2] = -not_a_number;
    const std::vector<double> wide(items.begin(), items.end());
    EXPECT_TRUE(std::isnan(reduced(items, wf::min{})));
    EXPECT_TRUE(std::isnan(reduced(wide, wf::max{})));
    EXPECT_TRUE(std::isnan(reduced(items, wf::argmin{}).value));
    EXPECT_EQ(reduced(items, wf::argmin{}).index, count / 2);
    EXPECT_EQ(reduced(wide, wf::argmax{}).index, count / 2);
  }
}

TEST(MinMax, TakeItemsOfOneSignAndALoneNaNOfEither) {
  for (const float sign : {1.0F, -1.0F}) {
    auto items = generated(1024, [sign](int64_t i) { return sign * static_cast<float>(1 + ((i + 500) % 1024)); });
    EXPECT_EQ(reduced(items, wf::min{}), std::min(sign, 1024 * sign));
    EXPECT_EQ(reduced(items, wf::max{}), std::max(sign, 1024 * sign));
    for (const float lone : {not_a_number, -not_a_number}) {
      items[700] = lone;
      EXPECT_TRUE(std::isnan(reduced(items, wf::min{})) && std::isnan(reduced(items, wf::max{})));
    }
  }
}

TEST(MinMax, PutNegativeZeroBelowPositive) {
  for (const int64_t count : tile_seams) {
    std::vector lows(count, 0.0F);
    std::vector highs(count, -0.0);
    lows[count / 2] = -0.0F;
    highs[count / 2] = 0.0;
    EXPECT_EQ(bits(reduced(lows, wf::min{})), bits(-0.0F));
    EXPECT_EQ(bits(reduced(highs, wf::max{})), bits(0.0));
    EXPECT_EQ(reduced(lows, wf::argmin{}).index, count / 2);
    EXPECT_EQ(reduced(highs, wf::argmax{}).index, count / 2);
  }
}

TEST(AnyAll, NoticeASingleItem) {
  for (const int64_t count : tile_seams) {
    std::vector zeros(count, -0.0F);
    std::vector trues(count, 256);
    EXPECT_FALSE(reduced(zeros, wf::any{}));
    EXPECT_TRUE(reduced(trues, wf::all{}));
    zeros[count / 2] = 0.25F;
    trues[count - 1] = 0;
    EXPECT_TRUE(reduced(zeros, wf::any{}));
    EXPECT_FALSE(reduced(trues, wf::all{}));
  }
}

TEST(Bitwise, MatchTheirSerialFolds) {
  for (const int64_t count : tile_seams) {
    const auto items = noisy<uint64_t>(count);
    EXPECT_EQ(reduced(items, std::bit_xor<>{}),
              std::accumulate(items.begin(), items.end(), uint64_t{0}, std::bit_xor<>{}));
    std::vector masks(count, -1);
    masks[count / 2] = ~4;
    masks.back() &= ~1;
    EXPECT_EQ(reduced(masks, wf::bit_and{}), ~5);
  }
}

TEST(Reducers, HaveResultsForNoItems) {
  EXPECT_EQ(reduced<std::int8_t>({}, wf::sum{}), 0);
  EXPECT_EQ(reduced<std::int32_t>({}, wf::prod{}), 1);
  EXPECT_EQ(reduced<float>({}, wf::min{}), inf);
  EXPECT_EQ(reduced<int64_t>({}, wf::min{}), INT64_MAX);
  EXPECT_EQ(reduced<double>({}, wf::max{}), -inf);
  EXPECT_EQ(reduced<float>({}, wf::argmin{}).index, -1);
  EXPECT_EQ(reduced<int>({}, wf::bit_and{}), -1);
  EXPECT_FALSE(reduced<float>({}, wf::any{}));
  EXPECT_TRUE(reduced<int>({}, wf::all{}));
}

/// The length of the longest rise. Its state differs from both item and result, and order matters.
struct longest_rise {
  struct state {
    int first, last, length, head, tail, best;
  };
  WARPFOLD_HOST_DEVICE static state lift(int item, int64_t /*index*/) { return {item, item, 1, 1, 1, 1}; }
  WARPFOLD_HOST_DEVICE static state combine(state a, state b) {
    const int across = a.last < b.first ? a.tail + b.head : 0;
    const int within = a.best > b.best ? a.best : b.best;
    return {a.first,
            b.last,
            a.length + b.length,
            across > 0 && a.head == a.length ? across : a.head,
            across > 0 && b.tail == b.length ? across : b.tail,
            across > within ? across : within};
  }
  WARPFOLD_HOST_DEVICE static int finish(state total) { return total.best; }
  WARPFOLD_HOST_DEVICE static int empty() { return 0; }
};

TEST(UsersReducer, KeepsOrder) {
  EXPECT_EQ(reduced<int>({}, longest_rise{}), 0);
  EXPECT_EQ(reduced(generated(50'000, [](int64_t i) { return static_cast<int>(i < 9000 ? i % 7 : i % 20'011); }),
                    longest_rise{}),
            20'011);
}

/// A large state that is updated in place.
struct histogram {
  struct counts {
    int of[64];
  };
  WARPFOLD_HOST_DEVICE static counts lift(std::uint8_t item, int64_t /*index*/) {
    counts fresh{};
    add(fresh, item);
    return fresh;
  }
  WARPFOLD_HOST_DEVICE static void add(counts& total, std::uint8_t item) { ++total.of[item % 64]; }
  WARPFOLD_HOST_DEVICE static counts combine(counts a, const counts& b) {
    for (int i = 0; i < 64; ++i) a.of[i] += b.of[i];
    return a;
  }
  WARPFOLD_HOST_DEVICE static counts finish(const counts& total) { return total; }
};

TEST(UsersReducer, AddsInPlace) {
  for (const int64_t count : {5, 5000}) {
    const auto items = noisy<std::uint8_t>(count);
    int expected[64] = {};
    for (const auto item : items) ++expected[item % 64];
    EXPECT_THAT(reduced(items, histogram{}).of, testing::ElementsAreArray(expected));
  }
}

}  // namespace
