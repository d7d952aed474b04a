// Folds that are made of other folds: those behind `fuse`, `each` and `skip_nan`.
#pragma once

#include <warpfold/core/tuple.hpp>
#include <warpfold/fold/fold.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold {

struct count;

namespace detail {

template <size_t... I>
struct index_list {};
template <size_t Count, size_t... I>
struct indices_below : indices_below<Count - 1, Count - 1, I...> {};
template <size_t... I>
struct indices_below<0, I...> : type_is<index_list<I...>> {};

template <class Item>
inline constexpr size_t field_count = 0;
template <class... Fields>
inline constexpr size_t field_count<tuple<Fields...>> = sizeof...(Fields);

/// What part `I` of a fused fold receives: the whole item, or with `ByField` its field `I`.
template <bool ByField, size_t I, class Item>
WARPFOLD_HOST_DEVICE const auto& share_of(const Item& item) {
  if constexpr (ByField) return warpfold::get<I>(item);
  else return item;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

/// Runs the folds `Parts` side by side. Each gets the whole item, or with `ByField` its own field of the item.
template <bool ByField, class Indices, class... Parts>
struct fused_reducer;

template <class Reducer>
concept statistic = requires { typename Reducer::is_statistic; };

/// Whether an item's index may change a fold's result.
template <class Fold, class Reducer = decltype(Fold::reducer)>
inline constexpr bool uses_index =
    !instance_of<Reducer, operator_reducer> && !same<Reducer, count> && !statistic<Reducer>;
template <class Fold, bool ByField, class Indices, class... Parts>
inline constexpr bool uses_index<Fold, fused_reducer<ByField, Indices, Parts...>> = (uses_index<Parts> || ...);

template <bool ByField, size_t... I, class... Parts>
struct fused_reducer<ByField, index_list<I...>, Parts...> {
  using state = tuple<typename Parts::state...>;
  using result = tuple<typename Parts::result...>;
  static constexpr bool has_empty = (Parts::has_empty && ...);
  tuple<Parts...> parts;

  template <class Item>
  WARPFOLD_HOST_DEVICE state lift(const Item& item, int64_t index) const {
    return state(warpfold::get<I>(parts).lift(detail::share_of<ByField, I>(item), index)...);
  }

  WARPFOLD_HOST_DEVICE state combine(state left, state right) const {
    return state(
        warpfold::get<I>(parts).combine(std::move(warpfold::get<I>(left)), std::move(warpfold::get<I>(right)))...);
  }

  template <int N, class ItemAt, class PresentAt>
  WARPFOLD_HOST_DEVICE state tree_with_gaps(const ItemAt& item_at, const PresentAt& present_at) const {
    return state(gapped_run_of<I, N>(item_at, present_at)...);
  }

  WARPFOLD_HOST_DEVICE static state with_known_count(state total, int64_t items) {
    return state(Parts::counted(std::move(warpfold::get<I>(total)), items)...);
  }

  template <bool SkipsNan = false>
  WARPFOLD_HOST_DEVICE result finish(state total) const {
    return result(warpfold::get<I>(parts).template finish<SkipsNan>(std::move(warpfold::get<I>(total))).value...);
  }

  WARPFOLD_HOST_DEVICE result finish_without_nans(state total) const { return finish<true>(std::move(total)); }

  template <bool SkipsNan, class State>
    requires has_empty
  WARPFOLD_HOST_DEVICE result all_absent() const {
    return result(warpfold::get<I>(parts).template finish_absent<SkipsNan>().value...);
  }

  WARPFOLD_HOST_DEVICE result empty() const
    requires has_empty
  {
    return result(warpfold::get<I>(parts).finish_empty().value...);
  }

  template <class State>
    requires(offers_padding<decltype(Parts::reducer), typename Parts::present_state> && ...) &&
            (same<typename Parts::state, typename Parts::present_state> && ...)
  WARPFOLD_HOST_DEVICE static State padding() {
    return State(decltype(Parts::reducer)::template padding<typename Parts::state>()...);
  }

  template <int N, class ItemAt, class IndexAt>
  WARPFOLD_HOST_DEVICE state lift_run(const ItemAt& item_at, const IndexAt& index_at) const {
    return state(run_of<I, Parts, N>(item_at, index_at)...);
  }

 private:
  template <size_t Number, int N, class ItemAt, class PresentAt>
  WARPFOLD_HOST_DEVICE auto gapped_run_of(const ItemAt& item_at, const PresentAt& present_at) const {
    return warpfold::get<Number>(parts).template tree_with_gaps<N>(
        [&](int k) { return detail::share_of<ByField, Number>(item_at(k)); }, present_at);
  }

  template <size_t Number, class Part, int N, class ItemAt, class IndexAt>
  WARPFOLD_HOST_DEVICE typename Part::state run_of(const ItemAt& item_at, const IndexAt& index_at) const {
    maybe<typename Part::state> total;
    warpfold::get<Number>(parts).template add_run<N>(
        total, [&](int k) { return detail::share_of<ByField, Number>(item_at(k)); }, index_at);
    return std::move(total.value);
  }
};

template <class Reducer>
inline constexpr bool is_fused = false;
template <bool ByField, class Indices, class... Parts>
inline constexpr bool is_fused<fused_reducer<ByField, Indices, Parts...>> = true;

template <class T>
inline constexpr bool may_be_nan = number<T> && !integer<T>;
template <class... Fields>
inline constexpr bool may_be_nan<tuple<Fields...>> = (may_be_nan<Fields> || ...);

/// Whether any part or field is NaN.
template <class T>
WARPFOLD_HOST_DEVICE bool has_nan(const T& item) {
  if constexpr (!may_be_nan<T>) {
    return false;
  } else if constexpr (complex_number<T>) {
    const auto parts = detail::bit_cast<parts_t<T>>(item);
    return detail::has_nan(parts.real) || detail::has_nan(parts.imaginary);
  } else if constexpr (number<T>) {
    const auto value = detail::convert<promoted_t<T>>(item);
    return value != value;
  } else if constexpr (has_tail<T>) {
    return detail::has_nan(item.head) || detail::has_nan(item.tail);
  } else {
    return detail::has_nan(item.head);
  }
}

struct drop_nans {
  template <class Input>
  WARPFOLD_HOST_DEVICE static maybe<present_t<Input>> of(const Input& input) {
    if (!detail::is_present(input)) return {};
    return detail::present_if(!detail::has_nan(detail::value_of(input)), detail::value_of(input));
  }
};

struct keep_fields_apart {
  template <class Input>
  WARPFOLD_HOST_DEVICE static auto of(const Input& input) {
    return input.fields;
  }
};

/// `Fold`, with each `Input` passed through `Screen::of` first.
template <class Fold, class Input, class Screen>
struct screened_fold : Fold {
  using state = typename Fold::state;
  static constexpr bool skips_nan = same<Screen, drop_nans> || Fold::skips_nan;

  WARPFOLD_HOST_DEVICE static auto screened(const Input& input) { return Screen::of(input); }

  WARPFOLD_HOST_DEVICE state lift(const Input& input, int64_t index) const {
    return Fold::lift(screened(input), index);
  }

  WARPFOLD_HOST_DEVICE void add(maybe<state>& total, const Input& input, int64_t index) const {
    Fold::add(total, screened(input), index);
  }

  template <int N, class ItemAt, class IndexAt>
  WARPFOLD_HOST_DEVICE void add_run(maybe<state>& total, const ItemAt& item_at, const IndexAt& index_at) const {
    Fold::template add_run<N>(total, [&](int k) { return screened(item_at(k)); }, index_at);
  }

  template <bool SkipsNan = false>
  WARPFOLD_HOST_DEVICE maybe<typename Fold::result> finish(state total) const {
    return Fold::template finish<(SkipsNan || skips_nan)>(std::move(total));
  }

  template <bool SkipsNan = false>
  WARPFOLD_HOST_DEVICE maybe<typename Fold::result> finish_absent() const {
    return Fold::template finish_absent<(SkipsNan || skips_nan)>();
  }
};

}  // namespace detail

template <bool ByField, class Indices, class... Parts>
struct operator_traits<detail::fused_reducer<ByField, Indices, Parts...>> {
  static constexpr bool any_grouping = (Parts::any_grouping && ...);
  static constexpr bool commutes = (Parts::any_order && ...);
};

}  // namespace warpfold
WARPFOLD_END_SHARED_CODE
