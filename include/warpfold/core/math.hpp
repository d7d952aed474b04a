// The floating-point operations of the built-in reducers. Each is one correctly rounded operation or a fixed chain of
// them, so no compiler, flag or device changes its bits. docs/statistics.md gives the same formulas.
#pragma once

#include <warpfold/core/numbers.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

template <floating T>
WARPFOLD_HOST_DEVICE T subtract(T a, T b) {
  return detail::add(a, -b);
}

/// `a * b`, rounded so that the compiler cannot fuse it into a later addition.
template <class T>
WARPFOLD_HOST_DEVICE T rounded_product(T a, T b) {
#ifdef __CUDA_ARCH__
  return detail::multiply(a, b);
#else
  return detail::rounded(detail::multiply(a, b));
#endif
}

/// `a * b + c`, rounded once.
template <floating T>
WARPFOLD_HOST_DEVICE T multiply_add(T a, T b, T c) {
#ifdef __CUDA_ARCH__
  if constexpr (same<T, float>) return __fmaf_rn(a, b, c);
  else return __fma_rn(a, b, c);
#else
#if defined(__x86_64__) && !defined(__FMA__)
  // Without -mfma the builtin is a library call. Compiling a function for FMA would fuse users' inlined code too.
  if (__builtin_expect(__builtin_cpu_supports("fma"), 1)) {
    if constexpr (same<T, float>) asm volatile("vfmadd213ss {%2, %1, %0|%0, %1, %2}" : "+x"(a) : "x"(b), "x"(c));
    else asm volatile("vfmadd213sd {%2, %1, %0|%0, %1, %2}" : "+x"(a) : "x"(b), "x"(c));
    return a;
  }
#endif
  if constexpr (same<T, float>) return __builtin_fmaf(a, b, c);
  else return __builtin_fma(a, b, c);
#endif
}

template <floating T>
WARPFOLD_HOST_DEVICE T divide(T a, T b) {
#ifdef __CUDA_ARCH__
  if constexpr (same<T, float>) return __fdiv_rn(a, b);
  else return __ddiv_rn(a, b);
#else
  return detail::rounded(a / b);  // Dividing by a power of two would become a product, and could be fused.
#endif
}

template <floating T>
WARPFOLD_HOST_DEVICE T magnitude(T x) {
#ifdef __CUDA_ARCH__
  return fabs(x);
#else
  if constexpr (same<T, float>) return __builtin_fabsf(x);
  else return __builtin_fabs(x);
#endif
}

/// 2^twos. Requires that the result is a normal number.
template <floating T>
WARPFOLD_HOST_DEVICE T power_of_two(int twos) {
  // NOLINTNEXTLINE(*-misplaced-widening-cast): an exponent is small.
  return detail::bit_cast<T>(static_cast<bits_t<T>>(twos + float_format<T>::bias) << (float_format<T>::precision - 1));
}

/// `near_one` times 2^twos, rounded once. `twos` may have nearly twice the range of a normal number's exponent.
template <floating T>
WARPFOLD_HOST_DEVICE T times_power_of_two(T near_one, int twos) {
  return detail::rounded_product(detail::multiply(near_one, power_of_two<T>(twos / 2)),
                                 power_of_two<T>(twos - (twos / 2)));
}

/// The polynomial in `x` whose coefficient of x^k is `Series::coefficient(k)`, by Horner's rule.
template <class Series, int Degree, int Power = 0, floating T>
WARPFOLD_HOST_DEVICE T polynomial(T x) {
  constexpr auto coefficient = static_cast<T>(Series::coefficient(Power));
  if constexpr (Power == Degree) return coefficient;
  else return detail::multiply_add(detail::polynomial<Series, Degree, Power + 1>(x), x, coefficient);
}

struct exp_series {
  WARPFOLD_HOST_DEVICE static constexpr double coefficient(int power) {
    double factorial = 1;
    for (int k = 2; k <= power; ++k) factorial *= k;
    return 1 / factorial;
  }
};

/// The series of (atanh(s) - s) / s^3, in powers of s^2.
struct atanh_series {
  WARPFOLD_HOST_DEVICE static constexpr double coefficient(int power) { return 1.0 / ((2 * power) + 3); }
};

/// ln 2 rounded to T, and the remainder that the rounding leaves out.
template <floating T>
inline constexpr T log_two = static_cast<T>(0x1.62e42fefa39efp-1);
template <floating T>
inline constexpr T log_two_rest = same<T, float> ? -0x1.05c610p-29 : 0x1.abc9e3b39803fp-56;

/// e^x as `near_one` times a power of two, whose exponent, plus `Bias`, is in the lowest bits of `shifted`.
template <floating T, int Bias = 0>
struct exp_parts {
  static constexpr int fraction_bits = float_format<T>::precision - 1;
  /// Adding this rounds a number to a whole one.
  static constexpr T rounder = static_cast<T>((uint64_t{3} << (fraction_bits - 1)) + Bias);
  static constexpr auto twos_per_unit = static_cast<T>(0x1.71547652b82fep0);
  static constexpr int degree = same<T, float> ? 7 : 13;
  static constexpr T lowest_argument = same<T, float> ? -87 : -708;  // For `exp_up_to_zero`.
  static constexpr T limit = same<T, float> ? 105 : 746;             // Past it, e^x is 0 or infinite.
  T shifted, twos, near_one;

  WARPFOLD_HOST_DEVICE explicit exp_parts(T x)
      : shifted(detail::multiply_add(x, twos_per_unit, rounder)),
        twos(detail::subtract(shifted, rounder)),
        near_one(detail::polynomial<exp_series, degree>(
            detail::multiply_add(twos, -log_two_rest<T>, detail::multiply_add(twos, -log_two<T>, x)))) {}
};

/// e^x for x <= 0. Gives 0 for NaN, and flushes to 0 slightly before the result would become subnormal.
template <floating T>
WARPFOLD_HOST_DEVICE T exp_up_to_zero(T x) {
  const exp_parts<T> parts(x);
  const bits_t<T> scaled = detail::bit_cast<bits_t<T>>(parts.near_one) +
                           (detail::bit_cast<bits_t<T>>(parts.shifted) << exp_parts<T>::fraction_bits);
  return x >= exp_parts<T>::lowest_argument ? detail::bit_cast<T>(scaled) : 0;
}

/// What `warpfold::exp` gives for x <= 0, in fewer steps. For NaN it gives 0.
template <floating T>
WARPFOLD_HOST_DEVICE T exp_of_negative(T x) {
  using parts_type = exp_parts<T, 64>;
#ifdef __CUDA_ARCH__
  const parts_type parts(fmax(x, -parts_type::limit));
#else
  const parts_type parts(x > -parts_type::limit ? x : -parts_type::limit);
#endif
  const bits_t<T> scaled = detail::bit_cast<bits_t<T>>(parts.near_one) +
                           (detail::bit_cast<bits_t<T>>(parts.shifted) << parts_type::fraction_bits);
  return detail::rounded_product(detail::bit_cast<T>(scaled), T{0x1p-64});
}

/// ln(2^twos (1 + excess)), where 1 + excess lies in [0.707, 1.414).
template <floating T>
WARPFOLD_HOST_DEVICE T log_of_parts(T twos, T excess) {
  const T ratio = detail::divide(excess, detail::add(T{2}, excess));
  const T square = detail::multiply(ratio, ratio);
  const T twice = detail::add(ratio, ratio);
  const T series = detail::polynomial<atanh_series, same<T, float> ? 3 : 9>(square);
  return detail::multiply_add(twos, log_two<T>, detail::multiply_add(detail::multiply(twice, square), series, twice));
}

/// ln(1 + x) for a finite x >= 0.
template <floating T>
WARPFOLD_HOST_DEVICE T log_one_plus(T x) {
  constexpr int fraction_bits = float_format<T>::precision - 1;
  const auto whole = detail::bit_cast<bits_t<T>>(detail::add(T{1}, x));
  // Dividing 1 + x by 2^twos leaves a number in [0.707, 1.414).
  const bits_t<T> twos = (whole - detail::bit_cast<bits_t<T>>(T{0x1.6ap-1})) >> fraction_bits;
  const T excess = twos == 0 ? x : detail::subtract(detail::bit_cast<T>(whole - (twos << fraction_bits)), T{1});
  return detail::log_of_parts(static_cast<T>(twos), excess);
}

}  // namespace warpfold::detail

namespace warpfold {

/// e^x, with the same bits on every back end, which no platform's own `exp` promises.
template <detail::floating T>
[[nodiscard]] WARPFOLD_HOST_DEVICE T exp(T x) {
  using detail::extreme;
  using parts_type = detail::exp_parts<T>;
  using bits = detail::bits_t<T>;
  constexpr T limit = parts_type::limit;
  if constexpr (detail::picks_natively<T>)
    x = detail::pick<extreme::least>(detail::pick<extreme::greatest>(x, -limit), limit);
  else x = detail::lesser(detail::greater(x, -limit), limit);
  const parts_type parts(x);
  // Two powers of two, each with half of the exponent, whose low bits these are. A NaN stays one.
  const auto twos = detail::bit_cast<bits>(parts.shifted) + (2 * detail::float_format<T>::bias);
  const auto power = [](bits exponent) { return detail::bit_cast<T>(exponent << parts_type::fraction_bits); };
  return detail::rounded_product(detail::multiply(parts.near_one, power(twos >> 1)), power(twos - (twos >> 1)));
}

/// The natural logarithm, with the same bits on every back end.
template <detail::floating T>
[[nodiscard]] WARPFOLD_HOST_DEVICE T log(T x) {
  using bits = detail::choose_t<detail::same<T, float>, int32_t, int64_t>;
  constexpr int fraction_bits = detail::float_format<T>::precision - 1;
  if (!(x > 0 && x < detail::highest<T>())) return x == 0 ? detail::lowest<T>() : x > 0 ? x : detail::not_a_number<T>();
  const bool is_tiny = x < T{0x1p-100};  // Covers all subnormals.
  const auto whole = detail::bit_cast<bits>(is_tiny ? detail::multiply(x, T{0x1p64}) : x);
  const bits twos = (whole - detail::bit_cast<bits>(T{0x1.6ap-1})) >> fraction_bits;
  return detail::log_of_parts(static_cast<T>(twos - (is_tiny ? 64 : 0)),
                              detail::subtract(detail::bit_cast<T>(whole - (twos << fraction_bits)), T{1}));
}

}  // namespace warpfold
WARPFOLD_END_SHARED_CODE
