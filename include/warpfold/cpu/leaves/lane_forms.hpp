// The built-in reducers of floats, with their states held field by field in lanes. Each lane gets the bits that the
// scalar reducer gives.
//
// A form has:
//   fields                                     how many numbers a state holds
//   lift(item, row)
//   join(left, right, left_rows, right_rows)   of states that cover so many rows, where `left_rows >= right_rows`
//   padding<Lanes>()                           the state of an absent item
#pragma once

#include <warpfold/cpu/leaves/lanes.hpp>
#include <warpfold/fold/product.hpp>
#include <warpfold/fold/skewness.hpp>
#include <warpfold/fold/statistics.hpp>

namespace warpfold::detail {

template <class Lanes, int Count>
struct lane_fields {
  Lanes at[Count];
};

/// `a < b ? x : y`, for each field.
template <int Field = 0, class Compared, class V, int Count>
WARPFOLD_IN_LANES lane_fields<V, Count> fields_if_less(const Compared& a, const Compared& b,
                                                       const lane_fields<V, Count>& x, lane_fields<V, Count> y) {
  y.at[Field] = detail::if_less(a, b, x.at[Field], y.at[Field]);
  if constexpr (Field + 1 < Count) return detail::fields_if_less<Field + 1>(a, b, x, y);
  else return y;
}

template <operator_kind Kind>
struct arithmetic_form {
  static constexpr int fields = 1;
  static constexpr bool any_order = false;

  template <class V>
  WARPFOLD_IN_LANES static lane_fields<V, 1> lift(const V& item, int /*row*/) {
    return {item};
  }

  template <class State>
  WARPFOLD_IN_LANES static State join(const State& left, const State& right, int /*left_rows*/, int /*right_rows*/) {
    if constexpr (Kind == operator_kind::plus) return {left.at[0] + right.at[0]};
    else return {detail::product(left.at[0], right.at[0])};
  }

  template <class V>
  WARPFOLD_IN_LANES static lane_fields<V, 1> padding() {
    return {V(detail::padding<Kind, typename V::number>())};
  }
};

/// Each field is the least of the items, or for `extreme::greatest` the least of their negatives.
template <extreme... Wanted>
struct extreme_form {
  static constexpr int fields = sizeof...(Wanted);
  static constexpr bool any_order = true;

  template <class V>
  WARPFOLD_IN_LANES static lane_fields<V, fields> lift(const V& item, int /*row*/) {
    return {(Wanted == extreme::least ? item : detail::negated(item))...};
  }

  template <class State>
  WARPFOLD_IN_LANES static State join(const State& left, const State& right, int /*left_rows*/, int /*right_rows*/) {
    if constexpr (fields == 1) return {detail::least_of(left.at[0], right.at[0])};
    else return {detail::least_of(left.at[0], right.at[0]), detail::least_of(left.at[1], right.at[1])};
  }

  template <class V>
  WARPFOLD_IN_LANES static lane_fields<V, fields> padding() {
    return {(static_cast<void>(Wanted), V(highest<typename V::number>()))...};
  }
};

/// The fields hold integers: the best item's rank, as `ranking` gives it, and its row.
template <extreme Wanted>
struct arg_form {
  static constexpr int fields = 2;
  static constexpr bool any_order = true;

  template <class V>
  WARPFOLD_IN_LANES static lane_fields<V, 2> lift(const V& item, int row) {
    using integers = typename V::integers;
    const integers most = highest<typename integers::number>();
    const auto bits = item.template as<integers>();
    const integers mirrored = detail::if_less(bits, integers(0), bits ^ most, bits);
    const integers rank = Wanted == extreme::greatest ? mirrored : mirrored ^ integers(-1);
    return {detail::if_same(item, item, rank, most).template as<V>(), integers(row).template as<V>()};
  }

  template <class V>
  WARPFOLD_IN_LANES static lane_fields<V, 2> join(const lane_fields<V, 2>& left, const lane_fields<V, 2>& right,
                                                  int /*left_rows*/, int /*right_rows*/) {
    const auto held = left.at[0].template as<typename V::integers>();
    const auto rival = right.at[0].template as<typename V::integers>();
    return {detail::if_less(held, rival, rival, held).template as<V>(),
            detail::if_less(held, rival, right.at[1], left.at[1])};
  }

  template <class V>
  WARPFOLD_IN_LANES static lane_fields<V, 2> padding() {
    return {V(-0.0F), V(0)};  // The bits of -0 are the lowest integer, which no item has as its rank.
  }
};

/// The joins of a `Form` whose first two fields are a `half_mean`. It has `moved(larger, other, share, weight,
/// larger_count, other_count)`, where the weight is `4 * share * larger_count`.
template <class Form, int Fields>
struct form_about_mean {  // NOLINT(bugprone-crtp-constructor-accessibility): forms are aggregates.
  static constexpr int fields = Fields;
  static constexpr bool any_order = false;

  template <class V>
  WARPFOLD_IN_LANES static lane_fields<V, Fields> lift(const V& item, int /*row*/) {
    return with_zeros(detail::product(item, V(0.5)));
  }

  template <class V, class State = lane_fields<V, Fields>>
  WARPFOLD_IN_LANES static State join(const lane_fields<V, Fields>& left, const State& right, int left_rows,
                                      int right_rows) {
    using T = typename V::number;
    const T share = left_rows == right_rows
                        ? T{0.5}
                        : detail::divide(static_cast<T>(right_rows), static_cast<T>(left_rows + right_rows));
    return Form::moved(left, right, V(share), V(4 * share * static_cast<T>(left_rows)), V(static_cast<T>(left_rows)),
                       V(static_cast<T>(right_rows)));
  }

  /// The join where each lane has counts of its own.
  template <class V, class State>
  WARPFOLD_IN_LANES static State join_counted(const State& left, const State& right, const V& left_count,
                                              const V& right_count) {
    const auto larger = detail::fields_if_less(left_count, right_count, right, left);
    const auto other = detail::fields_if_less(left_count, right_count, left, right);
    const V more = detail::if_less(left_count, right_count, right_count, left_count);
    const V fewer = detail::if_less(left_count, right_count, left_count, right_count);
    const V share = fewer / (more + fewer);
    const auto both =
        Form::moved(larger, other, share, detail::product(detail::product(V(4), share), more), more, fewer);
    return detail::fields_if_less(V(0), fewer, both, larger);
  }

  template <class V>
  WARPFOLD_IN_LANES static lane_fields<V, Fields> padding() {
    return with_zeros(V(0));
  }

 private:
  template <class V, class... Zeros>
  WARPFOLD_IN_LANES static lane_fields<V, Fields> with_zeros(const V& high, const Zeros&... zeros) {
    if constexpr (1 + sizeof...(Zeros) == Fields) return {high, zeros...};
    else return with_zeros(high, zeros..., V(0));
  }
};

/// The steps of `half_mean`, from the `larger` state's mean towards the `other`'s.
template <class V>
struct mean_in_lanes {
  V gap, step, high, low;

  template <class State>
  WARPFOLD_IN_LANES mean_in_lanes(const State& larger, const State& other, const V& share)
      : gap((other.at[0] - larger.at[0]) + (other.at[1] - larger.at[1])),
        step(detail::multiply_add(gap, share, larger.at[1])),
        high(larger.at[0] + step),
        low(step - (high - larger.at[0])) {}
};

/// The fields are `high`, `low` and `squares` of `moments`.
struct moments_form : form_about_mean<moments_form, 3> {
  template <class State, class V>
  WARPFOLD_IN_LANES static State moved(const State& larger, const State& other, const V& share, const V& weight,
                                       const V& /*larger_count*/, const V& /*other_count*/) {
    const mean_in_lanes<V> mean(larger, other, share);
    return {mean.high, mean.low,
            detail::multiply_add(detail::product(mean.gap, weight), mean.gap, larger.at[2] + other.at[2])};
  }
};

/// The fields are the mean and the sums of `central_moments`.
template <int Power>
struct central_moments_form : form_about_mean<central_moments_form<Power>, Power + 1> {
  template <class State, class V>
  WARPFOLD_IN_LANES static State moved(const State& larger, const State& other, const V& share, const V& /*weight*/,
                                       const V& larger_count, const V& other_count) {
    const mean_in_lanes<V> mean(larger, other, share);
    const V larger_lead = detail::product(mean.gap, detail::product(V(-2), share));
    const V other_lead = detail::product(mean.gap, detail::product(V(2), V(1) - share));
    const V second = sum_about<2>(larger, larger_count, larger_lead) + sum_about<2>(other, other_count, other_lead);
    const V third = sum_about<3>(larger, larger_count, larger_lead) + sum_about<3>(other, other_count, other_lead);
    if constexpr (Power == 3) return {mean.high, mean.low, second, third};
    else
      return {mean.high, mean.low, second, third,
              sum_about<4>(larger, larger_count, larger_lead) + sum_about<4>(other, other_count, other_lead)};
  }

 private:
  template <int Own, class State, class V>
  WARPFOLD_IN_LANES static V sum_about(const State& state, const V& count, const V& lead) {
    const V reach = detail::product(count, lead);
    if constexpr (Own == 2) {
      return detail::multiply_add(reach, lead, state.at[2]);
    } else {
      const V inner = detail::multiply_add(reach, lead, detail::product(V(Own == 3 ? 3 : 6), state.at[2]));
      if constexpr (Own == 3) return detail::multiply_add(inner, lead, state.at[3]);
      else
        return detail::multiply_add(detail::multiply_add(inner, lead, detail::product(V(4), state.at[3])), lead,
                                    state.at[4]);
    }
  }
};

/// The fields are those of `scaled_squares`.
struct squares_form {
  static constexpr int fields = 3;
  static constexpr bool any_order = false;

  template <class V>
  WARPFOLD_IN_LANES static lane_fields<V, 3> lift(const V& item, int /*row*/) {
    using limits = scaled_squares<typename V::number>;
    const V upper = limits::largest_plain;
    const V lower = limits::largest_plain / limits::scale;
    const V size = detail::magnitude(item);
    const V factor =
        detail::if_less(upper, size, V(1 / limits::scale), detail::if_less(size, lower, V(limits::scale), V(1)));
    const V scaled = detail::product(size, factor);
    const V square = detail::product(scaled, scaled);
    const V small = detail::if_less(size, lower, square, V(0));
    const V large = detail::if_less(upper, size, square, V(0));
    return {small, square ^ small ^ large, large};
  }

  template <class State>
  WARPFOLD_IN_LANES static State join(const State& left, const State& right, int /*left_rows*/, int /*right_rows*/) {
    return {left.at[0] + right.at[0], left.at[1] + right.at[1], left.at[2] + right.at[2]};
  }

  template <class V>
  WARPFOLD_IN_LANES static lane_fields<V, 3> padding() {
    return {V(0), V(0), V(0)};
  }
};

/// The fields are the negative of `greatest`, and `rest`, of `log_sum`.
struct log_sum_form {
  static constexpr int fields = 2;
  static constexpr bool any_order = false;

  template <class V>
  WARPFOLD_IN_LANES static lane_fields<V, 2> lift(const V& item, int /*row*/) {
    return {detail::negated(item), V(0)};
  }

  template <class V>
  WARPFOLD_IN_LANES static lane_fields<V, 2> join(const lane_fields<V, 2>& left, const lane_fields<V, 2>& right,
                                                  int /*left_rows*/, int /*right_rows*/) {
    const V ratio = exp_up_to_zero((left.at[0] - right.at[0]) | V(-0.0F));
    const V leading = detail::if_less(right.at[0], left.at[0], right.at[1], left.at[1]);
    const V other = detail::if_less(right.at[0], left.at[0], left.at[1], right.at[1]);
    return {detail::least_of(left.at[0], right.at[0]), leading + detail::multiply_add(ratio, other, ratio)};
  }

  template <class V>
  WARPFOLD_IN_LANES static lane_fields<V, 2> padding() {
    return {V(highest<typename V::number>()), V(0)};
  }

 private:
  template <int Power, class V, class T = typename V::number>
  WARPFOLD_IN_LANES static V series(const V& x) {
    constexpr auto coefficient = static_cast<T>(exp_series::coefficient(Power));
    if constexpr (Power == exp_parts<T>::degree) return V(coefficient);
    else return detail::multiply_add(series<Power + 1>(x), x, V(coefficient));
  }

  template <class V, class T = typename V::number>
  WARPFOLD_IN_LANES static V exp_up_to_zero(const V& x) {
    using words = typename V::words;
    const V shifted = detail::multiply_add(x, V(exp_parts<T>::twos_per_unit), V(exp_parts<T>::rounder));
    const V twos = shifted - V(exp_parts<T>::rounder);
    const V near_one =
        series<0>(detail::multiply_add(twos, V(-log_two_rest<T>), detail::multiply_add(twos, V(-log_two<T>), x)));
    const words scaled = near_one.template as<words>() + (shifted.template as<words>() << exp_parts<T>::fraction_bits);
    const V just_too_low = detail::bit_cast<T>(detail::bit_cast<bits_t<T>>(exp_parts<T>::lowest_argument) + 1);
    return detail::if_less(just_too_low, x, scaled.template as<V>(), V(0));
  }
};

/// The fields are those of `scaled`. The exponent is an integer.
struct scaled_form {
  static constexpr int fields = 2;
  static constexpr bool any_order = false;

  /// As `exponent_field::take`.
  template <class V, class T = typename V::number>
  WARPFOLD_IN_LANES static lane_fields<V, 2> lift(const V& item, int /*row*/) {
    using integers = typename V::integers;
    using format = exponent_field<T>;
    const V least_normal = power_of_two<T>(1 - format::bias);
    const V size = detail::magnitude(item);
    const auto whole =
        detail::product(item, detail::if_less(size, least_normal, V(0x1p64F), V(1))).template as<integers>();
    const integers exponent = (whole & V(highest<T>())) - V(1).template as<integers>();
    const integers excess =
        detail::if_less(V(0), size, detail::if_less(size, V(highest<T>()), exponent, integers(0)), integers(0));
    const integers lifted =
        detail::if_less(V(0), size, detail::if_less(size, least_normal, integers(64), integers(0)), integers(0));
    return {(whole - excess).template as<V>(), ((excess >> format::shift) - lifted).template as<V>()};
  }

  /// A subtree of 16 rows or more is rescaled, so that no product has enough factors to overflow.
  template <class V>
  WARPFOLD_IN_LANES static lane_fields<V, 2> join(const lane_fields<V, 2>& left, const lane_fields<V, 2>& right,
                                                  int left_rows, int /*right_rows*/) {
    using integers = typename V::integers;
    lane_fields<V, 2> made{detail::product(left.at[0], right.at[0]), V(0)};
    if (left_rows >= 16) made = lift(made.at[0], 0);
    const integers twos = left.at[1].template as<integers>() + right.at[1].template as<integers>();
    return {made.at[0], (twos + made.at[1].template as<integers>()).template as<V>()};
  }

  template <class V>
  WARPFOLD_IN_LANES static lane_fields<V, 2> padding() {
    return {V(1), V(0)};
  }
};

}  // namespace warpfold::detail
