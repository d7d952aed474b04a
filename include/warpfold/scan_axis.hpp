// inclusive_scan_axis and exclusive_scan_axis.
#pragma once

#include <warpfold/host/axes.hpp>
#include <warpfold/scan.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/gpu/rows/walk_kernel.hpp>
#include <warpfold/gpu/scan/columns_kernel.hpp>
#endif

namespace warpfold {
namespace detail {

template <view View>
bool all_packed(const View& arrays) {
  bool packed = true;
  detail::rebuilt(arrays, [&]<class Base>(const strided_view<Base>& array) {
    packed = packed && array.places.is_packed();
    return array.base;
  });
  return packed;
}

/// Calls `use(job, segments)`, with the input as a table. The axes up to and including `along` number its rows, which
/// form segments of one length. The later axes number its lines.
template <class Scan, view View, class Use>
void with_axis_job(const Scan& scan, const View& input, int along, const Use& use) {
  const dimensions shape = leading_layout(input).shape;
  const dimensions across = axes_between(along + 1, shape.size());
  const int64_t lines = items_over(shape, across);
  const even_segments segments{
      items_over(shape, axes_between(0, along)), shape[along], 0, {.outer_stride = shape[along], .inner = {}}};
  const auto arrays = detail::rebuilt(input, hide_gathers{scan.call});
  if (lines == 1 && all_packed(arrays)) use(scan.job(memory_of(arrays)), segments);
  else use(scan.job(table_of(scan.call, arrays, axes_between(0, along + 1), across), lines), segments);
}

template <scan_kind Kind, class Where, view View, class Out, class Init, class Op>
void scan_axis(const Where& where, const View& input, int64_t axis, Out& out, const Init& init, const Op& op) {
  constexpr const char* call = Kind == scan_kind::inclusive ? "inclusive_scan_axis" : "exclusive_scan_axis";
  static_assert(has_shape<View>,
                "warpfold: a scan along an axis needs an input with a shape; wrap it in warpfold::strided");
  if constexpr (has_shape<View>) {
    const int along = checked_axis(call, axis, leading_layout(input).shape);
    check_scan<Kind>(call, where, input, named{none{}, ""}, out, init, op, [&](const auto& scan, const auto& checked) {
      if (item_count(input) == 0) return;
      with_axis_job(scan, checked, along,
                    [&](const auto& job, const even_segments& segments) { scan.run(job, segments); });
    });
  }
}

}  // namespace detail

/// Writes what `inclusive_scan` gives for each line of a `strided` input along `axis`. A negative axis counts from the
/// last. `out` is a row-major array of the input's shape. It may be the input's own array, if that is row-major too.
///
///     warpfold::inclusive_scan_axis(where, warpfold::strided(data, {rows, columns}), 0, out, warpfold::sum{});
///
/// On the GPU this only enqueues work.
/// @throws invalid_argument as `inclusive_scan` does, or if `axis` is out of range.
template <backend Where, input_range Input, class Out, class Op>
void inclusive_scan_axis(const Where& where, Input&& input, int64_t axis, Out&& out, Op op) {
  detail::scan_axis<detail::scan_kind::inclusive>(where, detail::with_shape(input), axis, out, detail::none{}, op);
}

/// The same with `init` joined on the left of each result.
template <backend Where, input_range Input, class Out, class Init, class Op>
void inclusive_scan_axis(const Where& where, Input&& input, int64_t axis, Out&& out, Init init, Op op) {
  detail::scan_axis<detail::scan_kind::inclusive>(where, detail::with_shape(input), axis, out, init, op);
}

/// As `inclusive_scan_axis`, but with `exclusive_scan` of each line.
template <backend Where, input_range Input, class Out, class Op>
void exclusive_scan_axis(const Where& where, Input&& input, int64_t axis, Out&& out, Op op) {
  detail::scan_axis<detail::scan_kind::exclusive>(where, detail::with_shape(input), axis, out, detail::none{}, op);
}

template <backend Where, input_range Input, class Out, class Init, class Op>
void exclusive_scan_axis(const Where& where, Input&& input, int64_t axis, Out&& out, Init init, Op op) {
  detail::scan_axis<detail::scan_kind::exclusive>(where, detail::with_shape(input), axis, out, init, op);
}

}  // namespace warpfold
