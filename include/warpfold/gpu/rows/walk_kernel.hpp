// The kernel for lines and segments of any length and layout. Each team takes a unit. A segment that is far longer than
// most waits for the whole warp, and one that is too long for that is listed as pieces, for later launches.
#pragma once

#include <warpfold/gpu/rows/walker.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

template <class Segments>
WARPFOLD_DEVICE walk_task task_of_team(const walk_plan& plan, const Segments& segments, int64_t length) {
  const line_team& team = plan.team;
  const int log_threads = team.log_width + team.log_lanes;
  const int64_t unit =
      team.log_warps > 0
          ? simt::block_index()
          : ((int64_t{simt::block_index()} * row_tuning::least_threads) + simt::thread_index()) >> log_threads;
  if (unit >= plan.units) return {};
  const int64_t entry = unit / plan.column_tiles;
  listed_piece piece{entry, 0, 1};
  if (plan.pass != walk_plan::whole_units) {
    if constexpr (same<Segments, even_segments>) piece = {0, static_cast<int>(entry), static_cast<int>(plan.entries)};
    else piece = plan.scratch.array<listed_piece>()[entry];
    if (piece.count == 0) return {};
  }
  return {piece.segment, unit % plan.column_tiles, segments.at(piece.segment, length), entry, piece.number,
          piece.count};
}

/// The whole warp must call. Only segments that overlap can fill the list, and then some go unwritten.
WARPFOLD_DEVICE void list_pieces(const walk_plan& plan, const walk_task& task) {
  const int shift = simt::lowest_bit(static_cast<uint32_t>(plan.piece_rows));
  const int64_t count = ((task.rows.length - 1) >> shift) + 1;
  const int64_t first =
      detail::broadcast(lane_index() == 0 ? simt::fetch_add(&plan.scratch.header()->queued, count) : 0);
  if (first + count > plan.entries) return;
  for_each_in_warp(static_cast<int>(count), [&](int number) {
    plan.scratch.array<listed_piece>()[first + number] = {task.segment, number, static_cast<int>(count)};
  });
}

template <class Job, class Segments>
WARPFOLD_KERNEL(row_tuning::walking_threads, walk_shape<Job>::resident_threads)
walk_lines_kernel(Job job, Segments segments, walk_plan plan) {
  require_line_code(job);
  simt::await_previous_kernel();
  const walk_task own = detail::task_of_team(plan, segments, plan.lines.length);
  line_team team = plan.team;
  const int team_lanes = 1 << (team.log_width + team.log_lanes);
  const int64_t most_rows = team_lanes == warp_lanes
                                ? plan.piece_rows
                                : row_tuning::undeferred_steps * walk_shape<Job>::run << team.log_lanes;
  const bool may_defer = !same<Segments, even_segments> && plan.pass == walk_plan::whole_units;
  const bool defers = may_defer && own.rows.length > most_rows;

  walk_task task = own;
  if (defers) task.rows.length = 0;
  for (uint32_t waiting = simt::ballot(defers && (lane_index() & (team_lanes - 1)) == 0);; waiting &= waiting - 1) {
    if (!may_defer || simt::ballot(task.rows.length > plan.piece_rows) == 0)
      line_walker<Job>(job, plan, team, task).walk();
    else if (task.column_tile == 0) list_pieces(plan, task);
    if (!may_defer || waiting == 0) break;
    task = detail::broadcast(own, simt::lowest_bit(waiting));
    team.log_lanes = 5 - team.log_width;
  }

  if (plan.pass != Job::stages) return;
  simt::block_barrier();
  if (simt::thread_index() == 0 && simt::arrive(&plan.scratch.header()->arrived, simt::block_count())) {
    plan.scratch.header()->queued = 0;
    simt::fence();
    plan.scratch.release();
  }
}

template <class Job, class Segments>
struct entry_point<kernels::walk_lines, Job, Segments, walk_plan> {
  using type = compiled<walk_lines_kernel<Job, Segments>>;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
