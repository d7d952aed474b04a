// Reads and writes the items of a call that goes by lines, as if its lines lay one after another.
#pragma once

#include <warpfold/cpu/rows/tasks.hpp>

#include "reader.hpp"
#include "writer.hpp"

namespace warpfold::detail::runtime {

/// Each thread needs its own.
class line_access {
 public:
  line_access(const bound_call& call, int capacity);

  /// `count` items from that row of the unit, which may run on into later lines.
  const item_batch& read(const row_unit& unit, int64_t row, int count) {
    return reader_.along({(unit.line * lines_.length) + unit.rows.begin + row}, 0, count);
  }

  /// The results of whole units, or of those `rows` of one.
  void write(std::span<const row_unit> units, item_range rows, const column_list& results);
  void flush();

 private:
  void write_rows(int64_t line, item_range rows, const column_list& results);

  const bound_call& call_;
  axis_lines lines_;
  reader reader_;
  writer writer_;
  column_list part_;

  // Where a line's results lie apart, those of a few neighbouring lines first go to a panel, so that each cache line of
  // the output is written once. The panel holds `kept_` results, from the start of `first_line_`.
  int64_t panel_lines_ = 0, pitch_ = 0;
  int64_t first_line_ = 0, kept_ = 0;
  buffer<> panel_;
  std::optional<writer> to_panel_;
};

/// The lengths of `units`, as the pieces of one batch. They are kept in `room`.
pieces as_pieces(std::span<const row_unit> units, std::vector<int>& room);

}  // namespace warpfold::detail::runtime
