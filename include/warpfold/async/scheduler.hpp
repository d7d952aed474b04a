// The threads that run futures' CPU work: a few workers, and a watcher that polls external work, as on the GPU.
//
// A job is queued only once all its prerequisites have ended, so no thread is spent on waiting for one.
#pragma once

#include <pthread.h>
#include <unistd.h>

#include <warpfold/async/work.hpp>
#include <warpfold/core/meta.hpp>
#include <warpfold/host/errors.hpp>
#include <warpfold/host/mutex.hpp>

namespace warpfold::detail {

/// The scheduler and its jobs are templates only so that a file that starts no future does not compile them.
template <class Lazily>
class scheduler;

enum class job_kind : uint8_t {
  ordinary,  // Runs on a worker, unless a prerequisite has failed.
  signal,    // Runs even after a failure, at once, on the thread that unblocks it. It must not block or throw.
};

template <class Lazily = void>
class cpu_job final : public work {
 public:
  template <class Action>
  cpu_job(work_handles before, Action action, job_kind kind)
      : work(false),
        before_(std::move(before)),
        action_(counted_ptr<Action>::make(std::move(action))),
        run_([](void* held) { (*static_cast<Action*>(held))(); }),
        kind_(kind) {
    for (work_handle& earlier : before_) earlier.guard.reset();
  }

  [[nodiscard]] bool ready() override { return status_ == status::done || owner_.orphaned_; }

  void wait() override {
    owner_.await(*this);
    if (status_ != status::done)
      throw invalid_argument("wait", "this process was forked while the work was pending; wait before the fork");
    if (failure_) std::rethrow_exception(failure_);
  }

  /// Called when the job's last future is dropped. The job borrows the caller's arrays, so this waits for it, unless a
  /// later job follows it and so takes over that duty.
  void abandon() {
    if (!followed_) owner_.await(*this);
  }

 private:
  friend scheduler<Lazily>;
  enum class status : uint8_t { blocked, queued, running, done };

  /// Runs the action, and then releases the caller's objects, so that none is destroyed after the future is ready.
  void run() {
    try {
      if (kind_ == job_kind::ordinary) wait_for_all(before_);
      run_(action_.get());
    } catch (...) {
      failure_ = std::current_exception();
    }
    action_.reset();
    before_.clear();
  }

  scheduler<Lazily>& owner_ = scheduler<Lazily>::instance();
  work_handles before_;
  counted_ptr<void> action_;
  void (*run_)(void*);
  std::exception_ptr failure_;
  job_kind kind_;
  std::atomic<status> status_ = status::blocked;
  std::atomic<bool> followed_ = false;
  // The scheduler's mutex guards the members below, and changes of status.
  std::vector<counted_ptr<cpu_job>> followers_;
  size_t unmet_ = 1;  // Counts unfinished prerequisites, plus one until the job has been submitted.
};

/// The scheduler is never destroyed, since futures may be dropped during static destruction. It uses pthreads because
/// <thread> and <condition_variable> would add a tenth to every compile time.
template <class Lazily = void>
class scheduler {
  using job = cpu_job<Lazily>;
  using status = typename job::status;
  using lock = mutex_lock;

 public:
  /// Each worker runs one call at a time, with that call's own OpenMP threads.
  static constexpr int worker_count = 4;

  static scheduler& instance() {
    scheduler* found = current;
    if (found != nullptr) return *found;
    // Threads do not survive a fork, so a child starts afresh.
    pthread_atfork(nullptr, nullptr, [] {
      if (scheduler* const inherited = current.exchange(nullptr)) inherited->orphaned_ = true;
    });
    auto* const fresh = new scheduler;
    if (current.compare_exchange_strong(found, fresh)) return *fresh;
    delete fresh;
    return *found;
  }

  template <class Action>
  static counted_ptr<job> start(const char* call, work_handles before, Action action,
                                job_kind kind = job_kind::ordinary) {
    auto started = counted_ptr<job>::make(std::move(before), std::move(action), kind);
    started->owner_.submit(call, started);
    return started;
  }

 private:
  friend job;

  struct watch {
    counted_ptr<work> awaited;
    counted_ptr<job> follower;
  };

  /// The job behind `earlier`, if this scheduler owns it. Null for GPU work, and for a job of a shared library that has
  /// a scheduler of its own.
  job* own(const work_handle& earlier) const {
    if (earlier.what->on_gpu()) return nullptr;
    job* const found = static_cast<job*>(earlier.what.get());  // NOLINT(*-static-cast-downcast)
    return &found->owner_ == this ? found : nullptr;
  }

  template <void (scheduler::*Loop)()>
  void start_thread(const char* call) {
    const auto enter = [](void* self) -> void* { return (static_cast<scheduler*>(self)->*Loop)(), nullptr; };
    pthread_t thread{};
    if (pthread_create(&thread, nullptr, enter, this) != 0)
      throw error(call, "the system refused to start a thread; raise its limit, or use the calls that wait");
    pthread_detach(thread);
  }

  void submit(const char* call, const counted_ptr<job>& later) {
    lock held(mutex_);
    for (; workers_ < worker_count; ++workers_) start_thread<&scheduler::work_forever>(call);
    for (const work_handle& earlier : later->before_) {
      if (job* const mine = own(earlier)) {
        if (mine->status_ == status::done) continue;
        mine->followers_.push_back(later);
        if (later->kind_ == job_kind::ordinary) mine->followed_ = true;
      } else {
        if (earlier.what->succeeded()) continue;
        if (!has_watcher_) start_thread<&scheduler::watch_forever>(call);
        has_watcher_ = true;
        to_watch_.push_back({earlier.what, later});
        pthread_cond_signal(&watch_added_);
      }
      ++later->unmet_;
    }
    meet(held, later);
  }

  /// Records that one prerequisite of `later` has ended. After the last one, starts or queues `later`.
  void meet(lock& held, const counted_ptr<job>& later) {
    if (--later->unmet_ > 0) return;
    if (later->kind_ == job_kind::signal) return run(held, *later);
    later->status_ = status::queued;
    arriving_.push_back(later);
    pthread_cond_signal(&job_queued_);
    pthread_cond_broadcast(&status_changed_);
  }

  void run(lock& held, job& chosen) {
    chosen.status_ = status::running;
    held.unlock();
    chosen.run();
    held.lock();
    chosen.set_succeeded(!chosen.failure_);
    chosen.status_ = status::done;
    pthread_cond_broadcast(&status_changed_);
    for (const auto& later : std::exchange(chosen.followers_, {})) meet(held, later);
  }

  /// Waits for `target`. A worker that waits inside a continuation runs the jobs that it waits for, since otherwise all
  /// workers could end up waiting.
  void await(job& target) {
    if (target.ready()) return;
    lock held(mutex_);
    std::vector<counted_ptr<work>> path;  // From `target` back to the prerequisite being examined.
    while (target.status_ != status::done) {
      job& next = path.empty() ? target : static_cast<job&>(*path.back());  // NOLINT(*-static-cast-downcast)
      if (next.status_ == status::done) path.pop_back();
      else if (is_worker && next.status_ == status::queued) run(held, next);
      else if (const work_handle* const earlier = is_worker ? blocker_of(next) : nullptr) path.push_back(earlier->what);
      else held.wait(status_changed_);
    }
  }

  const work_handle* blocker_of(const job& later) const {
    if (later.status_ != status::blocked) return nullptr;
    for (const work_handle& earlier : later.before_) {
      if (own(earlier) != nullptr && !earlier.what->ready()) return &earlier;
    }
    return nullptr;
  }

  void work_forever() {
    is_worker = true;
    for (;;) {
      counted_ptr<job> next;  // Outlives the lock: dropping it may run the destructor of a user's exception.
      lock held(mutex_);
      while (taken_ == leaving_.size() && arriving_.empty()) held.wait(job_queued_);
      if (taken_ == leaving_.size()) {
        leaving_ = std::exchange(arriving_, {});
        taken_ = 0;
      }
      next = std::move(leaving_[taken_++]);
      if (next->status_ == status::queued) run(held, *next);
    }
  }

  /// The watcher polls, because a CUDA host function would never run after a device fault, and a blocking wait for one
  /// piece of work would miss the end of the others.
  void watch_forever() {
    constexpr unsigned shortest_pause_us = 10;
    constexpr unsigned longest_pause_us = 500;
    std::vector<watch> watched;
    for (unsigned pause = 0;; pause = lesser(greater(pause + (pause / 4), shortest_pause_us), longest_pause_us)) {
      lock held(mutex_);
      while (watched.empty() && to_watch_.empty()) held.wait(watch_added_);
      if (!to_watch_.empty()) pause = 0;
      for (watch& added : std::exchange(to_watch_, {})) watched.push_back(std::move(added));
      held.unlock();

      const auto ended = [&](const watch& each) {
        if (!each.awaited->ready()) return false;
        lock again(mutex_);
        meet(again, each.follower);
        return true;
      };
      if (std::erase_if(watched, ended) > 0) pause = 0;
      else usleep(pause);
    }
  }

  static std::atomic<scheduler*> current;
  static inline thread_local bool is_worker = false;

  mutex mutex_;
  pthread_cond_t job_queued_ = PTHREAD_COND_INITIALIZER;
  pthread_cond_t status_changed_ = PTHREAD_COND_INITIALIZER;
  pthread_cond_t watch_added_ = PTHREAD_COND_INITIALIZER;
  std::vector<counted_ptr<job>> arriving_, leaving_;  // One queue, in two halves.
  size_t taken_ = 0;                                  // How many jobs of `leaving_` have been taken.
  std::vector<watch> to_watch_;
  int workers_ = 0;
  bool has_watcher_ = false;
  bool orphaned_ = false;
};

template <class Lazily>
std::atomic<scheduler<Lazily>*> scheduler<Lazily>::current = nullptr;

}  // namespace warpfold::detail
