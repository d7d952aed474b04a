// Segments on the GPU: the host's side.
#pragma once

#include <warpfold/gpu/limits.hpp>
#include <warpfold/gpu/scratch.hpp>
#include <warpfold/gpu/segments_kernel.hpp>

namespace warpfold::detail {

/// Refuses a job whose counts the kernels could not hold.
template <class Job>
void check_job_size(const char* call, const Job& job, int64_t segments, int64_t longest) {
  const job_facts facts = facts_of(job);
  check_device_items(call, segments, job.lines.count);
  check_device_items(call, longest, job.lines.count);
  const int64_t most_rows = (int64_t{facts.seat_rounds} * facts.seat_run * seating{job.lines.log_width}.seats()) << 31;
  if (Job::is_table) check_device_extent(call, longest, most_rows, "rows");
}

/// The scratch that a queue needs, and what lies before it.
template <class Job>
size_t scratch_through(const Job& job, const piece_queue& queue) {
  const size_t end = queue.end_offset(facts_of(job).state_bytes, job.lines.log_width);
  return end == 0 ? 0 : workspace::header_bytes + end;
}

/// Folds what an earlier kernel queued, and then has no more use for the scratch.
template <class Job>
void launch_queue(const gpu_call& call, const Job& job, const piece_queue& queue) {
  const int64_t wanted = divide_up(queue.capacity * queue.bands, segment_tuning::queue_threads / warp_lanes);
  const auto blocks = static_cast<int>(greater<int64_t>(lesser<int64_t>(wanted, segment_tuning::queue_blocks), 1));
  call.launch<queue_kernel<Job>>(blocks, segment_tuning::queue_threads, job, queue);
}

template <class Job, class Segments>
void launch_segments(const gpu_call& call, const Job& job, const Segments& segments, segments_plan plan,
                     const workspace& scratch) {
  plan.queue.scratch = scratch;
  call.launch<segments_kernel<Job, Segments>>(plan.blocks, segment_tuning::threads, job, segments, plan.batch,
                                              plan.queue);
  if (scratch.memory != nullptr) launch_queue(call, job, plan.queue);
}

/// `site` is a `gpu_site` or a `measuring_site`. There must be a segment.
template <class Site, class Job, class Segments>
void gpu_segments(const Site& site, const Job& job, const Segments& segments) {
  if constexpr (same<Segments, even_segments>) check_device_items(site.name(), segments.length, segments.size());
  check_job_size(site.name(), job, segments.size(), job.input.size());
  const segments_plan plan = plan_segments(job, segments);
  site.run(scratch_through(job, plan.queue),
           [&](const auto& call, const workspace& scratch) { launch_segments(call, job, segments, plan, scratch); });
}

}  // namespace warpfold::detail
