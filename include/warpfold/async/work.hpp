// Work that has been started and may not have ended, as futures see it on either back end.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <utility>
#include <vector>

#include <warpfold/host/counted_ptr.hpp>

namespace warpfold::detail {

class work {
 public:
  explicit work(bool on_gpu) : on_gpu_(on_gpu) {}
  virtual ~work() = default;
  work(const work&) = delete;
  work& operator=(const work&) = delete;

  [[nodiscard]] bool on_gpu() const { return on_gpu_; }
  /// Whether the work is already known to have succeeded. This only reads a flag, and never polls.
  [[nodiscard]] bool succeeded() const { return succeeded_.load(std::memory_order_acquire); }
  /// Whether the work has ended, with success or failure.
  [[nodiscard]] virtual bool ready() = 0;
  /// Waits for the work, and throws its failure, if any.
  virtual void wait() = 0;

 protected:
  void set_succeeded(bool now) { succeeded_.store(now, std::memory_order_release); }

 private:
  std::atomic<bool> succeeded_ = false;
  bool on_gpu_;
};

/// Work on the GPU, with room for its result in both host and device memory. It uses no CUDA type, so that a file
/// compiled without CUDA can take a future from a file compiled with it.
struct gpu_work : work {
  gpu_work() : work(true) {}
  void* on_host = nullptr;
  void* on_device = nullptr;
};

/// Keeps pending work alive.
struct work_handle {
  counted_ptr<work> what;
  /// Set if it is unsafe to drop the work before it ends. The guard's last owner then waits for the work.
  counted_ptr<void> guard;
};

using work_handles = std::vector<work_handle>;

/// Removes all but the first handle to each piece of work. Otherwise every fork and join would double the handles.
template <class Handles>
void drop_repeats(Handles& all) {
  if (all.size() < 2) return;
  std::vector<const work*> seen((2 * all.size()) + 1);  // A hash table.
  std::erase_if(all, [&](const auto& each) {
    size_t place = reinterpret_cast<std::uintptr_t>(each.what.get()) * 0x9e3779b97f4a7c15U % seen.size();
    while (seen[place] != nullptr && seen[place] != each.what.get()) place = (place + 1) % seen.size();
    return std::exchange(seen[place], each.what.get()) != nullptr;
  });
}

/// Waits for the work of every handle, and then throws the first failure in list order.
template <class Handles>
void wait_for_all(const Handles& all) {
  std::exception_ptr failure;
  for (const auto& each : all) {
    try {
      each.what->wait();
    } catch (...) {
      if (!failure) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace warpfold::detail
