// reduce_axes.
#pragma once

#include <warpfold/backend.hpp>
#include <warpfold/cpu/segments/segments.hpp>
#include <warpfold/host/axes.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/gpu/axes/kernel.hpp>
#include <warpfold/gpu/axes/plan.hpp>
#include <warpfold/gpu/axes/transposed_kernel.hpp>
#endif

namespace warpfold {
namespace detail {

template <view View, class Out, class Fold>
void cpu_axes(const char* call, const cpu& where, const View& input, const axis_split& split, const Out& out,
              const Fold& fold) {
  auto job = split.table_job(input, out, fold, log_cpu_column_tile);
  if constexpr (suits_lanes<decltype(job.input), Fold>) {
    const int64_t lines = split.line_count();
    job.lines =
        tiled(lines, true, log_lane_tile(where, lines, split.line_length(), split.lines_are_nearer()), split.outputs());
  } else if (split.has_plain_lines(input)) {
    return cpu_segments(call, where, split.plain_job(input, out, fold), split.plain_segments());
  }
  cpu_segments(call, where, job, split.table_segments());
}

template <class Where, view View, class Out, class Init, class Op>
void reduce_axes(const Where& where, const View& input, const dimensions& axes, Out& destination, const Init& init,
                 const Op& op) {
  constexpr const char* call = "reduce_axes";
  using fold = fold_t<typename View::item, Init, Op>;
  const default_float_mode mode;
  static_assert(has_shape<View>, "warpfold: reduce_axes needs an input with a shape; wrap it in warpfold::strided");
  if constexpr (has_shape<View> && can_fold<Where, View, fold, false>()) {
    const auto arrays = detail::rebuilt(input, hide_gathers{call});
    axis_split split(call, leading_layout(arrays), axes);
    if constexpr (ignores_places<fold>) split.ignore_order();
    const auto out = as_output(call, destination, split.line_count());
    if (!fold::has_empty && split.line_length() == 0 && split.line_count() > 0) throw_no_result(call);

    if constexpr (can_write_many<plain_t<decltype(out)>, typename fold::result>()) {
      const auto memory = written(out, split.line_count());
      const named output{memory, "the output"};
      const named items{input, "the input"};
      const named start{init, "the init"};
      if constexpr (is_cpu<Where>) {
        check_for_cpu(call, where, output, items, start);
        check_apart(call, output, items, start);
        const auto checked = detail::rebuilt(verified(call, where, input), hide_gathers{call});
        if (split.line_count() > 0)
          cpu_axes(call, where, checked, split, out, detail::bind<typename decltype(checked)::item>(init, op));
      } else {
        const auto context = context_of(call, where);
        context.check(output, items, start);
        if constexpr (!is_measure<Where>) check_apart(call, output, items, start);
        if (split.line_count() > 0) gpu_axes(context, arrays, split, out, detail::bind<typename View::item>(init, op));
      }
    }
  }
}

}  // namespace detail

/// Folds a `strided` input over `axes`. Negative axes count from the last. Writes one result for each position in the
/// other axes, in row-major order.
///
///     warpfold::reduce_axes(where, warpfold::strided(data, {rows, columns}), {0}, column_sums, warpfold::sum{});
///
/// Items are numbered in row-major order of the reduced axes, whatever the strides and the order of `axes`. On the GPU
/// this only enqueues work.
/// @throws invalid_argument if an axis is repeated or out of range, if `out` has the wrong length or overlaps
///         the input, or if a reduced axis is empty and `op` has no result for that.
template <backend Where, input_range Input, class Out, class Op>
void reduce_axes(const Where& where, Input&& input, const dimensions& axes, Out&& out, Op op) {
  detail::reduce_axes(where, detail::with_shape(input), axes, out, detail::none{}, op);
}

/// The same with `init` joined on the left of each result.
template <backend Where, input_range Input, class Out, class Init, class Op>
void reduce_axes(const Where& where, Input&& input, const dimensions& axes, Out&& out, Init init, Op op) {
  detail::reduce_axes(where, detail::with_shape(input), axes, out, init, op);
}

}  // namespace warpfold
