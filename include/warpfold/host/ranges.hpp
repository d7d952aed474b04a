// Converts users' ranges and iterators to views and outputs. Contiguous ones become pointers.
#pragma once

#include <type_traits>

#include <warpfold/host/errors.hpp>
#include <warpfold/host/iterators.hpp>
#include <warpfold/views/views.hpp>

namespace warpfold {
namespace detail {

/// Looser than `std::random_access_iterator`, which many of Thrust's iterators fail.
template <class Iterator>
concept indexable = requires(Iterator first, std::iter_difference_t<Iterator> i) {
  { first[i] } -> std::convertible_to<std::iter_value_t<Iterator>>;
  first - first;
};

template <class Range>
concept has_ends = requires(Range& range) {
  range.begin();
  range.end();
};

template <class Iterator>
auto unwrapped(Iterator first) {
  if constexpr (std::contiguous_iterator<Iterator>) return std::to_address(first);
  // Thrust's own function, found by ADL.
  else if constexpr (requires { try_unwrap_contiguous_iterator(first); }) return try_unwrap_contiguous_iterator(first);
  else return first;
}

template <class Iterator>
auto view_from(Iterator first, int64_t count) {
  using raw = decltype(detail::unwrapped(first));
  if constexpr (std::is_pointer_v<raw>) return span_view<std::remove_pointer_t<raw>>{{count}, detail::unwrapped(first)};
  else return iterator_view<Iterator, std::iter_value_t<Iterator>, std::iter_difference_t<Iterator>>{{count}, first};
}

template <class Range>
int64_t length_of(Range& range) {
  if constexpr (requires { std::size(range); }) return static_cast<int64_t>(std::size(range));
  else return static_cast<int64_t>(range.end() - range.begin());
}

}  // namespace detail

/// One of our views, or a sized random-access range.
template <class Input>
concept input_range = detail::view<std::remove_cvref_t<Input>> || requires(Input& input) {
  { std::begin(input) } -> detail::indexable;
  requires requires { std::size(input); } || requires { input.end() - input.begin(); };
};

namespace detail {

/// The view of an input. Arrays become read-only, so that const and mutable ones share their compiled code.
template <input_range Input>
auto as_view(Input& input) {
  if constexpr (!view<std::remove_cv_t<Input>>) {
    const auto whole = view_from(std::begin(input), detail::length_of(input));
    return as_view(whole);
  } else if constexpr (instance_of<std::remove_cv_t<Input>, span_view>) {
    return span_view<const typename Input::item>{{input.size()}, input.data};
  } else {
    return input;
  }
}

template <class Input>
using view_t = decltype(as_view(std::declval<Input&>()));

inline void check_same_length(const char* call, int64_t one, int64_t other) {
  if (one == other) return;
  throw invalid_argument(call, "one input holds " + std::to_string(one) + " items and another " +
                                   std::to_string(other) + "; pass inputs of one length");
}

template <class Out>
concept is_output_range = has_ends<Out> || std::is_array_v<Out> || instance_of<std::remove_cv_t<Out>, span_view> ||
                          instance_of<std::remove_cv_t<Out>, iterator_view>;

/// The iterator for `count` results. A range must hold exactly that many.
template <class Out>
auto as_output(const char* call, Out& out, int64_t count) {
  using type = std::remove_cv_t<Out>;
  if constexpr (is_output_range<Out>) {
    if (detail::length_of(out) != count) {
      throw invalid_argument(call, "the output holds " + std::to_string(detail::length_of(out)) +
                                       " items, but the call gives " + std::to_string(count) +
                                       "; pass a range of that length, or an iterator");
    }
    if constexpr (instance_of<type, iterator_view>) return out.first;
    else if constexpr (instance_of<type, span_view>) return out.data;
    else return detail::unwrapped(std::begin(out));
  } else {
    return detail::unwrapped(out);
  }
}

}  // namespace detail

/// The type of an input's items.
template <input_range Input>
using item_t = detail::present_t<typename detail::view_t<Input>::item>;

}  // namespace warpfold
