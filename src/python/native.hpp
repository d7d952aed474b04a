// What the files of the Python module share. It only translates: _native.pyi describes it.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>
#include <warpfold/warpfold.h>

#include <cstdint>

namespace warpfold::python {

namespace nb = nanobind;

/// Raises the exception that stands for `status`.
void check(wf_status status);

/// Gives `work()`, which takes the GIL and throws nothing. Once Python is shutting down, it ends a daemon thread that
/// asks for the GIL by unwinding its stack, and that would abort the process at the first `noexcept`. So the thread
/// sleeps here until the exit.
template <class Work>
auto or_sleep_until_exit(const Work& work) {
  struct sleeper {
    bool is_unwinding = true;
    ~sleeper() {
      while (is_unwinding) pause();
    }
  } guard;
  const auto result = work();
  guard.is_unwinding = false;
  return result;
}

/// Gives `work()`, which runs with the GIL, to a thread that has released it.
template <class Work>
int locked(const Work& work) {
  return or_sleep_until_exit([&] {
    const PyGILState_STATE state = PyGILState_Ensure();
    const int result = work();
    PyGILState_Release(state);
    return result;
  });
}

/// Gives the status of `work()`, which runs without the GIL and throws nothing.
template <class Work>
wf_status unlocked(const Work& work) {
  return or_sleep_until_exit([&] {
    PyThreadState* const thread = PyEval_SaveThread();
    const wf_status status = work();
    PyEval_RestoreThread(thread);
    return status;
  });
}

template <class Work>
void check_unlocked(const Work& work) {
  check(unlocked(work));
}

/// Python holds addresses and streams as ints.
inline void* as_pointer(std::uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// The host is device -1. Work there stops for Ctrl-C.
inline wf_where place(int device, void* stream, int threads, bool checks) {
  const auto signalled = [](void* /*context*/) { return locked(PyErr_CheckSignals); };
  return {device >= 0, threads, signalled, nullptr, device, stream, checks, false, false, nullptr, 0};
}

/// How many times this thread has run a plan for Python.
inline thread_local int64_t plans_run = 0;

const wf_plan* plan_in(nb::handle given);

void define_plans(nb::module_& module);
void define_partials(nb::module_& module);
void define_cache(nb::module_& module);
void define_arrays(nb::module_& module);

}  // namespace warpfold::python
