// The item of a zip. `std::tuple` is neither trivially copyable nor usable in device code.
#pragma once

#include <warpfold/core/meta.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold {

/// One or more fields. Read it with `warpfold::get<I>` or a structured binding.
template <class... Fields>
struct tuple;

// An empty tail would cost space, and under [[no_unique_address]] nvcc 13.0 miscompiles whatever holds the tuple.
template <class Head>
struct tuple<Head> {
  Head head;

  tuple() = default;
  // NOLINTNEXTLINE(*-explicit-*)
  WARPFOLD_HOST_DEVICE tuple(Head only) : head(std::move(only)) {}

  WARPFOLD_HOST_DEVICE friend bool operator==(const tuple& a, const tuple& b) { return a.head == b.head; }
};

template <class Head, class... Tail>
struct tuple<Head, Tail...> {
  Head head;
  tuple<Tail...> tail;

  tuple() = default;
  // NOLINTNEXTLINE(*-explicit-*)
  WARPFOLD_HOST_DEVICE tuple(Head first, Tail... rest) : head(std::move(first)), tail(std::move(rest)...) {}

  WARPFOLD_HOST_DEVICE friend bool operator==(const tuple& a, const tuple& b) {
    return a.head == b.head && a.tail == b.tail;
  }
};

template <class... Fields>
tuple(Fields...) -> tuple<Fields...>;

template <size_t I, class Tuple>
  requires detail::instance_of<detail::plain_t<Tuple>, tuple>
WARPFOLD_HOST_DEVICE auto&& get(Tuple&& fields) {
  if constexpr (I == 0) return static_cast<Tuple&&>(fields).head;
  else return warpfold::get<I - 1>(static_cast<Tuple&&>(fields).tail);
}

namespace detail {

template <class Tuple>
concept has_tail = requires(const Tuple& fields) { fields.tail; };

/// `function(fields...)`.
template <class Function, class... Fields, class... Earlier>
WARPFOLD_HOST_DEVICE decltype(auto) spread(Function&& function, const tuple<Fields...>& fields,
                                           const Earlier&... earlier) {
  if constexpr (sizeof...(Fields) == 1) return function(earlier..., fields.head);
  else return detail::spread(function, fields.tail, earlier..., fields.head);
}

}  // namespace detail
}  // namespace warpfold
WARPFOLD_END_SHARED_CODE

#ifndef __CUDACC_RTC__
template <class... Fields>
struct std::tuple_size<warpfold::tuple<Fields...>> : std::integral_constant<std::size_t, sizeof...(Fields)> {};

template <std::size_t I, class... Fields>
struct std::tuple_element<I, warpfold::tuple<Fields...>>
    : warpfold::detail::plain<decltype(warpfold::get<I>(std::declval<warpfold::tuple<Fields...>&>()))> {};
#endif
