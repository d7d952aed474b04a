// What each step of a wf_function computes. The CPU's loops and the generated GPU code both call these.
#pragma once

#include <warpfold/core/newton.hpp>
#include <warpfold/fold/operators.hpp>

namespace warpfold::detail::runtime {

/// NVRTC has no std::complex.
template <class T>
struct complex {
  T parts[2];

  void real(T value);
  void imag(T value);
};

template <class T>
complex<T> conj(complex<T> z);

template <class T>
concept counting = integer<T> && !same<T, bool>;

template <class T>
concept subtractable = counting<T> || floating<T>;

template <class T>
concept ordered_number = integer<T> || floating<T>;

namespace step {

template <class To>
struct convert {
  template <class From>
    requires converts_to<From, To> || same<To, bool>
  WARPFOLD_HOST_DEVICE To operator()(From x) const {
    if constexpr (same<To, bool>) return detail::truth(x);
    else return detail::convert<To>(x);
  }
};

struct select {
  template <class T>
  WARPFOLD_HOST_DEVICE T operator()(bool first, T a, T b) const {
    return detail::either(first, a, b);
  }
};

struct add {
  template <class T>
    requires(!half<T>)
  WARPFOLD_HOST_DEVICE T operator()(T a, T b) const {
    return detail::convert<T>(plus{}(a, b));
  }
};

struct multiply {
  template <class T>
    requires(!half<T>)
  WARPFOLD_HOST_DEVICE T operator()(T a, T b) const {
    return detail::convert<T>(multiplies{}(a, b));
  }
};

struct negate {
  template <subtractable T>
  WARPFOLD_HOST_DEVICE T operator()(T x) const {
    if constexpr (floating<T>) return -x;
    else return static_cast<T>(0U - static_cast<bits_t<T>>(x));
  }
};

struct subtract {
  template <subtractable T>
  WARPFOLD_HOST_DEVICE T operator()(T a, T b) const {
    return add{}(a, negate{}(b));
  }
};

struct absolute {
  template <ordered_number T>
  WARPFOLD_HOST_DEVICE T operator()(T x) const {
    if constexpr (floating<T>) return detail::magnitude(x);
    else if constexpr (signed_integer<T>) return x < 0 ? negate{}(x) : x;
    else return x;
  }
};

struct divide {
  /// Both back ends compile these steps with contraction off, and the CPU's loop must vectorise.
  template <floating T>
  WARPFOLD_HOST_DEVICE T operator()(T a, T b) const {
    return a / b;
  }
};

// floor, fmod and copysign are exact, so any platform's versions give the same bits.
#ifdef __CUDA_ARCH__
#define WARPFOLD_EXACT(name) ::name
#else
#define WARPFOLD_EXACT(name) __builtin_##name
#endif

struct floor {
  template <floating T>
  WARPFOLD_HOST_DEVICE T operator()(T x) const {
    if constexpr (same<T, float>) return WARPFOLD_EXACT(floorf)(x);
    else return WARPFOLD_EXACT(floor)(x);
  }
};

/// The result has the sign of `a`. For integers, `b` must not be 0.
template <subtractable T>
WARPFOLD_HOST_DEVICE T truncated_remainder(T a, T b) {
  if constexpr (same<T, float>) return WARPFOLD_EXACT(fmodf)(a, b);
  else if constexpr (same<T, double>) return WARPFOLD_EXACT(fmod)(a, b);
  else return signed_integer<T> && b == T(-1) ? T{0} : static_cast<T>(a % b);
}

template <floating T>
WARPFOLD_HOST_DEVICE T zero_like(T sign) {
  return static_cast<T>(WARPFOLD_EXACT(copysign)(0.0, static_cast<double>(sign)));
}
#undef WARPFOLD_EXACT

/// Whether the truncated quotient lies above the floored one, given the truncated remainder `rest`.
template <class T>
WARPFOLD_HOST_DEVICE bool truncated_up(T rest, T b) {
  if constexpr (integer<T> && !signed_integer<T>) return false;
  else return rest != 0 && (rest < 0) != (b < 0);
}

struct remainder {
  template <subtractable T>
  WARPFOLD_HOST_DEVICE T operator()(T a, T b) const {
    if (integer<T> && b == 0) return 0;
    const T rest = step::truncated_remainder(a, b);
    if constexpr (floating<T>) {
      if (rest == 0) return step::zero_like(b);
    }
    return step::truncated_up(rest, b) ? add{}(rest, b) : rest;
  }
};

struct floor_divide {
  template <counting T>
  WARPFOLD_HOST_DEVICE T operator()(T a, T b) const {
    if (b == 0) return 0;
    if (signed_integer<T> && b == T(-1)) return negate{}(a);
    return static_cast<T>((a / b) - (step::truncated_up(static_cast<T>(a % b), b) ? 1 : 0));
  }

  /// `a - rest` is a multiple of `b`, so the quotient lies within one half of a whole number, to which it is rounded.
  template <floating T>
  WARPFOLD_HOST_DEVICE T operator()(T a, T b) const {
    if (b == 0) return a / b;
    const T rest = step::truncated_remainder(a, b);
    const T near = ((a - rest) / b) - (step::truncated_up(rest, b) ? 1 : 0);
    if (near == 0) return step::zero_like(a / b);
    const T below = floor{}(near);
    return near - below > T{0.5} ? below + 1 : below;
  }
};

template <extreme Wanted>
struct extreme_of {
  template <ordered_number T>
  WARPFOLD_HOST_DEVICE T operator()(T a, T b) const {
    return detail::pick<Wanted>(a, b);
  }
};
using lesser = extreme_of<extreme::least>;
using greater = extreme_of<extreme::greatest>;

struct sqrt {
  template <floating T>
  WARPFOLD_HOST_DEVICE T operator()(T x) const {
    return detail::square_root(x);
  }
};

struct exp {
  template <floating T>
  WARPFOLD_HOST_DEVICE T operator()(T x) const {
    return warpfold::exp(x);
  }
};

struct log {
  template <floating T>
  WARPFOLD_HOST_DEVICE T operator()(T x) const {
    return warpfold::log(x);
  }
};

struct is_less {
  template <ordered_number T>
  WARPFOLD_HOST_DEVICE bool operator()(T a, T b) const {
    return a < b;
  }
};

struct is_at_most {
  template <ordered_number T>
  WARPFOLD_HOST_DEVICE bool operator()(T a, T b) const {
    return a <= b;
  }
};

struct is_equal {
  template <ordered_number T>
  WARPFOLD_HOST_DEVICE bool operator()(T a, T b) const {
    return a == b;
  }
};

template <class Known>
struct bitwise {
  template <integer T>
  WARPFOLD_HOST_DEVICE T operator()(T a, T b) const {
    return static_cast<T>(Known{}(a, b));
  }
};
using and_bits = bitwise<bit_and>;
using or_bits = bitwise<bit_or>;
using xor_bits = bitwise<bit_xor>;

struct not_bits {
  template <integer T>
  WARPFOLD_HOST_DEVICE T operator()(T x) const {
    if constexpr (same<T, bool>) return !x;
    else return static_cast<T>(~x);
  }
};

struct shift_left {
  template <counting T>
  WARPFOLD_HOST_DEVICE T operator()(T x, T count) const {
    return static_cast<bits_t<T>>(count) < 8 * sizeof(T) ? static_cast<T>(static_cast<bits_t<T>>(x) << count) : T{0};
  }
};

struct shift_right {
  template <counting T>
  WARPFOLD_HOST_DEVICE T operator()(T x, T count) const {
    constexpr int width = 8 * sizeof(T);
    return static_cast<T>(static_cast<bits_t<T>>(count) < width ? x >> count : x >> (width - 1) >> 1);
  }
};

template <int Part>
struct part_of {
  template <class T>
  WARPFOLD_HOST_DEVICE T operator()(complex<T> z) const {
    return z.parts[Part];
  }
};
using real_part = part_of<0>;
using imaginary_part = part_of<1>;

struct make_complex {
  template <floating T>
  WARPFOLD_HOST_DEVICE complex<T> operator()(T real, T imaginary) const {
    return {{real, imaginary}};
  }
};

}  // namespace step
}  // namespace warpfold::detail::runtime
