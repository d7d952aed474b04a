// One call's dealings with the CUDA runtime: its device, its errors, its memory checks and its launches.
#pragma once

#include <cuda_runtime.h>

#include <ctime>

#include <warpfold/host/driver.hpp>
#include <warpfold/host/errors.hpp>

namespace warpfold::detail {

[[noreturn]] inline void throw_cuda_error(const char* call, cudaError_t status, const char* doing) {
  cudaGetLastError();  // It is reported here, and should not surface again in the caller's next check.
  const std::string cause = formatted("%s (%s)", cudaGetErrorName(status), cudaGetErrorString(status));
  switch (status) {
    case cudaErrorNoDevice:
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
      throw no_device(call, formatted("there is no usable GPU: %s; warpfold::cpu gives the same result", cause.c_str()),
                      status);
    case cudaErrorMemoryAllocation:
      throw out_of_memory(call, formatted("out of memory while %s; free some, or pass a warpfold::scratch", doing));
    default: throw cuda_error(call, formatted("%s while %s", cause.c_str(), doing), status);
  }
}

/// Not by <chrono>, which would add a fifth to every compile.
inline long microseconds_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (now.tv_sec * 1'000'000) + (now.tv_nsec / 1000);
}

/// While another thread captures a graph in the default mode, allocating or waiting on this one would ruin its
/// capture. This lifts that for its own lifetime. It asks the driver, which needs no context on this thread.
class ignore_other_captures {
 public:
  ignore_other_captures() { exchange(); }
  ~ignore_other_captures() { exchange(); }
  ignore_other_captures(const ignore_other_captures&) = delete;
  ignore_other_captures& operator=(const ignore_other_captures&) = delete;

 private:
  void exchange() {
    static auto* const exchange_mode =
        driver_function<int(cudaStreamCaptureMode*)>("cuThreadExchangeStreamCaptureMode");
    exchange_mode(&mode_);
  }

  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// Makes the stream's device current for its lifetime.
class cuda_launcher {
 public:
  cuda_launcher(const char* name, cudaStream_t stream) : name_(name), stream_(stream) {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    check(cudaStreamIsCapturing(stream, &capture), "querying the stream");
    capturing_ = capture != cudaStreamCaptureStatusNone;
    check(cudaGetDevice(&callers_device_), "querying the device");
    device_ = callers_device_;
    // Asking a capturing stream anything more would invalidate its capture.
    if (!capturing_) check(cudaStreamGetDevice(stream, &device_), "querying the stream");
    if (device_ != callers_device_) check(cudaSetDevice(device_), "switching to the stream's device");
  }
  ~cuda_launcher() {
    if (device_ != callers_device_) cudaSetDevice(callers_device_);
  }
  cuda_launcher(const cuda_launcher&) = delete;
  cuda_launcher& operator=(const cuda_launcher&) = delete;

  [[nodiscard]] const char* name() const { return name_; }
  [[nodiscard]] cudaStream_t stream() const { return stream_; }
  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] bool capturing() const { return capturing_; }

  [[nodiscard]] int multiprocessors() const { return attribute(cudaDevAttrMultiProcessorCount); }

  void check(cudaError_t status, const char* doing) const {
    if (status != cudaSuccess) throw_cuda_error(name_, status, doing);
  }

  /// The check that `check_buffers` and its kin apply to each address.
  void operator()(const void* address, const char* role) const {
    cudaPointerAttributes memory{};
    check(cudaPointerGetAttributes(&memory, address), "checking a pointer");
    if (memory.devicePointer == address) return;
    if (memory.type == cudaMemoryTypeDevice) {
      throw invalid_argument(name_, formatted("%s is on device %d, which device %d cannot reach; pass a stream of its "
                                              "own device, or enable peer access",
                                              role, memory.device, device_));
    }
    // Memory that the graph being captured will allocate is unknown to CUDA too, but the host cannot read it.
    if (capturing_ && !host_can_read(address)) return;
    if (attribute(cudaDevAttrPageableMemoryAccess) != 0) return;
    throw invalid_argument(
        name_,
        formatted(
            "%s is host memory that this GPU cannot reach; pass device, managed or pinned memory, or warpfold::cpu",
            role));
  }

  /// `Kernel` must begin with `simt::await_previous_kernel()`.
  template <auto Kernel, class... Arguments>
  void launch(int64_t blocks, int threads, const Arguments&... arguments) const {
    if (blocks > INT32_MAX)
      throw invalid_argument(name_,
                             formatted("the input needs %ld blocks, and a GPU takes under 2^31; split it", blocks));
    cudaLaunchAttribute overlap{};
    overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    overlap.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(static_cast<int>(blocks));
    config.blockDim = dim3(threads);
    config.stream = stream_;
    config.attrs = &overlap;
    config.numAttrs = !capturing_ && awaits_previous<Kernel>() ? 1 : 0;
    check(cudaLaunchKernelEx(&config, Kernel, arguments...), "launching a kernel");
  }

  template <auto Kernel>
  void load() const {
    static_cast<void>(awaits_previous<Kernel>());
  }

  /// Returns once the stream's last kernel has set `flag`, or has ended. A flag arrives microseconds before CUDA
  /// learns of the end, which matters only to short calls; longer ones wait as the process has told CUDA to.
  void wait_for(const uint64_t& flag) const {
    // If not, as under WSL, the caller could not touch managed memory until the kernel ends.
    const bool may_overlap = attribute(cudaDevAttrConcurrentManagedAccess) != 0;
    for (const long start = microseconds_now(); may_overlap && microseconds_now() - start < 50;) {
      if (__atomic_load_n(&flag, __ATOMIC_ACQUIRE) != 0) return;
    }
    const ignore_other_captures relaxed;
    check(cudaStreamSynchronize(stream_), "waiting for the stream");
  }

 private:
  [[nodiscard]] int attribute(cudaDeviceAttr which) const {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, device_), "querying the device");
    return value;
  }

  /// Code compiled for less than sm_90 lacks the instruction, even when a newer GPU runs it.
  template <auto Kernel>
  [[nodiscard]] bool awaits_previous() const {
    thread_local int asked_on = -1;
    thread_local bool answer = false;
    if (asked_on != device_) {
      cudaFuncAttributes attributes{};
      check(cudaFuncGetAttributes(&attributes, Kernel), "loading a kernel");
      answer = attributes.ptxVersion >= 90;
      asked_on = device_;
    }
    return answer;
  }

  const char* name_;
  cudaStream_t stream_;
  int callers_device_ = 0;
  int device_ = 0;
  bool capturing_ = false;
};

}  // namespace warpfold::detail
