// What the files of the Python module share. It only translates: _native.pyi describes it.
#pragma once

#include <nanobind/nanobind.h>
#include <warpfold/warpfold.h>

#include <cstdint>

namespace warpfold::python {

namespace nb = nanobind;

/// Raises the exception that stands for `status`.
void check(wf_status status);

/// Python holds addresses and streams as ints.
inline void* as_pointer(std::uintptr_t address) { return reinterpret_cast<void*>(address); }  // NOLINT(performance-no-int-to-ptr)

void define_plans(nb::module_& module);
void define_arrays(nb::module_& module);

}  // namespace warpfold::python
