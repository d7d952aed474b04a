// `linear_recurrence` and its mirror. docs/rows.md gives their formulas, whose bits never change.
#pragma once

#include <warpfold/fold/paired.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold {
namespace detail {

/// The map from h to `a * h + b`.
template <class T>
struct linear_step {
  using is_recurrence = void;
  T a, b;
};

template <bool Reverse>
struct recurrence_reducer final {
  using is_statistic = void;
  using is_of_pairs = void;
  static constexpr const char* stored_name = Reverse ? "reverse_linear_recurrence" : "linear_recurrence";

  /// A NaN `a` moves into `b`, where no zero can hide it.
  template <real_number A, real_number B, class T = measured_pair_t<A, B>>
  WARPFOLD_HOST_DEVICE linear_step<T> lift(const tuple<A, B>& pair, int64_t /*index*/) const {
    const T a = detail::convert<T>(pair.head);
    return {a, a == a ? detail::convert<T>(pair.tail.head) : a};
  }

  /// A product of many `a` may have overflowed, though a loop would never have formed it. So 0 times infinity counts as
  /// 0: a NaN `a` means that. A scan joins one `earlier` to many states, and each of those takes only one comparison.
  template <class T>
  WARPFOLD_HOST_DEVICE linear_step<T> combine(const linear_step<T>& left, const linear_step<T>& right) const {
    const linear_step<T>& earlier = Reverse ? right : left;
    const linear_step<T>& later = Reverse ? left : right;
    const T limit = earlier.b == 0 ? not_a_number<T>() : highest<T>();
    const bool carries = later.a <= limit || !(detail::magnitude(earlier.b) < highest<T>());
    return {detail::multiply(earlier.a, later.a),
            carries ? detail::multiply_add(later.a, earlier.b, later.b) : later.b};
  }

  template <class T>
  WARPFOLD_HOST_DEVICE T finish(const linear_step<T>& state) const {
    return state.b;
  }

  template <class State>
  WARPFOLD_HOST_DEVICE decltype(State::b) empty() const {
    return 0;
  }
};

}  // namespace detail

/// For a zip of real `a` and `b`: the last h of `h[i] = a[i] * h[i - 1] + b[i]`, from an h of 0. Its scan gives every
/// h. Halves become float, and integers double.
///
///     warpfold::inclusive_scan(where, warpfold::zip(decays, inputs), states, warpfold::linear_recurrence{});
using linear_recurrence = detail::recurrence_reducer<false>;

/// The first h of `h[i] = a[i] * h[i + 1] + b[i]`. Its reverse scan gives every h.
using reverse_linear_recurrence = detail::recurrence_reducer<true>;

}  // namespace warpfold
WARPFOLD_END_SHARED_CODE
