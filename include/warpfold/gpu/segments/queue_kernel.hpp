// The kernel that folds the pieces in the queue of long segments.
#pragma once

#include <warpfold/gpu/segments/queue.hpp>
#include <warpfold/gpu/warp/clean_up.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// Folds one column tile of one entry. If that completes a group of pieces, this warp folds the group's totals too, and
/// so on up the levels.
template <class Job>
WARPFOLD_DEVICE void fold_piece(const Job& job, const piece_queue& queue, int64_t entry, int64_t column_tile) {
  using held = slot<typename Job::state>;
  const queued_piece piece = entry_at(queue, entry);
  const queued_segment& segment = piece.segment;
  const int number = piece.number;
  if (segment.items.length == 0) return;
  const int64_t at = int64_t{number} << segment.log_rows;
  held total = fold_long<any_size, sums_floats_exactly<typename Job::fold_type>>(
      job, column_tile, segment.items.begin, at, lesser(at + (int64_t{1} << segment.log_rows), segment.items.length));

  const lane_grouping warp{job.lines.log_width};
  const int pieces = static_cast<int>((segment.items.length - 1) >> segment.log_rows) + 1;
  const auto task_of = [&](int other) { return ((entry - number + other) * job.lines.column_tiles()) + column_tile; };
  const int log_group = 10 - warp.log_width;  // A group is what a warp reads in one step.
  int mine = number;
  for (int groups = 0, log_gap = 0; ((pieces - 1) >> log_gap) > 0; log_gap += log_group) {
    const int counter = groups + (mine >> (log_gap + log_group));
    groups += ((pieces - 1) >> (log_gap + log_group)) + 1;
    // A group's total takes the place of its first member's.
    const int first = mine >> (log_gap + log_group) << (log_gap + log_group);
    const int members = lesser(((pieces - 1 - first) >> log_gap) + 1, 1 << log_group);
    if (members == 1) continue;
    held* const totals = queue.totals<typename Job::state>() + warp.column();
    if (warp.lane_group() == 0) totals[task_of(mine) << warp.log_width] = total;
    if (!warp_arrives_last(piece.arrivals + (counter * job.lines.column_tiles()) + column_tile, members)) return;

    const linear_map gap{job.lines.column_tiles() << (log_gap + warp.log_width)};
    const line_view<span_view<const held>, linear_map> group{
        {members}, {{0}, totals}, task_of(first) << warp.log_width, gap};
    using steps = lane_group_shape<held, held>;
    using shape = totals_shape<typename Job::fold_type, steps::run, steps::rounds>;
    total = fold_lines<shape>(group, warp.line_in(column_tile) < job.lines.count,
                              {0, 0, members, shape::log_run, {5 - warp.log_width, warp.log_width}},
                              over_states<const typename Job::fold_type&>{job.fold});
    mine = first;
  }
  write_column_tile(job, segment.output, column_tile, total);
}

template <class Job>
WARPFOLD_KERNEL(queue_threads<Job>, lane_group_shape_t<Job>::queue_resident_threads)
queue_kernel(Job job, piece_queue queue) {
  simt::await_previous_kernel();
  workspace::counters* const header = queue.scratch.header();
  const int64_t tasks = entry_count(queue) * job.lines.column_tiles();

  // In a table, a block takes neighbouring tasks together. They are column tiles of the same rows, so memory is read in
  // long bursts.
  constexpr int warps = queue_threads<Job> / warp_lanes;
  const int warp = warp_index();
  const auto draw = [&] {
    if constexpr (Job::is_table) {
      int64_t& drawn = simt::shared<int64_t>();
      simt::block_barrier();
      if (simt::thread_index() == 0) drawn = simt::fetch_add(&header->drawn, warps);
      simt::block_barrier();
      return drawn;
    } else {
      simt::warp_barrier();
      return lane_index() == 0 ? simt::fetch_add(&header->drawn, 1) : 0;
    }
  };
  const int64_t undrawn = int64_t{simt::block_count()} * warps;
  const int own = Job::is_table ? warp : 0;
  for (int64_t first = (int64_t{simt::block_index()} * warps) + warp - own; first < tasks;) {
    if (const int64_t task = first + own; task < tasks)
      fold_piece(job, queue, job.lines.segment_of(task), job.lines.column_tile_of(task));
    if (tasks <= undrawn) break;
    first = undrawn + detail::broadcast(draw());
  }
  clean_up(queue.scratch, tasks > 0);
}

template <class Job, class... Rest>
struct entry_point<kernels::queue, Job, Rest...> {
  using type = compiled<queue_kernel<Job>>;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
