// How a long call on the CPU is stopped. The templates' loops call `check_interruption()`, on any of its threads.
#pragma once

#include <warpfold/warpfold.h>

#include <atomic>
#include <chrono>
#include <thread>

#include <warpfold/cpu/threads.hpp>

namespace warpfold::detail::runtime {

/// While this object lives, `check_interruption()` throws once `where.interrupted` has asked for a stop. That holds on
/// this thread and on the threads that help it.
class interruption {
 public:
  interruption(const char* call, const wf_where& where);
  ~interruption();
  interruption(const interruption&) = delete;
  interruption& operator=(const interruption&) = delete;

  /// Calls `where.interrupted`, if this is the calling thread and `pause` has passed since the last poll.
  void poll();
  void check();

 private:
  /// A clock that is exact only to a few milliseconds, and quick to read.
  static std::chrono::nanoseconds now();

  static constexpr std::chrono::milliseconds pause{50};
  const char* call_;
  const wf_where& where_;
  interruption* outer_;  // An operator may itself make a call.
  std::thread::id caller_ = std::this_thread::get_id();
  std::chrono::nanoseconds next_ = now() + pause;
  std::atomic<bool> stopped_ = false;
};

}  // namespace warpfold::detail::runtime
