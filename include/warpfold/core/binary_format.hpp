// The layout of IEEE-style floats, and rounding to them.
#pragma once

#include <warpfold/core/meta.hpp>

namespace warpfold::detail {

/// `Precision` counts the leading one, which is not stored.
template <class Bits, int Precision>
struct binary_format {
  static constexpr int precision = Precision;
  static constexpr uint64_t sign = uint64_t{1} << ((8 * sizeof(Bits)) - 1);
  static constexpr uint64_t infinity = sign - (uint64_t{1} << (Precision - 1));
  static constexpr int bias = static_cast<int>(infinity >> Precision);

  /// Rounds to nearest, with ties to even. The leading one of `significand` is bit 61, and stands for 2^exponent.
  WARPFOLD_HOST_DEVICE static constexpr Bits nearest(bool negative, uint64_t significand, int exponent) {
    const int field = lesser(exponent + bias, (2 * bias) + 1);
    const int dropped = lesser(62 - Precision + greater(1 - field, 0), 63);
    const uint64_t kept =
        (significand + (uint64_t{1} << (dropped - 1)) - 1 + ((significand >> dropped) & 1U)) >> dropped;
    // The leading one and any carry from rounding both add into the exponent field.
    const uint64_t magnitude = (static_cast<uint64_t>(greater(field - 1, 0)) << (Precision - 1)) + kept;
    return static_cast<Bits>((negative ? sign : 0) | lesser(magnitude, infinity));
  }
};

}  // namespace warpfold::detail
