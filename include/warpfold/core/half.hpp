// 16-bit floats, as storage formats: all arithmetic on them is done in float.
#pragma once

#include <warpfold/core/binary_format.hpp>

// CUDA's own types, recognised without its headers.
struct __half;         // NOLINT(bugprone-reserved-identifier)
struct __nv_bfloat16;  // NOLINT(bugprone-reserved-identifier)

namespace warpfold {

/// An IEEE-style 16-bit float with `FractionBits` stored bits of fraction.
template <int FractionBits>
struct basic_half {
  uint16_t bits;

  basic_half() = default;

  /// Rounds once, to nearest with ties to even.
  WARPFOLD_HOST_DEVICE explicit constexpr basic_half(double value) : bits(round(detail::bit_cast<uint64_t>(value))) {}

  /// Rounds as the constructor does, but in one instruction on GPUs that have one.
  WARPFOLD_HOST_DEVICE static basic_half nearest(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    basic_half made;
    if constexpr (FractionBits == 7) asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(made.bits) : "f"(value));
    else asm("cvt.rn.f16.f32 %0, %1;" : "=h"(made.bits) : "f"(value));
    return made;
#else
    return basic_half(value);
#endif
  }

  /// The bits of two, as they lie in memory.
  WARPFOLD_HOST_DEVICE static uint32_t nearest_pair(float first, float second) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    uint32_t both = 0;
    if constexpr (FractionBits == 7) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(second), "f"(first));
    else asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(second), "f"(first));
    return both;
#else
    return nearest(first).bits | (uint32_t{nearest(second).bits} << 16);
#endif
  }

  /// The conversion is exact.
  WARPFOLD_HOST_DEVICE operator float() const {  // NOLINT(*-explicit-*)
    if constexpr (FractionBits == 7) {
      return detail::bit_cast<float>(uint32_t{bits} << 16);
    } else {
#ifdef __CUDA_ARCH__
      float value = 0;
      asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
      return value;
#else
      // Masks instead of branches, so that loops over halves vectorise.
      const uint32_t magnitude = bits & 0x7fffU;
      const uint32_t special = 0U - uint32_t{magnitude >= infinity};
      const uint32_t subnormal = 0U - uint32_t{magnitude < 0x400U};
      const uint32_t normal = ((magnitude << 13) + ((127U - bias) << 23)) | (special & 0x7f800000U);
      const auto small = detail::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
      return detail::bit_cast<float>((small & subnormal) | (normal & ~subnormal) | ((bits & 0x8000U) << 16));
#endif
    }
  }

 private:
  using format = detail::binary_format<uint16_t, FractionBits + 1>;
  static constexpr int bias = format::bias;
  static constexpr uint32_t infinity = format::infinity;

  WARPFOLD_HOST_DEVICE static constexpr uint16_t round(uint64_t wide) {
    if ((wide << 1) > (uint64_t{0x7ff} << 53)) return 0x7fff;
    return format::nearest(wide >> 63 != 0, ((wide << 11) | (uint64_t{1} << 63)) >> 2,
                           static_cast<int>((wide >> 52) & 0x7ffU) - 1023);
  }
};

using float16 = basic_half<10>;
using bfloat16 = basic_half<7>;

namespace detail {

// On Arm, g++ 12 defines __FLT16_MAX__ but has _Float16 only in C.
template <class T>
concept float16_format = one_of<T, float16, ::__half
#if defined(__FLT16_MAX__) && !defined(__CUDACC__) && (defined(__x86_64__) || defined(__clang__) || __GNUC__ >= 13)
                                ,
                                _Float16
#endif
                                >;

template <class T>
concept half = float16_format<T> || one_of<T, bfloat16, ::__nv_bfloat16>;

/// The warpfold type with the same bits as the half type T.
template <half T>
using half_format_t = choose_t<float16_format<T>, float16, bfloat16>;

template <class T>
using float_format = binary_format<bits_t<T>, same<T, double>     ? 53
                                              : same<T, float>    ? 24
                                              : float16_format<T> ? 11
                                                                  : 8>;

}  // namespace detail
}  // namespace warpfold
