#include "rows.hpp"

#include <algorithm>

namespace warpfold::detail::runtime {
namespace {

/// A function of the line's length and the folds' results, after the item's fields if it `takes_item`.
function checked_function(plan& owner, const wf_function& given, bool takes_item) {
  scalars inputs = takes_item ? owner.input.fields : scalars{};
  inputs.push_back(WF_INT64);
  std::ranges::copy(owner.result_fields(), std::back_inserter(inputs));
  function made(owner.call, given, inputs);
  owner.constant_count = greater(owner.constant_count, made.constant_count());
  return made;
}

void check_normalized(const plan& code) {
  const view_tree& input = code.input;
  const size_t most = code.takes_segments() ? 1 : code.algorithm == WF_RMS_NORM ? 2 : 3;
  const bool are_numbers = input.fields.size() == 1
                               ? input.whole_struct() == nullptr
                               : input.kind == WF_ZIP && input.parts.size() == input.fields.size() &&
                                     std::ranges::none_of(input.parts, &view_tree::whole_struct);
  if (!are_numbers || input.fields.size() > most || std::ranges::any_of(input.fields, is_complex))
    throw invalid_type(code.call, "it takes real numbers, not " + to_text(input.fields));
  if (most > 1 && (input.has_mask || input.has_gather))
    throw invalid_type(code.call, "a norm takes no mask, no nulls and no gather; fill or copy the items first");
}

}  // namespace

view_tree checked_term(plan& owner, const wf_function& given) {
  view_tree term;
  term.kind = WF_TRANSFORM;
  term.transform = checked_function(owner, given, true);
  term.fields = term.transform.result_types();
  term.has_mask = owner.input.has_mask;
  return term;
}

void settle_row_functions(plan& owner, const wf_spec& spec) {
  if (owner.normalizes()) return check_normalized(owner);
  if (spec.transform.step_count != 0 || spec.summary.step_count == 0)
    owner.transform = checked_function(owner, spec.transform, true);
  if (spec.summary.step_count != 0) owner.summary = checked_function(owner, spec.summary, false);
}

scalars plan::item_results() const {
  if (normalizes()) return {is_integer(input.fields[0]) ? WF_FLOAT64 : promoted(input.fields[0])};
  return algorithm == WF_REDUCE_THEN_TRANSFORM ? transform.result_types() : result_fields();
}

}  // namespace warpfold::detail::runtime
