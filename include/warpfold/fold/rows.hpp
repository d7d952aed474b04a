// The jobs that go over a whole line, or a whole segment of one, and give a result for each item: a reduction and then
// a transform, or a scan from the end.
//
// The *steps* of the first kind have one or more *stages*, each of which folds a term of every item. What the stages
// have found out about a line is *known*. An item may carry a `value` from stage to stage, to save work.
//
//   stages                            their number, which may be 0
//   start(length)                     what is known at first
//   advance<S>(item, value, known)    the item's value from stage S on
//   term<S>(item, value, known)       what `fold<S>()` folds
//   learn<S>(known, total)            what is known after stage S; `total` is what that fold's `finish` gave
//   result(item, value, known)
//   has_costly_values                 whether it is better to keep the values than to work them out again
//   starts_with_items                 whether the first stage's terms are the items themselves, perhaps widened
//   calculates                        whether all of these may be given zeros in place of items that do not exist
#pragma once

#include <warpfold/fold/segments.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// The map of an array that has one item for each line.
struct constant_map : linear_map {
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): maps are never used through their bases.
  WARPFOLD_HOST_DEVICE int64_t operator()(int64_t /*i*/) const { return 0; }
};

/// The lines along one axis of an array, numbered in row-major order over the other axes.
struct axis_lines {
  int64_t count, length;
  divisor later;  // The items in all later axes, and so the distance between a line's neighbouring results.

  /// Where a line's results start in a row-major output.
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t origin_of(int64_t line) const {
    return line + (line / later * later.value() * (length - 1));
  }
};

/// How an input's lines lie in memory.
enum class line_spacing : uint8_t {
  packed,  // One after another, with no gaps.
  nearer,  // Neighbouring lines are nearer than a line's neighbouring items.
  other,
};

/// `View` is a table, or else the one line itself.
template <view View, bool IsTable, class Out>
struct line_job {
  View input;
  axis_lines lines;
  Out out;

  [[nodiscard]] WARPFOLD_HOST_DEVICE decltype(auto) line(int64_t number) const {
    if constexpr (IsTable) return detail::rebuilt(input, pick_line{number});
    else return (input);
  }
};

template <class Job>
using line_t = plain_t<decltype(declval<const Job&>().line(0))>;

/// `Out` is `none` if the items have no results. Unless `Summaries` is, it gets `steps.summary(known)` for each line.
template <view View, bool IsTable, class Out, class Steps, class Summaries = none>
struct row_job : line_job<View, IsTable, Out> {
  static constexpr bool is_scan = false;
  static constexpr int stages = Steps::stages;
  Steps steps;
  Summaries summaries;

  template <class Known>
  WARPFOLD_HOST_DEVICE void summarize([[maybe_unused]] int64_t place, [[maybe_unused]] const Known& known) const {
    if constexpr (!same<Summaries, none>)
      detail::store(summaries + place, maybe<decltype(steps.summary(known))>(steps.summary(known)));
  }
};

/// An item's value once `Stages` have begun.
template <int Stages, class Steps, class Item, class Known>
WARPFOLD_HOST_DEVICE auto value_after(const Steps& steps, const Item& item, const Known& known) {
  if constexpr (Stages == 0 || same<typename Steps::value, none>) return typename Steps::value{};
  else return steps.template advance<Stages - 1>(item, detail::value_after<Stages - 1>(steps, item, known), known);
}

template <class Steps, int S>
using stage_fold_t = plain_t<decltype(declval<const Steps&>().template fold<S>())>;

/// The part common to steps whose items carry no value.
struct without_values {
  using value = none;
  static constexpr bool has_costly_values = false, starts_with_items = false;

  template <int S, class Item, class Known>
  WARPFOLD_HOST_DEVICE static none advance(const Item& /*item*/, none /*value*/, const Known& /*known*/) {
    return {};
  }
};

template <floating T, int N>
struct sums {
  T each[N];
};

template <class T, int N>
inline constexpr bool has_padding<operator_kind::plus, sums<T, N>> = true;

/// Makes several sums in one stage. An item is a tuple of their terms.
struct sums_reducer {
  template <class State>
  static constexpr operator_kind kind = operator_kind::plus;

  template <class T, class... Rest>
  WARPFOLD_HOST_DEVICE auto lift(const tuple<T, Rest...>& terms, int64_t /*index*/) const {
    return detail::spread([](auto... each) { return sums<T, sizeof...(each)>{each...}; }, terms);
  }
  template <class T, int N>
  WARPFOLD_HOST_DEVICE sums<T, N> combine(sums<T, N> left, const sums<T, N>& right) const {
    for (int k = 0; k < N; ++k) left.each[k] = detail::add(left.each[k], right.each[k]);
    return left;
  }
  template <class State>
  WARPFOLD_HOST_DEVICE State finish(const State& state) const {
    return state;
  }
  template <class State>
  WARPFOLD_HOST_DEVICE static State padding() {
    State made{};
    for (auto& each : made.each) each = -0.0F;
    return made;
  }
};

/// The steps of `reduce_then_transform`.
template <class Fold, class Function>
struct fold_then_function : without_values {
  static constexpr int stages = 1;
  static constexpr bool calculates = false;
  using total = maybe<typename Fold::result>;
  Fold folding;
  mutable Function function;

  WARPFOLD_HOST_DEVICE static none start(int64_t /*length*/) { return {}; }

  template <int S>
  [[nodiscard]] WARPFOLD_HOST_DEVICE const Fold& fold() const {
    return folding;
  }

  template <int S, class Item>
  WARPFOLD_HOST_DEVICE static Item term(const Item& item, none /*value*/, none /*known*/) {
    return item;
  }

  template <int S>
  WARPFOLD_HOST_DEVICE static total learn(none /*known*/, const total& found) {
    return found;
  }

  template <class Item>
  [[nodiscard]] WARPFOLD_HOST_DEVICE auto result(const Item& item, none /*value*/, const total& known) const {
    if constexpr (may_be_absent<Item>) {
      if (!item.present) return plain_t<decltype(function(item.value, known.value))>{};
    }
    return function(detail::value_of(item), known.value);
  }
};

/// Result i is the fold of the items from i on, or if `Exclusive` of those after it, in the tree of the whole line.
template <view View, bool IsTable, class Out, class Fold, bool Exclusive>
struct reverse_job : line_job<View, IsTable, Out> {
  static constexpr bool is_scan = true, from_end = true;
  static constexpr bool exclusive = Exclusive;
  static constexpr int stages = 1;
  using state = typename Fold::state;
  Fold fold;

  /// The init joins on the right.
  [[nodiscard]] WARPFOLD_HOST_DEVICE maybe<typename Fold::result> finish(state total) const {
    if constexpr (!same<decltype(fold.init), none>) {
      if (detail::is_present(total))
        return maybe<typename Fold::result>(
            fold.reducer.finish(fold.reducer.combine(detail::value_of(total), fold.initial())));
    }
    return fold.finish(std::move(total));
  }
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
