// Rolling windows on the CPU: how they are shared among threads, and doubled. fold/windows.hpp explains doubling.
//
// The templates and the interpreter each bring their own array of one fold's states, which has:
//   lift(task, rows, place)                      lifts some rows of the task's line, to consecutive places
//   join(count, left, left_step, right, out)     the places of the right operands and of the results step by 1
//   copy(count, from, to)
//   may_be_absent(), is_present(place), drop(place)
//   roll_in_lanes(task, rows)                    puts the state of each window at the first places, or returns false
#pragma once

#include <vector>

#include <warpfold/cpu/threads.hpp>
#include <warpfold/fold/windows.hpp>

namespace warpfold::detail {

/// Some consecutive results of one line, whose windows are all of one kind.
struct window_task {
  enum class windows : uint8_t { too_short, leading, whole, trailing };
  windows kind;
  item_range results;  // Within the segment.
  int64_t origin;      // The segment's first row.
  int64_t line;
};

class window_tasks {
 public:
  window_tasks(const line_windows& windows, int64_t segments, int64_t lines)
      : windows_(windows), lines_(lines), items_(segments * windows.length * lines) {
    using enum window_task::windows;
    const int64_t length = windows.length;
    const bool has_enough = windows.min_count <= lesser(length, windows.span());
    const int64_t begin = has_enough ? greater<int64_t>(windows.min_count - windows.ahead - 1, 0) : length;
    const int64_t end = has_enough ? lesser(length - windows.min_count + windows.behind + 1, length) : length;
    // Each task lifts a window more than its results.
    const int64_t most = greater<int64_t>(lesser<int64_t>(8 * windows.span(), 1 << 13), 2 * windows.span());
    const int64_t chunk = greater<int64_t>(most, 1024);
    add(too_short, begin, chunk);
    add(leading, lesser(windows.behind, end), length);
    add(whole, lesser(length - windows.ahead, end), chunk);
    add(trailing, end, length);
    add(too_short, length, chunk);
    count_ = segments * tasks_each_ * lines;
  }

  /// The states that a thread needs room for.
  [[nodiscard]] int64_t room() const { return room_; }

  /// The lanes need about twice that, so they take no window that is a large part of a large input.
  [[nodiscard]] bool suit_lanes(int64_t most_rows) const {
    return windows_.span() <= lesser(greater<int64_t>(items_ / 16, 4096), most_rows);
  }

  /// Calls `start()` on each thread, and then what it gives for each of the thread's tasks. Neighbouring lines come
  /// one after another, so that they share the cache.
  template <class Start>
  void for_each(const cpu& where, const Start& start) const {
    const int threads = thread_count(where, items_, greater<int64_t>(2 * room_, 1 << 14));
    for_each_piece(threads, threads, [&](int64_t share) {
      auto use = start();
      for (int64_t number = count_ * share / threads; number < count_ * (share + 1) / threads; ++number) {
        check_interruption();
        use(at(number));
      }
    });
  }

 private:
  struct zone {
    window_task::windows kind;
    int64_t begin, end, chunk, first_task;
  };

  void add(window_task::windows kind, int64_t end, int64_t chunk) {
    const int64_t begin = zones_.empty() ? 0 : zones_.back().end;
    if (end <= begin) return;
    zones_.push_back({kind, begin, end, chunk, tasks_each_});
    tasks_each_ += divide_up(end - begin, chunk);
    const int64_t results = lesser(end - begin, chunk);
    if (kind == window_task::windows::leading) room_ = greater(room_, end + windows_.ahead);
    else if (kind != window_task::windows::too_short)
      room_ = greater(room_, results + lesser(results + windows_.span() - 1, windows_.length));
  }

  [[nodiscard]] window_task at(int64_t number) const {
    const int64_t task = number / lines_ % tasks_each_;
    const zone* own = &zones_.back();
    while (own->first_task > task) --own;
    const int64_t begin = own->begin + ((task - own->first_task) * own->chunk);
    return {own->kind,
            {begin, lesser(own->chunk, own->end - begin)},
            number / lines_ / tasks_each_ * windows_.length,
            number % lines_};
  }

  line_windows windows_;
  int64_t lines_, items_;
  std::vector<zone> zones_;
  int64_t tasks_each_ = 0, count_ = 0, room_ = 0;
};

/// For use by one thread.
class window_roller {
 public:
  explicit window_roller(const line_windows& windows) : windows_(windows) {}

  /// Works out the state of each of the task's windows, which must not be `too_short`. Gives the place of the first.
  template <class States>
  int64_t roll(States& states, const window_task& task) {
    const int64_t start = windows_.start_of(task.results.begin);
    const int64_t end = lesser(task.results.begin + task.results.length + windows_.ahead, windows_.length);
    const item_range rows{start, end - start};
    if (task.kind == window_task::windows::whole && states.roll_in_lanes(task, rows)) return 0;

    states.lift(task, rows, 0);
    const bool counts = states.may_be_absent() && windows_.min_count > 1;
    if (counts) count_present(states, task, rows);
    const int64_t first = task.kind == window_task::windows::leading
                              ? scan(states, task.results, rows.length)
                              : double_up(states, task.results.length, rows.length);
    for (int64_t k = 0; counts && k < task.results.length; ++k) {
      if (!has_enough_[k]) states.drop(first + k);
    }
    return first;
  }

 private:
  template <class States>
  void count_present(const States& states, const window_task& task, item_range rows) {
    has_enough_.resize(task.results.length);
    int64_t present = 0;
    int64_t left = 0;
    int64_t right = 0;
    for (int64_t k = 0; k < task.results.length; ++k) {
      const int64_t start = windows_.start_of(task.results.begin + k) - rows.begin;
      for (; right < start + windows_.rows_of(task.results.begin + k); ++right)
        present += states.is_present(right) ? 1 : 0;
      for (; left < start; ++left) present -= states.is_present(left) ? 1 : 0;
      has_enough_[k] = present >= windows_.min_count;
    }
  }

  /// At each level of the tree, every right half takes its left half's total.
  template <class States>
  int64_t scan(States& states, item_range results, int64_t rows) const {
    for (int64_t width = 1; width < rows; width *= 2) {
      check_interruption();
      for (int64_t right = width; right < rows; right += 2 * width)
        states.join(lesser(width, rows - right), right - 1, 0, right, right);
    }
    for (int64_t place = rows; place < results.begin + results.length + windows_.ahead; ++place)
      states.copy(1, rows - 1, place);
    return results.begin + windows_.ahead;
  }

  /// The totals are doubled where they lie, and the rests follow them.
  template <class States>
  int64_t double_up(States& states, int64_t results, int64_t rows) const {
    const int64_t span = windows_.span();
    int64_t begun = 0;  // The first so many windows have a rest.
    for (int64_t size = 1;; size *= 2) {
      check_interruption();
      if ((span & size) != 0) {
        const int64_t skipped = span & -(2 * size);
        const int64_t reached = greater(lesser(results, rows - skipped), begun);
        if (begun > 0) states.join(begun, skipped, 1, rows, rows);
        if (reached > begun) states.copy(reached - begun, skipped + begun, rows + begun);
        begun = reached;
      }
      if (2 * size > span) return rows;
      if (size < rows) states.join(rows - size, 0, 1, size, 0);
    }
  }

  line_windows windows_;
  std::vector<bool> has_enough_;
};

}  // namespace warpfold::detail
