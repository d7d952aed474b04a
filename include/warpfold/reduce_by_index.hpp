// reduce_by_index.
#pragma once

#include <warpfold/groups.hpp>

namespace warpfold {
namespace detail {

inline void check_plan_device(const char* call, const groups& plan, int device) {
  const auto place = [](int number) { return number < 0 ? std::string("the host") : "GPU " + std::to_string(number); };
  if (plan.device() != device)
    throw invalid_argument(call, "the plan is on " + place(plan.device()) + ", but the call runs on " + place(device) +
                                     "; make one there");
}

/// `given` is either the number of groups, or a `groups` plan, in which case `index` is the plan's order.
template <class Where, view View, view Index, class Groups, class Out, class Init, class Op>
void reduce_by_index(const Where& where, const View& input, const Index& index, const Groups& given, Out& destination,
                     const Init& init, const Op& op) {
  constexpr const char* call = "reduce_by_index";
  constexpr bool planned = same<Groups, groups>;
  static_assert(!View::counted_late, "warpfold: give the count that is read later to the index, not to the values");
  using fold = fold_t<typename View::item, Init, Op>;
  const default_float_mode mode;
  const by_rows rows{call};
  const int64_t lines = rows.line_count(input);
  int64_t count = 0;
  if constexpr (planned) count = given.count();
  else count = checked_groups(call, given);
  check_index_length(call, planned, index.size(), input.size());
  const int64_t results = checked_product(call, count, lines);
  const auto out = as_output(call, destination, results);

  if constexpr (can_fold<Where, View, fold, true>()) {
    if constexpr (can_write_many<plain_t<decltype(out)>, typename fold::result>()) {
      const auto memory = written(out, results);
      const named output{memory, "the output"};
      const named items{input, "the input"};
      const named numbers{index, planned ? "the plan" : "the index"};
      const named start{init, "the init"};
      if constexpr (is_cpu<Where>) {
        if constexpr (planned) check_plan_device(call, given, -1);
        check_for_cpu(call, where, output, items, numbers, start);
        check_apart(call, output, items, numbers, start);
        const auto checked = verified(call, where, input);
        const auto job =
            rows.job(checked, out, detail::bind<typename decltype(checked)::item>(init, op), log_cpu_column_tile);
        if constexpr (!planned) cpu_by_index(call, where, job, verified(call, where, index), count);
        else if (results > 0)
          cpu_segments(call, where, detail::in_order(job, index), segments_at(given.offsets().data, count));
      } else {
#if WARPFOLD_HAS_GPU
        const auto context = context_of(call, where);
        if constexpr (planned && !is_measure<Where>) check_plan_device(call, given, context.launcher().device());
        context.check(output, items, numbers, start);
        if constexpr (!is_measure<Where>) check_apart(call, output, items, numbers, start);
        if (results == 0) return;
        const auto job = rows.job(input, out, detail::bind<typename View::item>(init, op), log_gpu_column_tile);
        if constexpr (planned)
          gpu_grouped(context, detail::in_order(job, index), segments_at(given.offsets().data, count));
        else gpu_by_index(context, job, index, count);
#endif
      }
    }
  }
}

}  // namespace detail

/// Writes, for each g below `count`, what `reduce` gives for the items whose `index` is g, in the order of the input.
///
///     warpfold::reduce_by_index(where, values, std::vector{2, 0, -1, 2}, 3, sums, warpfold::sum{});
///
/// A `strided` input is grouped along its first axis, and each group gives a row of results. An item whose index is
/// negative or absent is in no group. Arg-reducers give positions in the input. `op` must have a result for no items.
/// On the GPU this only enqueues work, and an index of `count` or more counts as absent; `check_groups` reports it.
/// @throws invalid_argument if a length is wrong, if `out` overlaps an input, or on the CPU if an index is too large.
template <backend Where, input_range Input, input_range Index, detail::integer Count, class Out, class Op>
void reduce_by_index(const Where& where, Input&& values, Index&& index, Count count, Out&& out, Op op) {
  detail::require_places<Index>();
  detail::reduce_by_index(where, detail::as_view(values), detail::as_view(index), count, out, detail::none{}, op);
}

/// The same with `init` joined on the left of each group.
template <backend Where, input_range Input, input_range Index, detail::integer Count, class Out, class Init, class Op>
void reduce_by_index(const Where& where, Input&& values, Index&& index, Count count, Out&& out, Init init, Op op) {
  detail::require_places<Index>();
  detail::reduce_by_index(where, detail::as_view(values), detail::as_view(index), count, out, init, op);
}

/// The same with a plan in place of the index and the count.
/// @throws invalid_argument if the plan is for another length or another device.
template <backend Where, input_range Input, class Out, class Op>
void reduce_by_index(const Where& where, Input&& values, const groups& plan, Out&& out, Op op) {
  detail::reduce_by_index(where, detail::as_view(values), plan.order(), plan, out, detail::none{}, op);
}

template <backend Where, input_range Input, class Out, class Init, class Op>
void reduce_by_index(const Where& where, Input&& values, const groups& plan, Out&& out, Init init, Op op) {
  detail::reduce_by_index(where, detail::as_view(values), plan.order(), plan, out, init, op);
}

}  // namespace warpfold
