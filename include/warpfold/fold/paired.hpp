// Statistics of a zip of two inputs. docs/statistics.md gives their formulas, whose bits never change.
#pragma once

#include <warpfold/fold/variance.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold {
namespace detail {

template <class A, class B>
using measured_pair_t = arithmetic_t<measured_t<A>, measured_t<B>>;

template <class T>
struct weighted_sum {
  T total, weight;
};

template <class T>
struct comoments {
  packed_count count;
  half_mean<T> x, y;
  T products;  // The sum of the products of the two distances from the means.
};

/// `Result` is only the type of the result.
template <class Result>
struct pair_moments {
  packed_count count;
  half_mean<double> x, y;
  double products, x_squares, y_squares;
};

/// `a * weight * b + sum`. The smaller factor takes the weight, so swapping the two changes no bit, and a square is as
/// in `var`.
template <class T>
WARPFOLD_HOST_DEVICE T add_weighted_product(T a, T b, T weight, T sum) {
  const bool swaps = detail::magnitude(b) < detail::magnitude(a);
  return detail::multiply_add(detail::multiply(detail::either(swaps, b, a), weight), detail::either(swaps, a, b), sum);
}

}  // namespace detail

// Each takes a zip of two real numbers. Halves become float, integers become double, and the wider of the two is the
// result's type. Empty: NaN.

/// The `dot` of the values and the weights, in that order, over the `sum` of the weights.
struct weighted_mean final {
  using is_statistic = void;
  using is_of_pairs = void;
  static constexpr const char* stored_name = "weighted_mean";

  template <detail::real_number A, detail::real_number B, class T = detail::measured_pair_t<A, B>>
  WARPFOLD_HOST_DEVICE detail::weighted_sum<T> lift(const tuple<A, B>& pair, int64_t /*index*/) const {
    const T weight = detail::convert<T>(pair.tail.head);
    return {detail::rounded_product(detail::convert<T>(pair.head), weight), weight};
  }

  template <class State>
  WARPFOLD_HOST_DEVICE State combine(const State& left, const State& right) const {
    return {detail::add(left.total, right.total), detail::add(left.weight, right.weight)};
  }

  template <class T>
  WARPFOLD_HOST_DEVICE T finish(const detail::weighted_sum<T>& state) const {
    return detail::divide(state.total, state.weight);
  }

  template <class State>
  WARPFOLD_HOST_DEVICE auto empty() const {
    return detail::not_a_number<decltype(State::total)>();
  }

  template <class State, class T = decltype(State::total)>
  WARPFOLD_HOST_DEVICE static State padding() {
    return {-T{0}, -T{0}};
  }
};

/// The sum of the products of the two distances from the means, divided by `count - ddof`. Unlike `var`, it is for a
/// sample by default. NaN if an item is not finite.
struct covariance final {
  using is_statistic = void;
  using is_of_pairs = void;
  static constexpr const char* stored_name = "covariance";
  int64_t ddof = 1;

  template <detail::real_number A, detail::real_number B, class T = detail::measured_pair_t<A, B>>
  WARPFOLD_HOST_DEVICE detail::comoments<T> lift(const tuple<A, B>& pair, int64_t /*index*/) const {
    using centre = detail::half_mean<T>;
    return {1, centre::of(detail::convert<T>(pair.head)), centre::of(detail::convert<T>(pair.tail.head)), 0};
  }

  template <class T>
  WARPFOLD_HOST_DEVICE detail::comoments<T> combine(detail::comoments<T> left, detail::comoments<T> right) const {
    return detail::join_by_count<T>(left, right, [](const auto& larger, const auto& other, int64_t count, T share) {
      const T x_gap = larger.x.gap_to(other.x);
      const T y_gap = larger.y.gap_to(other.y);
      const T weight = 4 * share * static_cast<T>(larger.count.get());
      return detail::comoments<T>{
          count, larger.x.moved(x_gap, share), larger.y.moved(y_gap, share),
          detail::add_weighted_product(x_gap, y_gap, weight, detail::add(larger.products, other.products))};
    });
  }

  template <class T>
  WARPFOLD_HOST_DEVICE static detail::comoments<T> with_known_count(detail::comoments<T> state, int64_t count) {
    state.count = count;
    return state;
  }

  template <class T>
  WARPFOLD_HOST_DEVICE T finish(const detail::comoments<T>& state) const {
    if (!state.x.is_finite() || !state.y.is_finite()) return detail::not_a_number<T>();
    return detail::divide_by_count(state.products, detail::greater<int64_t>(state.count.get() - ddof, 0));
  }

  template <class T>
  WARPFOLD_HOST_DEVICE T finish_without_nans(const detail::comoments<T>& state) const {
    return state.count.get() > ddof ? finish(state) : detail::not_a_number<T>();
  }

  template <class State>
  WARPFOLD_HOST_DEVICE auto empty() const {
    return detail::not_a_number<decltype(State::products)>();
  }

  template <class State>
  WARPFOLD_HOST_DEVICE static State padding() {
    return {0, {}, {}, 0};
  }
};

/// Pearson's correlation, which never leaves [-1, 1]. It is computed in double, whatever the result's type. NaN if an
/// item is not finite, if either input is constant, or if its squared distances overflow or underflow.
struct correlation final {
  using is_statistic = void;
  using is_of_pairs = void;
  static constexpr const char* stored_name = "correlation";

  template <detail::real_number A, detail::real_number B, class T = detail::measured_pair_t<A, B>>
  WARPFOLD_HOST_DEVICE detail::pair_moments<T> lift(const tuple<A, B>& pair, int64_t /*index*/) const {
    using centre = detail::half_mean<double>;
    return {1, centre::of(detail::convert<T>(pair.head)), centre::of(detail::convert<T>(pair.tail.head)), 0, 0, 0};
  }

  template <class State>
  WARPFOLD_HOST_DEVICE State combine(State left, State right) const {
    return detail::join_by_count<double>(
        left, right, [](const State& larger, const State& other, int64_t count, double share) {
          const double x_gap = larger.x.gap_to(other.x);
          const double y_gap = larger.y.gap_to(other.y);
          const double weight = 4 * share * static_cast<double>(larger.count.get());
          return State{
              count,
              larger.x.moved(x_gap, share),
              larger.y.moved(y_gap, share),
              detail::add_weighted_product(x_gap, y_gap, weight, detail::add(larger.products, other.products)),
              detail::add_weighted_product(x_gap, x_gap, weight, detail::add(larger.x_squares, other.x_squares)),
              detail::add_weighted_product(y_gap, y_gap, weight, detail::add(larger.y_squares, other.y_squares))};
        });
  }

  template <class State>
  WARPFOLD_HOST_DEVICE static State with_known_count(State state, int64_t count) {
    state.count = count;
    return state;
  }

  /// The two slopes are reciprocals if the points lie on a line, and neither overflows where a product of sums would.
  template <class T>
  WARPFOLD_HOST_DEVICE T finish(const detail::pair_moments<T>& state) const {
    const auto is_usable = [](double squares) { return squares > 0x1p-960 && squares < detail::highest<double>(); };
    if (!is_usable(state.x_squares) || !is_usable(state.y_squares)) return detail::not_a_number<T>();
    const double square = detail::multiply(detail::divide(state.products, state.x_squares),
                                           detail::divide(state.products, state.y_squares));
    const double size = detail::square_root(square < 1 ? square : 1);
    return static_cast<T>(state.products < 0 ? -size : size);
  }

  template <class State>
  WARPFOLD_HOST_DEVICE auto empty() const {
    return finish(padding<State>());
  }

  template <class State>
  WARPFOLD_HOST_DEVICE static State padding() {
    return {0, {}, {}, 0, 0, 0};
  }
};

}  // namespace warpfold
WARPFOLD_END_SHARED_CODE
