// The checks of a wf_spec for WF_REDUCE_THEN_TRANSFORM, softmax and the norms.
#pragma once

#include "plan.hpp"

namespace warpfold::detail::runtime {

/// The term of the fold that comes after those that `owner` has.
view_tree checked_term(plan& owner, const wf_function& given);

/// Sets the functions of `owner`, which has its input and all its folds.
void settle_row_functions(plan& owner, const wf_spec& spec);

}  // namespace warpfold::detail::runtime
