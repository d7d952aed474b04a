#include "function.hpp"

#include <algorithm>

namespace warpfold::detail::runtime {

function::function(const char* call, const wf_function& given, const scalars& inputs) {
  const auto refuse = [&](const std::string& reason) {
    throw invalid_type(call, "step " + std::to_string(steps.size()) + " of a function " + reason);
  };
  const auto within = [](int number, size_t count) { return number >= 0 && static_cast<size_t>(number) < count; };

  for (const wf_step& step : checked_list(call, given.steps, given.step_count, most_steps, "steps")) {
    const opcode_facts& facts = facts_about(checked_enum(call, step.opcode, WF_ARGUMENT, WF_COMPLEX, "wf_opcode"));
    checked_scalar(call, step.type);
    const int first = step.operands[0];
    if (step.opcode == WF_ARGUMENT) {
      if (!within(first, inputs.size()) || inputs[first] != step.type)
        refuse("reads field " + std::to_string(first) + " as " + to_text({step.type}) + ", but the inputs are " +
               to_text(inputs));
    } else if (step.opcode == WF_CONSTANT) {
      if (!within(first, 1 << 16) || is_complex(step.type)) refuse("must read a real constant, numbered 0 to 65535");
    } else {
      scalars operands;
      for (const int operand : std::span(step.operands, facts.operands)) {
        if (!within(operand, steps.size()))
          refuse("uses step " + std::to_string(operand) + ", which is not an earlier one");
        operands.push_back(steps[operand].type);
      }
      const bool alike = step.opcode == WF_SELECT ? operands[0] == WF_BOOL && operands[1] == operands[2]
                                                  : operands.front() == operands.back();
      if (!alike || loop_of(step) == nullptr)
        refuse(std::string("is ") + facts.name + ", which cannot make " + to_text({step.type}) + " of " +
               to_text(operands));
    }
    steps.push_back(step);
  }

  for (const int result : checked_list(call, given.results, given.result_count, type::most_fields, "results")) {
    if (!within(result, steps.size()))
      throw invalid_type(call, "a function's result is step " + std::to_string(result) + ", which it does not have");
    results.push_back(result);
  }
  if (results.empty()) throw invalid_type(call, "a function has no result");
}

int function::add(wf_opcode opcode, wf_scalar result, int a, int b, int c) {
  steps.push_back({opcode, result, {a, b, c}});
  return static_cast<int>(steps.size()) - 1;
}

int function::converted(int from, wf_scalar to) { return steps[from].type == to ? from : add(WF_CONVERT, to, from); }

void function::append(const function& other) {
  const auto earlier = static_cast<int>(steps.size());
  for (wf_step step : other.steps) {
    for (int& operand : std::span(step.operands, facts_about(step.opcode).operands)) operand += earlier;
    steps.push_back(step);
  }
  for (const int result : other.results) results.push_back(result + earlier);
}

scalars function::result_types() const {
  scalars types;
  for (const int result : results) types.push_back(steps[result].type);
  return types;
}

step_loop* function::loop_of(const wf_step& step) const {
  const opcode_facts& facts = facts_about(step.opcode);
  return facts.loop_for(step.type, steps[step.operands[facts.operands - 1]].type);
}

int function::constant_count() const {
  int count = 0;
  for (const wf_step& step : steps) {
    if (step.opcode == WF_CONSTANT) count = greater(count, step.operands[0] + 1);
  }
  return count;
}

hoisted_function::hoisted_function(const function& whole, int own_fields) {
  shared.results = {shared.add(WF_ARGUMENT, WF_INT64, 0)};  // So that it has a result.
  constexpr int nowhere = -1;
  std::vector<int> in_shared(whole.steps.size(), nowhere);
  std::vector<int> in_own = in_shared;
  const auto for_own = [&](int number) {
    const wf_step& step = whole.steps[number];
    if (in_own[number] != nowhere) return in_own[number];
    if (step.opcode == WF_CONSTANT) return in_own[number] = own.add(WF_CONSTANT, step.type, step.operands[0]);
    shared.results.push_back(in_shared[number]);
    return in_own[number] = own.add(WF_ARGUMENT, step.type, own_fields + static_cast<int>(shared.results.size()) - 1);
  };

  for (size_t number = 0; number < whole.steps.size(); ++number) {
    wf_step step = whole.steps[number];
    const std::span operands(step.operands, facts_about(step.opcode).operands);
    const bool is_own = step.opcode == WF_ARGUMENT
                            ? step.operands[0] < own_fields
                            : std::ranges::any_of(operands, [&](int each) { return in_shared[each] == nowhere; });
    for (int& operand : operands) operand = is_own ? for_own(operand) : in_shared[operand];
    if (step.opcode == WF_ARGUMENT && !is_own) step.operands[0] -= own_fields;
    (is_own ? in_own : in_shared)[number] =
        (is_own ? own : shared).add(step.opcode, step.type, step.operands[0], step.operands[1], step.operands[2]);
  }
  for (const int result : whole.results) own.results.push_back(for_own(result));
}

function equality(const scalars& fields, bool with_itself) {
  function made;
  int all = -1;
  const auto require = [&](int left, int right) {
    const int holds = made.add(WF_IS_EQUAL, WF_BOOL, left, right);
    all = all < 0 ? holds : made.add(WF_AND, WF_BOOL, all, holds);
  };
  const auto count = static_cast<int>(fields.size());
  for (int number = 0; number < count; ++number) {
    const wf_scalar field = fields[number];
    const int left = made.converted(made.add(WF_ARGUMENT, field, number), promoted(field));
    const int right =
        with_itself ? left : made.converted(made.add(WF_ARGUMENT, field, count + number), promoted(field));
    if (!is_complex(field)) require(left, right);
    else
      for (const wf_opcode part : {WF_REAL_PART, WF_IMAGINARY_PART}) {
        const int first = made.add(part, real_part_of(field), left);
        require(first, made.add(part, real_part_of(field), right));
      }
  }
  made.results = {all};
  return made;
}

function conversion(const scalars& from, const scalars& to) {
  function made;
  for (size_t field = 0; field < from.size(); ++field)
    made.results.push_back(made.converted(made.add(WF_ARGUMENT, from[field], static_cast<int>(field)), to[field]));
  return made;
}

}  // namespace warpfold::detail::runtime
