// exact_sum and exact_dot. Every number is a whole multiple of its type's smallest positive value, so items can be
// added as integers, in any order, and only the total is rounded.
#pragma once

#include <warpfold/core/tuple.hpp>
#include <warpfold/core/wide_integer.hpp>
#include <warpfold/fold/operators.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold {
namespace detail {

/// Flags for what the integer sum cannot tell about the items seen so far. Sets of flags are joined with `|`.
struct seen {
  static constexpr uint32_t item = 1, plus_infinity = 2, minus_infinity = 4;
  static constexpr uint32_t nan = plus_infinity | minus_infinity;
  static constexpr uint32_t plus_sign = 1U << 31;  // If no item sets this, a sum of zero is -0.
};

/// A number as `sign * magnitude` times 2^(position + lowest_exponent). The sign is 1 or -1, and is applied by
/// multiplying: a branch would mispredict on mixed signs, and on the GPU a select is slower than a multiply.
template <class T>
struct unpacked {
  static constexpr int precision = 8 * sizeof(T);
  static constexpr int lowest_exponent = 0;
  static constexpr int last_position = 0;
  static constexpr uint32_t position = 0;
  static constexpr bool is_finite = true, is_nan = false;
  int32_t sign;
  uint64_t magnitude;

  WARPFOLD_HOST_DEVICE explicit unpacked(T value)
      : sign(signed_integer<T> ? static_cast<int32_t>(static_cast<int64_t>(value) >> 63) | 1 : 1),
        magnitude(static_cast<uint64_t>(value) * sign) {}
};

template <floating T>
struct unpacked<T> {
  static constexpr int precision = float_format<T>::precision;
  static constexpr int lowest_exponent = 2 - float_format<T>::bias - precision;
  static constexpr int last_position = 2 * float_format<T>::bias;  // The position of infinity.
  uint32_t position;
  bool is_finite, is_nan;
  int32_t sign;
  bits_t<T> magnitude;

  WARPFOLD_HOST_DEVICE explicit unpacked(T value) {
    const auto bits = detail::bit_cast<bits_t<T>>(value);
    const bits_t<T> size = bits << 1 >> 1;
    position = greater(static_cast<int32_t>(size >> (precision - 1)) - 1, 0);
    is_finite = position != last_position;
    is_nan = size > float_format<T>::infinity;
    sign = (static_cast<int32_t>(bits >> ((8 * sizeof(T)) - 32)) >> 31) | 1;
    magnitude = size - (bits_t<T>{position} << (precision - 1));  // A normal number keeps its leading one.
  }
};

/// The exact product of one or two `Factors`, split into terms of up to `term_bits` bits at positions below `bits`.
template <class... Factors>
class exact_terms {
  static constexpr int precision = (unpacked<Factors>::precision + ...);
  using product = choose_t<(precision > 64), __uint128_t, uint64_t>;

 public:
  static constexpr bool of_integers = (integer<Factors> && ...);
  static constexpr int lowest_exponent = (unpacked<Factors>::lowest_exponent + ...);
  static constexpr int bits = (unpacked<Factors>::last_position + ... + precision);
  static constexpr int term_bits = lesser(precision, 53);

  WARPFOLD_HOST_DEVICE explicit exact_terms(const unpacked<Factors>&... factors)
      : magnitude_((static_cast<product>(factors.magnitude) * ...)),
        sign_((factors.sign * ...)),
        position_((factors.position + ...)),
        is_finite_((factors.is_finite && ...)),
        has_nan_((factors.is_nan || ...)) {}

  /// Calls `add(sign, magnitude, position)` for each term. If the product is not finite, the terms are meaningless.
  template <class Add>
  WARPFOLD_HOST_DEVICE void for_each(const Add& add) const {
    WARPFOLD_UNROLL
    for (int low = 0; low < precision; low += term_bits) {
      const product rest = magnitude_ >> low;
      add(sign_, static_cast<int64_t>(low + term_bits < precision ? rest % (uint64_t{1} << term_bits) : rest),
          position_ + low);
    }
  }

  [[nodiscard]] WARPFOLD_HOST_DEVICE bool is_finite() const { return is_finite_; }

  // The item's `seen` flags are `usual_kinds() | unusual_kinds()`.
  [[nodiscard]] WARPFOLD_HOST_DEVICE uint32_t usual_kinds() const {
    return seen::item | ((of_integers ? ~0 : ~sign_) & seen::plus_sign);
  }
  [[nodiscard]] WARPFOLD_HOST_DEVICE uint32_t unusual_kinds() const {
    if (is_finite_) return 0;
    return has_nan_ || magnitude_ == 0 ? seen::nan : sign_ < 0 ? seen::minus_infinity : seen::plus_infinity;
  }

 private:
  product magnitude_;
  int32_t sign_;
  uint32_t position_;
  bool is_finite_, has_nan_;
};

template <real_number... Factors>
WARPFOLD_HOST_DEVICE exact_terms<promoted_t<Factors>...> terms_of(const Factors&... factors) {
  return exact_terms<promoted_t<Factors>...>(
      unpacked<promoted_t<Factors>>(detail::convert<promoted_t<Factors>>(factors))...);
}

template <class A, class B>
WARPFOLD_HOST_DEVICE auto terms_of(const tuple<A, B>& pair) {
  return detail::terms_of(pair.head, pair.tail.head);
}

/// The state of an exact sum. It has room for 2^63 items.
template <class Terms, class Result>
struct exact_state {
  using terms = Terms;
  using result = Result;
  wide_integer<(Terms::bits + 127) / 64> sum;
  uint32_t kinds = 0;
};

template <class Item>
struct exact_result {};
template <real_number Item>
struct exact_result<Item> : type_is<choose_t<integer<Item>, __int128_t, promoted_t<Item>>> {};
template <real_number A, real_number B>
struct exact_result<tuple<A, B>> : exact_result<arithmetic_t<A, B>> {};

/// `Named` is the type from `accumulate_as`, if any.
template <bool OfPairs, class Named>
struct exact_reducer {
  using is_statistic = void;
  static constexpr bool of_pairs = OfPairs;
  template <class T>
  using accumulating_as = exact_reducer<OfPairs, T>;

  template <class Item, class Own = typename exact_result<Item>::type,
            class Result = choose_t<same<Named, none>, Own, Named>>
    requires(OfPairs != real_number<Item>) &&
            (floating<Result> || half<Result> || (same<Own, __int128_t> && (integer<Result> || same<Result, Own>)))
  WARPFOLD_HOST_DEVICE auto lift(const Item& item, int64_t /*index*/) const {
    exact_state<decltype(detail::terms_of(item)), Result> state;
    add(state, item);
    return state;
  }

  template <class State, class Item>
  WARPFOLD_HOST_DEVICE void add(State& state, const Item& item) const {
    const auto terms = detail::terms_of(item);
    terms.for_each(
        [&](int32_t sign, int64_t magnitude, uint32_t position) { state.sum.add(sign * magnitude, position); });
    state.kinds |= terms.usual_kinds() | terms.unusual_kinds();
  }

  template <class State>
  WARPFOLD_HOST_DEVICE State combine(State left, const State& right) const {
    left.sum.add(right.sum);
    left.kinds |= right.kinds;
    return left;
  }

  template <class Terms, class Result>
  WARPFOLD_HOST_DEVICE Result finish(const exact_state<Terms, Result>& state) const {
    if constexpr (floating<Result> || half<Result>) {
      using format = float_format<Result>;
      const auto from_bits = [](uint64_t bits) { return detail::bit_cast<Result>(static_cast<bits_t<Result>>(bits)); };
      if (const uint32_t kinds = state.kinds & seen::nan; kinds != 0)
        return from_bits(kinds == seen::nan ? format::sign - 1
                                            : format::infinity | (kinds == seen::minus_infinity ? format::sign : 0));
      return state.sum.rounded_to(Terms::lowest_exponent,
                                  from_bits((state.kinds & seen::plus_sign) != 0 ? 0 : format::sign));
    } else {
      return detail::convert<Result>(state.sum.template saturated<__int128_t>());
    }
  }

  template <class State>
  WARPFOLD_HOST_DEVICE typename State::result empty() const {
    return detail::convert<typename State::result>(0);
  }
};

}  // namespace detail

/// The sum of real items, rounded once: to the type that `accumulate_as` names, or else to `sum`'s type. Integers give
/// an `__int128_t`. The order of the items plays no part. Empty: +0.
struct exact_sum final : detail::exact_reducer<false, detail::none> {};

/// Like `exact_sum`, but sums the unrounded products of a zip of two inputs.
struct exact_dot final : detail::exact_reducer<true, detail::none> {};

}  // namespace warpfold
WARPFOLD_END_SHARED_CODE
