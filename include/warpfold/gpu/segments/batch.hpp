// A warp's fold of a batch of units of any lengths. A unit's length decides who folds it:
//
//   up to one run                  one lane group, alone
//   up to one run per lane group   a group of lane groups, beside other such groups
//   up to a few tiles              the whole warp
//   longer                         the queue
#pragma once

#include <warpfold/gpu/segments/queue.hpp>

namespace warpfold::detail {

/// A warp's shared memory.
struct batch_storage {
  struct alignas(16) group {
    int64_t begin;
    uint16_t length, size;
    int unit;
  };

  group of_lane_group[warp_lanes];
  uint8_t lane_group_of_pair[warp_lanes * warp_lanes / 2];  // For each pair of places that `line_up` assigns.
  uint8_t longer_units[4 * warp_lanes];
};

/// `Accumulates` is as for `fold_long`.
template <class Job, class Segments, bool Accumulates = false>
class batch_folder {
  using shape = lane_group_shape_t<Job>;
  template <int Run>
  using run = item_run<Run, typename Job::view_type::item, typename Job::fold_type>;
  static_assert(shape::rounds * warp_lanes <= sizeof(batch_storage::longer_units));

 public:
  /// The units are one column tile of the segments from `segment` on.
  WARPFOLD_DEVICE batch_folder(const Job& job, const Segments& segments, const piece_queue& queue,
                               batch_storage& storage, int64_t segment, int64_t column_tile)
      : job_(job),
        segments_(segments),
        queue_(queue),
        storage_(storage),
        items_(job.input.count()),
        segment_(segment),
        column_tile_(column_tile),
        line_(line_in(column_tile)) {}

  /// Folds `count` units, up to `largest_batch`. The whole warp must call.
  WARPFOLD_DEVICE void fold(int count) const {
    if constexpr (Accumulates) accumulate(count);
    else fold_by_length(count);
  }

 private:
  WARPFOLD_DEVICE void fold_by_length(int count) const {
    const int longer = fold_alone(count);
    WARPFOLD_UNROLL_BY(1)
    for (int first = 0; first < longer; first += warp().lane_groups()) {
      const bool busy = first + warp().lane_group() < longer;
      const int unit = busy ? storage_.longer_units[first + warp().lane_group()] : 0;
      const item_range mine = busy ? range_of(unit) : item_range{0, 0};
      const bool grouped = mine.length <= warp().lane_groups() * shape::run;
      fold_in_groups(unit, mine.begin, grouped ? static_cast<int>(mine.length) : 0);
      fold_or_queue(unit, grouped ? item_range{0, 0} : mine);
    }
  }

  /// A lane's exact sum has a high fixed cost, so lanes do not share any but long units.
  WARPFOLD_DEVICE void accumulate(int count) const {
    using reading = exact_segment_shape<Job>;
    WARPFOLD_UNROLL_BY(1)
    for (int first = 0; first < count; first += warp().lane_groups()) {
      const int unit = first + warp().lane_group();
      const item_range mine = unit < count ? range_of(unit) : item_range{0, 0};
      const bool alone = mine.length <= segment_tuning::most_lone_exact_rows;
      if (alone && unit < count && line_.live) {
        const line_work work{mine.begin, 0, mine.length, reading::log_run, {0, 0}};
        const auto total = accumulate_runs<reading>(line_.items, work, job_.fold);
        job_.write(output_of(unit), line_.place,
                   mine.length > 0 ? job_.fold.finish(total.get()) : job_.fold.finish_empty());
      }
      fold_or_queue(unit, alone ? item_range{0, 0} : mine);
    }
  }

  /// This lane's line in a column tile. In the last column tile the lane may have none, and is then not `live`.
  struct own_line {
    bool live;
    decltype(declval<const Job&>().line(0)) items;
    int64_t place;
  };

  [[nodiscard]] WARPFOLD_DEVICE lane_grouping warp() const { return {job_.lines.log_width}; }
  [[nodiscard]] WARPFOLD_DEVICE own_line line_in(int64_t column_tile) const {
    const int64_t number = warp().line_in(column_tile);
    const bool live = number < job_.lines.count;
    return {live, job_.line(live ? number : 0), job_.lines.place_of(number)};
  }
  [[nodiscard]] WARPFOLD_DEVICE item_range range_of(int unit) const {
    if constexpr (instance_of<Segments, listed_segments>) {
      const auto bounds = detail::rebuilt(segments_.bounds, advance{segment_});
      return listed_segments<plain_t<decltype(bounds)>>{bounds}.at(unit, items_);
    } else {
      return segments_.at(segment_ + unit, items_);
    }
  }
  [[nodiscard]] WARPFOLD_DEVICE int64_t output_of(int unit) const { return segments_.output(segment_ + unit); }
  [[nodiscard]] WARPFOLD_DEVICE int unit_in(int round) const {
    return (round * warp().lane_groups()) + warp().lane_group();
  }

  /// Folds the units that one lane group can fold alone. Lists the longer units, and gives their number.
  [[nodiscard]] WARPFOLD_DEVICE int fold_alone(int count) const {
    item_range mine[shape::rounds];
    WARPFOLD_UNROLL
    for (int r = 0; r < shape::rounds; ++r) {
      // Lane groups past the end read the last unit's bounds, because loads overlap only if no branch guards them.
      mine[r] = range_of(lesser(unit_in(r), count - 1));
    }
    if constexpr (instance_of<Segments, listed_segments> && !Job::is_table) prefetch_items(mine);
    simt::warp_barrier();
    int lengths[shape::rounds];
    int longer = 0;
    int longest = -1;
    WARPFOLD_UNROLL
    for (int r = 0; r < shape::rounds; ++r) {
      const bool too_long = mine[r].length > shape::run;
      const bool lists = too_long && unit_in(r) < count && warp().column() == 0;
      const uint32_t listing = simt::ballot(lists);
      if (lists)
        storage_.longer_units[longer + simt::count_bits(listing & lanes_below())] = static_cast<uint8_t>(unit_in(r));
      longer += simt::count_bits(listing);
      lengths[r] = too_long || unit_in(r) >= count ? -1 : static_cast<int>(mine[r].length);
      longest = greater(longest, lengths[r]);
    }
    simt::warp_barrier();

    constexpr int half = greater(shape::run / 2, 1);
    if (simt::ballot(longest > half) != 0) fold_runs<shape::run>(mine, lengths);
    else if (longer < count) fold_runs<half>(mine, lengths);
    return longer;
  }

  /// Prefetches the batch, since each of its several steps would otherwise wait for memory. If the first two units are
  /// adjacent, this assumes that all are. It does nothing if the input's length is unknown.
  WARPFOLD_DEVICE void prefetch_items(const item_range* mine) const {
    constexpr int most = segment_tuning::prefetched_bytes / greater(traffic_of<typename Job::view_type>.bytes, 4);
    const item_range& last = mine[shape::rounds - 1];
    const int64_t first = detail::broadcast(mine[0].begin);
    const int64_t rows = detail::broadcast(last.begin + last.length, warp_lanes - 1) - first;
    const auto second = detail::broadcast(static_cast<uint32_t>(mine[0].begin), 1);
    if (rows > 0 && items_ != unknown_length && second == static_cast<uint32_t>(first + mine[0].length))
      detail::prefetch(job_.input, first, static_cast<int>(lesser<int64_t>(rows, most)));
  }

  /// Folds and writes every round of units. A negative length means nothing to write.
  template <int Run>
  WARPFOLD_DEVICE void fold_runs(const item_range* mine, const int* lengths) const {
    run<Run> runs[shape::rounds];
    WARPFOLD_UNROLL
    for (int r = 0; r < shape::rounds; ++r) runs[r].load(line_.items, mine[r].begin, line_.live ? lengths[r] : 0);
    WARPFOLD_UNROLL
    for (int r = 0; r < shape::rounds; ++r) {
      const auto total = runs[r].fold(0, job_.fold);
      if (lengths[r] < 0 || !line_.live) continue;
      job_.write(output_of(unit_in(r)), line_.place,
                 lengths[r] > 0 ? job_.fold.finish(total.get()) : job_.fold.finish_empty());
    }
  }

  /// Gives each unit a group of lane groups, whose size is a power of two. Lines the groups up from the largest to the
  /// smallest, so that each starts at a multiple of its size and none straddles two rounds. Gives the number of places
  /// in the line-up, where a place is one lane group in one round.
  [[nodiscard]] WARPFOLD_DEVICE int line_up(int unit, int64_t begin, int length) const {
    const bool speaks = warp().column() == 0 && length > 0;
    const int size = speaks ? 2 << simt::highest_bit(static_cast<uint32_t>(length - 1) / shape::run) : 0;
    int places = 0;
    int start = 0;
    for (int each = warp().lane_groups(); each > 1; each /= 2) {
      const uint32_t alike = simt::ballot(size == each);
      if (size == each) start = places + (simt::count_bits(alike & lanes_below()) * each);
      places += simt::count_bits(alike) * each;
    }
    simt::warp_barrier();
    if (speaks)
      storage_.of_lane_group[warp().lane_group()] = {begin, static_cast<uint16_t>(length), static_cast<uint16_t>(size),
                                                     unit};
    WARPFOLD_UNROLL_BY(1)
    for (int place = start; place < start + size; place += 2)
      storage_.lane_group_of_pair[place >> 1] = static_cast<uint8_t>(warp().lane_group());
    simt::warp_barrier();
    return places;
  }

  /// Folds units with a group of lane groups each. Each lane group passes its own unit, or a `length` of 0 for none.
  WARPFOLD_DEVICE void fold_in_groups(int unit, int64_t begin, int length) const {
    if (simt::ballot(length > 0) == 0) return;
    const int places = line_up(unit, begin, length);

    for (int start = 0; start < places; start += largest_batch(job_)) fold_rounds<shape::rounds>(start, places);
  }

  /// Folds up to `Rounds` rounds of the line-up, from place `start`. Every round is loaded before any is folded.
  template <int Rounds>
  WARPFOLD_DEVICE void fold_rounds(int start, int places) const {
    const int place = start + warp().lane_group();
    const batch_storage::group group =
        storage_.of_lane_group[storage_.lane_group_of_pair[lesser(place, places - 1) >> 1]];
    const int rows = place < places && line_.live ? group.length : 0;
    const int number = place & (group.size - 1);  // Of this lane group in its group.
    const int skipped = number * shape::run;
    run<shape::run> mine;
    mine.load(line_.items, group.begin + skipped, lesser(rows - skipped, shape::run));
    if constexpr (Rounds > 1) {
      if (start + warp().lane_groups() < places) fold_rounds<Rounds - 1>(start + warp().lane_groups(), places);
    }

    const auto busy_lane_groups = static_cast<int>((rows + shape::run - 1U) / shape::run);
    const auto total = fold_lane_groups(mine.fold(skipped, job_.fold), number, busy_lane_groups, warp(), job_.fold);
    if (number == 0 && busy_lane_groups > 0)
      job_.write(output_of(group.unit), line_.place, job_.fold.finish(total.get()));
  }

  /// Folds long units with the whole warp, or queues them. Each lane group passes its own unit, with `mine` empty if
  /// the unit is already done.
  WARPFOLD_DEVICE void fold_or_queue(int own_unit, item_range mine) const {
    const bool speaks = warp().column() == 0 && mine.length > 0;
    if (simt::ballot(speaks) == 0) return;
    // A batch that is far heavier than most, as in a graph sorted by degree, queues every segment that it can.
    const bool heavy = mine.length > queue_.least_rows;
    const bool crowded = simt::count_bits(simt::ballot(speaks && heavy)) > 4 && job_.lines.column_tiles() == 1;
    const bool queued = queue_.capacity > 0 && (mine.length > queue_.most_unqueued || (crowded && heavy));
    // A segment is queued once, for all its column tiles.
    const bool acts = speaks && (!queued || column_tile_ == 0);
    const int64_t entry = acts && queued ? reserve_entries(queue_, mine.length) : -1;

    for (uint32_t todo = simt::ballot(acts); todo != 0; todo &= todo - 1) {
      const int lane = simt::lowest_bit(todo);
      const int unit = detail::broadcast(own_unit, lane);
      const item_range segment = detail::broadcast(mine, lane);
      const int64_t its_entry = detail::broadcast(entry, lane);
      if (its_entry >= 0 && fill_entries(queue_, its_entry, segment, output_of(unit))) continue;

      const int64_t end_column_tile = its_entry >= 0 ? job_.lines.column_tiles() : column_tile_ + 1;
      for (int64_t column_tile = column_tile_; column_tile < end_column_tile; ++column_tile) {
        write_column_tile(job_, output_of(unit), column_tile,
                          fold_long<segment_tuning::unqueued_tile_items, Accumulates>(job_, column_tile, segment.begin,
                                                                                      0, segment.length));
      }
    }
  }

  const Job& job_;
  const Segments& segments_;
  const piece_queue& queue_;
  batch_storage& storage_;
  int64_t items_, segment_, column_tile_;
  own_line line_;
};

}  // namespace warpfold::detail
