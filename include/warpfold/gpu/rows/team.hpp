// The levels of the tree across the threads of a `line_team`, after which every thread has the total.
#pragma once

#include <warpfold/gpu/platform/device_code.hpp>
#include <warpfold/gpu/rows/arguments.hpp>
#include <warpfold/gpu/warp/shuffle.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// One level of the tree, for the member at `place`, of which the first `members` have items. `own` and `other` are the
/// totals of two sibling subtrees of `size` members. If both exist, `take` gets `other`
/// where that is on the right, or with `TakesLeft` on the left.
template <bool TakesLeft = false, class State, class Fold, class Take>
WARPFOLD_DEVICE slot<State> join_siblings(const slot<State>& own, const slot<State>& other, int place, int size,
                                          int members, const Fold& fold, const Take& take) {
  const bool is_right = (place & size) != 0;
  const slot<State> left = detail::select(is_right, other, own);
  if (((place | size) & -size) >= members) return left;
  if (is_right == TakesLeft) take(other);
  return detail::join(left, detail::select(is_right, own, other), fold);
}

struct takes_nothing {
  template <class Total>
  WARPFOLD_DEVICE void operator()(const Total& /*total*/) const {}
};

class team_member {
 public:
  WARPFOLD_DEVICE explicit team_member(const line_team& shape)
      : shape_(shape), place_((simt::thread_index() >> shape.log_width) & (size() - 1)) {}

  /// The threads along a line, and which of them this is.
  [[nodiscard]] WARPFOLD_DEVICE int log_size() const { return shape_.log_lanes + shape_.log_warps; }
  [[nodiscard]] WARPFOLD_DEVICE int size() const { return 1 << log_size(); }
  [[nodiscard]] WARPFOLD_DEVICE int place() const { return place_; }

  /// As `join_siblings`, for all levels. Whole warps must call, or with several warps in a team the whole block.
  template <bool TakesLeft = false, class State, class Fold, class Take = takes_nothing>
  WARPFOLD_DEVICE slot<State> join_all(slot<State> total, int members, const Fold& fold, const Take& take = {}) {
    WARPFOLD_UNROLL_BY(1)
    for (int level = 0; level < log_size(); ++level) {
      slot<State> other{};
      if (level < shape_.log_lanes) other = shuffle_xor(total, 1 << (level + shape_.log_width));
      else if constexpr (sizeof(State) <= row_tuning::most_state_bytes) other = from_other_warps(total, level);
      total = detail::join_siblings<TakesLeft>(total, other, place_, 1 << level, members, fold, take);
    }
    return total;
  }

 private:
  template <class State>
  struct exchange {
    slot<State> totals[2][row_tuning::walking_threads];  // Levels take turns, which saves a barrier.
  };

  template <class State>
  WARPFOLD_DEVICE slot<State> from_other_warps(const slot<State>& total, int level) {
    turn_ ^= 1;
    auto& totals = simt::shared<exchange<State>>().totals[turn_];
    totals[simt::thread_index()] = total;
    simt::block_barrier();
    return totals[simt::thread_index() ^ (1 << (level + shape_.log_width))];
  }

  line_team shape_;
  int place_;
  int turn_ = 0;
};

/// Does nothing at run time, but compiles only if the GPU can run all the code in the job.
template <class Job>
WARPFOLD_DEVICE void require_line_code(const Job& job) {
  if constexpr (Job::is_scan) {
    require_device_code(job.line(0), job.fold, job.out + 0);
  } else if constexpr (instance_of<decltype(Job::steps), fold_then_function>) {
    if (!never()) return;
    const auto item = job.line(0)[0];
    name_view_code(job.line(0));
    name_fold_code(job.steps.folding, item);
    name_output_code(job.out + 0, job.steps.function(detail::value_of(item), job.steps.folding.finish_empty().value));
  } else if (never()) {
    name_view_code(job.line(0));
  }
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
