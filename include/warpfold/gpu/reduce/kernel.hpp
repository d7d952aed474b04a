// reduce on the GPU: its plan and its one kernel.
#pragma once

#include <warpfold/gpu/platform/device_code.hpp>
#include <warpfold/gpu/platform/tuning.hpp>
#include <warpfold/gpu/platform/workspace.hpp>
#include <warpfold/gpu/warp/range.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// Each block takes a piece of the input, and each of its warps a share of that. Both are powers of two, so each is a
/// whole subtree.
struct reduce_plan {
  int log_share;
  int blocks;  // That have items, or 1 if there are none.
};

/// `shape` is a `reduce_shape`, or has the same members.
template <class Shape>
WARPFOLD_HOST_DEVICE constexpr reduce_plan plan_reduce(Shape shape, int64_t count, int max_blocks) {
  // A lone block spreads even a small input over its warps, and saves the second stage.
  const bool alone = count <= shape.warps * shape.tile_items;
  const auto covers = [count, shape](int blocks, int log_share) {
    return (int64_t{blocks} * shape.warps << log_share) >= count;
  };
  int log_share = 0;
  while ((1 << log_share) < (alone ? shape.row_items : shape.tile_items)) ++log_share;
  // Once there are enough blocks to fill the GPU, longer shares spread each block's fixed cost, up to a point.
  while ((1 << log_share) < shape.ample_tiles * shape.tile_items && !covers(shape.max_blocks / 4, log_share))
    ++log_share;
  while (!covers(alone ? 1 : max_blocks, log_share)) ++log_share;
  return {log_share, static_cast<int>((greater<int64_t>(count - 1, 0) >> log_share) / shape.warps) + 1};
}

/// Enough for `count` items or fewer.
template <class Shape>
WARPFOLD_HOST_DEVICE constexpr size_t reduce_scratch_bytes(Shape shape, int64_t count, size_t slot_bytes) {
  if (plan_reduce(shape, count, shape.max_blocks).blocks == 1) return 0;
  const int64_t blocks = lesser<int64_t>(divide_up(count, shape.warps * shape.tile_items), shape.max_blocks);
  return workspace::header_bytes + (blocks * slot_bytes);
}

/// Each block folds one piece; the last to finish folds the pieces' totals.
template <class Shape, class View, class Out, class Fold>
WARPFOLD_KERNEL(Shape::threads, Shape::resident_threads)
reduce_kernel(View input, Out out, Fold fold, reduce_plan plan, workspace scratch) {
  using held = slot<typename Fold::state>;
  require_device_code(input, fold, out);
  simt::await_previous_kernel();

  const int64_t count = input.count();
  if constexpr (View::counted_late) {
    plan = plan_reduce(Shape{}, count, simt::block_count());
    simt::block_barrier();  // The output may be the count, so all must have read it before any goes on.
  }
  const int64_t piece = int64_t{Shape::warps} << plan.log_share;
  const int64_t first = simt::block_index() * piece;
  const bool leader = simt::thread_index() == 0;

  held total{};  // Only the leader's counts.
  if (first < count) total = block_fold<Shape>(input, first, lesser(first + piece, count), plan.log_share, fold);

  if (simt::block_count() > 1) {
    held* const totals = scratch.array<held>();
    if (leader) totals[simt::block_index()] = total;

    if (!simt::block_any(leader && simt::arrive(&scratch.header()->arrived, simt::block_count()))) return;

    if (count > 0) {
      using tuned = reduce_shape_t<aligned_view<held>, held>;
      using shape = reduce_shape<Shape::threads, Shape::resident_threads, lesser(tuned::rows, 4), tuned::run, 1>;
      const aligned_view<held> pieces{{{plan.blocks}, totals}};
      total = block_fold<shape>(pieces, 0, plan.blocks, plan_reduce(shape{}, plan.blocks, 1).log_share,
                                over_states<const Fold&>{fold});
    }
  }

  if (leader) {
    detail::store(out, count > 0 ? fold.finish(total.get()) : fold.finish_empty());
    scratch.release();
  }
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
