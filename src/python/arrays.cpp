// DLPack in both directions, and device memory for results. nanobind's own arrays would drop the stream.
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <map>
#include <memory>
#include <vector>

#include "dlpack.hpp"

namespace warpfold::python {
namespace {

/// The capsule is not consumed: the memory lasts while the caller keeps it.
nb::tuple read_capsule(nb::handle capsule) {
  const bool is_versioned = PyCapsule_IsValid(capsule.ptr(), versioned_name) != 0;
  const auto* const versioned = is_versioned ? contents<DLManagedTensorVersioned>(capsule, versioned_name) : nullptr;
  if (is_versioned && versioned->version.major != DLPACK_MAJOR_VERSION)
    throw nb::buffer_error("warpfold: the array's DLPack version is later than 1");
  const DLTensor& tensor =
      is_versioned ? versioned->dl_tensor : contents<DLManagedTensor>(capsule, legacy_name)->dl_tensor;
  const auto list = [&](const int64_t* first) {
    return nb::tuple(nb::cast(std::vector<int64_t>(first, first + tensor.ndim)));
  };
  return nb::make_tuple(reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset, list(tensor.shape),
                        tensor.strides == nullptr ? nb::none() : nb::object(list(tensor.strides)),
                        nb::make_tuple(tensor.dtype.code, tensor.dtype.bits * tensor.dtype.lanes, tensor.dtype.lanes),
                        is_versioned && (versioned->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0,
                        is_versioned && (versioned->flags & DLPACK_FLAG_BITMASK_IS_COPIED) != 0);
}

/// Memory on a GPU. It is freed after the work that other libraries have put on their streams for it. Its last owner
/// may be any thread, which need not hold the GIL.
class device_block {
 public:
  device_block(int device, size_t count) : device_(device) {
    const wf_where where = on(nullptr);
    check_unlocked([&] { return wf_device_allocate(&where, count, &address_); });
  }
  device_block(const device_block&) = delete;
  device_block& operator=(const device_block&) = delete;

  ~device_block() {
    wf_where last = on(nullptr);
    bool is_first = true;
    for (const auto& [stream, owner] : users_) {
      const wf_where next = on(stream);
      bool capturing = false;  // Then what it had before the capture has ended, and a free cannot go in the graph.
      if (wf_stream_is_capturing(&next, &capturing) != WF_OK || capturing) continue;
      if (!std::exchange(is_first, false)) wf_stream_follow(&next, last.stream);
      last = next;
    }
    wf_device_free(&last, address_);
    const auto release = [](void* held) { return Py_DECREF(static_cast<PyObject*>(held)), 0; };
    for (const auto& [stream, owner] : users_) {
      if (owner != nullptr && Py_IsInitialized() != 0) Py_AddPendingCall(release, owner);
    }
  }

  [[nodiscard]] void* address() const { return address_; }

  /// `owner`, unless it is None, keeps the stream from being destroyed.
  void use_on(void* stream, nb::handle owner) {
    PyObject*& held = users_[stream];
    if (held == nullptr && !owner.is_none()) held = owner.inc_ref().ptr();
  }

 private:
  [[nodiscard]] wf_where on(void* stream) const { return place(device_, stream, 0, false); }

  int device_;
  void* address_ = nullptr;
  std::map<void*, PyObject*> users_;
};

struct memory {
  std::shared_ptr<void> bytes;
  device_block* block = nullptr;  // Which `bytes` owns. Null on the host.
  int device;

  memory(int on, size_t count) : device(on) {
    if (device < 0) {
      constexpr std::align_val_t alignment{256};
      bytes = {operator new(count, alignment), [=](void* address) { operator delete(address, alignment); }};
      return;
    }
    const auto owner = std::make_shared<device_block>(device, count);
    block = owner.get();
    bytes = {owner, owner->address()};
  }
};

template <class Managed>
nb::object make_capsule(const memory& source, const std::vector<int64_t>& shape, uint8_t code, uint8_t bits) {
  constexpr bool is_versioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
  static constexpr const char* name = is_versioned ? versioned_name : legacy_name;
  struct exported {
    Managed managed;
    std::shared_ptr<void> bytes;
    std::vector<int64_t> shape, strides;
  };
  auto own = std::make_unique<exported>(exported{{}, source.bytes, shape, std::vector<int64_t>(shape.size(), 1)});
  for (size_t axis = shape.size(); axis-- > 1;)
    own->strides[axis - 1] = own->strides[axis] * std::max<int64_t>(shape[axis], 1);
  DLTensor& tensor = own->managed.dl_tensor;
  tensor.data = source.bytes.get();
  tensor.device = {source.device < 0 ? kDLCPU : kDLCUDA, std::max(source.device, 0)};
  tensor.ndim = static_cast<int32_t>(shape.size());
  tensor.dtype = {code, bits, 1};
  tensor.shape = own->shape.data();
  tensor.strides = own->strides.data();
  if constexpr (is_versioned) own->managed.version = {DLPACK_MAJOR_VERSION, 0};
  own->managed.manager_ctx = own.get();
  own->managed.deleter = [](Managed* self) { delete static_cast<exported*>(self->manager_ctx); };

  // A consumer renames the capsule when it takes over.
  PyObject* const capsule = PyCapsule_New(&own->managed, name, [](PyObject* self) {
    if (PyCapsule_IsValid(self, name) == 0) return;
    auto* const unused = static_cast<Managed*>(PyCapsule_GetPointer(self, name));
    unused->deleter(unused);
  });
  if (capsule == nullptr) throw nb::python_error();
  static_cast<void>(own.release());  // NOLINT(bugprone-unused-return-value)
  return nb::steal(capsule);
}

}  // namespace

void define_arrays(nb::module_& module) {
  module.def("read_capsule", read_capsule);
  module.def("current_stream", [](nb::handle capsule, int device) {
    return reinterpret_cast<std::uintptr_t>(current_stream(exchange_api_in(capsule), device));
  });
  nb::class_<memory>(module, "Memory")
      .def(nb::init<int, size_t>())
      .def_prop_ro("address", [](const memory& self) { return reinterpret_cast<std::uintptr_t>(self.bytes.get()); })
      .def(
          "use_on",
          [](const memory& self, std::uintptr_t stream, nb::handle owner) {
            if (self.block != nullptr) self.block->use_on(as_pointer(stream), owner);
          },
          nb::arg(), nb::arg().none())
      .def("capsule",
           [](const memory& self, const std::vector<int64_t>& shape, uint8_t code, uint8_t bits, bool versioned) {
             return (versioned ? make_capsule<DLManagedTensorVersioned> : make_capsule<DLManagedTensor>)(self, shape,
                                                                                                         code, bits);
           });
}

}  // namespace warpfold::python
