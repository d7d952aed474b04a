// The steps of WF_REDUCE_THEN_TRANSFORM, as fold/rows.hpp describes them. Only NVRTC compiles this file.
#pragma once

#include <warpfold/fold/rows.hpp>

namespace warpfold::detail::runtime {

/// With `none` as the term, it folds the items themselves.
template <class Term, class Fold>
struct stage {
  Term term;
  Fold fold;
};

/// A term is absent where its item is.
template <class Item, class Term>
using term_of = choose_t<may_be_absent<Item>, maybe<Term>, Term>;

/// What is known is the line's length, and then each result. `Stages` is a tuple, or `none`.
template <class Function, class Summary, class Stages, int Count>
struct staged_steps : without_values {
  static constexpr int stages = Count;
  static constexpr bool calculates = true;
  Function function;
  Summary summary;
  Stages all;

  WARPFOLD_HOST_DEVICE static int64_t start(int64_t length) { return length; }

  template <int S>
  WARPFOLD_HOST_DEVICE const auto& fold() const {
    return warpfold::get<S>(all).fold;
  }

  template <int S, class Item, class Known>
  WARPFOLD_HOST_DEVICE auto term(const Item& item, none /*value*/, const Known& known) const {
    const auto& own = warpfold::get<S>(all).term;
    if constexpr (same<plain_t<decltype(own)>, none>) return item;
    else if constexpr (may_be_absent<Item>) return detail::present_if(item.present, own(tuple<present_t<Item>, Known>(item.value, known)));
    else return own(tuple<Item, Known>(item, known));
  }

  template <int S, class Known, class Result>
  WARPFOLD_HOST_DEVICE static tuple<Known, Result> learn(const Known& known, const maybe<Result>& found) {
    return {known, found.value};
  }

  template <class Item, class Known>
  WARPFOLD_HOST_DEVICE auto result(const Item& item, none /*value*/, const Known& known) const {
    using both = tuple<present_t<Item>, Known>;
    return detail::is_present(item) ? function(both(detail::value_of(item), known)) : decltype(function(declval<both>())){};
  }
};

}  // namespace warpfold::detail::runtime
