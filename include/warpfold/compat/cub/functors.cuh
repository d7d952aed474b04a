// CUB's function objects, and ThreadReduce. The two operands of each may differ in type.
#pragma once

#include <warpfold/collectives.hpp>
#include <warpfold/compat/cub/call.cuh>

WARPFOLD_BEGIN_SHARED_CODE
// NOLINTBEGIN(*-identifier-naming): the names are CUB's.
namespace warpfold::cub {

struct Equality {
  template <class A, class B>
  WARPFOLD_HOST_DEVICE constexpr bool operator()(A&& a, B&& b) const {
    return std::forward<A>(a) == std::forward<B>(b);
  }
};

struct Inequality {
  template <class A, class B>
  WARPFOLD_HOST_DEVICE constexpr bool operator()(A&& a, B&& b) const {
    return std::forward<A>(a) != std::forward<B>(b);
  }
};

/// The negation of `op`.
template <class Equal>
struct InequalityWrapper {
  mutable Equal op;

  WARPFOLD_HOST_DEVICE InequalityWrapper(Equal equal) : op(equal) {}  // NOLINT(*-explicit-*)

  template <class A, class B>
  WARPFOLD_HOST_DEVICE bool operator()(A&& a, B&& b) const {
    return !op(std::forward<A>(a), std::forward<B>(b));
  }
};

struct Sum {
  template <class A, class B>
  WARPFOLD_HOST_DEVICE constexpr auto operator()(A&& a, B&& b) const
      -> decltype(std::forward<A>(a) + std::forward<B>(b)) {
    return std::forward<A>(a) + std::forward<B>(b);
  }
};

struct Difference {
  template <class A, class B>
  WARPFOLD_HOST_DEVICE constexpr auto operator()(A&& a, B&& b) const
      -> decltype(std::forward<A>(a) - std::forward<B>(b)) {
    return std::forward<A>(a) - std::forward<B>(b);
  }
};

struct Division {
  template <class A, class B>
  WARPFOLD_HOST_DEVICE constexpr auto operator()(A&& a, B&& b) const
      -> decltype(std::forward<A>(a) / std::forward<B>(b)) {
    return std::forward<A>(a) / std::forward<B>(b);
  }
};

/// `b < a ? b : a`, in their common type.
struct Min {
  template <class A, class B, class Common = cuda::std::common_type_t<A, B>>
  WARPFOLD_HOST_DEVICE constexpr Common operator()(const A& a, const B& b) const {
    const Common& left = a;
    const Common& right = b;
    return right < left ? right : left;
  }
};

/// `a < b ? b : a`, in their common type.
struct Max {
  template <class A, class B, class Common = cuda::std::common_type_t<A, B>>
  WARPFOLD_HOST_DEVICE constexpr Common operator()(const A& a, const B& b) const {
    const Common& left = a;
    const Common& right = b;
    return left < right ? right : left;
  }
};

}  // namespace warpfold::cub

namespace warpfold::detail::compat {

template <extreme Wanted>
struct pair_operator {
  template <class KeyA, class A, class KeyB, class B>
  WARPFOLD_HOST_DEVICE auto operator()(const cub::KeyValuePair<KeyA, A>& a, const cub::KeyValuePair<KeyB, B>& b) const {
    using pair = cub::KeyValuePair<cuda::std::common_type_t<KeyA, KeyB>, cuda::std::common_type_t<A, B>>;
    const pair left(a.key, a.value);
    const pair right(b.key, b.value);
    const bool better = Wanted == extreme::least ? right.value < left.value : left.value < right.value;
    return better || (left.value == right.value && right.key < left.key) ? right : left;
  }
};

}  // namespace warpfold::detail::compat

namespace warpfold::cub {

/// Of two `KeyValuePair`s, the one with the lesser value, or in a tie the lesser key.
struct ArgMin : compat::pair_operator<detail::extreme::least> {};

/// As `ArgMin`, for the greater value.
struct ArgMax : compat::pair_operator<detail::extreme::greatest> {};

/// Folds a thread's own `items`, which may be any container that `warpfold::thread_reduce` takes.
template <class Items, class Op, class Item = detail::plain_t<typename detail::fixed_length<Items>::item>,
          class Accumulator = compat::accumulator_t<Op, Item, Item>>
[[nodiscard]] WARPFOLD_DEVICE Accumulator ThreadReduce(const Items& items, Op op) {
  return warpfold::thread_reduce(items, accumulate_as<Accumulator>(op));
}

/// The same with `prefix` joined on the left, all in the type of `op(prefix, item)`.
template <class Items, class Op, class Prefix, class Item = detail::plain_t<typename detail::fixed_length<Items>::item>,
          class Accumulator = compat::accumulator_t<Op, Prefix, Item>>
[[nodiscard]] WARPFOLD_DEVICE Accumulator ThreadReduce(const Items& items, Op op, Prefix prefix) {
  const Accumulator both[] = {detail::convert<Accumulator>(prefix),
                              warpfold::thread_reduce(items, accumulate_as<Accumulator>(op))};
  return warpfold::thread_reduce(both, accumulate_as<Accumulator>(op));
}

}  // namespace warpfold::cub
// NOLINTEND(*-identifier-naming)
WARPFOLD_END_SHARED_CODE

namespace warpfold {

template <>
struct operator_traits<cub::Sum> : operator_traits<plus> {};
template <>
struct operator_traits<cub::Difference> : detail::not_associative {};
template <>
struct operator_traits<cub::Division> : detail::not_associative {};
template <>
struct operator_traits<cub::Min> : operator_traits<cuda::minimum<>> {};
template <>
struct operator_traits<cub::Max> : operator_traits<cuda::maximum<>> {};
template <class Key>
inline constexpr bool detail::is_plain_equality<cub::Equality, Key> = true;

}  // namespace warpfold
