// reduce and reduce_into.
#pragma once

#include <warpfold/cpu/input.hpp>
#include <warpfold/cpu/reduce.hpp>
#include <warpfold/fold/bind.hpp>
#include <warpfold/host/ranges.hpp>
#include <warpfold/host/std_twins.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/gpu/reduce.hpp>
#endif

namespace warpfold {

/// `cpu`, and under nvcc `gpu` or `measure`.
template <class Where>
concept backend = detail::same<Where, cpu>
#if WARPFOLD_HAS_GPU
                  || detail::instance_of<Where, gpu> || detail::same<Where, measure>
#endif
    ;

namespace detail {

[[noreturn]] inline void throw_no_result(const char* call) {
  throw invalid_argument(
      call, "no item is present, and the operator has no result for that; pass an init, or use warpfold::or_else");
}

/// Whether the call may go on. A failed static_assert has been raised if not.
template <class Where, view View, class Fold>
constexpr bool can_reduce() {
  if constexpr (!bound<Fold>) {
    return false;
  } else {
    constexpr bool covers_empty = Fold::has_empty || !View::counted_late;
    static_assert(covers_empty,
                  "warpfold: a count that is read later may be 0, and this operator has no result for that; "
                  "pass an init, or use warpfold::or_else");
    constexpr bool runs_here = !same<Where, cpu> || !runs_device_lambda<decltype(Fold::reducer)>;
    static_assert(runs_here, "warpfold: a __device__ lambda cannot run on the CPU; make it __host__ __device__");
    return covers_empty && runs_here;
  }
}

template <view View, class Init, class Op>
auto checked_cpu_reduce(const char* call, const cpu& where, const View& input, const Init& init, const Op& op) {
  check_threads(call, where);
  check_buffers(call, input, host_readable(call));
  check_init(call, init, host_readable(call));
  const auto items = verified(call, where, input);
  return cpu_reduce(where, items, detail::bind<typename decltype(items)::item>(init, op));
}

template <class Where, view View, class Init, class Op>
auto reduce(const Where& where, const View& input, const Init& init, const Op& op) {
  constexpr const char* call = "reduce";
  using fold = fold_t<typename View::item, Init, Op>;
  if constexpr (!can_reduce<Where, View, fold>()) {
    return misuse{};
#if WARPFOLD_HAS_GPU
  } else if constexpr (same<Where, measure>) {
    measure_reduce<fold>(call, where, input);
#endif
  } else {
    if (!fold::has_empty && input.size() == 0) throw_no_result(call);
    auto result = [&] {
      if constexpr (same<Where, cpu>) return checked_cpu_reduce(call, where, input, init, op);
      else return gpu_reduce(call, where, input, detail::bind<typename View::item>(init, op));
    }();
    if (!result.present) throw_no_result(call);
    return detail::rounded<typename fold::result>(std::move(result.value));
  }
}

template <class Where, view View, class Out, class Init, class Op>
void reduce_into(const Where& where, const View& input, Out& destination, const Init& init, const Op& op) {
  constexpr const char* call = "reduce_into";
  using fold = fold_t<typename View::item, Init, Op>;
  const auto out = as_output(call, destination, 1);
  if constexpr (can_reduce<Where, View, fold>()) {
    constexpr bool writable = receives<plain_t<decltype(out)>, typename fold::result>;
    static_assert(writable,
                  "warpfold: the result cannot be written to this output; pass an iterator or a range that accepts it");
    if (!fold::has_empty && input.size() == 0) throw_no_result(call);
    if constexpr (!writable) {
      return;
    } else if constexpr (same<Where, cpu>) {
      check_output(call, out, host_readable(call));
      detail::store(out, checked_cpu_reduce(call, where, input, init, op));
#if WARPFOLD_HAS_GPU
    } else if constexpr (same<Where, measure>) {
      measure_reduce<fold>(call, where, input);
    } else {
      gpu_reduce_into(call, where, input, out, detail::bind<typename View::item>(init, op));
#endif
    }
  }
}

}  // namespace detail

/// Folds `input` in the fixed order with `op`, an operator or a reducer, and waits for the result.
///
///     float total = warpfold::reduce(warpfold::cpu{}, values, warpfold::sum{});
///
/// An operator must be associative up to rounding. It need not commute, and needs no identity.
/// @throws invalid_argument if `where` cannot read the input's memory, if the stream is being captured, or if no item
///         is present and `op` has no result for that.
template <backend Where, input_range Input, class Op>
[[nodiscard]] auto reduce(const Where& where, Input&& input, Op op) {
  return detail::reduce(where, detail::as_view(input), detail::none{}, op);
}

/// The same with `init`, a value or a `device_value`, joined on the left. Empty input gives `init`.
template <backend Where, input_range Input, class Init, class Op>
[[nodiscard]] auto reduce(const Where& where, Input&& input, Init init, Op op) {
  return detail::reduce(where, detail::as_view(input), init, op);
}

/// As `reduce`, but writes the result to `out`: an iterator, or a range of one item. It is converted once, on store.
/// `out` may be part of the input, or the init or the count.
///
/// On the GPU this only enqueues work on the stream, and can be captured in a graph.
template <backend Where, input_range Input, class Out, class Op>
void reduce_into(const Where& where, Input&& input, Out&& out, Op op) {
  detail::reduce_into(where, detail::as_view(input), out, detail::none{}, op);
}

template <backend Where, input_range Input, class Out, class Init, class Op>
void reduce_into(const Where& where, Input&& input, Out&& out, Init init, Op op) {
  detail::reduce_into(where, detail::as_view(input), out, init, op);
}

}  // namespace warpfold
