// Where CPU work runs, and how it is spread over threads.
#pragma once

#include <pthread.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#include <exception>

#include <warpfold/fold/meta.hpp>
#include <warpfold/host/errors.hpp>

namespace warpfold {
namespace detail {
template <class Where>
class ordered;
}

/// Runs a call on the CPU, and returns when it is done. No result depends on the number of threads.
struct cpu {
  /// The most threads to use. 0 means OpenMP's default. Without OpenMP, and in a forked child, there is one.
  int64_t threads = 0;

  cpu() = default;
  template <detail::integer Count>
  explicit cpu(Count count) : threads(static_cast<int64_t>(count)) {}

  /// This back end, for a call that starts once `events` have ended: events, futures, or ranges of them.
  template <class... Events, class Self = cpu>
  [[nodiscard]] detail::ordered<Self> after(const Events&... events) const {
    return detail::ordered<Self>(*this, events...);
  }
};

namespace detail {

// libgomp's threads do not survive a fork, and a child that waits for them hangs. The handler is set at start-up
// because the parent may use OpenMP, and fork, before its first call to us.
inline bool in_forked_child = false;
inline const int fork_handler = pthread_atfork(nullptr, nullptr, [] { in_forked_child = true; });

/// How many threads to use for `count` items, of which each thread should get at least `grain`.
inline int thread_count([[maybe_unused]] const cpu& where, [[maybe_unused]] int64_t count,
                        [[maybe_unused]] int64_t grain) {
#ifdef _OPENMP
  constexpr int most = 1024;  // OpenMP ends the process if it cannot start a thread.
  if (in_forked_child || omp_get_active_level() >= omp_get_max_active_levels()) return 1;
  const int64_t wanted = lesser<int64_t>(where.threads == 0 ? omp_get_max_threads() : where.threads, most);
  return static_cast<int>(greater<int64_t>(1, lesser<int64_t>(wanted, count / grain)));
#else
  return 1;
#endif
}

/// Calls `work(piece)` for each of `pieces`. If any throw, the exception of the lowest piece reaches the caller.
template <class Work>
void for_each_piece([[maybe_unused]] int threads, int64_t pieces, const Work& work) {
#ifdef _OPENMP
  std::exception_ptr failure;
  int64_t failed_piece = pieces;
  // A static schedule gives a thread the same stretch in every call, which is then still in its cache.
#pragma omp parallel for num_threads(threads) schedule(static)
  for (int64_t piece = 0; piece < pieces; ++piece) {
    int64_t stop = 0;
#pragma omp atomic read
    stop = failed_piece;
    if (piece > stop) continue;
    try {
      work(piece);
    } catch (...) {
#pragma omp critical(warpfold_failure)
      if (piece < failed_piece) {
        failure = std::current_exception();
#pragma omp atomic write
        failed_piece = piece;
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
#else
  for (int64_t piece = 0; piece < pieces; ++piece) work(piece);
#endif
}

}  // namespace detail
}  // namespace warpfold
