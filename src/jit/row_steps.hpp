// The steps of WF_REDUCE_THEN_TRANSFORM, as fold/rows.hpp describes them. Only NVRTC compiles this file.
#pragma once

#include <warpfold/fold/rows.hpp>

namespace warpfold::detail::runtime {

/// `shared` does the work that is the same for all items of a line, and `own` the rest.
template <class Shared, class Own>
struct item_function {
  Shared shared;
  Own own;
};

/// With `none` as the term, it folds the items themselves.
template <class Term, class Fold>
struct stage {
  Term term;
  Fold fold;
};

/// A term is absent where its item is.
template <class Item, class Term>
using term_of = choose_t<may_be_absent<Item>, maybe<Term>, Term>;

template <class Terms>
using fold_of_sums = fold<sums_reducer, Terms, Terms, none, none>;

template <class Result>
WARPFOLD_HOST_DEVICE Result fields_of(const Result& result) {
  return result;
}

template <class T, int N, size_t... I>
WARPFOLD_HOST_DEVICE auto fields_of(const sums<T, N>& totals, index_list<I...> /*each*/) {
  return tuple(totals.each[I]...);
}

template <class T, int N>
WARPFOLD_HOST_DEVICE auto fields_of(const sums<T, N>& totals) {
  return fields_of(totals, typename indices_below<N>::type{});
}

/// What is known before stage S: the line's length and then each result, and what the next function made of those.
template <int S, class Found, class Shared>
struct known_before {
  Found found;
  Shared shared;
};

/// `Stages` is a tuple, or `none`.
template <class Function, class Summary, class Stages, int Count, bool StartsWithItems>
struct staged_steps : without_values {
  static constexpr int stages = Count;
  static constexpr bool calculates = true, starts_with_items = StartsWithItems;
  Function function;
  Summary of_line;
  Stages all;

  template <int S>
  WARPFOLD_HOST_DEVICE const auto& function_at() const {
    if constexpr (S == Count) return function;
    else return warpfold::get<S>(all).term;
  }

  template <int S, class Found>
  WARPFOLD_HOST_DEVICE auto before(const Found& found) const {
    const auto& next = function_at<S>();
    if constexpr (same<plain_t<decltype(next)>, none>) return known_before<S, Found, none>{found, {}};
    else return known_before<S, Found, decltype(next.shared(found))>{found, next.shared(found)};
  }

  WARPFOLD_HOST_DEVICE auto start(int64_t length) const { return before<0>(length); }

  template <int S>
  WARPFOLD_HOST_DEVICE const auto& fold() const {
    return warpfold::get<S>(all).fold;
  }

  template <int S, class Item, class Found, class Shared>
  WARPFOLD_HOST_DEVICE auto term(const Item& item, none /*value*/, const known_before<S, Found, Shared>& known) const {
    if constexpr (same<Shared, none>) {
      return item;
    } else {
      const auto made = function_at<S>().own(tuple<present_t<Item>, Shared>(detail::value_of(item), known.shared));
      if constexpr (may_be_absent<Item>) return detail::present_if(item.present, made);
      else return made;
    }
  }

  template <int S, class Known, class Result>
  WARPFOLD_HOST_DEVICE auto learn(const Known& known, const maybe<Result>& total) const {
    const auto fields = fields_of(total.value);
    return before<S + 1>(tuple<decltype(known.found), plain_t<decltype(fields)>>(known.found, fields));
  }

  template <class Item, class Found, class Shared>
  WARPFOLD_HOST_DEVICE auto result(const Item& item, none /*value*/,
                                   const known_before<Count, Found, Shared>& known) const {
    using both = tuple<present_t<Item>, Shared>;
    return detail::is_present(item) ? function.own(both(detail::value_of(item), known.shared))
                                    : decltype(function.own(declval<both>())){};
  }

  template <class Known>
  WARPFOLD_HOST_DEVICE auto summary(const Known& known) const {
    return of_line(known.found);
  }
};

}  // namespace warpfold::detail::runtime
