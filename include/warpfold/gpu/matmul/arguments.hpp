// The types that the host and the kernels of matrix products share.
#pragma once

#include <warpfold/fold/matrices.hpp>
#include <warpfold/gpu/platform/launcher.hpp>
#include <warpfold/gpu/platform/workspace.hpp>
#include <warpfold/gpu/tuning/matmul.hpp>

namespace warpfold::detail {

namespace kernels {
struct tile_products {
  static constexpr const char *name = "tile_products_kernel", *header = "matmul/tile_kernel.hpp";
};
struct thin_products {
  static constexpr const char *name = "thin_products_kernel", *header = "matmul/thin_kernel.hpp";
};
struct short_products {
  static constexpr const char *name = "short_products_kernel", *header = "matmul/result_kernels.hpp";
};
struct join_products {
  static constexpr const char *name = "join_products_kernel", *header = "matmul/result_kernels.hpp";
};
}  // namespace kernels

/// Each block, or each thread of `short_products`, takes one piece of the lines of one tile.
struct product_plan {
  product_layout shape;
  int64_t piece_items = 0;
  divisor pieces, row_tiles, column_tiles;
  int log_lanes = 0;  // Along a line, in `thin_products`.
  workspace scratch;  // If there are several pieces, it holds all the totals of each in turn.
};

}  // namespace warpfold::detail
