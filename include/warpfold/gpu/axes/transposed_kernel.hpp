// The first pass over lines that are out of order in memory, as when all axes of a transposed matrix are reduced.
//
// Such a line is a sequence of rows, in which items that are adjacent in memory lie in the same column of adjacent
// rows. Each lane takes a row, and all lanes move along the columns in step, so that loads coalesce. The tree's chunks
// start at different columns in each row, so each lane tracks its own chunk boundaries. It writes the chunks' totals
// for a second pass to fold.
#pragma once

#include <warpfold/fold/segments.hpp>
#include <warpfold/gpu/axes/arguments.hpp>
#include <warpfold/gpu/warp/lane_groups.hpp>

namespace warpfold::detail {

template <class Job>
WARPFOLD_KERNEL(segment_tuning::transposed_threads, lane_group_shape_t<Job>::queue_resident_threads)
transposed_kernel(Job job, transposed_plan plan, slot<typename Job::state>* totals) {
  using held = slot<typename Job::state>;
  constexpr int run = greater(lane_group_shape_t<Job>::rounds / 2, 1) * lane_group_shape_t<Job>::run;
  constexpr uint32_t last_place = transposed_plan::chunk - 1;
  simt::await_previous_kernel();

  const int64_t lane = (int64_t{simt::block_index()} * segment_tuning::transposed_threads) + simt::thread_index();
  if (lane >= plan.lanes) return;
  const int64_t row_start = lane % plan.rows * plan.columns;
  const int64_t column = lane / plan.rows % plan.windows * plan.window;
  const int64_t line_number = lane / plan.rows / plan.windows;
  const auto line = job.line(line_number);

  // `to_chunk`, `first` and `end` count from the window's start. The last chunk may extend into later rows.
  const int64_t start = row_start + column;
  const auto to_chunk = [start](int64_t n) { return n + ((0 - (start + n)) & last_place); };
  const auto first = static_cast<int>(to_chunk(0));
  const auto end = static_cast<int>(lesser(to_chunk(lesser(plan.window, plan.columns - column)), line.size() - start));
  if (first >= end) return;

  held* next_total = totals + (line_number * plan.chunks) + ((start + first) >> transposed_plan::log_chunk);
  // Lanes load in step, so each run of the tree joins the end of one load to the start of the next.
  using items = item_run<run, typename Job::view_type::item, typename Job::fold_type>;
  constexpr int runs_in_chunk = transposed_plan::chunk / run;
  const int skip = first % run;
  held totals_of_runs[runs_in_chunk] = {};
  items earlier;
  for (int at = 0; at - run + skip < end; at += run) {
    items later;
    if (const int count = at + run > first ? lesser(end - at, run) : 0; count > 0)
      detail::with_straightest(line, start + at, count, [&](const auto& from) { later.load(from, start + at, count); });
    if (const int begin = at - run + skip; begin >= first) {
      earlier.slide(skip, later, lesser(end - begin, run));
      const held total = earlier.fold(start + begin, job.fold);
      const int number = (begin - first) / run % runs_in_chunk;
      for (int k = 0; k < runs_in_chunk; ++k) {
        const held fresh = detail::select(k == number, total, vacancy<typename Job::fold_type>());
        totals_of_runs[k] = detail::select(k < number, totals_of_runs[k], fresh);
      }
      if (number == runs_in_chunk - 1 || begin + run >= end)
        *next_total++ = detail::fold_first(totals_of_runs, number + 1, job.fold);
    }
    earlier = later;
  }
}

template <class Job, class... Rest>
struct entry_point<kernels::transposed, Job, Rest...> {
  using type = compiled<transposed_kernel<Job>>;
};

}  // namespace warpfold::detail
