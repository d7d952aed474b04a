// The layouts of DLPack 1.
#pragma once

#include <nanobind/ndarray.h>

#include "native.hpp"

namespace warpfold::python {

using nb::dlpack::dltensor;

struct legacy_tensor {
  dltensor tensor;
  void* owner;
  void (*deleter)(legacy_tensor*);
};

struct versioned_tensor {
  uint32_t major, minor;
  void* owner;
  void (*deleter)(versioned_tensor*);
  uint64_t flags;
  dltensor tensor;
};

struct exchange_api {
  uint32_t major, minor;
  void* earlier_api;
  void* managed_tensor_functions[3];
  int (*describe)(PyObject* array, dltensor* tensor);  // May be null.
  int (*current_stream)(int32_t device_type, int32_t device, void** stream);
};

inline constexpr const char* legacy_name = "dltensor";
inline constexpr const char* versioned_name = "dltensor_versioned";
inline constexpr int32_t cpu_device = 1;
inline constexpr int32_t cuda_device = 2;

template <class T>
T* contents(nb::handle capsule, const char* name) {
  void* const found = PyCapsule_GetPointer(capsule.ptr(), name);
  if (found == nullptr) throw nb::python_error();
  return static_cast<T*>(found);
}

inline const exchange_api& exchange_api_in(nb::handle capsule) {
  const auto* const api = contents<exchange_api>(capsule, "dlpack_exchange_api");
  if (api->major != 1 || api->describe == nullptr)
    throw nb::buffer_error("warpfold: the array's exchange API is not DLPack 1's");
  return *api;
}

inline void* current_stream(const exchange_api& api, int device) {
  void* stream = nullptr;
  if (api.current_stream(cuda_device, device, &stream) != 0) throw nb::python_error();
  return stream;
}

}  // namespace warpfold::python
