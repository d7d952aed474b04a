// Exact sums whose answers are known by construction. tests/cpu/accuracy_test.cpp compares random ones with MPFR.
#include "support/reducers.hpp"

namespace {

/// Longer inputs take other paths, so the items are also hidden among -0s, which change nothing.
template <class T, class Result>
void expect_sum(std::vector<T> items, Result expected) {
  SCOPED_TRACE(testing::PrintToString(items));
  const auto op = wf::accumulate_as<Result>(wf::exact_sum{});
  EXPECT_THAT(reduced(items, op), HasBits(expected));
  for (const int length : {2500, WARPFOLD_HAS_GPU ? 4097 : 17'000}) {
    items.resize(length, -T{0});
    std::ranges::shuffle(items, std::mt19937(length));
    EXPECT_THAT(reduced(items, op), HasBits(expected)) << length;
  }
}

template <class T>
void expect_edges() {
  using limits = std::numeric_limits<T>;
  constexpr T most = limits::max();
  constexpr T least = limits::denorm_min();
  constexpr T half_step = limits::epsilon() / 2;
  constexpr T infinity = limits::infinity();
  const T half_last_step = std::ldexp(half_step, limits::max_exponent - 1);
  for (const T sign : {T{1}, T{-1}}) {
    const auto expect = [sign](std::vector<T> items, T expected) {
      for (T& item : items) item *= sign;
      expect_sum(items, sign * expected);
    };
    expect({most, most, least, -most, -most}, least);
    expect({limits::min(), -least}, limits::min() - least);
    expect({1, half_step}, 1);
    expect({1, half_step, least}, 1 + (2 * half_step));
    expect({1, 3 * half_step}, 1 + (4 * half_step));
    expect({1, 3 * half_step, -least}, 1 + (2 * half_step));
    expect({most, half_last_step}, infinity);
    expect({most, half_last_step, -least}, most);
    expect({most, most, -infinity}, -infinity);
  }
  expect_sum<T, T>({infinity, -infinity}, not_a_number);
  expect_sum<T, T>({1, not_a_number, infinity}, not_a_number);
  expect_sum<T, T>({-0.0, -0.0}, -0.0);
  expect_sum<T, T>({-0.0, 0.0}, 0.0);
  expect_sum<T, T>({-1, 1}, 0.0);
  EXPECT_THAT(reduced(std::vector<T>(), wf::exact_sum{}), HasBits(0));
}

TEST(ExactSum, IsRightAtTiesLimitsAndZeros) {
  expect_edges<float>();
  expect_edges<double>();
}

TEST(ExactSum, RoundsOnceToTheNamedType) {
  expect_sum<double>({1, 0x1p-24, 0x1p-100}, 1 + 0x1p-23F);
  expect_sum<double>({-0x1p-150}, -0.0F);
  expect_sum<double>({1e300}, inf);
  const std::vector halves = {wf::float16(2048), wf::float16(1), wf::float16(0x1p-24)};
  EXPECT_EQ(reduced(halves, wf::exact_sum{}), 2049);
  EXPECT_EQ(reduced(halves, wf::accumulate_as<wf::float16>(wf::exact_sum{})), 2050);
}

/// Any finite bits, and then their negatives.
template <class T>
std::vector<T> cancelling(int64_t pairs) {
  std::vector<T> items;
  for (const auto word : noisy<decltype(bits(T{}))>(pairs)) {
    const T item = std::isfinite(std::bit_cast<T>(word)) ? std::bit_cast<T>(word) : 1;
    items.insert(items.end(), {item, -item});
  }
  std::ranges::shuffle(items, std::mt19937(pairs));
  return items;
}

template <class T>
void expect_residue() {
  for (const int64_t pairs : seams(on_real_device ? 1 << 21 : 1 << 12)) {
    auto items = cancelling<T>(pairs);
    items.insert(items.begin() + pairs, {T{3}, T{0.1}});
    items.insert(items.begin(), 5);  // Left out, so that the input is misaligned.
    const auto copy = copy_of(items);
    EXPECT_THAT(wf::reduce(where(), wf::range(copy.begin() + 1, copy.end()), wf::exact_sum{}), HasBits(T{3} + T{0.1}))
        << pairs;
  }
}

TEST(ExactSum, FindsWhatIsLeftWhenAllExponentsCancel) {
  expect_residue<float>();
  expect_residue<double>();
}

TEST(ExactSum, CarriesBeforeADigitOverflows) {
  // All ones, at places in a digit that fill the lower cell and the upper one.
  for (const double scale : {0x1p-1000, 1.0, 0x1p18, -0x1p18, 0x1p19}) {
    const double item = scale * std::nextafter(1.0, 0);
    EXPECT_THAT(reduced(std::vector(300'001, item), wf::exact_sum{}), HasBits(item * 300'001));
  }
}

TEST(ExactSum, KeepsABitAtAnyDepthBelowItsNeighbours) {
  std::vector items(600, -0.0);
  for (const double top : {0x1p1020, 1.0, 0x1p-960}) {
    for (const int depth : {50, 51, 52, 53, 101, 102, 103, 104}) {
      items[300] = -(items[301] = std::nextafter(2 * top, 0));
      items[302] = -std::ldexp(top, -depth);
      EXPECT_THAT(reduced(items, wf::exact_sum{}), HasBits(items[302])) << top << ", " << depth;
    }
  }
}

TEST(ExactSum, StopsAtALateCountAndLeavesItsScratchClean) {
  const auto items = copy_of(std::vector(9000, 0.25F));
  for (const int count : {9000, 0, 4097}) {
    const buffer<int> late = {count};
    EXPECT_THAT(wf::reduce(where(), wf::range(items.data(), wf::device_value(late.data()), 9000), wf::exact_sum{}),
                HasBits(count / 4.0));
  }
}

TEST(ExactSum, OfIntegersNeverWraps) {
  constexpr auto least = std::numeric_limits<int64_t>::min();
  EXPECT_TRUE(reduced(std::vector(3001, least), wf::exact_sum{}) == __int128_t{least} * 3001);
  EXPECT_TRUE(reduced(std::vector(5, ~uint64_t{0}), wf::exact_sum{}) == __int128_t{~uint64_t{0}} * 5);
  EXPECT_EQ(reduced(std::vector<int64_t>{least, -1024, -1}, wf::accumulate_as<double>(wf::exact_sum{})),
            -0x1p63 - 2048);
  const auto narrow = output_for<int64_t>(1);
  wf::reduce_into(where(), copy_of(std::vector(3, least)), narrow, wf::exact_sum{});
  EXPECT_EQ(narrow.read(0), least);
  const auto half = output_for<wf::bfloat16>(1);
  const buffer<uint64_t> past_a_tie = {uint64_t{1} << 63, uint64_t{1} << 63, (uint64_t{1} << 56) + 1};
  wf::reduce_into(where(), past_a_tie, half, wf::exact_sum{});
  EXPECT_EQ(half.read(0), 0x1.02p64F);
}

template <class A, class B>
auto exact_dot(std::vector<A> x, std::vector<B> y, size_t length) {
  x.resize(std::max(length, x.size()), -A{0});
  y.resize(x.size());
  const auto xs = copy_of(x);
  const auto ys = copy_of(y);
  return wf::reduce(where(), wf::zip(xs, ys), wf::exact_dot{});
}

TEST(ExactDot, NeverRoundsAProduct) {
  for (const size_t length : {0, 2500}) {
    const auto of_doubles = [&](const std::vector<double>& x, const std::vector<double>& y) {
      return exact_dot(x, y, length);
    };
    EXPECT_EQ(of_doubles({1 + 0x1p-52, -1}, {1 - 0x1p-52, 1}), -0x1p-104);
    EXPECT_EQ(of_doubles({1e308, 3, 1e308}, {1e308, 2, -1e308}), 6);
    EXPECT_EQ(of_doubles({0x1p-1074, 0x1p-1074}, {0.5, 0x1p-1074}), 0x1p-1074);
    EXPECT_THAT(of_doubles({-0x1p-1074}, {0.5}), HasBits(-0.0));
    EXPECT_THAT(of_doubles({0.0}, {-2}), HasBits(-0.0));
    EXPECT_EQ(of_doubles({inf, 1e308}, {-0x1p-1074, 1e308}), -inf);
    EXPECT_THAT(of_doubles({0.0}, {inf}), HasBits(not_a_number));
    EXPECT_EQ((exact_dot<float, float>({1 + 0x1p-23F, -1, 3e38F, 3e38F}, {1 - 0x1p-23F, 1, 3e38F, -3e38F}, length)),
              -0x1p-46F);
  }
}

TEST(ExactDot, OfIntegersSaturatesAt128Bits) {
  const auto of_words = exact_dot<int64_t, int64_t>;
  constexpr auto most = std::numeric_limits<int64_t>::max();
  EXPECT_TRUE(of_words({most, most, most, most, most}, {most, most, most, -most, -most}, 0) == __int128_t{most} * most);
  EXPECT_TRUE(of_words({most, most, most}, {most, most, most}, 0) == static_cast<__int128_t>(~__uint128_t{0} >> 1));
}

TEST(ExactSum, WorksInEveryAlgorithm) {
  const auto items = noisy_with_nans<double>(9000);
  expect_in_every_algorithm(copy_of(items), wf::skip_nan(wf::exact_sum{}),
                            [&](line places) { return without_nans(wf::exact_sum{}, items, places); });
}

TEST(ExactDot, WorksInEveryAlgorithm) {
  const auto x = noisy<double>(6000);
  const auto y = noisy<double>(6000, 1);
  const auto xs = copy_of(x);
  const auto ys = copy_of(y);
  expect_in_every_algorithm(wf::zip(xs, ys), wf::exact_dot{}, [&](line places) {
    const auto picked = generated(places.count, [&](int64_t i) { return places.first + (i * places.step); });
    return wf::reduce(wf::cpu{1}, wf::gather(wf::zip(x, y), picked), wf::exact_dot{});
  });
}

TEST(ExactSum, OfARowOrARunIsTheSameInAnyCompany) {
  for (const int rows : {1, 8}) {
    const auto items = copy_of(generated(
        rows << 16, [](int64_t i) { return i % 65536 < 4 ? std::array{0x1p24F, 1.0F, 1.0F, -0x1p24F}[i % 4] : 0; }));
    const auto out = output_for<float>(rows);
    wf::reduce_axes(where(), wf::strided(items, {rows, 65536}), {1}, out, wf::exact_sum{});
    EXPECT_THAT(out.read(), testing::Each(2));
  }
  const auto terms =
      generated(60'000, [](int64_t i) { return (i % 2 == 0 ? 1.0 : -1.0) / static_cast<double>(i + 1); });
  const auto total = output_for<double>(1);
  const auto key = output_for<int64_t>(1);
  wf::reduce_by_key(where(), copy_of(std::vector<int64_t>(60'000)), copy_of(terms), key.data(), total.data(),
                    output_for<int>(1), wf::skip_nan(wf::exact_sum{}));
  EXPECT_EQ(total.read(0), 0.6931388472960565);
}

}  // namespace
