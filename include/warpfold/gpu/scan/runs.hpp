// Holds a warp's rows in the middle of a scan. Each lane holds `Shape::rounds` runs of `Shape::run` neighbouring rows
// of its line. Runs are ordered by lane group within a round, and then by round.
//
// An item's result is the tree over its prefix: the item, joined on its left with one subtree for each set bit of its
// position, lowest first. So every step of a scan prepends some total to all the items of some runs.
//
// If the fold allows any grouping, a total is prepended only to each run's last item, and the other items catch up at
// the end. A product's exponents are deferred in the same way. Its values are then multiplied only by factors below 2,
// and by too few of them to overflow.
#pragma once

#include <warpfold/fold/product.hpp>
#include <warpfold/fold/segments.hpp>
#include <warpfold/gpu/tuning/scan.hpp>
#include <warpfold/gpu/warp/lane_groups.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// Where a run's results go.
struct run_place {
  int64_t row, line;
  int rows;    // May be any number; only the first `Run` rows count.
  bool opens;  // Whether the run is the first of its segment.
};

/// Shared memory through which a round is transposed, so that neighbouring lanes write neighbouring results.
template <class State, int Run>
struct round_stage {
  slot<State> states[Run][warp_lanes + (warp_lanes / Run)];  // The padding spreads a column over the banks.
};
template <class State>
struct round_stage<State, 1> {};

template <class State, int Run>
struct alignas(Run * sizeof(slot<State>) % vector_bytes == 0 ? vector_bytes : alignof(slot<State>)) run_states {
  slot<State> of_row[Run];

  WARPFOLD_DEVICE slot<State>& operator[](int k) { return of_row[k]; }
};

/// Scans one lane's `states` in place. `Whole` promises that every run is full.
template <class Job, class Shape, bool Whole>
class scanned_runs {
  static constexpr int rounds = Shape::rounds;
  static constexpr int run = Shape::run;
  using fold_type = typename Job::fold_type;
  using held = slot<typename Job::state>;
  static constexpr bool lasts_only = fold_type::any_grouping;
  static constexpr bool is_product = one_of<typename Job::state, scaled<float>, scaled<double>>;

 public:
  using lane_states = run_states<typename Job::state, run>[rounds];

  WARPFOLD_DEVICE scanned_runs(const Job& job, lane_states& states) : job_(job), states_(states) {}

  WARPFOLD_DEVICE void set_count(int r, int count) { counts_[r] = count; }

  /// Scans the run of round `r` by itself. `lifted(k)` gives the state of its item `k`.
  template <class Lifted>
  WARPFOLD_DEVICE void start(int r, const Lifted& lifted) {
    WARPFOLD_UNROLL
    for (int k = 0; k < run; ++k) states_[r][k] = normalised(lifted(k));
    WARPFOLD_UNROLL
    for (int level = 0; level < (lasts_only ? 1 : 4); ++level) {
      WARPFOLD_UNROLL
      for (int k = 1; k < run; ++k) {
        if (lasts_only) put_before(r, k, states_[r][k - 1]);
        else if ((k >> level) % 2 == 1) put_before(r, k, states_[r][(k >> level << level) - 1]);
      }
    }
    add_last_exponent(r, -1);
  }

  /// The last state of the run of round `r`. Valid only if the run is full.
  [[nodiscard]] WARPFOLD_DEVICE const held& last(int r) const { return states_[r][run - 1]; }

  WARPFOLD_DEVICE void prepend(int r, const held& left) {
    if constexpr (is_product) {
      const auto factor = normalised(left).get();
      WARPFOLD_UNROLL
      for (int k = 0; k < run; ++k) put_before(r, k, held::of({factor.value, k == run - 1 ? factor.twos : 0}));
    } else {
      WARPFOLD_UNROLL
      for (int k = lasts_only ? run - 1 : 0; k < run; ++k) put_before(r, k, left);
    }
  }

  /// Takes the next of the totals that lie before the warp's first run, which must come nearest first. The total is
  /// prepended to the rounds for which `applies(r)` is true.
  template <class Applies>
  WARPFOLD_DEVICE void take_outer(const held& left, const Applies& applies) {
    if (!has_outer_) outer_ = left;
    else if (needs_previous && applies(0) && is_real(0, 0)) outer_ = detail::join(left, outer_, job_.fold);
    has_outer_ = true;
    if constexpr (!lasts_only) prepend_each(left, applies);
  }

  /// Gives each item its final state. Call it after the last `take_outer`. The whole warp must call.
  template <class Applies, class Opens>
  WARPFOLD_DEVICE void settle(const Applies& applies, const Opens& opens) {
    if (lasts_only && has_outer_) prepend_each(outer_, applies);
    WARPFOLD_UNROLL
    for (int r = 0; r < rounds; ++r) add_last_exponent(r, 1);
    if constexpr (needs_previous) {
      const lane_grouping warp{job_.lines.log_width};
      WARPFOLD_UNROLL
      for (int r = rounds - 1; r >= 0; --r) {
        // The first lane group's neighbour is the last lane group, a round earlier.
        const held offered =
            detail::select(warp.lane_group() == warp.lane_groups() - 1, last(greater(r - 1, 0)), last(r));
        held previous = shuffle(offered, lane_index() + warp_lanes - (1 << warp.log_width));
        if (r == 0) previous = detail::select(warp.lane_group() == 0, outer_, previous);
        WARPFOLD_UNROLL
        for (int k = 0; k < run - 1; ++k) {
          if (lasts_only && !opens(r)) put_before(r, k, previous);
        }
        if constexpr (Job::exclusive) {
          WARPFOLD_UNROLL
          for (int k = run - 1; k > 0; --k) states_[r][k] = states_[r][k - 1];
          states_[r][0] = previous;
        }
      }
    }
  }

  /// Writes the results of round `r`. Each lane group's run goes to `place_of(lane_group)`. The whole warp must call.
  template <class PlaceOf>
  WARPFOLD_DEVICE void store(int r, const PlaceOf& place_of, round_stage<typename Job::state, run>& stage) const {
    const lane_grouping warp{job_.lines.log_width};
    if constexpr (run > 1) {
      if (warp.log_width < 3) {
        transpose(r, stage);
        const auto row = static_cast<uint32_t>(warp.lane_group());
        const auto k = static_cast<int>(row % run);
        const auto out = detail::stepped(job_.out, k * job_.lines.count);
        WARPFOLD_UNROLL
        for (int turn = 0; turn < run; ++turn) {
          const run_place place = place_of(static_cast<int>(row / run) + (turn * (warp.lane_groups() / run)));
          if (k < place.rows) {
            detail::store(out + ((place.row * job_.lines.count) + place.line),
                          result(staged(stage, turn), place.opens && k == 0));
          }
        }
        return;
      }
    }
    const run_place mine = place_of(warp.lane_group());
    WARPFOLD_UNROLL
    for (int k = 0; k < run; ++k) {
      if (k < mine.rows) job_.write(mine.row + k, mine.line, result(states_[r][k], mine.opens && k == 0));
    }
  }

  /// As `store`, where the lane groups' runs follow one another from `first`, whose `rows` are those of the whole
  /// round. The addresses then differ by a fixed step.
  WARPFOLD_DEVICE void store_adjacent(int r, const run_place& first,
                                      round_stage<typename Job::state, run>& stage) const {
    const lane_grouping warp{job_.lines.log_width};
    const auto write_rows = [&](int row, int log_step, const auto& state_at) {
      const int count = (first.rows - row + (1 << log_step) - 1) >> log_step;
      const auto out = job_.out + (((first.row + row) * job_.lines.count) + first.line);
      const int64_t step = job_.lines.count << log_step;
      [[maybe_unused]] auto target = out;
      WARPFOLD_UNROLL
      for (int k = 0; k < run; ++k) {
        const held state = state_at(k);
        constexpr bool steps = Job::is_table && is_pointer<decltype(Job::out)>;
        if (Whole || k < count)
          detail::store(steps ? target : out + (k * step), result(state, k == 0 && row == 0 && first.opens));
        if constexpr (steps) target = detail::stepped(target, step);
      }
    };
    if constexpr (run > 1) {
      if (warp.log_width < 3) {
        transpose(r, stage);
        return write_rows(warp.lane_group(), 5 - warp.log_width, [&](int turn) { return staged(stage, turn); });
      }
    }
    write_rows(warp.lane_group() * run, 0, [&](int k) { return states_[r][k]; });
  }

  /// Writes a full run to a 16-byte aligned address.
  template <class T>
  WARPFOLD_DEVICE void store_wide(int r, T* target, bool opens) const {
    uint32_t words[run * sizeof(T) / 4];
    WARPFOLD_UNROLL
    for (int k = 0; k < run; ++k) {
      const T value = detail::convert<T>(result(states_[r][k], opens && k == 0).value);
      memcpy(reinterpret_cast<char*>(words) + (k * sizeof(T)), static_cast<const void*>(&value), sizeof(T));
    }
    WARPFOLD_UNROLL
    for (size_t byte = 0; byte < run * sizeof(T); byte += vector_bytes)
      simt::store_vector(reinterpret_cast<char*>(target) + byte, words + (byte / 4));
  }

 private:
  static constexpr bool needs_previous = lasts_only || Job::exclusive;

  WARPFOLD_DEVICE void transpose(int r, round_stage<typename Job::state, run>& stage) const {
    simt::warp_barrier();
    WARPFOLD_UNROLL
    for (int k = 0; k < run; ++k) stage.states[k][lane_index()] = states_[r][k];
    simt::warp_barrier();
  }

  /// After `transpose`, the lane groups take the round's rows in turns. This is the state of the lane's line in its
  /// row.
  [[nodiscard]] WARPFOLD_DEVICE held staged(const round_stage<typename Job::state, run>& stage, int turn) const {
    const lane_grouping warp{job_.lines.log_width};
    const auto row = static_cast<uint32_t>(warp.lane_group());
    return stage.states[row % run][((row / run) << warp.log_width) + warp.column() + (turn * (warp_lanes / run))];
  }

  [[nodiscard]] WARPFOLD_DEVICE bool is_real(int r, int k) const { return Whole || pads<fold_type> || k < counts_[r]; }

  WARPFOLD_DEVICE void put_before(int r, int k, const held& left) {
    if constexpr (is_product) states_[r][k] = held::of(detail::times(left.get(), states_[r][k].get()));
    else if (is_real(r, k)) states_[r][k] = detail::join(left, states_[r][k], job_.fold);
  }

  [[nodiscard]] WARPFOLD_DEVICE static held normalised(const held& state) {
    if constexpr (is_product) return held::of(scaled_product<decltype(state.get().value)>::normalised(state.get()));
    else return state;
  }

  /// Adds `sign` times the exponent of a run's last item to the other items' exponents. Between `start` and `settle`,
  /// those exponents are relative to the last item's.
  WARPFOLD_DEVICE void add_last_exponent([[maybe_unused]] int r, [[maybe_unused]] int sign) {
    if constexpr (is_product) {
      const int64_t twos = sign * last(r).get().twos.get();
      WARPFOLD_UNROLL
      for (int k = 0; k < run - 1; ++k) {
        const auto state = states_[r][k].get();
        states_[r][k] = held::of({state.value, static_cast<int>(state.twos.get()) + twos});
      }
    }
  }

  template <class Applies>
  WARPFOLD_DEVICE void prepend_each(const held& left, const Applies& applies) {
    WARPFOLD_UNROLL
    for (int r = 0; r < rounds; ++r) {
      if (applies(r)) prepend(r, left);
    }
  }

  [[nodiscard]] WARPFOLD_DEVICE auto result(const held& state, bool is_first) const {
    return Job::exclusive && is_first ? job_.fold.finish_empty() : job_.fold.finish(state.get());
  }

  const Job& job_;
  lane_states& states_;
  int counts_[rounds] = {};
  held outer_{};  // The tree over the totals from `take_outer`.
  bool has_outer_ = false;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
