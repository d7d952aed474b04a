// Converts users' ranges and iterators to views and outputs. Contiguous ones become pointers.
#pragma once

#include <type_traits>
#include <utility>

#include <warpfold/host/errors.hpp>
#include <warpfold/host/iterators.hpp>
#include <warpfold/host/strided.hpp>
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

/// An `mdspan` of any library, with strides, whose accessor reads plain memory.
template <class Array>
concept multi_span = requires(const Array& array) {
  requires std::is_pointer_v<typename Array::data_handle_type>;
  requires same<typename Array::reference, typename Array::element_type&>;
  requires Array::is_always_strided();
  array.extent(Array::rank());
};

template <multi_span Array>
auto strided_view_of(const Array& array) {
  using items = span_view<const typename Array::value_type>;
  const auto* const origin = array.data_handle();
  layout places;
  if constexpr (Array::rank() > 0) {
    for (size_t axis = 0; axis < Array::rank(); ++axis) {
      places.shape.push_back(static_cast<int64_t>(array.extent(axis)));
      places.strides.push_back(static_cast<int64_t>(array.stride(axis)));
    }
  }
  const item_range reach = reach_of(places.shape, places.strides);
  if (reach.length == 0) return laid_out(items{{0}, origin}, places);
  // A layout may pad before its first item, or run backwards.
  const auto first = [&]<size_t... Axis>(std::index_sequence<Axis...> /*each*/) {
    return static_cast<int64_t>(array.mapping()((Axis * 0)...));
  }(std::make_index_sequence<Array::rank()>{});
  places.origin = -reach.begin;
  return laid_out(items{{reach.length}, origin + first + reach.begin}, places);
}

/// With one axis and no gaps it is a flat range, which also serves as offsets or keys.
template <multi_span Array>
auto view_of_span(const Array& array) {
  if constexpr (Array::rank() == 1 && Array::is_always_exhaustive())
    return span_view<const typename Array::value_type>{{static_cast<int64_t>(array.size())}, array.data_handle()};
  else return detail::strided_view_of(array);
}

template <class Range>
int64_t length_of(Range& range) {
  if constexpr (multi_span<std::remove_cv_t<Range>>) return detail::view_of_span(range).size();
  else if constexpr (requires { std::size(range); }) return static_cast<int64_t>(std::size(range));
  else return static_cast<int64_t>(range.end() - range.begin());
}

}  // namespace detail

/// One of our views, a sized random-access range, or an `mdspan`.
template <class Input>
concept input_range = detail::view<std::remove_cvref_t<Input>> || detail::multi_span<std::remove_cvref_t<Input>> ||
                      requires(Input& input) {
                        { std::begin(input) } -> detail::indexable;
                        requires requires { std::size(input); } || requires { input.end() - input.begin(); };
                      };

namespace detail {

/// The view of an input. Arrays become read-only, so that const and mutable ones share their compiled code.
template <input_range Input>
auto as_view(Input& input) {
  if constexpr (multi_span<std::remove_cv_t<Input>>) {
    return detail::view_of_span(input);
  } else if constexpr (!view<std::remove_cv_t<Input>>) {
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

/// As `as_view`, but if `Wanted`, even a flat `mdspan` keeps its shape.
template <bool Wanted = true, input_range Input>
auto with_shape(Input& input) {
  if constexpr (Wanted && multi_span<std::remove_cv_t<Input>>) return detail::strided_view_of(input);
  else return detail::as_view(input);
}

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
