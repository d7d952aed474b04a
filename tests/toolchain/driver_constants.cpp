// The library declares what it needs of the CUDA driver by hand. This compiles only if cuda.h agrees.
#include <cuda.h>
#include <driver_types.h>

#include <cstddef>

#include "jit/driver.hpp"

namespace warpfold::detail::runtime {

static_assert(driver::relaxed_capture == CU_STREAM_CAPTURE_MODE_RELAXED);
static_assert(driver::memory_type == CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
static_assert(driver::is_managed == CU_POINTER_ATTRIBUTE_IS_MANAGED);
static_assert(driver::device_memory == CU_MEMORYTYPE_DEVICE);

static_assert(CUDA_SUCCESS == 0 && CU_STREAM_CAPTURE_STATUS_NONE == 0 && CU_MEM_HANDLE_TYPE_NONE == 0);
static_assert(cu::out_of_memory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(cu::stub_library == CUDA_ERROR_STUB_LIBRARY);
static_assert(cu::no_device == CUDA_ERROR_NO_DEVICE);
static_assert(cu::implicit_capture == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
static_assert(cu::no_driver == cudaErrorInsufficientDriver);

static_assert(cu::multiprocessors == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
static_assert(cu::major_version == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(cu::minor_version == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(cu::pageable_access == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
static_assert(cu::managed_access == CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);

static_assert(cu::device_pointer == CU_POINTER_ATTRIBUTE_DEVICE_POINTER);
static_assert(cu::device_ordinal == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
static_assert(cu::host_memory == CU_MEMORYTYPE_HOST);

static_assert(cu::non_blocking == CU_STREAM_NON_BLOCKING);
static_assert(cu::without_timing == CU_EVENT_DISABLE_TIMING);
static_assert(cu::mapped == CU_MEMHOSTALLOC_DEVICEMAP);

static_assert(cu::pinned_allocation == CU_MEM_ALLOCATION_TYPE_PINNED);
static_assert(cu::on_device == CU_MEM_LOCATION_TYPE_DEVICE);
static_assert(cu::internal_dependencies == CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES);
static_assert(cu::release_threshold == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
static_assert(cu::overlap_attribute == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
static_assert(cu::cluster_attribute == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);

static_assert(sizeof(cu::pool_properties) == sizeof(CUmemPoolProps));
static_assert(offsetof(cu::pool_properties, allocation) == offsetof(CUmemPoolProps, allocType));
static_assert(offsetof(cu::pool_properties, handles) == offsetof(CUmemPoolProps, handleTypes));
static_assert(offsetof(cu::pool_properties, location) == offsetof(CUmemPoolProps, location.type));
static_assert(offsetof(cu::pool_properties, device) == offsetof(CUmemPoolProps, location.id));

static_assert(sizeof(cu::launch_attribute) == sizeof(CUlaunchAttribute));
static_assert(offsetof(cu::launch_attribute, value) ==
              offsetof(CUlaunchAttribute, value.programmaticStreamSerializationAllowed));

static_assert(sizeof(cu::launch_config) == sizeof(CUlaunchConfig));
static_assert(offsetof(cu::launch_config, grid) == offsetof(CUlaunchConfig, gridDimX));
static_assert(offsetof(cu::launch_config, block) == offsetof(CUlaunchConfig, blockDimX));
static_assert(offsetof(cu::launch_config, shared_bytes) == offsetof(CUlaunchConfig, sharedMemBytes));
static_assert(offsetof(cu::launch_config, stream) == offsetof(CUlaunchConfig, hStream));
static_assert(offsetof(cu::launch_config, attributes) == offsetof(CUlaunchConfig, attrs));
static_assert(offsetof(cu::launch_config, attribute_count) == offsetof(CUlaunchConfig, numAttrs));

}  // namespace warpfold::detail::runtime

/// CU_STREAM_LEGACY is a cast, which no constant expression can hold.
int main() {
  return reinterpret_cast<std::uintptr_t>(CU_STREAM_LEGACY) == warpfold::detail::runtime::cu::legacy_stream ? 0 : 1;
}
