// The statistics' bits and edge cases. tests/cpu/accuracy_test.cpp has their accuracy.
#include <complex>

#include "support/reducers.hpp"

namespace {

/// A digest of the result for each prefix, from the model in model.py.
struct known_value {
  std::string_view reducer, shape;
  uint64_t of_floats, of_doubles;
};

constexpr known_value known_values[] = {
#include "known_values.inc"
};

/// As in known_values.py. An absent item is NaN.
template <class T>
std::vector<T> items_shaped(std::string_view shape) {
  constexpr int count = 600;
  constexpr bool is_float = sizeof(T) == 4;
  return generated(count, [&](uint64_t i) -> T {
    const uint64_t word = (i + 1) * (i + 1) * (i + 1) * 0x9e3779b97f4a7c15;
    const T x = std::ldexp(static_cast<T>(static_cast<int64_t>(word - (uint64_t{1} << 63))), -63);
    const auto place = static_cast<int>(i);
    const int rise = (is_float ? -149 : -1074) + 4 + (place * (is_float ? 268 : 2088) / count);
    const int drop = (is_float ? 90 : 720) * (count - place) / count;
    if (shape == "gaps" && i > 0 && (word >> 40) % 3 == 0) return not_a_number;
    if (shape == "rising") return std::ldexp(x, rise);
    if (shape == "steep") return i == 0 ? 0 : x - static_cast<T>(drop);
    return shape == "offset" ? x + 1000 : 4 * x;
  });
}

template <class T, class Reducer>
uint64_t digest(std::string_view shape, const Reducer& reducer) {
  const auto items = copy_of(items_shaped<T>(shape));
  const auto out = output_for<T>(std::ssize(items));
  const auto near = items_shaped<T>("near");
  [[maybe_unused]] const auto others = copy_of(std::vector(near.rbegin(), near.rend()));
  const auto input = [&] {
    if constexpr (std::is_same_v<Reducer, wf::dot>) return wf::zip(items, items);
    else if constexpr (wf::detail::takes_pairs<Reducer>) return wf::zip(items, others);
    else return wf::range(items.data(), items.size());
  }();
  wf::inclusive_scan(where(), input, out, wf::skip_nan(reducer));
  if (shape != "gaps") {
    EXPECT_THAT(wf::reduce(where(), input, reducer), HasBits(out.read().back())) << shape;
  }
  uint64_t total = 0;
  for (const T result : out.read()) total = (total * 1000003) + (std::isnan(result) ? 0 : bits(result));
  return total;
}

template <class Reducer>
void expect_known_values(std::string_view name) {
  int rows = 0;
  for (const known_value& known : known_values) {
    if (known.reducer != name) continue;
    ++rows;
    EXPECT_EQ(digest<float>(known.shape, Reducer{}), known.of_floats) << name << ' ' << known.shape;
    EXPECT_EQ(digest<double>(known.shape, Reducer{}), known.of_doubles) << name << ' ' << known.shape;
  }
  EXPECT_GE(rows, 2);
}

TEST(Statistics, HaveTheBitsOfTheModel) {
  expect_known_values<wf::mean>("mean");
  expect_known_values<wf::var>("var");
  expect_known_values<wf::stddev>("stddev");
  expect_known_values<wf::dot>("dot");
  expect_known_values<wf::norm>("norm");
  expect_known_values<wf::logsumexp>("logsumexp");
}

TEST(Statistics, OfPairsAndOfShapeHaveTheBitsOfTheModel) {
  expect_known_values<wf::weighted_mean>("weighted_mean");
  expect_known_values<wf::covariance>("covariance");
  expect_known_values<wf::correlation>("correlation");
  expect_known_values<wf::skew>("skew");
  expect_known_values<wf::kurtosis>("kurtosis");
}

using float_list = std::vector<float>;

TEST(Ends, AreTheFirstAndLastItemsPresent) {
  auto items = noisy<float>(70'001);
  std::fill_n(items.begin(), 5000, not_a_number);
  std::fill_n(items.rbegin(), 33, not_a_number);
  EXPECT_EQ(reduced(items, wf::skip_nan(wf::fuse(wf::first{}, wf::last{}))), wf::tuple(items[5000], items[69'967]));
  EXPECT_THAT(reduced(float_list{}, wf::last{}), HasBits(not_a_number));
  const auto maps = noisy_maps(9001);
  EXPECT_EQ(reduced(maps, wf::last{}), maps.back());
}

TEST(Statistics, HaveResultsForNoItems) {
  EXPECT_EQ(reduced(float_list{}, wf::count{}), 0);
  EXPECT_THAT(reduced(float_list{}, wf::mean{}), HasBits(not_a_number));
  EXPECT_THAT(reduced(float_list{}, wf::var{}), HasBits(not_a_number));
  EXPECT_THAT(reduced(float_list{}, wf::norm{}), HasBits(0));
  EXPECT_EQ(reduced(float_list{}, wf::logsumexp{}), -inf);
  EXPECT_EQ(reduced(float_list{}, wf::minmax{}), (wf::extremes<float>{inf, -inf}));
}

TEST(Statistics, TakeIntegersAsDoublesAndHalvesAsFloats) {
  static_assert(std::is_same_v<wf::result_t<wf::mean, bool>, double>);
  static_assert(std::is_same_v<wf::result_t<wf::stddev, wf::float16>, float>);
  static_assert(std::is_same_v<wf::result_t<wf::minmax, int64_t>, wf::extremes<int64_t>>);
  static_assert(std::is_same_v<wf::result_t<decltype(wf::accumulate_as<double>(wf::var{})), float>, double>);
  const std::vector<int8_t> bytes = {100, 100, 100, -100};
  EXPECT_EQ(reduced(bytes, wf::fuse(wf::mean{}, wf::var{}, wf::norm{})), wf::tuple(50.0, 7500.0, 200.0));
  EXPECT_EQ(reduced(std::vector<int64_t>(5000, 7), wf::count{}), 5000);
}

TEST(Mean, IsTheSumOverTheCount) {
  const auto items = noisy<float>(100'003);
  EXPECT_THAT(reduced(items, wf::mean{}), HasBits(serial_fold<float>(items.data(), 100'003, std::plus<>{}) / 100'003));
  EXPECT_EQ(reduced(float_list{inf, 1}, wf::mean{}), inf);
  EXPECT_EQ(reduced(std::vector{1e308, -1e308}, wf::mean{}), 0);
  EXPECT_EQ(reduced(std::vector<std::complex<float>>{{1, 2}, {2, -6}}, wf::mean{}), std::complex(1.5F, -2.0F));
}

TEST(Var, DividesByTheCountLessDdof) {
  const float_list items = {2, 4, 4, 4, 5, 5, 7, 9};
  EXPECT_EQ(reduced(items, wf::stddev{}), 2);
  EXPECT_EQ(reduced(items, wf::var{.ddof = 4}), 8);
  EXPECT_EQ(reduced(items, wf::var{9}), inf);
  EXPECT_THAT(reduced(float_list{3}, wf::var{1}), HasBits(not_a_number));
}

TEST(Var, IsZeroForEqualItemsAndNanOnlyForOnesThatAreNotFinite) {
  EXPECT_THAT(reduced(float_list(5001, 3.1e38F), wf::var{}), HasBits(0));
  EXPECT_EQ(reduced(float_list{3e38F, -3e38F, 1}, wf::var{}), inf);
  for (const float_list& items : {float_list{inf}, {1, -inf}, {inf, 1, 2}, {1, 2, not_a_number}})
    EXPECT_THAT(reduced(items, wf::var{}), HasBits(not_a_number));
}

TEST(Minmax, GivesWhatMinAndMaxDo) {
  auto items = noisy<float>(9001);
  const auto [least, greatest] = std::ranges::minmax(items);
  EXPECT_EQ(reduced(items, wf::minmax{}), (wf::extremes<float>{least, greatest}));
  EXPECT_THAT(reduced(float_list{0.0F, -0.0F}, wf::minmax{}), testing::FieldsAre(HasBits(-0.0F), HasBits(0.0F)));
  items[4000] = not_a_number;
  EXPECT_THAT(reduced(items, wf::minmax{}), testing::FieldsAre(HasBits(not_a_number), HasBits(not_a_number)));
}

TEST(Norm, NeitherOverflowsNorUnderflowsOnTheWay) {
  for (int exponent = -149; exponent <= 125; exponent += 2) {
    EXPECT_EQ(reduced(float_list{std::ldexp(3.0F, exponent), std::ldexp(-4.0F, exponent)}, wf::norm{}),
              std::ldexp(5.0F, exponent));
  }
  for (const int exponent : {-1074, -482, 0, 478, 1021})
    EXPECT_EQ(reduced(std::vector{std::ldexp(3.0, exponent), std::ldexp(4.0, exponent)}, wf::norm{}),
              std::ldexp(5.0, exponent));
  EXPECT_EQ(reduced(float_list{1, -inf}, wf::norm{}), inf);
  EXPECT_THAT(reduced(float_list{inf, not_a_number}, wf::norm{}), HasBits(not_a_number));
  EXPECT_EQ(reduced(std::vector<std::complex<float>>{{1, 2}, {2, -4}}, wf::norm{}), 5);
}

TEST(Dot, IsTheSumOfRoundedProducts) {
  const auto x = noisy<float>(20'001);
  const auto y = noisy<float>(20'001, 1);
  const auto xs = copy_of(x);
  const auto ys = copy_of(y);
  const auto wide = [&](int64_t i) { return double{x[i]} * y[i]; };
  const auto products = generated(20'001, [&](int64_t i) { return x[i] * y[i]; });
  EXPECT_THAT(wf::reduce(where(), wf::zip(xs, ys), wf::dot{}),
              HasBits(serial_fold<float>(products.data(), 20'001, std::plus<>{})));
  EXPECT_THAT(wf::reduce(where(), wf::zip(xs, ys), wf::accumulate_as<double>(wf::dot{})),
              HasBits(serial_fold(0, 20'001, wide, std::plus<>{})));
  const auto large = copy_of(std::vector(3000, 1 << 20));
  EXPECT_EQ(wf::reduce(where(), wf::zip(large, large), wf::dot{}), int64_t{3000} << 40);
  static_assert(std::is_same_v<wf::result_t<wf::dot, wf::tuple<int, unsigned>>, int64_t>);
}

TEST(Logsumexp, IsRightAtInfinities) {
  EXPECT_EQ(reduced(float_list{-inf, -inf, -inf}, wf::logsumexp{}), -inf);
  EXPECT_EQ(reduced(float_list{inf, 1, inf, inf, -inf}, wf::logsumexp{}), inf);
  EXPECT_EQ(reduced(float_list{-inf, -inf, 0.1F}, wf::logsumexp{}), 0.1F);
  EXPECT_EQ(reduced(float_list{3e38F, -3e38F, 3e38F}, wf::logsumexp{}), 3e38F);
  EXPECT_THAT(reduced(float_list{inf, not_a_number, 1}, wf::logsumexp{}), HasBits(not_a_number));
}

TEST(Logsumexp, IsUnchangedByPadding) {
  auto items = noisy<float>(1234);
  const float alone = reduced(items, wf::logsumexp{});
  for (const int length : {1235, 2048, 40'000}) {
    items.resize(length, -inf);
    EXPECT_THAT(reduced(items, wf::logsumexp{}), HasBits(alone));
  }
}

}  // namespace
