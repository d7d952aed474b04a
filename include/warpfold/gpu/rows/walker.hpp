// A team's walk over one range of its lines: a whole segment, or a piece of one.
#pragma once

#include <warpfold/gpu/rows/runs.hpp>
#include <warpfold/gpu/rows/team.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

struct walk_task {
  int64_t segment, column_tile;
  item_range rows;  // Of the whole segment. There are none for a team that has no task.
  int64_t entry;    // For a piece: its place in the list, its number in its segment, and how many that has.
  int number, count;
};

/// Whole warps must call each member.
template <class Job>
class line_walker {
  static constexpr int run = walk_shape<Job>::run;
  using run_type = line_run<run, line_t<Job>>;
  template <class State>
  using subtree_totals = slot<State>[row_tuning::log_most_steps + 1];

 public:
  WARPFOLD_DEVICE line_walker(const Job& job, const walk_plan& plan, const line_team& team, const walk_task& task)
      : job_(job), plan_(plan), task_(task), team_(team) {}

  WARPFOLD_DEVICE void walk() {
    if constexpr (!Job::is_scan) {
      from_stage<0>(job_.steps.start(task_.rows.length));
    } else if constexpr (!Job::from_end) {
      scan_from_start();
    } else if (plan_.pass == 0) {
      publish(0, total_of(job_.fold, [](const auto& item) { return item; }), job_.fold);
    } else {
      scan_from_end();
    }
  }

 private:
  [[nodiscard]] WARPFOLD_DEVICE int64_t step_rows() const { return int64_t{run} << team_.log_size(); }
  /// Counted from the start of the segment.
  [[nodiscard]] WARPFOLD_DEVICE int64_t row_at(int step) const {
    return skipped_ + (step * step_rows()) + (team_.place() * run);
  }
  [[nodiscard]] WARPFOLD_DEVICE int rows_in(int step) const {
    return step >= 0 && step < steps_ ? static_cast<int>(lesser(length_ - (step * step_rows()), step_rows())) : 0;
  }
  [[nodiscard]] WARPFOLD_DEVICE int count_in(int step) const {
    return lesser(rows_in(step) - (team_.place() * run), run);
  }
  [[nodiscard]] WARPFOLD_DEVICE int members_in(int step) const { return (rows_in(step) + run - 1) / run; }

  [[nodiscard]] WARPFOLD_DEVICE run_type loaded(int step) const {
    run_type items;
    items.template load<false>(line_, task_.rows.begin + row_at(step), count_in(step));
    items.template load<true>(line_, task_.rows.begin + row_at(step), count_in(step));
    return items;
  }

  template <class ResultAt>
  WARPFOLD_DEVICE void write(int step, const ResultAt& result_at) const {
    const int64_t stride = plan_.lines.later.value();
    if (count_in(step) <= 0) return;
    detail::store_line_run<run>(
        job_.out + (plan_.lines.origin_of(number_) + ((task_.rows.begin + row_at(step)) * stride)), stride,
        count_in(step), result_at);
  }

  /// The fold of `term(item)` over the range.
  template <class Fold, class Term, class State = typename Fold::state>
  WARPFOLD_DEVICE slot<State> total_of(const Fold& fold, const Term& term) {
    subtree_totals<State> earlier;
    slot<State> whole{};
    run_type next = loaded(0);
    for (int step = 0; simt::ballot(step < steps_) != 0; ++step) {
      const run_type items = next;
      next = loaded(step + 1);
      const auto lifted = [&](int k) { return fold.lift(term(items.item(line_, k)), row_at(step) + k); };
      slot<State> total{};
      if (count_in(step) > 0) total = slot<State>::of(tree_below<run>(count_in(step), lifted, fold));
      total = team_.join_all(total, members_in(step), fold);
      if (step >= steps_) continue;
      const bool is_last = step == steps_ - 1;
      WARPFOLD_UNROLL_BY(1)
      for (uint32_t rest = is_last ? step : step & ~(step + 1); rest != 0; rest &= rest - 1)
        total = detail::join(earlier[simt::lowest_bit(rest)], total, fold);
      if (is_last) whole = total;
      else earlier[simt::lowest_bit(~step)] = total;
    }
    return whole;
  }

  /// In the end this is the total of the largest subtree of pieces that starts with `piece`.
  template <class State>
  [[nodiscard]] WARPFOLD_DEVICE slot<State>& cell(int stage, int piece) const {
    struct alignas(16) room {
      char bytes[largest_state<Job>()];
    };
    const int64_t place = (((stage * plan_.units) + unit_of(piece)) << plan_.team.log_width) + column_;
    return *reinterpret_cast<slot<State>*>(plan_.scratch.array<room>(plan_.totals_offset) + place);
  }
  [[nodiscard]] WARPFOLD_DEVICE int64_t unit_of(int piece) const {
    return ((task_.entry - task_.number + piece) * plan_.column_tiles.value()) + task_.column_tile;
  }

  /// Of two sibling subtrees of pieces, the warp that finishes later joins them, and climbs on.
  template <class State, class Fold>
  WARPFOLD_DEVICE void publish(int stage, const slot<State>& total, const Fold& fold) const {
    const bool keeps = length_ > 0 && team_.place() == 0;
    if (keeps) cell<State>(stage, task_.number) = total;
    for (int size = 1; size < task_.count; size *= 2) {
      const int left = task_.number & -(2 * size);
      if (left + size >= task_.count) continue;
      uint32_t* const counter = plan_.scratch.array<uint32_t>(plan_.counters_offset) + unit_of(left + size);
      simt::warp_barrier();
      if (simt::ballot(lane_index() == 0 && simt::arrive(counter, 2)) == 0) return;
      simt::warp_barrier();
      if (keeps)
        cell<State>(stage, left) = detail::join(cell<State>(stage, left), cell<State>(stage, left + size), fold);
    }
  }

  template <int S, class Known>
  WARPFOLD_DEVICE void from_stage(const Known& known) {
    const auto& steps = job_.steps;
    if constexpr (S == Job::stages) {
      if (length_ > 0 && row_at(0) == 0) job_.summarize((task_.segment * plan_.lines.count) + number_, known);
      if constexpr (!same<decltype(Job::out), none>) {
        WARPFOLD_UNROLL_BY(1)
        for (int step = 0; step < steps_; ++step) {
          const run_type items = loaded(step);
          write(step, [&](int k) {
            const auto item = items.item(line_, k);
            return steps.result(item, detail::value_after<S>(steps, item, known), known);
          });
        }
      }
    } else {
      const auto& fold = steps.template fold<S>();
      using state = typename plain_t<decltype(fold)>::state;
      slot<state> total{};
      if (plan_.pass > S) {
        if (length_ > 0) total = cell<state>(S, 0);
      } else {
        total = total_of(fold, [&](const auto& item) {
          return steps.template term<S>(item, detail::value_after<S + 1>(steps, item, known), known);
        });
      }
      if (plan_.pass == S) return publish(S, total, fold);
      decltype(fold.finish(total.get())) found;
      if (length_ > 0) found = fold.finish(total.get());
      from_stage<S + 1>(steps.template learn<S>(known, found));
    }
  }

  /// The states of a lane's run in a reverse scan, each from its item to the end of what has been taken so far.
  template <class State>
  struct suffixes {
    slot<State> states[run] = {};
    slot<State> after{};  // The same from the end of the run.
    bool has_after = false;

    /// Requires a whole run.
    WARPFOLD_DEVICE void take(const slot<State>& right, const Job& job) {
      WARPFOLD_UNROLL
      for (int k = Job::exclusive ? 1 : 0; k < run; ++k) states[k] = detail::join(states[k], right, job.fold);
      if constexpr (Job::exclusive) after = has_after ? detail::join(after, right, job.fold) : right;
      has_after = true;
    }
  };

  template <class State>
  WARPFOLD_DEVICE void scan_run(suffixes<State>& own, const run_type& items, int step) const {
    const int count = count_in(step);
    WARPFOLD_UNROLL
    for (int k = 0; k < run; ++k) {
      if (k < count) own.states[k] = slot<State>::of(job_.fold.lift(items.item(line_, k), row_at(step) + k));
    }
    WARPFOLD_UNROLL
    for (int size = 1; size < run; size *= 2) {
      WARPFOLD_UNROLL
      for (int k = 0; k < run; ++k) {
        const int right = (k | size) & -size;
        if ((k & size) == 0 && right < count) own.states[k] = detail::join(own.states[k], own.states[right], job_.fold);
      }
    }
  }

  /// An item takes each subtree that is a right sibling on its way to the root, the smallest first.
  WARPFOLD_DEVICE void scan_from_end() {
    using state = typename Job::state;
    subtree_totals<state> later;
    run_type next = loaded(steps_ - 1);
    for (int step = steps_ - 1; simt::ballot(step >= 0) != 0; --step) {
      suffixes<state> own;
      scan_run(own, next, step);
      next = loaded(step - 1);
      const auto take = [&](const slot<state>& right) { own.take(right, job_); };
      slot<state> total = team_.join_all(own.states[0], members_in(step), job_.fold, take);
      if (step < 0) continue;

      // Those of later steps come first, and then those of later pieces. Each starts where the one before it ends.
      const int level = step == 0 ? 0 : simt::lowest_bit(step);
      int next_step = step + 1;
      WARPFOLD_UNROLL_BY(1)
      for (int next_piece = task_.number + 1; next_step < steps_ || next_piece < task_.count;) {
        const bool is_near = next_step < steps_;
        const slot<state> right = is_near ? later[simt::lowest_bit(next_step)] : cell<state>(0, next_piece);
        if (is_near && simt::lowest_bit(next_step) < level) total = detail::join(total, right, job_.fold);
        take(right);
        if (is_near) next_step += next_step & -next_step;
        else next_piece += next_piece & -next_piece;
      }
      later[level] = total;

      write(step, [&](int k) {
        if constexpr (!Job::exclusive) return job_.finish(own.states[k].get()).value;
        else if (k + 1 < count_in(step)) return job_.finish(own.states[(k + 1) % run].get()).value;
        else return (own.has_after ? job_.finish(own.after.get()) : job_.fold.finish_empty()).value;
      });
    }
  }

  /// Only for whole segments, and for a fold that may join the zeros that stand past the end.
  WARPFOLD_DEVICE void scan_from_start() {
    using held = slot<typename Job::state>;
    subtree_totals<typename Job::state> earlier;
    run_type next = loaded(0);
    for (int step = 0; simt::ballot(step < steps_) != 0; ++step) {
      held states[run] = {};
      WARPFOLD_UNROLL
      for (int k = 0; k < run; ++k) {
        if (run_type::is_plain || k < count_in(step))
          states[k] = held::of(job_.fold.lift(next.item(line_, k), row_at(step) + k));
      }
      next = loaded(step + 1);
      WARPFOLD_UNROLL
      for (int size = 1; size < run; size *= 2) {
        WARPFOLD_UNROLL
        for (int k = 0; k < run; ++k) {
          if ((k & size) != 0) states[k] = detail::join(states[(k & -size) - 1], states[k], job_.fold);
        }
      }
      const auto take = [&](const held& left) {
        WARPFOLD_UNROLL
        for (int k = 0; k < run; ++k) states[k] = detail::join(left, states[k], job_.fold);
      };
      held total = team_.join_all<true>(states[run - 1], team_.size(), job_.fold, take);
      const int level = simt::lowest_bit(~step);
      WARPFOLD_UNROLL_BY(1)
      for (uint32_t rest = step; rest != 0; rest &= rest - 1) {
        const held left = earlier[simt::lowest_bit(rest)];
        if (simt::lowest_bit(rest) < level) total = detail::join(left, total, job_.fold);
        take(left);
      }
      earlier[level] = total;
      write(step, [&](int k) { return job_.fold.finish(states[k].get()).value; });
    }
  }

  const Job& job_;
  const walk_plan& plan_;
  const walk_task& task_;
  team_member team_;
  int column_ = lane_index() & ((1 << plan_.team.log_width) - 1);
  int64_t wanted_ = (task_.column_tile << plan_.team.log_width) + column_;
  int64_t number_ = wanted_ < plan_.lines.count ? wanted_ : 0;
  line_t<Job> line_ = job_.line(number_);
  int64_t skipped_ = task_.number * plan_.piece_rows;
  int64_t length_ = wanted_ != number_ ? 0
                    : task_.count > 1  ? lesser(task_.rows.length - skipped_, plan_.piece_rows)
                                       : task_.rows.length;
  int steps_ = static_cast<int>(((length_ + step_rows() - 1) >> team_.log_size()) / run);
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
