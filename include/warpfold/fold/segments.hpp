// The job that segments, axes and keys all reduce to: fold each of many ranges, in each of one or more lines.
//
// A list of segments has:
//   size(), count()     as a view has
//   at(s, items)        segment s of an input that holds `items`
//   output(s)           the position of segment s in the output
//
// Lines are worked on in column tiles of `1 << log_width` neighbours. A unit of work is one column tile of one segment.
#pragma once

#include <warpfold/fold/fold.hpp>
#include <warpfold/views/tables.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// The log2 of the widest column tile: a page of floats on the CPU, and a warp on the GPU.
inline constexpr int log_cpu_column_tile = 10;
inline constexpr int log_gpu_column_tile = 5;

struct item_range {
  int64_t begin, length;
};

WARPFOLD_HOST_DEVICE bool is_good_segment(int64_t begin, int64_t end, int64_t items) {
  return static_cast<uint64_t>(begin) <= static_cast<uint64_t>(end) &&
         static_cast<uint64_t>(end) <= static_cast<uint64_t>(items);
}

/// Segments from a zip of users' ends and begins. The ends come first because a zip takes its size from its first view,
/// and an array of offsets holds one more begin than there are segments. A bad segment is empty.
template <view Bounds>
struct listed_segments {
  Bounds bounds;

  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t size() const { return bounds.size(); }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t count() const { return bounds.count(); }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t output(int64_t segment) const { return segment; }

  [[nodiscard]] WARPFOLD_HOST_DEVICE item_range at(int64_t segment, int64_t items) const {
    const auto pair = bounds[segment];
    if (!detail::is_present(pair)) return {0, 0};
    const auto end = detail::value_of(pair).head;
    const auto begin = detail::value_of(pair).tail.head;
    if constexpr (same<decltype(begin), const int32_t> && same<decltype(end), const int32_t>) {
      // The same test in half the instructions. A negative offset becomes one above any limit.
      const auto limit = static_cast<uint32_t>(lesser<int64_t>(items, highest<int32_t>()));
      const auto first = static_cast<uint32_t>(begin);
      const auto last = static_cast<uint32_t>(end);
      const bool good = first <= last && last <= limit;
      return {good ? first : 0, good ? last - first : 0};
    } else {
      const auto first = static_cast<int64_t>(begin);
      const auto last = static_cast<int64_t>(end);
      return is_good_segment(first, last, items) ? item_range{first, last - first} : item_range{0, 0};
    }
  }
};

template <view Ends, view Begins>
listed_segments<zip_view<Ends, Begins>> listed(const Ends& ends, const Begins& begins) {
  return {detail::zipped(ends, begins)};
}

/// Segments of one length, such as the rows of an array.
struct even_segments {
  int64_t segments, length;
  int64_t origin = 0;
  index_map begins{}, outputs{};

  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t size() const { return segments; }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t count() const { return segments; }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t output(int64_t segment) const { return outputs(segment); }
  [[nodiscard]] WARPFOLD_HOST_DEVICE item_range at(int64_t segment, int64_t /*items*/) const {
    return {origin + begins(segment), length};
  }
};

/// The lines of an ordinary view: there is just one.
struct one_line {
  static constexpr int64_t count = 1;
  static constexpr int log_width = 0;

  WARPFOLD_HOST_DEVICE static int64_t place_of(int64_t /*line*/) { return 0; }
  WARPFOLD_HOST_DEVICE static int64_t column_tiles() { return 1; }
  WARPFOLD_HOST_DEVICE static int64_t segment_of(int64_t unit) { return unit; }
  WARPFOLD_HOST_DEVICE static int64_t column_tile_of(int64_t /*unit*/) { return 0; }
};

/// The lines of a table. A segment's results are adjacent in the output, and `place_of(line)` is a line's position
/// among them.
struct many_lines {
  int64_t count;
  int log_width;
  divisor column_tile_count;
  index_map outputs;

  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t place_of(int64_t line) const { return outputs(line); }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t column_tiles() const { return column_tile_count.value(); }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t segment_of(int64_t unit) const { return unit / column_tile_count; }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t column_tile_of(int64_t unit) const { return unit % column_tile_count; }
};

template <view View, class Lines, class Out, class Fold>
struct segment_job {
  static constexpr bool is_table = same<Lines, many_lines>;
  using view_type = View;
  using fold_type = Fold;
  using state = typename Fold::state;

  View input;
  Lines lines;
  Out out;
  Fold fold;

  [[nodiscard]] WARPFOLD_HOST_DEVICE decltype(auto) line(int64_t number) const {
    if constexpr (is_table) return detail::rebuilt(input, pick_line{number});
    else return (input);
  }

  /// Writes one line's result for one segment. `output` is `segments.output(s)`, and `place` is `lines.place_of(line)`.
  WARPFOLD_HOST_DEVICE void write(int64_t output, int64_t place, maybe<typename Fold::result> result) const {
    detail::store(out + ((output * lines.count) + place), std::move(result));
  }
};

template <view View, class Lines, class Out, class Fold>
segment_job(View, Lines, Out, Fold) -> segment_job<View, Lines, Out, Fold>;

/// A job with a result for each item. The results are laid out as a row-major table.
template <class Job, bool Exclusive>
struct scan_job : Job {
  static constexpr bool exclusive = Exclusive;
  // As for the jobs of fold/rows.hpp.
  static constexpr bool is_scan = true, from_end = false;
  static constexpr int stages = 1;
};

/// `==`, without calling `std::complex`'s, which has no device code.
template <class Key>
WARPFOLD_HOST_DEVICE bool equal_keys(const Key& a, const Key& b) {
  if constexpr (instance_of<Key, tuple>) {
    if constexpr (has_tail<Key>) return detail::equal_keys(a.head, b.head) && detail::equal_keys(a.tail, b.tail);
    else return detail::equal_keys(a.head, b.head);
  } else if constexpr (complex_number<Key>) {
    const auto x = detail::bit_cast<parts_t<Key>>(a);
    const auto y = detail::bit_cast<parts_t<Key>>(b);
    return x.real == y.real && x.imaginary == y.imaginary;
  } else {
    return a == b;
  }
}

/// Whether two neighbouring keys belong to one run. An absent key matches only another absent key.
template <class Equal, class Key>
WARPFOLD_HOST_DEVICE bool same_run(Equal& equal, const Key& left, const Key& right) {
  if (!detail::is_present(left) || !detail::is_present(right))
    return detail::is_present(left) == detail::is_present(right);
  if constexpr (same<Equal, none>) return detail::equal_keys(detail::value_of(left), detail::value_of(right));
  else return static_cast<bool>(equal(detail::value_of(left), detail::value_of(right)));
}

/// Keys and their comparison, which is `none` for `==`.
template <view Keys, class Equal>
struct keyed {
  Keys keys;
  mutable Equal equal;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
