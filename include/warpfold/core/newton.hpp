// Division by counts, and square roots, each rounded correctly.
//
// On the GPU, the usual forms call a subroutine for unusual operands. A kernel with such a call gets a second copy of
// its shuffles, and reloads two registers for each load and store. So floats take Newton's steps here, with no call.
#pragma once

#include <warpfold/core/math.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

#ifdef __CUDA_ARCH__
WARPFOLD_DEVICE float rough_reciprocal(float x) {
  float reciprocal = 0;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(x));
  return reciprocal;
}

template <floating T>
WARPFOLD_DEVICE T closer_reciprocal(T x, T reciprocal) {
  return detail::multiply_add(detail::multiply_add(-x, reciprocal, T{1}), reciprocal, reciprocal);
}

/// Multiplies by the `reciprocal` of `b`, and corrects for the remainder. Requires that no step overflows or
/// underflows.
template <floating T>
WARPFOLD_DEVICE T corrected_quotient(T a, T b, T reciprocal) {
  const T guess = detail::multiply(a, reciprocal);
  return detail::multiply_add(detail::multiply_add(-b, guess, a), reciprocal, guess);
}
#endif

/// `part / whole`, where `whole` is from 1 to 2^63, and the size of `part` from 2^-64 to 2^64.
template <floating T>
WARPFOLD_HOST_DEVICE T divide_counts(T part, T whole) {
#ifdef __CUDA_ARCH__
  if constexpr (same<T, float>)
    return corrected_quotient(part, whole, closer_reciprocal(whole, rough_reciprocal(whole)));
#endif
  return detail::divide(part, whole);
}

/// The same for whole numbers below 2^16. One correction leaves an error below 2^-44, and no such quotient is that near
/// the middle of two floats.
template <floating T>
WARPFOLD_HOST_DEVICE T divide_small_counts(T part, T whole) {
#ifdef __CUDA_ARCH__
  if constexpr (same<T, float>) return corrected_quotient(part, whole, rough_reciprocal(whole));
#endif
  return detail::divide(part, whole);
}

/// `1 / x`, where x is 0, infinite, NaN, or of a size from 2^-100 to 2^100.
template <floating T>
WARPFOLD_HOST_DEVICE T reciprocal(T x) {
#ifdef __CUDA_ARCH__
  if constexpr (same<T, float>)
    return x == 0 || detail::magnitude(x) == highest<float>() ? rough_reciprocal(x) : divide_counts(1.0F, x);
#endif
  return detail::divide(T{1}, x);
}

/// `total / count`, computed in double and rounded to T. If a float holds `count` exactly, dividing floats gives the
/// same bits.
template <floating T>
WARPFOLD_HOST_DEVICE T divide_by_count(T total, int64_t count) {
#ifdef __CUDA_ARCH__
  if constexpr (same<T, float>) {
    const auto whole = static_cast<float>(count);
    const float rough = rough_reciprocal(whole);
    const float size = detail::magnitude(total);
    if (count == 0 || !(size > 0 && size < highest<float>())) return detail::multiply(total, rough);
    if (count <= (1 << 24) && size >= 0x1p-64F && size <= 0x1p64F) return divide_counts(total, whole);
    const auto wide = static_cast<double>(count);
    double reciprocal = rough;
    for (int step = 0; step < 3; ++step) reciprocal = closer_reciprocal(wide, reciprocal);
    return static_cast<float>(corrected_quotient(static_cast<double>(total), wide, reciprocal));
  }
#endif
  if (same<T, float> && count <= (1 << 24)) return detail::divide(total, static_cast<T>(count));
  return static_cast<T>(detail::divide(static_cast<double>(total), static_cast<double>(count)));
}

template <floating T>
WARPFOLD_HOST_DEVICE T square_root(T x) {
#ifdef __CUDA_ARCH__
  if constexpr (same<T, float>) {
    const bool is_small = x < 0x1p-64F;
    const float scaled = detail::multiply(x, is_small ? 0x1p64F : 1.0F);
    float inverse = 0;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(scaled));
    const float guess = detail::multiply(scaled, inverse);
    const float root =
        detail::multiply_add(detail::multiply_add(-guess, guess, scaled), detail::multiply(inverse, 0.5F), guess);
    return x == 0 || x == highest<float>() ? x : detail::multiply(root, is_small ? 0x1p-32F : 1.0F);
  } else {
    return __dsqrt_rn(x);
  }
#else
  if constexpr (same<T, float>) return __builtin_sqrtf(x);
  else return __builtin_sqrt(x);
#endif
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
