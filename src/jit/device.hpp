// Starts CUDA, and gives a thread the context of a device.
#pragma once

#include <warpfold/warpfold.h>

#include "driver.hpp"

namespace warpfold::detail::runtime {

/// Loads and initialises the driver, the first time.
int start_cuda();

/// Asking for the device of a thread that has no context is an error, which compute-sanitizer would report.
inline bool has_context() {
  void* context = nullptr;
  return WARPFOLD_DRIVER(cuCtxGetCurrent, &context) == 0 && context != nullptr;
}

/// While this object lives, the thread has a context on `where.device`: its current context if that is on the device,
/// and otherwise the device's primary context.
class on_device {
 public:
  on_device(const char* call, const wf_where& where);
  ~on_device();
  on_device(const on_device&) = delete;
  on_device& operator=(const on_device&) = delete;

  [[nodiscard]] void* stream() const { return stream_; }
  /// The device's compute capability, such as 90.
  [[nodiscard]] int architecture() const;

  void check(int status, const char* doing) const {
    if (status != 0) throw_cuda_error<driver_api>(call_, status, doing);
  }

  [[nodiscard]] bool is_capturing(void* stream) const;
  void follow(void* earlier) const;
  void wait() const;
  /// Allocates memory that any stream may use at once.
  [[nodiscard]] void* allocate(size_t bytes) const;

 private:
  const char* call_;
  int device_;
  void* stream_;
  bool pushed_ = false;
};

inline void* as_stream(void* handle) {
  return handle == nullptr ? reinterpret_cast<void*>(cu::legacy_stream) : handle;  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace warpfold::detail::runtime
