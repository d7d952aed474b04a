// The CPU's exact sum of floats of similar magnitude, as most data are, in loops that vectorise.
//
// Adding a large constant rounds a number to a multiple of that constant's last place, and leaves the multiple in the
// sum's bits, as an integer. The remainder that was rounded off is exact, and is split in the same way with a smaller
// constant.
#pragma once

#include <warpfold/fold/exact.hpp>

namespace warpfold::detail {

inline constexpr int split_batch = 256;

/// Adds `split_batch` items to `total`, an `exact_state`, and returns true. Returns false and adds nothing if an item
/// is not finite, or has a set bit more than 102 places below the top of the greatest item.
template <floating T, class State>
bool add_by_splitting(const T* items, State& total) {
// A compiler that may reassociate would cancel the constants.
#ifdef __clang__
#pragma clang fp reassociate(off)
#endif
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__)
  return false;
#endif
  constexpr int places = 51;  // The bits in each of the high and low parts.
  constexpr int lowest_exponent = State::terms::lowest_exponent;

  // The upper half of a double holds its exponent.
  constexpr int dropped = (8 * sizeof(T)) - 32;
  int32_t greatest = 0;
  uint32_t signs = ~0U;
  for (int k = 0; k < split_batch; ++k) {
    const auto upper = static_cast<uint32_t>(detail::bit_cast<bits_t<T>>(items[k]) >> dropped);
    greatest = greater(greatest, static_cast<int32_t>(upper << 1 >> 1));
    signs &= upper;
  }
  const int above_all = (greatest >> (float_format<T>::precision - 1 - dropped)) - float_format<T>::bias + 1;
  if (above_all > float_format<T>::bias - 2) return false;

  const int low_unit = greater(above_all - (2 * places) - 1, lowest_exponent);
  const int high_unit = low_unit + places + 1;
  const auto bits_for = [](int unit) { return (static_cast<uint64_t>(unit + 1023 + 52) << 52) | (uint64_t{1} << 51); };
  const auto high_constant = detail::bit_cast<double>(bits_for(high_unit));
  const auto low_constant = detail::bit_cast<double>(bits_for(low_unit));

  uint64_t high_total = 0 - (split_batch * bits_for(high_unit));
  uint64_t low_total = 0 - (split_batch * bits_for(low_unit));
  uint64_t lost = 0;
  for (int k = 0; k < split_batch; ++k) {
    const double high = items[k] + high_constant;
    const double rest = items[k] - (high - high_constant);
    const double low = rest + low_constant;
    high_total += detail::bit_cast<uint64_t>(high);
    low_total += detail::bit_cast<uint64_t>(low);
    lost |= detail::bit_cast<uint64_t>(rest - (low - low_constant));
  }
  if (lost << 1 != 0) return false;

  total.sum.add(static_cast<int64_t>(high_total), high_unit - lowest_exponent);
  total.sum.add(static_cast<int64_t>(low_total), low_unit - lowest_exponent);
  total.kinds |= seen::item | (~signs & seen::plus_sign);
  return true;
}

}  // namespace warpfold::detail
