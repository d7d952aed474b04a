// reduce and reduce_into.
#pragma once

#include <warpfold/backend.hpp>
#include <warpfold/cpu/reduce.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/gpu/reduce/reduce.hpp>
#endif

namespace warpfold {
namespace detail {

template <class Where, view View, class Init, class Op>
auto checked_cpu_reduce(const char* call, const Where& where, const View& input, const Init& init, const Op& op) {
  check_for_cpu(call, where, named{input, "the input"}, named{init, "the init"});
  auto items = flatten{call}.of(verified(call, where, input));
  const auto fold = detail::bind<typename decltype(items)::item>(init, op);
  if constexpr (instance_of<View, strided_view> && ignores_places<plain_t<decltype(fold)>>) {
    const layout& places = input.places;
    items.items = places.map(call, places.farthest_first(axes_between(0, places.shape.size())));
  }
  return cpu_reduce(where, items, fold);
}

template <class Where, view View, class Out, class Init, class Op>
void reduce_into(const char* call, const Where& where, const View& input, Out& destination, const Init& init,
                 const Op& op) {
  using fold = fold_t<typename View::item, Init, Op>;
  const default_float_mode mode;
  const auto out = as_output(call, destination, 1);  // NOLINT(*-qualified-auto): it may be an iterator.
  if constexpr (can_fold<Where, View, fold, View::counted_late>()) {
    const auto items = flatten{call}.of(input);
    if (!fold::has_empty && items.size() == 0) throw_no_result(call);
    if constexpr (!can_write<plain_t<decltype(out)>, typename fold::result>()) {
      return;
    } else if constexpr (is_cpu<Where>) {
      check_for_cpu(call, where, named{written(out, 1), "the output"});
      detail::store(out, checked_cpu_reduce(call, where, input, init, op));
    } else {
      gpu_reduce_into(context_of(call, where), items, out, detail::bind<typename View::item>(init, op));
    }
  }
}

template <class Where, view View, class Init, class Op>
auto reduce(const char* call, const Where& where, const View& input, const Init& init, const Op& op) {
  using fold = fold_t<typename View::item, Init, Op>;
  const default_float_mode mode;
  if constexpr (!can_fold<Where, View, fold, View::counted_late>()) {
    return misuse{};
  } else if constexpr (is_measure<Where>) {
    typename fold::result* const nowhere = nullptr;
    gpu_reduce_into(context_of(call, where), flatten{call}.of(input), nowhere,
                    detail::bind<typename View::item>(init, op));
  } else {
    const auto items = flatten{call}.of(input);
    if (!fold::has_empty && items.size() == 0) throw_no_result(call);
    auto result = [&] {
      if constexpr (is_cpu<Where>) return checked_cpu_reduce(call, where, input, init, op);
      else return gpu_reduce(context_of(call, where), items, detail::bind<typename View::item>(init, op));
    }();
    if (!result.present) throw_no_result(call);
    return mode.computed<typename fold::result>(std::move(result.value));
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
  return detail::reduce("reduce", where, detail::as_view(input), detail::none{}, op);
}

/// The same with `init`, a value or a `device_value`, joined on the left. Empty input gives `init`.
template <backend Where, input_range Input, class Init, class Op>
[[nodiscard]] auto reduce(const Where& where, Input&& input, Init init, Op op) {
  return detail::reduce("reduce", where, detail::as_view(input), init, op);
}

/// As `reduce`, but writes the result to `out`: an iterator, or a range of one item. The result is converted once, when
/// it is stored. `out` may be part of the input, or the init, or the input's count.
///
/// On the GPU this only enqueues work on the stream, and can be captured in a graph.
template <backend Where, input_range Input, class Out, class Op>
void reduce_into(const Where& where, Input&& input, Out&& out, Op op) {
  detail::reduce_into("reduce_into", where, detail::as_view(input), out, detail::none{}, op);
}

template <backend Where, input_range Input, class Out, class Init, class Op>
void reduce_into(const Where& where, Input&& input, Out&& out, Init init, Op op) {
  detail::reduce_into("reduce_into", where, detail::as_view(input), out, init, op);
}

}  // namespace warpfold
