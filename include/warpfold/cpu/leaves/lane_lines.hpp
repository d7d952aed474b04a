// Folds many lines of an array at once, a line in each lane. Adjacent lines are read in place. Others are first copied
// side by side into a buffer that stays in the first-level cache.
#pragma once

#include <warpfold/cpu/leaves/lane_fold.hpp>
#include <warpfold/cpu/leaves/strided_reader.hpp>
#include <warpfold/fold/segments.hpp>

namespace warpfold::detail {

inline constexpr int most_lane_lines = 1 << log_cpu_column_tile;

/// Item i of line l is `origin[items(i) + lines(l)]`. All memory from an item up to `end` may be read.
template <floating T>
struct lane_table {
  const T* origin;
  const index_map &items, &lines;
  const T* end;
};

/// The item of a range's line l and row r has the index `first + l * per_line + r * per_row`.
struct lane_indices {
  int64_t first, per_line = 0, per_row = 1;
};

template <floating T>
class lines_in_lanes {
 public:
  static constexpr int buffer_items = 16384 / sizeof(T);
  static constexpr int deepest = 256;  // The most rows in the buffer.

  explicit lines_in_lanes(const lane_fold<T>& steps) : steps_(steps) {}  // NOLINT(*-member-init)

  /// Gives each line's state. Takes from 1 to `most_lane_lines` lines, and from 1 to `most_lane_rows` rows.
  void fold(const lane_table<T>& table, item_range lines, item_range rows, lane_indices index, state_array out) {
    const auto run_of = [](const index_map& map, int64_t most) {
      return map.inner_axes == 0 ? most : lesser(most, map.inner[0].extent.value());
    };
    const int64_t adjacent = table.lines.last_stride() == 1 ? run_of(table.lines, lines.length) : 1;
    const int64_t straight = run_of(table.items, rows.length);
    const bool in_place = (adjacent == lines.length && straight == rows.length && (adjacent > 1 || straight <= 16)) ||
                          (adjacent > 1 && adjacent * straight >= 128 && 4 * adjacent > steps_.lanes);
    const bool is_across = table.items.last_stride() != 1 || straight < 3;
    const bool condenses = !is_across && (steps_.any_order || has_whole_spans(table.items, rows, 8));
    for (int64_t done = 0, count = 0; done < lines.length; done += count) {
      const int64_t first = lines.begin + done;
      const int span = condenses && !in_place && all_fit_ ? steps_.span : 0;
      const int64_t depth = span == 0 ? lesser<int64_t>(rows.length, is_across && lines.length > 64 ? 16 : deepest)
                                      : divide_up(rows.length, lesser<int64_t>(span, straight));
      count = in_place
                  ? straight_from(table.lines, first, lines.length - done)
                  : lesser(greater<int64_t>(buffer_items / depth & -steps_.lanes, steps_.lanes), lines.length - done);
      const int fields = span == 0 ? steps_.fields : 1;
      const lane_stack<T> stack = stack_for(static_cast<int>(count), static_cast<int>(rows.length), fields);
      int64_t pushed = rows.length;
      if (in_place) push_in_place(stack, table, table.lines(first), static_cast<int>(count), rows);
      else if (span == 0) push_copies(stack, table, {first, count}, rows, is_across);
      else pushed = push_condensed(stack, table, {first, count}, rows);
      if (span != 0 && !all_fit_) {
        count = 0;
        continue;
      }
      const int64_t top = 63 - __builtin_clzll(pushed);
      steps_.unpack({stack.cells + (top * fields * stack.pitch), stack.pitch, static_cast<int>(count),
                     static_cast<int>(rows.length), index.first + (done * index.per_line), index.per_line,
                     index.per_row, span != 0},
                    out.from(done));
    }
  }

 private:
  static constexpr int64_t fetched_ahead = 4096 / sizeof(T);

  /// Whether each run of `rows` but the last holds a multiple of `span` items.
  static bool has_whole_spans(const index_map& items, item_range rows, int span) {
    return items.is_straight(rows.begin, rows.length) || (rows.begin | items.inner[0].extent.value()) % span == 0;
  }

  lane_stack<T> stack_for(int lines, int rows, int fields) {
    const int width = (lines + steps_.lanes - 1) & -steps_.lanes;
    const int pitch = width < 256 ? width : width + 16;  // So that fields and levels fall in different cache sets.
    const int64_t cells = int64_t{32 - __builtin_clz(rows)} * fields * pitch;
    if (cells <= buffer_items) return {small_stack_, width, pitch, steps_.last_present};
    if (cells > large_cells_) large_stack_ = uninitialised<T>((large_cells_ = cells) + 16);
    const auto excess = reinterpret_cast<std::uintptr_t>(large_stack_.get()) % 64;
    return {large_stack_.get() + ((64 - excess) / sizeof(T)), width, pitch, steps_.last_present};
  }

  /// The stack's width may exceed the number of lines. A row is copied if that would take a read past the array's end.
  void push_in_place(const lane_stack<T>& stack, const lane_table<T>& table, int64_t start, int lines,
                     item_range rows) {
    const int64_t step = table.items.last_stride();
    const int64_t ahead = step > 0 && step <= 512 && step < 2 * lines ? greater<int64_t>(8 * step, fetched_ahead) : 0;
    for_each_run(table.items, rows.begin, rows.length, [&](int64_t done, int64_t offset, int64_t left) {
      for (const T* first = table.origin + start + offset;; first += step) {
        const int64_t room = (table.end - first) - stack.width;
        const int64_t count = step == 0 ? left : room < 0 ? 1 : room >= (left - 1) * step ? left : (room / step) + 1;
        if (room < 0) {
          memset(buffer_ + stack.width - steps_.lanes, 0, steps_.lanes * sizeof(T));
          memcpy(buffer_, first, lines * sizeof(T));
        }
        steps_.push(stack, {room < 0 ? buffer_ : first, step, static_cast<int>(done), static_cast<int>(count), ahead},
                    done + count == rows.length);
        if (count == left) return;
        left -= count;
        done += count;
        first += (count - 1) * step;
      }
    });
  }

  /// Lanes that have no line of their own repeat the last.
  void list_starts(const index_map& map, item_range lines, int width) {
    list_offsets(map, lines.begin, lines.length, 0, starts_);
    for (int64_t line = lines.length; line < width; ++line) starts_[line] = starts_[line - 1];
  }

  /// Returns the number of rows that it pushed.
  int push_condensed(const lane_stack<T>& stack, const lane_table<T>& table, item_range lines, item_range rows) {
    const int width = stack.width;
    list_starts(table.lines, lines, width);
    const auto depth = static_cast<int>(buffer_items / width);
    // An array too large for the caches arrives faster if several of its long lines are read at once.
    using long_sums = long_sum_condenser<false>;
    const bool is_cached = table.end - table.origin < (32 << 20) / static_cast<int>(sizeof(T));
    const bool is_long = steps_.condense_long != nullptr && rows.length * sizeof(T) > 1024 &&
                         (is_cached || rows.length * sizeof(T) < 4096) &&
                         has_whole_spans(table.items, rows, long_sums::span);
    const int64_t spacing = table.lines.last_stride();
    const bool is_compact = spacing > 0 && spacing < 2 * rows.length && rows.length <= 256;
    const int64_t ahead = is_long || is_compact || steps_.any_order ? fetched_ahead : 0;
    const int log_span = __builtin_ctz(is_long ? long_sums::span : steps_.span);
    int pushed = 0;
    int held = 0;
    const auto push = [&](bool are_last) {
      steps_.push_condensed(stack, {buffer_, width, pushed, held}, are_last);
      pushed += std::exchange(held, 0);
    };
    for_each_run(table.items, rows.begin, rows.length, [&](int64_t /*done*/, int64_t offset, int64_t left) {
      for (int count = 0; left > 0; left -= count, offset += count) {
        if (held == depth) push(false);
        count = static_cast<int>(lesser(left, int64_t{depth - held} << log_span));
        if (is_long) count = lesser(count, long_sums::most_items);
        (is_long ? steps_.condense_long : steps_.condense)(
            {table.origin + offset, starts_, width, count, buffer_ + (held * width), width, ahead}, table.end,
            all_fit_);
        held += ((count - 1) >> log_span) + 1;
      }
    });
    push(true);
    return pushed;
  }

  void push_copies(const lane_stack<T>& stack, const lane_table<T>& table, item_range lines, item_range rows,
                   bool is_across) {
    const int width = stack.width;
    list_starts(table.lines, lines, width);
    const int64_t depth = rows.length * width <= buffer_items ? deepest : floor_power_of_two(buffer_items / width);
    const int64_t next_lines = table.lines(lines.begin + lines.length) - starts_[0];
    for (int64_t done = 0, count = 0; done < rows.length; done += count) {
      const int64_t first = rows.begin + done;
      count = lesser(lesser<int64_t>(depth, deepest), rows.length - done);
      const bool is_last = done + count == rows.length;
      if (is_across) {
        gather(table, first, static_cast<int>(count), width);
      } else {
        const int64_t next = is_last ? next_lines + table.items(rows.begin) : table.items(first + count);
        const int64_t ahead = next - table.items(first);
        for_each_run(table.items, first, count, [&](int64_t row, int64_t offset, int64_t run) {
          detail::transpose<T>(
              {table.origin + offset, starts_, width, static_cast<int>(run), buffer_ + (row * width), width, ahead});
        });
      }
      steps_.push(stack, {buffer_, width, static_cast<int>(done), static_cast<int>(count)}, is_last);
    }
  }

  void gather(const lane_table<T>& table, int64_t first, int count, int width) {
    int64_t offsets[deepest];
    list_offsets(table.items, first, count, 0, offsets);
    for (int row = 0; row < count; ++row) {
      const T* const from = table.origin + offsets[row];
      T* const to = buffer_ + (row * width);
      for (int line = 0; line < width; line += 2) {
        to[line] = from[starts_[line]];
        to[line + 1] = from[starts_[line + 1]];
      }
    }
  }

  const lane_fold<T>& steps_;
  bool all_fit_ = true;  // Once condensing has failed, it is not tried again.
  counted_ptr<T> large_stack_;
  int64_t large_cells_ = 0;
  int64_t starts_[most_lane_lines];
  alignas(64) T buffer_[buffer_items];
  alignas(64) T small_stack_[buffer_items];
};

}  // namespace warpfold::detail
