// The types that the host and the kernels of a flat reduce share.
#pragma once

#include <warpfold/fold/exact_accumulator.hpp>
#include <warpfold/gpu/platform/launcher.hpp>
#include <warpfold/gpu/platform/workspace.hpp>
#include <warpfold/gpu/tuning/reduce.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

namespace kernels {
struct reduce {
  static constexpr const char *name = "reduce_kernel", *header = "reduce/kernel.hpp";
};
struct exact {
  static constexpr const char *name = "exact_kernel", *header = "reduce/exact_kernel.hpp";
};
}  // namespace kernels

/// Each block takes a piece of the input, and each of its warps a share of that piece. Both lengths are powers of two,
/// so pieces and shares are whole subtrees.
struct reduce_plan {
  int log_share;
  int blocks;  // The blocks that have items, or 1 if there are no items.
};

/// `shape` is a `reduce_shape` or a `flat_facts`.
template <class Shape>
WARPFOLD_HOST_DEVICE constexpr reduce_plan plan_reduce(Shape shape, int64_t count, int max_blocks) {
  // A lone block spreads even a small input over its warps, and saves the second stage.
  const bool alone = count <= shape.warps * shape.least_share * shape.lone_shares;
  const auto covers = [count, shape](int blocks, int log_share) {
    return (int64_t{blocks} * shape.warps << log_share) >= count;
  };
  int log_share = 0;
  while ((1 << log_share) < (alone ? shape.row_items : shape.least_share)) ++log_share;
  // Once there are enough blocks to fill the GPU, longer shares spread each block's fixed cost, up to a point.
  while ((1 << log_share) < shape.ample_tiles * shape.tile_items && !covers(shape.ample_blocks, log_share)) ++log_share;
  while (!covers(alone ? 1 : max_blocks, log_share)) ++log_share;
  return {log_share, static_cast<int>((greater<int64_t>(count - 1, 0) >> log_share) / shape.warps) + 1};
}

template <view View, class Fold>
using exact_shape_t = exact_shape<View, exact_accumulator<Fold>::cells>;

/// Pinned host memory, to which a kernel writes one result and then sets `delivered`.
template <class Result>
struct mailbox {
  slot<Result> result;
  uint64_t delivered;
};

/// All that the plan needs to know of a flat reduce's types. Its members are those of a `reduce_shape` or, for an exact
/// sum of floats, of an `exact_shape`.
struct flat_facts {
  int is_exact;
  int state_bytes, threads, warps, tile_items, max_blocks;
  int row_items, least_share, lone_shares, ample_blocks, ample_tiles;
  int blocks_each, chunk_tiles;
};

template <class View, class Fold>
WARPFOLD_HOST_DEVICE constexpr flat_facts flat_facts_for() {
  constexpr int bytes = sizeof(slot<typename Fold::state>);
  if constexpr (sums_floats_exactly<Fold>) {
    using shape = exact_shape_t<View, Fold>;
    return {1, bytes, shape::threads,     shape::warps,      shape::tile_items, shape::max_blocks, 0, 0, 0,
            0, 0,     shape::blocks_each, shape::chunk_tiles};
  } else {
    using shape = whole_input_shape_t<View, Fold>;
    return {0,
            bytes,
            shape::threads,
            shape::warps,
            shape::tile_items,
            shape::max_blocks,
            shape::row_items,
            shape::least_share,
            shape::lone_shares,
            shape::ample_blocks,
            shape::ample_tiles,
            0,
            0};
  }
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
