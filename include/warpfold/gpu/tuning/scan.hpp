// Tuned numbers and shapes for scans.
#pragma once

#include <warpfold/gpu/tuning/segments.hpp>

namespace warpfold::detail {

struct scan_tuning {
  static constexpr int pause_ns = 100;

  static constexpr int batch_threads = 64;
  static constexpr int batch_steps = 4;             // Steps of work for each warp, if segments have the average length.
  static constexpr int unqueued_steps = 8;          // The most steps of one segment that a warp scans itself.
  static constexpr int unqueued_steps_of_keys = 3;  // Fewer, since the rest of a large block is idle meanwhile.
  static constexpr int late_steps = 16;
  // For an input of unknown length: the length of a segment to plan for, and the scratch for the tiles of long ones.
  static constexpr int64_t guessed_length = 32;
  static constexpr size_t guessed_queue_bytes = 8 << 20;
  static constexpr int tiny_lanes = 28;  // How many of 32 segments must be tiny to justify a separate pass.
};

struct column_scan_tuning {
  static constexpr int run = 16;
  static constexpr int most_warps = 16;
  static constexpr int most_threads = most_warps * warp_lanes;
  static constexpr int log_most_steps = 12;
  static constexpr int ample_warps = 8192;
  static constexpr int64_t most_cached_items = 1 << 22;
  static constexpr int least_blocks = 100;  // With fewer, long columns go in tiles.
  static constexpr int short_steps = 4;     // Columns of up to this many steps never do.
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
  static constexpr int run = floor_power_of_two(lesser(
      Job::is_table && bytes <= 4 ? 8
                                  : vector_bytes / stored_bytes<decltype(Job::out), typename Job::fold_type::result>,
      64 / bytes));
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

}  // namespace warpfold::detail
