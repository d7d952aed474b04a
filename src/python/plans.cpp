// Plans, from nested tuples; and their runs.
#include <memory>

#include "arguments.hpp"

namespace warpfold::python {
namespace {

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
  fold.finds_overflow = at<bool>(given, 6);
  fold.ddof = at<int64_t>(given, 7);
  fold.function = function_from(held, item(given, 8));
  fold.name = address_in(item(given, 9));
  fold.source = address_in(item(given, 10));
  fold.lto_ir = address_in(item(given, 11));
  if (fold.lto_ir != nullptr) fold.lto_ir_bytes = nb::len(item(given, 11));
  return fold;
}

class plan {
 public:
  /// `functions` are the transform, the terms and the summary.
  plan(int algorithm, bool exclusive, bool reverse, nb::handle views, nb::handle folds, nb::handle outputs,
       nb::handle functions) {
    arena held;
    const auto inputs = held.list<wf_view>(views, [&](nb::handle view) { return view_from(held, view); });
    const auto parts = held.list<wf_fold>(folds, [&](nb::handle fold) { return fold_from(held, fold); });
    const auto types = held.list<wf_type>(outputs, [&](nb::handle type) { return type_from(held, type); });
    const auto terms =
        held.list<wf_function>(item(functions, 1), [&](nb::handle term) { return function_from(held, term); });
    const wf_spec spec{static_cast<wf_algorithm>(algorithm),
                       exclusive,
                       inputs.data(),
                       inputs.size() > 1 ? &inputs[1] : nullptr,
                       inputs.size() > 2 ? &inputs[2] : nullptr,
                       parts.empty() ? nullptr : parts.data(),
                       count_of(parts),
                       types.data(),
                       count_of(types),
                       false,
                       {},
                       reverse,
                       function_from(held, item(functions, 0)),
                       terms.empty() ? nullptr : terms.data(),
                       function_from(held, item(functions, 2))};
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

  void run(nb::handle given, int device, std::uintptr_t stream, int threads, bool checks, std::uintptr_t scratch,
           size_t scratch_bytes) const {
    wf_where where = place(device, as_pointer(stream), threads, checks);
    where.scratch = as_pointer(scratch);
    where.scratch_bytes = scratch_bytes;
    ++plans_run;
    with_arguments(given, [&](const wf_arguments* arguments) { return wf_plan_run(plan_.get(), &where, arguments); });
  }

  [[nodiscard]] size_t measure(nb::handle given, int device, std::uintptr_t stream) const {
    const wf_where where = place(device, as_pointer(stream), 0, false);
    size_t bytes = 0;
    with_arguments(
        given, [&](const wf_arguments* arguments) { return wf_plan_measure(plan_.get(), &where, arguments, &bytes); });
    return bytes;
  }

  [[nodiscard]] const char* compile(nb::handle given, int architecture, bool as_ptx) const {
    const char* ptx = "";
    with_arguments(given, [&](const wf_arguments* arguments) {
      return wf_plan_compile(plan_.get(), architecture, arguments, as_ptx ? &ptx : nullptr);
    });
    return ptx;
  }

 private:
  std::unique_ptr<wf_plan, void (*)(wf_plan*)> plan_{nullptr, wf_plan_destroy};
};

}  // namespace

const wf_plan* plan_in(nb::handle given) { return nb::cast<const plan&>(given).get(); }

void define_plans(nb::module_& module) {
  module.def("plans_run", [] { return plans_run; });
  module.def("reducers", [] {
    nb::list rows;
    for (wf_fold_facts facts{}; wf_fold_describe(static_cast<int>(rows.size()), &facts);)
      rows.append(nb::make_tuple(facts.name, facts.arity, facts.result_fields, facts.flags));
    return rows;
  });
  nb::class_<plan>(module, "Plan")
      .def(nb::init<int, bool, bool, nb::handle, nb::handle, nb::handle, nb::handle>())
      .def("outputs", &plan::outputs)
      .def("accumulator", &plan::accumulator)
      .def("run", &plan::run, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg("scratch") = 0,
           nb::arg("scratch_bytes") = 0)
      .def("measure", &plan::measure)
      .def("compile", &plan::compile);
}

}  // namespace warpfold::python
