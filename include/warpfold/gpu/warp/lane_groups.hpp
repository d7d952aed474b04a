// Folds in which each lane loads a short run by itself, and so can start anywhere.
//
// A warp is divided into lane groups. Each has as many neighbouring lanes as a column tile has lines. A lane group
// takes a run of rows, and each of its lanes takes one line of those rows. For an ordinary view, a lane group is one
// lane.
#pragma once

#include <warpfold/gpu/warp/lane_run.hpp>
#include <warpfold/gpu/warp/warp.hpp>

namespace warpfold::detail {

struct lane_grouping {
  int log_width;

  [[nodiscard]] WARPFOLD_HOST_DEVICE int lane_groups() const { return warp_lanes >> log_width; }
  [[nodiscard]] WARPFOLD_DEVICE int lane_group() const { return lane_index() >> log_width; }
  [[nodiscard]] WARPFOLD_DEVICE int column() const { return lane_index() & ((1 << log_width) - 1); }
  [[nodiscard]] WARPFOLD_DEVICE int64_t line_in(int64_t column_tile) const {
    return (column_tile << log_width) + column();
  }
};

template <class Steps>
concept pads = has_padding<Steps::kind, typename Steps::state>;

/// A vacancy fills a slot that has no state. It is the fold's padding, which may be joined, if the fold has any.
/// Otherwise it holds nothing, and must not be joined.
template <class Steps>
WARPFOLD_DEVICE slot<typename Steps::state> vacancy() {
  if constexpr (pads<Steps>) return slot<typename Steps::state>::of(padding<Steps::kind, typename Steps::state>());
  else return {};
}

/// The tree over the first `count` of `states`, where the rest are vacancies. It has no branch on which lanes could
/// diverge.
template <int N, class T, class Steps>
WARPFOLD_DEVICE slot<T> fold_first(slot<T> (&states)[N], int count, const Steps& steps) {
  WARPFOLD_UNROLL
  for (int distance = 1; distance < N; distance *= 2) {
    WARPFOLD_UNROLL
    for (int k = 0; k + distance < N; k += 2 * distance) {
      if (pads<Steps> || k + distance < count) states[k] = detail::join(states[k], states[k + distance], steps);
    }
  }
  return states[0];
}

/// Up to `Run` items in registers. Loading several runs before folding any keeps all their loads in flight.
template <int Run, class Item, class Steps>
class item_run {
  static_assert(Run <= longest_run);
  using held = slot<typename Steps::state>;
  /// Whether items have the state's type, so that padding can take a missing item's place.
  static constexpr bool items_are_states = pads<Steps> && one_of<Item, typename Steps::state, held>;

 public:
  WARPFOLD_DEVICE item_run() {
    if constexpr (items_are_states) {
      for (slot<Item>& item : items_) item = detail::bit_cast<slot<Item>>(vacancy<Steps>());
    }
  }

  /// Loads `count` items from `first`. Call it only once. `count` may be anything up to `Run`, even negative.
  template <view Line>
  WARPFOLD_DEVICE void load(const Line& line, int64_t first, int count) {
    count_ = count;
    if constexpr (instance_of<Line, transform_view> || instance_of<Line, zip_view> || instance_of<Line, gather_view>) {
      const auto item_at = fetch_run<Run, false>(line, first, count);
      WARPFOLD_UNROLL
      for (int k = 0; k < Run; ++k) {
        if (k < count) items_[k] = slot<Item>::of(item_at(k));
      }
    } else {
      load_each<Run>(line, first, count, [&](int k, const Item& item) { items_[k] = slot<Item>::of(item); });
    }
  }

  /// Drops the first `skip` items, where `skip < Run`, and refills from `next`. The run then holds `count` items.
  WARPFOLD_DEVICE void slide(int skip, const item_run& next, int count) {
    slot<Item> window[2 * Run];
    WARPFOLD_UNROLL
    for (int k = 0; k < 2 * Run; ++k) window[k] = k < Run ? items_[k % Run] : next.items_[k % Run];
    WARPFOLD_UNROLL
    for (int level = 1; level <= 4; ++level) {  // A fixed trip count, which nvcc needs to unroll the loop.
      const int step = Run >> level;
      WARPFOLD_UNROLL
      for (int k = 0; k < 2 * Run; ++k) {
        if (k < Run + step - 1) window[k] = detail::select((skip & step) != 0, window[k + step], window[k]);
      }
    }
    WARPFOLD_UNROLL
    for (int k = 0; k < Run; ++k) items_[k] = window[k];
    count_ = count;
  }

  [[nodiscard]] WARPFOLD_DEVICE int count() const { return count_; }

  /// The state of item `k`, or a vacancy if there is no such item. `index` is the index of item 0.
  [[nodiscard]] WARPFOLD_DEVICE held lifted(int k, int64_t index, const Steps& steps) const {
    return items_are_states || k < count_ ? held::of(steps.lift(items_[k].get(), index + k)) : vacancy<Steps>();
  }

  /// The tree over the items, or a vacancy if there are none. `index` is the index of item 0.
  [[nodiscard]] WARPFOLD_DEVICE held fold(int64_t index, const Steps& steps) const {
    if constexpr (pads<Steps>) return held::of(tree<Run>([&](int k) { return lifted(k, index, steps).get(); }, steps));
    else if (count_ > 0) return held::of(fold_run<Run>([&](int k) { return items_[k].get(); }, count_, index, steps));
    else return {};
  }

 private:
  slot<Item> items_[Run] = {};
  int count_ = 0;
};

/// The tree over the states of a set of adjacent lane groups, of which the first `count` hold states and the rest
/// vacancies. This lane group is number `place` in the set. The set's size is a power of two, and it starts at a
/// multiple of that size. Its first lane group gets the result. The whole warp must call.
template <class T, class Steps>
WARPFOLD_DEVICE slot<T> fold_lane_groups(slot<T> held, int place, int count, lane_grouping warp, const Steps& steps) {
  WARPFOLD_UNROLL
  for (int distance = 1; distance < warp_lanes; distance *= 2) {
    if (distance >= warp.lane_groups()) break;
    const slot<T> right = shuffle_xor(held, distance << warp.log_width);
    const bool joins = pads<Steps> ? distance < count : (place & ((2 * distance) - 1)) == 0 && place + distance < count;
    if (joins) held = detail::join(held, right, steps);
  }
  return held;
}

}  // namespace warpfold::detail
