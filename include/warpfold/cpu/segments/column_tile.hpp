// One thread's fold of a range of one column tile of lines.
#pragma once

#include <vector>

#include <warpfold/cpu/leaves/range.hpp>
#include <warpfold/fold/segments.hpp>

namespace warpfold::detail {

/// Whether a table's items are those of one array, perhaps with its rows gathered.
template <class View>
inline constexpr bool is_array_table = false;
template <class T, class Map>
inline constexpr bool is_array_table<table_view<span_view<T>, Map>> = true;
template <class Values, class Indices>
inline constexpr bool is_array_table<gather_view<Values, Indices, checked_before>> = is_array_table<Values>;

/// Whether `count` lines from `first` are adjacent in the array behind an `is_array_table` view.
template <class View>
bool lie_side_by_side(const View& table, int64_t first, int64_t count) {
  if constexpr (instance_of<View, gather_view>) return lie_side_by_side(table.values, first, count);
  else return table.lines.last_stride() == 1 && table.lines.is_straight(first, count);
}

template <class View>
auto* address_in(const View& table, int64_t row, int64_t line) {
  if constexpr (instance_of<View, gather_view>)
    return address_in(table.values, static_cast<int64_t>(table.indices[row]), line);
  else return table.base.data + (table.origin + table.items(row) + table.lines(line));
}

template <class Job>
class column_tile_folder {
 public:
  /// A state for each line of a column tile.
  using totals = std::vector<maybe<typename Job::state>>;

  /// Works on a copy, so that threads share no function object.
  explicit column_tile_folder(const Job& job) : job_(job) {}

  /// Folds `count` items, from item `at` of the segment that starts at `begin`. Requires `count > 0`.
  totals& fold(int64_t column_tile, int64_t begin, int64_t at, int64_t count) {
    if constexpr (Job::is_table && suits_lanes<typename Job::view_type, typename Job::fold_type>) {
      if (levels_.empty()) levels_.emplace_back(size_t{1} << job_.lines.log_width);
      typed_lanes<typename Job::fold_type>::template fold_in_place<most_lane_lines>(
          job_.fold, job_.input, {first_line(column_tile), width(column_tile)}, {begin + at, count}, at,
          [out = levels_[0].data()](int line, const typename Job::state& state) { out[line].set(state); });
    } else {
      fold_into(0, column_tile, begin, at, count);
    }
    return levels_[0];
  }

  /// Joins each line's two states, and leaves the results in `left`.
  void join(int64_t column_tile, totals& left, totals& right) const {
    for (int64_t i = 0; i < width(column_tile); ++i)
      left[i].set(job_.fold.combine(std::move(left[i].value), std::move(right[i].value)));
  }

  void write(int64_t output, int64_t column_tile, totals& states) const {
    if constexpr (Job::is_table) {
      const index_map& places = job_.lines.outputs;
      for_each_run(places, first_line(column_tile), width(column_tile), [&](int64_t done, int64_t place, int64_t run) {
        for (int64_t i = 0, stride = places.last_stride(); i < run; ++i)
          job_.write(output, place + (i * stride), job_.fold.finish(std::move(states[done + i].value)));
      });
    } else {
      job_.write(output, 0, job_.fold.finish(std::move(states[0].value)));
    }
  }

  template <class Segments>
  void fold_units(const Segments& segments, int64_t first, int64_t end) {
    using view = typename Job::view_type;
    const int64_t items = job_.input.count();
    if constexpr (pads_short_ranges<view, typename Job::fold_type>) {
      with_widest_vectors([&]<int Bytes>(vector_width<Bytes> /*width*/) {
        using trees = vector_trees<Job::fold_type::kind, typename Job::state, Bytes>;
        for (int64_t unit = first; unit < end; ++unit) {
          const item_range segment = segments.at(unit, items);
          if (segment.length == 0 || segment.length > 32 || segment.begin + 32 > items) {
            fold_unit(segments.output(unit), 0, segment);
            continue;
          }
          const auto* const start = job_.input.data + segment.begin;
          const auto count = static_cast<int>(segment.length);
          prefetch_ahead<32>(start);
          const auto total =
              count <= 8 ? trees::template padded<8>(start, count) : trees::template padded<32>(start, count);
          job_.write(segments.output(unit), 0, job_.fold.finish(total));
        }
      });
    } else {
      for (int64_t unit = first; unit < end; ++unit) {
        const int64_t segment = job_.lines.segment_of(unit);
        fold_unit(segments.output(segment), job_.lines.column_tile_of(unit), segments.at(segment, items));
      }
    }
  }

 private:
  __attribute__((noinline)) void fold_unit(int64_t output, int64_t column_tile, item_range segment) {
    if (segment.length == 0) {
      for (int64_t i = 0; i < width(column_tile); ++i)
        job_.write(output, job_.lines.place_of(first_line(column_tile) + i), job_.fold.finish_empty());
    } else if constexpr (Job::is_table) {
      write(output, column_tile, fold(column_tile, segment.begin, 0, segment.length));
    } else {
      job_.write(output, 0, job_.fold.finish(fold_line(0, segment.begin, 0, segment.length)));
    }
  }

  [[nodiscard]] int64_t first_line(int64_t column_tile) const { return column_tile << job_.lines.log_width; }
  [[nodiscard]] int64_t width(int64_t column_tile) const {
    return lesser(int64_t{1} << job_.lines.log_width, job_.lines.count - first_line(column_tile));
  }

  [[nodiscard]] typename Job::state fold_line(int64_t number, int64_t begin, int64_t at, int64_t count) const {
    const auto& line = job_.line(number);
    if constexpr (has_bends<plain_t<decltype(line)>>) {
      bool fits = true;
      const auto straight = detail::rebuilt(line, straighten{begin + at, count, fits});
      if (fits) return range_folder(detail::borrowed_slice(straight, begin), job_.fold)(at, count);
    }
    return range_folder(detail::borrowed_slice(line, begin), job_.fold)(at, count);
  }

  /// Folds `count` rows, a power of two up to `Rows`, in a vector loop across the column tile.
  template <int Rows>
  void fold_across(totals& out, int64_t column_tile, int64_t begin, int64_t at, int64_t count) const {
    if constexpr (Rows > 1) {
      if (count < Rows) return fold_across<Rows / 2>(out, column_tile, begin, at, count);
    }
    const typename Job::view_type::item* rows[Rows];
    for (int k = 0; k < Rows; ++k) rows[k] = address_in(job_.input, begin + at + k, first_line(column_tile));
    const int64_t lines = width(column_tile);
    local_array<typename Job::state, 1 << log_cpu_column_tile> states;
    with_widest_vectors([&](auto /*width*/) {
      for (int64_t i = 0; i < lines; ++i) {
        detail::construct(states.data() + i,
                          tree<Rows>([&](int k) { return job_.fold.lift(value_at(rows[k] + i), at + k); }, job_.fold));
      }
    });
    for (int64_t i = 0; i < lines; ++i) out[i].set(states.data()[i]);
  }

  /// Folds a range into `levels_[level]`. Uses `fold_across` if there are enough lines and they are adjacent in memory.
  /// Otherwise it goes line by line, over few enough rows at a time that they stay in the first-level cache, whatever
  /// their stride.
  void fold_into(size_t level, int64_t column_tile, int64_t begin, int64_t at, int64_t count) {
    if (levels_.size() == level) levels_.emplace_back(size_t{1} << job_.lines.log_width);
    int64_t rows_at_once = job_.lines.log_width < 4 ? 1024 : 8;
    if constexpr (is_array_table<typename Job::view_type> && small_and_plain<typename Job::state>) {
      if (job_.lines.log_width >= 4 && lie_side_by_side(job_.input, first_line(column_tile), width(column_tile))) {
        if (count <= 8 && (count & (count - 1)) == 0)
          return fold_across<8>(levels_[level], column_tile, begin, at, count);
        rows_at_once = 0;
      }
    }
    if (job_.lines.log_width == 0 || count <= rows_at_once) {
      for (int64_t i = 0; i < width(column_tile); ++i)
        levels_[level][i].set(fold_line(first_line(column_tile) + i, begin, at, count));
      return;
    }
    const int64_t split = floor_power_of_two(count - 1);
    fold_into(level, column_tile, begin, at, split);
    fold_into(level + 1, column_tile, begin, at + split, count - split);
    join(column_tile, levels_[level], levels_[level + 1]);
  }

  Job job_;
  std::vector<totals> levels_;
};

}  // namespace warpfold::detail
