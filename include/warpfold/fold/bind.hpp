// Binds a call's `[init,] op` or `[init,] reducer` into a fold. Holds the accumulator rule and the errors for misuse.
#pragma once

#include <warpfold/fold/adaptors.hpp>
#include <warpfold/fold/compound.hpp>
#include <warpfold/fold/product.hpp>
#ifndef __CUDACC_RTC__
#include <warpfold/host/errors.hpp>
#endif

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold {
namespace detail {

// The host sees a `__device__` lambda as a placeholder, whose calls return int unless it has a trailing return type.
#ifdef __CUDACC_EXTENDED_LAMBDA__
template <class F>
inline constexpr bool is_device_lambda = __nv_is_extended_device_lambda_closure_type(F);
template <class F>
inline constexpr bool hides_return_type =
    is_device_lambda<F> && !__nv_is_extended_device_lambda_with_preserved_return_type(F);
#else
template <class F>
inline constexpr bool is_device_lambda = false;
template <class F>
inline constexpr bool hides_return_type = false;
#endif

template <class Reducer>
inline constexpr bool runs_device_lambda = false;
template <class Op, class Rule>
inline constexpr bool runs_device_lambda<operator_reducer<Op, Rule>> = is_device_lambda<Op>;

template <bool ByField, class Indices, class... Parts>
inline constexpr bool runs_device_lambda<fused_reducer<ByField, Indices, Parts...>> =
    (runs_device_lambda<decltype(Parts::reducer)> || ...);

template <class Signature>
inline constexpr bool mixes_parameters = false;
template <class R, class A, class B, bool NoExcept>
inline constexpr bool mixes_parameters<R (*)(A, B) noexcept(NoExcept)> = !same<plain_t<A>, plain_t<B>>;
template <class R, class Op, class A, class B, bool NoExcept>
inline constexpr bool mixes_parameters<R (Op::*)(A, B) noexcept(NoExcept)> = !same<plain_t<A>, plain_t<B>>;
template <class R, class Op, class A, class B, bool NoExcept>
inline constexpr bool mixes_parameters<R (Op::*)(A, B) const noexcept(NoExcept)> = !same<plain_t<A>, plain_t<B>>;

/// An operator written for `fold_left`, such as `(double total, float item)`.
template <class Op>
concept lopsided = mixes_parameters<Op> || mixes_parameters<decltype(&Op::operator())>;

/// `sum`, `prod`, `min`, `max`, `any` or `all`: the reducers that wrap an operator, and so can take an init.
template <class Op>
concept wraps_operator = requires(const Op& op) {
  typename Op::operator_type;
  typename Op::template state_t<int>;
};

struct anything {
  template <class T>
  WARPFOLD_HOST_DEVICE operator T() const;  // NOLINT(*-explicit-*)
};

struct reducer_names {
  int lift, combine;
};
template <class Op>
struct with_reducer_names : Op, reducer_names {};
/// Whether `Op` looks like a reducer: it has a `lift` or a `combine` of any signature, and cannot be called as an
/// operator. The members are detected by inheriting the same names twice, which makes them ambiguous.
template <class Op, class Item>
concept meant_as_reducer = __is_class(Op) && !__is_final(Op) && !(requires {
                             &with_reducer_names<Op>::lift;
                             &with_reducer_names<Op>::combine;
                           }) && !(requires(Op& op, const Item& item) { op(item, item); });

/// The type that a misused call binds to. It converts to anything, so that the static_assert is the only error.
struct misuse : anything {};

template <class Fold>
concept bound = !same<Fold, misuse>;

template <class Init>
struct init_value : type_is<Init> {};
template <class Init>
  requires read_late<Init>
struct init_value<Init> : type_is<typename Init::value_type> {};

/// P2322R6: the decayed type of `op(init, item)`, or without an init of `op(item, item)`.
template <class Op, class Init, class Item>
using deduced_t = plain_t<decltype(declval<Op&>()(
    declval<choose_t<same<Init, none>, const Item&, typename init_value<Init>::type>>(), declval<const Item&>()))>;

/// Refuses an `or_else` value that an integer result cannot hold, such as NaN. Converted, it would look like any other
/// result.
template <class Result, class Fallback>
WARPFOLD_HOST_DEVICE void check_fallback([[maybe_unused]] const Fallback& fallback) {
#if !defined(__CUDA_ARCH__) && !defined(__CUDACC_RTC__)
  if constexpr (floating<Fallback> && integer<Result>) {
    if (static_cast<Fallback>(detail::convert<Result>(fallback)) == fallback) return;
    throw invalid_argument("or_else", formatted("the results are integers, which cannot hold %g; give an integer, or "
                                                "name a float type with warpfold::accumulate_as",
                                                double{fallback}));
  }
#endif
}

/// Completes a fold by converting `init` and `fallback` to the types they will be used as.
template <class Input, class Item, class Reducer, class Init, class Fallback>
WARPFOLD_HOST_DEVICE auto make_fold(const Reducer& reducer, const Init& init, const Fallback& fallback) {
  using bare = fold<Reducer, Input, Item, none, none>;
  constexpr bool init_as_given = same<Init, none> || read_late<Init>;
  using init_type = choose_t<init_as_given, Init, typename bare::present_state>;
  using fallback_type = choose_t<same<Fallback, none>, none, typename bare::result>;
  constexpr bool fallback_fits = converts_to<Fallback, fallback_type>;
  static_assert(fallback_fits, "warpfold: the value given to or_else does not convert to the result's type");
  detail::check_fallback<fallback_type>(fallback);
  if constexpr (!fallback_fits) {
    return misuse{};
  } else if constexpr (init_as_given) {
    return fold<Reducer, Input, Item, Init, fallback_type>{reducer, init, detail::convert<fallback_type>(fallback)};
  } else {
    return fold<Reducer, Input, Item, init_type, fallback_type>{reducer, detail::rounded(reducer.lift(init, 0)),
                                                                detail::convert<fallback_type>(fallback)};
  }
}

template <class From, class Accumulator>
concept lifts_to = converts_to<From, Accumulator> || (same<Accumulator, bool> && has_truth<From>);

template <class Op, class Accumulator,
          class Operand = choose_t<takes_rvalues<Op, Accumulator>, Accumulator, Accumulator&>>
concept joins = requires(Op& op) {
  requires converts_to<plain_t<decltype(op(declval<Operand>(), declval<Operand>()))>, Accumulator>;
};

/// Binds an operator once its accumulator type is known. `Wrapper` is the reducer that wrapped the operator, if any.
template <class Input, class Accumulator, class Wrapper = none, class Op, class Init, class Fallback>
WARPFOLD_HOST_DEVICE auto bind_operator(const Op& op, const Init& init, const Fallback& fallback) {
  constexpr bool converts = lifts_to<present_t<Input>, Accumulator> &&
                            (same<Init, none> || lifts_to<typename init_value<Init>::type, Accumulator>);
  static_assert(converts,
                "warpfold: the items and the init must convert to the accumulator, the type that the operator returns; "
                "map the items with warpfold::transform first");
  constexpr bool callable = hides_return_type<Op> || joins<Op, Accumulator>;
  static_assert(!converts || callable, "warpfold: the operator must take two accumulators and return one");
  static_assert(!declared_not_associative<Op>,
                "warpfold: items are joined in a tree, so the operator must be associative, and this one is not; to "
                "subtract or divide, reduce with plus or multiplies over a warpfold::transform");
  if constexpr (!converts || !callable || declared_not_associative<Op>) return misuse{};
  else if constexpr (same<Wrapper, prod> && number<Accumulator> && !integer<Accumulator>)
    return make_fold<Input, present_t<Input>>(scaled_product<Accumulator>{}, init, fallback);
  else return make_fold<Input, present_t<Input>>(operator_reducer<Op, always<Accumulator>>{op}, init, fallback);
}

template <class Reducer>
concept takes_pairs = requires { typename Reducer::is_of_pairs; };

/// Binds a reducer that does not wrap an operator. `Named` is the type from `accumulate_as`, if any. The items are
/// converted to it, unless the reducer takes the type itself through `accumulating_as`.
template <class Input, class Named, class Reducer, class Init, class Fallback>
WARPFOLD_HOST_DEVICE auto bind_reducer(const Reducer& given, const Init& init, const Fallback& fallback) {
  if constexpr (!same<Named, none> && requires { typename Reducer::template accumulating_as<Named>; }) {
    return bind_reducer<Input, none>(typename Reducer::template accumulating_as<Named>{}, init, fallback);
  } else {
    using named_item = choose_t<takes_pairs<Reducer>, tuple<Named, Named>, Named>;
    using item = choose_t<same<Named, none>, present_t<Input>, named_item>;
    constexpr bool fits = reducer<Reducer, item> && converts_to<present_t<Input>, item>;
    static_assert(fits || !statistic<Reducer>,
                  "warpfold: this reducer is not for these types; dot, exact_dot, weighted_mean, covariance and "
                  "correlation take a zip of two numbers, and the others numbers; only mean, norm and dot take complex "
                  "ones; an exact sum of floats gives a float");
    static_assert(
        fits || statistic<Reducer>,
        "warpfold: this reducer does not fit the items; it needs lift(item, index), combine(state, state) and "
        "finish(state)");
    static_assert(same<Init, none>,
                  "warpfold: among reducers only sum, prod, min, max, any and all take an init; "
                  "for the result of empty input use warpfold::or_else");
    if constexpr (fits && same<Init, none>) return make_fold<Input, item>(given, none{}, fallback);
    else return misuse{};
  }
}

/// The fold for `op` over a view that yields `Input`s. `Named` is the type from `accumulate_as`, if any.
template <class Input, class Named, class Init, class Op, class Fallback>
WARPFOLD_HOST_DEVICE auto bind_as(const Init& init, const Op& op, const Fallback& fallback);

template <class Input, class Named, class Init, class Op, class Fallback>
WARPFOLD_HOST_DEVICE auto bind_without_nans(const Init& init, const Op& op, const Fallback& fallback) {
  if constexpr (!may_be_nan<present_t<Input>>) {
    static_assert(integer<present_t<Input>> || instance_of<present_t<Input>, tuple>,
                  "warpfold: skip_nan takes numbers, or a zip of them");
    return detail::bind_as<Input, Named>(init, op, fallback);
  } else {
    const auto inner = detail::bind_as<maybe<present_t<Input>>, Named>(init, op, fallback);
    using inner_type = plain_t<decltype(inner)>;
    if constexpr (bound<inner_type>) {
      static_assert(inner_type::has_empty,
                    "warpfold: skip_nan may leave no item, and this operator has no result for that; pass an init, or "
                    "use warpfold::or_else");
      return screened_fold<inner_type, Input, drop_nans>{inner};
    } else {
      return inner;
    }
  }
}

template <class Input, bool ByField, size_t... I, class Init, class Fallback, class... Parts>
WARPFOLD_HOST_DEVICE auto bind_parts(index_list<I...> /*each*/, const Init& init, const Fallback& fallback,
                                     const Parts&... parts) {
  if constexpr ((bound<Parts> && ...))
    return bind_reducer<Input, none>(fused_reducer<ByField, index_list<I...>, Parts...>{tuple<Parts...>(parts...)},
                                     init, fallback);
  else return misuse{};
}

template <class Input, class Named, class Init, class ByField, class... Ops, class Fallback, size_t... I>
WARPFOLD_HOST_DEVICE auto bind_side_by_side(const Init& init, const side_by_side<ByField, Ops...>& all,
                                            const Fallback& fallback, index_list<I...> each) {
  constexpr bool splits = same<ByField, by_field>;
  constexpr bool fits = !splits || field_count<present_t<Input>> == sizeof...(Ops);
  static_assert(fits, "warpfold: each takes a zip, and one operator or reducer for each of its fields");
  if constexpr (fits && splits && instance_of<Input, partly_absent>) {
    const auto inner = detail::bind_side_by_side<decltype(Input::fields), Named>(init, all, fallback, each);
    using inner_type = plain_t<decltype(inner)>;
    if constexpr (bound<inner_type>) {
      static_assert(decltype(inner.reducer)::has_empty,
                    "warpfold: under a mask, every part of each needs a result for no items; use warpfold::or_else");
      return screened_fold<inner_type, Input, keep_fields_apart>{inner};
    } else {
      return inner;
    }
  } else if constexpr (fits) {
    return detail::bind_parts<Input, splits>(
        each, init, fallback,
        detail::bind_as<plain_t<decltype(detail::share_of<splits, I>(declval<present_t<Input>>()))>, Named>(
            none{}, warpfold::get<I>(all.ops), none{})...);
  } else {
    return misuse{};
  }
}

template <class Input, class Named, class Init, class Op, class Fallback>
WARPFOLD_HOST_DEVICE auto bind_as(const Init& init, const Op& op, const Fallback& fallback) {
  using item = present_t<Input>;
  if constexpr (instance_of<Op, with_fallback>) {
    if constexpr (same<Fallback, none>) return detail::bind_as<Input, Named>(init, op.op, op.value);
    else return detail::bind_as<Input, Named>(init, op.op, fallback);
  } else if constexpr (instance_of<Op, with_accumulator>) {
    return [&]<class Inner, class Accumulator>(const with_accumulator<Inner, Accumulator>& named) {
      return detail::bind_as<Input, Accumulator>(init, named.op, fallback);
    }(op);
  } else if constexpr (instance_of<Op, without_nans>) {
    return detail::bind_without_nans<Input, Named>(init, op.op, fallback);
  } else if constexpr (instance_of<Op, side_by_side>) {
    return detail::bind_side_by_side<Input, Named>(init, op, fallback,
                                                   typename indices_below<field_count<decltype(op.ops)>>::type{});
  } else if constexpr (wraps_operator<Op>) {
    using own = typename Op::template state_t<item>;
    if constexpr (!same<Named, none>) return bind_operator<Input, Named, Op>(op.op, init, fallback);
    else if constexpr (!same<Init, none> && requires { typename deduced_t<decltype(op.op), Init, own>; })
      return bind_operator<Input, deduced_t<decltype(op.op), Init, own>, Op>(op.op, init, fallback);
    else return bind_operator<Input, own, Op>(op.op, init, fallback);
  } else if constexpr (reducer<Op, item> || one_of<Op, argmin, argmax> || statistic<Op> || meant_as_reducer<Op, item>) {
    return bind_reducer<Input, Named>(op, init, fallback);
  } else if constexpr (lopsided<Op>) {
    static_assert(!lopsided<Op>,
                  "warpfold: the operator joins two accumulators, so both parameters must have one type; "
                  "move the work on each item into warpfold::transform");
    return misuse{};
  } else if constexpr (!same<Named, none>) {
    return bind_operator<Input, Named>(op, init, fallback);
  } else if constexpr (hides_return_type<Op>) {
    static_assert(!hides_return_type<Op>,
                  "warpfold: the host cannot see what this __device__ lambda returns; "
                  "give it a trailing return type, or wrap it in warpfold::accumulate_as");
    return misuse{};
  } else if constexpr (requires { requires !same<deduced_t<Op, Init, item>, void>; }) {
    return bind_operator<Input, deduced_t<Op, Init, item>>(op, init, fallback);
  } else {
    static_assert(same<Op, misuse>,
                  "warpfold: the operator cannot be called as op(init, item), or op(item, item), to give a value");
    return misuse{};
  }
}

template <class Input, class Init, class Op>
WARPFOLD_HOST_DEVICE auto bind(const Init& init, const Op& op) {
  return detail::bind_as<Input, none>(init, op, none{});
}

template <class Input, class Init, class Op>
using fold_t = decltype(detail::bind<Input>(declval<const Init&>(), declval<const Op&>()));

/// The accumulator type that users see for a state. For `prod`, it is the type of the value without the exponent.
template <class State>
struct accumulator_of : type_is<State> {};
template <class T>
struct accumulator_of<scaled<T>> : type_is<T> {};

template <class Op, class... Types>
struct fold_for;
template <class Op, class Item>
struct fold_for<Op, Item> : type_is<fold_t<Item, none, Op>> {};
template <class Op, class Init, class Item>
struct fold_for<Op, Init, Item> : type_is<fold_t<Item, Init, Op>> {};

}  // namespace detail

/// The type in which `Op` folds: `accumulator_t<Op, Item>` or `accumulator_t<Op, Init, Item>`. For an operator it is
/// the decayed type of `op(init, item)`, or of `op(item, item)`; for a reducer, its state.
template <class Op, class... InitAndItem>
using accumulator_t = typename detail::accumulator_of<typename detail::fold_for<Op, InitAndItem...>::type::state>::type;

/// The type that `reduce` returns, given the same arguments as `accumulator_t`.
template <class Op, class... InitAndItem>
using result_t = typename detail::fold_for<Op, InitAndItem...>::type::result;

}  // namespace warpfold
WARPFOLD_END_SHARED_CODE
