// Segments on the GPU: the host's side.
#pragma once

#include <warpfold/gpu/platform/limits.hpp>
#include <warpfold/gpu/platform/scratch.hpp>
#include <warpfold/gpu/segments/kernel.hpp>

namespace warpfold::detail {

/// Refuses a job whose counts the kernels could not hold.
template <class Job>
void check_job_size(const char* call, const Job& job, int64_t segments, int64_t longest) {
  const job_facts facts = facts_of(job);
  check_device_items(call, segments, job.lines.count);
  check_device_items(call, longest, job.lines.count);
  const int64_t most_rows =
      (int64_t{facts.lane_group_rounds} * facts.lane_group_run * lane_grouping{job.lines.log_width}.lane_groups())
      << 31;
  if (Job::is_table) check_device_extent(call, longest, most_rows, "rows");
}

/// The scratch that a queue needs, and what lies before it.
template <class Job>
size_t scratch_through(const Job& job, const piece_queue& queue) {
  const size_t end = queue.end_offset(facts_of(job).state_bytes, job.lines.log_width);
  return end == 0 && queue.is_listed() ? 0 : workspace::header_bytes + end;
}

/// `plan_segments`, but with no first kernel where the queue can do without a list: the segments must be evenly
/// spaced, and the scratch's blank room must hold their counters.
template <class Job>
segments_plan plan_even_segments(const Job& job, const even_segments& all) {
  segments_plan plan = plan_segments(job, all);
  piece_queue& queue = plan.queue;
  const int log_rows = queue.log_rows_for(all.length);
  const bool is_cut = queue.capacity > 0;
  // Many column tiles go through the queue even whole, because its blocks read neighbouring ones together.
  const bool is_wide =
      queue.column_tiles >= segment_tuning::ample_warps && all.length >= segment_tuning::least_queued_rows;
  if (!(is_cut || is_wide) || all.begins.inner_axes > 0 || all.outputs.inner_axes > 0) return plan;

  const int64_t pieces = is_cut ? ((all.length - 1) >> log_rows) + 1 : 1;
  const int counters = piece_queue::counters_for(static_cast<int>(pieces));
  if (is_cut && (all.size() * pieces > queue.capacity ||
                 all.size() * queue.column_tiles * counters * sizeof(uint32_t) > workspace::blank_bytes))
    return plan;
  queue.even = {.count = all.size() * pieces,
                .pieces = divisor(pieces),
                .first = {.items = all.at(0, 0), .output = 0, .log_rows = is_cut ? log_rows : 62},
                .begin_step = all.begins.outer_stride,
                .output_step = all.outputs.outer_stride,
                .counters = counters};
  return plan;
}

/// Folds what is queued, and then has no more use for the scratch.
template <class Job>
void launch_queue(const cuda_launcher& call, const Job& job, const piece_queue& queue) {
  const int64_t entries = queue.is_listed() ? queue.capacity : queue.even.count;
  const int64_t wanted = divide_up(entries * queue.column_tiles, segment_tuning::queue_threads / warp_lanes);
  const auto blocks = static_cast<int>(greater<int64_t>(lesser<int64_t>(wanted, segment_tuning::queue_blocks), 1));
  call.launch<queue_kernel<Job>>(blocks, segment_tuning::queue_threads, job, queue);
}

template <class Job, class Segments>
void launch_segments(const cuda_launcher& call, const Job& job, const Segments& segments, segments_plan plan,
                     const workspace& scratch) {
  plan.queue.scratch = scratch;
  if (plan.queue.is_listed()) {
    call.launch<segments_kernel<Job, Segments>>(plan.blocks, segment_tuning::threads, job, segments, plan.batch,
                                                plan.queue);
  }
  if (scratch.memory != nullptr) launch_queue(call, job, plan.queue);
}

/// `context` is a `launch_context` or a `measuring_context`. There must be a segment.
template <class Context, class Job, class Segments>
void gpu_segments(const Context& context, const Job& job, const Segments& segments) {
  if constexpr (same<Segments, even_segments>) check_device_items(context.name(), segments.length, segments.size());
  check_job_size(context.name(), job, segments.size(), job.input.size());
  segments_plan plan{};
  if constexpr (same<Segments, even_segments>) plan = plan_even_segments(job, segments);
  else plan = plan_segments(job, segments);
  context.run(scratch_through(job, plan.queue),
              [&](const auto& call, const workspace& scratch) { launch_segments(call, job, segments, plan, scratch); });
}

}  // namespace warpfold::detail
