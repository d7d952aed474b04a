// Streams, graphs and launches, for tests that run on the emulator and the GPU.
#pragma once

#include <atomic>

#include "backend.hpp"

class stream {
 public:
  stream() { check(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking)); }
  ~stream() { cudaStreamDestroy(handle_); }
  stream(const stream&) = delete;
  stream& operator=(const stream&) = delete;

  [[nodiscard]] cudaStream_t get() const { return handle_; }
  void wait() const { check(cudaStreamSynchronize(handle_)); }

 private:
  cudaStream_t handle_ = nullptr;
};

/// Holds a stream's later work back for its lifetime.
class gate {
 public:
  explicit gate(const stream& on) : on_(on) {
    const auto await_opening = [](void* open) { static_cast<std::atomic<bool>*>(open)->wait(false); };
    check(cudaLaunchHostFunc(on.get(), await_opening, &open_));
  }
  ~gate() {
    open_ = true;
    open_.notify_all();
    cudaStreamSynchronize(on_.get());
  }
  gate(const gate&) = delete;
  gate& operator=(const gate&) = delete;

 private:
  const stream& on_;
  std::atomic<bool> open_ = false;
};

/// The work that `enqueue` puts on a stream, captured in CUDA's strictest mode.
class graph {
 public:
  template <class Enqueue>
  graph(const stream& on, const Enqueue& enqueue) {
    check(cudaStreamBeginCapture(on.get(), cudaStreamCaptureModeGlobal));
    enqueue();
    check(cudaStreamEndCapture(on.get(), &captured_));
    check(cudaGraphInstantiate(&runnable_, captured_));
  }
  ~graph() {
    cudaGraphExecDestroy(runnable_);
    cudaGraphDestroy(captured_);
  }
  graph(const graph&) = delete;
  graph& operator=(const graph&) = delete;

  void replay(const stream& on) const { check(cudaGraphLaunch(runnable_, on.get())); }

 private:
  cudaGraph_t captured_ = nullptr;
  cudaGraphExec_t runnable_ = nullptr;
};

template <class Kernel, class... Arguments>
void launch(Kernel kernel, int threads, cudaStream_t on, const Arguments&... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(1);
  config.blockDim = dim3(threads);
  config.stream = on;
  check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

/// For calls whose scratch is only measured. Never read or written.
inline float* const floats = nullptr;
inline int* const ints = nullptr;
