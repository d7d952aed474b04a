// Calls of the C library on the CPU or, with --gtest_filter=Gpu/*, on the GPU.
#pragma once

#include <warpfold/warpfold.h>

#include "support/backend.hpp"
#include "support/items.hpp"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

inline void require(wf_status status) {
  if (status != WF_OK) throw std::runtime_error(wf_error_message());
}

using plan_pointer = std::unique_ptr<wf_plan, void (*)(wf_plan*)>;

inline plan_pointer plan_for(const wf_spec& spec) {
  wf_plan* made = nullptr;
  require(wf_plan_create(&spec, &made));
  return {made, wf_plan_destroy};
}

inline wf_view array_of(wf_scalar scalar) { return {.type = {.scalar = scalar}}; }

class InC : public testing::TestWithParam<bool> {
 protected:
  template <class T>
  T* placed(const std::vector<T>& items) {
    const size_t bytes = items.size() * sizeof(T);
    void* memory = nullptr;
    if (!place.gpu) return static_cast<T*>(std::memcpy(kept_.emplace_back(allocate(bytes)).get(), items.data(), bytes));
    require(wf_device_allocate(&place, bytes, &memory));
    kept_.emplace_back(memory, [](void* held) {
      const wf_where first{};
      wf_device_free(&first, held);
    });
    require(wf_device_copy(&place, memory, items.data(), bytes));
    return static_cast<T*>(memory);
  }

  template <class T>
  wf_array input(const std::vector<T>& items) {
    return {.data = placed(items), .length = std::ssize(items)};
  }

  /// Runs a plan that has one output, with just the scratch that it asks for, dirty and misaligned.
  template <class T>
  std::vector<T> results(const wf_spec& spec, const std::vector<wf_array>& inputs, int64_t count,
                         wf_arguments rest = {}) {
    std::vector<T> found(count);
    const wf_output out{placed(found), count};
    rest.inputs = inputs.data();
    rest.input_count = static_cast<int>(inputs.size());
    rest.outputs = &out;
    rest.output_count = 1;
    const plan_pointer plan = plan_for(spec);
    wf_where with_scratch = place;
    if (place.gpu) {
      require(wf_plan_measure(plan.get(), &place, &rest, &with_scratch.scratch_bytes));
      with_scratch.scratch = placed(std::vector<char>(with_scratch.scratch_bytes + 1, 'x')) + 1;
    }
    require(wf_plan_run(plan.get(), &with_scratch, &rest));
    if (place.gpu) require(wf_device_copy(&place, found.data(), out.data, count * sizeof(T)));
    else std::memcpy(static_cast<void*>(found.data()), out.data, count * sizeof(T));
    return found;
  }

  template <class T, class Op>
  void expect_as_in_cpp(wf_scalar scalar, const wf_fold& fold, const Op& op) {
    SCOPED_TRACE(fold.kind);
    const auto items = generated(9001, [wide = noisy<std::conditional_t<std::is_integral_v<T>, T, double>>(9001)](
                                           int64_t i) { return T(wide[i]); });
    using result = wf::result_t<Op, T>;
    const wf_view view = array_of(scalar);
    const wf_spec spec{.input = &view, .folds = &fold};
    EXPECT_EQ(wf_plan_outputs(plan_for(spec).get(), nullptr)->bytes, sizeof(result));
    using stored = std::conditional_t<std::is_same_v<result, bool>, char, result>;
    EXPECT_EQ(results<stored>(spec, {input(items)}, 1)[0], wf::reduce(wf::cpu{}, items, op));
  }

  wf_where place{.gpu = GetParam(), .threads = 3};

 private:
  std::vector<std::shared_ptr<void>> kept_;
};
