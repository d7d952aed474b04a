// One step of a block of matrix products, in vectors. Each lane holds a column, and so a tree of its own.
#pragma once

#include <warpfold/cpu/leaves/lanes.hpp>

namespace warpfold::detail {

/// The next items of some rows and columns, copied side by side and padded, and the subtrees that wait for them.
template <floating T>
struct product_step {
  static constexpr int most_items = 256, unrolled = 32, least_unrolled = 8;
  static constexpr int column_multiple = 128 / sizeof(T);

  const T* rows;     // Item k of row i is `rows[i * row_pitch + k]`.
  const T* columns;  // Item k of column j is `columns[k * column_pitch + j]`.
  int64_t row_pitch, column_pitch;
  int row_count, column_count;
  int items;  // `least_unrolled`, or a multiple of `unrolled`.

  /// As in `waiting_subtrees`, with the totals of a level laid out as the columns are. The last step leaves the whole
  /// trees in level 0.
  T* waiting;
  int64_t level_pitch;
  int64_t number;
  bool is_last;
};

/// The totals of a few rows by two vectors of columns. It stays in registers only if every index is a constant from
/// the start, and it is never copied whole.
template <floating T, int Bytes, int... Each>
struct product_panel {
  using vector = lanes<T, Bytes>;
  static constexpr int rows = sizeof...(Each) / 2, columns = 2 * vector::count;
  vector at[sizeof...(Each)];

  WARPFOLD_IN_LANES void join_left(const T* left, int64_t pitch) {
    ((at[Each] = vector::load(left + place_of(Each, pitch)) + at[Each]), ...);
  }

  WARPFOLD_IN_LANES void store(T* to, int64_t pitch) const { (at[Each].store(to + place_of(Each, pitch)), ...); }

  /// Becomes the subtrees of the next `Length` items, and moves `column` on past them.
  template <int Length>
  WARPFOLD_IN_LANES void take(const T* row, int64_t row_pitch, const T*& column, int64_t pitch) {
    if constexpr (Length == 1) {
      ((at[Each] = product(vector(row[Each / 2 * row_pitch]), vector::load(column + place_of(Each, 0)))), ...);
      column += pitch;
    } else {
      take<Length / 2>(row, row_pitch, column, pitch);
      product_panel right;
      right.template take<Length / 2>(row + (Length / 2), row_pitch, column, pitch);
      ((at[Each] = at[Each] + right.at[Each]), ...);
      // Otherwise g++ takes all the products first, and has no registers for them.
      (lane_steps<Bytes>::hold(at[Each]), ...);
    }
  }

  WARPFOLD_IN_LANES static int64_t place_of(int i, int64_t pitch) {
    return (i / 2 * pitch) + (int64_t{i % 2} * vector::count);
  }
};

struct product_stepper {
  template <int Bytes, floating T>
  WARPFOLD_IN_LANES static void run(vector_width<Bytes> /*width*/, const product_step<T>& given) {
    using panel =
        choose_t<Bytes == 64, product_panel<T, Bytes, 0, 1, 2, 3, 4, 5, 6, 7>, product_panel<T, Bytes, 0, 1, 2, 3>>;
    const product_step<T> job = given;  // The compiler knows that no write changes a local copy.
    const int paired = job.row_count - (job.row_count % panel::rows);
    for (int column = 0; column < job.column_count; column += panel::columns) {
      for (int row = 0; row < paired; row += panel::rows) step<panel>(job, row, column);
      for (int row = paired; row < job.row_count; ++row) step<product_panel<T, Bytes, 0, 1>>(job, row, column);
    }
  }

 private:
  template <class Panel, class T>
  WARPFOLD_IN_LANES static void step(const product_step<T>& job, int row, int column) {
    using shape = product_step<T>;
    const T* const items = job.rows + (row * job.row_pitch);
    const T* next = job.columns + column;
    Panel totals;
    if (job.items == shape::least_unrolled) {
      totals.template take<shape::least_unrolled>(items, job.row_pitch, next, job.column_pitch);
    } else {
      alignas(64) T near[3][Panel::rows * Panel::columns];
      static_assert(shape::unrolled << 3 == shape::most_items);
      for (int number = 0;; ++number) {
        totals.template take<shape::unrolled>(items + (number * shape::unrolled), job.row_pitch, next,
                                              job.column_pitch);
        const bool is_last = (number + 1) * shape::unrolled == job.items;
        const int level =
            join(number, is_last, [&](int own) WARPFOLD_INLINED { totals.join_left(near[own], Panel::columns); });
        if (is_last) break;
        totals.store(near[level], Panel::columns);
      }
    }
    T* const far = job.waiting + (row * job.column_pitch) + column;
    const int level = join(job.number, job.is_last, [&](int own) WARPFOLD_INLINED {
      totals.join_left(far + (own * job.level_pitch), job.column_pitch);
    });
    totals.store(far + (job.is_last ? 0 : level * job.level_pitch), job.column_pitch);
  }

  /// Calls `with(level)` for each waiting subtree that subtree `number` joins, and gives the level where it then waits.
  template <class With>
  WARPFOLD_IN_LANES static int join(int64_t number, bool is_last, const With& with) {
    int level = 0;
    for (; is_last ? number != 0 : (number & 1) != 0; number >>= 1, ++level) {
      if ((number & 1) != 0) with(level);
    }
    return level;
  }
};

template <floating T>
void take_step(const product_step<T>& job) {
  lane_kernel<product_stepper, const product_step<T>&>::widest()(job);
}

}  // namespace warpfold::detail
