// Finds segments that share items, to which a scan could not give one result.
#pragma once

#include <cstdlib>

#include <warpfold/cpu/segments/tasks.hpp>

namespace warpfold::detail {

/// Throws for the first bad segment, or else if two overlap.
template <class Segments>
void check_disjoint(const char* call, const Segments& segments, int64_t items) {
  bool in_order = true;
  int64_t reached = 0;
  for (int64_t number = 0; number < segments.count(); ++number) {
    if (number % (1 << 14) == 0) check_interruption();
    check_segment(call, segments, number, items);
    const item_range segment = segments.at(number, items);
    if (segment.length == 0) continue;
    in_order = in_order && segment.begin >= reached;
    reached = segment.begin + segment.length;
  }
  if (in_order) return;

  struct numbered {
    item_range rows;
    int64_t number;
  };
  std::vector<numbered> sorted;
  for (int64_t number = 0; number < segments.count(); ++number) {
    if (const item_range segment = segments.at(number, items); segment.length > 0) sorted.push_back({segment, number});
  }
  // qsort, because <algorithm> would slow every compile.
  std::qsort(sorted.data(), sorted.size(), sizeof(numbered), [](const void* a, const void* b) {
    const int64_t gap = static_cast<const numbered*>(a)->rows.begin - static_cast<const numbered*>(b)->rows.begin;
    return int{gap > 0} - int{gap < 0};
  });
  for (size_t i = 1; i < sorted.size(); ++i) {
    const auto& [rows, number] = sorted[i - 1];
    if (sorted[i].rows.begin >= rows.begin + rows.length) continue;
    throw invalid_argument(call, "segments " + std::to_string(number) + " and " + std::to_string(sorted[i].number) +
                                     " both hold item " + std::to_string(sorted[i].rows.begin) +
                                     "; a scan needs segments that do not overlap");
  }
}

}  // namespace warpfold::detail
