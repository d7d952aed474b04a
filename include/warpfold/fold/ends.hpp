// `first` and `last`.
#pragma once

#include <warpfold/fold/reducers.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold {
namespace detail {

template <bool Last>
struct end_reducer final {
  using is_statistic = void;
  static constexpr const char* stored_name = Last ? "last" : "first";

  template <class Item>
  WARPFOLD_HOST_DEVICE promoted_t<Item> lift(const Item& item, int64_t /*index*/) const {
    return detail::convert<promoted_t<Item>>(item);
  }

  template <class State>
  WARPFOLD_HOST_DEVICE State combine([[maybe_unused]] State left, [[maybe_unused]] State right) const {
    if constexpr (Last) return right;
    else return left;
  }

  template <class State>
  WARPFOLD_HOST_DEVICE State finish(State state) const {
    return state;
  }

  template <number State>
  WARPFOLD_HOST_DEVICE State empty() const {
    return detail::convert<State>(integer<State> ? 0.0F : not_a_number<float>());
  }
};

}  // namespace detail

/// The first item that is present, of any type. Empty: NaN, or 0 for integers; other types need `or_else`.
using first = detail::end_reducer<false>;

/// As `first`, for the last. Under a mask or `skip_nan`, its scan fills each gap with the item before it.
using last = detail::end_reducer<true>;

template <bool Last>
struct operator_traits<detail::end_reducer<Last>> {
  static constexpr bool any_grouping = true;
};

}  // namespace warpfold
WARPFOLD_END_SHARED_CODE
