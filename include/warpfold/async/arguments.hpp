// Sorts out the arguments of async::reduce and async::reduce_into, and hands them to a policy's own code or to ours.
#pragma once

#include <warpfold/async/on_cpu.hpp>
#include <warpfold/async/policies.hpp>
#include <warpfold/views.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/async/on_gpu.hpp>
#endif

namespace warpfold::detail {

template <class T>
concept iterator_like = requires(std::decay_t<T> first) {
  *first;
  ++first;
};

/// A range that does not own its items. The last clause accepts span types other than `std::span`.
template <class Range>
concept borrows = view<Range> || multi_span<Range> || std::ranges::enable_borrowed_range<Range> ||
                  requires(Range& span) { span.subspan(0); };

template <class Iterator, class Sentinel>
struct iterator_pair {
  Iterator first;
  Sentinel last;
};

template <class Input>
auto view_of(Input& input) {
  if constexpr (!instance_of<plain_t<Input>, iterator_pair>) {
    return as_view(input);
  } else if constexpr (requires { warpfold::range(input.first, input.last); }) {
    const auto whole = warpfold::range(input.first, input.last);
    return as_view(whole);
  } else {
    int64_t count = 0;
    for (auto each = input.first; !(each == input.last); ++each) ++count;
    const auto whole = view_from(input.first, count);
    return as_view(whole);
  }
}

/// Whether a lone last argument is the operator or the reducer, and not the init.
template <class Last, class Item>
concept names_fold = !same<Last, Item> && !is_event<Last> &&
                     (instance_of<Last, with_fallback> || instance_of<Last, with_accumulator> ||
                      instance_of<Last, without_nans> || instance_of<Last, side_by_side> || wraps_operator<Last> ||
                      reducer<Last, Item> || meant_as_reducer<Last, Item> || is_device_lambda<Last> || lopsided<Last> ||
                      declared_kind<Last>() != operator_kind::unknown ||
                      requires(Last& op, Item& item) { op(item, item); } ||
                      requires(Last& op, const Item& item) { op(declval<Item>(), declval<Item>()); });

/// `out` is `none` for a future of the result.
template <class Where, view View, class Out, class Init, class Op>
auto start_reduce(const Where& where, const View& input, Out& destination, const Init& init, const Op& op) {
  constexpr bool into = !same<plain_t<Out>, none>;
  constexpr const char* call = into ? "async::reduce_into" : "async::reduce";
  using fold = fold_t<typename View::item, typename core_init<Init>::type, Op>;
  // If the input may turn out empty, require an empty result: later work may read the value, and could not learn that
  // there is none.
  if constexpr (!can_fold<Where, View, fold, View::counted_late || may_be_absent<typename View::item>>()) {
    return misuse{};
  } else {
    const auto out = as_output(call, destination, 1);  // NOLINT(*-qualified-auto): not always a pointer.
    if (!fold::has_empty && item_count(input) == 0) throw_no_result(call);
    constexpr bool writable = [] {
      if constexpr (into) return can_write<plain_t<decltype(out)>, typename fold::result>();
      else return true;
    }();
    if constexpr (!writable) return misuse{};
    else if constexpr (is_cpu<Where>) return start_reduce_on_cpu(call, where, input, out, init, op);
    else return start_reduce_on_gpu(call, where, input, out, init, op);
  }
}

/// Calls what ADL finds for a user's policy, with the input as two iterators. `rest` is `[out,] [init,] op`.
template <bool Into, class Policy, class First, class Last, class... Rest>
  requires(!Into)
auto call_hook(Policy& policy, First first, Last last, Rest&&... rest)
    -> decltype(async_reduce(policy, first, last, std::forward<Rest>(rest)...)) {
  return async_reduce(policy, first, last, std::forward<Rest>(rest)...);
}

template <bool Into, class Policy, class First, class Last, class... Rest>
  requires Into
auto call_hook(Policy& policy, First first, Last last, Rest&&... rest)
    -> decltype(async_reduce_into(policy, first, last, std::forward<Rest>(rest)...)) {
  return async_reduce_into(policy, first, last, std::forward<Rest>(rest)...);
}

template <class Input>
auto ends_of(Input& input) {
  if constexpr (instance_of<plain_t<Input>, iterator_pair>) return input;
  else if constexpr (instance_of<plain_t<Input>, span_view>)
    return iterator_pair<decltype(input.data), decltype(input.data)>{input.data, input.data + input.size()};
  else if constexpr (view<plain_t<Input>> || multi_span<plain_t<Input>>) return iterator_pair<none, none>{};
  else return iterator_pair<decltype(std::begin(input)), decltype(std::end(input))>{std::begin(input), std::end(input)};
}

/// Decays functions and arrays as passing by value would. Other arguments stay references, since a future cannot be
/// copied.
template <class T>
decltype(auto) decayed(T& argument) {
  if constexpr (std::is_function_v<T> || std::is_array_v<T>) return std::decay_t<T&>(argument);
  else return (argument);
}

/// `fold` is `[init,] op`.
template <class Policy, class Input, class Out, class... Fold>
auto dispatch_reduce(Policy& policy, Input& input, Out& out, Fold&... fold) {
  constexpr bool into = !same<plain_t<Out>, none>;
  using ends = decltype(detail::ends_of(input));
  constexpr bool hooked = !same<decltype(ends::first), none> && (into ? requires(ends e) {
    detail::call_hook<true>(policy, e.first, e.last, out, fold...);
  } : requires(ends e) { detail::call_hook<false>(policy, e.first, e.last, fold...); });

  if constexpr (hooked) {
    const ends given = detail::ends_of(input);
    if constexpr (into) return detail::call_hook<true>(policy, given.first, given.last, out, fold...);
    else return detail::call_hook<false>(policy, given.first, given.last, fold...);
  } else if constexpr (!runnable<Policy>) {
    static_assert(runnable<Policy>,
                  "warpfold: this algorithm is not implemented for the specified system; pass warpfold::cpu or "
                  "warpfold::gpu, include <warpfold/cccl.hpp> for Thrust's policies, or give your policy an "
                  "async_reduce and an async_reduce_into");
    return misuse{};
  } else if constexpr (sizeof...(Fold) == 1) {
    return detail::start_reduce(detail::backend_of(policy), detail::view_of(input), out, none{},
                                detail::decayed(fold)...);
  } else {
    return detail::start_reduce(detail::backend_of(policy), detail::view_of(input), out, detail::decayed(fold)...);
  }
}

/// Takes `[where,] first, last` or `[where,] range`; then `out` if `Into`; then `[init [, op]]` or `op`.
template <bool Into, bool PerThread>
class async_reducer {
 public:
  template <class First, class... Rest>
  [[nodiscard]] auto operator()(First&& first, Rest&&... rest) const {
    if constexpr (input_range<First> || has_ends<First> || iterator_like<First>) {
      none unnamed;
      return from_input(unnamed, std::forward<First>(first), std::forward<Rest>(rest)...);
    } else {
      return from_input(first, std::forward<Rest>(rest)...);
    }
  }

 private:
  /// An array is a range, unless it is the first of two iterators.
  template <class First, class Second = none, class Third = none, class... More>
  static constexpr bool starts_with_range =
      input_range<First> &&
      !(std::is_array_v<std::remove_reference_t<First>> && std::is_pointer_v<plain_t<Second>> &&
        (!Into || iterator_like<Third> ||
         (is_output_range<plain_t<Third>> && !std::is_convertible_v<plain_t<Third>*, plain_t<Second>>)));

  template <class Policy, class First, class... Rest>
  static auto from_input(Policy& policy, First&& first, Rest&&... rest) {
    if constexpr (starts_with_range<First, Rest...>) {
      static_assert(std::is_lvalue_reference_v<First> || borrows<plain_t<First>>,
                    "warpfold: the work borrows its input, and this temporary would be gone before it ran; name it");
      return from_output<First>(policy, first, rest...);
    } else if constexpr (indexable<std::decay_t<First>> && sizeof...(Rest) > 0) {
      return from_pair(policy, first, rest...);
    } else {
      static_assert(same<First, misuse>, "warpfold: the input must be a random-access range, or two such iterators");
      return misuse{};
    }
  }

  template <class Policy, class Iterator, class Sentinel, class... Rest>
  static auto from_pair(Policy& policy, Iterator first, Sentinel last, Rest&... rest) {
    const iterator_pair<Iterator, Sentinel> input{first, last};
    return from_output<Iterator>(policy, input, rest...);
  }

  /// `Source` is the range or iterator type that tells whether the input is on the host or the device.
  template <class Source, class Policy, class Input, class... Rest>
  static auto from_output(Policy& policy, Input& input, Rest&... rest) {
    constexpr int fold_arguments = static_cast<int>(sizeof...(Rest)) - (Into ? 1 : 0);
    static_assert(fold_arguments >= 0 && fold_arguments <= 2,
                  "warpfold: after the input come the output, for reduce_into, and then [init [, op]] or an op");
    const none no_output;
    if constexpr (Into) return from_fold<Source>(policy, input, rest...);
    else return from_fold<Source>(policy, input, no_output, rest...);
  }

  template <class Source, class Policy, class Input, class Out, class... Fold>
  static auto from_fold(Policy& policy, Input& input, Out& out, Fold&... fold) {
    using item = present_t<typename decltype(detail::view_of(input))::item>;
    const plus add;
    if constexpr (same<Policy, none>) {
      const auto where = chosen_backend<PerThread, std::remove_reference_t<Source>, plain_t<Out>>();
      return from_fold<Source>(where, input, out, fold...);
    } else if constexpr (sizeof...(Fold) == 0) {
      const item zero{};
      return dispatch_reduce(policy, input, out, zero, add);
    } else if constexpr (sizeof...(Fold) == 1 && !(names_fold<std::decay_t<Fold>, item> && ...)) {
      return dispatch_reduce(policy, input, out, fold..., add);
    } else {
      return dispatch_reduce(policy, input, out, fold...);
    }
  }
};

}  // namespace warpfold::detail
