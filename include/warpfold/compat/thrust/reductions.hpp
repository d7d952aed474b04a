// Thrust's reductions as warpfold calls. Each takes a back end, and then Thrust's own arguments.
#pragma once

#include <warpfold/compat/thrust/algorithm.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail::like_thrust {

template <class Value>
struct equals {
  Value value;

  template <class T>
  WARPFOLD_HOST_DEVICE bool operator()(const T& item) const {
    return item == value;
  }
};

template <class Function>
struct of_fields {
  mutable Function function;

  template <class A, class B>
  WARPFOLD_HOST_DEVICE auto operator()(const tuple<A, B>& pair) const {
    return function(warpfold::get<0>(pair), warpfold::get<1>(pair));
  }
};

/// Makes -0 into +0, since for Thrust they tie.
struct one_zero {
  template <class T>
  WARPFOLD_HOST_DEVICE T operator()(T item) const {
    return item == 0 ? T{0} : item;
  }
};

}  // namespace warpfold::detail::like_thrust
WARPFOLD_END_SHARED_CODE

namespace warpfold::detail::like_thrust {

/// Marks steps that bring a result to the host, and so have already waited.
struct waiting {
  static constexpr bool waits = true;
};

/// `op`, or for `none` Thrust's default, which converts each item to a `T`.
template <class T, class Op>
auto or_plus(Op op) {
  if constexpr (same<Op, none>) return accumulate_as<T>(plus{});
  else return like_thrust::from<T>(op);
}

struct reduce_steps : waiting {
  template <class Where, class In, class T = value_t<In>, class Op = none>
  T operator()(const Where& where, In first, In last, T init = T(), Op op = {}) const {
    if (first == last) return init;
    return static_cast<T>(warpfold::reduce(where, warpfold::range(first, last), init, or_plus<T>(op)));
  }
};

struct reduce_into_steps {
  template <class Where, class In, class Out, class T = value_t<In>, class Op = none>
  void operator()(const Where& where, In first, In last, Out out, T init = T(), Op op = {}) const {
    warpfold::reduce_into(where, warpfold::range(first, last), out, init, or_plus<T>(op));
  }
};

struct transform_reduce_steps : waiting {
  template <class Where, class In, class Function, class T, class Op>
  T operator()(const Where& where, In first, In last, Function function, T init, Op op) const {
    if (first == last) return init;
    const auto items = warpfold::transform(warpfold::range(first, last), visible<T>(function));
    return static_cast<T>(warpfold::reduce(where, items, init, like_thrust::from<T>(op)));
  }
};

struct inner_product_steps : waiting {
  template <class Where, class In, class Other, class T, class Op = none, class Times = cuda::std::multiplies<T>>
  T operator()(const Where& where, In first, In last, Other other, T init, Op op = {}, Times times = {}) const {
    if (first == last) return init;
    const auto pairs = warpfold::zip(warpfold::range(first, last), warpfold::range(other, last - first));
    const auto product = visible<T>(times);
    const auto items = warpfold::transform(pairs, of_fields<plain_t<decltype(product)>>{product});
    return static_cast<T>(warpfold::reduce(where, items, init, or_plus<T>(op)));
  }
};

template <class In, class Predicate>
auto truths(In first, In last, Predicate predicate) {
  return warpfold::transform(warpfold::range(first, last), giving<bool, Predicate>{predicate});
}

struct count_if_steps : waiting {
  template <class Where, class In, class Predicate>
  auto operator()(const Where& where, In first, In last, Predicate predicate) const {
    return static_cast<std::iter_difference_t<In>>(warpfold::reduce(where, truths(first, last, predicate), sum{}));
  }
};

struct count_steps : waiting {
  template <class Where, class In, class Value>
  auto operator()(const Where& where, In first, In last, const Value& value) const {
    return count_if_steps{}(where, first, last, equals<Value>{value});
  }
};

template <class Reducer, bool Wanted>
struct logical_steps : waiting {
  template <class Where, class In, class Predicate>
  bool operator()(const Where& where, In first, In last, Predicate predicate) const {
    return warpfold::reduce(where, truths(first, last, predicate), Reducer{}) == Wanted;
  }
};

/// With no comparator, numbers take the library's own reducers.
template <extreme Wanted, class T, class Less>
auto extreme_by(Less less) {
  if constexpr (!same<Less, none>) return compat::first_extreme<Wanted, T, Less>{less};
  else if constexpr (std::is_arithmetic_v<T>) return choose_t<Wanted == extreme::least, argmin, argmax>{};
  else return compat::first_extreme<Wanted, T, cuda::std::less<T>>{};
}

template <extreme... Wanted>
struct element_steps : waiting {
  template <class Where, class In, class Less = none>
  auto operator()(const Where& where, In first, In last, Less less = {}) const {
    using item = value_t<In>;
    const auto find = [&](const auto& reducer) {
      const auto items = warpfold::range(first, last);
      if constexpr (same<Less, none> && floating<item>)
        return warpfold::reduce(where, warpfold::transform(items, one_zero{}), reducer);
      else return warpfold::reduce(where, items, reducer);
    };
    if constexpr (sizeof...(Wanted) == 1) {
      return first == last ? last : first + find(extreme_by<Wanted, item>(less)...).index;
    } else {
      using pair = THRUST_NS_QUALIFIER::pair<In, In>;
      if (first == last) return pair(last, last);
      const auto [least, greatest] = find(warpfold::fuse(extreme_by<Wanted, item>(less)...));
      return pair(first + least.index, first + greatest.index);
    }
  }
};

template <view Keys, class Equal>
auto keys_by(const Keys& keys, Equal equal) {
  if constexpr (same<Equal, none>) return keys;
  else return warpfold::compare_by(keys, visible<bool>(equal));
}

struct reduce_by_key_steps : waiting {
  template <class Where, class Keys, class In, class KeysOut, class Out, class Equal = none, class Op = none>
  THRUST_NS_QUALIFIER::pair<KeysOut, Out> operator()(const Where& where, Keys first, Keys last, In values,
                                                     KeysOut keys_out, Out out, Equal equal = {}, Op op = {}) const {
    const auto run = [&](int64_t* runs) {
      warpfold::reduce_by_key(where, keys_by(warpfold::range(first, last), equal),
                              warpfold::range(values, last - first), keys_out, out, runs, or_plus<value_t<In>>(op));
    };
    int64_t runs = 0;
    if constexpr (is_cpu<Where>) {
      run(&runs);
    } else {
#if WARPFOLD_HAS_GPU
      const cuda_launcher call("reduce_by_key", where.stream());
      const record_buffer count(call, 2);
      run(reinterpret_cast<int64_t*>(count.words()));
      copy_and_wait(call, &runs, count.words(), sizeof(runs));
#endif
    }
    return {keys_out + runs, out + runs};
  }
};

}  // namespace warpfold::detail::like_thrust
