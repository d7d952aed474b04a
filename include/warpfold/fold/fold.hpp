// A fold is a reducer bound to an item type, an init and an empty result. It is all that a back end knows about what it
// computes.
#pragma once

#include <warpfold/core/maybe.hpp>
#include <warpfold/fold/reducers.hpp>
#include <warpfold/fold/tree.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold {

/// An init or a count that is read from memory only when the work runs, on the back end that runs it. Earlier work on a
/// stream can therefore produce the value.
template <class T>
struct device_value {
  using value_type = T;
  const T* pointer;

  WARPFOLD_HOST_DEVICE explicit device_value(const T* address) : pointer(address) {}
};

namespace detail {

/// Whether an init is read when the work runs, as `*init.pointer`. True of `device_value`, and of similar wrappers
/// around other iterators.
template <class Init>
inline constexpr bool read_late = instance_of<Init, device_value>;

template <class Init>
WARPFOLD_HOST_DEVICE decltype(auto) late_value(const Init& init) {
  if constexpr (instance_of<Init, device_value>) return detail::value_at(init.pointer);
  else return *init.pointer;
}

template <class Reducer, class State>
WARPFOLD_HOST_DEVICE constexpr operator_kind kind_of_combine() {
  if constexpr (requires { Reducer::template kind<State>; }) return Reducer::template kind<State>;
  else return operator_kind::unknown;
}

template <class Reducer, int N, class ItemAt, class IndexAt>
concept lifts_runs = requires(Reducer& reducer, const ItemAt& item_at, const IndexAt& index_at) {
  reducer.template lift_run<N>(item_at, index_at);
};

template <class Reducer, int N, class ItemAt, class PresentAt>
concept skips_gaps = requires(Reducer& reducer, const ItemAt& item_at, const PresentAt& present_at) {
  reducer.template tree_with_gaps<N>(item_at, present_at);
};

template <class Reducer, class State>
concept offers_padding = requires { Reducer::template padding<State>(); };

template <class Reducer, bool SkipsNan, class State>
concept has_absent_result = requires(Reducer& reducer) { reducer.template all_absent<SkipsNan, State>(); };

template <class Reducer>
concept wraps_any_grouping = declared_any_grouping<typename Reducer::operator_type>;

/// Whether the reducer has `void add(state&, item)`. An unrelated member called `add` is told apart because it returns
/// something, or takes its state by value.
template <class Reducer, class State, class Item>
concept updates_in_place = requires(Reducer& reducer, State& total, const Item& item) {
  requires same<decltype(reducer.add(total, item)), void>;
} && !requires(Reducer& reducer, const Item& item) { reducer.add(declval<State>(), item); };

/// `Input` is what the view yields: an item, or a `maybe` of one. `Item` is what the reducer is given: the item's type,
/// unless `accumulate_as` named another. `Init` and `Fallback` may be `none`.
template <class Reducer, class Input, class Item, class Init, class Fallback>
struct fold {
  using item = Item;
  using present_state = plain_t<decltype(declval<Reducer&>().lift(declval<const Item&>(), int64_t{}))>;
  /// An absent item keeps its place in the tree as an absent state.
  using state = choose_t<may_be_absent<Input>, maybe<present_state>, present_state>;
  using result = plain_t<decltype(declval<Reducer&>().finish(declval<present_state>()))>;

  static constexpr bool adds_in_place = updates_in_place<Reducer, present_state, Item>;
  static constexpr bool any_order =
      adds_in_place || declared_any_order<Reducer> || requires { requires Reducer::template any_order<present_state>; };
  static constexpr bool any_grouping = any_order || declared_any_grouping<Reducer> || wraps_any_grouping<Reducer>;
  /// The known operator that `combine` is, if any.
  static constexpr operator_kind kind =
      may_be_absent<Input> ? operator_kind::unknown : kind_of_combine<Reducer, present_state>();
  /// Whether an absent state holds padding, so that it can be joined like any other, with no branch.
  static constexpr bool pads_absent = may_be_absent<Input> && offers_padding<Reducer, present_state>;
  static constexpr bool has_empty = !same<Fallback, none> || !same<Init, none> || requires(Reducer& r) { r.empty(); } ||
                                    requires(Reducer& r) { r.template empty<present_state>(); };

  static constexpr bool skips_nan = false;
  template <bool SkipsNan>
  static constexpr bool tells_absent_from_empty =
      same<Fallback, none> && same<Init, none> && has_absent_result<Reducer, SkipsNan, present_state>;

  mutable Reducer reducer;
  Init init;
  Fallback fallback;

  /// The input as the fold sees it, for code that bypasses `lift` and `add`. Derived folds hide this to filter items.
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter)
  WARPFOLD_HOST_DEVICE static const Input& screened(const Input& input) { return input; }

  WARPFOLD_HOST_DEVICE state lift(const Input& input, int64_t index) const {
    if constexpr (pads_absent) {
      return detail::present_if(input.present, input.present ? reducer.lift(as_item(input.value), index)
                                                             : Reducer::template padding<present_state>());
    } else if constexpr (may_be_absent<Input>) {
      return input.present ? state(reducer.lift(as_item(input.value), index)) : state();
    } else {
      return reducer.lift(as_item(input), index);
    }
  }

  WARPFOLD_HOST_DEVICE state combine(state left, state right) const {
    if constexpr (pads_absent) {
      return detail::present_if((int{left.present} | int{right.present}) != 0,
                                reducer.combine(left.value, right.value));
    } else if constexpr (may_be_absent<Input>) {
      if (!left.present) return right;
      if (!right.present) return left;
      return state(reducer.combine(std::move(left.value), std::move(right.value)));
    } else {
      return reducer.combine(std::move(left), std::move(right));
    }
  }

  /// Gives back `total`, the state of `count` items. If it holds their number, the compiler then knows that too, and
  /// drops the code that would have counted them.
  WARPFOLD_HOST_DEVICE static state counted(state total, [[maybe_unused]] int64_t count) {
    if constexpr (!may_be_absent<Input> && requires { Reducer::with_known_count(total, count); })
      return Reducer::with_known_count(total, count);
    else return total;
  }

  /// The tree over N items, with padding for those that are absent. Requires a reducer that ignores indices.
  template <int N, class ItemAt, class PresentAt>
  WARPFOLD_HOST_DEVICE present_state tree_with_gaps(const ItemAt& item_at, const PresentAt& present_at) const {
    const auto converted_at = [&](int k) -> Item { return as_item(item_at(k)); };
    if constexpr (skips_gaps<Reducer, N, decltype(converted_at), PresentAt>) {
      return reducer.template tree_with_gaps<N>(converted_at, present_at);
    } else {
      const auto lifted = [&](int k) {
        return present_at(k) ? reducer.lift(converted_at(k), 0) : Reducer::template padding<present_state>();
      };
      return detail::tree<N>(lifted, reducer);
    }
  }

  WARPFOLD_HOST_DEVICE void merge(maybe<state>& total, state more) const {
    if (total.present) total.set(combine(std::move(total.value), std::move(more)));
    else total.set(std::move(more));
  }

  /// Adds one item to a worker's running `total`. For any-order folds only.
  WARPFOLD_HOST_DEVICE void add(maybe<state>& total, const Input& input, int64_t index) const {
    if constexpr (adds_in_place) {
      if (total.present && detail::is_present(total.value)) {
        if (detail::is_present(input)) reducer.add(present_part(total.value), as_item(detail::value_of(input)));
        return;
      }
    }
    merge(total, lift(input, index));
  }

  /// Adds `item_at(0 .. N - 1)`, whose indices `index_at` gives in rising order. For any-order folds only.
  template <int N, class ItemAt, class IndexAt>
  WARPFOLD_HOST_DEVICE void add_run(maybe<state>& total, const ItemAt& item_at, const IndexAt& index_at) const {
    if constexpr (same<Input, Item> && lifts_runs<Reducer, N, ItemAt, IndexAt>) {
      merge(total, reducer.template lift_run<N>(item_at, index_at));
    } else if constexpr (integer<state> && kind != operator_kind::unknown) {
      state run = empty_result<kind, state>();
      WARPFOLD_UNROLL
      for (int k = 0; k < N; ++k) run = combine(run, lift(item_at(k), index_at(k)));
      merge(total, run);
    } else {
      WARPFOLD_UNROLL
      for (int k = 0; k < N; ++k) add(total, item_at(k), index_at(k));
    }
  }

  /// The result for items whose state is `total`. It is absent only if all the items are absent and there is no empty
  /// result. `SkipsNan` says that NaN items were made absent, which changes the result of some reducers.
  template <bool SkipsNan = false>
  WARPFOLD_HOST_DEVICE maybe<result> finish(state total) const {
    if (!detail::is_present(total)) return finish_absent<SkipsNan>();
    present_state& own = present_part(total);
    if constexpr (!same<Init, none>) return maybe<result>(reducer.finish(reducer.combine(initial(), std::move(own))));
    else if constexpr (SkipsNan && requires { reducer.finish_without_nans(own); })
      return maybe<result>(reducer.finish_without_nans(std::move(own)));
    else return maybe<result>(reducer.finish(std::move(own)));
  }

  /// The result when there are items, but all are absent.
  template <bool SkipsNan = false>
  WARPFOLD_HOST_DEVICE maybe<result> finish_absent() const {
    if constexpr (tells_absent_from_empty<SkipsNan>)
      return maybe<result>(reducer.template all_absent<SkipsNan, present_state>());
    else return finish_empty();
  }

  WARPFOLD_HOST_DEVICE maybe<result> finish_empty() const {
    if constexpr (!same<Fallback, none>) return maybe<result>(fallback);
    else if constexpr (!same<Init, none>) return maybe<result>(reducer.finish(initial()));
    else if constexpr (requires { reducer.empty(); }) return maybe<result>(reducer.empty());
    else if constexpr (has_empty) return maybe<result>(reducer.template empty<present_state>());
    else return {};
  }

  WARPFOLD_HOST_DEVICE present_state initial() const {
    if constexpr (read_late<Init>) return reducer.lift(late_value(init), 0);
    else return init;
  }

 private:
  WARPFOLD_HOST_DEVICE static decltype(auto) as_item(const present_t<Input>& value) {
    if constexpr (same<present_t<Input>, Item>) return (value);
    else return detail::convert<Item>(value);
  }

  WARPFOLD_HOST_DEVICE static present_state& present_part(state& total) {
    if constexpr (may_be_absent<Input>) return total.value;
    else return total;
  }
};

/// Whether `*out` is a real object, to whose type a `Result` converts. Otherwise `*out` is a proxy, which does its own
/// conversion.
template <class Out, class Result, class Target = plain_t<decltype(*declval<Out&>())>>
concept stores_converted = same<decltype(*declval<Out&>()), Target&> && converts_to<Result, Target>;

template <class Out, class Result>
concept receives = requires(Out& out) { *out; } &&
                   (stores_converted<Out, Result> || requires(Out& out, Result result) { *out = std::move(result); });

/// Writes a result, if there is one, converting it once to the output's type. That type affects no earlier step.
template <class Out, class Result>
WARPFOLD_HOST_DEVICE void store(Out out, maybe<Result> result) {
  if (!result.present) return;
  if constexpr (stores_converted<Out, Result>) *out = detail::convert<plain_t<decltype(*out)>>(std::move(result.value));
  else *out = std::move(result.value);
}

}  // namespace detail
}  // namespace warpfold
WARPFOLD_END_SHARED_CODE
