// Tuned numbers and shapes for lines of one length.
#pragma once

#include <warpfold/gpu/tuning/segments.hpp>

namespace warpfold::detail {

/// Whether each lane keeps one running state, to which it adds its items in any order.
template <class Fold>
concept keeps_one_state = Fold::any_order && Fold::adds_in_place;

struct axes_tuning {
  static constexpr int threads = 256;
  static constexpr int short_threads = 128;
  static constexpr int64_t ample_lanes = 1 << 15;  // Enough to fill the GPU, for an input that is in the cache.
  static constexpr int64_t ample_blocks = 128;
  static constexpr int most_blocks = 8192;  // If lines are split among blocks.
  static constexpr int most_along = 16;     // Warps, if there are few lines.
  static constexpr int ample_steps = 4;     // A warp's share grows to this many once the GPU is full.
  static constexpr int least_vectors = 4;   // In a lane's run.
  static constexpr int least_tiles = 1024;
  static constexpr int64_t most_narrowed_items = 1 << 20;
  // Up to this many steps for each warp, splitting lines among blocks would cost more than it saves.
  static constexpr int unsplit_steps = 2, unsplit_steps_of_many = 8;
  static constexpr int exact_lane_items = 64, ample_exact_steps = 32;
};

/// How lines of one length are read: in tiles, as a whole input is; in runs of whole vectors; or each item by itself.
struct in_tiles {};
struct in_vectors {};
struct in_items {};

/// In each step of `fold_lines`, a lane loads `Rounds` runs of up to `Run` items.
template <int Run, int Rounds, bool InVectors, bool WholeSteps, class Fold, bool OfItems = true>
struct run_shape {
  static constexpr int state_bytes =
      sizeof(slot<choose_t<OfItems, uncounted_t<typename Fold::state>, typename Fold::state>>);
  static constexpr bool any_grouping = Fold::any_grouping;
  static constexpr bool accumulates = OfItems && keeps_one_state<Fold>;
  static constexpr int run = Run;
  static constexpr int log_run = Run >= 32 ? 5 : Run >= 16 ? 4 : Run >= 8 ? 3 : Run / 2;
  static constexpr int rounds = accumulates || state_bytes > 32 ? 1 : Rounds;
  static constexpr bool in_vectors = InVectors;
  static constexpr bool has_whole_steps = WholeSteps;  // Adds a copy of the code without bounds tests.
  static constexpr int stacked_levels = state_bytes <= 8 ? 4 : state_bytes <= 16 ? 2 : 1;  // Those in registers.
};

/// For a pass over the totals of an earlier one.
template <class Fold, int Run, int Rounds = 1>
using totals_shape = run_shape<Run, Rounds, false, false, Fold, false>;

template <class Job, class Reading>
struct tuned_for_lines {
  using fold = typename Job::fold_type;
  static constexpr bool is_wide = same<Reading, in_vectors>;
  static constexpr int state_bytes = sizeof(slot<uncounted_t<typename Job::state>>);
  static constexpr int item_bytes =
      is_wide ? packed_bytes<typename Job::view_type> : sizeof(slot<typename Job::view_type::item>);
  static constexpr bool is_exact = sums_floats_exactly<fold>;
  // Lanes that read along a line exchange a state for each run, so larger states get longer runs. Lanes that read
  // single items have short runs, so that a warp's loads lie close together.
  static constexpr int by_items = is_exact  ? lesser(64 / item_bytes, 16)
                                  : is_wide ? lesser((state_bytes > 16 ? 128 : 64) / item_bytes, 32)
                                            : lesser(160 / item_bytes, 8);
  static constexpr int run = floor_power_of_two(is_exact ? by_items : lesser(by_items, 640 / state_bytes));
  // A second long run of a statistic would add little but time to compile.
  static constexpr bool has_two_runs = state_bytes <= 4 || (state_bytes <= 16 && run <= 16);
  static constexpr int most_rounds = !is_wide ? 4 : has_two_runs ? 2 : 1;
  static constexpr int rounds =
      floor_power_of_two(lesser(lesser(most_rounds, 128 / (run * item_bytes)), 96 / state_bytes));
  using type = run_shape<run, rounds, is_wide, state_bytes <= 32 && item_bytes <= 32, fold>;
};

/// Larger states need more registers, and so leave room for fewer threads.
template <class Reading>
WARPFOLD_HOST_DEVICE constexpr int resident_line_threads(int state_bytes, bool is_exact) {
  if (is_exact) return state_bytes <= 128 ? 768 : 384;
  if (state_bytes > 64) return 128;
  if (state_bytes > (same<Reading, in_tiles> ? 16 : 24)) return 512;
  return state_bytes > 16 || same<Reading, in_items> ? 768 : 1024;
}

template <class Job, class Reading>
struct line_shape : tuned_for_lines<Job, Reading>::type {
  static constexpr int bytes = sizeof(slot<typename Job::state>);
  static constexpr bool is_exact = sums_floats_exactly<typename Job::fold_type>;
  static constexpr int resident_threads = resident_line_threads<Reading>(bytes, is_exact);
  static constexpr int full_block = resident_threads == 1024 ? 512 : resident_threads;
  static constexpr int most_threads = is_exact ? exact_line_threads : full_block;
  static constexpr int shared_totals =
      greater(lesser(is_exact || bytes > 64 ? most_threads : 512, (is_exact ? 4096 : 20480) / bytes), 1);
  static constexpr int totals_run = floor_power_of_two(lesser(128 / bytes, 8));
  using of_totals = totals_shape<typename Job::fold_type, totals_run, bytes <= 4 ? 4 : 1>;
};

template <class Job>
inline constexpr bool reads_tiles = !Job::is_table && !sums_floats_exactly<typename Job::fold_type>;

template <class Job>
struct short_line_shape {
  static constexpr int bytes = sizeof(slot<typename Job::view_type::item>);
  static constexpr bool is_light = bytes <= 8 && sizeof(typename Job::state) <= 32;
  static constexpr int run = is_light ? 8 : 1;
  static constexpr int rounds = !is_light ? 1 : bytes <= 4 && sizeof(typename Job::state) <= 16 ? 4 : 2;
  static constexpr int resident_threads = is_light ? 768 : 256;
};

}  // namespace warpfold::detail
