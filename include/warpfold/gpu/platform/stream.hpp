// One call's stream: its device, its errors, and the checks of its memory.
//
// This file includes no CUDA header. `Api` supplies CUDA's functions, each of which gives a status that is 0 for
// success. `cuda_api` calls the runtime, and the C library's `driver_api` calls only the driver.
#pragma once

#include <ctime>
#include <warpfold/host/driver.hpp>
#include <warpfold/host/errors.hpp>

namespace warpfold::detail {

enum class device_property : uint8_t { multiprocessors, reads_pageable_memory, shares_managed_memory };

/// Where an address points.
struct memory_place {
  bool is_reachable;  // Whether the current device can use this very address.
  bool is_on_device, is_pinned;
  int device;
};

template <class Api>
[[noreturn]] void throw_cuda_error(const char* call, int status, const char* doing) {
  const std::string cause = Api::take_error(status);
  if (Api::means_no_device(status))
    throw no_device(call, formatted("there is no usable GPU: %s; the CPU gives the same result", cause.c_str()),
                    status);
  if (Api::means_no_memory(status))
    throw out_of_memory(call, formatted("the GPU ran out of memory while %s; free some", doing));
  throw cuda_error(call, formatted("%s while %s", cause.c_str(), doing), status);
}

/// Avoids <chrono>, which would add a fifth to the time of every compile.
inline long microseconds_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (now.tv_sec * 1'000'000) + (now.tv_nsec / 1000);
}

/// While another thread captures a graph in the default mode, allocating or waiting on this thread would invalidate
/// that capture. This guard relaxes the thread's capture mode for as long as it lives. It calls the driver directly,
/// which needs no context on this thread.
class ignore_other_captures {
 public:
  ignore_other_captures() { exchange(); }
  ~ignore_other_captures() { exchange(); }
  ignore_other_captures(const ignore_other_captures&) = delete;
  ignore_other_captures& operator=(const ignore_other_captures&) = delete;

 private:
  void exchange() {
    static auto* const exchange_mode = driver_function<int(int*)>("cuThreadExchangeStreamCaptureMode");
    exchange_mode(&mode_);
  }

  int mode_ = driver::relaxed_capture;
};

/// Makes the stream's device current for as long as this object lives.
template <class Api>
class gpu_stream {
 public:
  using api = Api;

  gpu_stream(const char* name, typename Api::stream stream) : name_(name), stream_(stream) {
    check(Api::is_capturing(stream, capturing_), "querying the stream");
    check(Api::current_device(callers_device_), "querying the device");
    device_ = callers_device_;
    // Asking a capturing stream anything more would invalidate its capture.
    if (!capturing_) check(Api::device_of(stream, device_), "querying the stream");
    if (device_ != callers_device_) check(Api::set_device(device_), "switching to the stream's device");
  }
  ~gpu_stream() {
    if (device_ != callers_device_) Api::set_device(callers_device_);
  }
  gpu_stream(const gpu_stream&) = delete;
  gpu_stream& operator=(const gpu_stream&) = delete;

  /// The call's name, for messages.
  [[nodiscard]] const char* name() const { return name_; }
  [[nodiscard]] typename Api::stream stream() const { return stream_; }
  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] bool capturing() const { return capturing_; }
  [[nodiscard]] int multiprocessors() const { return property(device_property::multiprocessors); }

  void check(int status, const char* doing) const {
    if (status != 0) throw_cuda_error<Api>(name_, status, doing);
  }

  [[nodiscard]] memory_place place_of(const void* address) const {
    memory_place place{};
    check(Api::locate(address, place), "checking a pointer");
    return place;
  }

  /// Refuses an address that this device cannot reach. `check_buffers` applies it to each array of a call.
  void operator()(const void* address, const char* role) const {
    const memory_place place = place_of(address);
    if (place.is_reachable) return;
    if (place.is_on_device) {
      throw invalid_argument(name_, formatted("%s is on device %d, which device %d cannot reach; pass a stream of its "
                                              "own device, or enable peer access",
                                              role, place.device, device_));
    }
    // Memory that the graph being captured will allocate is unknown to CUDA too. What tells it from pageable memory is
    // that the host cannot read it.
    if (capturing_ && !host_can_read(address)) return;
    if (property(device_property::reads_pageable_memory) != 0) return;
    throw invalid_argument(name_, formatted("%s is host memory that this GPU cannot reach; pass device, managed or "
                                            "pinned memory, or run the call on the CPU",
                                            role));
  }

  /// Fills scratch with zeros, in stream order.
  void clear(void* memory, size_t bytes) const { check(Api::clear(memory, bytes, stream_), "clearing scratch"); }

  /// Returns once the stream's last kernel has set `flag`, or has ended. The flag arrives microseconds before CUDA
  /// learns of the end, which matters only to short calls. So this polls briefly, and then waits in whichever way the
  /// process has told CUDA to.
  void wait_for(const uint64_t& flag) const {
    // Without concurrent access, as under WSL, the caller must not touch managed memory until the kernel ends.
    const bool may_overlap = property(device_property::shares_managed_memory) != 0;
    for (const long start = microseconds_now(); may_overlap && microseconds_now() - start < 50;) {
      if (__atomic_load_n(&flag, __ATOMIC_ACQUIRE) != 0) return;
    }
    const ignore_other_captures relaxed;
    check(Api::wait(stream_), "waiting for the stream");
  }

 protected:
  void check_grid(int64_t blocks) const {
    if (blocks <= INT32_MAX) return;
    throw invalid_argument(name_,
                           formatted("the input needs %ld blocks, and a GPU takes under 2^31; split it", blocks));
  }

 private:
  [[nodiscard]] int property(device_property which) const {
    int value = 0;
    check(Api::property(which, device_, value), "querying the device");
    return value;
  }

  const char* name_;
  typename Api::stream stream_;
  int callers_device_ = 0;
  int device_ = 0;
  bool capturing_ = false;
};

}  // namespace warpfold::detail
