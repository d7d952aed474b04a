// The kernels that visit every segment of a scan, or every run of keys. The kernel in tiles_kernel.hpp runs next.
#pragma once

#include <warpfold/gpu/keys/runs.hpp>
#include <warpfold/gpu/platform/device_code.hpp>
#include <warpfold/gpu/scan/batch.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

template <class Job, int Warps>
struct block_steps {
  step_storage<Job> of_warp[Warps];
};

/// Each warp takes `batch` units, which are numbered column tile by column tile and then segment by segment.
template <class Job, class Segments>
WARPFOLD_KERNEL(scan_tuning::batch_threads, step_shape<Job>::resident_threads)
scan_segments_kernel(Job job, Segments segments, int batch, tile_queue queue, queue_rule rule) {
  constexpr int warps = scan_tuning::batch_threads / warp_lanes;
  require_device_code(job.line(0), job.fold, job.out + 0);
  if constexpr (instance_of<Segments, listed_segments>) {
    if (never()) name_view_code(segments.bounds);
  }
  simt::await_previous_kernel();

  const int warp = warp_index();
  const int64_t first = ((int64_t{simt::block_index()} * warps) + warp) * batch;
  const int64_t items = job.input.count();
  const auto count = static_cast<int>(
      greater<int64_t>(lesser<int64_t>((segments.count() * job.lines.column_tiles()) - first, batch), 0));
  batch_scanner<Job>(job, queue, rule, simt::shared<block_steps<Job, warps>>().of_warp[warp])
      .scan(count, [&](int unit) {
        return scan_unit{segments.at(job.lines.segment_of(first + unit), items),
                         job.lines.column_tile_of(first + unit)};
      });
}

/// Each warp scans the runs that end in its share of the keys.
template <class Job, class Keyed>
WARPFOLD_KERNEL(segment_tuning::key_threads, step_shape<Job>::key_resident_threads)
scan_keys_kernel(Job job, Keyed input, key_shares shares, tile_queue queue, queue_rule rule) {
  require_device_code(job.line(0), job.fold, job.out + 0);
  if (never()) name_key_code(input);
  simt::await_previous_kernel();

  find_share_runs(
      job, input, shares, queue.scratch, [](int64_t /*runs*/) {},
      [&](const share_runs& runs, int count, column_tile_range column_tiles) {
        const auto each = static_cast<uint32_t>(Job::is_table ? column_tiles.end - column_tiles.first : 1);
        auto& storage = simt::shared<block_steps<Job, key_shares::warps>>().of_warp[warp_index()];
        batch_scanner<Job>(job, queue, rule, storage).scan(count * static_cast<int>(each), [&](uint32_t unit) {
          return scan_unit{runs.at(unit / each, 0), column_tiles.first + (unit % each)};
        });
      });
}

template <class Job, class Segments, class... Rest>
struct entry_point<kernels::scan_segments, Job, Segments, Rest...> {
  using type = compiled<scan_segments_kernel<Job, Segments>>;
};

template <class Job, class Keyed, class... Rest>
struct entry_point<kernels::scan_keys, Job, Keyed, Rest...> {
  using type = compiled<scan_keys_kernel<Job, Keyed>>;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
