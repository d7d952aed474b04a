// segmented_reduce.
#pragma once

#include <warpfold/cpu/segments/segments.hpp>
#include <warpfold/segments.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/gpu/segments/kernel.hpp>
#include <warpfold/gpu/segments/plan.hpp>
#include <warpfold/gpu/segments/queue_kernel.hpp>
#endif

namespace warpfold {
namespace detail {

template <class Where, view View, class Offsets, class Out, class Init, class Op>
void segmented_reduce(const Where& where, const View& input, Offsets& offsets, Out& destination, const Init& init,
                      const Op& op) {
  constexpr const char* call = "segmented_reduce";
  using fold = fold_t<typename View::item, Init, Op>;
  const default_float_mode mode;
  const by_rows rows{call};
  const auto segments = as_segments(call, offsets);
  const int64_t results = checked_product(call, segments.size(), rows.line_count(input));
  const auto out = as_output(call, destination, results);

  if constexpr (can_fold<Where, View, fold, true>()) {
    if constexpr (can_write_many<plain_t<decltype(out)>, typename fold::result>()) {
      const auto memory = written(out, results);
      const named output{memory, "the output"};
      const named items{input, "the input"};
      const named bounds{segments.bounds, "the offsets"};
      const named start{init, "the init"};
      if constexpr (is_cpu<Where>) {
        check_for_cpu(call, where, output, items, bounds, start);
        check_apart(call, output, items, bounds, start);
        const auto checked = verified(call, where, input);
        const auto list = verified(call, where, segments);
        const auto job =
            rows.job(checked, out, detail::bind<typename decltype(checked)::item>(init, op), log_cpu_column_tile);
        cpu_segments(call, where, job, list);
      } else {
        const auto context = context_of(call, where);
        context.check(output, items, bounds, start);
        if constexpr (!is_measure<Where>) check_apart(call, output, items, bounds, start);
        if (results > 0)
          gpu_segments(context, rows.job(input, out, detail::bind<typename View::item>(init, op), log_gpu_column_tile),
                       segments);
      }
    }
  }
}

}  // namespace detail

/// Writes, for each segment, what `reduce` gives for its items alone. `offsets` is n + 1 integers, or `segments`.
///
///     warpfold::segmented_reduce(where, values, std::vector{0, 2, 2, 3}, sums, warpfold::sum{});
///
/// A `strided` input is cut along its first axis, and each segment gives a row of results. `op` must have a result for
/// no items. On the GPU this only enqueues work, and a bad segment counts as empty; `check_offsets` reports it.
/// @throws invalid_argument if `out` has the wrong length or overlaps an input, or on the CPU for a bad segment.
template <backend Where, input_range Input, segment_list Offsets, class Out, class Op>
void segmented_reduce(const Where& where, Input&& input, Offsets&& offsets, Out&& out, Op op) {
  detail::segmented_reduce(where, detail::as_view(input), offsets, out, detail::none{}, op);
}

/// The same with `init` joined on the left of each segment.
template <backend Where, input_range Input, segment_list Offsets, class Out, class Init, class Op>
void segmented_reduce(const Where& where, Input&& input, Offsets&& offsets, Out&& out, Init init, Op op) {
  detail::segmented_reduce(where, detail::as_view(input), offsets, out, init, op);
}

}  // namespace warpfold
