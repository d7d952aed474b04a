// The CUDA driver, declared by hand and loaded at run time. So the library builds without a toolkit, and loads without
// a GPU. tests/toolchain/driver_constants.cpp checks every value and layout here against cuda.h.
#pragma once

#include <warpfold/gpu/platform/stream.hpp>

namespace warpfold::detail::runtime {

/// Calls the driver's function `name`, whose parameters must have just the types of the arguments.
#define WARPFOLD_DRIVER(name, ...)                                                                 \
  []<class... Parameters>(Parameters... passed) {                                                  \
    static auto* const function = ::warpfold::detail::driver_function<int(Parameters...)>(#name);  \
    return function == nullptr ? ::warpfold::detail::runtime::cu::no_driver : function(passed...); \
  }(__VA_ARGS__)

namespace cu {

// Statuses. Success is 0.
inline constexpr int out_of_memory = 2, stub_library = 34, no_device = 100, implicit_capture = 906;
inline constexpr int no_driver = 35;  // Only the runtime has a name for it.
// Attributes of a device.
inline constexpr int multiprocessors = 16, major_version = 75, minor_version = 76, pageable_access = 88,
                     managed_access = 89;
// Attributes of a pointer, beside those of host/driver.hpp.
inline constexpr int device_pointer = 3, device_ordinal = 9;
inline constexpr int host_memory = 1;
// Flags.
inline constexpr unsigned non_blocking = 1, without_timing = 2, mapped = 2;
inline constexpr std::uintptr_t legacy_stream = 1;
// For memory pools.
inline constexpr int pinned_allocation = 1, on_device = 1, internal_dependencies = 3, release_threshold = 4;
/// The attribute that lets a kernel start before the one ahead of it has ended.
inline constexpr int overlap_attribute = 6;
inline constexpr int cluster_attribute = 4;

struct pool_properties {
  int allocation, handles, location, device;
  uint64_t rest[9];
};

struct launch_attribute {
  int id;
  alignas(8) int value[16];
};

struct launch_config {
  unsigned grid[3], block[3], shared_bytes;
  void* stream;
  const launch_attribute* attributes;
  unsigned attribute_count;
};

}  // namespace cu

/// As `cuda_api`. An `on_device` has already made the right context current, so there is never another to switch to.
struct driver_api {
  using stream = void*;
  struct memory_pool {
    void* handle;
  };

  static std::string take_error(int status) {
    const char* name = nullptr;
    const char* text = nullptr;
    if (WARPFOLD_DRIVER(cuGetErrorName, status, &name) != 0 || WARPFOLD_DRIVER(cuGetErrorString, status, &text) != 0)
      return "no CUDA (the driver is missing or too old)";
    return formatted("%s (%s)", name, text);
  }
  static bool means_no_device(int status) {
    return status == cu::no_device || status == cu::no_driver || status == cu::stub_library;
  }
  static bool means_no_memory(int status) { return status == cu::out_of_memory; }

  static int current_device(int& device) { return WARPFOLD_DRIVER(cuCtxGetDevice, &device); }
  static int device_of(stream /*on*/, int& /*device*/) { return 0; }
  static int set_device(int /*device*/) { return 0; }
  static int attribute(int which, int device, int& value) {
    return WARPFOLD_DRIVER(cuDeviceGetAttribute, &value, which, device);
  }
  static int property(device_property which, int device, int& value) {
    constexpr int attributes[] = {cu::multiprocessors, cu::pageable_access, cu::managed_access};
    return attribute(attributes[static_cast<int>(which)], device, value);
  }

  static int create(stream& made) { return WARPFOLD_DRIVER(cuStreamCreate, &made, cu::non_blocking); }
  static int destroy(stream made) { return WARPFOLD_DRIVER(cuStreamDestroy_v2, made); }
  static int wait(stream on) { return WARPFOLD_DRIVER(cuStreamSynchronize, on); }
  static int id_of(stream on, unsigned long long& id) { return WARPFOLD_DRIVER(cuStreamGetId, on, &id); }
  static int is_capturing(stream on, bool& capturing) {
    int capture = 0;
    const int status = WARPFOLD_DRIVER(cuStreamIsCapturing, on, &capture);
    capturing = capture != 0;
    return status;
  }

  static int locate(const void* address, memory_place& place) {
    int type = 0;
    const void* on_device = nullptr;
    int wanted[] = {driver::memory_type, cu::device_ordinal, cu::device_pointer};
    void* answers[] = {&type, &place.device, static_cast<void*>(&on_device)};
    const int status = WARPFOLD_DRIVER(cuPointerGetAttributes, 3U, &wanted[0], &answers[0], address);
    place = {on_device == address, type == driver::device_memory, type == cu::host_memory, place.device};
    return status;
  }
  static int clear(void* memory, size_t bytes, stream on) {
    return WARPFOLD_DRIVER(cuMemsetD8Async, memory, uint8_t{0}, bytes, on);
  }
  static int copy(void* to, const void* from, size_t bytes, stream on) {
    return WARPFOLD_DRIVER(cuMemcpyAsync, to, from, bytes, on);
  }

  static int create(memory_pool& made, int device, uint64_t kept_bytes) {
    const cu::pool_properties properties{cu::pinned_allocation, 0, cu::on_device, device, {}};
    const auto set = [&](int which, void* value) {
      return WARPFOLD_DRIVER(cuMemPoolSetAttribute, made.handle, which, value);
    };
    int no = 0;
    if (const int status = WARPFOLD_DRIVER(cuMemPoolCreate, &made.handle, &properties)) return status;
    if (const int status = set(cu::release_threshold, &kept_bytes)) return status;
    return set(cu::internal_dependencies, &no);
  }
  static int allocate(void*& memory, size_t bytes, stream on) {
    return WARPFOLD_DRIVER(cuMemAllocAsync, &memory, bytes, on);
  }
  static int allocate(void*& memory, size_t bytes, memory_pool source, stream on) {
    return WARPFOLD_DRIVER(cuMemAllocFromPoolAsync, &memory, bytes, source.handle, on);
  }
  static int release(void* memory, stream on) { return WARPFOLD_DRIVER(cuMemFreeAsync, memory, on); }
  static int allocate_pinned(void*& memory, size_t bytes) {
    return WARPFOLD_DRIVER(cuMemHostAlloc, &memory, bytes, cu::mapped);
  }
  static int release_pinned(void* memory) { return WARPFOLD_DRIVER(cuMemFreeHost, memory); }
};

using driver_stream = gpu_stream<driver_api>;

}  // namespace warpfold::detail::runtime
