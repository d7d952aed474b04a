// The CPU's exact sum of a long range of floats. A CPU's caches have room for one 64-bit bin per sign and exponent, so
// adding an item needs no shift and no negation.
#pragma once

#include <warpfold/core/maybe.hpp>
#include <warpfold/fold/exact.hpp>

namespace warpfold::detail {

/// `State` is an `exact_state`.
template <floating T, class State>
class exponent_bins {
  static constexpr int fraction_bits = float_format<T>::precision - 1;
  static constexpr uint64_t leading_one = uint64_t{1} << fraction_bits;
  static constexpr uint64_t full = uint64_t{1} << 62;
  static constexpr int exponents = 2 * (float_format<T>::bias + 1);

 public:
  /// Shorter ranges would not pay for clearing and reading the bins.
  static constexpr int64_t least_items = 8 * exponents;

  /// The bins for infinity and NaN are always full, so the test for a full bin also catches those items.
  exponent_bins() { bins_[exponents - 1] = bins_[(2 * exponents) - 1] = full; }

  /// Adds those of `item_at(0 .. N - 1)` that are present.
  template <int N, class ItemAt>
  void add(const ItemAt& item_at) {
    uint64_t positives = 0;
    bool any = false;
    for (int k = 0; k < N; ++k) {
      const auto given = item_at(k);
      if (!detail::is_present(given)) continue;
      const T item = detail::convert<T>(detail::value_of(given));
      const uint64_t bits = detail::bit_cast<bits_t<T>>(item);
      const uint64_t bin = bits >> fraction_bits;
      any = true;
      positives |= ~bits;
      bins_[bin] += (bits & (leading_one - 1)) | (uint64_t{bin % exponents != 0} << fraction_bits);
      if (__builtin_expect(bins_[bin] >= full, 0)) empty(bin, item);
    }
    total_.kinds |= (any ? seen::item : 0) | ((positives & float_format<T>::sign) != 0 ? seen::plus_sign : 0);
  }

  /// The sum, or nothing if no item was present.
  [[nodiscard]] maybe<State> total() {
    for (uint64_t bin = 0; bin < 2 * exponents; ++bin) {
      if (bins_[bin] != 0 && bins_[bin] != full)
        empty(bin, detail::bit_cast<T>(static_cast<bits_t<T>>(bin << fraction_bits)));
    }
    return detail::present_if(total_.kinds != 0, total_);
  }

 private:
  /// Moves a bin's contents into the total. `member` is any number that belongs in the bin.
  [[gnu::noinline]] void empty(uint64_t bin, T member) {
    const unpacked<T> number(member);
    if (number.is_finite) total_.sum.add(number.sign * static_cast<int64_t>(bins_[bin]), number.position);
    else total_.kinds |= detail::terms_of(member).unusual_kinds();
    bins_[bin] = number.is_finite ? 0 : full;
  }

  uint64_t bins_[2 * exponents] = {};
  State total_;
};

}  // namespace warpfold::detail
