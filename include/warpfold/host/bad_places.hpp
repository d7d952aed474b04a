// The errors for bad offsets and indices, which the CPU always raises, and the GPU raises only when asked to check.
#pragma once

#include <warpfold/host/errors.hpp>

namespace warpfold::detail {

template <class Index>
[[noreturn]] void throw_bad_index(const char* call, long place, Index index, long values) {
  throw invalid_argument(call, "index " + std::to_string(index) + " at position " + std::to_string(place) +
                                   " is outside the " + std::to_string(values) + " values");
}

template <class Index>
[[noreturn]] void throw_bad_group(const char* call, long place, Index index, long groups) {
  throw invalid_argument(call, "index " + std::to_string(index) + " at position " + std::to_string(place) +
                                   " is past the last of the " + std::to_string(groups) + " groups");
}

template <class Begin, class End>
[[noreturn]] void throw_bad_segment(const char* call, long segment, Begin begin, End end, long items) {
  throw invalid_argument(call, "segment " + std::to_string(segment) + " runs from " + std::to_string(begin) + " to " +
                                   std::to_string(end) + "; it needs 0 <= begin <= end <= " + std::to_string(items));
}

template <class Count>
int64_t checked_groups(const char* call, Count count) {
  if (static_cast<uint64_t>(count) <= uint64_t{1} << 46) return static_cast<int64_t>(count);
  throw invalid_argument(call, "the number of groups is " + std::to_string(count) + "; it must lie between 0 and 2^46");
}

inline void check_index_length(const char* call, bool is_plan, long index, long values) {
  if (index == values) return;
  throw invalid_argument(call, (is_plan ? "the plan is for " : "the index holds ") + std::to_string(index) +
                                   " items, but the values hold " + std::to_string(values));
}

template <class Count>
void check_late_count(const char* call, Count count, int64_t most) {
  if (static_cast<uint64_t>(count) <= static_cast<uint64_t>(most)) return;
  throw invalid_argument(
      call, "the count is " + std::to_string(count) + "; it must lie between 0 and " + std::to_string(most));
}

}  // namespace warpfold::detail
