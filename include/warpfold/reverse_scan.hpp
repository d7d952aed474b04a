// Scans that run from the end.
//
// Result i is what `reduce` gives for the input with the items before i absent. So the tree is that of the whole line,
// operands stay in the input's order, and zeros at the end change no sum. `fold` is `op` or `init, op`, and the init
// joins on the right. `out`, and what is thrown, are as for the forward scans.
#pragma once

#include <warpfold/cpu/rows/typed.hpp>
#include <warpfold/host/rows.hpp>

namespace warpfold {
namespace detail {

template <bool Exclusive, class Where, view View, class Cut, class Out, class Init, class Op>
void reverse_scan(const Where& where, const View& input, Cut&& cut, Out& out, const Init& init, const Op& op) {
  using fold = fold_t<typename View::item, Init, Op>;
  if constexpr (can_fold<Where, View, fold, Exclusive>()) {
    const auto make_job = [&]<class Items, bool IsTable, class To>(const line_job<Items, IsTable, To>& lines) {
      using item = typename Items::item;
      return reverse_job<Items, IsTable, To, fold_t<item, Init, Op>, Exclusive>{lines, detail::bind<item>(init, op)};
    };
    run_lines<typename fold::result>(Exclusive ? "reverse_exclusive_scan" : "reverse_inclusive_scan", where, input, cut,
                                     out, named{init, "the init"}, make_job,
                                     []<class Job>(const Job& job) { return reverse_worker<Job>(job); });
  }
}

template <bool Exclusive, class Where, view View, class Cut, class Out, class Op>
void reverse_scan(const Where& where, const View& input, Cut&& cut, Out& out, const Op& op) {
  detail::reverse_scan<Exclusive>(where, input, cut, out, none{}, op);
}

}  // namespace detail

/// Writes, as item i of `out`, the fold of the items from i to the end.
///
///     warpfold::reverse_inclusive_scan(where, payments, still_to_pay, warpfold::sum{});
template <backend Where, input_range Input, class Out, class... Fold>
void reverse_inclusive_scan(const Where& where, Input&& input, Out&& out, Fold... fold) {
  detail::reverse_scan<false>(where, detail::as_view(input), detail::all_items{}, out, fold...);
}

/// The same for the items after i. So `op` must have a result for no items.
template <backend Where, input_range Input, class Out, class... Fold>
void reverse_exclusive_scan(const Where& where, Input&& input, Out&& out, Fold... fold) {
  detail::reverse_scan<true>(where, detail::as_view(input), detail::all_items{}, out, fold...);
}

/// `reverse_inclusive_scan` of each line along an axis, or of each segment.
template <backend Where, input_range Input, axis_or_segments Along, class Out, class... Fold>
void reverse_inclusive_scan_along(const Where& where, Input&& input, Along&& along, Out&& out, Fold... fold) {
  detail::reverse_scan<false>(where, detail::as_view(input), along, out, fold...);
}

template <backend Where, input_range Input, axis_or_segments Along, class Out, class... Fold>
void reverse_exclusive_scan_along(const Where& where, Input&& input, Along&& along, Out&& out, Fold... fold) {
  detail::reverse_scan<true>(where, detail::as_view(input), along, out, fold...);
}

}  // namespace warpfold
