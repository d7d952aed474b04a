// Events, and streams that wait for one or for a word of memory. Asking after an event lets a little work run.
#include <atomic>

#include "machine.hpp"

using emulator::locked;

void emulator::raise_fault() { locked()->faulted = true; }

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = &locked()->events.emplace_back();
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t handle) {
  const locked gpu;
  event->passed = std::make_shared<bool>(false);
  gpu->find(handle).enqueue([passed = event->passed] { *passed = true; });
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event, unsigned /*flags*/) {
  const locked gpu;
  const emulator::stream& target = gpu->find(handle);
  if (target.capture) return target.invalidate_capture();
  target.enqueue([] {}, [passed = event->passed] { return *passed; });
  return cudaSuccess;
}

extern "C" int cuStreamWaitValue32_v2(cudaStream_t handle, void* word, std::uint32_t least, unsigned /*flags*/) {
  locked()->find(handle).enqueue([] {}, [=] { return std::atomic_ref(*static_cast<std::uint32_t*>(word)) >= least; });
  return cudaSuccess;
}

extern "C" int cuEventQuery(cudaEvent_t event) {
  const locked gpu;
  if (gpu->faulted) return cudaErrorIllegalAddress;
  if (const cudaError_t status = gpu->check_unsafe_call(); status != cudaSuccess) return status;
  if (*event->passed) return cudaSuccess;
  gpu->advance();
  return cudaErrorNotReady;
}

extern "C" int cuEventSynchronize(cudaEvent_t event) {
  const locked gpu;
  ++gpu->counts.waits;
  gpu->run_until([&] { return gpu->faulted || *event->passed; });
  return gpu->faulted ? cudaErrorIllegalAddress : gpu->check_unsafe_call();
}
