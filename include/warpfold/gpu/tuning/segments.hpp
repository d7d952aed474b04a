// Tuned numbers and shapes for segments, keys and groups.
#pragma once

#include <warpfold/gpu/bundles/job.hpp>
#include <warpfold/gpu/tuning/reduce.hpp>

namespace warpfold::detail {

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

  static constexpr int queue_warps = 3168;
  static constexpr int most_lone_exact_rows = 64;  // Up to here, one lane sums a segment exactly by itself.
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
  static constexpr int resident_threads = bytes <= 8 ? 896 : 256;
  static constexpr int queue_resident_threads = bytes <= 8 ? 768 : 256;
  static constexpr int key_resident_threads = bytes <= 8 ? 1024 : 256;
};

template <class Item, class State, int Lines>
struct lane_group_shape<Item, bundle<State, Lines>> {
  static constexpr int bytes = sizeof(slot<Item>);
  static constexpr int run = bytes <= 24 ? 8 : 4;
  static constexpr int rounds = bytes <= 8 && sizeof(State) * Lines <= 16 ? 2 : 1;
  static constexpr int resident_threads = 768;
  static constexpr int queue_resident_threads = 768;
};

template <class Job>
using lane_group_shape_t = lane_group_shape<typename Job::view_type::item, typename Job::state>;

struct bundle_tuning {
  static constexpr int64_t least_items = 1 << 20;  // With fewer, a lane for each line fills the GPU better.
};

/// The threads in a block that sums lines or segments exactly. Each has its cells in shared memory.
inline constexpr int exact_line_threads = 64;

template <class Job>
inline constexpr int queue_threads = sums_floats_exactly<typename Job::fold_type> ? exact_line_threads : 256;

struct sort_tuning {
  static constexpr int threads = 256;
  static constexpr int resident_threads = 768;
  static constexpr int rounds = 16;
  static constexpr int tile_items = threads * rounds;
  static constexpr int most_bits = 9;  // In a digit. With more, a tile's words are written in less than whole sectors.
  static constexpr int most_digits = 1 << most_bits;
  static constexpr int counted_tiles = 4;  // By one block, if there are many. Their counts fill a sector of memory.
  static constexpr int many_tiles = 4096;
  static constexpr int many_groups = 1 << 18;  // Above this, a thread for each group would more than fill the GPU.
};

struct scatter_tuning {
  static constexpr int threads = 256;
  static constexpr int rounds = 8;  // Items that a thread loads before it uses any.
  static constexpr int kept_groups = 2048;
  static constexpr int64_t most_steps = 32;
  static constexpr int ample_blocks = 1024;
};

}  // namespace warpfold::detail
