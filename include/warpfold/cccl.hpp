// The library, plus the parts that need CCCL's headers: CCCL's function objects as known operators (Thrust's are
// aliases of them), and Thrust's systems and policies for futures. Include this before the first call that uses one.
#pragma once

#include <cuda/functional>
#include <cuda/std/functional>

#include <warpfold/async/thrust.hpp>
#include <warpfold/warpfold.hpp>

namespace warpfold {

template <class T>
struct operator_traits<cuda::std::plus<T>> : operator_traits<plus> {};
template <class T>
struct operator_traits<cuda::std::multiplies<T>> : operator_traits<multiplies> {};
template <class T>
struct operator_traits<cuda::std::bit_and<T>> : operator_traits<bit_and> {};
template <class T>
struct operator_traits<cuda::std::bit_or<T>> : operator_traits<bit_or> {};
template <class T>
struct operator_traits<cuda::std::bit_xor<T>> : operator_traits<bit_xor> {};
template <class T>
struct operator_traits<cuda::std::logical_and<T>> : operator_traits<logical_and> {};
template <class T>
struct operator_traits<cuda::std::logical_or<T>> : operator_traits<logical_or> {};

template <class T>
struct operator_traits<cuda::std::minus<T>> : detail::not_associative {};
template <class T>
struct operator_traits<cuda::std::divides<T>> : detail::not_associative {};
template <class T>
struct operator_traits<cuda::std::modulus<T>> : detail::not_associative {};
template <class T>
struct operator_traits<cuda::std::less<T>> : detail::not_associative {};
template <class T>
struct operator_traits<cuda::std::less_equal<T>> : detail::not_associative {};
template <class T>
struct operator_traits<cuda::std::greater<T>> : detail::not_associative {};
template <class T>
struct operator_traits<cuda::std::greater_equal<T>> : detail::not_associative {};

template <class Key>
inline constexpr bool detail::is_plain_equality<cuda::std::equal_to<>, Key> = true;

// On floats these treat NaN and signed zeros differently from warpfold's own, so they count as known only on integers.
template <class T>
struct operator_traits<cuda::minimum<T>> {
  static constexpr operator_kind kind = operator_kind::minimum;
  static constexpr bool integers_only = true;
};
template <class T>
struct operator_traits<cuda::maximum<T>> {
  static constexpr operator_kind kind = operator_kind::maximum;
  static constexpr bool integers_only = true;
};

}  // namespace warpfold
