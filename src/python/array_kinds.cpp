#include "array_kinds.hpp"

#include <algorithm>

#include "arguments.hpp"

namespace warpfold::python {

namespace {

/// With no format, which NumPy would have to write out, and has none for bfloat16.
class buffer {
 public:
  explicit buffer(nb::handle array) : is_held_(PyObject_GetBuffer(array.ptr(), &view, PyBUF_STRIDES) == 0) {
    if (!is_held_) PyErr_Clear();
  }
  ~buffer() {
    if (is_held_) PyBuffer_Release(&view);
  }
  buffer(const buffer&) = delete;
  buffer& operator=(const buffer&) = delete;

  explicit operator bool() const { return is_held_; }

  Py_buffer view;

 private:
  bool is_held_;
};

/// Turns strides in bytes into strides in items. It fails if they are not whole, or the items may be misaligned.
bool settle_strides(plain_array& array, int64_t item_bytes) {
  if (item_bytes <= 0) return false;
  for (int64_t& stride : std::span(array.shape + array.rank, array.rank)) {
    if (stride % item_bytes != 0) return false;
    stride /= item_bytes;
  }
  const auto alignment = static_cast<std::uintptr_t>(std::min<int64_t>(item_bytes & -item_bytes, 8));
  return reinterpret_cast<std::uintptr_t>(array.address) % alignment == 0;
}

nb::object method(nb::handle object, nb::handle name) {
  PyObject* const self = object.ptr();
  return checked(PyObject_VectorcallMethod(name.ptr(), &self, 1, nullptr));
}

bool is_true(const nb::object& flag) { return flag.ptr() == Py_True; }

char* address_of(const DLTensor& tensor) { return static_cast<char*>(tensor.data) + tensor.byte_offset; }

/// Set when the module loads, and kept for the life of the process.
nb::handle numpy_attribute(const char* name) { return nb::object(nb::module_::import_("numpy").attr(name)).release(); }

}  // namespace

nb::handle numpy_array_type() {
  static const nb::handle type = numpy_attribute("ndarray");
  return type;
}

bool read_numpy(nb::handle array, plain_array& into) {
  const buffer held(array);
  if (!held || held.view.ndim > most_axes) return false;
  into.address = static_cast<char*>(held.view.buf);
  into.rank = held.view.ndim;
  std::copy_n(held.view.shape, into.rank, into.shape);
  std::copy_n(held.view.strides, into.rank, into.shape + into.rank);
  into.device = -1;
  into.stream = nullptr;
  into.is_writable = held.view.readonly == 0;
  return settle_strides(into, held.view.itemsize);
}

bool read_outline(nb::handle outline, plain_array& into) {
  const auto shape = at<nb::tuple>(outline, 1);
  const auto strides = at<nb::tuple>(outline, 2);
  if (shape.size() > most_axes) return false;
  into.address = static_cast<char*>(as_pointer(at<std::uintptr_t>(outline, 0)));
  into.rank = static_cast<int>(shape.size());
  for (int axis = 0; axis < into.rank; ++axis) {
    into.shape[axis] = at<int64_t>(shape, axis);
    into.shape[into.rank + axis] = at<int64_t>(strides, axis);
  }
  into.device = at<int>(outline, 4);
  into.stream = named_stream(as_pointer(at<std::uintptr_t>(outline, 5)));
  into.is_writable = at<bool>(outline, 6);
  return settle_strides(into, at<int64_t>(outline, 3));
}

nb::object as_tuple(std::span<const int64_t> shape) {
  nb::object made = checked(PyTuple_New(std::ssize(shape)));
  for (size_t axis = 0; axis < shape.size(); ++axis)
    PyTuple_SetItem(made.ptr(), static_cast<Py_ssize_t>(axis), nb::int_(shape[axis]).release().ptr());
  return made;
}

std::pair<nb::object, void*> make_numpy(nb::handle dtype, std::span<const int64_t> shape) {
  static const nb::handle empty = numpy_attribute("empty");
  nb::object made = empty(as_tuple(shape), dtype);
  const buffer held(made);
  if (!held) throw nb::buffer_error("warpfold: NumPy gave no buffer for a result");
  return {std::move(made), held.view.buf};
}

torch_library::torch_library(nb::handle module)
    : api_(exchange_api_in(module.attr("Tensor").attr("__dlpack_c_exchange_api__"))),
      tensor_(module.attr("Tensor")),
      parameter_(module.attr("nn").attr("Parameter")),
      forward_ad_(module.attr("autograd").attr("forward_ad")),
      modes_(module.attr("utils").attr("_python_dispatch")),
      is_tracing_(module.attr("_C").attr("_is_tracing")),
      has_transforms_(module.attr("_C").attr("_are_functorch_transforms_active")),
      is_grad_enabled_(module.attr("is_grad_enabled")),
      empty_on_cpu_(module.attr("_C").attr("_dynamo").attr("guards").attr("_empty_strided_cpu")),
      empty_on_gpu_(module.attr("_C").attr("_dynamo").attr("guards").attr("_empty_strided_cuda")) {}

bool torch_library::is_eager() const {
  static const nb::handle dual_level = interned("_current_level");
  static const nb::handle in_mode = interned("_is_in_torch_dispatch_mode");
  // Within a dual level, any tensor may have a tangent.
  return nb::cast<int>(forward_ad_.attr(dual_level)) < 0 && !is_true(modes_.attr(in_mode)) && !is_true(is_tracing_()) &&
         !is_true(has_transforms_());
}

bool torch_library::wants_gradient(nb::handle tensor) const {
  static const nb::handle requires_grad = interned("requires_grad");
  return is_true(tensor.attr(requires_grad)) && is_true(is_grad_enabled_());
}

bool torch_library::read(nb::handle tensor, plain_array& into) const {
  static const nb::handle is_neg = interned("is_neg");
  static const nb::handle is_conj = interned("is_conj");
  static const nb::handle storage = interned("untyped_storage");
  static const nb::handle storage_offset = interned("storage_offset");
  static const nb::handle nbytes = interned("nbytes");
  DLTensor from{};
  if (api_.dltensor_from_py_object_no_sync(tensor.ptr(), &from) != 0) return PyErr_Clear(), false;
  const bool on_gpu = from.device.device_type == kDLCUDA;
  if ((!on_gpu && from.device.device_type != kDLCPU) || from.ndim > most_axes || from.data == nullptr) return false;
  into.address = address_of(from);
  into.rank = from.ndim;
  std::copy_n(from.shape, from.ndim, into.shape);
  std::copy_n(from.strides, from.ndim, into.shape + from.ndim);
  into.device = on_gpu ? from.device.device_id : -1;
  into.stream = on_gpu ? named_stream(current_stream(api_, into.device)) : nullptr;
  into.is_writable = true;
  const DLDataType type = from.dtype;
  if (is_true(method(tensor, is_neg)) || (type.code == kDLComplex && is_true(method(tensor, is_conj)))) return false;

  // A storage can be freed or shrunk under its tensors.
  auto last = nb::cast<int64_t>(method(tensor, storage_offset));
  for (int axis = 0; axis < into.rank; ++axis) last += (into.shape[axis] - 1) * into.strides()[axis];
  return (last + 1) * (type.bits / 8) <= nb::cast<int64_t>(method(method(tensor, storage), nbytes));
}

std::pair<nb::object, void*> torch_library::make(nb::handle model, std::span<const int64_t> shape) const {
  static const nb::handle new_empty = interned("new_empty");
  static const nb::handle dtype = interned("dtype");
  const auto described = [&](nb::handle tensor) {
    DLTensor found{};
    if (api_.dltensor_from_py_object_no_sync(tensor.ptr(), &found) != 0) throw nb::python_error();
    return found;
  };
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * std::max<int64_t>(shape[axis - 1], 1);

  // The allocators of PyTorch's compiled code skip its dispatcher, but know only the current device.
  const DLDevice wanted = described(model).device;
  const nb::object extents = as_tuple(shape);
  nb::object made =
      (wanted.device_type == kDLCPU ? empty_on_cpu_ : empty_on_gpu_)(extents, as_tuple(strides), model.attr(dtype));
  DLTensor found = described(made);
  if (found.device.device_id != wanted.device_id) {
    made = model.attr(new_empty)(extents);
    found = described(made);
  }
  return {std::move(made), address_of(found)};
}

}  // namespace warpfold::python
