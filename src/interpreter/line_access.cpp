#include "line_access.hpp"

namespace warpfold::detail::runtime {
namespace {

numbering line_after_line(const numbering& order) {
  if (!order.is_table()) return {};
  dimensions all = order.across;
  all.push_back(order.along[0]);
  return {numbering::form::table, all, {}};
}

}  // namespace

line_access::line_access(const bound_call& call, int capacity)
    : call_(call),
      lines_(call.along_axis),
      reader_(call, call.input, line_after_line(call.order), capacity),
      writer_(call.code, call.arguments, 0, call.code.end_result, call.code.item_results(), capacity) {
  const plan& code = call.code;
  if (lines_.later.value() == 1 || code.end_result != 1 || code.outputs[0].is_struct || lines_.length > 1 << 16) return;
  const int bytes = code.outputs[0].bytes;
  panel_lines_ = 64 / bytes;
  pitch_ = lines_.length + panel_lines_;  // A power of two would put all the lines in the same sets of the cache.
  panel_ = buffer<>(panel_lines_ * pitch_ * bytes);
  const wf_output output{panel_.get(), 0};
  to_panel_.emplace(code, wf_arguments{.outputs = &output}, 0, 1, code.item_results(), capacity);
}

void line_access::write(std::span<const row_unit> units, item_range rows, const column_list& results) {
  if (lines_.later.value() == 1)
    return writer_.write(results, {lines_.origin_of(units[0].line) + units[0].rows.begin + rows.begin},
                         static_cast<int>(rows.length));
  part_ = results;
  for (const row_unit& unit : units) {
    const int64_t count = lesser(rows.length, unit.rows.length);
    write_rows(unit.line, {unit.rows.begin + rows.begin, count}, part_);
    for (column& each : part_) each = each.from(count);
  }
}

void line_access::write_rows(int64_t line, item_range rows, const column_list& results) {
  const bool follows = ((line - first_line_) * lines_.length) + rows.begin == kept_ &&
                       line - first_line_ < panel_lines_ && line / lines_.later == first_line_ / lines_.later;
  if (!follows) {
    flush();
    first_line_ = line;
  }
  const auto count = static_cast<int>(rows.length);
  if (to_panel_ && (follows || rows.begin == 0)) {
    to_panel_->write(results, {((line - first_line_) * pitch_) + rows.begin}, count);
    kept_ += count;
  } else {
    writer_.write(results, {lines_.origin_of(line) + (rows.begin * lines_.later.value()), lines_.later.value()}, count);
  }
}

void line_access::flush() {
  if (kept_ == 0) return;
  with_size(call_.code.outputs[0].bytes, [&](auto size) {
    const int64_t bytes = size;
    const int64_t whole_lines = kept_ / lines_.length;
    const int64_t more_rows = kept_ % lines_.length;
    const int64_t pitch = pitch_ * bytes;
    const char* from = panel_.get();
    char* to = static_cast<char*>(call_.arguments.outputs[0].data) + (lines_.origin_of(first_line_) * bytes);
    for (int64_t row = 0; row < lines_.length; ++row, from += bytes, to += lines_.later.value() * bytes) {
      for (int64_t line = 0; line < whole_lines + (row < more_rows ? 1 : 0); ++line)
        memcpy(to + (line * bytes), from + (line * pitch), size);
    }
  });
  kept_ = 0;
}

pieces as_pieces(std::span<const row_unit> units, std::vector<int>& room) {
  room.clear();
  int items = 0;
  for (const row_unit& unit : units) items += room.emplace_back(static_cast<int>(unit.rows.length));
  return {room, items};
}

}  // namespace warpfold::detail::runtime
