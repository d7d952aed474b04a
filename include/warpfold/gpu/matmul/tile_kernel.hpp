// The kernel for large matrices. In each step a thread takes one whole subtree for each of its results, from rows and
// columns in shared memory. Meanwhile the items of the next step are copied there.
#pragma once

#include <warpfold/gpu/matmul/task.hpp>

namespace warpfold::detail {

/// One step's items of some lines.
template <floating Number, int Lines>
struct staged_lines {
  static constexpr int depth = product_tile_shape(sizeof(Number)).depth;
  static constexpr int pitch = depth + (16 / sizeof(Number));  // It puts neighbouring lines in other banks.
  alignas(16) Number at[Lines * pitch];

  template <int Count>
  [[nodiscard]] WARPFOLD_DEVICE several<Number, Count> run_at(int line, int first) const {
    raw_run<Number, Count> run;
    run.load(at + (line * pitch) + first);
    return run.numbers();
  }
};

/// A thread's share of staging: in each step, 4 items of 4 lines. It copies them as they lie in memory, and once they
/// have come it converts and transposes them in place. Squares at an edge, or not aligned, go through registers.
template <class Item, int Lines>
class square_copier {
 public:
  using number = promoted_t<Item>;
  using stage = staged_lines<number, Lines>;

  WARPFOLD_DEVICE explicit square_copier(const line_reader<Item>& tile)
      : square_copier(tile, first_line(tile, simt::thread_index()), first_item(tile, simt::thread_index())) {}

  WARPFOLD_DEVICE void start(int step, stage& to) {
    if (step < whole_steps_) {
      constexpr int bytes = lesser<int>(4 * sizeof(Item), 16);
      const Item* run = own_.first;
      WARPFOLD_UNROLL
      for (int i = 0; i < 4; ++i, run += own_.lies_across() ? own_.places.item_stride : own_.places.line_stride) {
        WARPFOLD_UNROLL
        for (int k = 0; k < 4; k += bytes / sizeof(Item))
          simt::start_copy<bytes>(to.at + place_ + (i * stage::pitch) + k, run + k);
      }
    } else if (own_.lines > 0) {
      raw_run<Item, 4> square[4];
      line_reader<Item>{own_.first, own_.places, own_.lines, own_.items - (step * stage::depth), own_.padding}
          .read_items(square);
      store(square, to);
    }
    own_.first += stage::depth * own_.places.item_stride;
  }

  /// Requires that the thread's copies have finished.
  WARPFOLD_DEVICE void finish(int step, stage& to) const {
    constexpr int pitch = stage::pitch * sizeof(number) / sizeof(Item);
    if (step >= whole_steps_) return;
    const auto* const copied = reinterpret_cast<const Item*>(to.at + place_);
    raw_run<Item, 4> square[4];
    if (own_.lies_across()) {
      line_reader<Item>::read_across(copied, pitch, square);
      store(square, to);
    } else if constexpr (half<Item>) {
      WARPFOLD_UNROLL
      for (int i = 0; i < 4; ++i) square[i].load(copied + (i * pitch));
      store(square, to);
    }
  }

 private:
  WARPFOLD_DEVICE square_copier(const line_reader<Item>& tile, int line, int item)
      : own_(tile.past(line, item)), place_((line * stage::pitch) + item) {
    if (line >= Lines || item >= stage::depth) own_.lines = 0;
    const bool has_runs = own_.template has_runs_along<4, 4>() || own_.template has_runs_across<4, 4>();
    whole_steps_ = has_runs ? ((own_.items - 4) / stage::depth) + 1 : 0;
  }

  // Neighbouring lanes read neighbouring memory, and each 8 lanes write to all the banks.
  WARPFOLD_DEVICE static int first_line(const line_reader<Item>& tile, int thread) {
    return 4 * (tile.lies_across() ? (thread & 1) | (thread >> 2 & 6) | (thread >> 3 & 8) : thread >> 3);
  }
  WARPFOLD_DEVICE static int first_item(const line_reader<Item>& tile, int thread) {
    return 4 * (tile.lies_across() ? (thread >> 1 & 3) | (thread >> 3 & 4) : thread & 7);
  }

  WARPFOLD_DEVICE void store(const raw_run<Item, 4> (&square)[4], stage& to) const {
    constexpr int vector = 16 / sizeof(number);
    WARPFOLD_UNROLL
    for (int i = 0; i < 4; ++i) {
      uint32_t words[sizeof(number)];
      memcpy(words, square[i].numbers().at, sizeof(words));
      WARPFOLD_UNROLL
      for (int k = 0; k < 4; k += vector)
        simt::store_words<4>(to.at + place_ + (i * stage::pitch) + k, words + (4 * k / vector));
    }
  }

  line_reader<Item> own_;  // Its `first` moves on with the steps.
  int place_;
  int whole_steps_;
};

template <class Item>
struct product_tile {
  using number = promoted_t<Item>;
  static constexpr int rows_each = product_tile_shape(sizeof(number)).rows_each;
  static constexpr int rows = product_tile_shape(sizeof(number)).rows();
  static constexpr int columns_each = product_tile_shape::columns_each, columns = product_tile_shape::columns;
  static constexpr int depth = product_tile_shape(sizeof(number)).depth;
  using totals = several<number, rows_each * columns_each>;

  staged_lines<number, rows> of_rows;
  staged_lines<number, columns> of_columns;

  /// For the thread that has rows `row + 8 i` and columns `column + 16 j`.
  [[nodiscard]] WARPFOLD_DEVICE totals subtrees(int row, int column) const {
    totals left;
    WARPFOLD_UNROLL_BY(1)  // The whole step would not fit the instruction cache.
    for (int first = 0;; first += depth / 2) {
      const totals own = half_of_step(row, column, first);
      if (first != 0) return left + own;
      left = own;
    }
  }

 private:
  [[nodiscard]] WARPFOLD_DEVICE totals half_of_step(int row, int column, int first) const {
    constexpr int run = depth / 4;
    const auto of_run = [&](int part) {
      several<number, run> held[columns_each];
      WARPFOLD_UNROLL
      for (int j = 0; j < columns_each; ++j)
        held[j] = of_columns.template run_at<run>(column + (16 * j), first + (part * run));
      totals made;
      WARPFOLD_UNROLL
      for (int i = 0; i < rows_each; ++i) {
        const auto own = of_rows.template run_at<run>(row + (8 * i), first + (part * run));
        WARPFOLD_UNROLL
        for (int j = 0; j < columns_each; ++j) made.at[(i * columns_each) + j] = dot_of_runs<Item>(own, held[j]);
      }
      return made;
    };
    return detail::tree<2>(of_run, adding{});
  }
};

template <class Arrays>
WARPFOLD_KERNEL(product_tuning::threads, product_tile_shape::resident_threads)
tile_products_kernel(Arrays arrays, product_plan plan) {
  using item = plain_t<decltype(*arrays.rows)>;
  using tile = product_tile<item>;
  auto& stages = simt::shared<tile[2]>();
  const product_task task(arrays, plan, simt::block_index());
  square_copier<item, tile::rows> rows(task.rows_from(task.row_tile * tile::rows));
  square_copier<item, tile::columns> columns(task.columns_from(task.column_tile * tile::columns));
  // Lanes i and i ^ 1 have the same rows, and i and i ^ 2 the same columns, which halves the time of each shared load.
  const int thread = simt::thread_index();
  const int row = (thread >> 1 & 1) | (thread >> 3 & 6);
  const int column = (thread & 1) | (thread >> 1 & 6) | (thread >> 3 & 8);
  simt::await_previous_kernel();

  waiting_subtrees<typename tile::totals, product_tuning::levels> waiting;
  typename tile::totals totals;
  const int last = (task.items - 1) / tile::depth;
  WARPFOLD_UNROLL_BY(1)
  for (int step = -1;; ++step) {
    if (step >= 0) {
      simt::finish_copies();
      rows.finish(step, stages[step & 1].of_rows);
      columns.finish(step, stages[step & 1].of_columns);
      simt::block_barrier();  // This step's items are there, and the other stage is free.
    }
    if (step < last) {
      rows.start(step + 1, stages[~step & 1].of_rows);
      columns.start(step + 1, stages[~step & 1].of_columns);
    }
    if (step < 0) continue;
    totals = stages[step & 1].subtrees(row, column);
    if (step == last) break;
    waiting.push(step, totals);
  }
  totals = waiting.finish(last, totals);
  task.template write<tile::rows_each, tile::columns_each, 8, 16>(
      (task.row_tile * tile::rows) + row, (task.column_tile * tile::columns) + column,
      [&](int i, int j) { return totals.at[(i * tile::columns_each) + j]; });
}

template <class Arrays>
struct entry_point<kernels::tile_products, Arrays, product_plan> {
  using type = compiled<tile_products_kernel<Arrays>>;
};

}  // namespace warpfold::detail
