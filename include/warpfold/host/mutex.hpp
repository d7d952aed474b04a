// A minimal mutex and lock on pthreads. <mutex> would add a tenth to every compile time.
#pragma once

#include <pthread.h>

namespace warpfold::detail {

struct mutex {
  pthread_mutex_t handle = PTHREAD_MUTEX_INITIALIZER;
};

/// Holds a mutex for its lifetime, except between `unlock` and `lock`.
class mutex_lock {
 public:
  explicit mutex_lock(mutex& guarded) : handle_(&guarded.handle) { lock(); }
  ~mutex_lock() {
    if (is_held_) unlock();
  }
  mutex_lock(const mutex_lock&) = delete;
  mutex_lock& operator=(const mutex_lock&) = delete;

  void lock() {
    pthread_mutex_lock(handle_);
    is_held_ = true;
  }
  void unlock() {
    is_held_ = false;
    pthread_mutex_unlock(handle_);
  }
  void wait(pthread_cond_t& condition) { pthread_cond_wait(&condition, handle_); }

 private:
  pthread_mutex_t* handle_;
  bool is_held_ = false;
};

}  // namespace warpfold::detail
