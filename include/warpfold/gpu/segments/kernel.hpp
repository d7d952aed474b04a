// Segments on the GPU: the plan, and the kernel that meets every segment. queue_kernel.hpp has the one that follows it.
#pragma once

#include <warpfold/gpu/platform/device_code.hpp>
#include <warpfold/gpu/segments/batch.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// What a warp takes of a long segment in one step, or would if its items were floats.
template <class Job>
WARPFOLD_HOST_DEVICE int64_t tile_rows(const Job& job) {
  if constexpr (Job::is_table) return 1024 >> job.lines.log_width;
  else return greater(facts_of(job).line_tile_items, 1024);
}

template <class Job>
WARPFOLD_HOST_DEVICE piece_queue plan_queue(const Job& job, int64_t segments, int64_t rows, int64_t longest) {
  return piece_queue::plan(segments, rows, longest, job.lines.column_tiles(), job.lines.log_width, tile_rows(job));
}

struct segments_plan {
  int batch;  // Units for each warp.
  int64_t blocks;
  piece_queue queue;
};

/// There must be a segment.
template <class Job, class Segments>
WARPFOLD_HOST_DEVICE segments_plan plan_segments(const Job& job, const Segments& segments) {
  int64_t rows = job.input.size();
  int64_t longest = rows;
  if constexpr (same<Segments, even_segments>) {
    longest = segments.length;
    rows = segments.size() * longest;
  }
  const bool guessed = rows == unknown_length;
  if (guessed) rows = longest = segment_tuning::guessed_rows;
  piece_queue queue = plan_queue(job, segments.size(), rows, longest);
  // If there are more rows than that, the first long segments must not take all the room.
  if (guessed)
    queue.most_pieces = static_cast<int>(lesser<int64_t>(
        greater<int64_t>(queue.capacity / segments.size(), segment_tuning::ample_warps / 2), queue.most_pieces));
  if (same<Segments, even_segments> && longest <= queue.most_unqueued) queue.capacity = 0;

  // A few tiles for each warp if lengths are typical, but not so many that part of the GPU would idle.
  const int64_t units = segments.size() * job.lines.column_tiles();
  constexpr int tiles = Job::is_table ? segment_tuning::batch_tiles_of_table : segment_tuning::batch_tiles;
  const int64_t typical = greater<int64_t>(rows / segments.size(), 1);
  const int64_t by_length = guessed ? units / segment_tuning::guessed_warps : tiles * tile_rows(job) / typical;
  const bool prefetches =
      !Job::is_table && !same<Segments, even_segments> && !guessed && typical > facts_of(job).lane_group_run;
  const int most = lesser(largest_batch(job), prefetches ? segment_tuning::most_prefetched_units : any_size);
  const int64_t batch =
      lesser<int64_t>(floor_power_of_two(lesser(by_length, units / segment_tuning::ample_warps)), most);
  const int64_t batches = batches_column_tiles<Job, Segments>
                              ? divide_up(units, batch)
                              : divide_up(segments.size(), batch) * job.lines.column_tiles();
  const int64_t blocks = divide_up(batches, segment_tuning::threads / warp_lanes);
  return {static_cast<int>(batch), blocks, queue};
}

template <int Warps>
struct block_batches {
  batch_storage of_warp[Warps];
};

template <class Job, class Segments>
WARPFOLD_KERNEL(segment_tuning::threads, lane_group_shape_t<Job>::resident_threads)
segments_kernel(Job job, Segments segments, int batch, piece_queue queue) {
  constexpr int warps = segment_tuning::threads / warp_lanes;
  if constexpr (!instance_of<typename Job::fold_type, over_states>)
    require_device_code(job.line(0), job.fold, job.out + 0);
  if constexpr (instance_of<Segments, listed_segments>) {
    if (never()) name_view_code(segments.bounds);
  }
  simt::await_previous_kernel();

  const int warp = warp_index();
  batch_storage& storage = simt::shared<block_batches<warps>>().of_warp[warp];
  static_assert(warps <= 2, "32 bits number the warps, which spares a register");
  const int64_t number = (static_cast<uint32_t>(simt::block_index()) * warps) + warp;
  constexpr bool of_column_tiles = batches_column_tiles<Job, Segments>;
  int64_t segment = of_column_tiles ? 0 : number * batch;
  int64_t column_tile = of_column_tiles ? number * batch : 0;
  if (!of_column_tiles && job.lines.column_tiles() > 1) {
    segment = job.lines.segment_of(number) * batch;
    column_tile = job.lines.column_tile_of(number);
  }
  const int64_t left = of_column_tiles ? job.lines.column_tiles() - column_tile : segments.count() - segment;
  if (left <= 0) return;
  batch_folder<Job, Segments>(job, segments, queue, storage, segment, column_tile)
      .fold(static_cast<int>(lesser<int64_t>(left, batch)));
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
