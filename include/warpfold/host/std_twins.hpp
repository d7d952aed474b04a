// Traits for the standard function objects. They have no device code, so where one is equivalent to a known operator,
// the known operator runs in its place.
#pragma once

// libstdc++ declares them in <string>, and the rest of its <functional> would add a tenth to every compile time.
#include <string>
#ifndef __GLIBCXX__
#include <functional>
#endif

#include <warpfold/fold/operators.hpp>

namespace warpfold {

template <class T>
struct operator_traits<std::plus<T>> : operator_traits<plus> {};
template <class T>
struct operator_traits<std::multiplies<T>> : operator_traits<multiplies> {};
template <class T>
struct operator_traits<std::bit_and<T>> : operator_traits<bit_and> {};
template <class T>
struct operator_traits<std::bit_or<T>> : operator_traits<bit_or> {};
template <class T>
struct operator_traits<std::bit_xor<T>> : operator_traits<bit_xor> {};
template <class T>
struct operator_traits<std::logical_and<T>> : operator_traits<logical_and> {};
template <class T>
struct operator_traits<std::logical_or<T>> : operator_traits<logical_or> {};

template <class T>
struct operator_traits<std::minus<T>> : detail::not_associative {};
template <class T>
struct operator_traits<std::divides<T>> : detail::not_associative {};
template <class T>
struct operator_traits<std::modulus<T>> : detail::not_associative {};
template <class T>
struct operator_traits<std::less<T>> : detail::not_associative {};
template <class T>
struct operator_traits<std::less_equal<T>> : detail::not_associative {};
template <class T>
struct operator_traits<std::greater<T>> : detail::not_associative {};
template <class T>
struct operator_traits<std::greater_equal<T>> : detail::not_associative {};

template <class... Arguments>
inline constexpr bool zero_by_default<std::basic_string<Arguments...>> = true;

}  // namespace warpfold
