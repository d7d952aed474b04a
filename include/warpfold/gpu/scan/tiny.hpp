// The path for inputs whose segments are mostly tiny: one lane scans and writes each tiny segment by itself.
#pragma once

#include <warpfold/fold/segments.hpp>
#include <warpfold/gpu/tuning/scan.hpp>
#include <warpfold/gpu/warp/lane_groups.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// For up to this many items, the tree over each prefix is the same as a left-to-right loop.
inline constexpr int tiny_rows = 3;

/// Whether most segments are tiny, judged from the first 32. The whole warp must call.
template <class SegmentAt>
WARPFOLD_DEVICE bool are_mostly_tiny(int count, const SegmentAt& segment_at) {
  return count >= warp_lanes &&
         simt::count_bits(simt::ballot(segment_at(lane_index()).length <= tiny_rows)) >= scan_tuning::tiny_lanes;
}

/// Scans the tiny ones among `count` segments, and returns whether any others remain. The whole warp must call.
template <class Job, class SegmentAt>
WARPFOLD_DEVICE bool scan_tiny_segments(const Job& job, int count, const SegmentAt& segment_at) {
  constexpr int rounds = step_shape<Job>::rounds;
  bool skipped = false;
  for (int first = 0; first < count; first += rounds * warp_lanes) {
    int64_t begins[rounds];
    item_run<tiny_rows, typename Job::view_type::item, typename Job::fold_type> items[rounds];
    WARPFOLD_UNROLL
    for (int r = 0; r < rounds; ++r) {
      const int number = first + (r * warp_lanes) + lane_index();
      const item_range segment = segment_at(lesser(number, count - 1));
      skipped = skipped || segment.length > tiny_rows;
      begins[r] = segment.begin;
      items[r].load(job.input, segment.begin,
                    number < count && segment.length <= tiny_rows ? static_cast<int>(segment.length) : 0);
    }
    WARPFOLD_UNROLL
    for (int r = 0; r < rounds; ++r) {
      slot<typename Job::state> before{};
      WARPFOLD_UNROLL
      for (int k = 0; k < tiny_rows; ++k) {
        if (k >= items[r].count()) break;
        auto through = items[r].lifted(k, 0, job.fold);
        if (k > 0) through = detail::join(before, through, job.fold);
        job.write(begins[r] + k, 0,
                  Job::exclusive && k == 0 ? job.fold.finish_empty()
                                           : job.fold.finish((Job::exclusive ? before : through).get()));
        before = through;
      }
    }
  }
  return simt::ballot(skipped) != 0;
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
