// The known operators, and the traits by which other operators declare that they are equivalent to one.
#pragma once

#include <warpfold/core/numbers.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold {

enum class operator_kind : uint8_t {
  unknown,
  plus,
  multiplies,
  minimum,
  maximum,
  bit_and,
  bit_or,
  bit_xor,
  logical_and,
  logical_or,
};

/// Specialise this for your own operator or reducer, with any of these `static constexpr` members:
///
/// - `operator_kind kind`: on numbers, it is equivalent to that known operator, which then runs in its place.
/// - `bool integers_only`: `kind` holds only for integers; other numbers take just the empty result from it.
/// - `bool any_grouping`: every grouping of the items gives the same bits.
/// - `bool commutes`: swapping the operands changes no bit. It is used only together with `any_grouping`.
/// - `bool associative`: if false, folding with it does not compile.
/// - `const char* name`: an ASCII name, kept in stored partials so that no other operator can load their states.
template <class Op>
struct operator_traits {};

/// Specialise this as true for a type of your own whose constructor `T()` gives its zero. `sum`, `plus`, `bit_or` and
/// `bit_xor` then give `T()` for no items. A type that is trivial to construct needs no specialisation.
template <class T>
inline constexpr bool zero_by_default = false;

namespace detail {

template <class T>
struct real_part : type_is<promoted_t<T>> {};
template <complex_number T>
struct real_part<T> : type_is<typename complex_traits<T>::real> {};

template <class A, class B>
struct arithmetic : type_is<decltype(typename real_part<A>::type{} + typename real_part<B>::type{})> {};
template <class A, class B>
  requires complex_number<A> || complex_number<B>
struct arithmetic<A, B> {
  using real = typename arithmetic<typename real_part<A>::type, typename real_part<B>::type>::type;
  using type = typename complex_traits<choose_t<complex_number<A>, A, B>>::template rebind<real>;
};
/// The usual arithmetic conversions, extended to halves and complex numbers.
template <class A, class B>
using arithmetic_t = typename arithmetic<A, B>::type;

template <class A, class B>
using common_t = plain_t<decltype(true ? declval<A>() : declval<B>())>;

template <class A, class B>
concept numbers = number<plain_t<A>> && number<plain_t<B>>;

template <extreme Wanted>
struct extreme_operator {
  template <real_number A, real_number B>
  WARPFOLD_HOST_DEVICE auto operator()(A a, B b) const {
    using type = common_t<promoted_t<A>, promoted_t<B>>;
    return pick<Wanted>(detail::convert<type>(a), detail::convert<type>(b));
  }

  template <class A, class B>
    requires(!numbers<A, B>) && requires(const common_t<A, B>& x) { x < x; }
  WARPFOLD_HOST_DEVICE common_t<A, B> operator()(const A& a, const B& b) const {
    const common_t<A, B>& left = a;
    const common_t<A, B>& right = b;
    return (Wanted == extreme::least ? right < left : left < right) ? right : left;
  }
};

template <class T>
WARPFOLD_HOST_DEVICE bool truth(const T& value) {
  if constexpr (complex_number<T>)
    return detail::bit_cast<parts_t<T>>(value).real != 0 || detail::bit_cast<parts_t<T>>(value).imaginary != 0;
  else return detail::convert<bool>(value);
}

template <class T>
concept has_truth = number<T> || converts_to<T, bool>;

}  // namespace detail

/// `a + b`. Integers wrap, and halves are promoted to float.
struct plus {
  template <detail::number A, detail::number B>
  WARPFOLD_HOST_DEVICE auto operator()(A a, B b) const {
    using type = detail::arithmetic_t<A, B>;
    return detail::add(detail::convert<type>(a), detail::convert<type>(b));
  }

  template <class A, class B>
    requires(!detail::numbers<A, B>)
  WARPFOLD_HOST_DEVICE auto operator()(A&& a, B&& b) const -> decltype(static_cast<A&&>(a) + static_cast<B&&>(b)) {
    return static_cast<A&&>(a) + static_cast<B&&>(b);
  }
};

/// `a * b`. Integers wrap, and halves are promoted to float.
struct multiplies {
  using is_arithmetic = void;

  template <detail::number A, detail::number B>
  WARPFOLD_HOST_DEVICE auto operator()(A a, B b) const {
    using type = detail::arithmetic_t<A, B>;
    return detail::multiply(detail::convert<type>(a), detail::convert<type>(b));
  }

  template <class A, class B>
    requires(!detail::numbers<A, B>)
  WARPFOLD_HOST_DEVICE auto operator()(A&& a, B&& b) const -> decltype(static_cast<A&&>(a) * static_cast<B&&>(b)) {
    return static_cast<A&&>(a) * static_cast<B&&>(b);
  }
};

/// The lesser operand. NaN propagates, and -0 is less than +0. Other types use `<`, and a tie gives the left one.
struct minimum : detail::extreme_operator<detail::extreme::least> {};

/// The greater operand, under the rules of `minimum`.
struct maximum : detail::extreme_operator<detail::extreme::greatest> {};

struct bit_and {
  template <class A, class B>
  WARPFOLD_HOST_DEVICE auto operator()(const A& a, const B& b) const -> decltype(a & b) {
    return a & b;
  }
};

struct bit_or {
  template <class A, class B>
  WARPFOLD_HOST_DEVICE auto operator()(const A& a, const B& b) const -> decltype(a | b) {
    return a | b;
  }
};

struct bit_xor {
  template <class A, class B>
  WARPFOLD_HOST_DEVICE auto operator()(const A& a, const B& b) const -> decltype(a ^ b) {
    return a ^ b;
  }
};

struct logical_and {
  template <detail::has_truth A, detail::has_truth B>
  WARPFOLD_HOST_DEVICE bool operator()(const A& a, const B& b) const {
    return (int{detail::truth(a)} & int{detail::truth(b)}) != 0;
  }
};

struct logical_or {
  template <detail::has_truth A, detail::has_truth B>
  WARPFOLD_HOST_DEVICE bool operator()(const A& a, const B& b) const {
    return (int{detail::truth(a)} | int{detail::truth(b)}) != 0;
  }
};

namespace detail {

/// The traits of an operator that is equivalent to the known operator `Kind` on every type.
template <operator_kind Kind>
struct twin_traits {
  static constexpr operator_kind kind = Kind;
  static constexpr bool is_twin = true;
};

template <operator_kind Kind>
struct known_operator : type_is<none> {};

#define WARPFOLD_KNOWN_OPERATOR(name)                                            \
  template <>                                                                    \
  struct detail::known_operator<operator_kind::name> : detail::type_is<name> {}; \
  template <>                                                                    \
  struct operator_traits<name> : detail::twin_traits<operator_kind::name> {}

}  // namespace detail

WARPFOLD_KNOWN_OPERATOR(plus);
WARPFOLD_KNOWN_OPERATOR(multiplies);
WARPFOLD_KNOWN_OPERATOR(minimum);
WARPFOLD_KNOWN_OPERATOR(maximum);
WARPFOLD_KNOWN_OPERATOR(bit_and);
WARPFOLD_KNOWN_OPERATOR(bit_or);
WARPFOLD_KNOWN_OPERATOR(bit_xor);
WARPFOLD_KNOWN_OPERATOR(logical_and);
WARPFOLD_KNOWN_OPERATOR(logical_or);
#undef WARPFOLD_KNOWN_OPERATOR

namespace detail {

template <class Op>
WARPFOLD_HOST_DEVICE constexpr operator_kind declared_kind() {
  if constexpr (requires { operator_traits<Op>::kind; }) return operator_traits<Op>::kind;
  else return operator_kind::unknown;
}

template <class Op>
concept declared_twin = requires { requires operator_traits<Op>::is_twin; };

/// The known operator of the kind that `Op` declares, or `none`.
template <class Op>
using known_t = typename known_operator<declared_kind<Op>()>::type;

/// Whether `Op` accepts rvalues. If it does not, as with `[](auto& a, auto& b)`, it is given lvalues.
template <class Op, class T>
concept takes_rvalues = requires(Op& op) { op(declval<T>(), declval<T>()); };

/// The known operator that may run in place of `Op` on two `T`s.
template <class Op, class T>
WARPFOLD_HOST_DEVICE constexpr operator_kind kind_on() {
  constexpr bool integers_only = requires { requires operator_traits<Op>::integers_only; };
  return declared_twin<Op> || integer<T> || (number<T> && !integers_only) ? declared_kind<Op>()
                                                                          : operator_kind::unknown;
}

struct not_associative {
  static constexpr bool associative = false;
};

template <class Op>
concept declared_not_associative = requires { requires !operator_traits<Op>::associative; };

template <class Op>
concept declared_any_grouping = requires { requires operator_traits<Op>::any_grouping; };

template <class Op>
concept declared_any_order = declared_any_grouping<Op> && requires { requires operator_traits<Op>::commutes; };

/// Whether `kind` gives the same bits for `T`s in every grouping and order.
template <class T>
WARPFOLD_HOST_DEVICE constexpr bool is_any_order(operator_kind kind) {
  switch (kind) {
    case operator_kind::unknown: return false;
    case operator_kind::minimum:
    case operator_kind::maximum: return real_number<T>;
    case operator_kind::logical_and:
    case operator_kind::logical_or: return same<T, bool>;
    default: return integer<T>;
  }
}

template <class T>
WARPFOLD_HOST_DEVICE constexpr bool constructs_zero_bytes() {
  struct bytes {
    unsigned char each[sizeof(T)];
  };
  const auto made = detail::bit_cast<bytes>(T());
  for (const unsigned char byte : made.each) {
    if (byte != 0) return false;
  }
  return true;
}

template <bool>
struct constant_condition {};

/// Whether `T()` is known to be zero. A constructor may leave its members unset, as those of Eigen's vectors do.
template <class T>
concept has_zero = requires {
  T();
} && (number<T> || __is_trivially_constructible(T) || zero_by_default<T> || (trivially_copyable<T> && requires {
                     typename constant_condition<constructs_zero_bytes<T>()>;
                   } && constructs_zero_bytes<T>()));

template <class T>
WARPFOLD_HOST_DEVICE constexpr bool has_empty_result(operator_kind kind) {
  switch (kind) {
    case operator_kind::unknown: return false;
    case operator_kind::plus:
    case operator_kind::bit_or:
    case operator_kind::bit_xor: return has_zero<T>;
    case operator_kind::minimum:
    case operator_kind::maximum: return real_number<T>;
    default: return number<T>;
  }
}

/// What `Kind` gives for no items.
template <operator_kind Kind, class T>
WARPFOLD_HOST_DEVICE T empty_result() {
  if constexpr (Kind == operator_kind::minimum) return detail::convert<T>(highest<promoted_t<T>>());
  else if constexpr (Kind == operator_kind::maximum) return detail::convert<T>(lowest<promoted_t<T>>());
  else if constexpr (Kind == operator_kind::bit_and) return detail::convert<T>(-1);
  else if constexpr (Kind == operator_kind::multiplies || Kind == operator_kind::logical_and)
    return detail::convert<T>(1);
  else if constexpr (number<T>) return detail::convert<T>(0);
  else return T();
}

/// Whether `Kind` has padding: a value that leaves every bit of a `T` unchanged when joined with it.
template <operator_kind Kind, class T>
inline constexpr bool has_padding =
    Kind != operator_kind::unknown &&
    (integer<T>
         ? is_any_order<T>(Kind)
         : floating<T> && (Kind == operator_kind::plus || Kind == operator_kind::multiplies || is_any_order<T>(Kind)));

template <operator_kind Kind, class T>
WARPFOLD_HOST_DEVICE T padding() {
  if constexpr (Kind == operator_kind::plus && floating<T>) return -T{0};
  else return empty_result<Kind, T>();
}

}  // namespace detail
}  // namespace warpfold
WARPFOLD_END_SHARED_CODE
