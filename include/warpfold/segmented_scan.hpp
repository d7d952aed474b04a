// segmented_inclusive_scan and segmented_exclusive_scan.
#pragma once

#include <warpfold/cpu/scan/overlaps.hpp>
#include <warpfold/scan.hpp>
#include <warpfold/segments.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/partial/record_buffer.hpp>
#endif

namespace warpfold {
namespace detail {

template <scan_kind Kind, class Where, view View, class Offsets, class Out, class Init, class Op>
void segmented_scan(const Where& where, const View& input, Offsets& offsets, Out& out, const Init& init, const Op& op) {
  constexpr const char* call = Kind == scan_kind::inclusive ? "segmented_inclusive_scan" : "segmented_exclusive_scan";
  const auto segments = as_segments(call, offsets);
  check_scan<Kind>(call, where, input, named{segments.bounds, "the offsets"}, out, init, op,
                   [&](const auto& scan, const auto& checked) {
                     if constexpr (is_cpu<Where>) {
                       const auto list = verified(call, scan.place, segments);
                       // Segments from valid offsets cannot overlap.
                       if constexpr (!input_range<Offsets>) detail::check_disjoint(call, list, checked.count());
                       scan.run(scan.job_by_rows(checked), list);
                     } else {
                       scan.run(scan.job_by_rows(checked), segments);
                     }
                   });
}

/// A scan with this operator copies its input.
struct keep_latest {
  template <class T>
  WARPFOLD_HOST_DEVICE T operator()(const T& /*earlier*/, const T& latest) const {
    return latest;
  }
};

}  // namespace detail

/// As `check_offsets`, but also checks that no two segments overlap, which a scan on the GPU does not detect.
/// @throws invalid_argument naming the first segment that is bad, or two that overlap.
template <backend Where, segment_list Offsets, detail::integer Count>
void check_disjoint(const Where& where, Offsets&& offsets, Count count) {
  constexpr const char* call = "check_disjoint";
  warpfold::check_offsets(where, offsets, count);
  if constexpr (input_range<Offsets>) {
    return;  // Segments from valid offsets cannot overlap.
  } else if constexpr (detail::is_cpu<Where>) {
    detail::check_disjoint(call, detail::verified(call, where, offsets), count);
  } else {
#if WARPFOLD_HAS_GPU
    using detail::context_of;
    const auto context = context_of(call, where);
    const int64_t size = offsets.size();
    const detail::record_buffer buffer(context.launcher(), detail::record_list(4 * size));
    auto* const ends = reinterpret_cast<int64_t*>(buffer.words());
    warpfold::inclusive_scan(where, offsets.bounds, detail::columns(tuple(ends, ends + size)),
                             accumulate_as<tuple<int64_t, int64_t>>(detail::keep_latest{}));
    std::vector<int64_t> bounds(2 * size);
    detail::copy_and_wait(context.launcher(), bounds.data(), ends, 16 * size);
    const detail::span_view<const int64_t> all{{2 * size}, bounds.data()};
    detail::check_disjoint(call, detail::listed(detail::window(all, 0, size), detail::window(all, size, size)), count);
#endif
  }
}

/// Writes, in each segment's places of `out`, what `inclusive_scan` gives for its items alone. `out` is as long as the
/// input, and places in no segment are left as they are. `offsets` is n + 1 integers, or `segments` that do not
/// overlap.
///
/// A `strided` input is cut along its first axis, and gives a row-major output of its own shape. On the GPU this only
/// enqueues work, and a bad segment counts as empty; `check_disjoint` reports bad and overlapping segments.
/// @throws invalid_argument as `inclusive_scan` does, or on the CPU for a segment that is bad or overlaps another.
template <backend Where, input_range Input, segment_list Offsets, class Out, class Op>
void segmented_inclusive_scan(const Where& where, Input&& input, Offsets&& offsets, Out&& out, Op op) {
  detail::segmented_scan<detail::scan_kind::inclusive>(where, detail::as_view(input), offsets, out, detail::none{}, op);
}

/// The same with `init` joined on the left of each result.
template <backend Where, input_range Input, segment_list Offsets, class Out, class Init, class Op>
void segmented_inclusive_scan(const Where& where, Input&& input, Offsets&& offsets, Out&& out, Init init, Op op) {
  detail::segmented_scan<detail::scan_kind::inclusive>(where, detail::as_view(input), offsets, out, init, op);
}

/// As `segmented_inclusive_scan`, but with `exclusive_scan` of each segment.
template <backend Where, input_range Input, segment_list Offsets, class Out, class Op>
void segmented_exclusive_scan(const Where& where, Input&& input, Offsets&& offsets, Out&& out, Op op) {
  detail::segmented_scan<detail::scan_kind::exclusive>(where, detail::as_view(input), offsets, out, detail::none{}, op);
}

template <backend Where, input_range Input, segment_list Offsets, class Out, class Init, class Op>
void segmented_exclusive_scan(const Where& where, Input&& input, Offsets&& offsets, Out&& out, Init init, Op op) {
  detail::segmented_scan<detail::scan_kind::exclusive>(where, detail::as_view(input), offsets, out, init, op);
}

}  // namespace warpfold
