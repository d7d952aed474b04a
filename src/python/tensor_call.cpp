// A repeated reduce of a PyTorch tensor with no Python in between, since a small one is mostly overhead.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <span>

#include "dlpack.hpp"

namespace warpfold::python {
namespace {

class tensor_call {
 public:
  tensor_call(nb::object plan, std::optional<std::vector<int64_t>> axes, nb::handle api, nb::handle example,
              nb::object model, nb::handle torch)
      : plan_(plan_in(plan)),
        owner_(std::move(plan)),
        make_like_(torch.attr("empty_like")),
        model_(std::move(model)),
        forward_ad_(torch.attr("autograd").attr("forward_ad")),
        modes_(torch.attr("utils").attr("_python_dispatch")),
        is_tracing_(torch.attr("_C").attr("_is_tracing")),
        kind_(nb::borrow(example.type())),
        api_(&exchange_api_in(api)),
        example_(described(example)),
        shape_(example_.shape, example_.shape + example_.ndim),
        axes_(axes.value_or(std::vector<int64_t>())) {
    const dltensor result = described(model_);
    results_ = std::accumulate(result.shape, result.shape + result.ndim, int64_t{1}, std::multiplies<>{});
  }

  /// None if `tensor` is not like the example.
  [[nodiscard]] nb::object run(nb::handle tensor, int threads) const {
    if (!tensor.type().is(kind_)) return nb::none();
    dltensor from;
    if (api_->describe(tensor.ptr(), &from) != 0) return PyErr_Clear(), nb::none();
    if (from.dtype != example_.dtype || from.device.device_type != example_.device.device_type ||
        from.device.device_id != example_.device.device_id ||
        !std::ranges::equal(std::span(from.shape, from.ndim), shape_))
      return nb::none();
    std::array<int64_t, 32> strides;  // The tensor's own may change once the GIL is released.
    std::copy_n(from.strides, from.ndim, strides.begin());
    if (nb::cast<bool>(tensor.attr(requires_grad_)) || nb::cast<bool>(tensor.attr(is_neg_)())) return nb::none();
    if (nb::cast<int>(forward_ad_.attr(dual_level_)) >= 0) return nb::none();  // It may have a tangent.
    if (nb::cast<bool>(modes_.attr(in_mode_)) || nb::cast<bool>(is_tracing_()))
      return nb::none();  // It may be recorded.
    if (!has_storage(tensor, from)) return nb::none();

    nb::object out = make_like_(model_);
    const wf_array input{address_of(from), 1, shape_.data(), strides.data(), from.ndim, 0, nullptr};
    const wf_output output{address_of(described(out)), results_};
    const wf_arguments arguments{
        &input, 1,       &output, 1, axes_.empty() ? nullptr : axes_.data(), static_cast<int>(axes_.size()), nullptr,
        0,      nullptr, nullptr, 0};
    const int device = from.device.device_type == cuda_device ? from.device.device_id : -1;
    wf_where where = place(device, device < 0 ? nullptr : current_stream(*api_, device), threads, false);
    where.reachable = true;
    check_unlocked([&] { return wf_plan_run(plan_, &where, &arguments); });
    return out;
  }

 private:
  static char* address_of(const dltensor& tensor) { return static_cast<char*>(tensor.data) + tensor.byte_offset; }

  /// A storage can be freed or shrunk under its tensors.
  [[nodiscard]] bool has_storage(nb::handle tensor, const dltensor& from) const {
    auto last = nb::cast<int64_t>(tensor.attr(storage_offset_)());
    for (int axis = 0; axis < from.ndim; ++axis) last += (from.shape[axis] - 1) * from.strides[axis];
    return (last + 1) * (from.dtype.bits / 8) <= nb::cast<int64_t>(tensor.attr(storage_)().attr(bytes_)());
  }

  static nb::object interned(const char* name) { return nb::steal(PyUnicode_InternFromString(name)); }

  [[nodiscard]] dltensor described(nb::handle tensor) const {
    dltensor found;
    if (api_->describe(tensor.ptr(), &found) != 0) throw nb::python_error();
    return found;
  }

  const wf_plan* plan_;
  nb::object owner_, make_like_, model_, forward_ad_, modes_, is_tracing_, kind_;
  nb::object dual_level_ = interned("_current_level"), in_mode_ = interned("_is_in_torch_dispatch_mode");
  nb::object requires_grad_ = interned("requires_grad"), is_neg_ = interned("is_neg");
  nb::object storage_ = interned("untyped_storage"), storage_offset_ = interned("storage_offset");
  nb::object bytes_ = interned("nbytes");
  const exchange_api* api_;
  dltensor example_;  // Its pointers are not kept good.
  std::vector<int64_t> shape_;
  std::vector<int64_t> axes_;  // Empty for all.
  int64_t results_;
};

}  // namespace

void define_tensor_calls(nb::module_& module) {
  nb::class_<tensor_call>(module, "TensorCall")
      .def(nb::init<nb::object, std::optional<std::vector<int64_t>>, nb::handle, nb::handle, nb::object, nb::handle>(),
           nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg())
      .def("run", &tensor_call::run, nb::arg().none(), nb::arg());
}

}  // namespace warpfold::python
