// The exact sums and the statistics beside MPFR. Other back ends are held to the CPU's bits.
#include <cstdint>
#include <functional>

#include "support/reducers.hpp"

#include <mpfr.h>

namespace {

/// Holds any sum of products of doubles exactly, unless it is given fewer bits.
class real {
 public:
  explicit real(double value = -0.0, int precision = 4400) {
    mpfr_init2(value_, precision);
    mpfr_set_d(value_, value, MPFR_RNDN);
  }
  ~real() { mpfr_clear(value_); }
  real(const real&) = delete;
  real& operator=(const real&) = delete;

  operator mpfr_ptr() { return value_; }  // NOLINT(*-explicit-*)

  void add_product(double a, double b) { mpfr_fma(value_, real(a, 53), real(b, 53), value_, MPFR_RNDN); }

  template <class T>
  [[nodiscard]] T rounded() const {
    if constexpr (std::is_same_v<T, float>) return mpfr_get_flt(value_, MPFR_RNDN);
    else return mpfr_get_d(value_, MPFR_RNDN);
  }

  /// Of `found`, in units of half of T's epsilon, relative to this.
  template <class T>
  double error_of(T found) {
    real gap(found);
    mpfr_sub(gap, gap, value_, MPFR_RNDN);
    mpfr_div(gap, gap, value_, MPFR_RNDN);
    return std::abs(gap.rounded<double>()) * 2 / std::numeric_limits<T>::epsilon();
  }

 private:
  mpfr_t value_;
};

/// Each seed has its own window of exponents, from subnormal to overflowing, and some seeds have few set bits, for
/// ties.
template <class T>
std::vector<T> windowed(unsigned seed, int64_t count, int shrink = 1) {
  using limits = std::numeric_limits<T>;
  std::mt19937_64 random(seed);
  const int least = (limits::min_exponent - limits::digits) / shrink;
  const int span = (limits::max_exponent / shrink) - least;
  const int width = 1 + static_cast<int>(random() % (seed % 3 == 0 ? span : 60));
  const int first = least + static_cast<int>(seed % 5 == 0   ? 0
                                             : seed % 5 == 1 ? span - width
                                                             : random() % (span - width + 1));
  return generated(count, [&](int64_t /*i*/) {
    const auto word = static_cast<int64_t>(random() >> (seed % 2 * 61) << (seed % 2 * 61));
    return std::ldexp(static_cast<T>(word), first + static_cast<int>(random() % width) - 63);
  });
}

template <class T>
void expect_exact() {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    const int64_t count = 1 + (seed % 97 == 0 ? 60'000 : seed % 7 == 0 ? seed : seed % 11);
    auto x = windowed<T>(seed, count);
    const auto y = windowed<T>(seed + 1, count, 1 + (seed % 4));
    real sum;
    real dot;
    for (int64_t i = 0; i < count; ++i) {
      // The last item cancels all the leading digits.
      if (seed % 4 == 0 && i == count - 1 && std::isfinite(sum.rounded<T>())) x[i] = -sum.rounded<T>();
      sum.add_product(x[i], 1);
      dot.add_product(x[i], y[i]);
    }
    ASSERT_THAT(wf::reduce(where(), x, wf::exact_sum{}), HasBits(sum.rounded<T>())) << seed;
    ASSERT_THAT(wf::reduce(where(), x, wf::accumulate_as<float>(wf::exact_sum{})), HasBits(sum.rounded<float>()))
        << seed;
    ASSERT_THAT(wf::reduce(where(), wf::zip(x, y), wf::exact_dot{}), HasBits(dot.rounded<T>())) << seed;
  }
}

TEST(ExactSums, AreCorrectlyRounded) {
  expect_exact<float>();
  expect_exact<double>();
}

template <class Half>
void expect_exact_halves(int precision, int least_exponent) {
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    const auto centre = random() % 0x7800;
    const auto items = generated(round % 9 == 0 ? 200 : 3, [&](int64_t /*i*/) {
      return std::bit_cast<Half>(static_cast<uint16_t>((centre + (random() % 0x400)) | (random() & 0x8000)));
    });
    real sum;
    for (const Half item : items) sum.add_product(item, 1);
    ASSERT_THAT(wf::reduce(where(), items, wf::exact_sum{}), HasBits(sum.rounded<float>()));
    // A subnormal sum of halves is exact, so rounding to their precision is all there is to do.
    mpfr_prec_round(sum, precision, MPFR_RNDN);
    const double expected = std::abs(sum.rounded<double>()) < std::ldexp(4.0, -least_exponent)
                                ? sum.rounded<double>()
                                : sum.rounded<double>() * HUGE_VAL;
    ASSERT_EQ(wf::reduce(where(), items, wf::accumulate_as<Half>(wf::exact_sum{})), expected);
  }
}

TEST(ExactSums, OfHalvesAreCorrectlyRounded) {
  expect_exact_halves<wf::float16>(11, -14);
  expect_exact_halves<wf::bfloat16>(8, -126);
}

template <class T>
std::vector<T> normal(int64_t count, double mean, double spread) {
  std::mt19937_64 random(count);
  std::normal_distribution<double> draw(mean, spread);
  return generated(count, [&](int64_t /*i*/) { return static_cast<T>(draw(random)); });
}

template <class T>
double variance_error(const std::vector<T>& items) {
  real sum;
  real squares;
  long count = 0;
  for (const T item : items) {
    if (std::isnan(item)) continue;
    sum.add_product(item, 1);
    squares.add_product(item, item);
    ++count;
  }
  mpfr_sqr(sum, sum, MPFR_RNDN);
  mpfr_mul_si(squares, squares, count, MPFR_RNDN);
  mpfr_sub(squares, squares, sum, MPFR_RNDN);
  mpfr_div_si(squares, squares, count * count, MPFR_RNDN);
  return squares.error_of(wf::reduce(where(), items, wf::skip_nan(wf::var{})));
}

template <class T>
void expect_accurate_variances(double far) {
  constexpr double allowed = 8;  // For floats, under 5e-7.
  for (const int64_t count : {3, 10, 1000, 100'003}) {
    SCOPED_TRACE(count);
    EXPECT_LT(variance_error(normal<T>(count, 0, 1e15)), allowed);
    auto items = normal<T>(count, far, 1);
    EXPECT_LT(variance_error(items), allowed);
    std::ranges::sort(items);
    EXPECT_LT(variance_error(items), allowed);
    items[0] -= static_cast<T>(std::sqrt(count));  // An outlier that matters as much as all the rest.
    EXPECT_LT(variance_error(items), allowed);
    std::fill(items.begin() + 1, items.begin() + (count * 2 / 3), not_a_number);
    EXPECT_LT(variance_error(items), allowed);
  }
}

TEST(Var, IsAccurateWhenTheMeanDwarfsTheSpread) {
  expect_accurate_variances<float>(1e6);
  expect_accurate_variances<double>(1e14);
}

template <class T>
void expect_accurate_norms() {
  for (unsigned seed = 0; seed < 1000; ++seed) {
    const auto items = windowed<T>(seed, 1 + seed);
    real norm;
    for (const T item : items) norm.add_product(item, item);
    mpfr_sqrt(norm, norm, MPFR_RNDN);
    const T found = wf::reduce(where(), items, wf::norm{});
    if (std::isnormal(norm.rounded<T>())) ASSERT_LT(norm.error_of(found), 4) << seed;
    else
      ASSERT_TRUE(found == norm.rounded<T>() ||
                  std::abs(found - norm.rounded<T>()) <= 2 * std::numeric_limits<T>::denorm_min())
          << seed;
  }
}

TEST(Norm, IsAccurateAtEveryScale) {
  expect_accurate_norms<float>();
  expect_accurate_norms<double>();
}

template <class T>
double logsumexp_error(const std::vector<T>& items) {
  real sum(0, 1300);
  for (const T item : items) {
    real term(item, 200);
    mpfr_exp(term, term, MPFR_RNDN);
    mpfr_add(sum, sum, term, MPFR_RNDN);
  }
  mpfr_log(sum, sum, MPFR_RNDN);
  return sum.error_of(wf::reduce(where(), items, wf::logsumexp{}));
}

/// Beside a greatest item of 0, nothing hides the errors of exp and log.
template <class T>
void expect_accurate_logsumexps(double lowest) {
  double worst = 0;
  for (int i = 0; i < 4000; ++i)
    worst = std::max(worst, logsumexp_error<T>({0, static_cast<T>(lowest * std::pow(i / 4000.0, 3))}));
  for (int count = 1; count < 30'000; count += 1 + (count / 5)) {
    for (const double spread : {0.01, 1.0, 5.0}) {
      auto items = normal<T>(count, 0, spread);
      for (T& item : items) item = -std::abs(item);
      items.insert(items.begin() + (count / 3), 0);
      worst = std::max(worst, logsumexp_error(items));
    }
  }
  EXPECT_LT(worst, 8);
  EXPECT_LT(logsumexp_error(normal<T>(5000, 1e4, 100)), 1.5);
}

TEST(Logsumexp, IsAccurate) {
  expect_accurate_logsumexps<float>(-87);
  expect_accurate_logsumexps<double>(-708);
}

}  // namespace
