// The shapes of the kernels of rolling windows.
#pragma once

#include <warpfold/gpu/platform/slot.hpp>

namespace warpfold::detail {

/// A tile fills as much of a block's static shared memory as a power of two can.
template <class State>
struct window_tile_shape {
  static constexpr int items = static_cast<int>(floor_power_of_two(47 * 1024 / sizeof(slot<State>)));
  static constexpr int threads = items >= 4096 ? 512 : lesser(items, 256);
  static constexpr int resident_threads = sizeof(slot<State>) <= 64 ? 2 * threads : threads;
};

struct window_stream_tuning {
  static constexpr int levels = 10;  // A window is shorter than 2 to this power.
  static constexpr int threads = 128;
  /// Shorter lines, and smaller inputs, are better left to the tiles.
  static constexpr int64_t least_length = 2048, least_items = 1 << 17;
};

template <class Number>
struct window_stream_shape : window_stream_tuning {
  static constexpr int rows = 16;  // Of 32 items, in each step.
  static constexpr int resident_threads = sizeof(Number) <= 4 ? 512 : 256;
};

}  // namespace warpfold::detail
