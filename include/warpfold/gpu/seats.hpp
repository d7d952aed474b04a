// Folds in which each lane loads a short run by itself, and so can start anywhere.
//
// A warp is divided into seats, each as many neighbouring lanes as a band has lines. A seat takes a run of rows, and
// each of its lanes one line of them. For an ordinary view a seat is one lane.
#pragma once

#include <warpfold/fold/tables.hpp>
#include <warpfold/gpu/warp.hpp>

namespace warpfold::detail {

struct seating {
  int log_width;

  [[nodiscard]] WARPFOLD_HOST_DEVICE int seats() const { return warp_lanes >> log_width; }
  [[nodiscard]] WARPFOLD_DEVICE int seat() const { return lane_index() >> log_width; }
  [[nodiscard]] WARPFOLD_DEVICE int column() const { return lane_index() & ((1 << log_width) - 1); }
  [[nodiscard]] WARPFOLD_DEVICE int64_t line_in(int64_t band) const { return (band << log_width) + column(); }
};

/// Up to `Run` items in registers. Loading several runs before folding any keeps all their loads in flight.
template <int Run, class Item>
class item_run {
 public:
  /// `count` may be anything up to `Run`, negative included.
  template <view Line>
  WARPFOLD_DEVICE void load(const Line& line, int64_t first, int count) {
    count_ = count;
    if constexpr (has_bends<Line>) {
      if (count <= 0) return;
      bool fits = true;
      const auto straight = detail::rebuilt(line, straighten{first, count, fits});
      if (fits) return load(straight, first, count);
    }
    const auto ahead = detail::rebuilt(line, advance{first});
    WARPFOLD_UNROLL
    for (int k = 0; k < Run; ++k) {
      if (k < count) items_[k] = slot<Item>::of(ahead[k]);
    }
  }

  WARPFOLD_DEVICE Item operator[](int k) const { return items_[k].get(); }

  /// The tree over the items, whose indices start at `index`. If there are none, the slot holds nothing.
  template <class Steps>
  [[nodiscard]] WARPFOLD_DEVICE auto fold(int64_t index, const Steps& steps) const {
    using held = slot<typename Steps::state>;
    held states[Run] = {};
    WARPFOLD_UNROLL
    for (int k = 0; k < Run; ++k) {
      if (k < count_) states[k] = held::of(steps.lift(items_[k].get(), index + k));
    }
    return fold_first(states, count_, steps);
  }

  /// The tree over the first `count` of `states`, with no branch that lanes could take differently.
  template <int N, class T, class Steps>
  WARPFOLD_DEVICE static slot<T> fold_first(slot<T> (&states)[N], int count, const Steps& steps) {
    WARPFOLD_UNROLL
    for (int distance = 1; distance < N; distance *= 2) {
      WARPFOLD_UNROLL
      for (int k = 0; k + distance < N; k += 2 * distance) {
        if (k + distance < count) states[k] = detail::join(states[k], states[k + distance], steps);
      }
    }
    return states[0];
  }

 private:
  slot<Item> items_[Run] = {};
  int count_ = 0;
};

/// The tree over a group of seats that holds `count` states, in which this seat is number `place`. The group starts at
/// a multiple of a power of two that is at least `count`, and its first seat gets the result. The whole warp calls.
template <class T, class Steps>
WARPFOLD_DEVICE slot<T> fold_seats(slot<T> held, int place, int count, seating warp, const Steps& steps) {
  for (int distance = 1; distance < warp.seats(); distance *= 2) {
    const slot<T> right = shuffle_xor(held, distance << warp.log_width);
    if ((place & ((2 * distance) - 1)) == 0 && place + distance < count) held = detail::join(held, right, steps);
  }
  return held;
}

/// Builds a lane's own tree from left to right, as a binary counter does, out of fewer than 2^32 leaves.
template <class T>
class own_subtrees {
 public:
  template <class Steps>
  WARPFOLD_DEVICE void push(slot<T> subtree, const Steps& steps) {
    int level = 0;
    for (; ((count_ >> level) & 1U) != 0; ++level) subtree = detail::join(levels_[level], subtree, steps);
    levels_[level] = subtree;
    ++count_;
  }

  /// If there is no leaf, the slot holds nothing.
  template <class Steps>
  [[nodiscard]] WARPFOLD_DEVICE slot<T> total(const Steps& steps) const {
    if (count_ == 0) return {};
    slot<T> right = levels_[simt::lowest_bit(count_)];
    for (uint32_t rest = count_ & (count_ - 1); rest != 0; rest &= rest - 1) {
      right = detail::join(levels_[simt::lowest_bit(rest)], right, steps);
    }
    return right;
  }

 private:
  slot<T> levels_[32];
  uint32_t count_ = 0;
};

/// The tree over items `at` to `end` of the segment that starts at `begin`, in each lane's `line`, if it is `live`.
/// The first seat gets the results.
template <class Shape, view Line, class Steps>
WARPFOLD_DEVICE auto fold_band(const Line& line, bool live, int64_t begin, int64_t at, int64_t end, seating warp,
                               const Steps& steps) {
  using state = typename Steps::state;
  using run = item_run<Shape::run, typename Line::item>;
  const int round_rows = warp.seats() * Shape::run;
  const int mine = warp.seat() * Shape::run;
  own_subtrees<state> done;

  for (; at < end; at += Shape::rounds * round_rows) {
    const int rows = live ? static_cast<int>(lesser<int64_t>(end - at, Shape::rounds * round_rows)) : 0;
    run runs[Shape::rounds];
    WARPFOLD_UNROLL
    for (int r = 0; r < Shape::rounds; ++r) {
      const int first = (r * round_rows) + mine;
      runs[r].load(line, begin + at + first, lesser(rows - first, Shape::run));
    }
    slot<state> totals[Shape::rounds];
    int busy_rounds = 0;
    WARPFOLD_UNROLL
    for (int r = 0; r < Shape::rounds; ++r) {
      const int left = rows - (r * round_rows);
      const auto own = runs[r].fold(at + (r * round_rows) + mine, steps);
      totals[r] = fold_seats(own, warp.seat(), (left + Shape::run - 1) / Shape::run, warp, steps);
      busy_rounds += left > 0 && mine == 0 ? 1 : 0;
    }
    if (busy_rounds > 0) done.push(run::fold_first(totals, busy_rounds, steps), steps);
  }
  return done.total(steps);
}

}  // namespace warpfold::detail
