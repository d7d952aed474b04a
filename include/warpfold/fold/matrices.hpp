// Matrix products, as both back ends see them. Each result is `dot` of a line of each operand.
//
// A line is padded to a whole step with products of -0, which change no sum. So the rows are padded with -0, and the
// columns with +0.
#pragma once

#include <warpfold/core/numbers.hpp>
#include <warpfold/views/index_map.hpp>

namespace warpfold::detail {

/// One operand: the rows of the left matrices, or the columns of the right ones.
struct operand_layout {
  int64_t lines = 0;
  int64_t line_stride = 0, item_stride = 0;
  int64_t result_stride = 0;  // Between the results of neighbouring lines.
  index_map batches;
};

struct product_layout {
  /// Up to this many lines make an operand thin. A thin operand gives the `rows`, unless the other is thinner.
  static constexpr int thin_lines = 32;

  operand_layout rows, columns;
  int64_t batches = 0;
  int64_t depth = 0;        // The items of a line.
  bool is_swapped = false;  // Whether the right operand gives the `rows`.

  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t results() const { return batches * rows.lines * columns.lines; }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t place_of(int64_t batch, int64_t row, int64_t column) const {
    return (batch * rows.lines * columns.lines) + (row * rows.result_stride) + (column * columns.result_stride);
  }
};

/// The addresses of the items whose indices are all 0.
template <class Item, class Out>
struct product_arrays {
  const Item* rows;
  const Item* columns;
  Out* out;
};

/// The tree over a line, from subtrees of one size that come in order. It takes up to `1 << Levels` of them.
template <class Total, int Levels>
class waiting_subtrees {
 public:
  /// Takes any subtree but the last. `number` counts those before it.
  WARPFOLD_HOST_DEVICE void push(int number, Total total) {
    int level = 0;
    WARPFOLD_UNROLL_BY(1)
    for (; (number & 1) != 0; number >>= 1) total = waiting_[level++] + total;
    waiting_[level] = total;
  }

  /// Takes the last, and gives the whole tree.
  [[nodiscard]] WARPFOLD_HOST_DEVICE Total finish(int number, Total total) const {
    WARPFOLD_UNROLL_BY(1)
    for (int level = 0; number != 0; number >>= 1, ++level) {
      if ((number & 1) != 0) total = waiting_[level] + total;
    }
    return total;
  }

 private:
  Total waiting_[Levels];  // If bit k of the next number is set, entry k holds the total of 2^k subtrees.
};

}  // namespace warpfold::detail
