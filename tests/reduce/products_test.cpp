// `prod`, whose steps neither overflow nor underflow.
#include <complex>

#include "support/reducers.hpp"

namespace {

using testing::ElementsAre;

/// The tree of rounded products, with the exponents kept apart by the C library.
template <class T>
T unbounded_product(const std::vector<T>& items, line places) {
  struct parts {
    T fraction;
    int twos;
  };
  const auto split = [](T value, int more) {
    int twos = 0;
    const T fraction = std::frexp(value, &twos);
    return parts{fraction, twos + more};
  };
  if (places.count == 0) return 1;
  const parts total = serial_fold(
      0, places.count, [&](int64_t i) { return split(items[places.first + (i * places.step)], 0); },
      [&](parts a, parts b) { return split(a.fraction * b.fraction, a.twos + b.twos); });
  return std::ldexp(total.fraction, total.twos);
}

/// Huge and tiny items, subnormals among them, in ranges whose products overflow, underflow and then come back.
template <class T>
std::vector<T> swinging(int64_t count) {
  constexpr int most = std::numeric_limits<T>::max_exponent - 2;
  const auto noise = noisy<T>(count);
  return generated(count, [&](int64_t i) {
    const int twos = i % 16 == 0      ? most
                     : i % 16 == 9    ? -most - 4
                     : i % 16 == 4    ? 4
                     : i / 2 % 4 == 1 ? most
                     : i / 2 % 4 == 3 ? -most
                                      : 0;
    return std::ldexp(std::copysign(1 + (noise[i] / 512), noise[i]), twos);
  });
}

TEST(Products, FollowTheFixedOrderWithNoLimitOnTheExponent) {
  const auto items = swinging<float>(9008);
  ASSERT_TRUE(std::isnormal(unbounded_product(items, {0, 9008})));
  ASSERT_FALSE(std::isnormal(serial_fold<float>(items.data(), 9008, std::multiplies<>{})));
  expect_in_every_algorithm(copy_of(items), wf::prod{}, [&](line places) { return unbounded_product(items, places); });

  const auto doubles = swinging<double>(40'000);
  EXPECT_THAT(reduced(doubles, wf::prod{}), HasBits(unbounded_product(doubles, {0, 40'000})));
}

TEST(Products, RunThroughBothEndsOfTheRangeAndBack) {
  const auto items = generated(3000, [](int64_t i) { return std::ldexp(1.003F, i / 150 % 4 % 3 == 0 ? 3 : -3); });
  const auto input = copy_of(items);
  const auto out = output_for<float>(3000);
  wf::inclusive_scan(where(), input, out, wf::prod{});
  EXPECT_EQ(out.read(), generated(3000, [&](int64_t i) { return unbounded_product(items, {0, i + 1}); }));

  auto shifted = items;
  shifted[0] *= 0x1p-100F;
  wf::inclusive_scan(where(), input, out, 0x1p-100F, wf::prod{});
  EXPECT_EQ(out.read(), generated(3000, [&](int64_t i) { return unbounded_product(shifted, {0, i + 1}); }));
}

TEST(Products, OfFiniteItemsAreNeverNan) {
  const auto counting = generated(56, [](int64_t i) { return static_cast<float>(i); });
  EXPECT_THAT(reduced(counting, wf::prod{}), HasBits(0));
  EXPECT_THAT(reduced(counting, -2.0F, wf::skip_nan(wf::prod{})), HasBits(-0.0F));
  EXPECT_THAT(reduced(counting, wf::multiplies{}), HasBits(not_a_number));
  EXPECT_FLOAT_EQ(reduced<float>({1e-30F, 1e-30F, 1e30F, 1e30F}, wf::prod{}), 1);
  EXPECT_FLOAT_EQ(reduced<float>({1e30F, 1e30F}, 1e-30F, wf::prod{}), 1e30F);
  EXPECT_EQ(float{reduced<float>({0x1p12, 0x1p12, 0x1p-12, 0x1p-12}, wf::accumulate_as<wf::float16>(wf::prod{}))}, 1);
  using complex = std::complex<float>;
  EXPECT_EQ(reduced<complex>({{0, 0x1p100}, 0x1p100, 0x1p-100, {0, 0x1p-100}}, wf::prod{}), complex(-1));

  const buffer<float> running = {0, 1, 1e20F, 1e20F};
  wf::inclusive_scan(where(), running, running, wf::prod{});
  EXPECT_THAT(running.read(), ElementsAre(0, 0, 0, 0));
}

TEST(Products, OverflowAndUnderflowWhereTheWholeDoes) {
  EXPECT_EQ(reduced(std::vector(5000, -1e30F), wf::prod{}), inf);
  EXPECT_THAT(reduced(std::vector(5001, -1e-30F), wf::prod{}), HasBits(-0.0F));
  EXPECT_EQ(reduced<float>({0x1p-100, 0x1p-100, 0x1.8p52}, wf::prod{}), 0x1.8p-148F);
  EXPECT_EQ(reduced<float>({1e-30F, 1e-30F, inf}, wf::prod{}), inf);
  EXPECT_THAT(reduced<float>({0, 1e30F, inf}, wf::prod{}), HasBits(not_a_number));
}

TEST(Products, KeepTheirExponentInAPartial) {
  using product = wf::partial<float, wf::prod>;
  const auto items = swinging<float>(1024);
  const auto placed = copy_of(items);
  product left;
  left.add(where(), wf::range(placed.data(), 515));
  EXPECT_EQ(left.to_bytes(), product().add(wf::cpu{}, std::span(items).first(515)).to_bytes());
  const float whole = product::from_bytes(left.to_bytes()).add(where(), wf::range(placed.data() + 515, 509)).result();
  EXPECT_THAT(whole, HasBits(unbounded_product(items, {0, 1024})));
}

static_assert(std::is_same_v<wf::accumulator_t<wf::prod, wf::float16>, float>);

}  // namespace
