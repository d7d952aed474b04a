// Where CPU work runs, and how it is spread over threads.
#pragma once

#include <pthread.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#include <exception>

#include <warpfold/core/meta.hpp>
#include <warpfold/host/errors.hpp>
#include <warpfold/host/float_mode.hpp>
#include <warpfold/host/mutex.hpp>

namespace warpfold {
namespace detail {
template <class Where>
class ordered;
}

/// Runs a call on the CPU, and returns when it is done. No result depends on the number of threads.
struct cpu {
  /// The most threads to use. 0 means OpenMP's default. Without OpenMP, or in a forked child, only one is used.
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

#ifdef WARPFOLD_OWN_THREADS
// The C library has threads of its own, and its calls can be interrupted. src/interpreter/threads.cpp defines these.
void run_shares(int shares, void (*work)(const void* context, int share), const void* context);
void check_interruption();

inline bool is_forked_child() { return false; }

template <class Work>
void for_each_share(int shares, const Work& work) {
  run_shares(shares, [](const void* context, int share) { (*static_cast<const Work*>(context))(share); }, &work);
}
#else
/// Long loops call this periodically. Only the C library's version does anything.
inline void check_interruption() {}

/// Whether this process was forked and has not called exec. A fork handler cannot tell this to code that was loaded
/// after the fork.
inline bool is_forked_child() {
  constexpr unsigned forked_without_exec = 0x40;
  char line[512] = {};
  if (std::FILE* const file = std::fopen("/proc/self/stat", "re")) {
    static_cast<void>(std::fread(line, 1, sizeof(line) - 1, file) + std::fclose(file));
  }
  const char* const after_name = strrchr(line, ')');
  unsigned flags = 0;
  // NOLINTNEXTLINE(*-unchecked-string-to-number-conversion): the kernel wrote it.
  return after_name != nullptr && std::sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %u", &flags) == 1 &&
         (flags & forked_without_exec) != 0;
}

#ifdef _OPENMP
/// Ends libgomp's threads before each fork. Otherwise the child, which inherits none of them, would wait for them in
/// its first parallel region, whether that region is ours or the user's.
inline void end_threads_before_forks() {
  [[maybe_unused]] static const int once =
      pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
}
#endif

/// Calls `work(share)` for each of `shares`, each on its own thread if threads are available. `work` must not throw.
template <class Work>
void for_each_share(int shares, const Work& work) {
#ifdef _OPENMP
  end_threads_before_forks();
#pragma omp parallel for num_threads(shares) schedule(static)
#endif
  for (int share = 0; share < shares; ++share) work(share);
}
#endif

// A forked child has none of its parent's threads. The handler is set at start-up because the parent may use OpenMP,
// and fork, before its first call to us.
inline bool in_forked_child = false;
inline const int fork_handler = pthread_atfork(nullptr, nullptr, [] { in_forked_child = true; });

/// How many threads to use for `count` items, of which each thread should get at least `grain`.
inline int thread_count([[maybe_unused]] const cpu& where, [[maybe_unused]] int64_t count,
                        [[maybe_unused]] int64_t grain) {
#ifdef _OPENMP
  constexpr int most = 1024;  // OpenMP ends the process if it cannot start a thread.
  if (count / grain <= 1 || in_forked_child || omp_get_active_level() >= omp_get_max_active_levels()) return 1;
  static const bool forked_before_loading = is_forked_child();
  const int64_t wanted = lesser<int64_t>(where.threads == 0 ? omp_get_max_threads() : where.threads, most);
  return forked_before_loading ? 1 : static_cast<int>(lesser<int64_t>(wanted, count / grain));
#else
  return 1;
#endif
}

/// Calls `work(i)` for each i from `first` up to `end`, checking periodically for an interruption.
template <class Work>
void for_each_between_checks(int64_t first, int64_t end, const Work& work) {
  while (first < end) {
    check_interruption();
    for (const int64_t stop = lesser(first + (1 << 14), end); first < stop; ++first) work(first);
  }
}

/// Calls `work(piece)` for each of `pieces`. If any throw, the exception of the lowest piece reaches the caller.
template <class Work>
void for_each_piece(int threads, int64_t pieces, const Work& work) {
  std::exception_ptr failure;
  int64_t failed_piece = pieces;
  mutex failing;
  // A thread gets the same range in every call, so on a repeated call that range may still be in its cache.
  const auto run_share = [&](int share) {
    const default_float_mode mode;
    int64_t piece = pieces * share / threads;
    const int64_t end = pieces * (share + 1) / threads;
    try {
      for (; piece < lesser(end, __atomic_load_n(&failed_piece, __ATOMIC_RELAXED)); ++piece) {
        if (piece % 64 == 63) check_interruption();
        work(piece);
      }
    } catch (...) {
      const mutex_lock lock(failing);
      if (piece > failed_piece) return;
      failure = std::current_exception();
      __atomic_store_n(&failed_piece, piece, __ATOMIC_RELAXED);
    }
  };
  if (threads == 1) run_share(0);
  else for_each_share(threads, run_share);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace detail
}  // namespace warpfold
