// Counts, means, spreads and norms in one pass. docs/statistics.md gives their formulas, whose bits never change.
#pragma once

#include <warpfold/fold/variance.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold {

/// The result of `minmax`.
template <class T>
struct extremes {
  T min, max;

  WARPFOLD_HOST_DEVICE friend bool operator==(const extremes& a, const extremes& b) {
    return a.min == b.min && a.max == b.max;
  }
};

namespace detail {

template <class T>
struct counted_sum {
  T total;
  packed_count count;
};

/// The state of `norm`. Items too large or too small to square are first scaled by a power of two, and summed
/// separately.
template <class T>
struct scaled_squares {
  static constexpr T scale = same<T, float> ? 0x1p88 : 0x1p960;
  static constexpr T largest_plain = same<T, float> ? 0x1p32 : 0x1p480;
  T small, plain, large;
};

template <class T>
struct log_sum {
  T greatest;
  T rest;  // The sum of exp(item - greatest) over all other items.
};

/// The type of a dot product. A signed integer times an unsigned one that fits in an int64_t stays signed.
template <class A, class B>
using dot_t =
    choose_t<integer<A> && integer<B> && (signed_integer<A> ? sizeof(B) < 8 : signed_integer<B> && sizeof(A) < 8),
             int64_t, typename widen::template type<arithmetic_t<A, B>>>;

/// `Named` is the type from `accumulate_as`, if any.
template <class Named>
struct dot_reducer {
  using is_statistic = void;
  template <class T>
  using accumulating_as = dot_reducer<T>;
  template <class State>
  static constexpr operator_kind kind = operator_kind::plus;
  template <class State>
  static constexpr bool any_order = integer<State>;

  template <number A, number B, class T = choose_t<same<Named, none>, dot_t<A, B>, Named>>
    requires number<T> && converts_to<A, T> && converts_to<B, T>
  WARPFOLD_HOST_DEVICE T lift(const tuple<A, B>& pair, int64_t /*index*/) const {
    const auto product = multiplies{}(detail::convert<T>(pair.head), detail::convert<T>(pair.tail.head));
#ifdef __CUDA_ARCH__
    return detail::convert<T>(product);
#else
    return detail::convert<T>(detail::rounded(product));
#endif
  }

  template <class T>
  WARPFOLD_HOST_DEVICE T combine(T left, T right) const {
    return detail::convert<T>(plus{}(left, right));
  }

  template <class T>
  WARPFOLD_HOST_DEVICE T finish(T state) const {
    return state;
  }

  template <class T>
  WARPFOLD_HOST_DEVICE T empty() const {
    return empty_result<operator_kind::plus, T>();
  }

  template <class State>
    requires has_padding<operator_kind::plus, State>
  WARPFOLD_HOST_DEVICE static State padding() {
    return detail::padding<operator_kind::plus, State>();
  }
};

}  // namespace detail

// In all of the reducers below, half items become float. In all but `count`, `minmax` and `dot`, integers become
// double.

/// How many items are present, as an int64_t.
struct count final {
  template <class T>
  using accumulating_as = count;
  template <class State>
  static constexpr bool any_order = true;

  template <class Item>
  WARPFOLD_HOST_DEVICE int64_t lift(const Item& /*item*/, int64_t /*index*/) const {
    return 1;
  }
  WARPFOLD_HOST_DEVICE int64_t combine(int64_t left, int64_t right) const { return left + right; }
  WARPFOLD_HOST_DEVICE int64_t finish(int64_t state) const { return state; }
  WARPFOLD_HOST_DEVICE int64_t empty() const { return 0; }
  WARPFOLD_HOST_DEVICE static int64_t with_known_count(int64_t /*state*/, int64_t items) { return items; }

  template <class State>
  WARPFOLD_HOST_DEVICE static State padding() {
    return 0;
  }
};

/// `sum` divided by `count`, for real or complex items. Empty: NaN.
struct mean final {
  using is_statistic = void;

  template <detail::number Item, class T = detail::measured_t<Item>>
  WARPFOLD_HOST_DEVICE detail::counted_sum<T> lift(const Item& item, int64_t /*index*/) const {
    return {detail::convert<T>(item), 1};
  }

  template <class T>
  WARPFOLD_HOST_DEVICE detail::counted_sum<T> combine(const detail::counted_sum<T>& left,
                                                      const detail::counted_sum<T>& right) const {
    return {detail::add(left.total, right.total), left.count.get() + right.count.get()};
  }

  template <class T>
  WARPFOLD_HOST_DEVICE static detail::counted_sum<T> with_known_count(detail::counted_sum<T> state, int64_t items) {
    return {state.total, items};
  }

  template <class T>
  WARPFOLD_HOST_DEVICE T finish(const detail::counted_sum<T>& state) const {
    if constexpr (detail::complex_number<T>) {
      const auto parts = detail::bit_cast<detail::parts_t<T>>(state.total);
      return detail::bit_cast<T>(detail::parts_t<T>{detail::divide_by_count(parts.real, state.count.get()),
                                                    detail::divide_by_count(parts.imaginary, state.count.get())});
    } else {
      return detail::divide_by_count(state.total, state.count.get());
    }
  }

  template <class State>
  WARPFOLD_HOST_DEVICE auto empty() const {
    return finish(State{detail::convert<decltype(State::total)>(0), 0});
  }

  template <class State>
    requires detail::floating<decltype(State::total)>
  WARPFOLD_HOST_DEVICE static State padding() {
    return {-decltype(State::total){0}, 0};
  }
};

/// `{min, max}` of real items, as the reducers `min` and `max` give them.
struct minmax final {
  using is_statistic = void;
  template <class State>
  static constexpr bool any_order = true;

  template <detail::real_number Item, class T = detail::promoted_t<Item>>
  WARPFOLD_HOST_DEVICE extremes<T> lift(const Item& item, int64_t /*index*/) const {
    return {detail::convert<T>(item), detail::convert<T>(item)};
  }

  template <class T>
  WARPFOLD_HOST_DEVICE extremes<T> combine(const extremes<T>& left, const extremes<T>& right) const {
    return {minimum{}(left.min, right.min), maximum{}(left.max, right.max)};
  }

  template <class T>
  WARPFOLD_HOST_DEVICE extremes<T> finish(const extremes<T>& state) const {
    return state;
  }

  template <class State, class T = decltype(State::min)>
  WARPFOLD_HOST_DEVICE State empty() const {
    return {detail::highest<T>(), detail::lowest<T>()};
  }

  template <class State>
  WARPFOLD_HOST_DEVICE static State padding() {
    return minmax{}.empty<State>();
  }

  template <bool SkipsNan, class State, class T = decltype(State::min)>
    requires(SkipsNan && detail::floating<T>)
  WARPFOLD_HOST_DEVICE State all_absent() const {
    return {detail::not_a_number<T>(), detail::not_a_number<T>()};
  }

  template <int N, class ItemAt, class IndexAt>
  WARPFOLD_HOST_DEVICE auto lift_run(const ItemAt& item_at, const IndexAt& index_at) const
      -> extremes<decltype(warpfold::min{}.template lift_run<N>(item_at, index_at))> {
    return {warpfold::min{}.template lift_run<N>(item_at, index_at),
            warpfold::max{}.template lift_run<N>(item_at, index_at)};
  }
};

/// The Euclidean norm of real or complex items. It overflows or underflows only if the result does. Empty: +0.
struct norm final {
  using is_statistic = void;

  template <detail::number Item>
  WARPFOLD_HOST_DEVICE auto lift(const Item& item, int64_t index) const {
    if constexpr (detail::complex_number<Item>) {
      const auto parts = detail::bit_cast<detail::parts_t<Item>>(item);
      return combine(lift(parts.real, index), lift(parts.imaginary, index));
    } else {
      using T = detail::measured_t<Item>;
      using state = detail::scaled_squares<T>;
      const T size = detail::magnitude(detail::convert<T>(item));
      const bool is_large = size > state::largest_plain;
      const bool is_small = size < state::largest_plain / state::scale;
      const T scaled = detail::multiply(size, is_large ? 1 / state::scale : is_small ? state::scale : 1);
      const T square = detail::rounded_product(scaled, scaled);
      return state{is_small ? square : 0, is_small || is_large ? 0 : square, is_large ? square : 0};
    }
  }

  template <class State>
  WARPFOLD_HOST_DEVICE State combine(const State& left, const State& right) const {
    return {detail::add(left.small, right.small), detail::add(left.plain, right.plain),
            detail::add(left.large, right.large)};
  }

  /// Nearly always no item needs scaling, and then only the plain squares count.
  template <int N, class ItemAt, class Item = detail::plain_t<decltype(detail::declval<ItemAt>()(0))>,
            class T = detail::measured_t<Item>, class State = detail::scaled_squares<T>>
    requires detail::real_number<Item>
  WARPFOLD_HOST_DEVICE detail::maybe<State> usual_tree(const ItemAt& item_at) const {
    using bits = detail::bits_t<T>;
    // The sign is shifted out, and a zero wraps round to the top.
    const auto rank_of = [](T value) { return static_cast<bits>((detail::bit_cast<bits>(value) << 1) - 1); };
    bits least = ~bits{0};
    const auto square_at = [&](int k) {
      const T value = detail::convert<T>(item_at(k));
      least = detail::lesser(least, rank_of(value));
      return detail::rounded_product(value, value);
    };
    const T total = detail::tree<N>(square_at, sum{});
    const bool is_plain =
        total < State::largest_plain * State::largest_plain && least >= rank_of(State::largest_plain / State::scale);
    return detail::present_if(is_plain, State{0, total, 0});
  }

  template <class T>
  WARPFOLD_HOST_DEVICE T finish(const detail::scaled_squares<T>& state) const {
    constexpr T scale = detail::scaled_squares<T>::scale;
    const bool has_large = state.large != 0;
    const bool only_small = !has_large && state.plain == 0;
    const T leading = has_large ? state.large : only_small ? state.small : state.plain;
    const T next = has_large ? state.plain : only_small ? 0 : state.small;
    const T root = detail::square_root(detail::multiply_add(detail::multiply(next, 1 / scale), 1 / scale, leading));
    return detail::rounded_product(root, has_large ? scale : only_small ? 1 / scale : 1);
  }

  template <class State>
  WARPFOLD_HOST_DEVICE decltype(State::plain) empty() const {
    return 0;
  }

  template <class State>
  WARPFOLD_HOST_DEVICE static State padding() {
    return {0, 0, 0};
  }
};

/// `sum` of the rounded products of a zip of two inputs. Integers widen to 64 bits first, and nothing is conjugated.
/// Empty: +0.
struct dot final : detail::dot_reducer<detail::none> {};

/// log(sum(exp(item))), which cannot overflow. An item of -inf changes nothing. Empty: -inf.
struct logsumexp final {
  using is_statistic = void;

  template <detail::real_number Item, class T = detail::measured_t<Item>>
  WARPFOLD_HOST_DEVICE detail::log_sum<T> lift(const Item& item, int64_t /*index*/) const {
    return {detail::convert<T>(item), 0};
  }

  template <class T>
  WARPFOLD_HOST_DEVICE detail::log_sum<T> combine(const detail::log_sum<T>& left,
                                                  const detail::log_sum<T>& right) const {
    const bool right_leads = right.greatest > left.greatest;
    const T ratio = detail::exp_up_to_zero(-detail::magnitude(detail::subtract(left.greatest, right.greatest)));
    const T joining = detail::multiply_add(ratio, detail::either(right_leads, left.rest, right.rest), ratio);
    return {maximum{}(left.greatest, right.greatest),
            detail::add(detail::either(right_leads, right.rest, left.rest), joining)};
  }

  template <class T>
  WARPFOLD_HOST_DEVICE T finish(const detail::log_sum<T>& state) const {
    return detail::add(state.greatest, detail::log_one_plus(state.rest));
  }

  template <class State>
  WARPFOLD_HOST_DEVICE auto empty() const {
    return detail::lowest<decltype(State::rest)>();
  }

  template <class State>
  WARPFOLD_HOST_DEVICE static State padding() {
    return {detail::lowest<decltype(State::rest)>(), 0};
  }
};

}  // namespace warpfold
WARPFOLD_END_SHARED_CODE
