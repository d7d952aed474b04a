// A warp's and a block's fold of a range of the input. `steps` is a fold, or any other type with the members that a
// fold has for making and joining states.
#pragma once

#include <warpfold/fold/tree.hpp>
#include <warpfold/gpu/platform/over_states.hpp>
#include <warpfold/gpu/warp/lane_run.hpp>
#include <warpfold/gpu/warp/load.hpp>
#include <warpfold/gpu/warp/uncounted.hpp>
#include <warpfold/gpu/warp/warp.hpp>

namespace warpfold::detail {

/// Whole tiles are read with wide loads. If the fold has padding, the remainder is folded as one padded tile, so that
/// its loads overlap in time; otherwise it is folded row by row. Every lane gets the result.
template <class Shape, view View, class Steps>
WARPFOLD_DEVICE auto warp_fold_in_tree_order(const View& input, int64_t at, int64_t end, const Steps& steps) {
  using state = typename Steps::state;
  constexpr int run = Shape::run;
  const int lane = lane_index();
  // An item's offset from the lane's first item in a tile. These are constants, so they become immediate offsets and
  // take no registers.
  const auto place = [](int row, int k) { return (row * Shape::row_items) + k; };
  subtree_stack<state> done;
  const auto push_tile = [&](const auto& total_of_row) {
    slot<state> rows[Shape::rows];
    WARPFOLD_UNROLL
    for (int row = 0; row < Shape::rows; ++row) rows[row] = slot<state>::of(total_of_row(row));
    done.template push<Shape::rows>(fold_rows<run>(rows, steps), steps);
  };

  for (; end - at >= Shape::tile_items; at += Shape::tile_items) {
    const auto tile = fetch<Shape::rows, run>(input, at);
    // Large states leave room for few warps, which then spend long between their loads.
    if (sizeof(state) > 16 && end - at >= 2 * Shape::tile_items)
      detail::prefetch(input, at + Shape::tile_items, Shape::tile_items);
    push_tile([&](int row) {
      return fold_run<run>([&](int k) { return tile(row, k); }, run, at + (lane * run) + place(row, 0), steps);
    });
  }

  if constexpr (has_padding<Steps::kind, state>) {
    const int64_t mine = at + (lane * run);
    const auto rest = static_cast<int>(end - mine);
    const auto ahead = detail::borrowed_slice(input, mine);
    const auto lifted = [&](int row, int k) {
      return place(row, k) < rest ? steps.lift(ahead[place(row, k)], mine + place(row, k))
                                  : padding<Steps::kind, state>();
    };
    if (at < end) push_tile([&](int row) { return tree<run>([&](int k) { return lifted(row, k); }, steps); });
  } else {
    for (; at < end; at += Shape::row_items) {
      const int count = lesser(static_cast<int>(end - at), Shape::row_items);
      const int64_t mine = at + (lane * run);
      slot<state> total{};
      if (const int own = lesser(count - (lane * run), run); own > 0)
        total = slot<state>::of(fold_run<run>(fetch_run<run, true>(input, mine, own), own, mine, steps));
      done.template push<1>(shuffle(fold_lanes<warp_lanes>(total, lane, (count + run - 1) / run, steps), 0), steps);
    }
  }
  return done.total(steps);
}

/// Each lane keeps one running state, and the lanes' states are joined only at the end. Lane 0 gets the result.
template <class Shape, view View, class Steps>
WARPFOLD_DEVICE auto warp_fold_in_any_order(const View& input, int64_t at, int64_t end, const Steps& steps) {
  using held = slot<typename Steps::state>;
  constexpr int run = Shape::run;
  const int lane = lane_index();
  const auto busy_lanes = static_cast<int>(lesser<int64_t>(end - at, warp_lanes));
  maybe<typename Steps::state> total;

  for (; end - at >= Shape::tile_items; at += Shape::tile_items) {
    const auto tile = fetch<Shape::rows, run>(input, at);
    const auto item_at = [&](int k) { return tile(k / run, k % run); };
    const auto index_at = [&](uint32_t k) { return at + ((k / run * Shape::row_items) + (lane * run) + (k % run)); };
    steps.template add_run<Shape::rows * run>(total, item_at, index_at);
  }

  // The remainder is read item by item, with several loads in flight.
  using item = slot<typename View::item>;
  constexpr int loads = lesser<int>(Shape::rows * run, floor_power_of_two(64 / sizeof(item)));
  WARPFOLD_UNROLL_BY(1)
  for (int64_t mine = at + lane; mine < end; mine += loads * warp_lanes) {
    const auto rest = static_cast<int>(end - mine);
    const auto ahead = detail::borrowed_slice(input, mine);
    item items[loads] = {};
    WARPFOLD_UNROLL
    for (int k = 0; k < loads; ++k) {
      if (k * warp_lanes < rest) items[k] = item::of(ahead[k * warp_lanes]);
    }
    WARPFOLD_UNROLL
    for (int k = 0; k < loads; ++k) {
      if (k * warp_lanes < rest) steps.add(total, items[k].get(), mine + (k * warp_lanes));
    }
  }
  return fold_lanes<warp_lanes>(total.present ? held::of(total.value) : held{}, lane, busy_lanes, steps);
}

/// The tree over items `at` to `end`. Requires `at < end`. Lane 0 gets the result.
template <class Shape, view View, class Steps>
WARPFOLD_DEVICE auto warp_fold(const View& input, int64_t at, int64_t end, const Steps& steps) {
  if constexpr (drops_count<Steps>)
    return without_count<Steps>::restored(warp_fold<Shape>(input, at, end, without_count<Steps>{steps}), end - at);
  else if constexpr (Steps::any_order) return warp_fold_in_any_order<Shape>(input, at, end, steps);
  else return warp_fold_in_tree_order<Shape>(input, at, end, steps);
}

template <class Shape, class State>
struct warp_totals {
  slot<State> of_warp[Shape::warps];
};

/// Folds the items from `first` to `end`, of which each warp takes `1 << log_share`. There must be at least one item,
/// and no more than the warps can take. Thread 0 gets the result. A barrier must separate two calls.
template <class Shape, view View, class Steps>
WARPFOLD_DEVICE auto block_fold(const View& input, int64_t first, int64_t end, int log_share, const Steps& steps) {
  auto& totals = simt::shared<warp_totals<Shape, typename Steps::state>>().of_warp;
  slot<typename Steps::state> total{};

  const int warp = warp_index();
  const int64_t mine = first + (int64_t{warp} << log_share);
  if (mine < end) {
    const int64_t my_end = lesser(mine + (int64_t{1} << log_share), end);
    total = warp_fold<Shape>(input, mine, my_end, steps);
    if (lane_index() == 0) totals[warp] = total;
  }
  simt::block_barrier();

  if (warp == 0) {
    const int busy_warps = static_cast<int>((end - first - 1) >> log_share) + 1;
    if (lane_index() < busy_warps) total = totals[lane_index()];
    total = fold_lanes<Shape::warps>(total, lane_index(), busy_warps, steps);
  }
  return total;
}

}  // namespace warpfold::detail
