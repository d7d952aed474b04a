// Plans and launches the reduce of segments. Axes, keys and groups come here too.
#pragma once

#include <warpfold/gpu/bundles/plan.hpp>
#include <warpfold/gpu/platform/limits.hpp>
#include <warpfold/gpu/segments/arguments.hpp>

namespace warpfold::detail {

/// The rows of a long segment that a warp takes in one step, or would take if the items were floats.
template <class Job>
int64_t tile_rows(const Job& job) {
  if constexpr (Job::is_table) return 1024 >> job.lines.log_width;
  else return greater(facts_of(job).line_tile_items, 1024);
}

template <class Job>
piece_queue plan_queue(const Job& job, int64_t segments, int64_t rows) {
  return piece_queue::plan(segments, rows, job.lines.column_tiles(), job.lines.log_width, tile_rows(job));
}

struct segments_plan {
  int batch;  // Units for each warp.
  int64_t blocks;
  piece_queue queue;
};

/// Requires `segments.size() > 0`.
template <class Job, class Segments>
segments_plan plan_segments(const Job& job, const Segments& segments) {
  const bool guessed = job.input.size() == unknown_length;
  const int64_t rows = guessed ? segment_tuning::guessed_rows : job.input.size();
  piece_queue queue = plan_queue(job, segments.size(), rows);
  // If there are more rows than guessed, the first long segments must not take all the room.
  if (guessed)
    queue.most_pieces = static_cast<int>(lesser<int64_t>(
        greater<int64_t>(queue.capacity / segments.size(), segment_tuning::ample_warps / 2), queue.most_pieces));

  // A few tiles for each warp if lengths are typical, but not so many that part of the GPU would idle.
  const int64_t units = segments.size() * job.lines.column_tiles();
  constexpr int tiles = Job::is_table ? segment_tuning::batch_tiles_of_table : segment_tuning::batch_tiles;
  const int64_t typical = greater<int64_t>(rows / segments.size(), 1);
  const int64_t by_length = guessed ? units / segment_tuning::guessed_warps : tiles * tile_rows(job) / typical;
  const bool prefetches = !Job::is_table && !guessed && typical > facts_of(job).lane_group_run;
  const int most = lesser(largest_batch(job), prefetches ? segment_tuning::most_prefetched_units : any_size);
  const int64_t batch =
      lesser<int64_t>(floor_power_of_two(lesser(by_length, units / segment_tuning::ample_warps)), most);
  const int64_t batches = divide_up(segments.size(), batch) * job.lines.column_tiles();
  const int64_t blocks = divide_up(batches, segment_tuning::threads / warp_lanes);
  return {static_cast<int>(batch), blocks, queue};
}

/// Refuses a job whose counts the kernels could not hold.
template <class Job>
void check_job_size(const char* call, const Job& job, int64_t segments, int64_t longest) {
  const job_facts facts = facts_of(job);
  check_device_items(call, segments, job.lines.count);
  check_device_items(call, longest, job.lines.count);
  const int64_t most_rows =
      (int64_t{facts.lane_group_rounds} * facts.lane_group_run * (warp_lanes >> job.lines.log_width)) << 31;
  if (Job::is_table) check_device_extent(call, longest, most_rows, "rows");
}

/// The bytes of scratch up to the end of the queue's arrays, including all that lies before them.
template <class Job>
size_t scratch_through(const Job& job, const piece_queue& queue) {
  const size_t end = queue.end_offset(facts_of(job).state_bytes, job.lines.log_width);
  return end == 0 ? 0 : workspace::header_bytes + end;
}

/// Launches the kernel that folds the queued pieces and then releases the scratch.
template <class Launcher, class Job>
void launch_queue(const Launcher& launcher, const Job& job, const piece_queue& queue) {
  const int threads = facts_of(job).queue_threads;
  const int64_t warps = lesser<int64_t>(queue.capacity * queue.column_tiles, segment_tuning::queue_warps);
  launcher.launch(kernels::queue{}, {greater<int64_t>(divide_up(warps, threads / warp_lanes), 1), threads}, job, queue);
}

template <class Launcher, class Job, class Segments>
void launch_segments(const Launcher& launcher, const Job& job, const Segments& segments, segments_plan plan,
                     const workspace& scratch) {
  plan.queue.scratch = scratch;
  launcher.launch(kernels::segments{}, {plan.blocks, segment_tuning::threads}, job, segments, plan.batch, plan.queue);
  if (scratch.memory != nullptr) launch_queue(launcher, job, plan.queue);
}

/// Requires `segments.size() > 0`.
template <class Context, class Job, class Segments>
void gpu_segments(const Context& context, const Job& job, const Segments& segments) {
  check_job_size(context.name(), job, segments.size(), job.input.size());
  with_bundles(context, job, [&](const auto& chosen) {
    const segments_plan plan = plan_segments(chosen, segments);
    context.run(scratch_through(chosen, plan.queue), [&](const auto& launcher, const workspace& scratch) {
      launch_segments(launcher, chosen, segments, plan, scratch);
    });
  });
}

}  // namespace warpfold::detail
