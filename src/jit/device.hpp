// Starts CUDA, and gives a thread the context of a device.
#pragma once

#include <warpfold/warpfold.h>

#include <warpfold/gpu/platform/cuda_launcher.hpp>

namespace warpfold::detail::runtime {

/// Loads and initialises the driver, the first time.
cudaError_t start_cuda();

/// Asking a thread that has none for its device is an error, which compute-sanitizer would report.
inline bool has_context() {
  void* context = nullptr;
  return WARPFOLD_DRIVER(cuCtxGetCurrent, &context) == cudaSuccess && context != nullptr;
}

/// For its lifetime the thread's context is on `where.device`: its own if that is, and else the primary one.
class on_device {
 public:
  on_device(const char* call, const wf_where& where);
  ~on_device();
  on_device(const on_device&) = delete;
  on_device& operator=(const on_device&) = delete;

  [[nodiscard]] cudaStream_t stream() const { return stream_; }
  /// Such as 90.
  [[nodiscard]] int architecture() const;

  void check(cudaError_t status, const char* doing) const {
    if (status != cudaSuccess) throw_cuda_error(call_, status, doing);
  }

  [[nodiscard]] bool is_capturing(cudaStream_t stream) const;
  void follow(cudaStream_t earlier) const;
  void wait() const;
  /// Ready for any stream.
  [[nodiscard]] void* allocate(size_t bytes) const;

 private:
  const char* call_;
  int device_;
  cudaStream_t stream_;
  bool pushed_ = false;
};

inline cudaStream_t as_stream(void* handle) {
  return handle == nullptr ? cudaStreamLegacy : static_cast<cudaStream_t>(handle);
}

}  // namespace warpfold::detail::runtime
