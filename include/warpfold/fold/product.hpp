// The product of floats, with a separate exponent that cannot overflow. Without it, one subtree could overflow where
// the whole product does not, and then give NaN when multiplied by another subtree's zero.
#pragma once

#include <warpfold/core/math.hpp>
#include <warpfold/fold/operators.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// `value` times 2^twos. Scaling by a power of two changes no rounding, so a real product depends only on the number
/// represented, and not on how it is split between the two fields.
template <class T>
struct scaled {
  T value;
  packed_count twos;
};

/// The product without normalising, so the result's `value` may overflow or underflow.
template <class T>
WARPFOLD_HOST_DEVICE scaled<T> times(const scaled<T>& left, const scaled<T>& right) {
  return {detail::convert<T>(multiplies{}(left.value, right.value)), left.twos.get() + right.twos.get()};
}

template <floating T>
struct exponent_field {
  using bits = bits_t<T>;
  static constexpr int shift = float_format<T>::precision - 1, bias = float_format<T>::bias;
  static constexpr bits mask = float_format<T>::infinity;

  /// Scales `x` to a magnitude in [1, 2), and returns the exponent that it had. Zeros, infinities and NaN are left
  /// unchanged, and return 0. There is no branch, so that loops over this function vectorise.
  WARPFOLD_HOST_DEVICE static int take(T& x) {
    const bits tiny = bits{0} - bits{(detail::bit_cast<bits>(x) & mask) == 0};
    const bits lift = (bits{bias} << shift) + (tiny & (bits{64} << shift));
    const auto whole = detail::bit_cast<bits>(detail::multiply(x, detail::bit_cast<T>(lift)));
    const auto field = static_cast<int>((whole & mask) >> shift);
    const int excess = field == 0 || field == (2 * bias) + 1 ? 0 : field - bias;
    x = detail::bit_cast<T>(whole - (static_cast<bits>(excess) << shift));
    return excess - (field == 0 ? 0 : static_cast<int>(tiny & 64));
  }

  /// `x` times 2^twos, rounded once.
  WARPFOLD_HOST_DEVICE static T put(T x, int64_t twos) {
    twos += take(x);
    return detail::times_power_of_two(
        x, static_cast<int>(lesser<int64_t>(greater<int64_t>(twos, -bias - shift - 2), bias + 1)));
  }
};

/// The reducer behind `prod`, for an accumulator that is not an integer. As long as no step overflows or underflows,
/// `twos` stays 0 and the steps are those of `multiplies`.
template <class T>
struct scaled_product {
  using is_statistic = void;
  using state = scaled<T>;

  template <class Item>
  WARPFOLD_HOST_DEVICE state lift(const Item& item, int64_t /*index*/) const {
    return {detail::convert<T>(item), 0};
  }

  WARPFOLD_HOST_DEVICE state combine(state left, state right) const {
    const state plain = detail::times(left, right);
    if (__builtin_expect(is_normal(plain.value), 1)) return plain;
    return detail::times(normalised(left), normalised(right));
  }

  WARPFOLD_HOST_DEVICE T finish(const state& total) const {
    return total.twos.get() == 0 ? total.value : shifted(total.value, total.twos.get());
  }

  WARPFOLD_HOST_DEVICE T empty() const { return detail::convert<T>(1); }

  template <class State>
    requires floating<T>
  WARPFOLD_HOST_DEVICE static State padding() {
    return {1, 0};
  }

  /// The same number, rescaled where possible so that `value` (for a complex one, its larger part) has a magnitude in
  /// [1, 2).
  WARPFOLD_HOST_DEVICE static state normalised(const state& given) {
    if constexpr (complex_number<T>) {
      real larger = size_of(given.value);
      const int twos = field::take(larger);
      return {shifted(given.value, -twos), given.twos.get() + twos};
    } else {
      real value = detail::convert<real>(given.value);
      const int twos = field::take(value);
      return {detail::convert<T>(value), given.twos.get() + twos};
    }
  }

  /// Whether `value` is finite and above the least normal number, and so was rounded as it would be at any scale.
  WARPFOLD_HOST_DEVICE static bool is_normal(const T& value) {
    const real size = size_of(value);
    return size > power_of_two<real>(1 - float_format<choose_t<half<T>, T, real>>::bias) && size < highest<real>();
  }

 private:
  using real = typename real_part<T>::type;
  using field = exponent_field<real>;

  WARPFOLD_HOST_DEVICE static real size_of(const T& value) {
    if constexpr (complex_number<T>) {
      const auto parts = detail::bit_cast<parts_t<T>>(value);
      return pick<extreme::greatest>(detail::magnitude(parts.real), detail::magnitude(parts.imaginary));
    } else {
      return detail::magnitude(detail::convert<real>(value));
    }
  }

  WARPFOLD_HOST_DEVICE static T shifted(const T& value, int64_t twos) {
    if constexpr (complex_number<T>) {
      const auto parts = detail::bit_cast<parts_t<T>>(value);
      return detail::bit_cast<T>(parts_t<T>{field::put(parts.real, twos), field::put(parts.imaginary, twos)});
    } else {
      return detail::convert<T>(field::put(detail::convert<real>(value), twos));
    }
  }
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
