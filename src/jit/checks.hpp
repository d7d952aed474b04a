// Finds bad indices and offsets in device memory, before a call writes anything.
#pragma once

#include "launcher.hpp"

namespace warpfold::detail::runtime {

/// Waits, and throws for the first bad index or segment, or for a scan's segments that overlap. It calls `work` once
/// the checks have passed; or, if the caller discards the outputs of a failed call, while they are under way.
void check_places(const bound_call& call, jit_launcher& launcher, const wf_where& where,
                  const std::function<void()>& work);

}  // namespace warpfold::detail::runtime
