// The lanes of the templates, for a fold whose type is known only at run time.
#pragma once

#include <warpfold/cpu/leaves/lane_fold.hpp>
#include <warpfold/fold/windows.hpp>

#include "columns.hpp"

namespace warpfold::detail::runtime {

/// A `lane_table` of either float type.
struct memory_table {
  const char* origin;
  const index_map &items, &lines;
  const char* end;
};

/// Contiguous items of the lanes' type.
struct number_batch {
  const char* numbers;
  const uint8_t* present;  // Null if the items need no marks.
};

/// For use by one thread.
class batch_lanes {
 public:
  batch_lanes() = default;
  virtual ~batch_lanes() = default;
  batch_lanes(const batch_lanes&) = delete;
  batch_lanes& operator=(const batch_lanes&) = delete;

  /// As `lane_folder::fold`.
  virtual void fold(const memory_table& table, item_range lines, item_range rows, int64_t index, state_array out) = 0;
  /// Gives each piece's state.
  virtual void fold_pieces(number_batch items, const pieces& cut, state_array out) = 0;

  /// Keeps a copy of row `row` of `rows`, for `fold_kept`.
  virtual void keep_row(number_batch items, int lines, int row, int rows) = 0;
  virtual void fold_kept(int lines, int rows, int64_t index, state_array out) = 0;

  /// Keeps a copy of `count` of a line's `rows` items, from number `first`, for `roll_kept`.
  virtual void keep_items(number_batch items, int count, int first, int rows) = 0;
  /// Gives the state of each whole window of the kept items.
  virtual void roll_kept(int results, const line_windows& windows, state_array out) = 0;
};

template <floating T>
std::unique_ptr<batch_lanes> make_lanes(const lane_fold<T>& steps);

}  // namespace warpfold::detail::runtime
