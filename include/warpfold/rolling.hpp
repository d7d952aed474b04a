// rolling_reduce and rolling_reduce_axis.
#pragma once

#include <warpfold/cpu/rolling/rolling.hpp>
#include <warpfold/host/windows.hpp>
#include <warpfold/scan_axis.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/gpu/rolling/plan.hpp>
#include <warpfold/gpu/rolling/stream_kernel.hpp>
#include <warpfold/gpu/rolling/tiles_kernel.hpp>
#endif

namespace warpfold {

/// A window with options. A plain integer is a window of that length.
struct rolling_window {
  int64_t length;
  /// A window with fewer items present counts as one with none, and so gives the value of `or_else`.
  int64_t min_count = 1;
  /// Whether result i has item i in the middle of its window, and not at the end. A window of even length then has one
  /// more item before it than after.
  bool center = false;
};

template <class Window>
concept window_argument = detail::integer<Window> || detail::same<Window, rolling_window>;

namespace detail {

template <class Input>
auto along_an_axis(Input& input) {
  static_assert(has_shape<decltype(detail::with_shape(input))>,
                "warpfold: windows along an axis need an input with a shape; wrap it in warpfold::strided");
  return detail::with_shape(input);
}

template <class Where, view View, class Window, class Out, class Init, class Op>
void rolling(const char* call, const Where& where, const View& input, [[maybe_unused]] int64_t axis,
             const Window& given, Out& out, const Init& init, const Op& op) {
  static_assert(!View::counted_late, "warpfold: rolling windows need an input whose length the host knows");
  rolling_window window{};
  if constexpr (integer<Window>) window.length = static_cast<int64_t>(given);
  else window = given;
  check_window(call, window.length, window.min_count);
  int along = 0;
  if constexpr (has_shape<View>) along = checked_axis(call, axis, leading_layout(input).shape);

  check_scan<scan_kind::inclusive>(
      call, where, input, named{none{}, ""}, out, init, op, [&](const auto& scan, const auto& checked) {
        if (window.min_count > 1 && !decltype(scan.fold)::has_empty) {
          throw invalid_argument(call,
                                 "a window may hold fewer than min_count items, and the operator has no result for "
                                 "that; use warpfold::or_else");
        }
        if constexpr (!is_measure<Where>)
          check_apart(call, named{written(scan.out, item_count(input)), "the output"}, named{input, "the input"});
        if (item_count(input) == 0) return;
        const auto roll = [&]<class Job>(const Job& job, const even_segments& segments) {
          const auto windows = line_windows::of(segments.length, window.length, window.min_count, window.center);
          const rolling_job<Job, !integer<Window>> own{job};
          if constexpr (is_cpu<Where>) cpu_rolling(scan.place, own, segments.size(), windows);
          else gpu_rolling(scan.place, own, segments.size(), windows);
        };
        if constexpr (has_shape<View>) with_axis_job(scan, checked, along, roll);
        else roll(scan.job(checked), even_segments{1, input.size()});
      });
}

}  // namespace detail

/// Writes, as item i of `out`, what `reduce` gives for the window that ends at item i of `input`: the same bits, which
/// no item outside the window can touch. The first windows are short.
///
///     warpfold::rolling_reduce(where, prices, 20, averages, warpfold::mean{});
///
/// The time grows as the logarithm of the window. `argmin` and `argmax` count from the window's start; your own reducer
/// lifts each item once, with its place in the line as its index. A `strided` input rolls along its first axis, and
/// gives a row-major output of its own shape. On the GPU this only enqueues work.
/// @throws invalid_argument if the window is under 1, or if `out` has the wrong length or overlaps an argument.
template <backend Where, input_range Input, window_argument Window, class Out, class Op>
void rolling_reduce(const Where& where, Input&& input, Window window, Out&& out, Op op) {
  detail::rolling("rolling_reduce", where, detail::as_view(input), 0, window, out, detail::none{}, op);
}

/// The same with `init` joined on the left of each result.
template <backend Where, input_range Input, window_argument Window, class Out, class Init, class Op>
void rolling_reduce(const Where& where, Input&& input, Window window, Out&& out, Init init, Op op) {
  detail::rolling("rolling_reduce", where, detail::as_view(input), 0, window, out, init, op);
}

/// As `rolling_reduce`, for each line of a `strided` input along `axis`. A negative axis counts from the last.
template <backend Where, input_range Input, window_argument Window, class Out, class Op>
void rolling_reduce_axis(const Where& where, Input&& input, int64_t axis, Window window, Out&& out, Op op) {
  detail::rolling("rolling_reduce_axis", where, detail::along_an_axis(input), axis, window, out, detail::none{}, op);
}

template <backend Where, input_range Input, window_argument Window, class Out, class Init, class Op>
void rolling_reduce_axis(const Where& where, Input&& input, int64_t axis, Window window, Out&& out, Init init, Op op) {
  detail::rolling("rolling_reduce_axis", where, detail::along_an_axis(input), axis, window, out, init, op);
}

}  // namespace warpfold
