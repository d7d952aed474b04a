// The CUDA functions that `gpu_stream` and the pool need, called through the CUDA runtime.
#pragma once

#include <cuda_runtime.h>
#include <warpfold/gpu/platform/stream.hpp>

namespace warpfold::detail {

struct cuda_api {
  using stream = cudaStream_t;
  using memory_pool = cudaMemPool_t;

  /// Describes a failure, and clears it, so that it does not surface again in the caller's next check.
  static std::string take_error(int status) {
    cudaGetLastError();
    const auto code = static_cast<cudaError_t>(status);
    return formatted("%s (%s)", cudaGetErrorName(code), cudaGetErrorString(code));
  }
  static bool means_no_device(int status) {
    return status == cudaErrorNoDevice || status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary;
  }
  static bool means_no_memory(int status) { return status == cudaErrorMemoryAllocation; }

  static int current_device(int& device) { return cudaGetDevice(&device); }
  static int device_of(stream on, int& device) { return cudaStreamGetDevice(on, &device); }
  static int set_device(int device) { return cudaSetDevice(device); }
  static int property(device_property which, int device, int& value) {
    constexpr cudaDeviceAttr attributes[] = {cudaDevAttrMultiProcessorCount, cudaDevAttrPageableMemoryAccess,
                                             cudaDevAttrConcurrentManagedAccess};
    return cudaDeviceGetAttribute(&value, attributes[static_cast<int>(which)], device);
  }

  static int create(stream& made) { return cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking); }
  static int destroy(stream made) { return cudaStreamDestroy(made); }
  static int wait(stream on) { return cudaStreamSynchronize(on); }
  static int id_of(stream on, unsigned long long& id) { return cudaStreamGetId(on, &id); }
  static int is_capturing(stream on, bool& capturing) {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    const cudaError_t status = cudaStreamIsCapturing(on, &capture);
    capturing = capture != cudaStreamCaptureStatusNone;
    return status;
  }

  static int locate(const void* address, memory_place& place) {
    cudaPointerAttributes memory{};
    const cudaError_t status = cudaPointerGetAttributes(&memory, address);
    place = {memory.devicePointer == address, memory.type == cudaMemoryTypeDevice, memory.type == cudaMemoryTypeHost,
             memory.device};
    return status;
  }
  static int clear(void* memory, size_t bytes, stream on) { return cudaMemsetAsync(memory, 0, bytes, on); }
  static int copy(void* to, const void* from, size_t bytes, stream on) {
    return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, on);
  }

  /// Creates a pool that retains up to `kept_bytes` when CUDA synchronises, and that never makes one stream wait for
  /// another in order to reuse a block.
  static int create(memory_pool& made, int device, uint64_t kept_bytes) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = device;
    int no = 0;
    if (const int status = cudaMemPoolCreate(&made, &properties)) return status;
    if (const int status = cudaMemPoolSetAttribute(made, cudaMemPoolAttrReleaseThreshold, &kept_bytes)) return status;
    return cudaMemPoolSetAttribute(made, cudaMemPoolReuseAllowInternalDependencies, &no);
  }
  static int allocate(void*& memory, size_t bytes, stream on) { return cudaMallocAsync(&memory, bytes, on); }
  static int allocate(void*& memory, size_t bytes, memory_pool source, stream on) {
    return cudaMallocFromPoolAsync(&memory, bytes, source, on);
  }
  static int release(void* memory, stream on) { return cudaFreeAsync(memory, on); }
  static int allocate_pinned(void*& memory, size_t bytes) { return cudaHostAlloc(&memory, bytes, cudaHostAllocMapped); }
  static int release_pinned(void* memory) { return cudaFreeHost(memory); }
};

}  // namespace warpfold::detail
