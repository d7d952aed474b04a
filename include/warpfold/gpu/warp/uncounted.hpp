// With no item absent, a mean is folded as a sum, and gets its count afterwards.
#pragma once

#include <warpfold/fold/operators.hpp>
#include <warpfold/gpu/platform/slot.hpp>

namespace warpfold::detail {

template <class T>
struct counted_sum;

/// The part of a state that passes through the tree.
template <class State>
struct uncounted_state : type_is<State> {};
template <floating T>
struct uncounted_state<counted_sum<T>> : type_is<T> {};
template <class State>
using uncounted_t = typename uncounted_state<State>::type;

/// Whether `Steps` fold items into such a state. Those that fold earlier totals do not know how many items each had.
template <class Steps>
concept drops_count = !same<uncounted_t<typename Steps::state>, typename Steps::state> && requires { &Steps::counted; };

template <drops_count Steps>
struct without_count {
  using state = uncounted_t<typename Steps::state>;
  static constexpr operator_kind kind = operator_kind::plus;
  static constexpr bool any_order = false;
  const Steps& steps;

  template <class Item>
  [[nodiscard]] WARPFOLD_DEVICE state lift(const Item& item, int64_t index) const {
    return steps.lift(item, index).total;
  }
  [[nodiscard]] WARPFOLD_DEVICE static state combine(state left, state right) { return detail::add(left, right); }

  [[nodiscard]] WARPFOLD_DEVICE static auto restored(const slot<state>& total, int64_t count) {
    return slot<typename Steps::state>::of({total.get(), count});
  }
};

}  // namespace warpfold::detail
