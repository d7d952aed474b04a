// A small vector type, and the choice of its width at run time.
//
// The library's own kernels are written once with `lanes`, and compiled for each width. They never run users' code, so
// they may use FMA and AVX-512, under which a compiler would fuse a user's `a * b + c`.
#pragma once

#include <cstdlib>

#include <warpfold/core/math.hpp>

// A kernel is fast only once all of it is inlined into the one function that is compiled for its width.
#ifdef __OPTIMIZE__
#define WARPFOLD_INLINED __attribute__((always_inline))
#else
#define WARPFOLD_INLINED
#endif
#define WARPFOLD_IN_LANES WARPFOLD_INLINED inline

#if defined(__x86_64__) && defined(__OPTIMIZE__)
#define WARPFOLD_WIDE_LANES
#define WARPFOLD_FOR_32_BYTES __attribute__((target("avx2,fma,f16c")))
#define WARPFOLD_FOR_64_BYTES __attribute__((target("avx2,fma,f16c,avx512f,avx512dq,avx512bw,avx512vl")))
#endif

namespace warpfold::detail {

template <int Bytes>
struct vector_width {};

/// The bytes in this CPU's widest vectors. The environment variable WARPFOLD_VECTOR_BYTES can lower it.
inline int cpu_vector_bytes() {
#ifdef __x86_64__
  static const int chosen = [] {
    const char* const limit = std::getenv("WARPFOLD_VECTOR_BYTES");
    const long most = limit == nullptr || *limit == 0 ? 64 : std::strtol(limit, nullptr, 10);
    __builtin_cpu_init();  // This may run before the constructor that does it.
    if (most < 32 || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 16;
    const bool has_512 =
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    return most >= 64 && has_512 ? 64 : 32;
  }();
  return chosen;
#else
  return 16;
#endif
}

/// The steps that must be compiled for a width's own target even before they are inlined: assembly, whose operands a
/// compiler checks, and comparisons and broadcasts, which it would otherwise split into scalars.
template <int Bytes>
struct lane_steps;

/// `Bytes / sizeof(T)` numbers, on which each operation acts lane by lane.
template <class T, int Bytes>
struct lanes {
  using number = T;
  static constexpr int count = Bytes / sizeof(T);
  using integers = lanes<choose_t<sizeof(T) == 4, int32_t, int64_t>, Bytes>;
  using words = lanes<bits_t<T>, Bytes>;
  typedef T vector __attribute__((vector_size(Bytes)));  // NOLINT(*-use-using): `using` drops the attribute in g++.
  vector all;

  lanes() = default;
  WARPFOLD_IN_LANES lanes(T each) { lane_steps<Bytes>::spread(*this, each); }  // NOLINT(*-explicit-*)
  // With a trivial copy, `lanes` would be passed in registers, and which ones depends on the function's target.
  WARPFOLD_IN_LANES lanes(const lanes& other) : all(other.all) {}  // NOLINT(*-use-equals-default)
  lanes& operator=(const lanes&) = default;

  WARPFOLD_IN_LANES static lanes load(const void* from) {
    lanes made;
    std::memcpy(&made.all, from, Bytes);
    return made;
  }
  WARPFOLD_IN_LANES void store(void* to) const { std::memcpy(to, &all, Bytes); }

  /// The same bits as other lanes.
  template <class Other>
  [[nodiscard]] WARPFOLD_IN_LANES Other as() const {
    return Other::load(&all);
  }

  // NOLINTBEGIN(bugprone-macro-parentheses)
#define WARPFOLD_LANE_OPERATOR(sign)                                             \
  WARPFOLD_IN_LANES friend lanes operator sign(const lanes& a, const lanes& b) { \
    lanes made;                                                                  \
    made.all = a.all sign b.all;                                                 \
    return made;                                                                 \
  }
  // NOLINTEND(bugprone-macro-parentheses)
  // There is no `*`, which a compiler might fuse with an addition. Use `product`.
  WARPFOLD_LANE_OPERATOR(+)
  WARPFOLD_LANE_OPERATOR(-)
  WARPFOLD_LANE_OPERATOR(/)
#undef WARPFOLD_LANE_OPERATOR
};

// The operations on bits take lanes of any type.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define WARPFOLD_BIT_OPERATOR(sign)                                                                     \
  template <class T, class U, int Bytes>                                                                \
  WARPFOLD_IN_LANES lanes<T, Bytes> operator sign(const lanes<T, Bytes>& a, const lanes<U, Bytes>& b) { \
    using words = typename lanes<T, Bytes>::words;                                                      \
    words made;                                                                                         \
    made.all = a.template as<words>().all sign b.template as<words>().all;                              \
    return made.template as<lanes<T, Bytes>>();                                                         \
  }
// NOLINTEND(bugprone-macro-parentheses)
WARPFOLD_BIT_OPERATOR(&)
WARPFOLD_BIT_OPERATOR(|)
WARPFOLD_BIT_OPERATOR(^)
#undef WARPFOLD_BIT_OPERATOR

template <integer T, int Bytes>
WARPFOLD_IN_LANES lanes<T, Bytes> operator<<(lanes<T, Bytes> x, int bits) {
  x.all = x.all << lanes<T, Bytes>(static_cast<T>(bits)).all;
  return x;
}

template <integer T, int Bytes>
WARPFOLD_IN_LANES lanes<T, Bytes> operator>>(lanes<T, Bytes> x, int bits) {
  x.all = x.all >> lanes<T, Bytes>(static_cast<T>(bits)).all;
  return x;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define WARPFOLD_LANE_CHOICES(target)                                                  \
  template <class V>                                                                   \
  target static void spread(V& out, typename V::number each) {                         \
    out.all = each - typename V::vector{};                                             \
  }                                                                                    \
  template <class A, class R>                                                          \
  target static void if_less(R& out, const A& a, const A& b, const R& x, const R& y) { \
    out.all = a.all < b.all ? x.all : y.all;                                           \
  }                                                                                    \
  template <class A, class R>                                                          \
  target static void if_same(R& out, const A& a, const A& b, const R& x, const R& y) { \
    out.all = a.all == b.all ? x.all : y.all;                                          \
  }

#define WARPFOLD_LANE_INSTRUCTION(name, result)                                                           \
  if constexpr (same<T, float>) asm(name "ps {%2, %1, %0|%0, %1, %2}" : result : "v"(a.all), "v"(b.all)); \
  else asm(name "pd {%2, %1, %0|%0, %1, %2}" : result : "v"(a.all), "v"(b.all))

#define WARPFOLD_WIDE_STEPS(Bytes, target)                                                                     \
  template <>                                                                                                  \
  struct lane_steps<Bytes> {                                                                                   \
    WARPFOLD_LANE_CHOICES(target)                                                                              \
    template <class V>                                                                                         \
    target static void hold(V& x) {                                                                            \
      asm("" : "+v"(x.all));                                                                                   \
    }                                                                                                          \
    template <floating T>                                                                                      \
    target static void multiply(lanes<T, Bytes>& out, const lanes<T, Bytes>& a, const lanes<T, Bytes>& b) {    \
      WARPFOLD_LANE_INSTRUCTION("vmul", "=v"(out.all));                                                        \
    }                                                                                                          \
    template <floating T>                                                                                      \
    target static void add_product(lanes<T, Bytes>& out, const lanes<T, Bytes>& a, const lanes<T, Bytes>& b) { \
      WARPFOLD_LANE_INSTRUCTION("vfmadd231", "+v"(out.all));                                                   \
    }                                                                                                          \
    template <floating T>                                                                                      \
    target static void lesser(lanes<T, Bytes>& out, const lanes<T, Bytes>& a, const lanes<T, Bytes>& b) {      \
      WARPFOLD_LANE_INSTRUCTION("vmin", "=v"(out.all));                                                        \
    }                                                                                                          \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// NEON, or SSE2.
template <>
struct lane_steps<16> {
  WARPFOLD_LANE_CHOICES()

  /// Makes the compiler keep `x` in a register, and forget where it came from.
  template <class V>
  static void hold(V& x) {
#ifdef __x86_64__
    asm("" : "+x"(x.all));
#elif defined(__aarch64__)
    asm("" : "+w"(x.all));
#else
    asm("" : "+m"(x.all));
#endif
  }

  template <floating T>
  static void multiply(lanes<T, 16>& out, const lanes<T, 16>& a, const lanes<T, 16>& b) {
    out.all = a.all * b.all;
    hold(out);
  }

  template <floating T>
  static void add_product(lanes<T, 16>& out, const lanes<T, 16>& a, const lanes<T, 16>& b) {
#ifdef __aarch64__
    if constexpr (same<T, float>) asm("fmla %0.4s, %1.4s, %2.4s" : "+w"(out.all) : "w"(a.all), "w"(b.all));
    else asm("fmla %0.2d, %1.2d, %2.2d" : "+w"(out.all) : "w"(a.all), "w"(b.all));
#else
    for (int k = 0; k < out.count; ++k) out.all[k] = detail::multiply_add<T>(a.all[k], b.all[k], out.all[k]);
#endif
  }

  template <floating T>
  static void lesser(lanes<T, 16>& out, const lanes<T, 16>& a, const lanes<T, 16>& b) {
    if_less(out, a, b, a, b);
  }
};

#ifdef WARPFOLD_WIDE_LANES
WARPFOLD_WIDE_STEPS(32, WARPFOLD_FOR_32_BYTES);
WARPFOLD_WIDE_STEPS(64, WARPFOLD_FOR_64_BYTES);
#endif
#undef WARPFOLD_WIDE_STEPS
#undef WARPFOLD_LANE_INSTRUCTION
#undef WARPFOLD_LANE_CHOICES

/// `a < b ? x : y`.
template <class T, int Bytes, class Result>
WARPFOLD_IN_LANES Result if_less(const lanes<T, Bytes>& a, const lanes<T, Bytes>& b, const Result& x, const Result& y) {
  Result made;
  lane_steps<Bytes>::if_less(made, a, b, x, y);
  return made;
}

/// `a == b ? x : y`.
template <class T, int Bytes, class Result>
WARPFOLD_IN_LANES Result if_same(const lanes<T, Bytes>& a, const lanes<T, Bytes>& b, const Result& x, const Result& y) {
  Result made;
  lane_steps<Bytes>::if_same(made, a, b, x, y);
  return made;
}

/// `a * b`, rounded.
template <floating T, int Bytes>
WARPFOLD_IN_LANES lanes<T, Bytes> product(const lanes<T, Bytes>& a, const lanes<T, Bytes>& b) {
  lanes<T, Bytes> made;
  lane_steps<Bytes>::multiply(made, a, b);
  return made;
}

/// `a * b + c`, rounded once.
template <floating T, int Bytes>
WARPFOLD_IN_LANES lanes<T, Bytes> multiply_add(const lanes<T, Bytes>& a, const lanes<T, Bytes>& b, lanes<T, Bytes> c) {
  lane_steps<Bytes>::add_product(c, a, b);
  return c;
}

/// As `minimum`. `a < b ? a : b` gives `b` for a NaN or for two zeros, so the bits of both orders together are NaN if
/// either is, and -0 if either is.
template <floating T, int Bytes>
WARPFOLD_IN_LANES lanes<T, Bytes> least_of(const lanes<T, Bytes>& a, const lanes<T, Bytes>& b) {
  lanes<T, Bytes> one;
  lanes<T, Bytes> other;
  lane_steps<Bytes>::lesser(one, a, b);
  lane_steps<Bytes>::lesser(other, b, a);
  return one | other;
}

template <floating T, int Bytes>
WARPFOLD_IN_LANES lanes<T, Bytes> magnitude(const lanes<T, Bytes>& x) {
  return x & typename lanes<T, Bytes>::words(highest<bits_t<T>>() >> 1);
}

template <floating T, int Bytes>
WARPFOLD_IN_LANES lanes<T, Bytes> negated(const lanes<T, Bytes>& x) {
  return x ^ lanes<T, Bytes>(-T{0});
}

/// `Kernel::run(vector_width<Bytes>{}, arguments...)`, as a function that is compiled for vectors of that width.
template <class Kernel, class... Arguments>
struct lane_kernel {
  using pointer = void (*)(Arguments...);

  /// The one for `lane_bytes()`, or for `Most` bytes if that is fewer.
  template <int Most = 64>
  static pointer widest() {
#ifdef WARPFOLD_WIDE_LANES
    if constexpr (Most >= 64) {
      if (cpu_vector_bytes() == 64) return for_64_bytes;
    }
    if (cpu_vector_bytes() >= 32) return for_32_bytes;
#endif
    return for_16_bytes;
  }

  /// The width of `widest()`. Code that is compiled without optimisation has only the narrowest.
  static int lane_bytes() {
#ifdef WARPFOLD_WIDE_LANES
    return cpu_vector_bytes();
#else
    return 16;
#endif
  }

 private:
  __attribute__((flatten)) static void for_16_bytes(Arguments... given) { Kernel::run(vector_width<16>{}, given...); }
#ifdef WARPFOLD_WIDE_LANES
  __attribute__((flatten)) WARPFOLD_FOR_32_BYTES static void for_32_bytes(Arguments... given) {
    Kernel::run(vector_width<32>{}, given...);
  }
  __attribute__((flatten)) WARPFOLD_FOR_64_BYTES static void for_64_bytes(Arguments... given) {
    Kernel::run(vector_width<64>{}, given...);
  }
#endif
};

}  // namespace warpfold::detail
