// `var` and `stddev`, and the steps that they share with the other statistics of distances from a mean.
#pragma once

#include <warpfold/core/maybe.hpp>
#include <warpfold/core/newton.hpp>
#include <warpfold/fold/reducers.hpp>
#include <warpfold/fold/tree.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold {
namespace detail {

/// The type in which the statistics of a T are computed.
template <class T>
using measured_t = choose_t<integer<T>, double, promoted_t<T>>;

/// Half of a mean, so that the difference of two cannot overflow. It is the sum `high + low`, so that a mean far larger
/// than the spread costs no accuracy.
template <class T>
struct half_mean {
  T high, low;

  WARPFOLD_HOST_DEVICE static half_mean of(T item) { return {detail::rounded_product(item, T{0.5}), 0}; }

  [[nodiscard]] WARPFOLD_HOST_DEVICE bool is_finite() const { return detail::magnitude(high) < highest<T>(); }

  [[nodiscard]] WARPFOLD_HOST_DEVICE T gap_to(const half_mean& other) const {
    return detail::add(detail::subtract(other.high, high), detail::subtract(other.low, low));
  }

  [[nodiscard]] WARPFOLD_HOST_DEVICE half_mean moved(T gap, T share) const {
    const T step = detail::multiply_add(gap, share, low);
    const T sum = detail::add(high, step);
    return {sum, detail::subtract(step, detail::subtract(sum, high))};
  }
};

/// Joins two states by `join(larger, other, count, share)`. `larger` has more items, or else is the left one; `count`
/// is the items of both; and `share`, a T, is the other's part of them.
template <class T, class State, class Join>
WARPFOLD_HOST_DEVICE State join_by_count(State larger, State other, const Join& join) {
  const int64_t count = larger.count.get() + other.count.get();
  T share = 0.5;
  if (larger.count.get() != other.count.get()) {
    if (larger.count.get() < other.count.get()) {
      const State left = larger;
      larger = other;
      other = left;
    }
    if (other.count.get() == 0) return larger;
    share = detail::divide_counts(static_cast<T>(other.count.get()), static_cast<T>(count));
  }
  return join(larger, other, count, share);
}

/// The state of `var`. `high` and `low` are those of a `half_mean`.
template <class T, class Count = packed_count>
struct moments {
  Count count;
  T high, low;
  T squares;  // The sum of the items' squared distances from the mean.
};

template <bool Root>
struct variance_reducer final {
  using is_statistic = void;
  int64_t ddof = 0;

  template <real_number Item, class T = measured_t<Item>>
  WARPFOLD_HOST_DEVICE moments<T> lift(const Item& item, int64_t /*index*/) const {
    return {1, detail::rounded_product(detail::convert<T>(item), T{0.5}), 0, 0};
  }

  template <class T>
  WARPFOLD_HOST_DEVICE moments<T> combine(moments<T> left, moments<T> right) const {
    return join_by_count<T>(left, right, [](const auto& larger, const auto& other, int64_t count, T share) {
      return moved(larger, other, count, share, static_cast<T>(larger.count.get()));
    });
  }

  /// Takes the steps of `combine` without a branch, and with counts that are floats.
  template <int N, class ItemAt, class PresentAt, class T = measured_t<plain_t<decltype(declval<ItemAt>()(0))>>>
    requires(N % 2 == 0 && N < (1 << 16))
  WARPFOLD_HOST_DEVICE moments<T> tree_with_gaps(const ItemAt& item_at, const PresentAt& present_at) const {
    using few = moments<T, T>;
    const auto pair_at = [&](int pair) {
      const bool has_left = present_at(2 * pair);
      const bool has_right = present_at((2 * pair) + 1);
      const few left{1, has_left ? lift(item_at(2 * pair), 0).high : 0, 0, 0};
      const few right{1, has_right ? lift(item_at((2 * pair) + 1), 0).high : 0, 0, 0};
      const few both = moved(left, right, T{2}, T{0.5}, T{1});
      const bool has_both = has_left && has_right;
      return few{detail::add(has_left ? T{1} : T{0}, has_right ? T{1} : T{0}),
                 detail::either(has_both, both.high, detail::either(has_left, left.high, right.high)),
                 detail::either(has_both, both.low, T{0}), detail::either(has_both, both.squares, T{0})};
    };
    const few total = detail::tree<N / 2>(pair_at, joins_few{});
    return {static_cast<int>(total.count), total.high, total.low, total.squares};
  }

  template <class T>
  WARPFOLD_HOST_DEVICE static moments<T> with_known_count(moments<T> state, int64_t count) {
    return {count, state.high, state.low, state.squares};
  }

  template <class T>
  WARPFOLD_HOST_DEVICE T finish(const moments<T>& state) const {
    if (!(detail::magnitude(state.high) < highest<T>())) return not_a_number<T>();
    const T variance = detail::divide_by_count(state.squares, greater<int64_t>(state.count.get() - ddof, 0));
    return Root ? detail::square_root(variance) : variance;
  }

  /// NumPy's `nanvar` gives NaN for too few items, where its `var` divides by 0.
  template <class T>
  WARPFOLD_HOST_DEVICE T finish_without_nans(const moments<T>& state) const {
    return state.count.get() > ddof ? finish(state) : not_a_number<T>();
  }

  template <class State>
  WARPFOLD_HOST_DEVICE auto empty() const {
    return not_a_number<decltype(State::squares)>();
  }

  template <class State>
  WARPFOLD_HOST_DEVICE static State padding() {
    return {0, 0, 0, 0};
  }

 private:
  /// Starts from the mean of the state with more items, and moves it by `share` of the way to the other state's mean.
  template <class State, class Count, class T>
  WARPFOLD_HOST_DEVICE static State moved(const State& larger, const State& other, Count count, T share,
                                          T larger_count) {
    const half_mean<T> start{larger.high, larger.low};
    const T gap = start.gap_to({other.high, other.low});
    const half_mean<T> mean = start.moved(gap, share);
    const T weight = 4 * share * larger_count;
    return {count, mean.high, mean.low,
            detail::multiply_add(detail::multiply(gap, weight), gap, detail::add(larger.squares, other.squares))};
  }

  struct joins_few {
    template <class T>
    WARPFOLD_HOST_DEVICE moments<T, T> combine(moments<T, T> left, moments<T, T> right) const {
      const moments<T, T> larger = left.count < right.count ? right : left;
      const moments<T, T> other = left.count < right.count ? left : right;
      const T count = detail::add(left.count, right.count);
      const auto both = moved(larger, other, count, detail::divide_small_counts(other.count, count), larger.count);
      const bool stays = other.count == 0;
      return {count, stays ? larger.high : both.high, stays ? larger.low : both.low,
              stays ? larger.squares : both.squares};
    }
  };
};

}  // namespace detail

/// The sum of squared distances from the mean, divided by `count - ddof`: `var{}` is for a population, and
/// `var{.ddof = 1}` for a sample. NaN if there are no items, or if an item is not finite.
using var = detail::variance_reducer<false>;

/// The square root of `var`.
using stddev = detail::variance_reducer<true>;

}  // namespace warpfold
WARPFOLD_END_SHARED_CODE
