// Finds bad indices and offsets in device memory, before a call writes anything.
#pragma once

#include "launcher.hpp"

namespace warpfold::detail::runtime {

/// Waits, and throws for the first bad index or segment, or for a scan's segments that overlap.
void check_places(const bound_call& call, jit_launcher& launcher, const wf_where& where);

}  // namespace warpfold::detail::runtime
