// The kernel that visits every segment. It leaves long segments to the kernel in queue_kernel.hpp, which runs next.
#pragma once

#include <warpfold/gpu/platform/device_code.hpp>
#include <warpfold/gpu/segments/batch.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

template <int Warps>
struct block_batches {
  batch_storage of_warp[Warps];
};

template <class Job, class Segments>
WARPFOLD_KERNEL(segment_tuning::threads, lane_group_shape_t<Job>::resident_threads)
segments_kernel(Job job, Segments segments, int batch, piece_queue queue) {
  constexpr int warps = segment_tuning::threads / warp_lanes;
  require_device_code(job);
  if constexpr (instance_of<Segments, listed_segments>) {
    if (never()) name_view_code(segments.bounds);
  }
  simt::await_previous_kernel();

  const int warp = warp_index();
  batch_storage& storage = simt::shared<block_batches<warps>>().of_warp[warp];
  static_assert(segment_tuning::threads == exact_line_threads);
  static_assert(warps <= 2, "32 bits number the warps, which spares a register");
  const int64_t number = (static_cast<uint32_t>(simt::block_index()) * warps) + warp;
  int64_t segment = number * batch;
  int64_t column_tile = 0;
  if (job.lines.column_tiles() > 1) {
    segment = job.lines.segment_of(number) * batch;
    column_tile = job.lines.column_tile_of(number);
  }
  const int64_t left = segments.count() - segment;
  if (left <= 0) return;
  batch_folder<Job, Segments, sums_floats_exactly<typename Job::fold_type>>(job, segments, queue, storage, segment,
                                                                            column_tile)
      .fold(static_cast<int>(lesser<int64_t>(left, batch)));
}

template <class Job, class Segments, class... Rest>
struct entry_point<kernels::segments, Job, Segments, Rest...> {
  using type = compiled<segments_kernel<Job, Segments>>;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
