// Thrust's scans as warpfold calls. Each takes a back end, and then Thrust's own arguments.
#pragma once

#include <warpfold/compat/thrust/reductions.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail::like_thrust {

/// What `std::plus<Own>` and its kin do, but with device code.
template <class Own, class Known>
struct typed_operator {
  template <class T>
  WARPFOLD_HOST_DEVICE Own operator()(const T& left, const T& right) const {
    return detail::convert<Own>(Known{}(detail::convert<Own>(left), detail::convert<Own>(right)));
  }
};

}  // namespace warpfold::detail::like_thrust
WARPFOLD_END_SHARED_CODE

namespace warpfold::detail::like_thrust {

/// `op`, or for `none` a sum, with the accumulator `T`.
template <class T, class Op>
auto in_type(Op op) {
  if constexpr (same<Op, none>) return accumulate_as<T>(plus{});
  else return accumulate_as<T>(op);
}

/// A functor such as `plus<Own>` converts its operands at each step. The known operator, which would run in its place
/// on two `T`s, does not.
template <class T, template <class> class Functor, number Own>
  requires(!same<Own, T> && declared_kind<Functor<Own>>() != operator_kind::unknown)
auto in_type(Functor<Own> op) {
  if constexpr (declared_twin<Functor<Own>>) return accumulate_as<T>(typed_operator<Own, known_t<Functor<Own>>>{});
  else return accumulate_as<T>(giving<T, Functor<Own>>{op});
}

struct inclusive_scan_steps {
  template <class Where, class In, class Out, class Op = none>
  Out operator()(const Where& where, In first, In last, Out out, Op op = {}) const {
    warpfold::inclusive_scan(where, warpfold::range(first, last), out, in_type<value_t<In>>(op));
    return out + (last - first);
  }

  template <class Where, class In, class Out, class T, class Op>
  Out operator()(const Where& where, In first, In last, Out out, T init, Op op) const {
    warpfold::inclusive_scan(where, warpfold::range(first, last), out, init, like_thrust::from<T>(op));
    return out + (last - first);
  }
};

struct exclusive_scan_steps {
  template <class Where, class In, class Out, class T = value_t<In>, class Op = none>
  Out operator()(const Where& where, In first, In last, Out out, T init = T(), Op op = {}) const {
    warpfold::exclusive_scan(where, warpfold::range(first, last), out, init, in_type<T>(op));
    return out + (last - first);
  }
};

struct transform_inclusive_scan_steps {
  template <class Where, class In, class Out, class Function, class Op>
  Out operator()(const Where& where, In first, In last, Out out, Function function, Op op) const {
    const auto items = warpfold::transform(warpfold::range(first, last), function);
    warpfold::inclusive_scan(where, items, out, in_type<item_t<decltype(items)>>(op));
    return out + (last - first);
  }

  template <class Where, class In, class Out, class Function, class T, class Op>
  Out operator()(const Where& where, In first, In last, Out out, Function function, T init, Op op) const {
    const auto items = warpfold::transform(warpfold::range(first, last), visible<T>(function));
    warpfold::inclusive_scan(where, items, out, init, like_thrust::from<T>(op));
    return out + (last - first);
  }
};

struct transform_exclusive_scan_steps {
  template <class Where, class In, class Out, class Function, class T, class Op>
  Out operator()(const Where& where, In first, In last, Out out, Function function, T init, Op op) const {
    const auto items = warpfold::transform(warpfold::range(first, last), visible<T>(function));
    warpfold::exclusive_scan(where, items, out, init, in_type<T>(op));
    return out + (last - first);
  }
};

struct inclusive_scan_by_key_steps {
  template <class Where, class Keys, class In, class Out, class Equal = none, class Op = none>
  Out operator()(const Where& where, Keys first, Keys last, In values, Out out, Equal equal = {}, Op op = {}) const {
    compat::with_keys_apart(where, warpfold::range(first, last), out, [&](const auto& keys) {
      warpfold::inclusive_scan_by_key(where, keys_by(keys, equal), warpfold::range(values, last - first), out,
                                      in_type<value_t<In>>(op));
    });
    return out + (last - first);
  }
};

struct exclusive_scan_by_key_steps {
  template <class Where, class Keys, class In, class Out, class T = value_t<In>, class Equal = none, class Op = none>
  Out operator()(const Where& where, Keys first, Keys last, In values, Out out, T init = T(), Equal equal = {},
                 Op op = {}) const {
    compat::with_keys_apart(where, warpfold::range(first, last), out, [&](const auto& keys) {
      warpfold::exclusive_scan_by_key(where, keys_by(keys, equal), warpfold::range(values, last - first), out, init,
                                      in_type<T>(op));
    });
    return out + (last - first);
  }
};

}  // namespace warpfold::detail::like_thrust
