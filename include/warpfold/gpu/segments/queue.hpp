// The queue that spreads a segment over many warps when it is too long for one.
//
// The kernel that finds such a segment lists its pieces here. A second kernel hands the pieces out, and the last warp
// to finish each group of pieces folds their totals. Which warp does what varies; the tree does not.
#pragma once

#include <warpfold/gpu/segments/arguments.hpp>
#include <warpfold/gpu/warp/lines.hpp>
#include <warpfold/gpu/warp/range.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// One entry of a queue.
struct queued_piece {
  queued_segment segment;
  int number;
  uint32_t* arrivals;  // The segment's counters, column tile by column tile and then group by group.
};

/// Reserves entries for a segment, and gives the index of the first. The entries may lie past the capacity.
[[nodiscard]] WARPFOLD_DEVICE int64_t reserve_entries(const piece_queue& queue, int64_t length) {
  return simt::fetch_add(&queue.scratch.header()->queued, ((length - 1) >> queue.log_rows_for(length)) + 1);
}

/// Writes each entry's piece number. The whole GPU waits for this one warp, so it uses vector stores.
WARPFOLD_DEVICE void number_entries(const piece_queue& queue, int64_t first, int count) {
  int* const own = queue.numbers() + first;
  const int head = lesser(static_cast<int>(-first & 3), count);
  const int end = head + ((count - head) & ~3);
  if (const int i = lane_index() < head ? lane_index() : end + lane_index() - head; i < count) own[i] = i;
  WARPFOLD_UNROLL_BY(4)
  for (int i = head + (4 * lane_index()); i < end; i += 4 * warp_lanes) {
    const auto number = static_cast<uint32_t>(i);
    const uint32_t words[] = {number, number + 1, number + 2, number + 3};
    simt::store_vector(own + i, words);
  }
}

/// Fills reserved entries, and says whether all of them lie within the capacity. The whole warp must call.
[[nodiscard]] WARPFOLD_DEVICE bool fill_entries(const piece_queue& queue, int64_t first, item_range segment,
                                                int64_t output) {
  const int log_rows = queue.log_rows_for(segment.length);
  const int64_t pieces = ((segment.length - 1) >> log_rows) + 1;
  const bool fits = first + pieces <= queue.capacity;
  const auto count = static_cast<int>(greater<int64_t>(lesser(pieces, queue.capacity - first), 0));
  if (lane_index() == 0 && count > 0) queue.segments()[first] = {fits ? segment : item_range{0, 0}, output, log_rows};
  number_entries(queue, first, count);
  const int64_t counters = lesser(count, piece_queue::counters_for(count)) * queue.column_tiles;
  WARPFOLD_UNROLL_BY(4)
  for (int64_t i = lane_index(); i < counters; i += warp_lanes) queue.arrivals()[(first * queue.column_tiles) + i] = 0;
  return fits;
}

/// The number of entries, for the second kernel. The whole warp must call.
[[nodiscard]] WARPFOLD_DEVICE int64_t entry_count(const piece_queue& queue) {
  return detail::broadcast(lesser(queue.scratch.header()->queued, queue.capacity));
}

/// Reads an entry, for the second kernel. The whole warp must call.
[[nodiscard]] WARPFOLD_DEVICE queued_piece entry_at(const piece_queue& queue, int64_t entry) {
  const int number = detail::broadcast(queue.numbers()[entry]);
  return {detail::broadcast(queue.segments()[entry - number]), number,
          queue.arrivals() + ((entry - number) * queue.column_tiles)};
}

/// How lanes read the long segments of a table. An exact sum has no shared memory here.
template <class Job, class Shape = lane_group_shape_t<Job>>
using column_tile_shape = run_shape<Shape::run, Shape::rounds, false, Shape::bytes <= 24, typename Job::fold_type,
                                    !sums_floats_exactly<typename Job::fold_type>>;

/// How lanes read the segments that they sum exactly.
template <class Job>
using exact_segment_shape =
    line_shape<Job, choose_t<Job::is_table || !instance_of<typename Job::view_type, span_view>, in_items, in_vectors>>;

/// Folds items `at` to `end` of the segment that starts at `begin`. The first lane group gets the column tile's
/// results. With `Accumulates`, the block has `exact_line_threads`, for an exact sum of floats.
template <int MostTileItems, bool Accumulates, class Job>
WARPFOLD_DEVICE slot<typename Job::state> fold_long(const Job& job, int64_t column_tile, int64_t begin, int64_t at,
                                                    int64_t end) {
  using view = typename Job::view_type;
  const lane_grouping warp{job.lines.log_width};
  const int64_t line = warp.line_in(column_tile);
  const bool live = line < job.lines.count;
  if constexpr (Accumulates || Job::is_table) {
    using shape = choose_t<Accumulates, exact_segment_shape<Job>, column_tile_shape<Job>>;
    const line_work work{begin, at, end, shape::log_run, {5 - warp.log_width, warp.log_width}};
    return fold_lines<shape>(job.line(live ? line : 0), live, work, job.fold);
  } else {
    return warp_fold<reduce_shape_t<view, typename Job::state, MostTileItems>>(detail::borrowed_slice(job.input, begin),
                                                                               at, end, job.fold);
  }
}

/// Finishes and writes a column tile's totals, which the first lane group holds.
template <class Job>
WARPFOLD_DEVICE void write_column_tile(const Job& job, int64_t output, int64_t column_tile,
                                       const slot<typename Job::state>& total) {
  const lane_grouping warp{job.lines.log_width};
  const int64_t line = warp.line_in(column_tile);
  if (warp.lane_group() == 0 && line < job.lines.count)
    job.write(output, job.lines.place_of(line), job.fold.finish(total.get()));
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
