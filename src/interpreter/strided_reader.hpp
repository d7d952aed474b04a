// Copies ranges of a line whose items are numbered over several axes of an array, such as a slice or a transpose.
#pragma once

#include <warpfold/views/index_map.hpp>

#include "columns.hpp"

namespace warpfold::detail::runtime {

/// Each thread needs its own strided reader.
class strided_reader {
 public:
  /// The line has `length` items of `bytes` each. Item i lies `map(i)` items from the line's origin.
  strided_reader(const index_map& map, int64_t length, int bytes);

  /// Whether this reader is faster than gathering through a list of every item's offset.
  [[nodiscard]] bool is_worth_using() const;

  /// Whether a range should go through `copy`. If not, its items are best read in place.
  [[nodiscard]] bool must_copy(int64_t first, int count) const {
    return panel_rows_ > 0 || !map_.is_straight(first, count);
  }
  void copy(const char* origin, int64_t first, int count, char* to);

 private:
  void fill_panel(const char* origin, int64_t first_row);

  index_map map_;
  int bytes_;
  // A row is all items that share an index on the outermost axis. Where neighbouring rows share cache lines, as in a
  // transpose, several rows at a time are copied into a buffer, the panel.
  int64_t row_items_ = 1, rows_ = 0, panel_rows_ = 0, pitch_ = 0;
  buffer<> panel_;
  const char* panel_origin_ = nullptr;
  int64_t panel_first_ = 0;
};

}  // namespace warpfold::detail::runtime
