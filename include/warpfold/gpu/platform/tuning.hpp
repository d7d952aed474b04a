// The tuned numbers, and the tile shapes that follow from them. No result depends on any of them.
// The numbers are the best measured on an H100 for the cases in bench/, and serve every GPU. Large states are untuned.
#pragma once

#include <warpfold/gpu/platform/slot.hpp>
#include <warpfold/gpu/platform/traffic.hpp>

namespace warpfold::detail {

struct reduce_tuning {
  int max_state_bytes;
  int threads;           // Per block.
  int resident_threads;  // Per multiprocessor, which caps the registers.
  int lane_bytes;        // What a lane loads before it uses any of it.
  int max_blocks;
};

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
template <int Threads, int Resident, int Rows, int Run, int MaxBlocks>
struct reduce_shape {
  static constexpr int threads = Threads;
  static constexpr int resident_threads = Resident;
  static constexpr int warps = Threads / warp_lanes;
  static constexpr int rows = Rows;
  static constexpr int run = Run;
  static constexpr int row_items = warp_lanes * Run;
  static constexpr int tile_items = Rows * row_items;
  static constexpr int ample_tiles = 8;  // A warp's share grows to this many once the GPU is full.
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
  using usual = tuned<View, typename Fold::state>;
  static constexpr int bytes = sizeof(typename Fold::state);
  static constexpr bool has_long_runs = !Fold::any_order && bytes > 16 && bytes <= 128 && usual::reads.bytes <= 16;
  static constexpr int run =
      lesser<int>(greater<int>(floor_power_of_two(64 / usual::reads.bytes), usual::reads.run), 16);
  using type = choose_t<has_long_runs, reduce_shape<256, 512, bytes <= 64 ? 4 : 1, run, 2048>, typename usual::type>;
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

struct segment_tuning {
  static constexpr int ample_warps = 4096;  // Enough to fill the GPU.

  static constexpr int threads = 64;     // A block lasts as long as its slowest warp, so blocks are small.
  static constexpr int batch_tiles = 2;  // Tiles of work for each warp, if segments have the average length.
  static constexpr int batch_tiles_of_table = 4;
  // With more, what all resident warps have prefetched would not fit the second-level cache.
  static constexpr int prefetched_bytes = 8192;
  static constexpr int most_prefetched_units = 96;
  static constexpr int unqueued_tiles = 8;          // The most tiles of one segment that a warp folds itself.
  static constexpr int unqueued_tile_items = 1024;  // Items that do not fill a tile are loaded one by one.

  static constexpr int queue_threads = 256;
  static constexpr int queue_blocks = 396;
  static constexpr int least_queued_rows = 16;  // The rows that a table of many column tiles needs to be queued whole.
  static constexpr int piece_tiles = 4;
  static constexpr int most_tasks = 16384;  // For one segment. Doubled if a column tile is wider than one line.

  // For an input of unknown length: the rows to plan for, and enough warps to even out segments that may be long.
  static constexpr int64_t guessed_rows = int64_t{1} << 28;
  static constexpr int guessed_warps = 8 * ample_warps;

  /// The scratch that the queue may take, for groups that hold `rows` in all.
  WARPFOLD_HOST_DEVICE static constexpr size_t group_queue_bytes(int64_t rows) {
    return rows <= 32 ? 0 : lesser<int64_t>(128 * rows, (1 << 20) + (4 * rows));
  }

  static constexpr int key_threads = 256;
  static constexpr int key_tiles_ahead = 96;
  static constexpr int look_back_pause_ns = 200;  // Polling slows down the very writes that it waits for.

  static constexpr int transposed_threads = 256;
  static constexpr int transposed_window = 512;
};

/// In each step a lane group loads `rounds` runs of `run` items, 128 bytes in all.
template <class Item, class State>
struct lane_group_shape {
  static constexpr int bytes = greater(sizeof(slot<Item>), sizeof(slot<State>) / 2);
  static constexpr int run = lesser<int>(floor_power_of_two(128 / bytes), 8);
  static constexpr int rounds = floor_power_of_two(128 / bytes / run);
  static constexpr bool has_whole_steps = bytes <= 16;  // Adds a copy of the code without bounds tests, for full steps.
  static constexpr int resident_threads = bytes <= 8 ? 896 : 256;
  static constexpr int queue_resident_threads = bytes <= 8 ? 768 : 256;
  static constexpr int key_resident_threads = bytes <= 8 ? 1024 : 256;
};

template <class Job>
using lane_group_shape_t = lane_group_shape<typename Job::view_type::item, typename Job::state>;

struct sort_tuning {
  static constexpr int threads = 256;
  static constexpr int resident_threads = 768;
  static constexpr int rounds = 16;
  static constexpr int tile_items = threads * rounds;
  static constexpr int most_bits = 9;  // In a digit. With more, a tile's words are written in less than whole sectors.
  static constexpr int most_digits = 1 << most_bits;
  static constexpr int many_groups = 1 << 18;  // Above this, a thread for each group would more than fill the GPU.
};

struct scatter_tuning {
  static constexpr int threads = 256;
  static constexpr int rounds = 8;  // Items that a thread loads before it uses any.
  static constexpr int kept_groups = 2048;
  static constexpr int64_t most_steps = 32;
  static constexpr int ample_blocks = 1024;
};

struct scan_tuning {
  static constexpr int pause_ns = 100;

  static constexpr int batch_threads = 64;
  static constexpr int batch_steps = 4;             // Steps of work for each warp, if segments have the average length.
  static constexpr int unqueued_steps = 8;          // The most steps of one segment that a warp scans itself.
  static constexpr int unqueued_steps_of_keys = 4;  // Fewer, since the rest of a large block is idle meanwhile.
  static constexpr int late_steps = 16;
  static constexpr int tiny_lanes = 28;  // How many of 32 segments must be tiny to justify a separate pass.
};

/// A scan keeps some dozens of a column tile's totals in shared memory, so large states get narrow column tiles.
template <class State>
inline constexpr int log_scan_column_tile = sizeof(State) <= 16   ? 5
                                            : sizeof(State) <= 64 ? 3
                                                                  : 0;

/// The bytes of registers that an item takes, before or after it is lifted, whichever is more.
template <class Job>
inline constexpr int scanned_bytes =
    greater(sizeof(slot<typename Job::view_type::item>), sizeof(slot<typename Job::state>));

template <class Out, class Result>
inline constexpr int stored_bytes = sizeof(Result);
template <class T, class Result>
inline constexpr int stored_bytes<T*, Result> = sizeof(T);

/// The shape of a scan's tiles. A lane's run is sized so that its results fill one vector store.
template <class Job>
struct tile_shape {
  static constexpr int bytes = scanned_bytes<Job>;
  static constexpr int threads = bytes <= 64 ? 256 : 128;
  static constexpr int resident_threads = bytes <= 8 ? 1024 : bytes <= 16 ? 768 : bytes <= 64 ? 512 : 128;
  static constexpr int warps = threads / warp_lanes;
  static constexpr int run = floor_power_of_two(
      lesser(vector_bytes / stored_bytes<decltype(Job::out), typename Job::fold_type::result>, 64 / bytes));
  static constexpr int rounds = floor_power_of_two(128 / bytes / run);
  static constexpr int tile_items = threads * rounds * run;
  static constexpr bool hurries_few_tiles = !Job::is_table && bytes <= 8;  // Adds a copy of the code for few tiles.
};

template <class Job>
struct step_shape {
  static constexpr int bytes = scanned_bytes<Job>;
  static constexpr int run = bytes <= 4 ? 8 : bytes <= 16 ? 4 : 1;
  static constexpr int rounds = bytes <= 8 ? 4 : bytes <= 16 ? 2 : 1;
  static constexpr int resident_threads = bytes <= 8 ? 768 : 256;
  static constexpr int key_resident_threads = bytes <= 8 ? 1024 : 256;
};

/// All that plans need to know of a job's types.
struct job_facts {
  int state_bytes;  // In a slot.
  int lane_group_run, lane_group_rounds, line_tile_items;
  int log_scan_column_tile, scan_run, scan_rounds, scan_tile_items, scan_threads, scan_resident_threads;
};

template <class Job>
WARPFOLD_HOST_DEVICE constexpr job_facts facts_for() {
  using state = typename Job::state;
  return {sizeof(slot<state>),
          lane_group_shape_t<Job>::run,
          lane_group_shape_t<Job>::rounds,
          reduce_shape_t<typename Job::view_type, state>::tile_items,
          log_scan_column_tile<state>,
          step_shape<Job>::run,
          step_shape<Job>::rounds,
          tile_shape<Job>::tile_items,
          tile_shape<Job>::threads,
          tile_shape<Job>::resident_threads};
}

/// The facts of a job. The C library's jobs, whose types are known only at run time, have their own overload.
template <class Job>
WARPFOLD_HOST_DEVICE constexpr job_facts facts_of(const Job& /*job*/) {
  constexpr job_facts facts = facts_for<Job>();
  return facts;
}

}  // namespace warpfold::detail
