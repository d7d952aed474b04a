// Hashes that tell functions of steps apart in a stored partial. They are part of its format, and so never change.
#pragma once

#include "plan/plan.hpp"

namespace warpfold::detail::runtime {

/// Hashes the operator's results for some fixed operands. Unlike its steps, those do not depend on how it is written.
uint32_t version_1_fingerprint(const fold_part& part, const uint64_t* constants);

/// As `version_1_fingerprint`, but also covers ties, special values and the constants that the operator compares with,
/// which fixed operands would miss.
uint32_t fingerprint(const fold_part& part, const uint64_t* constants);

}  // namespace warpfold::detail::runtime
