// CPU work that lasts until the test says so.
#pragma once

#include <atomic>

#include "backend.hpp"

/// Pending until `open` is called, or it is destroyed.
class latch {
 public:
  latch() = default;
  ~latch() { open(); }
  latch(const latch&) = delete;
  latch& operator=(const latch&) = delete;

  void open() {
    *open_ = true;
    open_->notify_all();
  }

  [[nodiscard]] const wf::event& opened() const { return opened_; }

 private:
  std::shared_ptr<std::atomic<bool>> open_ = std::make_shared<std::atomic<bool>>(false);
  wf::event opened_ = wf::async::run(wf::cpu{}, [open = open_](wf::cpu /*on*/) { open->wait(false); });
};

struct failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An int that is never made.
inline wf::future<int> failing_after(const wf::event& earlier, const char* text = "failed") {
  return earlier.then([text]() -> int { throw failure(text); });
}
