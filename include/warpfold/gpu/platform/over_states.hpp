// The fold for a second pass, whose items are the first pass's states.
#pragma once

#include <warpfold/fold/operators.hpp>
#include <warpfold/gpu/platform/slot.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// Folds the states that an earlier pass of a fold left in slots. `Held` is that fold, or a reference to it.
template <class Held>
struct over_states {
  using state = typename plain_t<Held>::state;
  using result = typename plain_t<Held>::result;
  static constexpr operator_kind kind = plain_t<Held>::kind;
  static constexpr bool any_order = false;
  static constexpr bool any_grouping = plain_t<Held>::any_grouping;
  Held fold;

  [[nodiscard]] WARPFOLD_DEVICE state lift(slot<state> held, int64_t /*index*/) const { return held.get(); }
  [[nodiscard]] WARPFOLD_DEVICE state combine(state left, state right) const {
    return fold.combine(std::move(left), std::move(right));
  }
  [[nodiscard]] WARPFOLD_DEVICE maybe<result> finish(state total) const { return fold.finish(std::move(total)); }
  [[nodiscard]] WARPFOLD_DEVICE maybe<result> finish_empty() const { return fold.finish_empty(); }
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
