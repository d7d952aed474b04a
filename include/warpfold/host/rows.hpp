// From a call's arguments to one of the jobs of fold/rows.hpp, and to its back end.
#pragma once

#include <warpfold/backend.hpp>
#include <warpfold/cpu/rows/tasks.hpp>
#include <warpfold/host/axes.hpp>
#include <warpfold/host/in_place.hpp>
#include <warpfold/host/lines.hpp>
#include <warpfold/segments.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/gpu/rows/hold_kernel.hpp>
#include <warpfold/gpu/rows/plan.hpp>
#include <warpfold/gpu/rows/walk_kernel.hpp>
#endif

namespace warpfold::detail {

/// What `run_lines` is told in place of an axis or of offsets: the line is all items, in row-major order.
struct all_items {};

/// The table of a shaped input's lines along `axis`.
template <view View>
auto lines_along(const char* call, const View& input, int axis) {
  return detail::rebuilt(detail::rebuilt(input, hide_gathers{call}), [&]<class Base>(const strided_view<Base>& array) {
    const layout& own = array.places;
    return table_view<Base, linear_map>{
        {own.shape[axis]}, array.base, own.origin, {own.strides[axis]}, own.map(call, other_axes(own.shape, axis))};
  });
}

/// Checks the arguments, and runs `make_job(line_job)`, with `make_worker(job)` on the CPU. `cut` is an axis, the
/// segments of the first axis, or `all_items`. `others` is all else that the job reads.
template <class Result, class Where, view View, class Cut, class Out, class Others, class MakeJob, class MakeWorker>
void run_lines(const char* call, const Where& where, const View& input, Cut& cut, Out& destination,
               const named<Others>& others, const MakeJob& make_job, [[maybe_unused]] const MakeWorker& make_worker) {
  static_assert(!View::counted_late, "warpfold: this algorithm needs an input whose length the host knows");
  constexpr bool is_listed = segment_list<Cut&>;
  constexpr bool is_table = has_shape<View> && !same<plain_t<Cut>, all_items>;
  const default_float_mode mode;
  const auto out = as_output(call, destination, item_count(input));  // NOLINT(*-qualified-auto): it may be an iterator.
  using out_type = plain_t<decltype(out)>;

  layout places{{item_count(input)}, {1}};
  if constexpr (is_table) places = leading_layout(input);
  int axis = 0;
  if constexpr (integer<plain_t<Cut>>) axis = checked_axis(call, static_cast<int64_t>(cut), places.shape);
  else checked_axis(call, 0, places.shape);
  const axis_lines lines = lines_of(places.shape, axis);
  const auto job_of = [&](const auto& items) {
    const auto job = [&]<view Items>(const Items& own) {
      return make_job(line_job<Items, is_table, out_type>{own, lines, out});
    };
    if constexpr (is_table) return job(detail::lines_along(call, items, axis));
    else return job(flatten{call}.of(items));
  };
  const auto segments = [&] {
    if constexpr (is_listed) return as_segments(call, cut);
    else return even_segments{1, lines.length};
  }();
  const auto bounds = [&] {
    if constexpr (is_listed) return segments.bounds;
    else return none{};
  }();

  if constexpr (can_write_many<out_type, Result>()) {
    const auto memory = written(out, item_count(input));
    const named output{memory, "the output"};
    const named items{input, "the input"};
    const named offsets{bounds, "the offsets"};
    if constexpr (!is_measure<Where>) {
      check_in_place_or_apart(call, output, input);
      check_apart(call, output, offsets, others);
    }
    if constexpr (!is_cpu<Where>) {
      const auto context = context_of(call, where);
      context.check(output, items, offsets, others);
      gpu_rows(context, job_of(input), segments, spacing_of(places, axis));
    } else {
      check_for_cpu(call, where, output, items, offsets, others);
      const auto job = job_of(verified(call, where, input));
      const auto run = [&](const auto& list) {
        cpu_rows(call, writing_to<out_type>(where), list, lines, [&] { return make_worker(job); });
      };
      if constexpr (is_listed) {
        const auto list = verified(call, where, segments);
        if constexpr (!input_range<Cut&>) detail::check_disjoint(call, list, lines.length);
        run(list);
      } else {
        run(segments);
      }
    }
  }
}

}  // namespace warpfold::detail

namespace warpfold {

/// An axis, of which a negative one counts from the last; or n + 1 offsets, or `segments`, that cut the first axis.
template <class Cut>
concept axis_or_segments = detail::integer<std::remove_cvref_t<Cut>> || segment_list<Cut>;

}  // namespace warpfold
