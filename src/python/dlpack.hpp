// DLPack's structs, as Python's capsules hold them.
#pragma once

#include <dlpack/dlpack.h>

#include "native.hpp"

namespace warpfold::python {

inline constexpr const char* legacy_name = "dltensor";
inline constexpr const char* versioned_name = "dltensor_versioned";

template <class T>
T* contents(nb::handle capsule, const char* name) {
  void* const found = PyCapsule_GetPointer(capsule.ptr(), name);
  if (found == nullptr) throw nb::python_error();
  return static_cast<T*>(found);
}

inline const DLPackExchangeAPI& exchange_api_in(nb::handle capsule) {
  const auto* const api = contents<DLPackExchangeAPI>(capsule, "dlpack_exchange_api");
  if (api->header.version.major != DLPACK_MAJOR_VERSION || api->dltensor_from_py_object_no_sync == nullptr)
    throw nb::buffer_error("warpfold: the array's exchange API is not DLPack 1's");
  return *api;
}

inline void* current_stream(const DLPackExchangeAPI& api, int device) {
  void* stream = nullptr;
  if (api.current_work_stream(kDLCUDA, device, &stream) != 0) throw nb::python_error();
  return stream;
}

}  // namespace warpfold::python
