// Tuned numbers and shapes for a reduce of a whole input.
#pragma once

#include <warpfold/gpu/platform/slot.hpp>
#include <warpfold/gpu/platform/traffic.hpp>
#include <warpfold/gpu/warp/uncounted.hpp>

namespace warpfold::detail {

struct reduce_tuning {
  int max_state_bytes;
  int threads;           // Per block.
  int resident_threads;  // Per multiprocessor, which caps the registers.
  int lane_bytes;        // What a lane loads before it uses any of it.
  int max_blocks;
};

inline constexpr int clear_threads = 512;  // In the one block that zeroes scratch.

inline constexpr int any_size = 1 << 30;

/// The first matching row wins.
WARPFOLD_HOST_DEVICE constexpr reduce_tuning reduce_tuning_for([[maybe_unused]] int state_bytes) {
  constexpr reduce_tuning rows[] = {
      {.max_state_bytes = 16, .threads = 256, .resident_threads = 1024, .lane_bytes = 128, .max_blocks = 4096},
      {.max_state_bytes = 64, .threads = 256, .resident_threads = 512, .lane_bytes = 64, .max_blocks = 2048},
      {.max_state_bytes = any_size, .threads = 128, .resident_threads = 128, .lane_bytes = 16, .max_blocks = 240},
  };
#ifdef WARPFOLD_TUNING_ROW  // Tests force each row in turn.
  return rows[WARPFOLD_TUNING_ROW];
#else
  int row = 0;
  while (state_bytes > rows[row].max_state_bytes) ++row;
  return rows[row];
#endif
}

/// A warp works through its share of the input in tiles of `Rows` rows, each 32 runs of `Run` items.
template <int Threads, int Resident, int Rows, int Run, int MaxBlocks, int LeastRows = Rows>
struct reduce_shape {
  static constexpr int threads = Threads;
  static constexpr int resident_threads = Resident;
  static constexpr int warps = Threads / warp_lanes;
  static constexpr int rows = Rows;
  static constexpr int run = Run;
  static constexpr int row_items = warp_lanes * Run;
  static constexpr int tile_items = Rows * row_items;
  static constexpr int least_share = LeastRows * row_items;  // Of a warp, if there are several blocks.
  // Up to this many shares for each warp of one block, a second stage would cost more than it saves.
  static constexpr int lone_shares = Resident > 512 ? 4 : 2;
  static constexpr int ample_tiles = 8;  // A warp's share grows to this many once the GPU is full.
  static constexpr int ample_blocks = MaxBlocks / 8;
  static constexpr int max_blocks = MaxBlocks;
};

template <view View, class State, int MostTileItems = any_size>
struct tuned {
  static constexpr reduce_tuning row = reduce_tuning_for(sizeof(State));
  // Views that read no array in order are treated as arrays of words.
  static constexpr traffic reads = traffic_of<View>.bytes > 0 ? traffic_of<View> : traffic{4, 4};
  static constexpr int run =
      lesser<int>(reads.run, floor_power_of_two(lesser<int>(128 / reads.bytes, 256 / sizeof(State))));
  static constexpr int rows =
      floor_power_of_two(lesser<int>(row.lane_bytes / (run * reads.bytes), 128 / sizeof(State)));
  static constexpr int most_rows = lesser(greater(MostTileItems / (warp_lanes * run), 1), 8);
  using type = reduce_shape<row.threads, row.resident_threads, lesser(rows, most_rows), run, row.max_blocks>;
};

template <view View, class State, int MostTileItems = any_size>
using reduce_shape_t = typename tuned<View, State, MostTileItems>::type;

/// Lanes exchange a state word by word. Where that costs far more than an item does, each lane first folds 64 bytes of
/// items by itself.
template <view View, class Fold>
struct tuned_for_whole_input {
  using usual = tuned<View, uncounted_t<typename Fold::state>>;
  static constexpr int bytes = sizeof(uncounted_t<typename Fold::state>);
  static constexpr bool has_long_runs = !Fold::any_order && bytes > 8 && bytes <= 128 && usual::reads.bytes <= 16;
  static constexpr bool is_small = bytes <= 16;
  // A state that may be absent costs more again to join.
  static constexpr bool doubles_runs = !is_small && bytes <= 64 && may_be_absent<typename Fold::state>;
  static constexpr int run =
      lesser<int>(greater<int>(floor_power_of_two((doubles_runs ? 128 : 64) / usual::reads.bytes), usual::reads.run),
                  is_small || doubles_runs ? 32 : 16);
  static constexpr int rows = is_small || doubles_runs ? 2 : bytes <= 64 ? 4 : 1;
  using type = choose_t<has_long_runs, reduce_shape<256, is_small ? 1024 : 512, rows, run, is_small ? 4096 : 2048, 1>,
                        typename usual::type>;
};

template <view View, class Fold>
using whole_input_shape_t = typename tuned_for_whole_input<View, Fold>::type;

/// The shape for exact sums, in which each thread has `Cells` words of shared memory.
template <view View, int Cells>
struct exact_shape {
  static constexpr int threads = floor_power_of_two(47 * 1024 / 8 / Cells);
  static constexpr int blocks_each = threads >= 256 ? 4 : 5;  // Blocks per multiprocessor.
  static constexpr int resident_threads = blocks_each * threads;
  static constexpr int max_blocks = 1024;
  static constexpr int warps = threads / warp_lanes;
  static constexpr int run = tuned<View, int>::run;
  static constexpr int rows = lesser<int>(floor_power_of_two(128 / (run * tuned<View, int>::reads.bytes)), 64 / run);
  static constexpr int tile_items = rows * run * warp_lanes;
  static constexpr int chunk_tiles = 4;  // With fewer, the atomic that hands out chunks would set the pace.
};

}  // namespace warpfold::detail
