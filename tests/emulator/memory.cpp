// Emulated memory is poisoned heap memory, with a record of what CUDA would say it is.
#include <cstdlib>
#include <cstring>
#include <utility>

#include <emulator/threads.hpp>

#include "machine.hpp"

namespace emulator {
namespace {

cudaError_t allocate(void** memory, std::size_t bytes, cudaMemoryType type) {
  const locked gpu;
  if (std::exchange(gpu->successes_left, std::max(gpu->successes_left - 1, -1)) == 0) return cudaErrorMemoryAllocation;
  *memory = allocate_poisoned(bytes);
  gpu->memory[static_cast<const char*>(*memory)] = {.bytes = bytes, .type = type, .device = current_device};
  ++gpu->counts.allocations;
  gpu->counts.live_bytes += bytes;
  gpu->counts.peak_bytes = std::max(gpu->counts.peak_bytes, gpu->counts.live_bytes);
  return cudaSuccess;
}

cudaError_t allocate_unsafely(void** memory, std::size_t bytes, cudaMemoryType type) {
  const cudaError_t status = locked()->check_unsafe_call();
  return status == cudaSuccess ? allocate(memory, bytes, type) : status;
}

}  // namespace

void machine::release(const void* address) {
  const auto found = memory.find(static_cast<const char*>(address));
  if (found == memory.end()) fault("memory was freed twice, or never allocated");
  counts.live_bytes -= found->second.bytes;
  memory.erase(found);
  std::free(const_cast<void*>(address));
}

void fail_allocation_after(int successes) { locked()->successes_left = successes; }

}  // namespace emulator

using emulator::locked;

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  return emulator::allocate_unsafely(memory, bytes, cudaMemoryTypeDevice);
}

cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return emulator::allocate_unsafely(memory, bytes, cudaMemoryTypeHost);
}

cudaError_t cudaFree(void* memory) {
  const cudaError_t status = cudaDeviceSynchronize();
  if (memory != nullptr) locked()->release(memory);
  return status;
}

cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }

cudaError_t cudaMallocAsync(void** memory, std::size_t bytes, cudaStream_t handle) {
  const locked gpu;
  const emulator::stream& target = gpu->find(handle);
  if (!target.capture) return emulator::allocate_unsafely(memory, bytes, cudaMemoryTypeDevice);
  const cudaError_t status = emulator::allocate(memory, bytes, cudaMemoryTypeDevice);
  if (status != cudaSuccess) return status;
  // The graph owns the memory, and each replay finds it fresh.
  const std::shared_ptr<void> owned(*memory, [](void* address) { locked()->release(address); });
  target.enqueue([owned, bytes] { std::memset(owned.get(), emulator::poison, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** memory, std::size_t bytes, cudaMemPool_t /*pool*/, cudaStream_t handle) {
  return cudaMallocAsync(memory, bytes, handle);
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t handle) {
  const locked gpu;
  const emulator::stream& target = gpu->find(handle);
  if (target.capture) return cudaSuccess;
  target.enqueue([memory] { locked()->release(memory); });
  return gpu->check_unsafe_call();
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* /*pool*/, const cudaMemPoolProps* /*properties*/) {
  return locked()->check_unsafe_call();
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, int /*attribute*/, void* /*value*/) { return cudaSuccess; }

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, int /*kind*/) {
  const locked gpu;
  gpu->drain(&gpu->find(nullptr));
  if (bytes > 0) std::memcpy(to, from, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, int /*kind*/, cudaStream_t handle) {
  locked()->find(handle).enqueue([=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int byte, std::size_t bytes, cudaStream_t handle) {
  const locked gpu;
  ++gpu->counts.memsets;
  gpu->find(handle).enqueue([=] { std::memset(memory, byte, bytes); });
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  const locked gpu;
  *attributes = {};
  auto found = gpu->memory.upper_bound(static_cast<const char*>(address));
  if (found == gpu->memory.begin()) return cudaSuccess;
  const auto& [start, block] = *--found;
  if (address >= start + block.bytes) return cudaSuccess;
  const bool reachable = block.type == cudaMemoryTypeHost || block.device == emulator::current_device;
  *attributes = {.type = block.type, .device = block.device, .devicePointer = reachable ? address : nullptr};
  return cudaSuccess;
}

/// Answers the one question that the library asks of it: the memory's type, and whether it is managed.
extern "C" int cuPointerGetAttributes(unsigned /*count*/, const int* /*wanted*/, void** answers, const void* address) {
  cudaPointerAttributes attributes{};
  cudaPointerGetAttributes(&attributes, address);
  *static_cast<unsigned*>(answers[0]) = attributes.type;
  *static_cast<unsigned*>(answers[1]) = 0;
  return 0;
}
