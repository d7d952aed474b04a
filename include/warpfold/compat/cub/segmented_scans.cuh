// Expresses CUB's segmented scans as warpfold calls. They are not told the input's length, and may write each segment's
// results at another offset than that of its items.
#pragma once

#include <warpfold/compat/cub/folds.cuh>
#include <warpfold/compat/cub/scans.cuh>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail::compat {

/// Stands for the outputs' offsets when they are those of the items.
struct same_offsets {
  int operator*() const;
};

/// A scan writes result `i` for item `i`. So that the two can lie at different offsets, the scan numbers its items by
/// their segment, in the high bits, and their place within it.
struct segment_numbering {
  static constexpr int place_bits = 40;
  static constexpr int64_t most_items = int64_t{1} << place_bits;
  static constexpr int64_t most_segments = int64_t{1} << (62 - place_bits);

  template <view Begins>
  WARPFOLD_HOST_DEVICE static int64_t offset_of(int64_t number, const Begins& begins) {
    return static_cast<int64_t>(begins[number >> place_bits]) + (number & (most_items - 1));
  }
};

template <view Items, view Begins>
struct numbered_items {
  Items items;
  Begins begins;

  WARPFOLD_HOST_DEVICE auto operator[](int64_t number) const {
    return items[segment_numbering::offset_of(number, begins)];
  }
};

template <class Out, view Begins>
struct write_numbered {
  Out out;
  Begins begins;

  template <class Result>
  WARPFOLD_DEVICE void operator()(int64_t number, const Result& result) {
    compat::write_at(out, segment_numbering::offset_of(number, begins), result);
  }
};

template <class Segments, view OutBegins>
struct numbered_segments : Segments {
  OutBegins out_begins;

  [[nodiscard]] WARPFOLD_HOST_DEVICE item_range at(int64_t segment, int64_t /*items*/) const {
    const int64_t length = Segments::at(segment, segment_numbering::most_items).length;
    return {segment << segment_numbering::place_bits, static_cast<int64_t>(out_begins[segment]) < 0 ? 0 : length};
  }
};

}  // namespace warpfold::detail::compat
WARPFOLD_END_SHARED_CODE

namespace warpfold::detail::compat {

template <class Begins, class Ends, class OutBegins>
struct scanned_segments {
  Begins begins;
  Ends ends;
  OutBegins out_begins;
  int64_t count;

  template <scan_kind Kind, class Resource, class In, class Out, class Init, class Op>
  cudaError_t scan(stream_argument stream, Resource& source, In in, Out out, const Init& init, const Op& op) const {
    return compat::run(stream, source, [&](const auto& where) {
      const auto input = view_from(in, unknown_length);
      checked_count("cub", count, "number of segments");
      // A null output is right if every segment is empty.
      if constexpr (is_pointer<decltype(detail::unwrapped(out))>) {
        if (count > 0 && detail::unwrapped(out) != nullptr)
          context_of("cub", where).check(named{detail::written(detail::unwrapped(out), 1), "the output"});
      }
      if constexpr (same<OutBegins, same_offsets>) {
        scan_list<Kind>(where, input, list(0, count), out, init, op);
      } else {
        constexpr int64_t most = segment_numbering::most_segments;
        for (int64_t first = 0; first < count; first += most)
          scan_moved<Kind>(where, input, first, lesser(count - first, most), out, init, op);
      }
    });
  }

 private:
  [[nodiscard]] auto list(int64_t first, int64_t length) const {
    return warpfold::segments(compat::items(begins + first, length), compat::items(ends + first, length));
  }

  template <scan_kind Kind, class Where, view View, class Out, class Init, class Op>
  void scan_moved(const Where& where, const View& input, int64_t first, int64_t length, Out out, const Init& init,
                  const Op& op) const {
    const auto from = compat::items(begins + first, length);
    const auto to = compat::items(out_begins + first, length);
    using items = numbered_items<View, plain_t<decltype(from)>>;
    using write = write_numbered<decltype(detail::unwrapped(out)), plain_t<decltype(to)>>;
    using segments = numbered_segments<decltype(list(0, 0)), plain_t<decltype(to)>>;
    scan_list<Kind>(where, iterator_view<items, typename View::item, int64_t>{{unknown_length}, {input, from}},
                    segments{list(first, length), to}, output_through<write>{{detail::unwrapped(out), to}}, init, op);
  }

  template <scan_kind Kind, class Where, view View, class Segments, class Out, class Init, class Op>
  static void scan_list(const Where& where, const View& input, const Segments& segments, Out out, const Init& init,
                        const Op& op) {
    const auto offsets = [&] {
      if constexpr (same<OutBegins, same_offsets>) return segments.bounds;
      else return detail::zipped(segments.bounds, segments.out_begins);
    }();
    check_scan<Kind>("cub", where, input, named{offsets, "an array of offsets"}, out, init, op,
                     [&](const auto& checked, const auto& items) {
                       gpu_scan_of_unknown_length(checked.place, checked.job(items), segments);
                     });
  }
};

template <class Begins, class Ends, class OutBegins>
scanned_segments(Begins, Ends, OutBegins, int64_t) -> scanned_segments<Begins, Ends, OutBegins>;

}  // namespace warpfold::detail::compat
