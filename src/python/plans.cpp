// Plans, from nested tuples; and their runs.
#include <memory>
#include <memory_resource>
#include <span>

#include "native.hpp"

namespace warpfold::python {
namespace {

/// Holds the C structs of one call. They point into the tuples too, which the caller keeps.
class arena {
 public:
  /// `convert` of each item of a tuple. Null for None.
  template <class T, class Convert>
  std::span<const T> list(nb::handle items, const Convert& convert) {
    if (items.is_none()) return {};
    const auto given = nb::cast<nb::tuple>(items);
    T* const first = static_cast<T*>(memory_.allocate((given.size() + 1) * sizeof(T), alignof(T)));
    for (size_t i = 0; i < given.size(); ++i) first[i] = convert(given[i]);
    return {first, given.size()};
  }

  template <class T>
  std::span<const T> numbers(nb::handle items) {
    return list<T>(items, [](nb::handle item) { return nb::cast<T>(item); });
  }

 private:
  char first_[2048];
  std::pmr::monotonic_buffer_resource memory_{first_, sizeof(first_)};
};

template <class T>
T at(nb::handle items, size_t place) {
  const auto given = nb::cast<nb::tuple>(items);
  if (place >= given.size()) throw nb::index_error();
  if constexpr (std::is_enum_v<T>) return static_cast<T>(nb::cast<int>(given[place]));
  else if constexpr (std::is_same_v<T, nb::handle>) return given[place];
  else return nb::cast<T>(given[place]);
}

nb::handle item(nb::handle items, size_t place) { return at<nb::handle>(items, place); }

int count_of(const auto& list) { return static_cast<int>(list.size()); }

/// From None, bytes, or an address.
const char* address_in(nb::handle given) {
  if (given.is_none()) return nullptr;
  return nb::isinstance<nb::bytes>(given) ? nb::borrow<nb::bytes>(given).c_str()
                                          : static_cast<char*>(as_pointer(nb::cast<std::uintptr_t>(given)));
}

wf_type type_from(arena& held, nb::handle given) {
  if (nb::isinstance<nb::int_>(given)) return {static_cast<wf_scalar>(nb::cast<int>(given)), nullptr, 0, 0};
  const auto fields = held.list<wf_field>(
      item(given, 0), [](nb::handle field) { return wf_field{at<wf_scalar>(field, 0), at<size_t>(field, 1)}; });
  return {WF_DEFAULT_TYPE, fields.data(), count_of(fields), at<size_t>(given, 1)};
}

wf_function function_from(arena& held, nb::handle given) {
  if (given.is_none()) return {};
  const auto steps = held.list<wf_step>(item(given, 0), [](nb::handle step) {
    return wf_step{
        at<wf_opcode>(step, 0), at<wf_scalar>(step, 1), {at<int>(step, 2), at<int>(step, 3), at<int>(step, 4)}};
  });
  const auto results = held.numbers<int>(item(given, 1));
  return {steps.data(), count_of(steps), results.data(), count_of(results)};
}

wf_view view_from(arena& held, nb::handle given) {
  const auto parts = held.list<wf_view>(item(given, 2), [&](nb::handle part) { return view_from(held, part); });
  return {at<wf_view_kind>(given, 0),
          type_from(held, item(given, 1)),
          parts.data(),
          count_of(parts),
          function_from(held, item(given, 3)),
          WF_DEFAULT_TYPE};
}

wf_fold fold_from(arena& held, nb::handle given) {
  wf_fold fold{};
  fold.kind = at<wf_fold_kind>(given, 0);
  fold.accumulator = type_from(held, item(given, 1));
  fold.has_init = at<bool>(given, 2);
  fold.init_on_device = at<bool>(given, 3);
  fold.has_empty = at<bool>(given, 4);
  fold.skip_nan = at<bool>(given, 5);
  fold.ddof = at<int64_t>(given, 6);
  fold.function = function_from(held, item(given, 7));
  fold.name = address_in(item(given, 8));
  fold.source = address_in(item(given, 9));
  fold.lto_ir = address_in(item(given, 10));
  if (fold.lto_ir != nullptr) fold.lto_ir_bytes = nb::len(item(given, 10));
  return fold;
}

wf_arguments arguments_from(arena& held, nb::handle given) {
  const auto inputs = held.list<wf_array>(item(given, 0), [&](nb::handle array) {
    const auto shape = held.numbers<int64_t>(item(array, 1));
    return wf_array{
        address_in(item(array, 0)), 0,      shape.data(), held.numbers<int64_t>(item(array, 2)).data(), count_of(shape),
        at<int64_t>(array, 3),      nullptr};
  });
  const auto outputs = held.list<wf_output>(item(given, 1), [](nb::handle output) {
    return wf_output{as_pointer(at<std::uintptr_t>(output, 0)), at<int64_t>(output, 1)};
  });
  const auto axes = held.numbers<int64_t>(item(given, 2));
  const auto constants = held.numbers<uint64_t>(item(given, 3));
  return {inputs.data(),
          count_of(inputs),
          outputs.data(),
          count_of(outputs),
          axes.data(),
          count_of(axes),
          constants.data(),
          count_of(constants),
          address_in(item(given, 4)),
          held.list<const void*>(item(given, 5), address_in).data()};
}

class plan {
 public:
  plan(int algorithm, bool exclusive, nb::handle views, nb::handle folds, nb::handle outputs) {
    arena held;
    const auto inputs = held.list<wf_view>(views, [&](nb::handle view) { return view_from(held, view); });
    const auto parts = held.list<wf_fold>(folds, [&](nb::handle fold) { return fold_from(held, fold); });
    const auto types = held.list<wf_type>(outputs, [&](nb::handle type) { return type_from(held, type); });
    const wf_spec spec{static_cast<wf_algorithm>(algorithm),
                       exclusive,
                       inputs.data(),
                       inputs.size() > 1 ? &inputs[1] : nullptr,
                       inputs.size() > 2 ? &inputs[2] : nullptr,
                       parts.data(),
                       count_of(parts),
                       types.data(),
                       count_of(types),
                       false,
                       {}};
    wf_plan* made = nullptr;
    check(wf_plan_create(&spec, &made));
    plan_.reset(made);
  }

  [[nodiscard]] const wf_plan* get() const { return plan_.get(); }

  [[nodiscard]] nb::list outputs() const {
    int count = 0;
    const wf_type* const first = wf_plan_outputs(plan_.get(), &count);
    nb::list types;
    for (const wf_type& type : std::span(first, count)) types.append(static_cast<int>(type.scalar));
    return types;
  }

  [[nodiscard]] int accumulator(int fold) const {
    const wf_type* const found = wf_plan_accumulator(plan_.get(), fold);
    return found == nullptr ? throw nb::index_error() : found->scalar;
  }

  void run(nb::handle given, int device, std::uintptr_t stream, int threads, bool checks) const {
    const wf_where where = place(device, as_pointer(stream), threads, checks);
    with_arguments(given, [&](const wf_arguments* arguments) { return wf_plan_run(plan_.get(), &where, arguments); });
  }

  [[nodiscard]] const char* compile(nb::handle given, int architecture, bool as_ptx) const {
    const char* ptx = "";
    with_arguments(given, [&](const wf_arguments* arguments) {
      return wf_plan_compile(plan_.get(), architecture, arguments, as_ptx ? &ptx : nullptr);
    });
    return ptx;
  }

 private:
  template <class Use>
  static void with_arguments(nb::handle given, const Use& use) {
    arena held;
    const wf_arguments arguments = arguments_from(held, given);
    check_unlocked([&] { return use(&arguments); });
  }

  std::unique_ptr<wf_plan, void (*)(wf_plan*)> plan_{nullptr, wf_plan_destroy};
};

}  // namespace

const wf_plan* plan_in(nb::handle given) { return nb::cast<const plan&>(given).get(); }

void define_plans(nb::module_& module) {
  nb::class_<plan>(module, "Plan")
      .def(nb::init<int, bool, nb::handle, nb::handle, nb::handle>())
      .def("outputs", &plan::outputs)
      .def("accumulator", &plan::accumulator)
      .def("run", &plan::run)
      .def("compile", &plan::compile);
}

}  // namespace warpfold::python
