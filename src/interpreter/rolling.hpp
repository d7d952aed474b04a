// Rolling windows on the CPU, for folds whose types are known only at run time.
#pragma once

#include <warpfold/cpu/threads.hpp>

#include "plan/call.hpp"

namespace warpfold::detail::runtime {

void roll_windows(const bound_call& call, const cpu& where);

}  // namespace warpfold::detail::runtime
