// What both back ends know of rolling windows.
//
// The tree of a window is a perfect subtree for each set bit of its length, the largest first, joined from the right.
// So both back ends *double*: the total of the 2^(k + 1) items from each row is the join of two totals of 2^k. On the
// way, each window takes the totals that it needs, the smallest first, into its *rest*. Near the end of a line a total
// covers the items that there are, which changes no tree.
//
// A *leading* window is one that the start of its line cuts short. Its subtrees lie elsewhere, as in a scan.
#pragma once

#include <warpfold/fold/compound.hpp>
#include <warpfold/fold/segments.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// The windows of lines of `length` rows. That of result i runs from row `i - behind` to row `i + ahead`, within the
/// line. Neither number exceeds `length - 1`.
struct line_windows {
  int64_t length;
  int64_t behind, ahead;
  int64_t min_count;

  /// A centred window of even length reaches one row farther behind than ahead. Requires `length > 0`.
  WARPFOLD_HOST_DEVICE static line_windows of(int64_t length, int64_t window, int64_t min_count, bool center) {
    const int64_t ahead = center ? (window - 1) / 2 : 0;
    return {length, lesser(window - 1 - ahead, length - 1), lesser(ahead, length - 1), min_count};
  }

  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t span() const { return behind + 1 + ahead; }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t start_of(int64_t result) const {
    return greater<int64_t>(result - behind, 0);
  }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t rows_of(int64_t result) const {
    return lesser(result + ahead + 1, length) - start_of(result);
  }
};

/// A job with a result for each item, laid out as a row-major table. With `HasMinCount`, windows may need more than one
/// item that is present.
template <class Job, bool HasMinCount>
struct rolling_job : Job {
  static constexpr bool counts_present = HasMinCount && may_be_absent<typename Job::state>;
};

/// Items are lifted once for all their windows, with their rows as indices. This makes an arg-reducer's index count
/// from the `start` of one window.
template <class Fold, class Reducer = decltype(Fold::reducer)>
struct window_indices {
  WARPFOLD_HOST_DEVICE static void count_from([[maybe_unused]] int64_t start,
                                              [[maybe_unused]] typename Fold::present_state& total) {
    if constexpr (one_of<Reducer, argmin, argmax>) total.index -= start;
  }
};

template <class Fold>
WARPFOLD_HOST_DEVICE void count_indices_from(int64_t start, typename Fold::state& total) {
  if constexpr (!may_be_absent<typename Fold::state>) window_indices<Fold>::count_from(start, total);
  else if (total.present) window_indices<Fold>::count_from(start, total.value);
}

template <class Fold, bool ByField, size_t... I, class... Parts>
struct window_indices<Fold, fused_reducer<ByField, index_list<I...>, Parts...>> {
  WARPFOLD_HOST_DEVICE static void count_from(int64_t start, typename Fold::present_state& total) {
    (detail::count_indices_from<Parts>(start, warpfold::get<I>(total)), ...);
  }
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
