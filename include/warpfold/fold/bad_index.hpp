// The reducer behind the checks of offsets and indices.
#pragma once

#include <warpfold/fold/segments.hpp>

namespace warpfold::detail {

/// Finds the first index, or the first (end, begin) pair, that is out of bounds for `limit` items.
struct first_bad_index {
  static constexpr int64_t nowhere = highest<int64_t>();
  template <class State>
  static constexpr bool any_order = true;
  int64_t limit;

  template <class Item>
  [[nodiscard]] WARPFOLD_HOST_DEVICE indexed<Item> lift(const Item& item, int64_t index) const {
    if constexpr (integer<Item>) return {item, is_good_index(item, limit) ? nowhere : index};
    else
      return {item, is_good_segment(static_cast<int64_t>(item.tail.head), static_cast<int64_t>(item.head), limit)
                        ? nowhere
                        : index};
  }
  template <class State>
  [[nodiscard]] WARPFOLD_HOST_DEVICE State combine(const State& a, const State& b) const {
    return b.index < a.index ? b : a;
  }
  template <class State>
  [[nodiscard]] WARPFOLD_HOST_DEVICE State finish(const State& state) const {
    return state;
  }
  template <class State>
  [[nodiscard]] WARPFOLD_HOST_DEVICE State empty() const {
    return {{}, nowhere};
  }
};

/// Finds the first group number that is past the last group. Negative numbers are allowed.
struct first_bad_group : first_bad_index {
  template <class Item>
  [[nodiscard]] WARPFOLD_HOST_DEVICE indexed<Item> lift(const Item& item, int64_t index) const {
    return {item, detail::is_past_groups(item, limit) ? index : nowhere};
  }
};

}  // namespace warpfold::detail
