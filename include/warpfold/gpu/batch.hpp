// A warp's fold of a batch of units of any lengths. Each goes one of four ways:
//
//   up to a run               a seat folds it alone
//   up to a run for each seat a group of seats does, beside other groups
//   up to a piece             the whole warp does
//   longer                    it is queued
#pragma once

#include <warpfold/gpu/queue.hpp>

namespace warpfold::detail {

/// A warp's shared memory: for each place in the rounds of grouped seats, the seat whose unit it works on.
struct seat_owners {
  uint16_t of_pair[warp_lanes * warp_lanes / 2];  // Groups are of even sizes.
};

/// A batch is of one band in neighbouring segments; but where the lines of a table are each a single segment, it is of
/// neighbouring bands.
template <class Job, class Segments>
inline constexpr bool batches_bands = Job::is_table && same<Segments, even_segments>;

template <class Job>
WARPFOLD_HOST_DEVICE int largest_batch(const Job& job) {
  return seat_shape_t<Job>::rounds * seating{job.lines.log_width}.seats();
}

template <class Job, class Segments>
class batch_folder {
  using shape = seat_shape_t<Job>;
  using run = item_run<shape::run, typename Job::view_type::item>;

 public:
  /// Units are numbered from this segment and band.
  WARPFOLD_DEVICE batch_folder(const Job& job, const Segments& segments, const piece_queue& queue, seat_owners& owners,
                               int64_t segment, int64_t band)
      : job_(job),
        segments_(segments),
        queue_(queue),
        owners_(owners),
        items_(job.input.count()),
        segment_(segment),
        band_(band) {}

  /// Folds up to `largest_batch` units. The whole warp calls.
  WARPFOLD_DEVICE void fold(int count) const {
    uint32_t rounds_left = fold_alone(count);
    WARPFOLD_UNROLL_BY(1)
    for (int first = 0; simt::ballot(rounds_left != 0) != 0; first += warp().seats(), rounds_left >>= 1) {
      const bool left = (rounds_left & 1U) != 0;
      if (simt::ballot(left) == 0) continue;
      const stretch mine = left ? stretch_of(first + warp().seat()) : stretch{0, 0};
      const bool grouped = mine.length <= warp().seats() * shape::run;
      fold_in_groups(first, mine.begin, grouped ? static_cast<int>(mine.length) : 0);
      fold_or_queue(first, grouped ? stretch{0, 0} : mine);
    }
  }

 private:
  [[nodiscard]] WARPFOLD_DEVICE seating warp() const { return {job_.lines.log_width}; }
  [[nodiscard]] WARPFOLD_DEVICE int64_t segment_of(int unit) const {
    return batches_bands<Job, Segments> ? 0 : segment_ + unit;
  }
  [[nodiscard]] WARPFOLD_DEVICE int64_t band_of(int unit) const {
    return batches_bands<Job, Segments> ? band_ + unit : band_;
  }
  [[nodiscard]] WARPFOLD_DEVICE int64_t line_of(int unit) const { return warp().line_in(band_of(unit)); }
  [[nodiscard]] WARPFOLD_DEVICE bool is_live(int unit) const { return line_of(unit) < job_.lines.count; }
  [[nodiscard]] WARPFOLD_DEVICE stretch stretch_of(int unit) const {
    if constexpr (batches_bands<Job, Segments>) return {0, segments_.length};
    else return segments_.at(segment_of(unit), items_);
  }
  [[nodiscard]] WARPFOLD_DEVICE int64_t output_of(int unit) const {
    return batches_bands<Job, Segments> ? 0 : segments_.output(segment_of(unit));
  }

  WARPFOLD_DEVICE void load(run& items, int unit, int64_t first, int count) const {
    items.load(job_.line(is_live(unit) ? line_of(unit) : 0), first, count);
  }

  /// Gives a bit for each round in which this seat's unit was too long.
  [[nodiscard]] WARPFOLD_DEVICE uint32_t fold_alone(int count) const {
    const auto unit_in = [&](int round) { return (round * warp().seats()) + warp().seat(); };
    stretch mine[shape::rounds];
    WARPFOLD_UNROLL
    for (int r = 0; r < shape::rounds; ++r) {
      // Seats past the end read the last unit's bounds, since loads behind no branch overlap.
      mine[r] = stretch_of(lesser(unit_in(r), count - 1));
    }
    uint32_t too_long = 0;
    int lengths[shape::rounds];  // Negative where there is nothing to write.
    bool busy = false;
    WARPFOLD_UNROLL
    for (int r = 0; r < shape::rounds; ++r) {
      const bool exists = unit_in(r) < count;
      too_long |= exists && mine[r].length > shape::run ? 1U << r : 0U;
      lengths[r] =
          exists && mine[r].length <= shape::run && is_live(unit_in(r)) ? static_cast<int>(mine[r].length) : -1;
      busy = busy || lengths[r] >= 0;
    }
    if (simt::ballot(busy) == 0) return too_long;

    run runs[shape::rounds];
    WARPFOLD_UNROLL
    for (int r = 0; r < shape::rounds; ++r) load(runs[r], unit_in(r), mine[r].begin, lengths[r]);
    WARPFOLD_UNROLL
    for (int r = 0; r < shape::rounds; ++r) {
      const auto total = runs[r].fold(0, job_.fold);
      if (lengths[r] < 0) continue;
      job_.write(output_of(unit_in(r)), line_of(unit_in(r)),
                 lengths[r] > 0 ? job_.fold.finish(total.get()) : job_.fold.finish_empty());
    }
    return too_long;
  }

  /// A group has a power of two of seats, or none if `length` is 0.
  WARPFOLD_DEVICE static int group_size(int length) {
    return length == 0 ? 0 : 2 << simt::highest_bit(static_cast<uint32_t>(length - 1) / shape::run);
  }

  [[nodiscard]] WARPFOLD_DEVICE int number_in_group(int length) const {
    return warp().seat() & (group_size(length) - 1);
  }

  /// Lines the groups up from the largest to the smallest, so that each starts at a multiple of its size and none
  /// straddles two rounds. Gives the number of places.
  [[nodiscard]] WARPFOLD_DEVICE int line_up(int size) const {
    const bool speaks = warp().column() == 0;
    int places = 0;
    int start = 0;
    for (int each = warp().seats(); each > 1; each /= 2) {
      const uint32_t alike = simt::ballot(speaks && size == each);
      if (size == each) start = places + (simt::count_bits(alike & lanes_below()) * each);
      places += simt::count_bits(alike) * each;
    }
    simt::warp_barrier();
    if (speaks) {
      WARPFOLD_UNROLL_BY(1)
      for (int pair = 0; pair < size / 2; ++pair)
        owners_.of_pair[(start / 2) + pair] = static_cast<uint16_t>(warp().seat());
    }
    simt::warp_barrier();
    return places;
  }

  /// `length` is that of this seat's unit, or 0 if it is not for a group.
  WARPFOLD_DEVICE void fold_in_groups(int first, int64_t begin, int length) const {
    if (simt::ballot(length > 0) == 0) return;
    const int places = line_up(group_size(length));

    for (int start = 0; start < places; start += largest_batch(job_)) {
      run runs[shape::rounds];
      int owners[shape::rounds] = {};
      int lengths[shape::rounds] = {};
      WARPFOLD_UNROLL
      for (int r = 0; r < shape::rounds; ++r) {
        if (start + (r * warp().seats()) >= places) break;
        const int place = start + (r * warp().seats()) + warp().seat();
        owners[r] = place < places ? owners_.of_pair[place / 2] : 0;
        const int64_t its_begin = shuffle(slot<int64_t>::of(begin), owners[r] << warp().log_width).get();
        const int its_length = shuffle(slot<int>::of(length), owners[r] << warp().log_width).get();
        lengths[r] = place < places && is_live(first + owners[r]) ? its_length : 0;
        const int skipped = number_in_group(lengths[r]) * shape::run;
        load(runs[r], first + owners[r], its_begin + skipped, lesser(lengths[r] - skipped, shape::run));
      }
      WARPFOLD_UNROLL
      for (int r = 0; r < shape::rounds; ++r) {
        if (start + (r * warp().seats()) >= places) break;
        const int number = number_in_group(lengths[r]);
        const int busy_seats = (lengths[r] + shape::run - 1) / shape::run;
        const auto total =
            fold_seats(runs[r].fold(number * shape::run, job_.fold), number, busy_seats, warp(), job_.fold);
        const int unit = first + owners[r];
        if (number == 0 && lengths[r] > 0) job_.write(output_of(unit), line_of(unit), job_.fold.finish(total.get()));
      }
    }
  }

  /// `mine` is this seat's unit, or empty if that is done.
  WARPFOLD_DEVICE void fold_or_queue(int first, stretch mine) const {
    const bool speaks = warp().column() == 0 && mine.length > 0;
    if (simt::ballot(speaks) == 0) return;
    // A batch that is far heavier than most, as in a graph sorted by degree, passes on what it can.
    const bool heavy = mine.length > queue_.least_rows;
    const bool crowded = simt::count_bits(simt::ballot(speaks && heavy)) > 4 && job_.lines.bands() == 1;
    const bool queued = queue_.capacity > 0 && (((mine.length - 1) >> queue_.log_piece) > 0 || (crowded && heavy));
    // A segment is queued once, for all its bands.
    const bool acts = speaks && (!queued || band_of(first + warp().seat()) == 0);
    const int64_t entry = acts && queued ? queue_.reserve(mine.length) : -1;

    for (uint32_t todo = simt::ballot(acts); todo != 0; todo &= todo - 1) {
      const int lane = simt::lowest_bit(todo);
      const int unit = first + (lane >> warp().log_width);
      const stretch segment = shuffle(slot<stretch>::of(mine), lane).get();
      const int64_t its_entry = shuffle(slot<int64_t>::of(entry), lane).get();
      if (its_entry >= 0 && queue_.fill(its_entry, segment, output_of(unit))) continue;

      const int64_t end_band = its_entry >= 0 ? job_.lines.bands() : band_of(unit) + 1;
      for (int64_t band = band_of(unit); band < end_band; ++band) {
        write_band(job_, output_of(unit), band, fold_long(job_, band, segment.begin, 0, segment.length));
      }
    }
  }

  const Job& job_;
  const Segments& segments_;
  const piece_queue& queue_;
  seat_owners& owners_;
  int64_t items_, segment_, band_;
};

}  // namespace warpfold::detail
