// The types that the host and the kernels over runs of equal keys share.
#pragma once

#include <warpfold/gpu/platform/launcher.hpp>
#include <warpfold/gpu/tuning/facts.hpp>
#include <warpfold/views/index_map.hpp>

namespace warpfold::detail {

namespace kernels {
struct keys {
  static constexpr const char *name = "keys_kernel", *header = "keys/kernel.hpp";
};
}  // namespace kernels

/// How the keys are divided: each block takes a tile, and each of its warps a share of that tile.
struct key_shares {
  static constexpr int warps = segment_tuning::key_threads / warp_lanes;
  static constexpr int least_share = 64;
  static constexpr int most_share = 1024;
  static constexpr size_t status_bytes = 16;  // Of a `tile_status`.
  static constexpr int team_column_tiles = 4;
  int share;  // Keys for each warp.
  int64_t tiles;
  /// The number of blocks for each tile. All of them find the tile's runs, and each works on some of the column tiles.
  /// Only the first publishes the tile's status.
  divisor teams;

  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t blocks() const { return tiles * teams.value(); }
  /// The scratch begins with a count of the blocks that have started, and then the tiles' statuses. Both must be zero.
  [[nodiscard]] WARPFOLD_HOST_DEVICE size_t scratch_bytes() const { return (1 + tiles) * status_bytes; }
};

}  // namespace warpfold::detail
