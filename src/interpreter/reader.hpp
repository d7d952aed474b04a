// Reads batches of a view's items. Evenly spaced items of an array are read in place, with no copy.
#pragma once

#include "batch_lanes.hpp"
#include "interpreter.hpp"
#include "plan/call.hpp"

namespace warpfold::detail::runtime {

/// Each thread needs its own reader.
class reader {
 public:
  reader(const bound_call& call, const bound_view& view, const numbering& order, int capacity);

  /// The `count` items of `line` at `rows`. They are valid until the next read.
  const item_batch& along(places rows, int64_t line, int count) {
    return read(positions_ == nullptr ? rows : places{.list = positions_ + rows.first}, line, false, count);
  }
  /// The items of `row` in `count` lines from `first`.
  const item_batch& across(int64_t row, int64_t first, int count) {
    return read({first}, positions_ == nullptr ? row : positions_[row], true, count);
  }

  /// Whether lines are contiguous scalars, of which any number can be read at once.
  [[nodiscard]] bool is_direct() const;
  [[nodiscard]] const index_map& items() const { return items_; }
  [[nodiscard]] const index_map& lines() const { return lines_; }
  /// The view's memory. Requires a plain array, read in its own order.
  [[nodiscard]] memory_table table() const {
    const int bytes = view_->tree->element.bytes;
    return {view_->lowest + (origin_ * bytes), items_, lines_, view_->lowest + (view_->reach * bytes)};
  }

 private:
  const item_batch& read(places varying, int64_t fixed, bool across, int count);
  places offsets_of(places varying, int64_t fixed, bool across, int count);
  void read_terminal(places offsets, int count);
  void read_gather(places offsets, int count);
  /// Turns each true bool into 1, because other languages treat any nonzero byte as true.
  void settle_bools(int count);
  void keep_only(const uint8_t* present, int count);

  const bound_view* view_;
  const int64_t* positions_;  // If not null, maps row numbers to items; `along` then requires consecutive rows.
  int capacity_;
  int64_t origin_ = 0;
  index_map items_, lines_;
  std::optional<strided_reader<int>> strided_;
  std::vector<reader> parts_;
  std::optional<interpreter> function_;  // A transform, or the conversion of a mask to bool or of indices to int64.
  buffer<int64_t> offsets_, indices_, rows_;
  buffer<> storage_;
  std::vector<buffer<>> bools_;  // For each of an array's bool fields.
  buffer<uint8_t> present_;
  item_batch batch_;
};

}  // namespace warpfold::detail::runtime
