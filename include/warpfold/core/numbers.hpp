// The number types, and the operations on them whose bits must not depend on the compiler, its flags or the device.
#pragma once

#include <warpfold/core/half.hpp>
#include <warpfold/core/tuple.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

template <class T>
struct complex_traits {};
template <template <class> class Complex, floating Real>
struct complex_traits<Complex<Real>> {
  using real = Real;
  template <class Other>
  using rebind = Complex<Other>;
};

/// `std::complex` and its CUDA and Thrust equivalents. The library never calls their members, because those of
/// `std::complex` have no device code.
template <class T>
concept complex_number = requires(T z, typename complex_traits<T>::real part) {
  z.real(part);
  z.imag(part);
  conj(z);
  requires sizeof(T) == 2 * sizeof(part) && trivially_copyable<T>;
};

template <class Real>
struct complex_parts {
  Real real, imaginary;
};

template <complex_number T>
using parts_t = complex_parts<typename complex_traits<T>::real>;

template <class T>
concept real_number = integer<T> || floating<T> || half<T>;

template <class T>
concept number = real_number<T> || complex_number<T>;

/// The type used for arithmetic on a T.
template <class T>
using promoted_t = choose_t<half<T>, float, T>;

template <class T>
  requires integer<T> || floating<T>
WARPFOLD_HOST_DEVICE constexpr T highest() {
  if constexpr (floating<T>) return detail::bit_cast<float>(0x7f800000U);
  else return static_cast<T>(static_cast<bits_t<T>>(-1) >> (signed_integer<T> ? 1 : 0));
}

template <class T>
  requires integer<T> || floating<T>
WARPFOLD_HOST_DEVICE constexpr T lowest() {
  if constexpr (floating<T>) return -highest<T>();
  else if constexpr (signed_integer<T>) return static_cast<T>(-highest<T>() - 1);
  else return T{0};
}

template <floating T>
WARPFOLD_HOST_DEVICE T not_a_number() {
  return detail::bit_cast<float>(0x7fc00000U);
}

/// A 64-bit count with 4-byte alignment, so that a state with floats needs no padding. Lanes exchange states word by
/// word, so padding would cost a shuffle.
class packed_count {
 public:
  // NOLINTNEXTLINE(*-explicit-*)
  WARPFOLD_HOST_DEVICE packed_count(int64_t count) : low_(count), high_(count >> 32) {}

  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t get() const { return (int64_t{high_} << 32) | low_; }

 private:
  uint32_t low_, high_;
};

/// Reads the value at `place`. Other languages treat any nonzero byte as true, but C++ may not read such a byte as a
/// bool.
template <class T>
WARPFOLD_HOST_DEVICE decltype(auto) value_at(const T* place) {
  if constexpr (same<T, bool>) return *reinterpret_cast<const uint8_t*>(place) != 0;
  else return (*place);
}

/// Detects `__int128_t` without naming it, because NVRTC knows the name only with `--device-int128`.
template <class T>
concept signed_128_bits = !__is_class(T) && !__is_enum(T) && requires(T x) {
  requires sizeof(T) == 16;
  x >> 1;
  requires T(-1) < T(0);
};

/// Whether a `From` converts to a `To`, implicitly or by a cast. A cast to an aggregate does not count, because it
/// would fill the first field and zero the rest.
template <class From, class To>
concept casts_to = requires(const From& from, void (*take)(To)) { take(from); } ||
                   (!__is_aggregate(To) && requires(const From& from) { static_cast<To>(from); });

template <class From, class To>
inline constexpr bool converts_by_field = false;

template <class From, class To>
concept converts_to =
    ((real_number<From> || signed_128_bits<From>) && number<To>) || (complex_number<From> && complex_number<To>) ||
    (half<From> && casts_to<float, To>) || converts_by_field<From, To> || casts_to<From, To>;

template <class... From, class... To>
  requires(sizeof...(From) == sizeof...(To))
inline constexpr bool converts_by_field<tuple<From...>, tuple<To...>> = (converts_to<From, To> && ...);

/// Converts to double on the way to a half. An integer too long for a double keeps a sticky bit for its lowest bits, so
/// that the result is as if rounded once.
template <class T>
WARPFOLD_HOST_DEVICE double to_double_for_half(T value) {
  if constexpr (signed_128_bits<T>) {
    double scale = 1;
    for (; value != static_cast<int64_t>(value); scale *= 256) value = (value >> 8) | ((value & 255) != 0 ? 1 : 0);
    return scale * detail::to_double_for_half(static_cast<int64_t>(value));
  } else if constexpr (integer<T> && sizeof(T) == 8) {
    if (const auto high = static_cast<int64_t>(value >> 52); high != 0 && high != -1 && (value & 0xfff) != 0)
      value = (value & ~T{0xfff}) | 0x800;
  }
  return static_cast<double>(value);
}

template <class... From, class... To>
WARPFOLD_HOST_DEVICE tuple<To...> convert_fields(const tuple<From...>& from, type_is<tuple<To...>> /*to*/);

/// Like `static_cast`, but rounds to a half only once. A float or 128-bit total that is out of an integer type's range
/// saturates, and NaN becomes 0.
template <class To, class Given>
WARPFOLD_HOST_DEVICE To convert(Given&& from) {
  using From = plain_t<Given>;
  if constexpr (same<From, To>) {
    return static_cast<Given&&>(from);
  } else if constexpr (half<From>) {
    return detail::convert<To>(static_cast<float>(detail::bit_cast<half_format_t<From>>(from)));
  } else if constexpr (half<To> && same<From, float>) {
    return detail::bit_cast<To>(half_format_t<To>::nearest(from));
  } else if constexpr (half<To> && (real_number<From> || signed_128_bits<From>)) {
    return detail::bit_cast<To>(half_format_t<To>(detail::to_double_for_half(from)));
  } else if constexpr (converts_by_field<From, To>) {
    return detail::convert_fields(from, type_is<To>{});
  } else if constexpr (complex_number<To> && (number<From> || signed_128_bits<From>)) {
    using real = typename complex_traits<To>::real;
    if constexpr (complex_number<From>) {
      const auto parts = detail::bit_cast<parts_t<From>>(from);
      return detail::bit_cast<To>(parts_t<To>{static_cast<real>(parts.real), static_cast<real>(parts.imaginary)});
    } else {
      return detail::bit_cast<To>(parts_t<To>{static_cast<real>(from), 0});
    }
  } else if constexpr ((floating<From> || signed_128_bits<From>) && integer<To> && !same<To, bool>) {
    if (from >= static_cast<From>(highest<To>())) return highest<To>();
    if (from <= static_cast<From>(lowest<To>())) return lowest<To>();
    return from == from ? static_cast<To>(from) : To{0};
  } else {
    return static_cast<To>(static_cast<Given&&>(from));
  }
}

template <class... From, class... To>
WARPFOLD_HOST_DEVICE tuple<To...> convert_fields(const tuple<From...>& from, type_is<tuple<To...>> /*to*/) {
  return detail::spread([](const From&... fields) { return tuple<To...>(detail::convert<To>(fields)...); }, from);
}

/// Returns `value`, hidden from the optimiser so that the product that made it cannot be fused into a later addition.
template <class T>
WARPFOLD_HOST_DEVICE T rounded(T value) {
#ifdef __CUDA_ARCH__
  // ptxas sees through an empty asm, but keeps an addition with a stated rounding. Adding -0 changes no value.
  if constexpr (same<T, float>) {
    return __fadd_rn(value, -0.0F);
  } else if constexpr (same<T, double>) {
    return __dadd_rn(value, -0.0);
  } else if constexpr (complex_number<T>) {
    const auto parts = detail::bit_cast<parts_t<T>>(value);
    return detail::bit_cast<T>(parts_t<T>{detail::rounded(parts.real), detail::rounded(parts.imaginary)});
  } else if constexpr (trivially_copyable<T> && !integer<T> && alignof(T) >= 4) {
    // Any word of a struct may be a float. XOR each word with a zero that the compiler cannot know to be zero.
    uint32_t words[sizeof(T) / 4];
    uint32_t shared_bytes = 0;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared_bytes));
    memcpy(words, &value, sizeof(T));
    for (uint32_t& word : words) word ^= shared_bytes >> 31;
    memcpy(static_cast<void*>(&value), words, sizeof(T));
    return value;
  } else {
    return value;
  }
#else
  if constexpr (trivially_copyable<T> && !integer<T>) asm("" : "+m"(*reinterpret_cast<char (*)[sizeof(T)]>(&value)));
  return value;
#endif
}

/// `a + b`. Floats round once, and integers wrap. T must be at least as wide as int.
template <class T>
WARPFOLD_HOST_DEVICE T add(T a, T b) {
  if constexpr (complex_number<T>) {
    const auto x = detail::bit_cast<parts_t<T>>(a);
    const auto y = detail::bit_cast<parts_t<T>>(b);
    return detail::bit_cast<T>(parts_t<T>{detail::add(x.real, y.real), detail::add(x.imaginary, y.imaginary)});
  } else if constexpr (integer<T>) {
    return static_cast<T>(static_cast<bits_t<T>>(a) + static_cast<bits_t<T>>(b));
  } else {
#ifdef __CUDA_ARCH__
    if constexpr (same<T, float>) return __fadd_rn(a, b);
    else return __dadd_rn(a, b);
#else
    return a + b;
#endif
  }
}

/// `a * b`, under the rules of `add`. A complex product is (ac - bd, ad + bc), with each of its six steps rounded.
template <class T>
WARPFOLD_HOST_DEVICE T multiply(T a, T b) {
  if constexpr (complex_number<T>) {
    const auto x = detail::bit_cast<parts_t<T>>(a);
    const auto y = detail::bit_cast<parts_t<T>>(b);
#ifdef __CUDA_ARCH__
    const auto product = [](auto p, auto q) { return detail::multiply(p, q); };
#else
    const auto product = [](auto p, auto q) { return detail::rounded(p * q); };
#endif
    return detail::bit_cast<T>(parts_t<T>{detail::add(product(x.real, y.real), -product(x.imaginary, y.imaginary)),
                                          detail::add(product(x.real, y.imaginary), product(x.imaginary, y.real))});
  } else if constexpr (integer<T>) {
    return static_cast<T>(static_cast<bits_t<T>>(a) * static_cast<bits_t<T>>(b));
  } else {
#ifdef __CUDA_ARCH__
    if constexpr (same<T, float>) return __fmul_rn(a, b);
    else return __dmul_rn(a, b);
#else
    return a * b;
#endif
  }
}

/// `first ? a : b` without a branch. For floats, host compilers emit a branch, which mispredicts on random data.
template <class T>
WARPFOLD_HOST_DEVICE T either(bool first, const T& a, const T& b) {
#ifndef __CUDA_ARCH__
  if constexpr (floating<T>) {
    const bits_t<T> mask = bits_t<T>{0} - bits_t<T>{first};
    return detail::bit_cast<T>((detail::bit_cast<bits_t<T>>(a) & mask) | (detail::bit_cast<bits_t<T>>(b) & ~mask));
  }
#endif
  return first ? a : b;
}

/// Which extreme a minimum or maximum looks for.
enum class extreme : uint8_t { least, greatest };

/// Maps numbers to integer ranks, so that comparing them needs no branch. The better candidate for `Wanted` has the
/// higher rank. NaN beats everything, and -0 is less than +0.
template <extreme Wanted, class T>
struct ranking {
  using rank = choose_t<sizeof(T) == 8, int64_t, int32_t>;

  WARPFOLD_HOST_DEVICE static rank rank_of(T value) {
    if constexpr (floating<T>) {
      const auto bits = detail::bit_cast<rank>(value);
      return (bits & highest<rank>()) > detail::bit_cast<rank>(highest<T>()) ? highest<rank>()
                                                                             : directed(mirrored(bits));
    } else {
      return directed(static_cast<rank>(value) ^ unsigned_offset);
    }
  }

  WARPFOLD_HOST_DEVICE static T value_at(rank place) {
    if constexpr (floating<T>) return detail::bit_cast<T>(place == highest<rank>() ? place : mirrored(directed(place)));
    else return static_cast<T>(directed(place) ^ unsigned_offset);
  }

 private:
  static constexpr rank unsigned_offset = sizeof(T) == sizeof(rank) && !signed_integer<T> ? lowest<rank>() : 0;

  // Each of these two functions is its own inverse.
  WARPFOLD_HOST_DEVICE static rank directed(rank x) { return Wanted == extreme::greatest ? x : ~x; }
  WARPFOLD_HOST_DEVICE static rank mirrored(rank x) { return x ^ ((x >> ((8 * sizeof(rank)) - 1)) & highest<rank>()); }
};

/// Whether `pick` is a single instruction for T, and so faster than comparing ranks.
template <class T>
inline constexpr bool picks_natively =
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    same<T, float> ||
#endif
    integer<T>;

/// The lesser or greater of two integers or floats, in the order of `ranking`.
template <extreme Wanted, class T>
WARPFOLD_HOST_DEVICE T pick(T a, T b) {
  if constexpr (integer<T>) {
    return Wanted == extreme::least ? lesser(a, b) : greater(a, b);
  } else if constexpr (picks_natively<T>) {
#ifdef __CUDA_ARCH__
    if constexpr (Wanted == extreme::least) asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    else asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
#endif
    return a;
  } else {
    return detail::either(ranking<Wanted, T>::rank_of(b) > ranking<Wanted, T>::rank_of(a), b, a);
  }
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
