// How futures learn that GPU work has ended, and where they find its result.
#pragma once

#include <warpfold/async/work.hpp>
#include <warpfold/gpu/platform/cuda_launcher.hpp>
#include <warpfold/gpu/platform/pool.hpp>

namespace warpfold::detail {

/// A place in a stream, as a CUDA event. Unlike the stream's handle, an event stays valid once the stream is destroyed.
///
/// This class queries the driver directly, since the runtime would first give the calling thread a context on device 0.
class stream_event final : public gpu_work {
 public:
  [[nodiscard]] bool ready() override {
    static auto* const query = driver_function<int(cudaEvent_t)>("cuEventQuery");
    return ask(query) != cudaErrorNotReady;
  }

  cudaError_t await_end() {
    static auto* const synchronize = driver_function<int(cudaEvent_t)>("cuEventSynchronize");
    return ask(synchronize);
  }

  void wait() override {
    if (const cudaError_t status = await_end(); status != cudaSuccess)
      throw_cuda_error<cuda_api>("wait", status, "running the work, or earlier work on its device");
  }

  cudaEvent_t event = nullptr;
  unsigned long long stream_id = 0;
  const void* source = nullptr;  // Its `event_pool`, and so its context.
  size_t bytes = 0;
  counted_ptr<work> borrowed;  // The stream event whose memory this one's work reads.

  using work::set_succeeded;

 private:
  cudaError_t ask(int (*function)(cudaEvent_t)) {
    if (succeeded()) return cudaSuccess;
    const ignore_other_captures relaxed;
    const auto status = static_cast<cudaError_t>(function(event));
    if (status == cudaSuccess) set_succeeded(true);
    return status;
  }
};

/// A CUDA context's stream events. An event is reused once nothing else refers to it and its stream has passed it, so
/// dropping a future neither waits nor calls CUDA. There are at most about twice as many as were ever in use at once.
template <class Lazily = void>
class event_pool {
 public:
  /// The call must not be under capture.
  static event_pool& of(const cuda_launcher& call) { return per_cuda_context<event_pool>(call); }

  explicit event_pool(const gpu_stream<cuda_api>& /*call*/) {}

  /// A stream event with room for a value of `bytes`. It must be passed to `record`, whatever happens.
  counted_ptr<stream_event> take(const cuda_launcher& call, size_t bytes) {
    const mutex_lock lock(mutex_);
    shelf& fitting = shelf_for(bytes);
    if (fitting.spare.empty()) {
      reclaim();
      while (fitting.spare.size() <= fitting.made / 4) add_slab(call, fitting);
    }
    const counted_ptr<stream_event>& next = fitting.spare.back();
    if (next->event == nullptr)
      call.check(cudaEventCreateWithFlags(&next->event, cudaEventDisableTiming), "creating an event");
    counted_ptr<stream_event> taken = std::move(fitting.spare.back());
    fitting.spare.pop_back();
    taken->set_succeeded(false);
    return taken;
  }

  [[nodiscard]] cudaError_t record(const cuda_launcher& call, const counted_ptr<stream_event>& taken) {
    const mutex_lock lock(mutex_);
    recorded_.push_back(taken);
    const cudaError_t status = cudaStreamGetId(call.stream(), &taken->stream_id);
    return status == cudaSuccess ? cudaEventRecord(taken->event, call.stream()) : status;
  }

 private:
  struct shelf {
    size_t bytes;  // For each value.
    size_t made = 0;
    std::vector<counted_ptr<stream_event>> spare{};
  };

  shelf& shelf_for(size_t bytes) { return bytes <= small_.bytes ? small_ : large_; }

  /// Goes from newest to oldest, so that one query, which takes a microsecond, settles all earlier events of a stream.
  void reclaim() {
    const stream_event* passed = nullptr;
    for (auto each = recorded_.rbegin(); each != recorded_.rend(); ++each) {  // NOLINT(*-loop-convert)
      stream_event& old = **each;
      if (passed != nullptr && passed->stream_id == old.stream_id) old.set_succeeded(true);
      if (!old.ready() || !old.succeeded()) continue;
      passed = &old;
      old.borrowed.reset();
      if (each->is_sole_owner()) shelf_for(old.bytes).spare.push_back(std::move(*each));
    }
    std::erase(recorded_, nullptr);
  }

  void add_slab(const cuda_launcher& call, shelf& target) {
    constexpr size_t count = 256;
    const ignore_other_captures relaxed;
    void* on_host = nullptr;
    void* on_device = nullptr;
    call.check(cudaMalloc(&on_device, count * target.bytes), "allocating room for futures");
    const cudaError_t status = cudaHostAlloc(&on_host, count * target.bytes, cudaHostAllocMapped);
    if (status != cudaSuccess) cudaFree(on_device);
    call.check(status, "allocating room for futures");
    for (size_t i = 0; i < count; ++i) {
      stream_event& added = *target.spare.emplace_back(counted_ptr<stream_event>::make());
      added.on_host = static_cast<char*>(on_host) + (i * target.bytes);
      added.on_device = static_cast<char*>(on_device) + (i * target.bytes);
      added.bytes = target.bytes;
      added.source = this;
    }
    target.made += count;
  }

  mutex mutex_;
  shelf small_{64};
  shelf large_{largest_device_value};
  std::vector<counted_ptr<stream_event>> recorded_;  // In the order of recording.
};

/// Writes a future's value twice: for later kernels, and for the host.
template <class Result>
struct future_output {
  slot<Result>* on_device;
  slot<Result>* on_host;

  WARPFOLD_HOST_DEVICE future_output operator*() const { return *this; }
  // NOLINTNEXTLINE(*-unconventional-assign-operator,*-assignment-signature): it is a proxy.
  WARPFOLD_DEVICE void operator=(const Result& result) const {
    const auto held = slot<Result>::of(result);
    *on_device = held;
    *on_host = held;
  }
};

}  // namespace warpfold::detail
