// What the files of the Python module share. It only translates: _native.pyi describes it.
#pragma once

#include <nanobind/nanobind.h>
#include <warpfold/warpfold.h>

#include <cstdint>

namespace warpfold::python {

namespace nb = nanobind;

/// Raises the exception that stands for `status`.
void check(wf_status status);

/// Checks the status of `work()`, which runs without the GIL.
template <class Work>
void check_unlocked(const Work& work) {
  check([&] {
    const nb::gil_scoped_release unlocked;
    return work();
  }());
}

/// Python holds addresses and streams as ints.
inline void* as_pointer(std::uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// The host is device -1. Work there stops for Ctrl-C.
inline wf_where place(int device, void* stream, int threads, bool checks) {
  const auto signalled = [](void* /*context*/) {
    const nb::gil_scoped_acquire locked;
    return PyErr_CheckSignals();
  };
  return {device >= 0, threads, signalled, nullptr, device, stream, checks, false, nullptr, 0};
}

const wf_plan* plan_in(nb::handle given);

void define_plans(nb::module_& module);
void define_partials(nb::module_& module);
void define_tensor_calls(nb::module_& module);
void define_arrays(nb::module_& module);

}  // namespace warpfold::python
