// The module, its exceptions, and streams.
#include <cstring>
#include <optional>
#include <string_view>

#include <warpfold/host/float_mode.hpp>

#include "native.hpp"

namespace warpfold::python {
namespace {

// Kept for the life of the process.
PyObject* cuda_error = nullptr;
PyObject* compile_error = nullptr;

PyObject* define_exception(nb::module_& module, const char* qualified, const char* doc) {
  PyObject* const made = PyErr_NewExceptionWithDoc(qualified, doc, PyExc_RuntimeError, nullptr);
  module.attr(strchr(qualified, '.') + 1) = nb::handle(made);
  return made;
}

/// Calls `work(where)` without the GIL, since anything in CUDA may wait.
template <class Work>
void on_stream(int device, std::uintptr_t stream, const Work& work) {
  wf_where where{};
  where.device = device;
  where.stream = as_pointer(stream);
  check_unlocked([&] { return work(&where); });
}

}  // namespace

void check(wf_status status) {
  if (status == WF_OK) return;
  if (PyErr_Occurred() == nullptr) {  // Otherwise a signal handler has raised one.
    PyObject* const kind = status == WF_INVALID_ARGUMENT                       ? PyExc_ValueError
                           : status == WF_INVALID_TYPE                         ? PyExc_TypeError
                           : status == WF_OUT_OF_MEMORY                        ? PyExc_MemoryError
                           : status == WF_COMPILE_ERROR                        ? compile_error
                           : status == WF_NO_DEVICE || status == WF_CUDA_ERROR ? cuda_error
                                                                               : PyExc_RuntimeError;
    // C++ writes "warpfold::reduce: ...", and Python has no such name.
    constexpr std::string_view prefix = "warpfold::";
    const char* const text = wf_error_message();
    if (std::string_view(text).starts_with(prefix)) PyErr_Format(kind, "warpfold: %s", text + prefix.size());
    else PyErr_Format(kind, "%s", text);
  }
  throw nb::python_error();
}

}  // namespace warpfold::python

NB_MODULE(_native, module) {  // NOLINT(misc-use-anonymous-namespace,readability-identifier-naming)
  using namespace warpfold::python;
  using std::uintptr_t;
  nb::set_leak_warnings(false);  // Cached plans live until the process ends.
  cuda_error = define_exception(module, "warpfold.CudaError", "CUDA failed, or there is no usable GPU or NVRTC.");
  compile_error = define_exception(module, "warpfold.CompileError", "An operator's source or LTO-IR does not compile.");
  define_plans(module);
  define_partials(module);
  define_arrays(module);
  define_cache(module);

  using float_mode = std::optional<warpfold::detail::default_float_mode>;
  nb::class_<float_mode>(module, "DefaultFloatMode")
      .def(nb::init<>())
      .def("__enter__", [](float_mode& self) { self.emplace(); })
      .def("__exit__", [](float_mode& self, const nb::args& /*failure*/) { self.reset(); });

  module.def("device_count", wf_device_count);
  module.def("current_device", wf_current_device);
  module.def("device_of", [](uintptr_t address) { return wf_device_of(as_pointer(address)); });
  module.def("cache_counts", [] {
    int64_t compiled = 0;
    int64_t read = 0;
    wf_cache_counts(&compiled, &read);
    return nb::make_tuple(compiled, read);
  });
  module.def("follow", [](int device, uintptr_t stream, uintptr_t earlier) {
    on_stream(device, stream, [&](const wf_where* where) { return wf_stream_follow(where, as_pointer(earlier)); });
  });
  module.def("wait", [](int device, uintptr_t stream) { on_stream(device, stream, wf_stream_wait); });
  module.def("is_capturing", [](int device, uintptr_t stream) {
    bool capturing = false;
    on_stream(device, stream, [&](const wf_where* where) { return wf_stream_is_capturing(where, &capturing); });
    return capturing;
  });
  module.def("clear", [](int device, uintptr_t stream, uintptr_t address, size_t bytes) {
    on_stream(device, stream, [&](const wf_where* where) {
      if (device >= 0) return wf_device_clear(where, as_pointer(address), bytes);
      if (bytes > 0) memset(as_pointer(address), 0, bytes);
      return WF_OK;
    });
  });
  module.def("copy", [](int device, uintptr_t stream, uintptr_t to, uintptr_t from, size_t bytes) {
    on_stream(device, stream,
              [&](const wf_where* where) { return wf_device_copy(where, as_pointer(to), as_pointer(from), bytes); });
  });
}
