// Devices, streams and graphs, as unhelpful as CUDA's rules allow: nothing runs until someone waits, the blocks of
// kernels on different streams interleave, and a destroyed stream's handle is reused at once.
#include <algorithm>
#include <numeric>
#include <thread>
#include <utility>

#include <emulator/threads.hpp>

#include "machine.hpp"

namespace emulator {
namespace {

thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

}  // namespace

machine& locked::instance() {
  static auto* const only = new machine;
  return *only;
}

machine::machine() {
  open_stream(0);
  open_stream(1);
}

stream& machine::open_stream(int device) {
  const auto reusable = std::ranges::find_if(streams, &stream::destroyed);
  stream& opened = reusable == streams.end() ? streams.emplace_back() : *reusable;
  std::erase_if(queues, [](const auto& queue) { return queue.use_count() == 1 && queue->empty(); });
  opened = stream{};
  opened.id = next_id++;
  opened.device = device;
  opened.queue = queues.emplace_back(std::make_shared<std::deque<step>>());
  return opened;
}

stream& machine::find(cudaStream_t handle) {
  if (handle == nullptr || handle == cudaStreamLegacy) return *std::next(streams.begin(), current_device);
  if (handle->destroyed) fault("a destroyed stream was used");
  return *handle;
}

bool machine::advance() {
  std::vector<std::deque<step>*> busy;
  for (const auto& queue : queues) {
    if (!queue->empty() && (!queue->front().may_run || queue->front().may_run())) busy.push_back(queue.get());
  }
  if (busy.empty()) return false;
  std::deque<step>& chosen = *busy[chance() % busy.size()];
  chosen.front().run();
  chosen.pop_front();
  return true;
}

void machine::run_until(const std::function<bool()>& enough) {
  while (!enough()) {
    if (advance()) continue;
    mutex.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(50));
    mutex.lock();
  }
}

void machine::drain(const stream* target) {
  const auto idle = [](const auto& queue) { return queue->empty(); };
  run_until([&] { return target == nullptr ? std::ranges::all_of(queues, idle) : idle(target->queue); });
}

cudaError_t machine::check_unsafe_call() {
  const auto captured = std::ranges::find_if(streams, [](const stream& s) { return s.capture != nullptr; });
  return captured == streams.end() || capture_mode == cudaStreamCaptureModeRelaxed ? cudaSuccess
                                                                                   : captured->invalidate_capture();
}

cudaError_t launch(const cudaLaunchConfig_t& config, const std::function<void()>& body) {
  const locked gpu;
  stream& target = gpu->find(config.stream);
  const int blocks = config.gridDim.x;
  const int threads = config.blockDim.x;
  if (target.device != current_device) return cudaErrorInvalidResourceHandle;
  const int cluster = config.numAttrs > 1 ? static_cast<int>(config.attrs[1].val.clusterDim.x) : 1;
  if (blocks < 1 || threads < 1 || threads > 1024 || cluster > 8 || blocks % cluster != 0)
    return cudaErrorInvalidConfiguration;
  ++gpu->counts.launches;

  std::vector<int> order(blocks / cluster);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, gpu->chance);
  const auto kernel = std::make_shared<std::function<void()>>(body);
  for (const int block : order) target.enqueue([=] { run_block(block * cluster, blocks, threads, *kernel, cluster); });
  return cudaSuccess;
}

statistics counted() { return locked()->counts; }
void forget_peak() { locked()->counts.peak_bytes = 0; }
void set_device_count(int count) { locked()->device_count = count; }

}  // namespace emulator

using emulator::current_device;
using emulator::locked;

extern "C" int cuCtxGetId(void* /*context*/, unsigned long long* id) {
  *id = locked()->contexts[current_device];
  return 0;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = locked()->device_count;
  return *count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
  return locked()->device_count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  *value = attribute == cudaDevAttrMultiProcessorCount ? 2 : 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  const locked gpu;
  ++gpu->counts.waits;
  gpu->drain(nullptr);
  return gpu->check_unsafe_call();
}

cudaError_t cudaDeviceReset() {
  const locked gpu;
  gpu->drain(nullptr);
  for (const auto& [address, block] : std::map(gpu->memory)) {
    if (block.device == current_device) gpu->release(address);
  }
  gpu->contexts[current_device] = gpu->next_id++;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* handle, unsigned /*flags*/) {
  *handle = &locked()->open_stream(current_device);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t handle) {
  locked()->find(handle).destroyed = true;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
  const locked gpu;
  const emulator::stream& target = gpu->find(handle);
  if (target.capture) return target.invalidate_capture();
  ++gpu->counts.waits;
  gpu->drain(&target);
  return gpu->check_unsafe_call();
}

cudaError_t cudaStreamQuery(cudaStream_t handle) {
  return locked()->find(handle).queue->empty() ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaStreamGetId(cudaStream_t handle, unsigned long long* id) {
  const locked gpu;
  const emulator::stream& target = gpu->find(handle);
  *id = target.id;
  return target.capture ? target.invalidate_capture() : cudaSuccess;
}

cudaError_t cudaStreamGetDevice(cudaStream_t handle, int* device) {
  const locked gpu;
  const emulator::stream& target = gpu->find(handle);
  *device = target.device;
  return target.capture ? target.invalidate_capture() : cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t handle, void (*function)(void*), void* argument) {
  locked()->find(handle).enqueue([=] { function(argument); });
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode /*mode*/) {
  locked()->find(handle).capture = std::make_unique<emulator::graph>();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* graph) {
  auto captured = std::move(locked()->find(handle).capture);
  if (!captured->valid) return cudaErrorStreamCaptureInvalidated;
  *graph = captured.release();
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t handle, cudaStreamCaptureStatus* status) {
  *status = locked()->find(handle).capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

extern "C" int cuThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, emulator::capture_mode);
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* runnable, cudaGraph_t graph) {
  *runnable = new emulator::graph(*graph);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t handle) {
  const locked gpu;
  for (const emulator::step& work : runnable->steps) gpu->find(handle).enqueue(work.run);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t runnable) { return cudaGraphDestroy(runnable); }
