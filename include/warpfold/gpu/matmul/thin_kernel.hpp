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

  /// Gives the totals over four lanes of two of the eight columns: those from `first_column()` on.
  template <class Number>
  [[nodiscard]] WARPFOLD_DEVICE several<Number, 2> joined(const several<Number, 8>& totals) const {
    return halved(halved(totals, 0), 1);
  }

  /// From totals over four lanes to those over all.
  template <class Totals>
  [[nodiscard]] WARPFOLD_DEVICE Totals finished(Totals totals) const {
    WARPFOLD_UNROLL_BY(1)
    for (int level = 2; level < log_count; ++level) totals = totals + from_neighbour(totals, level);
    return totals;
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
  constexpr int run = shape(sizeof(item)).run;
  constexpr int most_columns = shape::columns_each * (warp_lanes >> shape::least_log_lanes);
  auto& of_warps = simt::shared<number[shape::warps][shape::rows][most_columns]>();

  const product_task task(arrays, plan, simt::block_index());
  const int log_across = 5 - plan.log_lanes;
  const int64_t first_row = task.row_tile * shape::rows;
  const int64_t first_column = task.column_tile * shape::columns_each << log_across;
  const auto all_columns = task.columns_from(first_column);
  const bool is_across = all_columns.lies_across();
  const int lane = lane_index();
  const lanes_along along{plan.log_lanes, is_across ? 1 << log_across : 1,
                          is_across ? lane >> log_across : lane & ((1 << plan.log_lanes) - 1)};
  const int column = shape::columns_each * (is_across ? lane & ((1 << log_across) - 1) : lane >> plan.log_lanes);

  const int warp = warp_index();
  const int share = static_cast<int>(plan.piece_items) / shape::warps;
  const auto rows = task.rows_from(first_row).past(0, (warp * share) + (along.own * run));
  const auto columns = all_columns.past(column, (warp * share) + (along.own * run));
  const int row_count = lesser(rows.lines, shape::rows);
  const int own_items = lesser(task.items - (warp * share), share);
  simt::await_previous_kernel();

  using pairs = several<number, 2 * shape::rows>;
  waiting_subtrees<pairs, product_tuning::levels> waiting;
  WARPFOLD_UNROLL_BY(1)
  for (int step = 0, first = 0; first < own_items; ++step) {
    raw_run<item, run> of_columns[shape::columns_each];
    raw_run<item, run> of_rows[shape::rows];
    columns.past(0, first).read(of_columns);
    rows.past(0, first).read(of_rows);
    first += run << plan.log_lanes;
    if (first < own_items) columns.past(0, first).template prefetch_across<shape::columns_each, run>();
    several<number, run> held[shape::columns_each];
    WARPFOLD_UNROLL
    for (int j = 0; j < shape::columns_each; ++j) held[j] = of_columns[j].numbers();

    pairs joined{};
    WARPFOLD_UNROLL
    for (int row = 0; row < shape::rows; ++row) {
      if (row == row_count) break;
      several<number, shape::columns_each> totals;
      WARPFOLD_UNROLL
      for (int j = 0; j < shape::columns_each; ++j) totals.at[j] = dot_of_runs<item>(of_rows[row].numbers(), held[j]);
      const several<number, 2> pair = along.joined(totals);
      joined.at[2 * row] = pair.at[0];
      joined.at[(2 * row) + 1] = pair.at[1];
    }
    joined = along.finished(joined);
    if (first < own_items) {
      waiting.push(step, joined);
    } else if (along.own < 4) {
      joined = waiting.finish(step, joined);
      WARPFOLD_UNROLL
      for (int i = 0; i < 2 * shape::rows; ++i)
        of_warps[warp][i / 2][column + along.first_column() + (i % 2)] = joined.at[i];
    }
  }

  simt::block_barrier();
  const int log_columns = 3 + log_across;
  WARPFOLD_UNROLL_BY(1)
  for (int place = simt::thread_index(); place < row_count << log_columns; place += product_tuning::threads) {
    const int row = place >> log_columns;
    const int own = place & ((1 << log_columns) - 1);
    const auto of_warp = [&](int each) { return each * share < task.items ? of_warps[each][row][own] : -number{0}; };
    task.write(first_row + row, first_column + own,
               [&](int /*i*/, int /*j*/) { return detail::tree<shape::warps>(of_warp, adding{}); });
  }
}

template <class Arrays>
struct entry_point<kernels::thin_products, Arrays, product_plan> {
  using type = compiled<thin_products_kernel<Arrays>>;
};

}  // namespace warpfold::detail
