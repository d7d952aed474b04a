// A warp's scan of a batch of units of any lengths. The warp cuts each unit into runs, and fills a step with the runs
// of as many whole units as fit, in order. A longer unit takes several steps, and a far longer one is queued as tiles.
#pragma once

#include <warpfold/gpu/scan/queue.hpp>
#include <warpfold/gpu/scan/runs.hpp>
#include <warpfold/gpu/scan/tiny.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

struct alignas(16) step_run {
  static constexpr int continued = 1 << 15;  // A flag in `number`: the unit began in an earlier step.
  int64_t row;
  uint16_t rows;    // The rows of the unit that this step covers, from this run on.
  uint16_t number;  // The run's number among its unit's runs in this step.
  int column_tile;
};

/// A warp's shared memory.
template <class Job>
struct step_storage {
  using shape = step_shape<Job>;
  step_run runs[shape::rounds * warp_lanes];
  union {
    choose_t<(shape::rounds > 1), slot<typename Job::state>[shape::rounds * warp_lanes], none> lasts;
    round_stage<typename Job::state, shape::run> stage;
  };
};

struct scan_unit {
  item_range rows;
  int64_t column_tile;
};

/// The whole warp must call each member.
template <class Job>
class batch_scanner {
  using shape = step_shape<Job>;
  using held = slot<typename Job::state>;
  using runs_type = scanned_runs<Job, shape, false>;
  /// While bit l of a unit's count of finished steps is set, entry l holds the total of 2^l of those steps.
  using step_totals = held[31];

 public:
  WARPFOLD_DEVICE batch_scanner(const Job& job, const tile_queue& queue, const queue_rule& rule,
                                step_storage<Job>& storage)
      : job_(job), queue_(queue), rule_(rule), storage_(storage) {}

  /// Scans `unit_at(0)` up to `unit_at(count)`.
  template <class UnitAt>
  WARPFOLD_DEVICE void scan(int count, const UnitAt& unit_at) {
    bool tiny_are_done = false;
    if constexpr (!Job::is_table && shape::rounds > 1) {
      const auto segment_at = [&](int unit) { return unit_at(unit).rows; };
      tiny_are_done = detail::are_mostly_tiny(count, segment_at);
      if (tiny_are_done && !detail::scan_tiny_segments(job_, count, segment_at)) return;
    }
    const auto left_at = [&](int number) {
      scan_unit unit = unit_at(number);
      if (tiny_are_done && unit.rows.length <= tiny_rows) unit.rows.length = 0;
      return unit;
    };

    step_totals totals;
    for (int steps = 0; next_ < count; ++steps) {
      const uint32_t earlier = steps_of_next_;
      const int runs = fill(count, left_at, steps >= scan_tuning::late_steps);
      if (runs > 0) scan_step(runs, earlier, totals);
    }
  }

 private:
  [[nodiscard]] WARPFOLD_DEVICE lane_grouping warp() const { return {job_.lines.log_width}; }
  [[nodiscard]] WARPFOLD_DEVICE int own_run(int r) const { return (r * warp().lane_groups()) + warp().lane_group(); }

  /// Chooses the units of the next step, and records the first run of each. Gives the number of runs in the step.
  template <class UnitAt>
  WARPFOLD_DEVICE int fill(int count, const UnitAt& unit_at, bool is_late) {
    const int room = shape::rounds * warp().lane_groups();
    const int step_rows = step_rows_of(job_);
    const int lane = lane_index();
    simt::warp_barrier();
    WARPFOLD_UNROLL
    for (int r = 0; r < shape::rounds; ++r) storage_.runs[(r * warp_lanes) + lane].rows = 0;
    simt::warp_barrier();

    int used = 0;
    while (next_ < count && used < room) {
      const bool exists = lane < count - next_;
      const scan_unit unit = unit_at(exists ? next_ + lane : next_);
      const int64_t done = lane == 0 ? int64_t{steps_of_next_} * step_rows : 0;
      const auto rows =
          static_cast<uint32_t>(exists ? lesser<int64_t>(unit.rows.length - done, step_rows + 1) : step_rows + 1);
      const auto runs = static_cast<int>((rows + shape::run - 1) / shape::run);
      const int end = used + running_sum(runs);
      const auto note = [&](int first_run) {
        storage_.runs[first_run] = {unit.rows.begin + done, static_cast<uint16_t>(lesser<uint32_t>(rows, step_rows)),
                                    static_cast<uint16_t>(done > 0 ? step_run::continued : 0),
                                    static_cast<int>(unit.column_tile)};
      };

      if (const int taken = simt::count_bits(simt::ballot(end <= room)); taken > 0) {
        if (lane < taken && runs > 0) note(end - runs);
        used = detail::broadcast(end, taken - 1);
        next_ += taken;
        steps_of_next_ = 0;
        if (taken < warp_lanes && simt::ballot(lane == taken && unit.rows.length > most_unqueued(is_late)) == 0 &&
            used > 0)
          break;
      } else if (const scan_unit first = detail::broadcast(unit); steps_of_next_ == 0 && passes_on(first, is_late)) {
        ++next_;
      } else {
        if (used > 0) break;
        if (lane == 0) note(0);
        ++steps_of_next_;
        used = room;
      }
    }
    simt::warp_barrier();
    return used;
  }

  [[nodiscard]] WARPFOLD_DEVICE int64_t most_unqueued(bool is_late) const {
    return is_late ? rule_.most_when_late : rule_.most_unqueued;
  }

  /// Queues a long unit, and says whether this warp is rid of it. A segment is queued once, for all its column tiles.
  /// If the queue is full, which only overlapping segments can cause, the segment's other column tiles go unwritten.
  [[nodiscard]] WARPFOLD_DEVICE bool passes_on(const scan_unit& unit, bool is_late) const {
    return unit.rows.length > most_unqueued(is_late) && (unit.column_tile > 0 || add_tiles(queue_, unit.rows));
  }

  /// Scans one step of `count` runs. The step's first unit has already had `earlier` steps.
  WARPFOLD_DEVICE void scan_step(int count, uint32_t earlier, step_totals& totals) const {
    typename runs_type::lane_states states = {};
    runs_type runs(job_, states);
    int numbers[shape::rounds] = {};
    const auto is_busy = [&](int r) { return r == 0 || r * warp().lane_groups() < count; };
    start(runs, numbers, is_busy, int64_t{earlier} * step_rows_of(job_));

    int all_numbers = 0;
    for (const int number : numbers) all_numbers |= number & (step_run::continued - 1);
    WARPFOLD_UNROLL_BY(1)
    for (int distance = 1; simt::ballot(all_numbers >= distance) != 0; distance *= 2) {
      share_lasts(runs);
      WARPFOLD_UNROLL
      for (int r = 0; r < shape::rounds; ++r) {
        const bool joins = (numbers[r] & distance) != 0;
        const held left = last_of(runs, own_run(r) - (joins ? (numbers[r] & (distance - 1)) + 1 : 0));
        if (joins) runs.prepend(r, left);
      }
    }

    if (steps_of_next_ > earlier) push_total(runs, earlier, totals);
    const auto continues = [&](int r) { return numbers[r] >= step_run::continued; };
    WARPFOLD_UNROLL_BY(1)
    for (uint32_t rest = earlier; rest != 0; rest &= rest - 1)
      runs.take_outer(totals[simt::lowest_bit(rest)], continues);
    runs.settle(continues, [&](int r) { return numbers[r] == 0; });

    WARPFOLD_UNROLL
    for (int r = 0; r < shape::rounds; ++r) {
      if (!is_busy(r)) break;
      if constexpr (!Job::is_table && shape::rounds > 1) {
        const run_place first = place_of(storage_.runs[r * warp_lanes]);
        if (simt::ballot(first.rows >= warp_lanes * shape::run) != 0) {
          runs.store_adjacent(r, first, storage_.stage);
          continue;
        }
      }
      runs.store(
          r, [&](int lane_group) { return place_of(storage_.runs[(r * warp().lane_groups()) + lane_group]); },
          storage_.stage);
    }
  }

  [[nodiscard]] WARPFOLD_DEVICE run_place place_of(step_run run) const {
    const int64_t line = Job::is_table ? warp().line_in(run.column_tile) : 0;
    return {run.row, line, line < job_.lines.count ? run.rows : 0, run.number == 0};
  }

  /// Derives each run's place from the first run of its unit, and then loads the run and scans it by itself.
  template <class IsBusy>
  WARPFOLD_DEVICE void start(runs_type& runs, int (&numbers)[shape::rounds], const IsBusy& is_busy,
                             int64_t rows_done) const {
    item_run<shape::run, typename Job::view_type::item, typename Job::fold_type> items[shape::rounds];
    int latest = 0;  // The latest run, in earlier rounds, that starts a unit.
    WARPFOLD_UNROLL
    for (int r = 0; r < shape::rounds; ++r) {
      if (!is_busy(r)) break;
      const uint32_t firsts = simt::ballot(storage_.runs[own_run(r)].rows != 0);
      const auto last_among = [&](uint32_t lanes) {
        return lanes == 0 ? latest : (r * warp().lane_groups()) + (simt::highest_bit(lanes) >> warp().log_width);
      };
      const int first = last_among(firsts & ((lanes_below() * 2) + 1));
      latest = last_among(firsts);

      step_run mine = storage_.runs[first];
      const int number = own_run(r) - first;
      const int rows = greater(mine.rows - (number * shape::run), 0);
      numbers[r] = rows > 0 ? mine.number + number : 0;
      mine = {mine.row + (number * shape::run), static_cast<uint16_t>(rows), static_cast<uint16_t>(numbers[r]),
              mine.column_tile};
      simt::warp_barrier();
      if (number > 0 && warp().column() == 0) storage_.runs[own_run(r)] = mine;
      const run_place place = place_of(mine);
      items[r].load(job_.line(place.rows > 0 ? place.line : 0), place.row, lesser(place.rows, shape::run));
    }
    simt::warp_barrier();
    WARPFOLD_UNROLL
    for (int r = 0; r < shape::rounds; ++r) {
      const int64_t position =
          (numbers[r] >= step_run::continued ? rows_done : 0) + ((numbers[r] & (step_run::continued - 1)) * shape::run);
      runs.set_count(r, items[r].count());
      runs.start(r, [&](int k) { return items[r].lifted(k, position, job_.fold); });
    }
  }

  /// Makes the runs' last states known to `last_of`.
  WARPFOLD_DEVICE void share_lasts(const runs_type& runs) const {
    if constexpr (shape::rounds > 1) {
      simt::warp_barrier();
      WARPFOLD_UNROLL
      for (int r = 0; r < shape::rounds; ++r) storage_.lasts[(r * warp_lanes) + lane_index()] = runs.last(r);
      simt::warp_barrier();
    }
  }

  [[nodiscard]] WARPFOLD_DEVICE held last_of(const runs_type& runs, int run) const {
    const int place = (run << warp().log_width) + warp().column();
    if constexpr (shape::rounds > 1) return storage_.lasts[place];
    else return shuffle(runs.last(0), place);
  }

  /// Adds a step's total to `totals`, when one unit fills the step. It overwrites no total that the step itself needs.
  WARPFOLD_DEVICE void push_total(const runs_type& runs, uint32_t earlier, step_totals& totals) const {
    held total = shuffle(runs.last(shape::rounds - 1), warp_lanes - (1 << warp().log_width) + warp().column());
    if (place_of(storage_.runs[0]).rows == 0) return;
    const int finished = simt::lowest_bit(~earlier);
    WARPFOLD_UNROLL_BY(1)
    for (int level = 0; level < finished; ++level) total = detail::join(totals[level], total, job_.fold);
    totals[finished] = total;
  }

  const Job& job_;
  const tile_queue& queue_;
  const queue_rule& rule_;
  step_storage<Job>& storage_;
  int next_ = 0;                // The first unit that is not done.
  uint32_t steps_of_next_ = 0;  // The steps that unit `next_` has already had.
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
