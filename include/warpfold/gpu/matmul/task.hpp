// What all kernels of matrix products share: finding their part of the work, reading lines and writing totals.
#pragma once

#include <warpfold/fold/tree.hpp>
#include <warpfold/gpu/matmul/arguments.hpp>
#include <warpfold/gpu/warp/shuffle.hpp>

namespace warpfold::detail {

/// Numbers that are added side by side.
template <class Number, int Count>
struct alignas(lesser<size_t>(Count * sizeof(Number), 16)) several {
  Number at[Count];

  WARPFOLD_HOST_DEVICE friend several operator+(const several& left, several right) {
    WARPFOLD_UNROLL
    for (int i = 0; i < Count; ++i) right.at[i] = add(left.at[i], right.at[i]);
    return right;
  }
};

struct adding {
  template <class Total>
  [[nodiscard]] WARPFOLD_HOST_DEVICE Total combine(const Total& left, const Total& right) const {
    if constexpr (floating<Total>) return add(left, right);
    else return left + right;
  }
};

/// `dot` of two runs that came from `Item`s.
template <class Item, class Number, int Count>
WARPFOLD_DEVICE Number dot_of_runs(const several<Number, Count>& x, const several<Number, Count>& y) {
  const auto pair = [&](int number) {
    const int k = 2 * number;
    const Number second = rounded_product(x.at[k + 1], y.at[k + 1]);
    // A product of two float16 is exact in float, so fusing it changes no bit.
    if constexpr (same<Item, float16>) return multiply_add(x.at[k], y.at[k], second);
    else return add(rounded_product(x.at[k], y.at[k]), second);
  };
  return detail::tree<Count / 2>(pair, adding{});
}

/// Reads one matrix of an operand, as numbers.
template <class Item>
class line_reader {
 public:
  using number = promoted_t<Item>;

  /// Every item from `end` on, and every item of a line past the last, reads as `padding`.
  WARPFOLD_DEVICE line_reader(const Item* array, const operand_layout& places, int64_t batch, int64_t end,
                              number padding)
      : first_(array + places.batches(batch)), places_(places), end_(end), padding_(padding) {}

  /// Whether neighbouring lines are neighbours in memory.
  [[nodiscard]] WARPFOLD_DEVICE bool lies_across() const {
    return places_.line_stride == 1 && places_.item_stride != 1;
  }

  /// Requires that `line` is a multiple of `Lines`, and `item` of `Items`.
  template <int Lines, int Items>
  WARPFOLD_DEVICE void read(int64_t line, int64_t item, several<number, Items> (&to)[Lines]) const {
    const Item* const from = first_ + (line * places_.line_stride) + (item * places_.item_stride);
    const bool is_whole = line + Lines <= places_.lines && item + Items <= end_;
    if (is_whole && places_.item_stride == 1 && is_aligned<Items>(places_.line_stride)) {
      WARPFOLD_UNROLL
      for (int i = 0; i < Lines; ++i) to[i] = read_run<Items>(from + (i * places_.line_stride));
      return;
    }
    if constexpr (Lines > 1) {
      if (is_whole && places_.line_stride == 1 && is_aligned<Lines>(places_.item_stride)) {
        WARPFOLD_UNROLL
        for (int k = 0; k < Items; ++k) {
          const auto run = read_run<Lines>(from + (k * places_.item_stride));
          WARPFOLD_UNROLL
          for (int i = 0; i < Lines; ++i) to[i].at[k] = run.at[i];
        }
        return;
      }
    }
    const auto lines = static_cast<int>(lesser<int64_t>(places_.lines - line, Lines));
    const auto items = static_cast<int>(greater<int64_t>(lesser<int64_t>(end_ - item, Items), 0));
    WARPFOLD_UNROLL
    for (int i = 0; i < Lines; ++i) {
      // Otherwise all these offsets would be computed ahead of the caller's loop, and take its registers.
      const auto* next = simt::global_pointer<const Item>(
          simt::opaque(reinterpret_cast<uint64_t>(from + (i * places_.line_stride))));
      WARPFOLD_UNROLL
      for (int k = 0; k < Items; ++k, next += places_.item_stride)
        to[i].at[k] = i < lines && k < items ? detail::convert<number>(*next) : padding_;
    }
  }

 private:
  template <int Count>
  static constexpr int words_at_once = lesser<int>(Count * sizeof(Item) / 4, 4);

  template <int Count>
  [[nodiscard]] WARPFOLD_DEVICE bool is_aligned(int64_t stride) const {
    const auto low_bits = static_cast<uint32_t>(reinterpret_cast<uint64_t>(first_) | (stride * sizeof(Item)));
    return low_bits % (4 * words_at_once<Count>) == 0;
  }

  template <int Count>
  WARPFOLD_DEVICE static several<number, Count> read_run(const Item* from) {
    uint32_t words[Count * sizeof(Item) / 4];
    WARPFOLD_UNROLL
    for (size_t word = 0; word < sizeof(words) / 4; word += words_at_once<Count>)
      simt::load_words<words_at_once<Count>>(words + word, reinterpret_cast<const uint32_t*>(from) + word);
    several<number, Count> run;
    if constexpr (half<Item>) {
      WARPFOLD_UNROLL
      for (int k = 0; k < Count; ++k) {
        const uint32_t both = words[k / 2];
        if constexpr (same<Item, bfloat16>) run.at[k] = bit_cast<float>(k % 2 == 0 ? both << 16 : both & 0xffff0000U);
        else run.at[k] = bit_cast<Item>(static_cast<uint16_t>(both >> (k % 2 * 16)));
      }
    } else {
      memcpy(run.at, words, sizeof(words));
    }
    return run;
  }

  const Item* first_;
  const operand_layout& places_;
  int64_t end_;
  number padding_;
};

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
    begin = piece_ * plan.piece_items;
    end = lesser(begin + plan.piece_items, plan.shape.depth);
  }

  [[nodiscard]] WARPFOLD_DEVICE line_reader<Item> rows() const {
    return {arrays_.rows, plan_.shape.rows, batch_, end, -number{0}};
  }
  [[nodiscard]] WARPFOLD_DEVICE line_reader<Item> columns() const {
    return {arrays_.columns, plan_.shape.columns, batch_, end, number{0}};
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
  int64_t begin, end;  // The piece's items.

 private:
  const product_arrays<Item, Out>& arrays_;
  const product_plan& plan_;
  int64_t batch_, piece_;
};

}  // namespace warpfold::detail
