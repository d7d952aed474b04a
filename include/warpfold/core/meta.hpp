// The few pieces of <type_traits> and <bit> that kernels need. libcu++ has them, but costs a second in every compile.
#pragma once

#include <warpfold/core/config.hpp>

namespace warpfold::detail {

/// The placeholder for an optional argument that was not given.
struct none {};

template <class T>
WARPFOLD_HOST_DEVICE T&& declval() noexcept;

template <class A, class B>
inline constexpr bool same = false;
template <class A>
inline constexpr bool same<A, A> = true;

template <class T, class... Choices>
concept one_of = (same<T, Choices> || ...);

template <class T>
struct type_is {
  using type = T;
};

template <class T>
struct plain : type_is<T> {};
template <class T>
struct plain<const T> : type_is<T> {};
template <class T>
struct plain<T&> : plain<T> {};
template <class T>
struct plain<T&&> : plain<T> {};
/// T without reference or const.
template <class T>
using plain_t = typename plain<T>::type;

template <bool Condition, class Then, class Else>
struct choose : type_is<Then> {};
template <class Then, class Else>
struct choose<false, Then, Else> : type_is<Else> {};
template <bool Condition, class Then, class Else>
using choose_t = typename choose<Condition, Then, Else>::type;

template <class T, template <class...> class Template>
inline constexpr bool instance_of = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool instance_of<Template<Arguments...>, Template> = true;

/// The integer types of up to 64 bits, bool included.
template <class T>
concept integer = one_of<T, bool, char, signed char, unsigned char, short, unsigned short, int, unsigned, long,
                         unsigned long, long long, unsigned long long, char8_t, char16_t, char32_t, wchar_t>;

template <class T>
concept signed_integer = integer<T> && (T(-1) < T(0));

template <class T>
concept floating = one_of<T, float, double>;

template <class T>
concept trivially_copyable = __is_trivially_copyable(T);

/// The unsigned integer of T's size.
template <class T>
using bits_t =
    choose_t<sizeof(T) == 1, uint8_t, choose_t<sizeof(T) == 2, uint16_t, choose_t<sizeof(T) == 4, uint32_t, uint64_t>>>;

template <class To, class From>
WARPFOLD_HOST_DEVICE constexpr To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

template <class T>
WARPFOLD_HOST_DEVICE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
WARPFOLD_HOST_DEVICE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

/// The largest power of two that is at most `n`, or 1.
WARPFOLD_HOST_DEVICE constexpr int64_t floor_power_of_two(int64_t n) {
  int64_t power = 1;
  while (power <= n / 2) power *= 2;
  return power;
}

/// `n / divisor` rounded up, without overflow.
WARPFOLD_HOST_DEVICE constexpr int64_t divide_up(int64_t n, int64_t divisor) {
  return (n / divisor) + (n % divisor != 0 ? 1 : 0);
}

}  // namespace warpfold::detail
