// A checked wf_function.
#pragma once

#include "types.hpp"

namespace warpfold::detail::runtime {

/// Computes `count` results from arrays of operands. A result may overwrite its own operand, or an earlier one.
using step_loop = void(int count, const void* a, const void* b, const void* c, void* out);

struct opcode_facts {
  const char* name;  // In namespace `step`.
  int operands;
  /// Gives null if the step does not take these types. `operand` is the last operand's type.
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
  /// Gives a step that converts step `from` to the type `to`; or `from` itself, if it has that type already.
  int converted(int from, wf_scalar to);
  /// Adds the results of another function of the same fields.
  void append(const function& other);

  [[nodiscard]] scalars result_types() const;
  [[nodiscard]] step_loop* loop_of(const wf_step& step) const;
  /// How many words of constants the function needs.
  [[nodiscard]] int constant_count() const;
};

/// A function in two parts. `shared` takes the fields that many calls have in common, and does all that depends on
/// those alone. `own` takes the other fields, and then the results of `shared`.
struct hoisted_function {
  function shared, own;

  /// The first `own_fields` differ from call to call. The field after them must be an int64.
  hoisted_function(const function& whole, int own_fields);
};

/// A function that says whether two items are equal; or `with_itself`, whether one equals itself, and so holds no NaN.
function equality(const scalars& fields, bool with_itself);

/// A function that converts each field.
function conversion(const scalars& from, const scalars& to);

}  // namespace warpfold::detail::runtime
