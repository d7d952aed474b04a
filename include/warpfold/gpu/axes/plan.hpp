// Plans and launches a reduce over some axes.
#pragma once

#include <warpfold/gpu/axes/arguments.hpp>
#include <warpfold/gpu/segments/plan.hpp>
#include <warpfold/host/axes.hpp>

namespace warpfold::detail {

inline transposed_plan plan_transposed(int64_t lines, int64_t length, int64_t columns) {
  // Lanes read up to a chunk past their window, so the window is as long as it can be while leaving enough lanes to
  // fill the GPU.
  const int64_t for_each_lane =
      floor_power_of_two(lines * length / (int64_t{segment_tuning::ample_warps} * warp_lanes));
  const int64_t window =
      greater<int64_t>(lesser<int64_t>(for_each_lane, segment_tuning::transposed_window), transposed_plan::chunk);
  const int64_t rows = length / columns;
  const int64_t windows = divide_up(columns, window);
  return {columns,
          window,
          divisor(rows),
          divisor(windows),
          lines * rows * windows,
          divide_up(length, transposed_plan::chunk)};
}

/// With few columns, the runs of a warp's lanes already lie close together without transposing. With short lines, the
/// lines' last chunks would need much scratch.
inline bool is_worth_transposing(const axis_split& split) {
  return split.neighbour_distance() >= 32 && split.line_length() >= 1024;
}

/// The job that folds `count` of `job`'s states.
template <class Job>
auto job_over_totals(const Job& job, int64_t count, const slot<typename Job::state>* totals) {
  return segment_job{span_view<const slot<typename Job::state>>{{count}, totals}, one_line{}, job.out,
                     over_states<typename Job::fold_type>{job.fold}};
}

/// Folds chunks of each line into scratch, and then each line's totals as a segment.
template <class Context, class Job>
void gpu_transposed(const Context& context, const Job& job, const axis_split& split) {
  using held = slot<typename Job::state>;
  check_job_size(context.name(), job, 1, split.line_length());
  const transposed_plan chunking = plan_transposed(split.line_count(), split.line_length(), split.neighbour_distance());
  const int64_t total_count = split.line_count() * chunking.chunks;
  const even_segments lines{
      split.line_count(), chunking.chunks, 0, {.outer_stride = chunking.chunks, .inner = {}}, split.outputs()};
  const auto over_totals = job_over_totals(job, total_count, nullptr);
  segments_plan plan = plan_even_segments(over_totals, lines);
  plan.queue.offset = divide_up(total_count * facts_of(job).state_bytes, 16) * 16;

  context.run(scratch_through(over_totals, plan.queue), [&](const auto& launcher, const workspace& scratch) {
    held* const totals = scratch.array<held>();
    const int64_t blocks = divide_up(chunking.lanes, segment_tuning::transposed_threads);
    launcher.launch(kernels::transposed{}, {blocks, segment_tuning::transposed_threads}, job, chunking, totals);
    launch_segments(launcher, job_over_totals(job, total_count, totals), lines, plan, scratch);
  });
}

/// Requires `split.line_count() > 0`; the caller skips empty outputs.
template <class Context, view View, class Out, class Fold>
void gpu_axes(const Context& context, const View& input, const axis_split& split, const Out& out, const Fold& fold) {
  if (split.has_plain_lines(input))
    return gpu_segments(context, split.plain_job(input, out, fold), split.plain_segments());
  const auto job = split.table_job(input, out, fold, log_gpu_column_tile);
  if constexpr (can_transpose<decltype(job)>) {
    if (is_worth_transposing(split)) return gpu_transposed(context, job, split);
  }
  gpu_segments(context, job, split.table_segments());
}

}  // namespace warpfold::detail
