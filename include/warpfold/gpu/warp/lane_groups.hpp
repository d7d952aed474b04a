// Folds in which each lane loads a short run by itself, and so can start anywhere.
//
// A warp is divided into lane groups. Each has as many neighbouring lanes as a column tile has lines. A lane group
// takes a run of rows, and each of its lanes takes one line of those rows. For an ordinary view, a lane group is one
// lane.
#pragma once

#include <warpfold/gpu/warp/advance.hpp>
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
    if constexpr (has_bends<Line>) {
      if (count <= 0) return;
      bool fits = true;
      const auto straight = detail::straightened(line, first, count, fits);
      if (fits) return load(straight, first, count);
    }
    const auto ahead = detail::rebuilt(line, advance{first});
    WARPFOLD_UNROLL
    for (int k = 0; k < Run; ++k) {
      if (k < count) items_[k] = slot<Item>::of(ahead[k]);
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
    held states[Run];
    WARPFOLD_UNROLL
    for (int k = 0; k < Run; ++k) states[k] = lifted(k, index, steps);
    return detail::fold_first(states, count_, steps);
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

/// Builds one lane's tree from left to right, as a binary counter counts: while bit l of the number of leaves is set,
/// level l holds a finished subtree. This class keeps the lowest levels in registers. The rest go in `upper`, an array
/// in local memory, which is slow because streaming the input soon evicts it from the caches.
template <class T>
class own_subtrees {
  static constexpr int low_levels = sizeof(T) <= 16 ? 4 : 1;

 public:
  using upper_levels = slot<T>[32 - low_levels];

  /// Lanes without a tree pass false, and execute the same steps so that the warp never diverges.
  WARPFOLD_DEVICE explicit own_subtrees(bool real) : real_(real) {}

  template <class Steps>
  WARPFOLD_DEVICE void push(slot<T> subtree, upper_levels& upper, const Steps& steps) {
    const int finished = simt::lowest_bit(~count_++);
    WARPFOLD_UNROLL
    for (int level = 0; level < low_levels; ++level) {
      if (level < finished) subtree = join_if_real(low_[level], subtree, steps);
      low_[level] = detail::select(level == finished, subtree, low_[level]);
    }
    if (finished < low_levels) return;
    WARPFOLD_UNROLL_BY(1)
    for (int level = low_levels; level < finished; ++level)
      subtree = join_if_real(upper[level - low_levels], subtree, steps);
    upper[finished - low_levels] = subtree;
  }

  /// The tree over all leaves so far and `last`.
  template <class Steps>
  [[nodiscard]] WARPFOLD_DEVICE slot<T> total(slot<T> last, const upper_levels& upper, const Steps& steps) const {
    WARPFOLD_UNROLL
    for (int level = 0; level < low_levels; ++level) {
      if (((count_ >> level) & 1U) != 0) last = join_if_real(low_[level], last, steps);
    }
    WARPFOLD_UNROLL_BY(1)
    for (uint32_t rest = count_ >> low_levels; rest != 0; rest &= rest - 1)
      last = join_if_real(upper[simt::lowest_bit(rest)], last, steps);
    return last;
  }

 private:
  template <class Steps>
  [[nodiscard]] WARPFOLD_DEVICE slot<T> join_if_real(const slot<T>& left, const slot<T>& right,
                                                     const Steps& steps) const {
    return pads<Steps> || real_ ? detail::join(left, right, steps) : right;
  }

  bool real_;
  slot<T> low_[low_levels] = {};
  uint32_t count_ = 0;
};

/// Folds one step: `all_rows` items from `at`, in the `line` of each lane that is `live`. The first lane group gets the
/// results. `Whole` promises that the step is full, which removes every bounds test.
template <class Shape, bool Whole, view Line, class Steps>
WARPFOLD_DEVICE auto fold_step(const Line& line, bool live, int64_t begin, int64_t at, int all_rows, lane_grouping warp,
                               const Steps& steps) {
  const int round_rows = warp.lane_groups() * Shape::run;
  const int mine = warp.lane_group() * Shape::run;
  const int rows = live ? all_rows : 0;
  const auto is_idle = [&](int r) { return !Whole && r > 0 && r * round_rows >= all_rows; };
  item_run<Shape::run, typename Line::item, Steps> runs[Shape::rounds];
  WARPFOLD_UNROLL
  for (int r = 0; r < Shape::rounds; ++r) {
    if (is_idle(r)) break;
    const int first = (r * round_rows) + mine;
    runs[r].load(line, begin + at + first, Whole ? Shape::run : lesser(rows - first, Shape::run));
  }
  slot<typename Steps::state> totals[Shape::rounds];
  int busy_rounds = 0;
  WARPFOLD_UNROLL
  for (int r = 0; r < Shape::rounds; ++r) {
    totals[r] = vacancy<Steps>();
    if (is_idle(r)) continue;
    const int left = Whole ? warp_lanes * Shape::run : greater(rows - (r * round_rows), 0);
    const auto own = runs[r].fold(at + (r * round_rows) + mine, steps);
    totals[r] =
        fold_lane_groups(own, warp.lane_group(), static_cast<int>((left + Shape::run - 1U) / Shape::run), warp, steps);
    busy_rounds += left > 0 && mine == 0 ? 1 : 0;
  }
  return detail::fold_first(totals, busy_rounds, steps);
}

/// Folds items `at` to `end` of the segment that starts at `begin`, in the `line` of each lane that is `live`. The
/// first lane group gets the results. With `WholeSteps`, lanes that are not live must also have a line of real items.
template <class Shape, bool WholeSteps, view Line, class Steps>
WARPFOLD_DEVICE auto fold_column_tile(const Line& line, bool live, int64_t begin, int64_t at, int64_t end,
                                      lane_grouping warp, const Steps& steps) {
  using state = typename Steps::state;
  const int step_rows = Shape::rounds * warp.lane_groups() * Shape::run;
  own_subtrees<state> done(live && warp.lane_group() == 0);
  typename own_subtrees<state>::upper_levels upper;

  for (;; at += step_rows) {
    const auto rows = static_cast<int>(lesser<int64_t>(end - at, step_rows));
    const slot<state> total = [&] {
      if constexpr (WholeSteps) {
        bool fits = rows == step_rows;
        const auto& straight = detail::straightened(line, begin + at, rows, fits);
        if (fits) return fold_step<Shape, true>(straight, true, begin, at, rows, warp, steps);
      }
      return fold_step<Shape, false>(line, live, begin, at, rows, warp, steps);
    }();
    if (at + step_rows >= end) return done.total(total, upper, steps);
    done.push(total, upper, steps);
  }
}

}  // namespace warpfold::detail
