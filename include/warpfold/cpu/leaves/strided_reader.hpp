// Copies ranges of a line whose items are numbered over several axes of an array, such as a slice or a transpose.
#pragma once

#include <warpfold/cpu/leaves/transpose.hpp>
#include <warpfold/host/counted_ptr.hpp>
#include <warpfold/views/index_map.hpp>

namespace warpfold::detail {

template <int Bytes>
using fixed_size = std::integral_constant<int, Bytes>;

/// Calls `use(size)`. Common sizes are passed as compile-time constants, so that a copy of that size is a single move.
template <class Use>
void with_size(int bytes, const Use& use) {
  switch (bytes) {
    case 1: return use(fixed_size<1>{});
    case 2: return use(fixed_size<2>{});
    case 4: return use(fixed_size<4>{});
    case 8: return use(fixed_size<8>{});
    case 16: return use(fixed_size<16>{});
    default: return use(bytes);
  }
}

template <int Bytes, class Use>
void with_size(fixed_size<Bytes> size, const Use& use) {
  use(size);
}

/// How many items from `first` differ only along the last axis, up to `most`.
inline int64_t straight_from(const index_map& map, int64_t first, int64_t most) {
  return map.inner_axes == 0 ? most : lesser(most, map.inner[0].extent.value() - (first % map.inner[0].extent));
}

/// Calls `use(done, offset, count)` for each straight run of the `count` items from `first`.
template <class Use>
WARPFOLD_IN_LANES void for_each_run(const index_map& map, int64_t first, int64_t count, const Use& use) {
  const bool is_bent = map.inner_axes > 0;
  const int64_t whole = is_bent ? map.inner[0].extent.value() : count;
  const int64_t step = map.inner_axes > 1 ? map.inner[1].stride : map.outer_stride;
  int64_t run = straight_from(map, first, count);
  int64_t offset = map(first);
  int64_t steps_left = 0;  // The runs that follow this one along the last axis but one.
  for (int64_t done = 0;;) {
    use(done, offset, run);
    done += run;
    if (done >= count) return;
    run = lesser(whole, count - done);
    offset += step;
    if (steps_left-- > 0) continue;
    offset = map(first + done);
    const divisor& runs = map.inner[1].extent;
    steps_left = map.inner_axes > 1 ? runs.value() - 1 - ((first + done) / map.inner[0].extent % runs) : count;
  }
}

/// Lists `start + map(i)` for `count` items from `first`.
inline void list_offsets(const index_map& map, int64_t first, int64_t count, int64_t start, int64_t* list) {
  for_each_run(map, first, count, [=, stride = map.last_stride()](int64_t done, int64_t offset, int64_t run) {
    for (int64_t k = 0; k < run; ++k) list[done + k] = start + offset + (k * stride);
  });
}

/// Each thread needs its own reader. `Size` is `int` or a `fixed_size`.
///
/// If an earlier axis is nearer in memory than the last, as in a transpose, call all items that share an index on that
/// axis a row. Neighbouring rows then share cache lines, so several at a time are copied into a buffer, the panel.
template <class Size>
class strided_reader {
 public:
  /// The line has `length` items of `bytes` each. Item i lies `map(i)` items from the line's origin.
  strided_reader(const index_map& map, int64_t length, Size bytes) : map_(map), bytes_(bytes) {
    int64_t nearest = greater<int64_t>(lesser(std::abs(map.last_stride()) - 1, cache_line / 4 / bytes), 0);
    int64_t items = 1;
    for (int axis = 1; axis <= map.inner_axes; ++axis) {
      items *= map.inner[axis - 1].extent.value();
      const int64_t stride = axis < map.inner_axes ? map.inner[axis].stride : map.outer_stride;
      if (stride == 0 || std::abs(stride) > nearest) continue;
      nearest = std::abs(row_stride_ = stride);
      row_items_ = items;
      rows_ = axis < map.inner_axes ? map.inner[axis].extent.value() : length / items;
    }
    if (row_items_ < 8) return;
    // A long row gets an odd number of cache lines, so that rows share no cache set.
    const int64_t row_bytes = row_items_ * bytes;
    pitch_ = row_bytes < 512 ? row_bytes : (divide_up(row_bytes, cache_line) | 1) * cache_line;
    // Each thread fills panels of its own, so a large panel is at most a sixteenth of the line.
    const int64_t budget = lesser<int64_t>(greater<int64_t>(length / 16 * bytes, 1 << 17), 4 << 20);
    const int64_t wanted = greater<int64_t>(2 * cache_line / bytes, (1 << 14) / pitch_);
    if (const int64_t most = lesser(lesser(wanted, rows_), budget / pitch_); most >= 3)
      panel_rows_ = most == rows_ ? most : floor_power_of_two(most);
  }

  /// Whether a range should go through `copy`. If not, its items are best read in place.
  [[nodiscard]] bool must_copy(int64_t first, int count) const {
    return has_panel() || !map_.is_straight(first, count);
  }
  [[nodiscard]] bool has_panel() const { return panel_rows_ > 0; }

  void copy(const void* origin, int64_t first, int count, void* to) {
    if (has_panel()) return copy_from_panel(static_cast<const char*>(origin), first, count, static_cast<char*>(to));
    with_size(bytes_, [&](auto size) {
      for_each_run(map_, first, count, [=, stride = map_.last_stride()](int64_t done, int64_t offset, int64_t run) {
        const char* const from = static_cast<const char*>(origin) + (offset * size);
        char* const out = static_cast<char*>(to) + (done * size);
        prefetch_past(from, 4096);
        if (stride == 1 && run >= 8) {
          memcpy(out, from, run * size);
          return;
        }
        const int64_t singly = stride == 0 ? lesser<int64_t>(run, 16) : run;
        for (int64_t k = 0; k < singly; ++k) memcpy(out + (k * size), from + (k * stride * size), size);
        for (int64_t k = singly; k < run; k *= 2) memcpy(out + (k * size), out, lesser(k, run - k) * size);
      });
    });
  }

 private:
  static constexpr int64_t cache_line = 64;

  void copy_from_panel(const char* origin, int64_t first, int64_t count, char* to) {
    while (count > 0) {
      if (origin != panel_origin_ || first < panel_first_ || first >= panel_end_)
        fill_panel(origin, first / row_items_);
      const int64_t place = first % row_items_;
      const int64_t run = lesser(count, pitch_ == row_items_ * bytes_ ? panel_end_ - first : row_items_ - place);
      memcpy(to, &panel_[((first - panel_first_) / row_items_ * pitch_) + (place * bytes_)], run * bytes_);
      to += run * bytes_;
      first += run;
      count -= run;
    }
  }

  void fill_panel(const char* origin, int64_t row) {
    if (!panel_) panel_ = uninitialised<char>(panel_rows_ * pitch_);
    row -= row % rows_ % panel_rows_;
    const auto rows = static_cast<int>(lesser(panel_rows_, rows_ - (row % rows_)));
    panel_origin_ = origin;
    panel_first_ = row * row_items_;
    panel_end_ = (row + rows) * row_items_;
    constexpr int batch = 256;
    int64_t starts[batch];
    for (int64_t done = 0; done < row_items_; done += batch) {
      const auto count = static_cast<int>(lesser<int64_t>(batch, row_items_ - done));
      list_offsets(map_, panel_first_ + done, count, 0, starts);
      with_size(bytes_, [&](auto size) { fill_columns(size, origin, starts, count, rows, &panel_[done * size]); });
    }
  }

  template <class Known>
  void fill_columns(Known size, const char* origin, const int64_t* starts, int count, int rows, char* to) const {
    const int64_t ahead = 16 * map_.last_stride();
    if constexpr (one_of<Known, fixed_size<4>, fixed_size<8>>) {
      using word = choose_t<Known::value == 4, float, double>;
      if (row_stride_ == 1) {
        return detail::transpose<word>({reinterpret_cast<const word*>(origin), starts, count, rows,
                                        reinterpret_cast<word*>(to), pitch_ / size, ahead});
      }
    }
    const int64_t pitch = pitch_;
    const int64_t down = row_stride_ * size;
    for (int64_t k = 0; k < count; ++k) {
      const char* const top = origin + (starts[k] * size);
      for (const int row : {0, rows / 2, rows - 1}) prefetch_past(top + (row * down), ahead * size);
      for (int row = 0; row < rows; ++row) memcpy(to + (row * pitch) + (k * size), top + (row * down), size);
    }
  }

  index_map map_;
  Size bytes_;
  int64_t row_items_ = 0, row_stride_ = 0, rows_ = 0, panel_rows_ = 0, pitch_ = 0;
  counted_ptr<char> panel_;
  const char* panel_origin_ = nullptr;
  int64_t panel_first_ = 0, panel_end_ = 0;  // The items that it holds.
};

}  // namespace warpfold::detail
