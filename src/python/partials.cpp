// Partials that never change, so that threads may share them while the GIL is released.
#include <memory>

#include "arguments.hpp"

namespace warpfold::python {
namespace {

nb::tuple as_tuple(const wf_partial_facts& facts) {
  nb::list shape;
  for (const int64_t extent : std::span(facts.shape, facts.rank)) shape.append(extent);
  return nb::make_tuple(facts.start, facts.end, facts.axis, shape, facts.signature);
}

int report(int64_t done, int64_t count, void* progress) {
  return locked([&] {
    PyObject* const result = PyObject_CallFunction(static_cast<PyObject*>(progress), "ll", done, count);
    Py_XDECREF(result);
    return result == nullptr ? 1 : PyErr_CheckSignals();
  });
}

class partial {
 public:
  partial(nb::handle plan, nb::handle given, nb::handle start_or_bytes) {
    const wf_plan* const code = plan_in(plan);
    wf_partial* made = nullptr;
    if (nb::isinstance<nb::bytes>(start_or_bytes)) {
      const auto bytes = nb::borrow<nb::bytes>(start_or_bytes);
      const std::span stored(bytes.c_str(), bytes.size());
      with_arguments(given, [&](const wf_arguments* arguments) {
        return wf_partial_load(code, arguments, stored.data(), stored.size(), &made);
      });
    } else {
      const auto create = start_or_bytes.is_none() ? wf_partial_create : wf_partial_create_at;
      const auto start = start_or_bytes.is_none() ? 0 : nb::cast<int64_t>(start_or_bytes);
      with_arguments(given, [&](const wf_arguments* arguments) { return create(code, arguments, start, &made); });
    }
    held_.reset(made);
  }

  template <auto Add>
  [[nodiscard]] partial added(nb::handle plan, nb::handle given, int device, std::uintptr_t stream, int threads,
                              bool checks) const {
    const wf_where where = place(device, as_pointer(stream), threads, checks);
    return changed(plan, given, [&](wf_partial* next, const wf_plan* code, const wf_arguments* arguments) {
      return Add(next, code, &where, arguments);
    });
  }

  [[nodiscard]] partial streamed(nb::handle plan, nb::handle given, int device, std::uintptr_t stream, int threads,
                                 int64_t chunk_bytes, nb::handle progress) const {
    const wf_where where = place(device, as_pointer(stream), threads, false);
    const wf_streaming how{chunk_bytes, report, progress.ptr()};
    return changed(plan, given, [&](wf_partial* next, const wf_plan* code, const wf_arguments* arguments) {
      return wf_partial_add_streamed(next, code, &where, arguments, &how);
    });
  }

  [[nodiscard]] partial merged(const partial& other) const {
    partial next(held_.get());
    check_unlocked([&] { return wf_partial_merge(next.held_.get(), other.held_.get()); });
    return next;
  }

  void result(nb::handle plan, nb::handle given) const {
    const wf_plan* const code = plan_in(plan);
    with_arguments(
        given, [&](const wf_arguments* arguments) { return wf_partial_shard_result(held_.get(), code, arguments); });
  }

  void presence(std::uintptr_t address, int64_t count) const {
    check_unlocked([&] { return wf_partial_presence(held_.get(), static_cast<bool*>(as_pointer(address)), count); });
  }

  [[nodiscard]] nb::bytes save() const {
    size_t size = 0;
    check(wf_partial_save(held_.get(), nullptr, &size));
    const auto bytes = std::make_unique_for_overwrite<char[]>(size);
    check_unlocked([&] { return wf_partial_save(held_.get(), bytes.get(), &size); });
    return nb::bytes(bytes.get(), size);
  }

  [[nodiscard]] nb::tuple facts() const {
    wf_partial_facts found{};
    check(wf_partial_describe(held_.get(), &found));
    return as_tuple(found);
  }

 private:
  explicit partial(const wf_partial* original) {
    wf_partial* copy = nullptr;
    check(wf_partial_copy(original, &copy));
    held_.reset(copy);
  }

  template <class Change>
  [[nodiscard]] partial changed(nb::handle plan, nb::handle given, const Change& change) const {
    partial next(held_.get());
    const wf_plan* const code = plan_in(plan);
    with_arguments(given, [&](const wf_arguments* arguments) { return change(next.held_.get(), code, arguments); });
    return next;
  }

  std::unique_ptr<wf_partial, void (*)(wf_partial*)> held_{nullptr, wf_partial_destroy};
};

}  // namespace

void define_partials(nb::module_& module) {
  nb::class_<partial>(module, "Partial")
      .def(nb::init<nb::handle, nb::handle, nb::handle>(), nb::arg(), nb::arg(), nb::arg().none())
      .def("added", &partial::added<wf_partial_add>)
      .def("scanned", &partial::added<wf_partial_scan>)
      .def("streamed", &partial::streamed)
      .def("merged", &partial::merged)
      .def("result", &partial::result)
      .def("presence", &partial::presence)
      .def("save", &partial::save)
      .def("facts", &partial::facts);
  module.def("inspect", [](const nb::bytes& stored) {
    wf_partial_facts found{};
    check(wf_partial_inspect(stored.c_str(), stored.size(), &found));
    return as_tuple(found);
  });
}

}  // namespace warpfold::python
