#include "batch_lanes.hpp"

#include <warpfold/cpu/leaves/lane_folder.hpp>
#include <warpfold/cpu/leaves/lane_windows.hpp>
#include <warpfold/cpu/leaves/vectors.hpp>

namespace warpfold::detail::runtime {
namespace {

template <floating T>
class typed_batch_lanes final : public batch_lanes {
 public:
  explicit typed_batch_lanes(const lane_fold<T>& steps) : steps_(steps) {}

  void fold(const memory_table& table, item_range lines, item_range rows, int64_t index, state_array out) override {
    lane_folder<T>(steps_).fold({numbers(table.origin), table.items, table.lines, numbers(table.end)}, lines, rows,
                                index, out);
  }

  void fold_pieces(number_batch items, const pieces& cut, state_array out) override {
    const T* first = items.present == nullptr ? numbers(items.numbers) : copy(items, cut.items, room(cut.items));
    const T* const end = first + cut.items;
    lane_folder<T> folder(steps_);
    const int64_t count = std::ssize(cut.lengths);
    for (int64_t piece = 0, alike = 0; piece < count; piece += alike) {
      const int length = cut.lengths[piece];
      for (alike = 1; alike < lesser<int64_t>(count - piece, most_lane_lines) && cut.lengths[piece + alike] == length;)
        ++alike;
      spaced_.outer_stride = length;
      folder.fold({first, unit_map, spaced_, end}, {0, alike}, {0, length}, cut.index, out.from(piece));
      first += alike * length;
    }
  }

  void keep_row(number_batch items, int lines, int row, int rows) override {
    copy(items, lines, room(rows * lines) + (row * lines));
  }

  void fold_kept(int lines, int rows, int64_t index, state_array out) override {
    spaced_.outer_stride = lines;
    const T* const first = room(rows * lines);
    lane_folder<T>(steps_).fold({first, spaced_, unit_map, first + (rows * lines)}, {0, lines}, {0, rows}, index, out);
  }

  void keep_items(number_batch items, int count, int first, int rows) override {
    copy(items, count, windows_.items(rows) + first);
  }

  void roll_kept(int results, const line_windows& windows, state_array out) override {
    windows_.roll(steps_, results, static_cast<int>(windows.span()), windows.min_count, out);
  }

 private:
  static const T* numbers(const char* bytes) { return reinterpret_cast<const T*>(bytes); }

  T* room(int count) {
    if (count > room_size_) room_ = buffer<T>(room_size_ = count);
    return room_.get();
  }

  static const T* copy(number_batch items, int count, T* to) {
    if (items.present == nullptr) return static_cast<T*>(memcpy(to, items.numbers, count * sizeof(T)));
    with_widest_vectors([&](auto /*width*/) {
      const T* const from = numbers(items.numbers);
      const uint8_t* const present = items.present;
      T* const out = to;
      const int end = count;
#pragma omp simd
      for (int k = 0; k < end; ++k) out[k] = detail::marked(from[k], present[k] != 0);
    });
    return to;
  }

  lane_fold<T> steps_;
  lane_windows<T> windows_;
  index_map spaced_;
  buffer<T> room_;
  int room_size_ = 0;
};

}  // namespace

template <floating T>
std::unique_ptr<batch_lanes> make_lanes(const lane_fold<T>& steps) {
  return std::make_unique<typed_batch_lanes<T>>(steps);
}

template std::unique_ptr<batch_lanes> make_lanes(const lane_fold<float>& steps);
template std::unique_ptr<batch_lanes> make_lanes(const lane_fold<double>& steps);

}  // namespace warpfold::detail::runtime
