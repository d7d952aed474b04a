#include "strided_reader.hpp"

#include <cstdlib>

namespace warpfold::detail::runtime {
namespace {

constexpr int64_t cache_line = 64;
constexpr int64_t most_panel_bytes = 4 << 20;

}  // namespace

strided_reader::strided_reader(const index_map& map, int64_t length, int bytes) : map_(map), bytes_(bytes) {
  for (int axis = 0; axis < map.inner_axes; ++axis) row_items_ *= map.inner[axis].extent.value();
  if (length == 0 || row_items_ < 64 || std::abs(map.last_stride()) * bytes < cache_line) return;
  rows_ = length / row_items_;
  // An odd number of cache lines, so that rows share no cache set.
  pitch_ = (divide_up(row_items_ * bytes, cache_line) | 1) * cache_line;
  const int64_t sharing = cache_line / (greater<int64_t>(std::abs(map.outer_stride), 1) * bytes);
  // Each thread fills panels of its own, so keep a panel to at most a sixteenth of the rows.
  const int64_t most = lesser(lesser(2 * sharing, most_panel_bytes / pitch_), rows_ / 16);
  if (most < 4) return;
  panel_rows_ = floor_power_of_two(lesser<int64_t>(most, 32));
  panel_ = buffer<>(panel_rows_ * pitch_);
}

bool strided_reader::is_worth_using() const {
  return panel_rows_ > 0 || (map_.inner_axes > 0 && map_.inner[0].extent.value() >= 16);
}

void strided_reader::copy(const char* origin, int64_t first, int count, char* to) {
  const int64_t straight_items = panel_rows_ > 0 ? row_items_ : map_.inner[0].extent.value();
  for (const int64_t end = first + count; first < end;) {
    const int64_t place = first % straight_items;
    const auto straight = static_cast<int>(lesser(straight_items - place, end - first));
    column from{const_cast<char*>(origin) + (map_(first) * bytes_), map_.last_stride() * bytes_};
    if (panel_rows_ > 0) {
      const int64_t row = first / row_items_;
      if (origin != panel_origin_ || (row & -panel_rows_) != panel_first_) fill_panel(origin, row & -panel_rows_);
      from = {panel_.get() + ((row - panel_first_) * pitch_) + (place * bytes_), bytes_};
    }
    copy_column(straight, bytes_, from, {to, bytes_});
    to += int64_t{straight} * bytes_;
    first += straight;
  }
}

void strided_reader::fill_panel(const char* origin, int64_t first_row) {
  panel_origin_ = origin;
  panel_first_ = first_row;
  const int64_t rows = lesser(panel_rows_, rows_ - first_row);
  const int64_t straight = map_.inner[0].extent.value();
  const int64_t down = map_.outer_stride * bytes_;
  const int64_t along = map_.last_stride() * bytes_;
  with_size(bytes_, [&, panel = panel_.get(), pitch = pitch_](auto size) {
    constexpr int64_t ahead = 16;
    for (int64_t start = 0; start < row_items_; start += straight) {
      const char* const corner = origin + (map_((first_row * row_items_) + start) * size);
      for (int64_t k = 0; k < straight; ++k) {
        const char* const later = corner + (lesser(k + ahead, straight - 1) * along);
        for (const int64_t row : {int64_t{0}, rows / 2, rows - 1}) __builtin_prefetch(later + (row * down));
        for (int64_t row = 0; row < rows; ++row)
          memcpy(panel + (row * pitch) + ((start + k) * size), corner + (k * along) + (row * down), size);
      }
    }
  });
}

}  // namespace warpfold::detail::runtime
