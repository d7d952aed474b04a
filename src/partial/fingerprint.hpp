// Hashes that tell functions of steps apart in a stored partial. They are part of its format, and so never change.
#pragma once

#include "plan/plan.hpp"

namespace warpfold::detail::runtime {

/// Of what the operator gives for some fixed operands. Unlike its steps, that is the same however it is written.
uint32_t version_1_fingerprint(const fold_part& part, const uint64_t* constants);

/// The same, and also of ties, special values and the constants that it compares with, which fixed operands would miss.
uint32_t fingerprint(const fold_part& part, const uint64_t* constants);

}  // namespace warpfold::detail::runtime
