// Reads where an array's items are, and makes new arrays, in as little time as each library allows. NumPy's arrays and
// PyTorch's tensors are read here; those of other libraries through `Library.outline` in Python.
#pragma once

#include <span>

#include "dlpack.hpp"

namespace warpfold::python {

inline constexpr int most_axes = 32;

/// An array that a call can read or write just as it is.
struct plain_array {
  PyObject* object;
  PyObject* borrowed;  // For a library that Python reads: its `Array`, or None.
  char* address;
  int rank;
  int64_t* shape;  // Followed by the strides, in items.
  int device;      // -1 for the host.
  void* stream;
  bool is_writable;

  [[nodiscard]] std::span<const int64_t> extents() const { return {shape, static_cast<size_t>(rank)}; }
  [[nodiscard]] const int64_t* strides() const { return shape + rank; }

  [[nodiscard]] bool is_packed() const {
    int64_t step = 1;
    for (int axis = rank - 1; axis >= 0; step *= shape[axis--]) {
      if (shape[axis] != 1 && strides()[axis] != step) return false;
    }
    return true;
  }
};

/// Gives the new reference, or throws Python's error.
inline nb::object checked(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

/// A name that lasts as long as the process.
inline nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

/// The legacy stream has two handles, and Python always names it 1.
inline void* named_stream(void* handle) { return handle == nullptr ? as_pointer(1) : handle; }

/// Each of these fills `into`, whose `shape` has room for `most_axes` axes, and says whether the array is plain.
bool read_numpy(nb::handle array, plain_array& into);
/// `outline` is what `Library.outline` gave.
bool read_outline(nb::handle outline, plain_array& into);

/// PyTorch, once the process has imported it.
class torch_library {
 public:
  explicit torch_library(nb::handle module);

  /// Whether no tracer, mode or transform would miss a call that reads tensors by their addresses.
  [[nodiscard]] bool is_eager() const;
  /// Whether the tensor is dense, holds its own items, and has no subclass that may change its meaning.
  bool read(nb::handle tensor, plain_array& into) const;
  [[nodiscard]] bool wants_gradient(nb::handle tensor) const;
  [[nodiscard]] bool is_tensor(nb::handle object) const {
    return object.type().is(tensor_) || object.type().is(parameter_);
  }

  /// A new tensor of the dtype and device of `model`, and its address.
  [[nodiscard]] std::pair<nb::object, void*> make(nb::handle model, std::span<const int64_t> shape) const;

 private:
  const DLPackExchangeAPI& api_;
  nb::object tensor_, parameter_, forward_ad_, modes_, is_tracing_, has_transforms_, is_grad_enabled_;
  nb::object empty_on_cpu_, empty_on_gpu_;
};

/// Null until Python has called `use_torch`.
inline const torch_library* torch = nullptr;

/// A NumPy array, and its address.
std::pair<nb::object, void*> make_numpy(nb::handle dtype, std::span<const int64_t> shape);
nb::object as_tuple(std::span<const int64_t> shape);
nb::handle numpy_array_type();

}  // namespace warpfold::python
