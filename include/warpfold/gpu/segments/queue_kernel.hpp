// The queue through which segments that are too long for one warp reach all the others.
//
// The kernel that meets such a segment lists its pieces here. A second kernel hands them out, and the last warp to
// finish each group of pieces folds their totals. Which warp does what varies; the tree does not. Long segments that
// are all alike, such as the columns of a matrix, need no list, and so no first kernel.
#pragma once

#include <warpfold/fold/segments.hpp>
#include <warpfold/gpu/platform/tuning.hpp>
#include <warpfold/gpu/platform/workspace.hpp>
#include <warpfold/gpu/warp/lane_groups.hpp>
#include <warpfold/gpu/warp/range.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

struct alignas(16) queued_segment {
  item_range items;  // Empty if it found no room.
  int64_t output;
  int64_t log_rows;  // Of each piece.
};

/// The entries of a queue that has no list.
struct even_entries {
  int64_t count = 0;
  divisor pieces{};  // Of each segment. NOLINT(*-redundant-member-init): g++ warns without.
  queued_segment first{};
  int64_t begin_step = 0, output_step = 0;
  int counters = 0;  // For each column tile of each segment.
};

/// One entry of a queue.
struct queued_piece {
  queued_segment segment;
  int number;
  uint32_t* arrivals;  // The segment's counters, column tile by column tile and then group by group.
};

struct piece_queue {
  int64_t capacity = 0;    // With none, or none left, a warp folds the segment itself.
  int64_t least_rows = 0;  // No shorter segment is queued, and so those that do not overlap always find room.
  int64_t most_unqueued = 0;
  int log_piece = 0;
  int most_pieces = 0;
  int64_t column_tiles = 1;
  workspace scratch;
  size_t offset = 0;  // Of the queue's arrays in the scratch.
  even_entries even;

  /// For segments that hold `rows` in all, none more than `longest`. A warp takes `tile_rows` of them in one step.
  WARPFOLD_HOST_DEVICE static piece_queue plan(int64_t segments, int64_t rows, int64_t longest, int64_t column_tiles,
                                               int log_width, int64_t tile_rows) {
    piece_queue queue;
    queue.column_tiles = column_tiles;
    // Pieces are shorter where there would be too few to fill the GPU. Wide column tiles have large totals, so get
    // fewer.
    const int64_t tiles = floor_power_of_two(rows / tile_rows * column_tiles / (log_width <= 2 ? 4096 : 1024));
    queue.most_unqueued = tile_rows * lesser<int64_t>(tiles, segment_tuning::unqueued_tiles);
    const int64_t piece =
        log_width <= 2 ? lesser(queue.most_unqueued, tile_rows * segment_tuning::piece_tiles) : queue.most_unqueued;
    while ((int64_t{1} << queue.log_piece) < piece) ++queue.log_piece;
    queue.least_rows = lesser<int64_t>(piece, 1024);
    queue.most_pieces =
        static_cast<int>(greater<int64_t>((log_width == 0 ? 1 : 2) * segment_tuning::most_tasks / column_tiles, 2));

    const int64_t for_overlaps = (4096 >> log_width) / column_tiles;
    // Longer pieces must not mean less room, since callers reuse a flat call's scratch for fewer items.
    const int64_t for_fewer = log_width == 0 ? lesser<int64_t>(2 * rows / tile_rows, 4 * 4096 / column_tiles) : 0;
    const int64_t enough =
        greater(greater(rows / queue.least_rows, 2 * rows / piece), greater(for_overlaps, for_fewer));
    const int64_t each = lesser<int64_t>(divide_up(longest, piece), queue.most_pieces);
    if (longest > queue.least_rows) queue.capacity = lesser(enough, lesser(segments, enough) * each);
    return queue;
  }

  /// Makes pieces so long that its arrays fit `bytes`, for segments that hold `rows` in all and do not overlap.
  WARPFOLD_HOST_DEVICE void shrink_to(size_t bytes, int64_t rows, int state_bytes, int log_width) {
    while (end_offset(state_bytes, log_width) > bytes) {
      // No queued segment is shorter than a piece, so each leaves less than half of its entries empty.
      least_rows = int64_t{1} << ++log_piece;
      most_unqueued = greater(most_unqueued, least_rows);
      capacity = lesser(capacity, rows > least_rows ? 2 * rows / least_rows : 0);
    }
  }

  [[nodiscard]] WARPFOLD_HOST_DEVICE bool is_listed() const { return even.count == 0; }

  /// These two are for the second kernel. The whole warp calls.
  [[nodiscard]] WARPFOLD_DEVICE int64_t count() const {
    return detail::broadcast(is_listed() ? lesser(scratch.header()->queued, capacity) : even.count);
  }
  [[nodiscard]] WARPFOLD_DEVICE queued_piece at(int64_t entry) const {
    if (is_listed()) {
      const int number = detail::broadcast(numbers()[entry]);
      return {detail::broadcast(segments()[entry - number]), number, arrivals() + ((entry - number) * column_tiles)};
    }
    const int64_t segment = entry / even.pieces;
    return {{{even.first.items.begin + (segment * even.begin_step), even.first.items.length},
             segment * even.output_step,
             even.first.log_rows},
            static_cast<int>(entry % even.pieces),
            reinterpret_cast<uint32_t*>(scratch.blank()) + (segment * even.counters * column_tiles)};
  }

  /// The end of its arrays in the scratch.
  [[nodiscard]] WARPFOLD_HOST_DEVICE size_t end_offset(int state_bytes, int log_width) const {
    return totals_offset() + ((capacity * column_tiles << log_width) * state_bytes);
  }

  /// Each entry has the number of its piece, and a segment's first entry has the segment.
  [[nodiscard]] WARPFOLD_DEVICE queued_segment* segments() const { return scratch.array<queued_segment>(offset); }
  [[nodiscard]] WARPFOLD_DEVICE int* numbers() const { return reinterpret_cast<int*>(segments() + capacity); }
  /// A counter, and a total for each of its lines, for each column tile of each entry.
  [[nodiscard]] WARPFOLD_DEVICE uint32_t* arrivals() const { return reinterpret_cast<uint32_t*>(numbers() + capacity); }
  template <class State>
  [[nodiscard]] WARPFOLD_DEVICE slot<State>* totals() const {
    return scratch.array<slot<State>>(totals_offset());
  }

  [[nodiscard]] WARPFOLD_HOST_DEVICE int log_rows_for(int64_t length) const {
    int log_rows = log_piece;
    while (((length - 1) >> log_rows) >= most_pieces) ++log_rows;
    return log_rows;
  }

  /// Takes entries for a segment, and gives the first. They may lie past the capacity.
  [[nodiscard]] WARPFOLD_DEVICE int64_t reserve(int64_t length) const {
    return simt::fetch_add(&scratch.header()->queued, ((length - 1) >> log_rows_for(length)) + 1);
  }

  /// Fills reserved entries, and says whether all of them exist. The whole warp calls.
  [[nodiscard]] WARPFOLD_DEVICE bool fill(int64_t first, item_range segment, int64_t output) const {
    const int log_rows = log_rows_for(segment.length);
    const int64_t pieces = ((segment.length - 1) >> log_rows) + 1;
    const bool fits = first + pieces <= capacity;
    const auto count = static_cast<int>(greater<int64_t>(lesser(pieces, capacity - first), 0));
    if (lane_index() == 0 && count > 0) segments()[first] = {fits ? segment : item_range{0, 0}, output, log_rows};
    number_entries(first, count);
    const int64_t counters = lesser(count, counters_for(count)) * column_tiles;
    WARPFOLD_UNROLL_BY(4)
    for (int64_t i = lane_index(); i < counters; i += warp_lanes) arrivals()[(first * column_tiles) + i] = 0;
    return fits;
  }

  /// One for each group of each level. No group but a level's last has fewer than 32 members.
  [[nodiscard]] WARPFOLD_HOST_DEVICE static int counters_for(int pieces) {
    int counters = 0;
    while (pieces > 1) counters += pieces = ((pieces - 1) / 32) + 1;
    return counters;
  }

 private:
  /// The whole GPU waits for this one warp, so it writes vectors.
  WARPFOLD_DEVICE void number_entries(int64_t first, int count) const {
    int* const own = numbers() + first;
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

  [[nodiscard]] WARPFOLD_HOST_DEVICE size_t totals_offset() const {
    return offset + (capacity * sizeof(queued_segment)) + (divide_up(capacity * (1 + column_tiles), 4) * 16);
  }
};

/// The tree over items `at` to `end` of the segment that starts at `begin`. The first lane group gets the column tile's
/// results.
template <int MostTileItems, class Job>
WARPFOLD_DEVICE slot<typename Job::state> fold_long(const Job& job, int64_t column_tile, int64_t begin, int64_t at,
                                                    int64_t end) {
  using view = typename Job::view_type;
  if constexpr (Job::is_table) {
    const lane_grouping warp{job.lines.log_width};
    const int64_t line = warp.line_in(column_tile);
    const bool live = line < job.lines.count;
    return fold_column_tile<lane_group_shape_t<Job>, lane_group_shape_t<Job>::has_whole_steps>(
        job.line(live ? line : 0), live, begin, at, end, warp, job.fold);
  } else {
    return warp_fold<reduce_shape_t<view, typename Job::state, MostTileItems>>(detail::borrowed_slice(job.input, begin),
                                                                               at, end, job.fold);
  }
}

/// Writes what the first lane group holds.
template <class Job>
WARPFOLD_DEVICE void write_column_tile(const Job& job, int64_t output, int64_t column_tile,
                                       const slot<typename Job::state>& total) {
  const lane_grouping warp{job.lines.log_width};
  const int64_t line = warp.line_in(column_tile);
  if (warp.lane_group() == 0 && line < job.lines.count)
    job.write(output, job.lines.place_of(line), job.fold.finish(total.get()));
}

/// Folds one column tile of one entry, and then each group of pieces, and of groups, that this completes.
template <class Job>
WARPFOLD_DEVICE void fold_piece(const Job& job, const piece_queue& queue, int64_t entry, int64_t column_tile) {
  using held = slot<typename Job::state>;
  const queued_piece piece = queue.at(entry);
  const queued_segment& segment = piece.segment;
  const int number = piece.number;
  if (segment.items.length == 0) return;
  const int64_t at = int64_t{number} << segment.log_rows;
  held total = fold_long<any_size>(job, column_tile, segment.items.begin, at,
                                   lesser(at + (int64_t{1} << segment.log_rows), segment.items.length));

  const lane_grouping warp{job.lines.log_width};
  const int pieces = static_cast<int>((segment.items.length - 1) >> segment.log_rows) + 1;
  const auto task_of = [&](int other) { return ((entry - number + other) * job.lines.column_tiles()) + column_tile; };
  const int log_group = 10 - warp.log_width;  // What a warp reads in one step.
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
    total = fold_column_tile<lane_group_shape<held, held>, false>(
        group, warp.line_in(column_tile) < job.lines.count, 0, 0, members, warp,
        over_states<const typename Job::fold_type&>{job.fold});
    mine = first;
  }
  write_column_tile(job, segment.output, column_tile, total);
}

template <class Job>
WARPFOLD_KERNEL(segment_tuning::queue_threads, lane_group_shape_t<Job>::queue_resident_threads)
queue_kernel(Job job, piece_queue queue) {
  simt::await_previous_kernel();
  workspace::counters* const header = queue.scratch.header();
  const int64_t tasks = queue.count() * job.lines.column_tiles();

  // In a table a block takes neighbouring tasks together: they are column tiles of the same rows, so memory sees long
  // bursts.
  constexpr int warps = segment_tuning::queue_threads / warp_lanes;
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
  queue.scratch.clean_up(tasks > (queue.is_listed() ? 0 : undrawn));
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
