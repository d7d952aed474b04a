// The shapes of the kernels of matrix products.
#pragma once

#include <warpfold/core/meta.hpp>

namespace warpfold::detail {

struct product_tuning {
  static constexpr int threads = 128;
  /// A thread keeps its waiting subtrees in local memory. With more levels they would pass the 1 KiB that the driver
  /// reserves for each thread, so a longer line is cut into pieces.
  static constexpr int levels = 7;
  static constexpr int wanted_blocks = 1024;  // With fewer, lines are cut into pieces to make more.
};

/// A block's tile of results. Its threads stand in 8 rows of 16.
struct product_tile_shape {
  int rows_each;  // Of a thread.
  int depth;      // The items of each line in one step.
  static constexpr int columns_each = 4, columns = 16 * columns_each;
  static constexpr int resident_threads = 3 * product_tuning::threads;

  WARPFOLD_HOST_DEVICE explicit constexpr product_tile_shape(int number_bytes)
      : rows_each(32 / number_bytes), depth(128 / number_bytes) {}
  [[nodiscard]] WARPFOLD_HOST_DEVICE constexpr int rows() const { return 8 * rows_each; }
};

/// For a few rows. In each step a lane holds a run of each of its columns, and goes through the block's rows.
struct thin_product_shape {
  int run;
  static constexpr int rows = 4, columns_each = 8, warps = product_tuning::threads / 32;
  static constexpr int least_log_lanes = 2;  // Along a line.
  static constexpr int resident_threads = 4 * product_tuning::threads;

  WARPFOLD_HOST_DEVICE explicit constexpr thin_product_shape(int item_bytes) : run(16 / item_bytes) {}
};

}  // namespace warpfold::detail
