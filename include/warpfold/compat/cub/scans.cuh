// Expresses CUB's scans as warpfold calls: their accumulator types, `FutureValue`, and outputs that overwrite the keys.
#pragma once

#include <warpfold/compat/cub/call.cuh>

namespace warpfold::detail {
namespace compat {

/// A `FutureValue` as an init. A `FutureValue` hides its iterator, so it is read through its conversion operator.
template <class Future>
struct future_init {
  using value_type = typename Future::value_type;

  struct reader {
    mutable Future future;
    WARPFOLD_HOST_DEVICE value_type operator*() const { return future.operator value_type(); }
  };
  reader pointer;
};

template <class Init>
auto as_init(const Init& init) {
  if constexpr (instance_of<Init, cub::FutureValue>) return future_init<Init>{{init}};
  else return init;
}

template <class In, class Init, class Op>
auto from_init(Op op) {
  using value = typename init_value<decltype(compat::as_init(declval<Init>()))>::type;
  return accumulate_as<accumulator_t<Op, value, value_t<In>>>(op);
}

template <class In>
auto sum_over() {
  return accumulate_as<accumulator_t<cuda::std::plus<>, value_t<In>, value_t<In>>>(plus{});
}

/// As `run`, but calls `body(where, keys)`.
template <class Resource, class Keys, class Out, class Count, class Body>
cudaError_t run_by_key(stream_argument stream, Resource& source, Keys first, Out out, Count length, const Body& body) {
  return compat::run(stream, source, [&](const auto& where) {
    compat::with_keys_apart(where, compat::items(first, length), out, [&](const auto& keys) { body(where, keys); });
  });
}

}  // namespace compat

template <class Future>
inline constexpr bool read_late<compat::future_init<Future>> = true;

}  // namespace warpfold::detail
