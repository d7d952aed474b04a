// The fixed order. This file is also built with the flags that are most likely to change bits.
#include <complex>

#include "support/backend.hpp"
#include "support/items.hpp"
#include "support/oracle.hpp"

namespace {

template <class T>
std::vector<T> alternating_harmonic(int64_t count) {
  return generated(count, [](int64_t i) { return T(i % 2 == 0 ? 1 : -1) / T(i + 1); });
}

template <class T>
T unfused(T product) {
  const volatile T stored = product;
  return stored;
}

TEST(Order, GivesThePublishedValues) {
  EXPECT_EQ(bits(reduced(alternating_harmonic<float>(15), wf::sum{})), 0x3f39b1f9U);
  EXPECT_EQ(bits(reduced(alternating_harmonic<float>(1000), wf::sum{})), 0x3f315159U);
  EXPECT_EQ(bits(reduced(alternating_harmonic<float>(1'000'003), wf::sum{})), 0x3f317221U);
  EXPECT_EQ(bits(reduced(alternating_harmonic<double>(15), wf::sum{})), 0x3fe7363f06d927c1U);
  EXPECT_EQ(bits(reduced(alternating_harmonic<double>(1000), wf::sum{})), 0x3fe62a2af1bd3624U);
  EXPECT_EQ(bits(reduced(alternating_harmonic<double>(1'000'003), wf::sum{})), 0x3fe62e440b697668U);
}

/// Over every seam, then from every start within a 16-byte vector.
template <class Accumulator, class T, class Op, class SerialOp>
void expect_serial_bits(const Op& op, const SerialOp& serial_op, int64_t most = 1 << 16) {
  const auto expect = [&](int64_t skipped, int64_t count) {
    const auto items = noisy<T>(skipped + count);
    const auto copy = copy_of(items);
    const Accumulator total = wf::reduce(where(), wf::range(copy.data() + skipped, count), op);
    const auto expected = serial_fold<Accumulator>(items.data() + skipped, count, serial_op);
    EXPECT_EQ(bits(total), bits(expected)) << count << " items from " << skipped;
  };
  for (const int64_t count : seams(most)) expect(0, count);
  for (int64_t skipped = 1; skipped < static_cast<int64_t>(16 / sizeof(T)); ++skipped) {
    for (const int64_t count : {3, 4097, 65'536, 70'001}) expect(skipped, count);
  }
}

TEST(Order, HoldsForFloatsAtEverySeamAndAlignment) {
  expect_serial_bits<float, float>(wf::sum{}, std::plus<>{}, 1 << 19);
}
TEST(Order, HoldsForDoubles) { expect_serial_bits<double, double>(wf::sum{}, std::plus<>{}); }
TEST(Order, HoldsForFloat16InFloat) { expect_serial_bits<float, wf::float16>(wf::sum{}, std::plus<>{}); }
TEST(Order, HoldsForBfloat16InFloat) { expect_serial_bits<float, wf::bfloat16>(wf::sum{}, std::plus<>{}, 1 << 12); }
TEST(Order, HoldsForAnOperatorThatShowsTheWholeTree) { expect_serial_bits<uint32_t, uint32_t>(mix{}, mix{}, 1 << 18); }
TEST(Order, HoldsForBytes) { expect_serial_bits<uint32_t, std::uint8_t>(mix{}, mix{}); }

TEST(Order, HoldsWhenEachWarpTakesSeveralTiles) {
  const auto items = noisy<uint32_t>((int64_t{17} << 20) + 4321);
  EXPECT_EQ(reduced(items, mix{}), serial_fold<uint32_t>(items.data(), std::ssize(items), mix{}));
}

TEST(Order, JoinsTheInitLastAndOnTheLeft) {
  for (const int64_t count : {1, 7, 20'000}) {
    const auto items = noisy<uint32_t>(count);
    EXPECT_EQ(reduced(items, 5U, mix{}), mix{}(5, serial_fold<uint32_t>(items.data(), count, mix{})));
  }
}

TEST(Order, NeverSwapsOperands) {
  EXPECT_EQ(reduced<affine>({{2, 1}, {3, 4}, {5, 6}}, compose{}), (affine{30, 41}));
  for (const int64_t count : seams(1 << 14)) {
    const auto maps = noisy_maps(count);
    EXPECT_EQ(reduced(maps, compose{}), serial_fold<affine>(maps.data(), count, compose{})) << count;
  }
}

TEST(Order, GivesTheOperatorOnlyRealNeighbours) {
  const buffer<int> strays = {0};
  for (const int64_t count : seams(1 << 15)) {
    const auto items =
        generated(count, [](int64_t i) { return interval{static_cast<int>(i), static_cast<int>(i + 1)}; });
    EXPECT_EQ(reduced(items, join_touching{strays.data()}), (interval{0, static_cast<int>(count)}));
  }
  EXPECT_EQ(reduced<interval>({{9, 2}}, join_touching{strays.data()}), (interval{9, 2}));
  EXPECT_EQ(strays.read(0), 0);
}

TEST(Order, IsUnmovedByZerosAtTheEnd) {
  std::vector<float> row = {0x1p24F, 0, 0, 0, 1, 0, 1};
  for (const size_t length : {7, 8, 1024, 65'537}) {
    row.resize(length);
    EXPECT_EQ(reduced(row, wf::sum{}), 16'777'218.0F);
  }
}

TEST(Order, NeverPadsWithPositiveZero) {
  for (const int64_t count : seams(1 << 14)) {
    EXPECT_EQ(bits(reduced(std::vector(count, -0.0F), wf::sum{})), bits(-0.0F)) << count;
  }
}

TEST(Order, HoldsForProducts) {
  for (const int64_t count : seams(1 << 13)) {
    auto items = noisy<float>(count);
    for (float& item : items) item = 1 + (item / 1024);
    EXPECT_EQ(bits(reduced(items, wf::prod{})), bits(serial_fold<float>(items.data(), count, std::multiplies<>{})))
        << count;
  }
}

TEST(Order, RoundsEveryStepOfComplexArithmetic) {
  using complex = std::complex<float>;
  const auto times = [](complex x, complex y) {
    return complex(unfused(x.real() * y.real()) - unfused(x.imag() * y.imag()),
                   unfused(x.real() * y.imag()) + unfused(x.imag() * y.real()));
  };
  for (const int64_t count : seams(1 << 13)) {
    const auto angles = noisy<float>(count);
    const auto items = generated(count, [&](int64_t i) { return std::polar(1.0F, angles[i]); });
    EXPECT_EQ(reduced(items, wf::prod{}), serial_fold<complex>(items.data(), count, times)) << count;
    EXPECT_EQ(reduced(items, wf::sum{}), serial_fold<complex>(items.data(), count, std::plus<>{})) << count;
  }
}

struct moments {
  float first, second;
  bool operator==(const moments&) const = default;
  WARPFOLD_HOST_DEVICE friend moments operator+(moments a, moments b) {
    return {a.first + b.first, a.second + b.second};
  }
};

struct moments_of {
  WARPFOLD_HOST_DEVICE moments operator()(float x) const { return {x, x * x}; }
};

TEST(Order, RoundsAViewsStructBeforeFoldingIt) {
  for (const int64_t count : seams(1 << 11)) {
    const auto x = noisy<float>(count);
    const auto copy = copy_of(x);
    const auto leaf = [&](int64_t i) { return moments{x[i], unfused(x[i] * x[i])}; };
    EXPECT_EQ(wf::reduce(where(), wf::transform(copy, moments_of{}), wf::sum{}),
              serial_fold(0, count, leaf, std::plus<>{}))
        << count;
  }
}

TEST(Order, RoundsTheInit) {
  const float a = unfused(1 + 0x1p-12F);
  EXPECT_EQ(reduced<float>({-1}, a * a, wf::sum{}), 0x1p-11F);
}

struct plain_plus {
  WARPFOLD_HOST_DEVICE float operator()(float a, float b) const { return a + b; }
};

TEST(Order, RoundsAViewsValueBeforeFoldingIt) {
  for (const int64_t count : seams(1 << 13)) {
    const auto x = noisy<float>(count, 1);
    const auto y = noisy<float>(count, 2);
    const auto x_copy = copy_of(x);
    const auto y_copy = copy_of(y);
    const auto products = wf::transform(wf::zip(x_copy, y_copy), std::multiplies<>{});
    const float expected = serial_fold(0, count, [&](int64_t i) { return unfused(x[i] * y[i]); }, std::plus<>{});
    EXPECT_EQ(bits(wf::reduce(where(), products, wf::sum{})), bits(expected)) << count;
    EXPECT_EQ(bits(wf::reduce(where(), products, plain_plus{})), bits(expected)) << count;
  }
}

TEST(Order, HoldsForEveryPrefixOfProducts) {
  const auto items = noisy<float>(40'001);
  const auto input = copy_of(items);
  const auto squares = generated(40'001, [&](int64_t i) { return items[i] * items[i]; });
  const auto out = copy_of(items);
  wf::inclusive_scan(where(), wf::transform(wf::zip(input, input), wf::multiplies{}), out, wf::sum{});
  EXPECT_TRUE(out.read() == serial_scan(0, 40'001, [&](int64_t i) { return squares[i]; }, std::plus<>{}));
  wf::inclusive_scan(where(), input, out, wf::sum{});
  EXPECT_TRUE(out.read() == serial_scan(0, 40'001, [&](int64_t i) { return items[i]; }, std::plus<>{}));
}

}  // namespace
