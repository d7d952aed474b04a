// The kernel for large matrices. In each step a block copies the next items of its rows and columns to shared memory,
// and each thread takes the whole subtree of that step for each of its results. Other blocks compute while one copies.
#pragma once

#include <warpfold/gpu/matmul/task.hpp>

namespace warpfold::detail {

template <class Item>
struct product_tile {
  using number = promoted_t<Item>;
  using four = several<number, 4>;
  static constexpr int rows_each = product_tile_shape(sizeof(number)).rows_each;
  static constexpr int rows = product_tile_shape(sizeof(number)).rows();
  static constexpr int columns_each = product_tile_shape::columns_each, columns = product_tile_shape::columns;
  static constexpr int fours = product_tile_shape::depth / 4;
  using totals = several<number, rows_each * columns_each>;
  /// The spare four puts neighbouring lines in other banks.
  using line = four[fours + 1];

  line of_rows[rows];
  line of_columns[columns];

  /// Each thread copies squares of 4 lines by 4 items. Neighbouring lanes read neighbouring memory, and each 8 lanes
  /// write to all the banks.
  template <int Lines>
  WARPFOLD_DEVICE static void copy(const line_reader<Item>& from, int64_t first_line, int64_t first_item,
                                   line (&to)[Lines]) {
    const auto thread = static_cast<uint32_t>(simt::thread_index());
    const uint32_t lines = from.lies_across() ? (thread & 1) | (thread >> 2 & 6) | (thread >> 3 & 8) : thread >> 3;
    const uint32_t items = from.lies_across() ? (thread >> 1 & 3) | (thread >> 3 & 4) : thread & 7;
    if (4 * lines >= Lines) return;
    WARPFOLD_UNROLL_BY(1)
    for (uint32_t part = items; part < items + fours; part += 8) {
      four square[4];
      from.read(first_line + (4 * lines), first_item + (4 * part), square);
      WARPFOLD_UNROLL
      for (int i = 0; i < 4; ++i) to[(4 * lines) + i][part] = square[i];
    }
  }

  template <int Length>
  WARPFOLD_DEVICE static several<number, Length> run_at(const four* from) {
    several<number, Length> run;
    WARPFOLD_UNROLL
    for (int part = 0; part < Length / 4; ++part) {
      const four own = from[part];
      WARPFOLD_UNROLL
      for (int k = 0; k < 4; ++k) run.at[(4 * part) + k] = own.at[k];
    }
    return run;
  }

  /// For the thread that has rows `row + 8 i` and columns `column + 16 j`.
  [[nodiscard]] WARPFOLD_DEVICE totals subtrees(int row, int column, int first) const {
    constexpr int run = T_RUN;
    const auto of_run = [&](int number_of_run) {
      const int part = first + (number_of_run * run / 4);
      several<number, run> held[columns_each];
      WARPFOLD_UNROLL
      for (int j = 0; j < columns_each; ++j) held[j] = run_at<run>(of_columns[column + (16 * j)] + part);
      totals made;
      WARPFOLD_UNROLL
      for (int i = 0; i < rows_each; ++i) {
        const auto own = run_at<run>(of_rows[row + (8 * i)] + part);
        WARPFOLD_UNROLL
        for (int j = 0; j < columns_each; ++j) made.at[(i * columns_each) + j] = dot_of_runs<Item>(own, held[j]);
      }
      return made;
    };
    return detail::tree<T_UNROLLED / run>(of_run, adding{});
  }
};

template <class Arrays>
WARPFOLD_KERNEL(product_tuning::threads, product_tile_shape::resident_threads)
tile_products_kernel(Arrays arrays, product_plan plan) {
  using tile = product_tile<plain_t<decltype(*arrays.rows)>>;
  tile& staged = simt::shared<tile>();
  const product_task task(arrays, plan, simt::block_index());
  const auto rows = task.rows();
  const auto columns = task.columns();
  // Lanes i and i ^ 1 have the same rows, and i and i ^ 2 the same columns, which halves the time of each shared load.
  const int thread = simt::thread_index();
  const int row = (thread >> 1 & 1) | (thread >> 3 & 6);
  const int column = (thread & 1) | (thread >> 1 & 6) | (thread >> 3 & 8);
  simt::await_previous_kernel();

  waiting_subtrees<typename tile::totals, product_tuning::levels> waiting;
  typename tile::totals totals, held0, held1;
  const int last = static_cast<int>(task.end - task.begin - 1) / T_UNROLLED;
  WARPFOLD_UNROLL_BY(1)
  for (int step = 0;; ++step) {
    const int part = step % (T_DEPTH / T_UNROLLED);
    if (part == 0) {
      const int64_t first = task.begin + (step * T_UNROLLED);
      simt::block_barrier();
      tile::copy(rows, task.row_tile * tile::rows, first, staged.of_rows);
      tile::copy(columns, task.column_tile * tile::columns, first, staged.of_columns);
      simt::block_barrier();
    }
    totals = staged.subtrees(row, column, part * (T_UNROLLED / 4));
    if (T_HELD > 0 && (step & 1)) totals = held0 + totals;
    if (T_HELD > 1 && (step & 2) && ((step & 1) || step == last)) totals = held1 + totals;
    if (step == last) break;
    if (T_HELD > 0 && !(step & 1)) held0 = totals;
    else if (T_HELD > 1 && !(step & 2)) held1 = totals;
    else waiting.push(step >> T_HELD, totals);
  }
  totals = waiting.finish(last >> T_HELD, totals);
  task.template write<tile::rows_each, tile::columns_each, 8, 16>(
      (task.row_tile * tile::rows) + row, (task.column_tile * tile::columns) + column,
      [&](int i, int j) { return totals.at[(i * tile::columns_each) + j]; });
}

template <class Arrays>
struct entry_point<kernels::tile_products, Arrays, product_plan> {
  using type = compiled<tile_products_kernel<Arrays>>;
};

}  // namespace warpfold::detail
