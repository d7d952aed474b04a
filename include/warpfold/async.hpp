// Calls that return at once, with a future or an event.
#pragma once

#include <warpfold/async/arguments.hpp>

namespace warpfold::detail {
// Each translation unit has its own copy of this constant, and of the function objects below, because units may differ
// in what the default stream is.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
constexpr bool per_thread_default_stream = true;
#else
constexpr bool per_thread_default_stream = false;
#endif

}  // namespace warpfold::detail

namespace warpfold::async {

using warpfold::event, warpfold::future, warpfold::when_all;

/// Starts what `warpfold::reduce` does, and gives a `future` of its result.
///
///     auto total = warpfold::async::reduce(warpfold::gpu{stream}, first, last, 0.0, warpfold::plus{});
///
/// The arguments are `[where,] input [, init [, op]]` or `[where,] input, op`, in which `input` is a range, or an
/// iterator and a sentinel. The default init is the item type's zero, and the default operator `plus`. An init may be a
/// future. `where` is a back end or an execution policy; without it, the iterators decide where the call runs. The
/// input is borrowed.
/// @throws invalid_argument as `warpfold::reduce` does, for every error that can be found without reading an item.
constexpr detail::async_reducer<false, detail::per_thread_default_stream> reduce;

/// The same for `warpfold::reduce_into`, with `out` after the input. It gives an `event`.
constexpr detail::async_reducer<true, detail::per_thread_default_stream> reduce_into;

/// Calls `work(back_end)`, and gives an event for it, so that other calls can follow any work.
///
///     auto scanned = warpfold::async::run(where.after(loaded), [&](auto on) { inclusive_scan(on, x, x, sum{}); });
///
/// For the GPU, `work` is called at once, and only enqueues on the back end's stream. For the CPU, it is called on a
/// worker thread, and if it returns a value, `run` gives a future of that value.
template <detail::runnable Where, class Work>
[[nodiscard]] auto run(Where&& where, Work work) {  // NOLINT(*-missing-std-forward)
  constexpr const char* call = "async::run";
  const auto& chosen = detail::backend_of(where);
  using backend = detail::plain_t<decltype(chosen)>;
  if constexpr (detail::is_cpu<backend>) {
    return detail::start_job(
        call, detail::prerequisites_of(chosen),
        [work = std::move(work), threads = detail::with_callers_threads(chosen)]() mutable { return work(threads); });
  } else {
#if WARPFOLD_HAS_GPU
    return detail::start_on_gpu(call, chosen, work);
#endif
  }
}

}  // namespace warpfold::async
