// fuse, each and skip_nan.
#include <complex>

#include "support/reducers.hpp"

namespace {

TEST(Fuse, GivesEachPartTheBitsThatItGivesAlone) {
  const auto all = wf::fuse(wf::count{}, wf::min{}, wf::sum{}, wf::mean{}, wf::var{1});
  for (const int64_t count : seams(on_real_device ? 1 << 22 : 1 << 15)) {
    const auto items = noisy<float>(count);
    const auto alone = [&](auto reducer) { return without_nans(reducer, items, {0, count}); };
    EXPECT_TRUE(same_bits(reduced(items, all),
                          wf::tuple(count, alone(wf::min{}), alone(wf::sum{}), alone(wf::mean{}), alone(wf::var{1}))))
        << count;
  }
}

TEST(Fuse, WorksInEveryAlgorithmWithNansSkipped) {
  const auto items = noisy_with_nans<float>(15'000);
  const auto all =
      wf::skip_nan(wf::fuse(wf::count{}, wf::minmax{}, wf::mean{}, wf::stddev{}, wf::norm{}, wf::logsumexp{}));
  expect_in_every_algorithm(copy_of(items), all, [&](line places) {
    const auto alone = [&](auto reducer) { return without_nans(reducer, items, places); };
    return wf::tuple(alone(wf::count{}), alone(wf::minmax{}), alone(wf::mean{}), alone(wf::stddev{}), alone(wf::norm{}),
                     alone(wf::logsumexp{}));
  });
}

TEST(Fuse, TakesOperatorsAndNestsAndKeepsTheirOrder) {
  const auto items = noisy<uint32_t>(5003);
  const auto [hash, inner] =
      reduced(items, wf::fuse(mix{}, wf::fuse(wf::accumulate_as<uint8_t>(wf::plus{}), wf::argmax{})));
  EXPECT_EQ(hash, serial_fold<uint32_t>(items.data(), 5003, mix{}));
  EXPECT_EQ(wf::get<0>(inner), static_cast<uint8_t>(serial_fold<uint32_t>(items.data(), 5003, std::plus<>{})));
  EXPECT_EQ(wf::get<1>(inner).index, std::ranges::max_element(items) - items.begin());
}

TEST(Fuse, OfAnyOrderPartsKeepsIndicesAndEachPartsOwnNans) {
  std::vector<float> items(9000, 1);
  items[100] = not_a_number;
  items[7000] = items[8000] = 5;
  const auto all = wf::fuse(wf::count{}, wf::skip_nan(wf::count{}), wf::skip_nan(wf::argmax{}),
                            wf::skip_nan(wf::exact_sum{}), wf::or_else(wf::argmin{}, wf::indexed<float>{0, -5}));
  const auto [present, known, greatest, total, least] = reduced(items, all);
  EXPECT_EQ(std::tuple(present, known, greatest.index, total, least.index), std::tuple(9000, 8999, 7000, 9007, 100));
  EXPECT_EQ(wf::get<4>(reduced(std::vector<float>(), all)).index, -5);
}

TEST(Each, GivesEveryFieldItsOwnReducer) {
  const auto x = noisy_with_nans<float>(7001);
  const auto y = noisy<uint32_t>(7001);
  const auto xs = copy_of(x);
  const auto ys = copy_of(y);
  const auto [average, hash] = wf::reduce(where(), wf::zip(xs, ys), wf::each(wf::skip_nan(wf::mean{}), mix{}));
  EXPECT_THAT(average, HasBits(without_nans(wf::mean{}, x, {0, 7001})));
  EXPECT_EQ(hash, serial_fold<uint32_t>(y.data(), 7001, mix{}));

  const int64_t known = without_nans(wf::count{}, x, {0, 7001});
  EXPECT_EQ(wf::reduce(where(), wf::zip(xs, ys), wf::skip_nan(wf::each(wf::count{}, wf::count{}))),
            wf::tuple(known, known));
}

TEST(Each, GivesEveryFieldItsOwnMask) {
  const auto items = copy_of(generated(5000, [](int64_t i) { return static_cast<float>(i); }));
  const auto odd = copy_of(generated(5000, [](int64_t i) { return static_cast<int>(i % 2); }));
  const auto nowhere = copy_of(std::vector(5000, 0));
  const auto some = wf::masked(items, odd);
  const auto table = wf::zip(some, items, wf::masked(items, nowhere));
  EXPECT_EQ(wf::reduce(where(), table, wf::each(wf::mean{}, wf::count{}, wf::max{})),
            wf::tuple(2500.0F, int64_t{5000}, -inf));
  EXPECT_EQ(wf::reduce(where(), wf::zip(some, items), wf::count{}), 2500);
}

TEST(Fuse, PassesANamedTypeToPartsThatHaveNoneOfTheirOwn) {
  const auto parts = wf::fuse(wf::count{}, wf::dot{}, wf::accumulate_as<float>(wf::exact_dot{}));
  using pair = wf::tuple<float, int>;
  static_assert(std::is_same_v<wf::result_t<decltype(wf::accumulate_as<double>(parts)), pair>,
                               wf::tuple<int64_t, double, float>>);
}

TEST(Tuples, AreStoredFieldByField) {
  const buffer<float> items = {1, 2, 4};
  const buffer<int> offsets = {0, 2, 2, 3};
  const auto both = wf::or_else(wf::fuse(wf::count{}, wf::mean{}), wf::tuple(0, -1));
  const auto counts = output_for<int>(3);
  const auto means = output_for<double>(3);
  wf::segmented_reduce(where(), items, offsets, wf::unzip(counts, means), both);
  EXPECT_THAT(counts.read(), testing::ElementsAre(2, 0, 1));
  EXPECT_THAT(means.read(), testing::ElementsAre(1.5, -1, 4));

  const auto pair = output_for<wf::tuple<int8_t, double>>(1);
  wf::reduce_into(where(), wf::range(items.data(), 2), pair, both);
  EXPECT_EQ(pair.read(0), wf::tuple(int8_t{2}, 1.5));

  expect_refusal([&] { return wf::unzip(counts, offsets); }, "3 items and another 4");
  expect_refusal([&] { return wf::unzip(means, counts, counts); }, "overlaps");
  expect_refusal([&] { wf::segmented_reduce(where(), items, offsets, wf::unzip(counts, items), both); },
                 "overlaps the input");
}

TEST(SkipNan, KeepsEachItemsPlace) {
  const std::vector<float> items = {7, 8, not_a_number, -3};
  EXPECT_EQ(reduced(items, wf::skip_nan(wf::argmin{})), (wf::indexed<float>{-3, 3}));
  EXPECT_EQ(reduced(items, 0.5, wf::skip_nan(wf::sum{})), 12.5);
  EXPECT_EQ(reduced(std::vector<float>{0x1p24F, not_a_number, 1, 1}, wf::skip_nan(wf::sum{})), 0x1p24F + 2);
  EXPECT_EQ(reduced(std::vector<std::complex<float>>{{1, 2}, {5, not_a_number}}, wf::skip_nan(wf::sum{})),
            std::complex(1.0F, 2.0F));
}

TEST(SkipNan, OfOnlyNansGivesTheEmptyResult) {
  const std::vector<float> items(9000, not_a_number);
  EXPECT_THAT(reduced(items, wf::skip_nan(wf::sum{})), HasBits(0));
  EXPECT_THAT(reduced(items, wf::skip_nan(wf::exact_sum{})), HasBits(0));
  EXPECT_EQ(reduced(items, wf::or_else(wf::skip_nan(wf::exact_sum{}), 4)), 4);
  EXPECT_EQ(reduced(items, wf::skip_nan(wf::argmin{})).index, -1);
}

}  // namespace
