// The templates' rolling windows on the CPU.
#pragma once

#include <warpfold/cpu/leaves/lane_windows.hpp>
#include <warpfold/cpu/leaves/typed_lanes.hpp>
#include <warpfold/cpu/rolling/tasks.hpp>

namespace warpfold::detail {

/// One thread's states, as tasks.hpp describes them.
template <class Job>
class window_states {
  using fold_type = typename Job::fold_type;
  using state = typename Job::state;
  using present_state = typename fold_type::present_state;
  static constexpr bool sparse = detail::may_be_absent<state>;
  static constexpr bool is_plain = trivially_copyable<state>;

 public:
  window_states(const Job& job, const line_windows& windows, const window_tasks& tasks)
      : job_(job),
        windows_(windows),
        cells_(uninitialised<cell>(tasks.room())),
        in_lanes_(tasks.suit_lanes(most_lane_rows)) {}

  void lift(const window_task& task, item_range rows, int64_t place) {
    const auto& line = job_.line(task.line);
    for (int64_t row = rows.begin; row < rows.begin + rows.length; ++row)
      put(place++, job_.fold.lift(line[task.origin + row], row));
  }

  void join(int64_t count, int64_t left, int left_step, int64_t right, int64_t out) {
    for (int64_t k = 0; k < count; ++k) put(out + k, job_.fold.combine(at(left + (k * left_step)), at(right + k)));
  }

  void copy(int64_t count, int64_t from, int64_t to) {
    for (int64_t k = 0; k < count; ++k) put(to + k, at(from + k));
  }

  static bool may_be_absent() { return sparse; }
  [[nodiscard]] bool is_present(int64_t place) const { return detail::is_present(at(place)); }
  void drop([[maybe_unused]] int64_t place) {
    if constexpr (sparse) put(place, state());
  }

  bool roll_in_lanes([[maybe_unused]] const window_task& task, [[maybe_unused]] item_range rows) {
    if constexpr (rolls_in_lanes<fold_type>) {
      if (!in_lanes_) return false;
      const auto& line = job_.line(task.line);
      auto* const items = lanes_.items(rows.length);
      for (int64_t k = 0; k < rows.length; ++k)
        items[k] = typed_lanes<fold_type>::number_for(line[task.origin + rows.begin + k]);
      unpack_lanes(static_cast<int>(task.results.length));
    }
    return rolls_in_lanes<fold_type>;
  }

  void write(const window_task& task, int64_t place) const {
    for (int64_t result = task.results.begin; result < task.results.begin + task.results.length; ++result) {
      state total = at(place++);
      detail::count_indices_from<fold_type>(windows_.start_of(result), total);
      job_.write(task.origin + result, task.line, job_.fold.finish(std::move(total)));
    }
  }

 private:
  struct alignas(state) bytes {
    char each[sizeof(state)];
  };
  using cell = choose_t<is_plain, bytes, maybe<state>>;

  template <class Fold>
  struct lanes_for : type_is<none> {};
  template <rolls_in_lanes Fold>
  struct lanes_for<Fold> : type_is<lane_windows<lane_t<Fold>>> {};

  [[nodiscard]] const state& at(int64_t place) const {
    if constexpr (is_plain) return reinterpret_cast<const state*>(cells_.get())[place];
    else return cells_.get()[place].value;
  }

  void put(int64_t place, state total) {
    if constexpr (is_plain) ::new (static_cast<void*>(cells_.get() + place)) state(total);
    else cells_.get()[place].set(std::move(total));
  }

  void unpack_lanes(int results) {
    const auto steps =
        rolling_lane_fold_of<fold_type, sparse>(fold_type::skips_nan ? absent_if::nan : absent_if::marked);
    const auto span = static_cast<int>(windows_.span());
    auto* const room = reinterpret_cast<char*>(cells_.get());
    // Without their flags the states are shorter, and so move apart, the last one first.
    present_.resize(sparse ? results : 0);
    lanes_.roll(steps, results, span, windows_.min_count,
                {room, sparse ? present_.data() : nullptr, sizeof(present_state)});
    if constexpr (sparse) {
      for (int k = results - 1; k >= 0; --k)
        put(k, detail::present_if(present_[k] != 0, from_bytes<present_state>(room + (k * sizeof(present_state)))));
    }
  }

  const Job& job_;
  line_windows windows_;
  counted_ptr<cell> cells_;
  bool in_lanes_;
  typename lanes_for<fold_type>::type lanes_;
  std::vector<uint8_t> present_;
};

/// Rolls down `segments` of one length, which lie back to back. Requires that there are items.
template <class Job>
void cpu_rolling(const cpu& where, const Job& job, int64_t segments, const line_windows& windows) {
  const window_tasks tasks(windows, segments, job.lines.count);
  tasks.for_each(where, [&] {
    return [&, states = window_states<Job>(job, windows, tasks),
            roller = window_roller(windows)](const window_task& task) mutable {
      if (task.kind != window_task::windows::too_short) return states.write(task, roller.roll(states, task));
      for (int64_t k = 0; k < task.results.length; ++k)
        job.write(task.origin + task.results.begin + k, task.line, job.fold.finish_absent());
    };
  });
}

}  // namespace warpfold::detail
