// Folds by index without sorting, for operators that the hardware applies atomically and whose order changes no bit.
// Each block accumulates the commonest groups of its share of the input in shared memory.
#pragma once

#include <warpfold/gpu/groups/arguments.hpp>
#include <warpfold/gpu/platform/device_code.hpp>
#include <warpfold/gpu/warp/clean_up.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// Encodes a fold's states as unsigned words, for which zero is the identity.
template <class Fold>
struct atomic_states {
  using state = typename Fold::present_state;
  using word = choose_t<sizeof(state) <= 4, uint32_t, uint64_t>;
  using enum operator_kind;
  static constexpr operator_kind kind = atomic_kind<Fold>;
  static constexpr bool picks = kind == minimum || kind == maximum;
  static constexpr bool inverts = kind == bit_and || kind == logical_and;
  static constexpr operator_kind joined_by = picks ? maximum : kind == plus || kind == bit_xor ? kind : bit_or;
  /// Whether a group that has items is marked. If not, a word of zero gives the empty result, with or without items.
  static constexpr bool marks_groups = !same<decltype(Fold::fallback), none>;
  /// Whether a group that has an absent item is marked instead. Only a minimum or maximum of floats tells absent items
  /// from no items, and no float is encoded as zero.
  static constexpr bool marks_absent = Fold::template tells_absent_from_empty<Fold::skips_nan>;

  WARPFOLD_DEVICE static word of(state value) {
    if constexpr (picks) return static_cast<word>(ranks::rank_of(value)) ^ top_bit;
    else if constexpr (inverts)
      return static_cast<word>(same<state, bool> ? !value : static_cast<state>(~static_cast<word>(value)));
    else return static_cast<word>(value);
  }

  WARPFOLD_DEVICE static state from(word held) {
    if constexpr (picks)
      return held == 0 ? empty_result<kind, state>()
                       : ranks::value_at(static_cast<typename ranks::rank>(held ^ top_bit));
    else if constexpr (inverts) return static_cast<state>(same<state, bool> ? held ^ 1U : ~held);
    else return static_cast<state>(held);
  }

  /// Shared memory has no 64-bit atomic add, and the loop that replaces it stalls when lanes collide. So a 64-bit sum
  /// is added in two halves.
  WARPFOLD_DEVICE static void join_shared(word& total, word more) {
    if constexpr (joined_by == plus && sizeof(word) == 8) {
      auto* const halves = reinterpret_cast<uint32_t*>(&total);
      const auto low = static_cast<uint32_t>(more);
      const uint32_t high = static_cast<uint32_t>(more >> 32) + (simt::atomic<plus>(halves, low) > ~low ? 1 : 0);
      if (high != 0) simt::atomic<plus>(halves + 1, high);
    } else {
      simt::atomic<joined_by>(&total, more);
    }
  }

 private:
  using ranks = ranking<kind == minimum ? extreme::least : extreme::greatest, state>;
  static constexpr word top_bit = word{1} << ((8 * sizeof(word)) - 1);
};

template <class Word>
struct kept_groups {
  Word totals[scatter_tuning::kept_groups];
  uint32_t tags[scatter_tuning::kept_groups];  // A group's number, plus 1.
};

template <class Job, class Index>
WARPFOLD_KERNEL(scatter_tuning::threads, 1024)
scatter_kernel(Job job, Index index, scatter_plan plan) {
  using states = atomic_states<typename Job::fold_type>;
  static_assert(has_atomic_states<typename Job::fold_type>);
  using word = typename states::word;
  constexpr int threads = scatter_tuning::threads;
  constexpr int rounds = scatter_tuning::rounds;
  constexpr int places = scatter_tuning::kept_groups;
  require_device_code(job.input, job.fold, job.out + 0);
  if (never()) name_view_code(index);
  simt::await_previous_kernel();
  auto& kept = simt::shared<kept_groups<word>>();
  word* const totals = plan.scratch.array<word>();
  const int64_t first = simt::block_index() * plan.share;
  const int64_t end = lesser(first + plan.share, index.count());
  if (first >= end) return;

  for (int place = simt::thread_index(); place < places; place += threads) {
    kept.totals[place] = 0;
    kept.tags[place] = plan.groups <= places ? place + 1 : 0;
  }
  simt::block_barrier();
  // The more items a group has, the likelier it is to be among the first samples, and to find its place free.
  for (int round = 0; round < places / threads && plan.groups > places; ++round) {
    const int sample = (simt::thread_index() * (places / threads)) + round;
    const int64_t group = detail::group_of(index[first + ((end - first) * sample / places)], plan.groups);
    if (group != no_group) simt::claim(&kept.tags[group % places], static_cast<uint32_t>(group + 1));
  }
  simt::block_barrier();

  for (int64_t at = first + simt::thread_index(); at < end; at += rounds * threads) {
    int32_t groups[rounds];
    word words[rounds];
    WARPFOLD_UNROLL
    for (int r = 0; r < rounds; ++r) {
      const int64_t i = lesser(at + (r * threads), end - 1);
      const auto state = job.fold.lift(job.input[i], i);
      const auto group = static_cast<int32_t>(detail::group_of(index[i], plan.groups));
      groups[r] = at + (r * threads) < end && detail::is_present(state) ? group : -1;
      if (states::marks_absent && !detail::is_present(state) && group >= 0 && plan.marks()[group] == 0)
        plan.marks()[group] = 1;
      words[r] = groups[r] < 0 ? 0 : states::of(detail::value_of(state));
    }
    WARPFOLD_UNROLL
    for (int r = 0; r < rounds; ++r) {
      if (groups[r] < 0) continue;
      const auto group = static_cast<uint32_t>(groups[r]);
      if (kept.tags[group % places] == group + 1) states::join_shared(kept.totals[group % places], words[r]);
      else simt::atomic<states::joined_by>(totals + group, words[r]);
      if (states::marks_groups && plan.marks()[group] == 0) plan.marks()[group] = 1;
    }
  }
  simt::block_barrier();
  for (int place = simt::thread_index(); place < places; place += threads) {
    if (kept.totals[place] != 0) simt::atomic<states::joined_by>(totals + (kept.tags[place] - 1), kept.totals[place]);
  }
}

template <class Job>
WARPFOLD_KERNEL(scatter_tuning::threads, 1024)
scattered_results_kernel(Job job, scatter_plan plan) {
  using states = atomic_states<typename Job::fold_type>;
  simt::await_previous_kernel();
  if (const int64_t group = (int64_t{simt::block_index()} * scatter_tuning::threads) + simt::thread_index();
      group < plan.groups) {
    const auto total = plan.scratch.array<typename states::word>()[group];
    const bool is_empty = states::marks_groups ? plan.marks()[group] == 0 : total == 0;
    if (!is_empty) job.write(group, 0, job.fold.finish(typename Job::state(states::from(total))));
    else if (states::marks_absent && plan.marks()[group] != 0) job.write(group, 0, job.fold.finish_absent());
    else job.write(group, 0, job.fold.finish_empty());
  }
  clean_up(plan.scratch, false);
}

template <class Job, class Index, class... Rest>
struct entry_point<kernels::scatter, Job, Index, Rest...> {
  using type = compiled<scatter_kernel<Job, Index>>;
};

template <class Job, class... Rest>
struct entry_point<kernels::scattered_results, Job, Rest...> {
  using type = compiled<scattered_results_kernel<Job>>;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
