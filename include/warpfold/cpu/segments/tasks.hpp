// Cuts segments into tasks with about equal numbers of items. A task is several consecutive whole units, or a piece of
// a unit that is too long for one task.
#pragma once

#include <vector>

#include <warpfold/cpu/threads.hpp>
#include <warpfold/fold/segments.hpp>
#include <warpfold/host/bad_places.hpp>

namespace warpfold::detail {

/// Throws if a listed segment is bad.
template <class Segments>
void check_segment(const char* call, const Segments& segments, int64_t segment, int64_t items) {
  if constexpr (instance_of<Segments, listed_segments>) {
    const auto [end, begin] = segments.bounds[segment];
    if (!is_good_segment(static_cast<int64_t>(begin), static_cast<int64_t>(end), items))
      throw_bad_segment(call, segment, begin, end, items);
  }
}

/// The back end to use for writing to `Out`. The bits of a `std::vector<bool>` share words, so only one thread may
/// write them.
template <class Out>
cpu writing_to(const cpu& where) {
  return same<decltype(*declval<Out&>()), std::vector<bool>::reference> ? cpu{1} : where;
}

/// The log2 of the widest column tile for `lines` lines of `length` items that are folded in lanes. Nearer lines are
/// read a row of the tile at a time, so their tiles are as wide as leaves one for each thread.
inline int log_lane_tile(const cpu& where, int64_t lines, int64_t length, bool lines_are_nearer) {
  const int64_t width = lines_are_nearer ? greater<int64_t>(lines / thread_count(where, lines * length, 1 << 14), 256)
                                         : greater<int64_t>((1 << 14) / greater<int64_t>(length, 1), 16);
  return lesser(63 - __builtin_clzll(width), log_cpu_column_tile);
}

/// The units from `first` up to `end`; or, if `first == end`, one piece of unit `first`. A unit's pieces are
/// consecutive tasks, and all but the last have the same length, a power of two.
struct task {
  int64_t first, end;
  item_range piece{};
};

template <class Job, class Segments>
class task_list {
 public:
  /// Reads every segment's bounds, and so throws for a bad one before anything is written.
  task_list(const char* call, const cpu& given, const Job& job, const Segments& segments,
            int64_t longest_piece = highest<int64_t>())
      : job_(job), segments_(segments), items_(job.input.count()), units_(segments.count() * job.lines.column_tiles()) {
    const cpu where = writing_to<decltype(job.out)>(given);
    std::vector<double> group_costs(divide_up(units_, group));
    for_each_piece(thread_count(where, units_, 64 * group), std::ssize(group_costs), [&](int64_t g) {
      const int64_t end = lesser((g + 1) * group, units_);
      __uint128_t rows = 0;
      if constexpr (same<Segments, even_segments>) {
        rows = static_cast<__uint128_t>(end - (g * group)) * static_cast<uint64_t>(segments.length + overhead);
      } else {
        for (int64_t unit = g * group; unit < end; ++unit) {
          check_segment(call, segments, job.lines.segment_of(unit), items_);
          rows += static_cast<uint64_t>(range_of(unit).length + overhead);
        }
      }
      group_costs[g] = static_cast<double>(rows);
    });

    double total = 0;
    for (const double cost : group_costs) total += cost;
    threads_ = thread_count(where, static_cast<int64_t>(lesser(total, 0x1p50)), (1 << 14) >> job.lines.log_width);
    // With 16 tasks or more per thread, the threads' shares differ little.
    // But the caller alone joins the pieces of a column tile, line by line, so those are kept longer.
    const double least = job.lines.log_width > 4 ? lesser(total / threads_ / 2, 1024.0) : 0;
    if (threads_ > 1) cut(group_costs, greater(total / threads_ / 16, least), longest_piece);
    else tasks_.push_back({.first = 0, .end = units_});
  }

  [[nodiscard]] int threads() const { return threads_; }
  [[nodiscard]] int64_t size() const { return std::ssize(tasks_); }
  const task& operator[](int64_t i) const { return tasks_[i]; }

  [[nodiscard]] item_range range_of(int64_t unit) const { return segments_.at(job_.lines.segment_of(unit), items_); }

  /// Calls `work(i)` for each task. Costs are only estimates, so each thread takes whichever task is next.
  template <class Work>
  void for_each(const Work& work) const {
    int64_t next = 0;
    const auto take = [&] { return __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED); };
    for_each_piece(threads_, threads_, [&](int64_t /*thread*/) {
      for (int64_t i = take(); i < size(); i = take()) work(i);
    });
  }

 private:
  // Costs are summed over groups of this many units. Units are costed singly only in a group that exceeds one task.
  static constexpr int64_t group = 256;
  static constexpr int64_t overhead = 16;  // The fixed cost of a unit, in items.

  void cut(const std::vector<double>& group_costs, double target, int64_t longest_piece) {
    int64_t first = 0;
    double load = 0;
    const auto close_at = [&](int64_t end) {
      if (first < end) tasks_.push_back({.first = first, .end = end});
      first = end;
      load = 0;
    };
    for (int64_t unit = 0; unit < units_;) {
      if (unit % group == 0 && group_costs[unit / group] <= target) {
        load += group_costs[unit / group];
        unit = lesser(unit + group, units_);
      } else if (const int64_t length = range_of(unit).length; static_cast<double>(length) <= target) {
        load += static_cast<double>(length + overhead);
        ++unit;
      } else {
        close_at(unit);
        const int64_t piece = floor_power_of_two(lesser(static_cast<int64_t>(target), longest_piece));
        for (int64_t at = 0; at < length; at += piece) tasks_.push_back({unit, unit, {at, lesser(piece, length - at)}});
        first = ++unit;
      }
      if (load >= target) close_at(unit);
    }
    close_at(units_);
  }

  const Job& job_;
  const Segments& segments_;
  int64_t items_, units_;
  int threads_ = 1;
  std::vector<task> tasks_;
};

}  // namespace warpfold::detail
