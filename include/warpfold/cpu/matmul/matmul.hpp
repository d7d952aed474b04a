// Matrix products on the CPU. Each task is a block of results, and a piece of their lines.
#pragma once

#include <bit>
#include <vector>

#include <warpfold/cpu/leaves/halves.hpp>
#include <warpfold/cpu/leaves/transpose.hpp>
#include <warpfold/cpu/matmul/block.hpp>
#include <warpfold/cpu/threads.hpp>
#include <warpfold/fold/matrices.hpp>

namespace warpfold::detail {

/// Large blocks copy each item seldom. They shrink, and then lines are cut, until every thread has work.
struct product_blocks {
  static constexpr int most_lines = 256;
  int rows = most_lines, columns;
  int64_t piece_items;
  int64_t row_blocks = 0, column_blocks = 0, pieces = 0, tasks = 0;

  product_blocks(const product_layout& shape, int threads)
      :  // For a few rows the time goes in reading the columns, which is quickest a few at a time, from end to end.
        columns(shape.rows.lines <= 8 && shape.columns.item_stride == 1 ? 16 : most_lines),
        piece_items(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(shape.depth)))) {
    for (count(shape); threads > 1 && tasks < int64_t{4} * threads; count(shape)) {
      if (rows > 64 && rows >= columns) rows /= 2;
      else if (columns > 64) columns /= 2;
      else if (piece_items > 1024) piece_items /= 2;
      else break;
    }
    rows = static_cast<int>(lesser<int64_t>(rows, shape.rows.lines));
    columns = static_cast<int>(lesser<int64_t>(columns, shape.columns.lines));
  }

 private:
  void count(const product_layout& shape) {
    row_blocks = divide_up(shape.rows.lines, rows);
    column_blocks = divide_up(shape.columns.lines, columns);
    pieces = divide_up(shape.depth, piece_items);
    tasks = shape.batches * row_blocks * column_blocks * pieces;
  }
};

/// One thread's room.
template <class Item>
class product_worker {
 public:
  using number = promoted_t<Item>;
  using step = product_step<number>;

  product_worker(const product_layout& shape, const product_blocks& blocks)
      : shape_(shape),
        blocks_(blocks),
        // A cache line more than a power of two keeps the lines of a panel out of one another's cache sets.
        row_pitch_(padded(lesser<int64_t>(shape.depth, step::most_items)) + line_items),
        column_pitch_(round_up(blocks.columns, step::column_multiple) + line_items),
        level_pitch_(blocks.rows * column_pitch_) {
    const int64_t of_rows = round_up(blocks.rows * row_pitch_, line_items);
    const int64_t of_columns = row_pitch_ * column_pitch_;
    const auto levels = 1 + static_cast<int64_t>(std::bit_width(uint64_t(blocks.piece_items - 1) / step::most_items));
    room_.resize(line_items + of_rows + of_columns + (levels * level_pitch_));
    rows_ = room_.data() + ((0 - reinterpret_cast<std::uintptr_t>(room_.data())) % 64 / sizeof(number));
    columns_ = rows_ + of_rows;
    waiting_ = columns_ + of_columns;
  }

  /// `out` has room for the results of each piece in turn.
  template <class Out>
  void run(const Item* left, const Item* right, Out* out, int64_t task) {
    const int64_t row = task % blocks_.row_blocks * blocks_.rows;
    task /= blocks_.row_blocks;
    const int64_t column = task % blocks_.column_blocks * blocks_.columns;
    task /= blocks_.column_blocks;
    const int64_t batch = task / blocks_.pieces;
    const int64_t piece = task % blocks_.pieces;
    const operand_layout& rows = shape_.rows;
    const operand_layout& columns = shape_.columns;
    const auto row_count = static_cast<int>(lesser<int64_t>(blocks_.rows, rows.lines - row));
    const auto column_count = static_cast<int>(lesser<int64_t>(blocks_.columns, columns.lines - column));
    left += rows.batches(batch) + (row * rows.line_stride);
    right += columns.batches(batch) + (column * columns.line_stride);

    const int64_t end = lesser((piece + 1) * blocks_.piece_items, shape_.depth);
    for (int64_t first = piece * blocks_.piece_items, steps = 0; first < end; first += step::most_items, ++steps) {
      check_interruption();
      const auto count = static_cast<int>(lesser<int64_t>(end - first, step::most_items));
      const int items = padded(count);
      copy(left + (first * rows.item_stride), {row_count, rows.line_stride}, {count, rows.item_stride}, rows_,
           row_pitch_);
      copy(right + (first * columns.item_stride), {count, columns.item_stride}, {column_count, columns.line_stride},
           columns_, column_pitch_);
      for (int i = 0; i < row_count; ++i) std::fill_n(rows_ + (i * row_pitch_) + count, items - count, -number{0});
      for (int k = count; k < items; ++k) std::fill_n(columns_ + (k * column_pitch_), column_count, number{0});
      take_step(step{rows_, columns_, row_pitch_, column_pitch_, row_count, column_count, items, waiting_, level_pitch_,
                     steps, first + count == end});
    }

    for (int i = 0; i < row_count; ++i) {
      write(waiting_ + (i * column_pitch_), column_count,
            out + (piece * shape_.results()) + shape_.place_of(batch, row + i, column));
    }
  }

 private:
  static constexpr int line_items = 64 / sizeof(number);

  struct axis {
    int count;
    int64_t stride;
  };

  static int64_t round_up(int64_t count, int64_t multiple) { return divide_up(count, multiple) * multiple; }
  static int padded(int64_t count) {
    return static_cast<int>(count <= step::least_unrolled ? step::least_unrolled : round_up(count, step::unrolled));
  }

  /// Item (i, k) goes to `to[i * pitch + k]`.
  static void copy(const Item* from, axis outer, axis inner, number* to, int64_t pitch) {
    if (outer.stride == 1 && inner.stride != 1 && outer.count >= 4)
      return copy_transposed(from, outer, inner, to, pitch);
    for (int i = 0; i < outer.count; ++i, from += outer.stride, to += pitch) {
      if (inner.stride != 1 || inner.count < 16) {
        for (int k = 0; k < inner.count; ++k) to[k] = detail::convert<number>(from[k * inner.stride]);
      } else if constexpr (half<Item>) {
        widen_halves(from, inner.count, to);
      } else {
        prefetch_lines<16>(from, 4 * outer.stride);
        std::copy(from, from + inner.count, to);
      }
    }
  }

  static void copy_transposed(const Item* from, axis outer, axis inner, number* to, int64_t pitch) {
    constexpr int most = 16;
    int64_t starts[most];
    for (int first = 0; first < inner.count; first += most, from += most * inner.stride) {
      const int lines = lesser(most, inner.count - first);
      for (int k = 0; k < lines; ++k) starts[k] = k * (half<Item> ? outer.count : inner.stride);
      if constexpr (half<Item>) {
        float wide[most * product_blocks::most_lines];
        for (int k = 0; k < lines; ++k) widen_halves(from + (k * inner.stride), outer.count, wide + starts[k]);
        transpose<float>({wide, starts, lines, outer.count, to + first, pitch, 0});
      } else {
        transpose<number>({from, starts, lines, outer.count, to + first, pitch,
                           inner.count > most ? most * inner.stride : outer.count});
      }
    }
  }

  template <class Out>
  void write(const number* totals, int count, Out* to) const {
    const int64_t stride = shape_.columns.result_stride;
    if constexpr (same<Out, number>) {
      if (stride == 1) return static_cast<void>(std::copy(totals, totals + count, to));
    } else if constexpr (half<Out> && same<number, float>) {
      if (stride == 1) return narrow_floats(totals, count, to);
    }
    for (int j = 0; j < count; ++j) to[j * stride] = detail::convert<Out>(totals[j]);
  }

  const product_layout& shape_;
  const product_blocks& blocks_;
  int64_t row_pitch_, column_pitch_, level_pitch_;
  std::vector<number> room_;
  number *rows_, *columns_, *waiting_;
};

template <class Item, class Out>
void cpu_matmul(const cpu& where, const product_arrays<Item, Out>& arrays, const product_layout& shape) {
  using number = promoted_t<Item>;
  const int64_t results = shape.results();
  if (results == 0 || shape.depth == 0) return static_cast<void>(std::fill_n(arrays.out, results, convert<Out>(0.0F)));
  // Copying an item costs about as much as eight products.
  const int64_t cost = lesser<int64_t>(shape.batches * (shape.rows.lines + 8) * shape.columns.lines, 1 << 30);
  const int threads = thread_count(where, cost * lesser<int64_t>(shape.depth, 1 << 30), 1 << 20);
  const product_blocks blocks(shape, threads);
  const auto run = [&](auto* out) {
    const auto shares = static_cast<int>(lesser<int64_t>(threads, blocks.tasks));
    int64_t drawn = 0;
    const int64_t each = divide_up(blocks.tasks, int64_t{64} * shares);
    for_each_piece(shares, shares, [&](int64_t /*share*/) {
      product_worker<Item> worker(shape, blocks);
      for (int64_t first = 0; (first = __atomic_fetch_add(&drawn, each, __ATOMIC_RELAXED)) < blocks.tasks;) {
        for (int64_t task = first; task < lesser(first + each, blocks.tasks); ++task)
          worker.run(arrays.rows, arrays.columns, out, task);
      }
    });
  };
  if (blocks.pieces == 1) return run(arrays.out);

  std::vector<number> room(blocks.pieces * results);
  number* const totals = room.data();
  run(totals);
  for (int64_t apart = 1; apart < blocks.pieces; apart *= 2) {
    for (int64_t piece = 0; piece + apart < blocks.pieces; piece += 2 * apart) {
      number* const left = totals + (piece * results);
      for (int64_t i = 0; i < results; ++i) left[i] = add(left[i], left[(apart * results) + i]);
    }
  }
  for (int64_t i = 0; i < results; ++i) arrays.out[i] = convert<Out>(totals[i]);
}

}  // namespace warpfold::detail
