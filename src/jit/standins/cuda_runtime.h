// As much of the CUDA runtime as the templates' host code uses, over a driver that is loaded at run time. So the
// library builds without a toolkit, and loads without a GPU. The values and layouts are the driver's own.
//
// The right context is already current when any of this is called, so there is never another device to switch to.
#pragma once

#include <cstddef>
#include <cstdint>

#include <warpfold/host/driver.hpp>

// NOLINTBEGIN(performance-enum-size,performance-no-int-to-ptr,*-explicit-*)
using cudaStream_t = struct CUstream_st*;
using cudaMemPool_t = struct CUmemPoolHandle_st*;
#define cudaStreamLegacy (reinterpret_cast<cudaStream_t>(1))

enum cudaError_t : int {
  cudaSuccess = 0,
  cudaErrorMemoryAllocation = 2,
  cudaErrorStubLibrary = 34,
  cudaErrorInsufficientDriver = 35,
  cudaErrorNoDevice = 100,
};
enum cudaStreamCaptureMode : int { cudaStreamCaptureModeRelaxed = 2 };
enum cudaStreamCaptureStatus : int { cudaStreamCaptureStatusNone = 0 };
enum cudaDeviceAttr : int {
  cudaDevAttrMultiProcessorCount = 16,
  cudaDevAttrComputeCapabilityMajor = 75,
  cudaDevAttrComputeCapabilityMinor = 76,
  cudaDevAttrPageableMemoryAccess = 88,
  cudaDevAttrConcurrentManagedAccess = 89,
};
inline constexpr int cudaMemoryTypeHost = 1, cudaMemcpyDefault = 4, cudaStreamNonBlocking = 1, cudaMemoryTypeDevice = 2,
                     cudaHostAllocMapped = 2, cudaMemAllocationTypePinned = 1, cudaMemLocationTypeDevice = 1,
                     cudaMemPoolReuseAllowInternalDependencies = 3, cudaMemPoolAttrReleaseThreshold = 4,
                     cudaLaunchAttributeProgrammaticStreamSerialization = 6;

struct dim3 {
  int x, y = 1, z = 1;
  dim3(int extent = 1) : x(extent) {}
};
struct cudaPointerAttributes {
  int type, device;
  const void* devicePointer;
};
struct cudaFuncAttributes {
  int ptxVersion;
};
struct cudaMemPoolProps {
  int allocType, handleTypes;
  struct {
    int type, id;
  } location;
  uint64_t rest[9];
};
struct cudaLaunchAttribute {
  int id;
  struct alignas(8) {
    int programmaticStreamSerializationAllowed;
    char rest[60];
  } val;
};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  unsigned sharedBytes;
  cudaStream_t stream;
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};
// NOLINTEND(performance-enum-size,performance-no-int-to-ptr,*-explicit-*)

/// Calls the driver's function `name`, whose parameters must have just the types of the arguments.
#define WARPFOLD_DRIVER(name, ...)                                                                        \
  []<class... Parameters>(Parameters... passed) {                                                         \
    static auto* const function = ::warpfold::detail::driver_function<cudaError_t(Parameters...)>(#name); \
    return function == nullptr ? cudaErrorInsufficientDriver : function(passed...);                       \
  }(__VA_ARGS__)

inline cudaError_t cudaGetLastError() { return cudaSuccess; }

inline const char* cudaGetErrorName(cudaError_t status) {
  const char* text = nullptr;
  return WARPFOLD_DRIVER(cuGetErrorName, status, &text) == cudaSuccess ? text : "no CUDA";
}

inline const char* cudaGetErrorString(cudaError_t status) {
  const char* text = nullptr;
  return WARPFOLD_DRIVER(cuGetErrorString, status, &text) == cudaSuccess ? text : "the driver is missing or too old";
}

inline cudaError_t cudaGetDevice(int* device) { return WARPFOLD_DRIVER(cuCtxGetDevice, device); }
inline cudaError_t cudaStreamGetDevice(cudaStream_t /*stream*/, int* /*device*/) { return cudaSuccess; }
inline cudaError_t cudaSetDevice(int /*device*/) { return cudaSuccess; }

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int device) {
  return WARPFOLD_DRIVER(cuDeviceGetAttribute, value, which, device);
}

inline cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return WARPFOLD_DRIVER(cuStreamIsCapturing, stream, status);
}

inline cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return WARPFOLD_DRIVER(cuStreamGetId, stream, id);
}
inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return WARPFOLD_DRIVER(cuStreamSynchronize, stream); }

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return WARPFOLD_DRIVER(cuStreamCreate, stream, flags);
}
inline cudaError_t cudaStreamDestroy(cudaStream_t stream) { return WARPFOLD_DRIVER(cuStreamDestroy_v2, stream); }

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, int /*kind*/, cudaStream_t stream) {
  return WARPFOLD_DRIVER(cuMemcpyAsync, to, from, bytes, stream);
}

inline cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* memory, const void* address) {
  int wanted[] = {2, 9, 3};  // CU_POINTER_ATTRIBUTE_MEMORY_TYPE, _DEVICE_ORDINAL and _DEVICE_POINTER.
  void* answers[] = {&memory->type, &memory->device, static_cast<void*>(&memory->devicePointer)};
  return WARPFOLD_DRIVER(cuPointerGetAttributes, 3U, &wanted[0], &answers[0], address);
}

inline cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned flags) {
  return WARPFOLD_DRIVER(cuMemHostAlloc, memory, bytes, flags);
}
inline cudaError_t cudaFreeHost(void* memory) { return WARPFOLD_DRIVER(cuMemFreeHost, memory); }
inline cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  return WARPFOLD_DRIVER(cuMemFreeAsync, memory, stream);
}

inline cudaError_t cudaMallocAsync(void** memory, size_t bytes, cudaStream_t stream) {
  return WARPFOLD_DRIVER(cuMemAllocAsync, memory, bytes, stream);
}

inline cudaError_t cudaMallocFromPoolAsync(void** memory, size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
  return WARPFOLD_DRIVER(cuMemAllocFromPoolAsync, memory, bytes, pool, stream);
}

inline cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return WARPFOLD_DRIVER(cuMemPoolCreate, pool, properties);
}

inline cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, int which, void* value) {
  return WARPFOLD_DRIVER(cuMemPoolSetAttribute, pool, which, value);
}

inline cudaError_t cudaMemsetAsync(void* memory, unsigned char byte, size_t bytes, cudaStream_t stream) {
  return WARPFOLD_DRIVER(cuMemsetD8Async, memory, byte, bytes, stream);
}

// A "kernel" here is a host function, from launches.hpp, that launches the compiled one as `launching` says. It knows
// what that was compiled for, and so whether it may overlap the kernel before it.

inline thread_local const cudaLaunchConfig_t* launching = nullptr;

template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Kernel /*kernel*/) {
  attributes->ptxVersion = 90;
  return cudaSuccess;
}

template <class Kernel, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, Kernel kernel, const Arguments&... arguments) {
  launching = config;
  kernel(arguments...);
  return cudaSuccess;
}
