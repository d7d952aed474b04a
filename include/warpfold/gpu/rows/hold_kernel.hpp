// The kernel that reads a line once, and keeps it in registers through all its stages.
//
// Each warp, or each group of lanes, has a share of the line that is a whole subtree. It takes that in a few rounds, in
// each of which a lane has one run.
#pragma once

#include <warpfold/gpu/rows/runs.hpp>
#include <warpfold/gpu/rows/team.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

template <class Job, class Reading>
class held_line {
  static constexpr bool is_aligned = !same<Reading, in_items>, may_have_warps = !same<Reading, in_vectors>;
  using steps_type = decltype(Job::steps);
  static constexpr int run = held_shape<Job>::run,
                       rounds = is_aligned ? held_shape<Job>::rounds : held_shape<Job>::unaligned_rounds;
  static constexpr int log_run = run == 8 ? 3 : run / 2;
  static constexpr int most_warps = row_tuning::most_warps;
  static constexpr int warp_items = warp_lanes * run * rounds;
  using run_type = line_run<run, line_t<Job>>;
  /// Whether a lane may compute all of its run, and sort out the real items later.
  static constexpr bool is_plain = steps_type::calculates && run_type::is_plain;

 public:
  WARPFOLD_DEVICE held_line(const Job& job, const hold_plan& plan) : job_(job), plan_(plan) {}

  WARPFOLD_DEVICE void work() {
    if (in_cluster()) {
      if (simt::thread_index() == 0) open_inboxes<0>();
      simt::cluster_arrive();
    }
    simt::await_previous_kernel();
    for_rounds([&](int r) { runs_[r].template load<false, is_aligned>(line_, first_of(r), count_of(r)); });
    constexpr int64_t ahead = row_tuning::prefetch_bytes / greater(held_shape<Job>::bytes.kept, 1);
    if (plan_.prefetches && (plan_.lines_each > 1 ? place_ : simt::thread_index()) == 0 && share_items_ > 0) {
      const int64_t block_items = lesser<int64_t>(job_.lines.length - begin_, plan_.warps * warp_items);
      detail::prefetch_later(line_, begin_, static_cast<int>(block_items), ahead);
    }
    if (in_cluster()) simt::cluster_wait();
    from_stage<0>(job_.steps.start(job_.lines.length));
  }

 private:
  [[nodiscard]] WARPFOLD_DEVICE int log_lanes() const { return same<Reading, in_warps> ? 5 : plan_.log_lanes; }
  [[nodiscard]] WARPFOLD_DEVICE bool in_cluster() const {
    return Job::stages > 0 && may_have_warps && plan_.blocks.value() > 1;
  }
  [[nodiscard]] WARPFOLD_DEVICE int round_items() const { return run << log_lanes(); }
  [[nodiscard]] WARPFOLD_DEVICE int64_t first_of(int r) const { return first_ + (r * round_items()); }
  [[nodiscard]] WARPFOLD_DEVICE int count_of(int r) const { return lesser(own_items_ - (r * round_items()), run); }

  /// The same rounds run in all lanes of a warp.
  template <class Step>
  WARPFOLD_DEVICE void for_rounds(const Step& step) const {
    WARPFOLD_UNROLL
    for (int r = 0; r < rounds; ++r) {
      if (r * round_items() >= share_items_) break;
      step(r);
    }
  }

  template <int S, class Known>
  WARPFOLD_DEVICE void from_stage(const Known& known) {
    if constexpr (S == Job::stages) {
      if (is_live_ && begin_ == 0 && place_ == 0) job_.summarize(number_, known);
      if constexpr (!same<decltype(Job::out), none>) for_rounds([&](int r) { write(r, known); });
    } else {
      const auto& fold = job_.steps.template fold<S>();
      using own = plain_t<decltype(fold)>;
      slot<typename own::state> total;
      if constexpr (same<Reading, in_warps> && pads<own> && !own::any_order) total = whole_warp_total<S>(known, fold);
      else total = share_total<S>(known, fold);
      total = across_warps<S>(total, fold);
      decltype(fold.finish(total.get())) found;
      if (is_plain || is_live_) found = fold.finish(total.get());
      from_stage<S + 1>(job_.steps.template learn<S>(known, found));
    }
  }

  /// Whether padding can stand for the items that do not exist. Such an operator commutes.
  template <class Fold>
  static constexpr bool pads = is_plain && has_padding<Fold::kind, typename Fold::state> &&
                               offers_padding<decltype(Fold::reducer), typename Fold::state>;

  template <int S, class Item, class Known>
  WARPFOLD_DEVICE auto value_before(int r, int k, const Item& item, const Known& known) const {
    if constexpr (held_shape<Job>::keeps_values && S > 1) return values_[r][k];
    else return detail::value_after<S>(job_.steps, item, known);
  }

  template <int S, class Known, class Fold, class State = typename Fold::state>
  WARPFOLD_DEVICE slot<State> run_total(int r, const Known& known, const Fold& fold) {
    runs_[r].template load<true, is_aligned>(line_, first_of(r), count_of(r));
    const auto lifted = [&](int k) {
      const auto item = runs_[r].item(line_, k);
      values_[r][k] = job_.steps.template advance<S>(item, value_before<S>(r, k, item, known), known);
      return fold.lift(job_.steps.template term<S>(item, values_[r][k], known), first_of(r) + k);
    };
    if constexpr (S == 0 && steps_type::starts_with_items && is_aligned && pads<Fold> &&
                  Fold::kind == operator_kind::maximum && same<State, float> &&
                  requires { detail::greatest_of(runs_[r].items); }) {
      return select(count_of(r) > 0, slot<State>::of(detail::greatest_of(runs_[r].items)), nothing<Fold>());
    } else if constexpr (pads<Fold>) {
      State terms[run];
      WARPFOLD_UNROLL
      for (int k = 0; k < run; ++k) terms[k] = lifted(k);
      if constexpr (is_aligned)
        return select(count_of(r) > 0, slot<State>::of(tree<run>([&](int k) { return terms[k]; }, fold)),
                      nothing<Fold>());
      else if (count_of(r) == run) return slot<State>::of(tree<run>([&](int k) { return terms[k]; }, fold));
      else
        return slot<State>::of(
            tree<run>([&](int k) { return k < count_of(r) ? terms[k] : nothing<Fold>().get(); }, fold));
    } else {
      return count_of(r) > 0 ? slot<State>::of(tree_below<run>(count_of(r), lifted, fold)) : slot<State>{};
    }
  }

  template <class Fold, class State>
  WARPFOLD_DEVICE static slot<State> join_lanes(const slot<State>& total, int place, int size, int members,
                                                const Fold& fold) {
    if constexpr (pads<Fold>) return detail::join(total, shuffle_xor(total, size), fold);
    else return detail::join_siblings(total, shuffle_xor(total, size), place, size, members, fold, takes_nothing{});
  }

  template <class Fold, class State = typename Fold::state>
  WARPFOLD_DEVICE static slot<State> nothing() {
    if constexpr (pads<Fold>) return slot<State>::of(decltype(Fold::reducer)::template padding<State>());
    else return {};
  }

  /// Groups of `Count` lanes deal out as many rounds, from `First` on: each lane ends with the group's total of one.
  template <int S, int First, int Count, class Known, class Fold, class State = typename Fold::state>
  WARPFOLD_DEVICE slot<State> dealt_total(const Known& known, const Fold& fold) {
    if (First * round_items() >= share_items_) return nothing<Fold>();
    if constexpr (Count == 1) {
      return run_total<S>(First, known, fold);
    } else {
      constexpr int half = Count / 2;
      const slot<State> early = dealt_total<S, First, half>(known, fold);
      const slot<State> late = dealt_total<S, First + half, half>(known, fold);
      const bool is_right = (place_ & half) != 0;
      return detail::join(select(is_right, late, early), shuffle_xor(select(is_right, early, late), half), fold);
    }
  }

  /// It joins the groups, and then the rounds. That takes far fewer shuffles than a tree for each round.
  template <int S, class Known, class Fold>
  WARPFOLD_DEVICE auto whole_warp_total(const Known& known, const Fold& fold) {
    auto total = dealt_total<S, 0, rounds>(known, fold);
    WARPFOLD_UNROLL
    for (int size = rounds; size < warp_lanes; size *= 2) total = detail::join(total, shuffle_xor(total, size), fold);
    WARPFOLD_UNROLL
    for (int size = 1; size < rounds; size *= 2) total = detail::join(total, shuffle_xor(total, size), fold);
    return total;
  }

  template <int S, class Known, class Fold, class State = typename Fold::state>
  WARPFOLD_DEVICE slot<State> share_total(const Known& known, const Fold& fold) {
    slot<State> totals[rounds];
    for (slot<State>& each : totals) each = nothing<Fold>();
    for_rounds([&](int r) { totals[r] = run_total<S>(r, known, fold); });
    const auto total_at = [&](int r) { return totals[r].get(); };
    constexpr bool rounds_first = pads<Fold> && Fold::any_order;
    if constexpr (rounds_first) totals[0] = slot<State>::of(tree<rounds>(total_at, fold));

    const int runs = is_live_ ? (share_items_ + run - 1) >> log_run : 0;
    WARPFOLD_UNROLL_BY(1)
    for (int size = 1; size < 1 << log_lanes(); size *= 2) {
      WARPFOLD_UNROLL
      for (int r = 0; r < (rounds_first ? 1 : rounds); ++r)
        totals[r] = join_lanes(totals[r], place_, size, runs - (r << log_lanes()), fold);
    }
    if constexpr (rounds_first) return totals[0];
    else if constexpr (pads<Fold>) return slot<State>::of(tree<rounds>(total_at, fold));
    else
      return runs > 0 ? slot<State>::of(tree_below<rounds>(((runs - 1) >> log_lanes()) + 1, total_at, fold))
                      : totals[0];
  }

  template <int S, class State>
  struct warp_totals {
    slot<State> each[most_warps * row_tuning::most_blocks];
    simt::inbox box;
  };

  template <int S>
  WARPFOLD_DEVICE void open_inboxes() const {
    if constexpr (S < Job::stages) {
      using state = typename stage_fold_t<steps_type, S>::state;
      simt::open_inbox(simt::shared<warp_totals<S, state>>().box,
                       plan_.warps * static_cast<uint32_t>(plan_.blocks.value()) * sizeof(slot<state>));
      open_inboxes<S + 1>();
    }
  }

  /// Every warp gives its total to each block of the line, and then joins them all for itself.
  template <int S, class State, class Fold>
  WARPFOLD_DEVICE slot<State> across_warps(slot<State> total, const Fold& fold) const {
    if (!may_have_warps || plan_.shares == 1) return total;
    auto& totals = simt::shared<warp_totals<S, State>>();
    const auto own = static_cast<int>(share_);
    if (in_cluster()) {
      if (lane_index() < plan_.blocks.value()) {
        for (int i = 0; i < slot<State>::size; ++i)
          simt::send(total.words[i], totals.each[own].words[i], totals.box, lane_index());
      }
      simt::await_inbox(totals.box);
    } else {
      if (lane_index() == 0) totals.each[own] = total;
      simt::block_barrier();
    }

    // Each lane takes a subtree of the warps' totals, and the lanes past the last take the same ones again.
    const int place = lane_index() & (plan_.joining_lanes - 1);
    const int first = place << plan_.log_joined_each;
    const auto total_at = [&](int k) { return totals.each[first + k].get(); };
    total = first < plan_.shares ? totals.each[first] : nothing<Fold>();
    if (const int count = lesser(plan_.shares - first, 1 << plan_.log_joined_each); count > 1)
      total = slot<State>::of(tree_below<most_warps * row_tuning::most_blocks / warp_lanes>(count, total_at, fold));
    WARPFOLD_UNROLL_BY(1)
    for (int size = 1; size < plan_.joining_lanes; size *= 2)
      total = join_lanes(total, place, size, ((plan_.shares - 1) >> plan_.log_joined_each) + 1, fold);
    return total;
  }

  template <class Known>
  WARPFOLD_DEVICE void write(int r, const Known& known) {
    runs_[r].template load<true, is_aligned>(line_, first_of(r), count_of(r));
    const auto result_at = [&](int k) {
      const auto item = runs_[r].item(line_, k);
      return job_.steps.result(item, value_before<Job::stages>(r, k, item, known), known);
    };
    const auto first =
        job_.out + ((number_ * job_.lines.length) + first_) + (r * round_items());  // NOLINT(*-qualified-auto)
    if constexpr (stores_packed<decltype(Job::out), decltype(result_at(0))>) {
      const auto results =
          detail::packed_results<run, plain_t<decltype(*first)>>(is_plain ? run : count_of(r), result_at);
      if constexpr (!is_aligned && sizeof(results) == vector_bytes && run > 2) {
        if (log_lanes() == 5 && reinterpret_cast<uint64_t>(first) % vector_bytes != 0)
          return store_unaligned(first - (place_ * run), share_items_ - (r * round_items()), results);
      }
      detail::store_packed<is_aligned>(first, 1, count_of(r), results);
    } else {
      detail::store_line_run<run>(first, 1, count_of(r), result_at);
    }
  }

  template <class T>
  struct alignas(vector_bytes) stages_of_warps {
    T items[most_warps][warp_lanes * run];
  };

  /// The warp's runs go through shared memory, so that neighbouring lanes write neighbouring items.
  template <class T>
  WARPFOLD_DEVICE void store_unaligned(T* first, int count, const packed_run<run, T>& results) const {
    T* const stage = simt::shared<stages_of_warps<T>>().items[simt::thread_index() / warp_lanes];
    simt::warp_barrier();
    simt::store_words<4>(stage + (place_ * run), results.words);
    simt::warp_barrier();
    WARPFOLD_UNROLL
    for (int k = place_; k < place_ + (warp_lanes * run); k += warp_lanes) {
      if (is_live_ && k < count) first[k] = stage[k];
    }
  }

  const Job& job_;
  const hold_plan& plan_;
  int place_ = simt::thread_index() & ((1 << log_lanes()) - 1);
  int64_t wanted_ = plan_.lines_each > 1
                        ? (int64_t{simt::block_index()} * plan_.lines_each) + (simt::thread_index() >> log_lanes())
                        : int64_t{simt::block_index()} / plan_.blocks;
  bool is_live_ = wanted_ < job_.lines.count;
  int64_t number_ = is_live_ ? wanted_ : 0;
  int64_t share_ =
      plan_.lines_each > 1 ? 0 : (int64_t{simt::block_index()} % plan_.blocks * plan_.warps) + warp_index();
  int64_t begin_ = share_ * warp_items;
  int64_t first_ =
      simt::opaque(static_cast<uint32_t>(place_ * run)) + begin_;  // So that each round only adds a constant.
  int share_items_ = static_cast<int>(lesser<int64_t>(job_.lines.length - begin_, warp_items));
  int own_items_ = is_live_ ? share_items_ - (place_ * run) : 0;  // From the lane's first item to the share's end.
  line_t<Job> line_ = job_.line(number_);
  run_type runs_[rounds];
  typename steps_type::value values_[rounds][run];  // NOLINT(*-member-init): the first stage sets them.
};

template <class Job, class Reading>
WARPFOLD_KERNEL(row_tuning::most_threads, row_tuning::most_threads)
hold_lines_kernel(Job job, hold_plan plan, Reading /*how*/) {
  require_line_code(job);
  held_line<Job, Reading>(job, plan).work();
}

template <class Job, class Reading>
struct entry_point<kernels::hold_lines, Job, hold_plan, Reading> {
  using type = compiled<hold_lines_kernel<Job, Reading>>;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
