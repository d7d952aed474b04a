// The one kernel of a flat reduce.
#pragma once

#include <warpfold/gpu/platform/device_code.hpp>
#include <warpfold/gpu/reduce/arguments.hpp>
#include <warpfold/gpu/warp/range.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// Each block folds one piece; the last to finish folds the pieces' totals.
template <class View, class Out, class Fold, class Shape = whole_input_shape_t<View, Fold>>
WARPFOLD_KERNEL(Shape::threads, Shape::resident_threads)
reduce_kernel(View input, Out out, Fold fold, reduce_plan plan, workspace scratch) {
  using held = slot<typename Fold::state>;
  require_device_code(input, fold, out);
  simt::await_previous_kernel();

  const int64_t count = input.count();
  if constexpr (View::counted_late) {
    plan = plan_reduce(Shape{}, count, simt::block_count());
    simt::block_barrier();  // The output may alias the count, so all threads must read the count first.
  }
  const int64_t piece = int64_t{Shape::warps} << plan.log_share;
  const int64_t first = simt::block_index() * piece;
  const bool leader = simt::thread_index() == 0;

  held total{};  // Only the leader's value is used.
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
    detail::store(out, count > 0 ? fold.finish(detail::counted<Fold>(total.get(), count)) : fold.finish_empty());
    scratch.release();
  }
}

template <class View, class Out, class Fold, class... Rest>
struct entry_point<kernels::reduce, View, Out, Fold, Rest...> {
  using type = compiled<reduce_kernel<View, Out, Fold>>;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
