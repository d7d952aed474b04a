// Makes host-only code in a kernel a compile error.
//
// nvcc lets a `__host__ __device__` function call a host function, and then silently drops the kernel's work. Every
// function in fold/ is `__host__ __device__`. From a `__device__` function the same call is an error, so the `name_`
// functions here call each piece of users' code once more, on a path that never runs.
#pragma once

#include <warpfold/fold/compound.hpp>
#include <warpfold/fold/product.hpp>
#include <warpfold/gpu/platform/over_states.hpp>
#include <warpfold/views/tables.hpp>

namespace warpfold::detail {

/// Guards that path. Given a constant `false`, the compiler's front end would drop the calls before it checked them.
WARPFOLD_DEVICE bool never() { return false; }

template <class T>
inline constexpr bool is_pointer = false;
template <class T>
inline constexpr bool is_pointer<T*> = true;

template <class To, class From>
WARPFOLD_DEVICE void name_conversion(const From& from) {
  if constexpr (converts_by_field<From, To>) {
    detail::name_conversion<decltype(To::head)>(from.head);
    if constexpr (has_tail<To>) detail::name_conversion<decltype(To::tail)>(from.tail);
  } else if constexpr (!(number<From> || signed_128_bits<From>) || (!number<To> && !half<From>)) {
    [[maybe_unused]] const To to = static_cast<To>(from);
  }
}

/// Names the C++ operator that the known operator `Kind` calls.
template <operator_kind Kind, class A, class B>
WARPFOLD_DEVICE void name_known_code(const A& a, const B& b) {
  if constexpr (numbers<A, B>) return;
  else if constexpr (Kind == operator_kind::plus) static_cast<void>(A(a) + B(b));
  else if constexpr (Kind == operator_kind::multiplies) static_cast<void>(A(a) * B(b));
  else if constexpr (Kind == operator_kind::bit_and) static_cast<void>(a & b);
  else if constexpr (Kind == operator_kind::bit_or) static_cast<void>(a | b);
  else if constexpr (Kind == operator_kind::bit_xor) static_cast<void>(a ^ b);
  else if constexpr (Kind == operator_kind::minimum || Kind == operator_kind::maximum) static_cast<void>(a < b);
}

template <class Op, class T>
WARPFOLD_DEVICE void name_operator_code(Op& op, const T& x) {
  static_assert(!is_pointer<Op>, "warpfold: the GPU cannot call a function pointer; pass a function object");
  if constexpr (kind_on<Op, T>() != operator_kind::unknown) name_known_code<kind_on<Op, T>()>(x, x);
  else if constexpr (takes_rvalues<Op, T>) static_cast<void>(op(T(x), T(x)));
  else static_cast<void>(op(const_cast<T&>(x), const_cast<T&>(x)));
}

template <class Function, class... Fields, class... Earlier>
WARPFOLD_DEVICE void name_spread(Function& function, const tuple<Fields...>& fields, const Earlier&... earlier) {
  if constexpr (sizeof...(Fields) > 1) name_spread(function, fields.tail, earlier..., fields.head);
  else if constexpr (same<Function, known_t<Function>>)
    name_known_code<declared_kind<Function>()>(earlier..., fields.head);
  else static_cast<void>(function(earlier..., fields.head));
}

template <view View>
WARPFOLD_DEVICE void name_view_code(const View& input) {
  if constexpr (instance_of<View, iterator_view>) {
    [[maybe_unused]] const typename View::item item = input.first[0];

  } else if constexpr (instance_of<View, transform_view>) {
    using function = decltype(input.function);
    static_assert(!is_pointer<function>, "warpfold: the GPU cannot call a function pointer; pass a function object");
    name_view_code(input.base);
    if constexpr (takes_fields<function, typename View::argument>)
      name_spread(input.function, detail::value_of(input.base[0]));
    else static_cast<void>(input.function(detail::value_of(input.base[0])));
  } else if constexpr (instance_of<View, zip_view>) {
    detail::spread([](const auto&... bases) { (name_view_code(bases), ...); }, input.bases);
  } else if constexpr (instance_of<View, gather_view>) {
    name_view_code(input.values);
    name_view_code(input.indices);
  } else if constexpr (requires { input.base; }) {
    name_view_code(input.base);
  }
}

template <class Fold, class Input>
WARPFOLD_DEVICE void name_fold_code(const Fold& fold, const Input& input);

template <bool ByField, size_t... I, class... Parts, class Item>
WARPFOLD_DEVICE void name_parts_code(const fused_reducer<ByField, index_list<I...>, Parts...>& fused,
                                     const Item& item) {
  (detail::name_fold_code(warpfold::get<I>(fused.parts), detail::share_of<ByField, I>(item)), ...);
}

template <class Fold, class Input>
WARPFOLD_DEVICE void name_fold_code(const Fold& fold, const Input& input) {
  using state = typename Fold::present_state;
  auto& reducer = fold.reducer;
  const auto given = fold.screened(input);
  name_conversion<typename Fold::item>(detail::value_of(given));
  const auto item = detail::convert<typename Fold::item>(detail::value_of(given));
  state total = reducer.lift(item, 0);

  [[maybe_unused]] const auto result = reducer.finish(reducer.combine(state(total), state(total)));
  if constexpr (Fold::adds_in_place) reducer.add(total, item);

  if constexpr (instance_of<plain_t<decltype(reducer)>, operator_reducer>) {
    name_conversion<state>(item);
    name_operator_code(reducer.op, total);
    if constexpr (!number<state> && requires { reducer.template empty<state>(); }) static_cast<void>(state());
    if constexpr (read_late<decltype(fold.init)>) name_conversion<state>(*fold.init.pointer);
  } else if constexpr (instance_of<state, scaled>) {
    name_conversion<decltype(state::value)>(item);
  } else if constexpr (is_fused<plain_t<decltype(reducer)>>) {
    detail::name_parts_code(reducer, item);
  } else if constexpr (instance_of<state, indexed> && !number<typename Fold::item> && requires { item < item; }) {
    static_cast<void>(item < item);
  }
  if constexpr (requires { reducer.empty(); }) static_cast<void>(reducer.empty());
  else if constexpr (requires { reducer.template empty<state>(); }) static_cast<void>(reducer.template empty<state>());
}

template <class Out, class Result>
WARPFOLD_DEVICE void name_output_code(Out out, const Result& result) {
  using target = plain_t<decltype(*out)>;
  if constexpr (stores_converted<Out, Result>) {
    name_conversion<target>(result);
    *out = detail::convert<target>(result);
  } else {
    *out = Result(result);
  }
}

/// Does nothing at run time, but compiles only if the GPU can run all the code in the view, the fold and the output.
template <view View, class Fold, class Out>
WARPFOLD_DEVICE void require_device_code(const View& input, const Fold& fold, const Out& out) {
  if (never()) {
    name_view_code(input);
    name_fold_code(fold, input[0]);
    name_output_code(out, fold.finish_empty().value);
  }
}

/// The same for a job. A job over totals runs no code that its first pass did not.
template <class Job>
WARPFOLD_DEVICE void require_device_code([[maybe_unused]] const Job& job) {
  if constexpr (requires { job.fold.one_line(); })
    require_device_code(detail::rebuilt(job.input, pick_line{0}), job.fold.one_line(), job.out + 0);
  else if constexpr (!instance_of<typename Job::fold_type, over_states>)
    require_device_code(job.line(0), job.fold, job.out + 0);
}

}  // namespace warpfold::detail
