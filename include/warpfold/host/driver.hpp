// Finds the CUDA driver's functions, if the process has already loaded it. Needs no CUDA header, and never starts CUDA.
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>

namespace warpfold::detail {

/// The driver's own values. tests/toolchain/driver_constants.cpp checks them against cuda.h.
namespace driver {
inline constexpr int relaxed_capture = 2;
inline constexpr int memory_type = 2, is_managed = 8;  // Attributes of a pointer.
inline constexpr int device_memory = 2;
}  // namespace driver

/// Gives the driver's function `name`, or null if the driver is not loaded.
template <class Function>
Function* driver_function(const char* name) {
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return driver == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(driver, name));
}

// A child that is forked while another thread walks the list of loaded libraries could never walk that list itself. So
// a fork waits until warpfold's walk has ended.
inline pthread_mutex_t walking_libraries = PTHREAD_MUTEX_INITIALIZER;
inline void begin_library_walk() { pthread_mutex_lock(&walking_libraries); }
inline void end_library_walk() { pthread_mutex_unlock(&walking_libraries); }
inline const int library_fork_handlers = pthread_atfork(begin_library_walk, end_library_walk, end_library_walk);

/// How many shared libraries the process has ever loaded.
inline unsigned long long libraries_loaded() {
  unsigned long long count = 0;
  begin_library_walk();
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* result) {
        *static_cast<unsigned long long*>(result) = library->dlpi_adds;
        return 1;
      },
      &count);
  end_library_walk();
  return count;
}

inline bool host_can_read(const void* address) {
  char byte = 0;
  const iovec to{&byte, 1};
  const iovec from{const_cast<void*>(address), 1};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1;
}

/// Whether `address` is GPU memory that the host cannot touch.
inline bool is_device_only(const void* address) {
  using query = int(unsigned, const int*, void**, std::uintptr_t);
  thread_local query* get_attributes = nullptr;
  thread_local unsigned long long libraries_seen = 0;
  // A dlopen that finds nothing searches the disk, so it is repeated only when the answer can have changed.
  if (get_attributes == nullptr) {
    if (const auto libraries = libraries_loaded(); libraries != libraries_seen) {
      libraries_seen = libraries;
      get_attributes = driver_function<query>("cuPointerGetAttributes");
    }
    if (get_attributes == nullptr) return false;
  }

  constexpr int wanted[] = {driver::memory_type, driver::is_managed};
  int memory_type = 0;
  unsigned managed = 0;
  void* answers[] = {&memory_type, &managed};
  return get_attributes(2, wanted, answers, reinterpret_cast<std::uintptr_t>(address)) == 0 &&
         memory_type == driver::device_memory && managed == 0;
}

}  // namespace warpfold::detail
