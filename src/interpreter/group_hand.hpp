// Folds by an unsorted index through the templates' `group_blocks`.
#pragma once

#include <warpfold/cpu/threads.hpp>

#include "columns.hpp"
#include "plan/call.hpp"

namespace warpfold::detail::runtime {

/// `groups` is a batch of the call's index, `items`, as int64. An absent index is in no group, and a uint64 that has
/// wrapped must not pass for a negative one.
void settle_groups(const bound_call& call, const item_batch& items, int64_t first, std::span<int64_t> groups);

/// Runs a call by groups, or returns false if its positions must be sorted instead.
bool deal_to_groups(const bound_call& call, const cpu& where);

}  // namespace warpfold::detail::runtime
