// The two kernels of matrix products in which each thread makes one result.
#pragma once

#include <warpfold/gpu/matmul/task.hpp>
#include <warpfold/gpu/warp/clean_up.hpp>

namespace warpfold::detail {

WARPFOLD_DEVICE int64_t result_of_thread() {
  return (int64_t{simt::block_index()} * product_tuning::threads) + simt::thread_index();
}

/// The tree over `count` items, of which `subtree(first)` gives that of the `Step` from `first`.
template <int Step, int Levels, class Subtree>
WARPFOLD_DEVICE auto tree_in_steps(int count, const Subtree& subtree) {
  using total = several<decltype(subtree(0)), 1>;
  waiting_subtrees<total, Levels> waiting;
  WARPFOLD_UNROLL_BY(1)
  for (int step = 0;; ++step) {
    const total own{{subtree(step * Step)}};
    if ((step + 1) * Step >= count) return waiting.finish(step, own).at[0];
    waiting.push(step, own);
  }
}

/// For short lines, and for many small matrices.
template <class Arrays>
WARPFOLD_KERNEL(product_tuning::threads, 1024)
short_products_kernel(Arrays arrays, product_plan plan) {
  using item = plain_t<decltype(*arrays.rows)>;
  using number = promoted_t<item>;
  simt::await_previous_kernel();
  if (result_of_thread() >= plan.shape.results()) return;
  const product_task task(arrays, plan, result_of_thread());
  const auto row = task.rows_from(task.row_tile);
  const auto column = task.columns_from(task.column_tile);
  const number total = tree_in_steps<8, product_tuning::levels>(task.items, [&](int first) {
    raw_run<item, 8> x[1];
    raw_run<item, 8> y[1];
    row.past(0, first).read(x);
    column.past(0, first).read(y);
    return dot_of_runs<item>(x[0].numbers(), y[0].numbers());
  });
  task.write(task.row_tile, task.column_tile, [&](int /*i*/, int /*j*/) { return task.items == 0 ? 0 : total; });
}

/// Joins the totals of the pieces.
template <class Arrays>
WARPFOLD_KERNEL(product_tuning::threads, 1024)
join_products_kernel(Arrays arrays, product_plan plan) {
  using number = promoted_t<plain_t<decltype(*arrays.rows)>>;
  constexpr int step = 16;
  simt::await_previous_kernel();
  const int64_t results = plan.shape.results();
  const auto pieces = static_cast<int>(plan.pieces.value());
  if (const int64_t place = result_of_thread(); place < results) {
    const number* const totals = plan.scratch.array<number>() + place;
    arrays.out[place] = detail::convert<plain_t<decltype(*arrays.out)>>(tree_in_steps<step, 32>(pieces, [&](int first) {
      const auto of_piece = [&](int k) { return first + k < pieces ? totals[(first + k) * results] : -number{0}; };
      return detail::tree<step>(of_piece, adding{});
    }));
  }
  clean_up(plan.scratch, false);
}

template <class Arrays>
struct entry_point<kernels::short_products, Arrays, product_plan> {
  using type = compiled<short_products_kernel<Arrays>>;
};

template <class Arrays>
struct entry_point<kernels::join_products, Arrays, product_plan> {
  using type = compiled<join_products_kernel<Arrays>>;
};

}  // namespace warpfold::detail
