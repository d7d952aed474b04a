// How a kernel of matrix products finds its part of the work, and writes its totals.
#pragma once

#include <warpfold/gpu/matmul/arguments.hpp>
#include <warpfold/gpu/matmul/lines.hpp>

namespace warpfold::detail {

/// One piece of the lines of one tile.
template <class Item, class Out>
class product_task {
 public:
  using number = promoted_t<Item>;

  WARPFOLD_DEVICE product_task(const product_arrays<Item, Out>& arrays, const product_plan& plan, int64_t task)
      : arrays_(arrays), plan_(plan) {
    // Tasks that run together go through the operand that has fewer tiles, which then stays in the cache.
    const bool rows_first = plan.row_tiles.value() < plan.column_tiles.value() && plan.piece_items > 64;
    const divisor inner = rows_first ? plan.row_tiles : plan.column_tiles;
    const divisor outer = rows_first ? plan.column_tiles : plan.row_tiles;
    row_tile = rows_first ? task % inner : task / inner % outer;
    column_tile = rows_first ? task / inner % outer : task % inner;
    batch_ = task / inner / outer / plan.pieces;
    piece_ = task / inner / outer % plan.pieces;
    items = static_cast<int>(lesser(plan.piece_items, plan.shape.depth - (piece_ * plan.piece_items)));
  }

  /// The piece's items, of the lines from that one on.
  [[nodiscard]] WARPFOLD_DEVICE line_reader<Item> rows_from(int64_t row) const {
    return lines_from(arrays_.rows, plan_.shape.rows, row, bits_t<Item>{1} << ((8 * sizeof(Item)) - 1));
  }
  [[nodiscard]] WARPFOLD_DEVICE line_reader<Item> columns_from(int64_t column) const {
    return lines_from(arrays_.columns, plan_.shape.columns, column, 0);
  }

  /// Writes `total(i, j)` as that of row `row + i * RowStep` and column `column + j * ColumnStep`, if there is such.
  template <int Rows = 1, int Columns = 1, int RowStep = 1, int ColumnStep = 1, class Total>
  WARPFOLD_DEVICE void write(int64_t row, int64_t column, const Total& total) const {
    const product_layout& shape = plan_.shape;
    const auto write_to = [&]<class To>(To* first) {
      WARPFOLD_UNROLL
      for (int i = 0; i < Rows; ++i) {
        To* const to = first + shape.place_of(batch_, row + (i * RowStep), column);
        WARPFOLD_UNROLL
        for (int j = 0; j < Columns; ++j) {
          if (row + (i * RowStep) < shape.rows.lines && column + (j * ColumnStep) < shape.columns.lines)
            to[j * ColumnStep * shape.columns.result_stride] = detail::convert<To>(total(i, j));
        }
      }
    };
    if (plan_.pieces.value() == 1) write_to(arrays_.out);
    else write_to(plan_.scratch.template array<number>() + (piece_ * shape.results()));
  }

  int64_t row_tile, column_tile;
  int items;  // Of each line, in this piece.

 private:
  [[nodiscard]] WARPFOLD_DEVICE line_reader<Item> lines_from(const Item* array, const operand_layout& places,
                                                             int64_t line, bits_t<Item> padding) const {
    return {array + places.batches(batch_) + (line * places.line_stride) +
                (piece_ * plan_.piece_items * places.item_stride),
            places, static_cast<int>(lesser<int64_t>(places.lines - line, 1 << 20)), items, padding};
  }

  const product_arrays<Item, Out>& arrays_;
  const product_plan& plan_;
  int64_t batch_, piece_;
};

}  // namespace warpfold::detail
