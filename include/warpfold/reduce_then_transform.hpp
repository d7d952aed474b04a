// reduce_then_transform.
#pragma once

#include <warpfold/cpu/rows/typed.hpp>
#include <warpfold/host/rows.hpp>

namespace warpfold {
namespace detail {

template <class Where, view View, class Cut, class Out, class Init, class Op, class Function>
void reduce_then_transform(const Where& where, const View& input, Cut& cut, Out& out, const Init& init, const Op& op,
                           const Function& function) {
  using fold = fold_t<typename View::item, Init, Op>;
  if constexpr (can_fold<Where, View, fold, false>()) {
    constexpr bool is_callable =
        requires(Function& own, const present_t<typename View::item>& item, const typename fold::result& total) {
          requires !same<decltype(own(item, total)), void>;
        };
    static_assert(is_callable, "warpfold: the function must take an item and its line's result, and return a value");
    static_assert(!hides_return_type<Function> && !(is_cpu<Where> && is_device_lambda<Function>),
                  "warpfold: a __device__ lambda needs a trailing return type, and cannot run on the CPU");
    if constexpr (is_callable) {
      using result = plain_t<decltype(declval<Function&>()(declval<const present_t<typename View::item>&>(),
                                                           declval<const typename fold::result&>()))>;
      const auto make_job = [&]<class Items, bool IsTable, class To>(const line_job<Items, IsTable, To>& lines) {
        using steps = fold_then_function<fold_t<typename Items::item, Init, Op>, Function>;
        return row_job<Items, IsTable, To, steps>{
            lines, {{}, detail::bind<typename Items::item>(init, op), function}, {}};
      };
      run_lines<result>("reduce_then_transform", where, input, cut, out, named{init, "the init"}, make_job,
                        []<class Job>(const Job& job) { return transform_worker<Job>(job); });
    }
  }
}

}  // namespace detail

/// Writes `function(item, total)` for each item, where `total` is what `reduce` gives for the item's line: the same
/// bits.
///
///     warpfold::reduce_then_transform(where, warpfold::strided(data, {rows, columns}), -1, shares, warpfold::sum{},
///                                     [] __host__ __device__(float item, float total) { return item / total; });
///
/// `along` is an axis of a `strided` input, or else segments of the first axis, each of which then has its own total.
/// `out` is a row-major array of the input's shape, and may be the input's own. An absent item's result is zero, and
/// places in no segment are left as they are. On the GPU this only enqueues work, and a bad segment counts as empty.
/// @throws invalid_argument if the axis is out of range; if `out` has the wrong length, or overlaps an argument in any
/// other way; or on the CPU for a segment that is bad or overlaps another.
template <backend Where, input_range Input, axis_or_segments Along, class Out, class Op, class Function>
void reduce_then_transform(const Where& where, Input&& input, Along&& along, Out&& out, Op op, Function function) {
  detail::reduce_then_transform(where, detail::as_view(input), along, out, detail::none{}, op, function);
}

/// The same with `init` joined on the left of each total.
template <backend Where, input_range Input, axis_or_segments Along, class Out, class Init, class Op, class Function>
void reduce_then_transform(const Where& where, Input&& input, Along&& along, Out&& out, Init init, Op op,
                           Function function) {
  detail::reduce_then_transform(where, detail::as_view(input), along, out, init, op, function);
}

}  // namespace warpfold
