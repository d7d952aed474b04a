// `skew` and `kurtosis`. docs/statistics.md gives their formulas, whose bits never change.
#pragma once

#include <warpfold/fold/variance.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold {
namespace detail {

/// `sums[k]` is the sum of the items' distances from their mean, each to the power `k + 2`. They are doubles, since the
/// fourth power of an ordinary float overflows or underflows a float. `Result` is only the type of the result.
template <int Power, class Result>
struct central_moments {
  packed_count count;
  half_mean<double> mean;
  double sums[Power - 1];

  /// The sum for `power`, with the distances taken instead from a point that lies `lead` below the mean.
  [[nodiscard]] WARPFOLD_HOST_DEVICE double sum_about(double lead, int power) const {
    const double reach = detail::multiply(static_cast<double>(count.get()), lead);
    double sum = detail::multiply_add(reach, lead,
                                      detail::multiply(power == 2   ? 1.0
                                                       : power == 3 ? 3.0
                                                                    : 6.0,
                                                       sums[0]));
    if (power >= 3) sum = detail::multiply_add(sum, lead, detail::multiply(power == 3 ? 1.0 : 4.0, sums[1]));
    if (power == 4) sum = detail::multiply_add(sum, lead, sums[Power - 2]);
    return sum;
  }
};

template <int Power>
struct shape_reducer final {
  using is_statistic = void;
  static constexpr const char* stored_name = Power == 3 ? "skew" : "kurtosis";

  template <real_number Item, class T = measured_t<Item>>
  WARPFOLD_HOST_DEVICE central_moments<Power, T> lift(const Item& item, int64_t /*index*/) const {
    return {1, half_mean<double>::of(detail::convert<T>(item)), {}};
  }

  template <class State>
  WARPFOLD_HOST_DEVICE State combine(State left, State right) const {
    return join_by_count<double>(left, right, [](const State& larger, const State& other, int64_t count, double share) {
      const double gap = larger.mean.gap_to(other.mean);
      const double larger_lead = detail::multiply(gap, -2 * share);
      const double other_lead = detail::multiply(gap, 2 * detail::subtract(1.0, share));
      State both{count, larger.mean.moved(gap, share), {}};
      WARPFOLD_UNROLL
      for (int power = 2; power <= Power; ++power)
        both.sums[power - 2] = detail::add(larger.sum_about(larger_lead, power), other.sum_about(other_lead, power));
      return both;
    });
  }

  template <class State>
  WARPFOLD_HOST_DEVICE static State with_known_count(State state, int64_t count) {
    state.count = count;
    return state;
  }

  template <class T>
  WARPFOLD_HOST_DEVICE T finish(const central_moments<Power, T>& state) const {
    const double variance = detail::divide_by_count(state.sums[0], state.count.get());
    const double top = state.sums[Power - 2];
    // Below this variance, the highest powers may have underflowed.
    constexpr double least = Power == 3 ? 0x1p-640 : 0x1p-480;
    const bool is_in_range =
        variance > least && variance < highest<double>() && detail::magnitude(top) < highest<double>();
    if (!is_in_range) return not_a_number<T>();
    const double ratio = detail::divide(top, state.sums[0]);
    if constexpr (Power == 3) return static_cast<T>(detail::divide(ratio, detail::square_root(variance)));
    else return static_cast<T>(detail::subtract(detail::divide(ratio, variance), 3.0));
  }

  template <class State>
  WARPFOLD_HOST_DEVICE auto empty() const {
    return finish(padding<State>());
  }

  template <class State>
  WARPFOLD_HOST_DEVICE static State padding() {
    return {0, {}, {}};
  }
};

}  // namespace detail

/// The third central moment over the variance to the power 3/2, with no correction for bias. It is computed in double,
/// whatever the result's type. NaN if there are no items, if all are equal, or if one is not finite.
using skew = detail::shape_reducer<3>;

/// As `skew`, but the fourth central moment over the square of the variance, less 3. So a normal distribution has 0.
using kurtosis = detail::shape_reducer<4>;

}  // namespace warpfold
WARPFOLD_END_SHARED_CODE
