// How a long run on the CPU is stopped. The templates' loops call `check_interruption()`, on any of the run's threads.
#pragma once

#include <warpfold/warpfold.h>

#include <atomic>
#include <chrono>
#include <thread>

#include <warpfold/cpu/threads.hpp>

namespace warpfold::detail::runtime {

/// For its lifetime `check_interruption()`, on this thread and those that help it, throws once `where.interrupted` has
/// asked for a stop.
class interruption {
 public:
  interruption(const char* call, const wf_where& where);
  ~interruption();
  interruption(const interruption&) = delete;
  interruption& operator=(const interruption&) = delete;

  /// Asks the caller, if this is its thread and it is time to.
  void poll();
  void check();

 private:
  using clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds pause{50};
  const char* call_;
  const wf_where& where_;
  interruption* outer_;  // An operator may itself make a call.
  std::thread::id caller_ = std::this_thread::get_id();
  clock::time_point next_ = clock::now() + pause;
  std::atomic<bool> stopped_ = false;
};

}  // namespace warpfold::detail::runtime
