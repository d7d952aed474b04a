// A checked wf_function.
#pragma once

#include "types.hpp"

namespace warpfold::detail::runtime {

/// Computes `count` results from arrays of operands. A result may take the place of its own operand, or of an earlier
/// one.
using step_loop = void(int count, const void* a, const void* b, const void* c, void* out);

struct opcode_facts {
  const char* name;  // In namespace `step`.
  int operands;
  /// Null if the step is not for these types. `operand` is the last operand's.
  step_loop* (*loop_for)(wf_scalar result, wf_scalar operand);
};

const opcode_facts& facts_about(wf_opcode opcode);

struct function {
  static constexpr int most_steps = 4096;
  std::vector<wf_step> steps;
  std::vector<int> results;

  function() = default;
  function(const char* call, const wf_function& given, const scalars& inputs);

  /// Gives the new step's number.
  int add(wf_opcode opcode, wf_scalar result, int a = 0, int b = 0, int c = 0);
  /// Step `from` as a `to`, with no new step if it is one.
  int converted(int from, wf_scalar to);

  [[nodiscard]] scalars result_types() const;
  [[nodiscard]] step_loop* loop_of(const wf_step& step) const;
  /// How many words of constants it needs.
  [[nodiscard]] int constant_count() const;
};

/// Whether two items are equal; or whether one equals itself, and so holds no NaN.
function equality(const scalars& fields, bool with_itself);

/// Converts each field.
function conversion(const scalars& from, const scalars& to);

}  // namespace warpfold::detail::runtime
