#include "interpreter.hpp"

#include <algorithm>

namespace warpfold::detail::runtime {

void interpreter::prepare() {
  int64_t bytes = 0;
  for (const wf_step& step : code_.steps) bytes += strip * bytes_of(step.type);
  registers_ = buffer<>(bytes);
  char* next = registers_.get();
  for (const wf_step& step : code_.steps) {
    const int size = bytes_of(step.type);
    instructions_.push_back(
        {step.opcode > WF_CONSTANT ? code_.loop_of(step) : nullptr, size, next, next, step.opcode == WF_CONSTANT});
    if (step.opcode == WF_CONSTANT) {
      uint64_t word = constants_[step.operands[0]];
      copy_column(strip, size, {reinterpret_cast<char*>(&word), 0}, {next, size});
    }
    next += strip * size;
  }
}

void interpreter::run_strip(int first, int count, const column_list& inputs, const column_list& outputs) {
  const size_t last = code_.steps.size() - 1;
  for (size_t number = 0; number <= last; ++number) {
    const wf_step& step = code_.steps[number];
    instruction& mine = instructions_[number];
    if (step.opcode == WF_ARGUMENT) {
      const column given = inputs[step.operands[0]].from(first);
      mine.is_uniform = given.stride == 0;
      mine.value = given.stride == mine.bytes ? given.data : mine.own;
      if (given.stride != mine.bytes) copy_column(count, mine.bytes, given, {mine.own, mine.bytes});
    } else if (mine.loop != nullptr) {
      const auto operand = [&](int k) {
        return k < facts_about(step.opcode).operands ? instructions_[step.operands[k]].value : nullptr;
      };
      mine.is_uniform = std::all_of(step.operands, step.operands + facts_about(step.opcode).operands,
                                    [&](int earlier) { return instructions_[earlier].is_uniform; });
      if (mine.is_uniform) {
        mine.loop(1, operand(0), operand(1), operand(2), mine.own);
        copy_column(count - 1, mine.bytes, {mine.own, 0}, {mine.own + mine.bytes, mine.bytes});
        continue;
      }
      const bool is_result = number == last && outputs.size() == 1 && code_.results[0] == static_cast<int>(last) &&
                             outputs[0].stride == mine.bytes && outputs[0].data != nullptr;
      mine.loop(count, operand(0), operand(1), operand(2), is_result ? outputs[0].from(first).data : mine.own);
      if (is_result) return;
    }
  }
  for (size_t field = 0; field < outputs.size(); ++field) {
    const instruction& result = instructions_[code_.results[field]];
    if (outputs[field].data != nullptr)
      copy_column(count, result.bytes, {const_cast<char*>(result.value), result.bytes}, outputs[field].from(first));
  }
}

void interpreter::run(int count, const column_list& inputs, const column_list& outputs) {
  if (instructions_.empty()) prepare();
  for (int first = 0; first < count; first += strip) run_strip(first, lesser(strip, count - first), inputs, outputs);
}

const column_list& interpreter::results(int count, int capacity, const column_list& inputs) {
  const std::vector<wf_step>& steps = code_.steps;
  if (inputs.size() == 1 && steps.size() == 1 && code_.results.size() == 1 && steps[0].opcode == WF_ARGUMENT &&
      inputs[0].stride == bytes_of(steps[0].type))
    return inputs;  // NOLINT(bugprone-return-const-ref-from-parameter)
  if (storage_.empty()) {
    for (const wf_scalar field : code_.result_types()) storage_.emplace_back(capacity * bytes_of(field));
    results_.resize(storage_.size());
    wanted_.resize(storage_.size());
  }
  bool computes = false;
  for (size_t field = 0; field < storage_.size(); ++field) {
    const wf_step& step = code_.steps[code_.results[field]];
    const int bytes = bytes_of(step.type);
    const bool is_at_hand = step.opcode == WF_ARGUMENT && inputs[step.operands[0]].stride == bytes;
    wanted_[field] = {is_at_hand ? nullptr : storage_[field].get(), bytes};
    results_[field] = is_at_hand ? inputs[step.operands[0]] : wanted_[field];
    computes |= !is_at_hand;
  }
  if (computes) run(count, inputs, wanted_);
  return results_;
}

}  // namespace warpfold::detail::runtime
