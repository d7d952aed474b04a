// The adaptors that users wrap around operators and reducers. They only record the request; bind.hpp acts on it.
#pragma once

#include <warpfold/core/tuple.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold {
namespace detail {

template <class Op, class Accumulator>
struct with_accumulator {
  Op op;
};

template <class Op, class Value>
struct with_fallback {
  Op op;
  Value value;
};

template <class Op>
struct without_nans {
  Op op;
};

template <class ByField, class... Ops>
struct side_by_side {
  tuple<Ops...> ops;
};
struct by_field {};

}  // namespace detail

/// `op`, an operator or a reducer, with its items and init converted to `Accumulator` first.
template <class Accumulator, class Op>
[[nodiscard]] WARPFOLD_HOST_DEVICE detail::with_accumulator<Op, Accumulator> accumulate_as(Op op) {
  return {std::move(op)};
}

/// `op`, an operator or a reducer, giving `value` when no item is present. Unlike an init, `value` takes no part in any
/// other result.
template <class Op, class Value>
[[nodiscard]] WARPFOLD_HOST_DEVICE detail::with_fallback<Op, Value> or_else(Op op, Value value) {
  return {std::move(op), std::move(value)};
}

/// `op`, an operator or a reducer, with NaN items treated as absent. That includes a complex number or a zip's item
/// with a NaN in it.
template <class Op>
[[nodiscard]] WARPFOLD_HOST_DEVICE detail::without_nans<Op> skip_nan(Op op) {
  return {std::move(op)};
}

/// Several operators or reducers in one pass. The result is a `tuple` of what each gives alone, bit for bit.
///
///     auto [n, average, spread] = warpfold::reduce(where, x, warpfold::fuse(count{}, mean{}, stddev{}));
template <class First, class... Rest>
[[nodiscard]] WARPFOLD_HOST_DEVICE detail::side_by_side<detail::none, First, Rest...> fuse(First first, Rest... rest) {
  return {tuple<First, Rest...>(std::move(first), std::move(rest)...)};
}

/// Like `fuse`, but over a zip: each operator or reducer gets its own field.
template <class First, class... Rest>
[[nodiscard]] WARPFOLD_HOST_DEVICE detail::side_by_side<detail::by_field, First, Rest...> each(First first,
                                                                                               Rest... rest) {
  return {tuple<First, Rest...>(std::move(first), std::move(rest)...)};
}

}  // namespace warpfold
WARPFOLD_END_SHARED_CODE
