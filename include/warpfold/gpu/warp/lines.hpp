// A warp's fold of some lines side by side. A power of two of lanes share each line, and in each round each of them
// folds one run. A step is the rounds that are loaded together.
#pragma once

#include <warpfold/fold/exact_accumulator.hpp>
#include <warpfold/gpu/platform/over_states.hpp>
#include <warpfold/gpu/tuning/lines.hpp>
#include <warpfold/gpu/warp/lane_groups.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// A lane's place among the lanes that share its line.
struct line_sharing {
  int log_lanes;
  int log_gap;  // Between the lanes of a line.

  [[nodiscard]] WARPFOLD_DEVICE int place() const { return (lane_index() >> log_gap) & ((1 << log_lanes) - 1); }

  /// The tree over the lanes of each line, which hold the states of `items` items, in runs. The first gets the result.
  /// With `Padded`, the other lanes hold vacancies.
  template <bool Whole, bool Padded = Whole, class T, class Steps>
  WARPFOLD_DEVICE slot<T> fold(slot<T> held, int items, int log_run, const Steps& steps) const {
    // A lane's state grows until it meets a boundary of the tree, or the last lane.
    const int mine = place();
    const int boundary = (mine | warp_lanes) & -(mine | warp_lanes);
    const int reach = Whole ? boundary : lesser(boundary, ((items - 1) >> log_run) + 1 - mine);
    WARPFOLD_UNROLL_BY((sizeof(T) <= 16 || (Whole && sizeof(T) <= 24) ? 5 : 1))
    for (int level = 0; level < 5; ++level) {
      if (level >= log_lanes) continue;
      const slot<T> right = shuffle_uncounted<Steps>(held, 1 << level << log_gap);
      const int whole = 1 << level << log_run;
      const int rest = Whole ? whole : lesser(items - (mine << log_run) - whole, whole);
      if ((Padded && pads<Steps>) || (1 << level) < reach)
        held = detail::join(recounted<Steps>(held, whole), recounted<Steps>(right, rest), steps);
    }
    return held;
  }

  /// The tree over two full rounds, in half the shuffles: pairs of lanes split the rounds between them. Requires more
  /// than one lane for each line.
  template <class T, class Steps>
  WARPFOLD_DEVICE slot<T> fold_both(const slot<T>& first, const slot<T>& second, int run, const Steps& steps) const {
    const int mine = place();
    const bool is_odd = (mine & 1) != 0;
    const slot<T> traded = shuffle_uncounted<Steps>(detail::select(is_odd, first, second), 1 << log_gap);
    slot<T> held =
        join_halves(detail::select(is_odd, traded, first), detail::select(is_odd, second, traded), run, steps);
    WARPFOLD_UNROLL
    for (int level = 1; level < 5; ++level) {
      if (level >= log_lanes) continue;
      const slot<T> right = shuffle_uncounted<Steps>(held, 1 << level << log_gap);
      if (pads<Steps> || (mine & ((2 << level) - 2)) == 0) held = join_halves(held, right, run << level, steps);
    }
    const slot<T> right = shuffle_uncounted<Steps>(held, 1 << log_gap);
    return pads<Steps> || mine == 0 ? join_halves(held, right, run << log_lanes, steps) : held;
  }
};

/// A lane's work: items `at` to `end` of the segment that starts at `begin`, in runs of `1 << log_run`.
struct line_work {
  int64_t begin, at, end;
  int log_run;
  line_sharing lanes;

  /// The length of this lane's run in the round that starts at `at`. It may be negative.
  [[nodiscard]] WARPFOLD_DEVICE int own_count() const { return lesser(round_items() - skipped(), 1 << log_run); }
  [[nodiscard]] WARPFOLD_DEVICE int skipped() const { return lanes.place() << log_run; }
  [[nodiscard]] WARPFOLD_DEVICE int round() const { return 1 << log_run << lanes.log_lanes; }
  [[nodiscard]] WARPFOLD_DEVICE int round_items() const { return static_cast<int>(lesser<int64_t>(end - at, round())); }
};

/// Builds one lane's tree from left to right, as a binary counter counts: while bit l of the number of leaves is set,
/// level l holds a finished subtree. This class keeps the lowest levels in registers. The rest go in `upper`, an array
/// in local memory, which is slow because streaming the input soon evicts it from the caches.
template <class T, int LowLevels>
class own_subtrees {
 public:
  using upper_levels = slot<T>[32 - LowLevels];

  /// Lanes without a tree pass false, and execute the same steps so that the warp never diverges.
  WARPFOLD_DEVICE explicit own_subtrees(bool real) : real_(real) {}

  template <class Steps>
  WARPFOLD_DEVICE void push(slot<T> subtree, upper_levels& upper, const Steps& steps) {
    const int finished = simt::lowest_bit(~count_++);
    WARPFOLD_UNROLL
    for (int level = 0; level < LowLevels; ++level) {
      if (level < finished) subtree = join_if_real(low_[level], subtree, steps);
      low_[level] = detail::select(level == finished, subtree, low_[level]);
    }
    if (finished < LowLevels) return;
    WARPFOLD_UNROLL_BY(1)
    for (int level = LowLevels; level < finished; ++level)
      subtree = join_if_real(upper[level - LowLevels], subtree, steps);
    upper[finished - LowLevels] = subtree;
  }

  /// The tree over all leaves so far and `last`.
  template <class Steps>
  [[nodiscard]] WARPFOLD_DEVICE slot<T> total(slot<T> last, const upper_levels& upper, const Steps& steps) const {
    WARPFOLD_UNROLL
    for (int level = 0; level < LowLevels; ++level) {
      if (((count_ >> level) & 1U) != 0) last = join_if_real(low_[level], last, steps);
    }
    WARPFOLD_UNROLL_BY(1)
    for (uint32_t rest = count_ >> LowLevels; rest != 0; rest &= rest - 1)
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
  slot<T> low_[LowLevels] = {};
  uint32_t count_ = 0;
};

/// Each thread's cells form a column, so lanes have no bank conflicts whatever their items' exponents.
template <int Cells, int Threads>
struct exact_table {
  int64_t cells[Cells][Threads];
};

/// Gives one lane's state of all its runs, for a fold that keeps a single running state. Lanes need not call together.
template <class Shape, view Line, class Steps>
WARPFOLD_DEVICE auto accumulate_runs(const Line& line, line_work work, const Steps& steps) {
  using held = slot<typename Steps::state>;
  const auto for_each_run = [&](const auto& use) {
    for (; work.own_count() > 0; work.at += work.round()) {
      const int64_t index = work.at + work.skipped();
      use(fetch_run<Shape::run, Shape::in_vectors>(line, work.begin + index, work.own_count()), work.own_count(),
          index);
    }
  };
  if constexpr (sums_floats_exactly<Steps>) {
    auto& table = simt::shared<exact_table<exact_accumulator<Steps>::cells, exact_line_threads>>();
    exact_accumulator<Steps, exact_line_threads> mine(steps, &table.cells[0][simt::thread_index()]);
    for_each_run([&](const auto& item_at, int count, int64_t index) {
      mine.template add<Shape::run>(item_at, [&](int k) { return line[work.begin + index + k]; }, count);
    });
    const auto total = mine.total();
    return total.present ? held::of(typename Steps::state(total.value)) : held{};
  } else {
    maybe<typename Steps::state> total;
    for_each_run([&](const auto& item_at, int count, int64_t index) {
      WARPFOLD_UNROLL
      for (int k = 0; k < Shape::run; ++k) {
        if (k < count) steps.add(total, item_at(k), index + k);
      }
    });
    return total.present ? held::of(total.value) : held{};
  }
}

/// Folds the rounds of one step from `Round` on, which hold `items` in all. Every round is loaded before any is folded.
/// `Whole` promises that the step is full, and of runs of the full length, which removes every bounds test. It then
/// leaves each lane with the totals of its own runs.
template <class Shape, bool Whole, int Round = 0, view Line, class Steps>
WARPFOLD_DEVICE void fold_rounds(const Line& line, bool live, const line_work& work, int items, const Steps& steps,
                                 slot<typename Steps::state> (&totals)[Shape::rounds]) {
  const int log_run = Whole ? Shape::log_run : work.log_run;
  const int round_items = 1 << log_run << work.lanes.log_lanes;
  const int in_round = Whole ? round_items : live ? lesser(items, round_items) : 0;
  const int skipped = work.lanes.place() << log_run;
  const int count = Whole ? Shape::run : lesser(in_round - skipped, 1 << log_run);
  const int64_t index = work.at + ((Round * round_items) + skipped);
  const auto fold_later_rounds = [&] {
    if constexpr (Round + 1 < Shape::rounds) {
      if (Whole || items > round_items)
        fold_rounds<Shape, Whole, Round + 1>(line, live, work, items - round_items, steps, totals);
    }
  };
  if constexpr (pads<Steps> && !Shape::in_vectors) {
    item_run<Shape::run, typename Line::item, Steps> run;
    run.load(line, work.begin + index, count);
    fold_later_rounds();
    totals[Round] = run.fold(index, steps);
  } else {
    const auto item_at = fetch_run<Shape::run, Shape::in_vectors>(line, work.begin + index, count);
    fold_later_rounds();
    totals[Round] = count > 0 ? slot<typename Steps::state>::of(fold_run<Shape::run>(item_at, count, index, steps))
                              : vacancy<Steps>();
  }
  if constexpr (!Whole) totals[Round] = work.lanes.template fold<false, true>(totals[Round], in_round, log_run, steps);
}

/// Folds the step that starts at `work.at`. A line's first lane gets its result.
template <class Shape, bool Whole, view Line, class Steps>
WARPFOLD_DEVICE auto fold_step(const Line& line, bool live, const line_work& work, int items, const Steps& steps) {
  slot<typename Steps::state> totals[Shape::rounds] = {};
  fold_rounds<Shape, Whole>(line, live, work, items, steps, totals);
  const int round_items = 1 << (Whole ? Shape::log_run : work.log_run) << work.lanes.log_lanes;
  if constexpr (Whole) {
    if constexpr (Shape::rounds == 2) {
      if (work.lanes.log_lanes > 0) return work.lanes.fold_both(totals[0], totals[1], Shape::run, steps);
    } else {
      WARPFOLD_UNROLL
      for (auto& total : totals) total = work.lanes.template fold<true>(total, round_items, Shape::log_run, steps);
    }
  }
  const bool leads = pads<Steps> || (live && work.lanes.place() == 0);
  WARPFOLD_UNROLL
  for (int distance = 1; distance < Shape::rounds; distance *= 2) {
    WARPFOLD_UNROLL
    for (int r = 0; r < Shape::rounds; r += 2 * distance) {
      const int whole = distance * round_items;
      const int rest = Whole ? whole : lesser(items - ((r + distance) * round_items), whole);
      if (leads && rest > 0)
        totals[r] =
            detail::join(recounted<Steps>(totals[r], whole), recounted<Steps>(totals[r + distance], rest), steps);
    }
  }
  return totals[0];
}

/// Folds the `line` of each lane that is `live`. A line's first lane gets its result. The whole warp must call, with
/// the same `work`, which must not be empty. With `Shape::has_whole_steps`, the other lanes too need a real line.
template <class Shape, view Line, class Steps>
WARPFOLD_DEVICE auto fold_lines(const Line& line, bool live, line_work work, const Steps& steps) {
  using held = slot<typename Steps::state>;
  if constexpr (drops_count<Steps>) {
    return without_count<Steps>::restored(fold_lines<Shape>(line, live, work, without_count<Steps>{steps}),
                                          work.end - work.at);
  } else if constexpr (Shape::accumulates) {
    // Lanes hold more than a run each, so their counts are not known.
    return work.lanes.template fold<false>(live ? accumulate_runs<Shape>(line, work, steps) : held{},
                                           live ? work.round_items() : 0, work.log_run,
                                           over_states<const Steps&>{steps});
  } else if constexpr (Shape::any_grouping && sizeof(held) > 32) {
    held all{};
    for (const int64_t first = work.at; work.at < work.end; work.at += work.round()) {
      const held total = fold_step<Shape, false>(line, live, work, work.round_items(), steps);
      if (work.at == first) all = total;
      else if (live && work.lanes.place() == 0) all = detail::join(all, total, steps);
    }
    return all;
  } else {
    using stack = own_subtrees<typename Steps::state, Shape::stacked_levels>;
    stack done(live && work.lanes.place() == 0);
    typename stack::upper_levels upper;
    const int64_t all_items = work.end - work.at;
    const int step = Shape::rounds * work.round();
    for (;; work.at += step) {
      const auto items = static_cast<int>(lesser<int64_t>(work.end - work.at, step));
      const held total = [&] {
        if constexpr (Shape::has_whole_steps) {
          bool fits = items == step && work.log_run == Shape::log_run;
          const auto& straight = detail::straightened(line, work.begin + work.at, items, fits);
          if (fits) return fold_step<Shape, true>(straight, live, work, items, steps);
        }
        return fold_step<Shape, false>(line, live, work, items, steps);
      }();
      if (work.at + step >= work.end) return recounted<Steps>(done.total(total, upper, steps), all_items);
      done.push(total, upper, steps);
    }
  }
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
