// The calls that go by lines, on the CPU.
#pragma once

#include <warpfold/cpu/rows/tasks.hpp>

#include "plan/call.hpp"

namespace warpfold::detail::runtime {

/// A call with no segments has one, which is the whole line.
using segment_bounds = listed_segments<zip_view<span_view<const int64_t>, span_view<const int64_t>>>;

void transform_lines(const bound_call& call, const cpu& where, const segment_bounds& segments);
void scan_lines_from_end(const bound_call& call, const cpu& where, const segment_bounds& segments);
void normalize_lines(const bound_call& call, const cpu& where, const segment_bounds& segments);

}  // namespace warpfold::detail::runtime
