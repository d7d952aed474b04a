// Matrix products on the CPU, for types that are known only at run time.
#pragma once

#include <warpfold/cpu/threads.hpp>

#include "plan/call.hpp"

namespace warpfold::detail::runtime {

void multiply_matrices(const bound_call& call, const cpu& where);

}  // namespace warpfold::detail::runtime
