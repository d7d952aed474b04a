// The one table of tuned numbers, and the tile shape that follows from it. No result depends on any of them.
#pragma once

#include <warpfold/gpu/load.hpp>

namespace warpfold::detail {

struct reduce_tuning {
  int max_state_bytes;
  int threads;           // Per block.
  int resident_threads;  // Per multiprocessor, which caps the registers.
  int lane_bytes;        // That a lane loads before it uses any.
  int max_blocks;
};

inline constexpr int any_size = 1 << 30;

/// The first matching row wins.
WARPFOLD_HOST_DEVICE constexpr reduce_tuning reduce_tuning_for(int state_bytes) {
  constexpr reduce_tuning rows[] = {
      {.max_state_bytes = 16, .threads = 256, .resident_threads = 1024, .lane_bytes = 128, .max_blocks = 4096},
      {.max_state_bytes = 64, .threads = 256, .resident_threads = 512, .lane_bytes = 64, .max_blocks = 2048},
      {.max_state_bytes = any_size, .threads = 128, .resident_threads = 128, .lane_bytes = 16, .max_blocks = 248},
  };
  int row = 0;
  while (state_bytes > rows[row].max_state_bytes) ++row;
  return rows[row];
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
  static constexpr int ample_tiles = 8;  // For each warp.
  static constexpr int max_blocks = MaxBlocks;
};

template <view View, class State>
struct tuned {
  static constexpr reduce_tuning row = reduce_tuning_for(sizeof(State));
  // Views that read no array in order are treated as arrays of words.
  static constexpr traffic reads = traffic_of<View>.bytes > 0 ? traffic_of<View> : traffic{4, 4};
  static constexpr int run =
      lesser<int>(reads.run, floor_power_of_two(lesser<int>(128 / reads.bytes, 256 / sizeof(State))));
  static constexpr int rows =
      floor_power_of_two(lesser<int>(row.lane_bytes / (run * reads.bytes), 128 / sizeof(State)));
  using type = reduce_shape<row.threads, row.resident_threads, lesser(rows, 8), run, row.max_blocks>;
};

template <view View, class State>
using reduce_shape_t = typename tuned<View, State>::type;

#ifndef WF_LR
#define WF_LR 4
#endif
#ifndef WF_T
#define WF_T 64
#endif
#ifndef WF_RES
#define WF_RES 896
#endif
#ifndef WF_QRES
#define WF_QRES 768
#endif
#ifndef WF_KRES
#define WF_KRES 1024
#endif
#ifndef WF_KT
#define WF_KT 256
#endif
#ifndef WF_PT
#define WF_PT 4
#endif
#ifndef WF_BT
#define WF_BT 2
#endif
#ifndef WF_LB
#define WF_LB 128
#endif
#ifndef WF_QT
#define WF_QT 256
#endif
#ifndef WF_MT
#define WF_MT 16384
#endif
#ifndef WF_KA
#define WF_KA 96
#endif
#ifndef WF_VP
#define WF_VP 0
#endif
#ifndef WF_TW
#define WF_TW 256
#endif
#ifndef WF_TT
#define WF_TT 256
#endif
struct segment_tuning {
  static constexpr int threads = WF_T;  // A block lasts as long as its slowest warp, so blocks are small.
  static constexpr int key_threads = WF_KT;
  static constexpr int queue_threads = WF_QT;
  static constexpr int transposed_threads = WF_TT;
  static constexpr int ample_warps = 4096;  // To fill the GPU.
  static constexpr int queue_blocks = 132 * WF_QRES / WF_QT;
  static constexpr int key_tiles_ahead = WF_KA;
  static constexpr int batch_tiles = WF_BT;
  static constexpr int look_back_rows = WF_LR;
  static constexpr int unqueued_tiles = 8;
  static constexpr int piece_tiles = WF_PT;
  static constexpr int most_tasks = WF_MT;  // For one segment.
  static constexpr int transposed_window = WF_TW;
};

/// In each step a seat loads `rounds` runs of `run` items.
template <class Item, class State>
struct seat_shape {
  static constexpr int bytes = greater(sizeof(slot<Item>), sizeof(slot<State>) / 2);
  static constexpr int run = lesser<int>(floor_power_of_two(WF_LB / bytes), 8);
  static constexpr int rounds = floor_power_of_two(WF_LB / bytes / run);
  static constexpr int resident_threads = bytes <= 8 ? WF_RES : 256;
  static constexpr int queue_resident_threads = bytes <= 8 ? WF_QRES : 256;
  static constexpr int key_resident_threads = bytes <= 8 ? WF_KRES : WF_KT;
};

template <class Job>
using seat_shape_t = seat_shape<typename Job::view_type::item, typename Job::state>;

}  // namespace warpfold::detail
