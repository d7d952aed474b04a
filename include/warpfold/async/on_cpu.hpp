// Starts a call on the CPU. Errors that can be found without reading an item are thrown here, on the caller's thread.
#pragma once

#include <warpfold/async/order.hpp>
#include <warpfold/reduce.hpp>

namespace warpfold::detail {

/// Resolves the default thread count on the caller's thread, because a worker has OpenMP settings of its own.
inline cpu with_callers_threads(const cpu& where) {
  return where.threads == 0 ? cpu{thread_count(where, highest<int64_t>(), 1)} : where;
}

/// An init as the synchronous calls take it: a future becomes a `device_value` that points to where its value will be.
template <class Init>
struct core_init : type_is<Init> {};
template <class T>
struct core_init<future<T>> : type_is<device_value<T>> {};

/// `out` is `none` for a future of the result.
template <class Where, view View, class Out, class Init, class Op>
auto start_reduce_on_cpu(const char* call, const Where& where, const View& input, const Out& out, const Init& init,
                         const Op& op) {
  const cpu threads = with_callers_threads(where);
  work_handles before = prerequisites_of(where);
  counted_ptr<const void> kept;
  const auto start = [&]() -> typename core_init<Init>::type {
    if constexpr (instance_of<Init, future>) {
      futures::gather(call, before, init);
      const auto value = futures::lend(init);
      kept = value;
      return device_value(value.get());
    } else {
      return init;
    }
  }();
  check_for_cpu(call, threads, named{input, "the input"}, named{start, "the init"},
                named{written(out, 1), "the output"});

  return start_job(call, std::move(before), [call, threads, input, out, start, op, kept] {
    if constexpr (same<Out, none>) return detail::reduce(call, threads, input, start, op);
    else detail::reduce_into(call, threads, input, out, start, op);
  });
}

}  // namespace warpfold::detail
