// The kernel for a few rows, as in decoding. It reads each column once, straight into registers. A block's piece is
// shared among its warps, and a warp's step among the lanes that lie along a line.
#pragma once

#include <warpfold/gpu/matmul/task.hpp>

namespace warpfold::detail {

/// The lanes of a warp that take neighbouring runs of the same columns.
struct lanes_along {
  int log_count;
  int distance;  // Between neighbours.
  int own;       // This lane's place among them.

  /// Joins the totals of neighbours at `level`. Each lane keeps half of the columns, and so shuffles only the others.
  template <class Number, int Count>
  [[nodiscard]] WARPFOLD_DEVICE several<Number, Count / 2> halved(const several<Number, Count>& totals,
                                                                  int level) const {
    const bool is_upper = (own >> level & 1) != 0;
    several<Number, Count / 2> kept;
    several<Number, Count / 2> given;
    WARPFOLD_UNROLL
    for (int j = 0; j < Count / 2; ++j) {
      kept.at[j] = is_upper ? totals.at[j + (Count / 2)] : totals.at[j];
      given.at[j] = is_upper ? totals.at[j] : totals.at[j + (Count / 2)];
    }
    return kept + from_neighbour(given, level);
  }

  /// Gives the totals over all these lanes of two of the eight columns: those from `first_column()` on.
  template <class Number>
  [[nodiscard]] WARPFOLD_DEVICE several<Number, 2> joined(const several<Number, 8>& totals) const {
    several<Number, 2> pair = halved(halved(totals, 0), 1);
    WARPFOLD_UNROLL
    for (int level = 2; level < 5; ++level) {
      if (level < log_count) pair = pair + from_neighbour(pair, level);
    }
    return pair;
  }

  [[nodiscard]] WARPFOLD_DEVICE int first_column() const { return (4 * (own & 1)) + (own & 2); }

  template <class Totals>
  [[nodiscard]] WARPFOLD_DEVICE Totals from_neighbour(const Totals& totals, int level) const {
    return shuffle_xor(slot<Totals>::of(totals), distance << level).get();
  }
};

template <class Arrays>
WARPFOLD_KERNEL(product_tuning::threads, thin_product_shape::resident_threads)
thin_products_kernel(Arrays arrays, product_plan plan) {
  using item = plain_t<decltype(*arrays.rows)>;
  using number = promoted_t<item>;
  using shape = thin_product_shape;
  constexpr int run = shape(sizeof(number)).run;
  constexpr int most_columns = shape::columns_each * (warp_lanes >> shape::least_log_lanes);
  auto& of_warps = simt::shared<number[shape::warps][shape::rows][most_columns]>();

  const product_task task(arrays, plan, simt::block_index());
  const auto rows = task.rows();
  const auto columns = task.columns();
  const int log_across = 5 - plan.log_lanes;
  const int lane = lane_index();
  const lanes_along along = columns.lies_across() ? lanes_along{plan.log_lanes, 1 << log_across, lane >> log_across}
                                                  : lanes_along{plan.log_lanes, 1, lane & ((1 << plan.log_lanes) - 1)};
  const int column =
      shape::columns_each * (columns.lies_across() ? lane & ((1 << log_across) - 1) : lane >> plan.log_lanes);
  const int64_t first_row = task.row_tile * shape::rows;
  const int64_t first_column = task.column_tile * shape::columns_each << log_across;
  const auto row_count = static_cast<int>(lesser<int64_t>(plan.shape.rows.lines - first_row, shape::rows));

  const int warp = warp_index();
  const auto length = static_cast<int>(task.end - task.begin);
  const int share = static_cast<int>(plan.piece_items) / shape::warps;
  const int last = ((lesser(length - (warp * share), share) - 1) >> plan.log_lanes) >> (run == 8 ? 3 : 2);
  simt::await_previous_kernel();

  waiting_subtrees<several<number, 2>, product_tuning::levels> waiting[shape::rows];
  WARPFOLD_UNROLL_BY(1)
  for (int step = 0; step <= last; ++step) {
    const int64_t first = task.begin + ((warp * share) + (((step << plan.log_lanes) + along.own) * run));
    several<number, run> held[shape::columns_each];
    several<number, run> next[1];
    rows.read(first_row, first, next);
    columns.read(first_column + column, first, held);
    WARPFOLD_UNROLL_BY(1)
    for (int row = 0; row < row_count; ++row) {
      const auto own = next[0];
      if (row + 1 < row_count) rows.read(first_row + row + 1, first, next);
      several<number, shape::columns_each> totals;
      WARPFOLD_UNROLL
      for (int j = 0; j < shape::columns_each; ++j) totals.at[j] = dot_of_runs<item>(own, held[j]);
      const several<number, 2> pair = along.joined(totals);
      if (step < last) {
        waiting[row].push(step, pair);
      } else if (along.own < 4) {
        const several<number, 2> whole = waiting[row].finish(step, pair);
        number* const to = of_warps[warp][row] + column + along.first_column();
        to[0] = whole.at[0];
        to[1] = whole.at[1];
      }
    }
  }

  simt::block_barrier();
  const int log_columns = 3 + log_across;
  for (int place = simt::thread_index(); place < row_count << log_columns; place += product_tuning::threads) {
    const int row = place >> log_columns;
    const int own = place & ((1 << log_columns) - 1);
    const auto of_warp = [&](int each) { return each * share < length ? of_warps[each][row][own] : -number{0}; };
    task.write(first_row + row, first_column + own,
               [&](int /*i*/, int /*j*/) { return detail::tree<shape::warps>(of_warp, adding{}); });
  }
}

template <class Arrays>
struct entry_point<kernels::thin_products, Arrays, product_plan> {
  using type = compiled<thin_products_kernel<Arrays>>;
};

}  // namespace warpfold::detail
