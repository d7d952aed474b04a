#include "device.hpp"

#include <warpfold/gpu/platform/scratch.hpp>

namespace warpfold::detail::runtime {

int start_cuda() {
  static const int status = dlopen("libcuda.so.1", RTLD_NOW) == nullptr ? cu::no_driver : WARPFOLD_DRIVER(cuInit, 0U);
  return status;
}

on_device::on_device(const char* call, const wf_where& where)
    : call_(call), device_(where.device), stream_(as_stream(where.stream)) {
  check(start_cuda(), "starting CUDA");
  if (int current = -1; has_context() && driver_api::current_device(current) == 0 && current == device_) return;
  if (device_ < 0 || device_ >= wf_device_count())
    throw invalid_argument(call, "there is no device " + std::to_string(device_) + "; this machine has " +
                                     std::to_string(wf_device_count()));
  // The primary context is never released, since the library's pool and its callers' arrays live in it.
  void* context = nullptr;
  check(WARPFOLD_DRIVER(cuDevicePrimaryCtxRetain, &context, device_), "starting the device");
  check(WARPFOLD_DRIVER(cuCtxPushCurrent_v2, context), "switching to the device");
  pushed_ = true;
}

on_device::~on_device() {
  void* context = nullptr;
  if (pushed_) WARPFOLD_DRIVER(cuCtxPopCurrent_v2, &context);
}

int on_device::architecture() const {
  thread_local int asked_on = -1;
  thread_local int major = 0;
  thread_local int minor = 0;
  if (asked_on == device_) return (10 * major) + minor;
  asked_on = -1;
  check(driver_api::attribute(cu::major_version, device_, major), "querying the device");
  check(driver_api::attribute(cu::minor_version, device_, minor), "querying the device");
  asked_on = device_;
  return (10 * major) + minor;
}

bool on_device::is_capturing(void* stream) const {
  bool capturing = false;
  // The legacy stream gives `implicit_capture` while some other stream is being captured.
  if (const int status = driver_api::is_capturing(stream, capturing); status != cu::implicit_capture)
    check(status, "querying a stream");
  return capturing;
}

void on_device::follow(void* earlier) const {
  if (earlier == stream_) return;
  const bool joins = is_capturing(earlier);
  if (!joins && is_capturing(stream_)) return;
  if (joins && stream_ == as_stream(nullptr))
    throw invalid_argument(
        call_,
        "another stream of the call is being captured, and the default stream cannot join a capture; "
        "run the call on the captured stream");
  void* event = nullptr;
  check(WARPFOLD_DRIVER(cuEventCreate, &event, cu::without_timing), "ordering two streams");
  const on_exit destroy([&] { WARPFOLD_DRIVER(cuEventDestroy_v2, event); });
  check(WARPFOLD_DRIVER(cuEventRecord, event, earlier), "ordering two streams");
  check(WARPFOLD_DRIVER(cuStreamWaitEvent, stream_, event, 0U), "ordering two streams");
}

void* on_device::allocate(size_t bytes) const {
  // Allocates on a new stream with no work, so that waiting for the allocation takes no time.
  void* idle = nullptr;
  check(driver_api::create(idle), "allocating an array");
  const on_exit destroy([&] { driver_api::destroy(idle); });
  const driver_stream call(call_, idle);
  void* const memory = pool_of(call).allocate(call, greater<size_t>(bytes, 1));
  check(driver_api::wait(idle), "allocating an array");
  return memory;
}

void on_device::wait() const {
  if (is_capturing(stream_)) throw invalid_argument(call_, "the stream is being captured, so it cannot be waited for");
  const ignore_other_captures relaxed;
  check(driver_api::wait(stream_), "waiting for the stream");
}

}  // namespace warpfold::detail::runtime
