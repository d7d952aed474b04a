// Values that must not pass for results: a seed, a stray byte in a bool, an unset member, a narrowed fallback.
#include <bitset>
#include <numeric>

#include "support/reducers.hpp"

namespace {

/// As Eigen's vectors.
struct unset {
  float x;
  WARPFOLD_HOST_DEVICE unset() {}  // NOLINT(*-member-init,*-use-equals-default)
  WARPFOLD_HOST_DEVICE explicit unset(float given) : x(given) {}
  WARPFOLD_HOST_DEVICE friend unset operator+(unset a, unset b) { return unset(a.x + b.x); }
};

template <int Start>
struct preset {
  int x = Start;
  WARPFOLD_HOST_DEVICE friend preset operator+(preset a, preset b) { return {a.x + b.x}; }
};

struct vouched {
  int x = 0;
  WARPFOLD_HOST_DEVICE vouched() {}  // NOLINT(*-use-equals-default): so that it is not constexpr.
  WARPFOLD_HOST_DEVICE friend vouched operator+(vouched a, vouched /*b*/) { return a; }
};

}  // namespace

template <>
inline constexpr bool wf::zero_by_default<vouched> = true;

namespace {

using testing::ElementsAre;

TEST(NoItems, GiveAUsersTypeOnlyIfItsZeroIsKnown) {
  expect_refusal([] { return wf::reduce(where(), wf::range<const unset*>(nullptr, 0), wf::sum{}); },
                 "no item is present");
  expect_refusal([] { return reduced(std::vector<preset<1>>(), wf::plus{}); }, "no item is present");
  EXPECT_EQ(wf::reduce(where(), wf::range<const unset*>(nullptr, 0), wf::or_else(wf::sum{}, unset(0))).x, 0);
  EXPECT_EQ(reduced(std::vector<preset<0>>(), wf::sum{}).x, 0);
  EXPECT_EQ(reduced(std::vector<vouched>(), wf::sum{}).x, 0);
#ifndef __CUDACC__
  EXPECT_EQ(wf::reduce(wf::cpu{}, std::span<const std::string>(), wf::plus{}), "");
#endif
  EXPECT_EQ(wf::reduce(wf::cpu{}, std::span<const std::bitset<64>>(), wf::bit_or{}), 0);
}

TEST(NoItems, RefuseAFallbackThatAnIntegerCannotHold) {
  for (const float value : {-0.5F, not_a_number, inf})
    expect_refusal([&] { return reduced<int>({}, wf::or_else(wf::min{}, value)); }, "cannot hold");
  EXPECT_EQ(reduced<int>({}, wf::or_else(wf::min{}, -1.0)), -1);
}

TEST(OnlyNans, HaveNanAsTheirExtremeInEveryAlgorithm) {
  const auto items = noisy_with_nans<float>(9000);
  const auto least = [&](line places) {
    float found = places.count == 0 ? inf : not_a_number;
    for (int64_t i = 0; i < places.count; ++i) found = std::fmin(found, items[places.first + (i * places.step)]);
    return found;
  };
  expect_in_every_algorithm(copy_of(items), wf::skip_nan(wf::min{}), least);
}

TEST(OnlyNans, DifferFromNoItemsInGroups) {
  const buffer<float> items = {not_a_number, 3, not_a_number};
  const buffer<int> index = {0, 1, 0};
  const auto out = output_for<float>(3);
  wf::reduce_by_index(where(), items, index, 3, out, wf::skip_nan(wf::min{}));
  EXPECT_THAT(out.read(), ElementsAre(HasBits(not_a_number), 3, inf));
  wf::reduce_by_index(where(), items, wf::groups(where(), index, 3), out, wf::skip_nan(wf::maximum{}));
  EXPECT_THAT(out.read(), ElementsAre(HasBits(not_a_number), 3, -inf));
  wf::reduce_by_index(where(), items, index, 3, out, wf::or_else(wf::skip_nan(wf::min{}), 7));
  EXPECT_THAT(out.read(), ElementsAre(7, 3, 7));
  wf::reduce_by_index(where(), items, index, 3, out, 5.0F, wf::skip_nan(wf::min{}));
  EXPECT_THAT(out.read(), ElementsAre(5, 3, 5));
}

TEST(OnlyNans, ReachFusedFoldsAndPartials) {
  const buffer<float> items = {not_a_number, not_a_number};
  const auto [count, ends, place] =
      wf::reduce(where(), items, wf::skip_nan(wf::fuse(wf::count{}, wf::minmax{}, wf::argmax{})));
  EXPECT_EQ(count, 0);
  EXPECT_TRUE(std::isnan(ends.min) && std::isnan(ends.max) && std::isnan(place.value));
  EXPECT_EQ(place.index, -1);
  const buffer<char> neither = {0, 0};
  const auto [plain, skipping] =
      wf::reduce(where(), wf::masked(items, neither), wf::fuse(wf::min{}, wf::skip_nan(wf::min{})));
  EXPECT_EQ(plain, inf);
  EXPECT_THAT(skipping, HasBits(not_a_number));

  auto part = wf::partial_for(items, wf::skip_nan(wf::max{}));
  EXPECT_EQ(part.result(), -inf);
  EXPECT_THAT(part.add(where(), items).result(), HasBits(not_a_number));
  const buffer<float> more = {4, 5};
  part.exclusive_scan(where(), more, more);
  EXPECT_THAT(more.read(), ElementsAre(HasBits(not_a_number), 4));
}

TEST(TooFewItems, GiveNanWhereNansAreSkipped) {
  EXPECT_THAT(reduced<float>({5, not_a_number, 7}, wf::skip_nan(wf::var{2})), HasBits(not_a_number));
  EXPECT_THAT(wf::get<0>(reduced<float>({5, not_a_number, 7}, wf::skip_nan(wf::fuse(wf::stddev{3})))),
              HasBits(not_a_number));
  EXPECT_EQ(reduced<float>({5, not_a_number, 7}, wf::skip_nan(wf::var{1})), 2);
  EXPECT_EQ(reduced<float>({5, 7}, wf::var{2}), inf);
}

TEST(Bools, AreTrueForAnyByteButZero) {
  constexpr int64_t count = 9003;
  const auto bytes = generated(count, [](int64_t i) { return static_cast<uint8_t>(i % 5 == 4 ? 0 : 1 << (i % 8)); });
  const auto placed = copy_of(bytes);
  const auto bools = wf::range(reinterpret_cast<const bool*>(placed.data()), count);
  expect_in_every_algorithm(bools, wf::sum{}, [&](line places) {
    int64_t trues = 0;
    for (int64_t i = 0; i < places.count; ++i) trues += bytes[places.first + (i * places.step)] != 0 ? 1 : 0;
    return trues;
  });
  EXPECT_TRUE(wf::reduce(where(), wf::range(bools.data, 4), wf::all{}));
  EXPECT_EQ(wf::reduce(where(), bools, wf::argmax{}).index, 0);
  EXPECT_EQ(wf::reduce(where(), wf::masked(wf::iota(count), bools), wf::count{}), count - (count / 5));
  EXPECT_TRUE(wf::reduce(where(), wf::range(bools.data, 1), wf::device_value(bools.data + 1), wf::all{}));

  const auto runs = output_for<int>(1);
  wf::reduce_by_key(where(), bools, bools, output_for<char>(count), output_for<int64_t>(count), runs, wf::count{});
  EXPECT_EQ(runs.read(0), (2 * (count / 5)) + 1);
}

TEST(Plans, ArePermutationsWithTheUngroupedLast) {
  for (const int count : {1, 512, 700}) {
    const auto index = generated(9001, [&](int64_t i) { return static_cast<int>((i * 7919) % (count + 2)) - 2; });
    const auto placed = copy_of(index);
    const buffer<int> used = {8000};
    const wf::groups plan(where(), wf::range(placed.data(), wf::device_value(used.data()), 9001), count);
    std::vector<int64_t> expected(9001);
    std::iota(expected.begin(), expected.end(), 0);
    std::ranges::sort(expected, {}, [&](int64_t i) {
      return std::pair<int64_t, int64_t>(i >= 8000 || index[i] < 0 ? count : index[i], i);
    });
    std::vector<int64_t> order(9001);
    copy_bytes(order.data(), plan.order().data, 8 * order.size());
    EXPECT_TRUE(order == expected) << count;
  }
}

}  // namespace
