// The reducer concept and the built-in reducers.
#pragma once

#include <warpfold/fold/operators.hpp>
#include <warpfold/fold/runs.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold {

/// Says what to compute from `Item`s, for every algorithm and back end:
///
///     state  lift(item, index)      one item's state
///     state  combine(left, right)   joins the states of two neighbouring ranges
///     result finish(state)
///
/// It may also have `result empty()` or `template <class State> result empty()`, the result for no items; and
/// `void add(state&, item)`, which promises that order does not matter and lets each worker keep a single state.
template <class Reducer, class Item>
concept reducer = requires(Reducer& self, const Item& item, int64_t index) {
  self.combine(self.lift(item, index), self.lift(item, index));
  self.finish(self.lift(item, index));
};

/// The result of `argmin` and `argmax`.
template <class T>
struct indexed {
  T value;
  int64_t index;

  WARPFOLD_HOST_DEVICE friend bool operator==(const indexed& a, const indexed& b) {
    return a.value == b.value && a.index == b.index;
  }
};

namespace detail {

// Built-in reducers have more members, which the back ends use where they exist:
//   kind<State>        the known operator that `combine` is
//   any_order<State>   whether every grouping and order gives the same bits
//   padding<State>()   a state that changes no bit of any state that it is joined with
//   lift_run<N>(item_at, index_at)   the state of N items at once, at rising indices, for any-order states
//   usual_tree<N>(item_at)           the tree over N items by a shorter way, or nothing if that does not suit them
//   tree_with_gaps<N>(item_at, present_at)   the tree over N items, with padding for those that are absent
//   with_known_count(state, count)   the state with its count of items replaced by the same number
//   all_absent<SkipsNan, State>()    the result when all items are absent, if it differs from the empty result
//   finish_without_nans(state)       in place of `finish` under `skip_nan`

// Rules that give an operator_reducer its state type.
template <class T>
struct always {
  template <class Item>
  using type = T;
};
struct promote {
  template <class Item>
  using type = promoted_t<Item>;
};
struct widen {
  template <class Item>
  using type =
      choose_t<signed_integer<Item> || same<Item, bool>, int64_t, choose_t<integer<Item>, uint64_t, promoted_t<Item>>>;
};

/// The reducer that folds items with `Op` in the type that `Rule` picks. Plain operators run as one of these.
template <class Op, class Rule>
struct operator_reducer {
  using operator_type = Op;
  template <class Item>
  using state_t = typename Rule::template type<Item>;

  template <class State>
  static constexpr operator_kind kind = kind_on<Op, State>();
  template <class State>
  static constexpr bool any_order = is_any_order<State>(kind<State>) || declared_any_order<Op>;

  mutable Op op{};

  template <class Item>
  WARPFOLD_HOST_DEVICE state_t<Item> lift(const Item& item, int64_t /*index*/) const {
    if constexpr (same<state_t<Item>, bool>) return detail::truth(item);
    else return detail::convert<state_t<Item>>(item);
  }

  template <class State>
  WARPFOLD_HOST_DEVICE State combine(State left, State right) const {
    if constexpr (kind<State> == operator_kind::unknown && !takes_rvalues<Op, State>) {
      return detail::convert<State>(op(left, right));
    } else if constexpr (kind<State> == operator_kind::unknown) {
      return detail::convert<State>(op(std::move(left), std::move(right)));
    } else {
      return detail::convert<State>(typename known_operator<kind<State>>::type{}(std::move(left), std::move(right)));
    }
  }

  template <class State>
  WARPFOLD_HOST_DEVICE State finish(State state) const {
    return state;
  }

  template <class State>
    requires(has_empty_result<State>(declared_kind<Op>()))
  WARPFOLD_HOST_DEVICE State empty() const {
    return empty_result<declared_kind<Op>(), State>();
  }

  /// Under `skip_nan`, the extreme of items that are all NaN is NaN. An infinity would look like a real result.
  template <bool SkipsNan, class State>
    requires(SkipsNan && floating<promoted_t<State>> &&
             (declared_kind<Op>() == operator_kind::minimum || declared_kind<Op>() == operator_kind::maximum))
  WARPFOLD_HOST_DEVICE State all_absent() const {
    return detail::convert<State>(not_a_number<float>());
  }

  template <class State>
    requires has_padding<kind<State>, State>
  WARPFOLD_HOST_DEVICE static State padding() {
    return detail::padding<kind<State>, State>();
  }

  /// Narrow integers add up in 32 bits, where a run cannot overflow, and widen once.
  template <int N, class ItemAt, class IndexAt, class Item = plain_t<decltype(declval<ItemAt>()(0))>>
    requires(kind<state_t<Item>> == operator_kind::plus && integer<Item> && sizeof(Item) <= 2 &&
             integer<state_t<Item>> && sizeof(state_t<Item>) == 8 && N <= (1 << 15))
  WARPFOLD_HOST_DEVICE state_t<Item> lift_run(const ItemAt& item_at, const IndexAt& /*index_at*/) const {
    return static_cast<state_t<Item>>(narrow_sum<Item, N>(item_at));
  }

  template <int N, class ItemAt, class IndexAt, class Item = plain_t<decltype(declval<ItemAt>()(0))>>
    requires((kind<state_t<Item>> == operator_kind::logical_or || kind<state_t<Item>> == operator_kind::logical_and) &&
             same<state_t<Item>, bool> && (integer<Item> || floating<Item>))
  WARPFOLD_HOST_DEVICE bool lift_run(const ItemAt& item_at, const IndexAt& /*index_at*/) const {
    constexpr bool of_all = kind<bool> == operator_kind::logical_and;
    return has_some<of_all, Item, N>(item_at) != of_all;
  }

  /// The extreme of floats is an integer maximum of their ranks, which vectorises.
  template <int N, class ItemAt, class IndexAt, class State = state_t<plain_t<decltype(declval<ItemAt>()(0))>>>
    requires((kind<State> == operator_kind::minimum || kind<State> == operator_kind::maximum) && floating<State> &&
             !picks_natively<State>)
  WARPFOLD_HOST_DEVICE State lift_run(const ItemAt& item_at, const IndexAt& /*index_at*/) const {
    constexpr extreme wanted = kind<State> == operator_kind::minimum ? extreme::least : extreme::greatest;
    return ranking<wanted, State>::value_at(best_rank<wanted, State, N>(item_at));
  }
};

template <extreme Wanted>
struct arg_reducer {
  template <class State>
  static constexpr bool any_order = real_number<decltype(State::value)>;

  template <class Item>
    requires real_number<Item> || requires(const Item& item) { item < item; }
  WARPFOLD_HOST_DEVICE indexed<promoted_t<Item>> lift(const Item& item, int64_t index) const {
    return {detail::convert<promoted_t<Item>>(item), index};
  }

  template <class T>
  WARPFOLD_HOST_DEVICE indexed<T> combine(const indexed<T>& left, const indexed<T>& right) const {
    if constexpr (real_number<T>) {
      const auto held = ranking<Wanted, T>::rank_of(left.value);
      const auto rival = ranking<Wanted, T>::rank_of(right.value);
      const bool beaten = rival > held || (rival == held && right.index < left.index);
      return {beaten ? right.value : left.value, beaten ? right.index : left.index};
    } else {
      return (Wanted == extreme::least ? right.value < left.value : left.value < right.value) ? right : left;
    }
  }

  template <class T>
  WARPFOLD_HOST_DEVICE indexed<T> finish(const indexed<T>& state) const {
    return state;
  }

  template <class State, class T = decltype(State::value)>
    requires real_number<T>
  WARPFOLD_HOST_DEVICE State empty() const {
    return {Wanted == extreme::least ? highest<T>() : lowest<T>(), -1};
  }

  template <bool SkipsNan, class State, class T = decltype(State::value)>
    requires(SkipsNan && floating<T>)
  WARPFOLD_HOST_DEVICE State all_absent() const {
    return {not_a_number<T>(), -1};
  }

  /// Finds the best item's position within the run in 32-bit arithmetic, and computes only that item's 64-bit index.
  template <int N, class ItemAt, class IndexAt, class T = promoted_t<plain_t<decltype(declval<ItemAt>()(0))>>>
    requires(real_number<T> && N <= (1 << 14))
  WARPFOLD_HOST_DEVICE indexed<T> lift_run(const ItemAt& item_at, const IndexAt& index_at) const {
    const placed<T> best = first_best<Wanted, T, N>(item_at);
    return {best.value, index_at(best.place)};
  }
};

}  // namespace detail

// The built-in reducers are final because their fast paths would ignore a derived class's members.

/// Integers and bool widen to 64 bits, and halves to float. Empty: +0.
struct sum final : detail::operator_reducer<plus, detail::widen> {};

/// Widens as `sum` does. Unlike with `multiplies`, no intermediate product overflows or underflows. Empty: 1.
struct prod final : detail::operator_reducer<multiplies, detail::widen> {};

/// NaN propagates, and -0 is less than +0. Empty: +inf, or the type's maximum.
struct min final : detail::operator_reducer<minimum, detail::promote> {};

/// As `min`. Empty: -inf, or the type's minimum.
struct max final : detail::operator_reducer<maximum, detail::promote> {};

/// Whether some item is not zero. Empty: false.
struct any final : detail::operator_reducer<logical_or, detail::always<bool>> {};

/// Whether no item is zero. Empty: true.
struct all final : detail::operator_reducer<logical_and, detail::always<bool>> {};

/// `{value, index}` of the first least item, or of the first NaN. Empty: index -1, with `min`'s empty value.
struct argmin final : detail::arg_reducer<detail::extreme::least> {};

/// As `argmin`, for the greatest item.
struct argmax final : detail::arg_reducer<detail::extreme::greatest> {};

}  // namespace warpfold
WARPFOLD_END_SHARED_CODE
