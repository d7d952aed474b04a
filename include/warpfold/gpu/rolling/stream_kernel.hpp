// Rolling sums, means and extremes of long lines, in registers alone.
//
// A warp walks its share from the end to the start, a few rows of 32 items at a time. To double, a row needs the totals
// that start later, so each level keeps the first rows of the step before. Distances under 32 are shuffles, and longer
// ones only name another register. Padding stands for the items past the end of the line.
#pragma once

#include <warpfold/gpu/platform/device_code.hpp>
#include <warpfold/gpu/rolling/arguments.hpp>
#include <warpfold/gpu/warp/shuffle.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

template <class Job>
class window_stream {
  using form = streamed_form<typename Job::fold_type>;
  using number = typename form::number;
  using shape = window_stream_shape<number>;
  static constexpr int rows = shape::rows;
  static constexpr int step = rows * warp_lanes;

 public:
  WARPFOLD_DEVICE window_stream(const Job& job, const line_windows& windows, int64_t segment)
      : job_(job), windows_(windows), origin_(segment * windows.length) {}

  /// Gives the results from `begin`, a multiple of the step, up to `end`. The first steps only fill what is kept.
  WARPFOLD_DEVICE void run(int64_t begin, int64_t end) {
    int64_t at = (end + windows_.span() - 2) / step * step;
    number next[rows];
    load(at, next);
    for (; at >= begin; at -= step) {
      WARPFOLD_UNROLL
      for (int row = 0; row < rows; ++row) totals_[row] = next[row];
      if (at > begin) load(at - step, next);
      climb<0>(static_cast<int>(windows_.span()));
      if (at < end) store(at);
    }
  }

 private:
  /// Where a level's rows start among those that are kept.
  WARPFOLD_HOST_DEVICE static constexpr int kept_before(int level) {
    return level < 5 ? level : 4 + (1 << (level - 5));
  }

  [[nodiscard]] WARPFOLD_DEVICE number lifted(int64_t position) const {
    const auto state = job_.fold.lift(job_.input[origin_ + position], position);
    if constexpr (same<typename Job::state, number>) return state;
    else return state.total;
  }

  /// Loads the first item of the window of each result from `at`.
  WARPFOLD_DEVICE void load(int64_t at, number (&items)[rows]) const {
    const int64_t first = at - windows_.behind;
    if (first >= 0 && first + step <= windows_.length) {
      WARPFOLD_UNROLL
      for (int row = 0; row < rows; ++row) items[row] = lifted(first + lane_index() + (row * warp_lanes));
    } else {
      const auto begin = static_cast<int>(greater<int64_t>(lesser<int64_t>(-first, step), 0));
      const auto end = static_cast<int>(greater<int64_t>(lesser<int64_t>(windows_.length - first, step), 0));
      WARPFOLD_UNROLL
      for (int row = 0; row < rows; ++row) {
        const int place = lane_index() + (row * warp_lanes);
        items[row] = place >= begin && place < end ? lifted(first + place) : padding<form::kind, number>();
      }
    }
  }

  /// Replaces each of `values` by the join of its item's total and the value that starts 2^Level items later.
  template <int Level>
  WARPFOLD_DEVICE void join_later(number (&values)[rows], number* all_kept) const {
    constexpr int kept_rows = kept_before(Level + 1) - kept_before(Level);
    number* const kept = all_kept + kept_before(Level);
    number both[rows + kept_rows];
    WARPFOLD_UNROLL
    for (int row = 0; row < rows + kept_rows; ++row) both[row] = row < rows ? values[row] : kept[row - rows];
    WARPFOLD_UNROLL
    for (int row = 0; row < rows; ++row) {
      number later = both[row + kept_rows];
      if constexpr (Level < 5) {
        const number offered = lane_index() < 1 << Level ? later : both[row];
        later = shuffle(slot<number>::of(offered), (lane_index() + (1 << Level)) % warp_lanes).get();
      }
      values[row] = detail::convert<number>(typename known_operator<form::kind>::type{}(totals_[row], later));
    }
    WARPFOLD_UNROLL
    for (int row = 0; row < kept_rows; ++row) kept[row] = both[row];
  }

  /// Here a rest belongs to the item at which it starts. The branches do not nest, or each would move every register.
  template <int Level>
  WARPFOLD_DEVICE void climb(int span) {
    if constexpr (Level == 0) {
      WARPFOLD_UNROLL
      for (int row = 0; row < rows; ++row) rests_[row] = (span & 1) != 0 ? totals_[row] : padding<form::kind, number>();
    } else {
      if (span >= 1 << Level) join_later<Level - 1>(totals_, kept_totals_);
      if (((span >> Level) & 1) != 0) join_later<Level>(rests_, kept_rests_);
    }
    if constexpr (Level + 1 < shape::levels) climb<Level + 1>(span);
  }

  [[nodiscard]] WARPFOLD_DEVICE auto finished(number total, [[maybe_unused]] int count) const {
    if constexpr (same<typename Job::state, number>) return job_.fold.finish(total);
    else return job_.fold.finish({total, count});
  }

  WARPFOLD_DEVICE void store(int64_t at) const {
    const int64_t first = at + lane_index();
    if (at >= windows_.behind && at + step + windows_.ahead <= windows_.length) {
      WARPFOLD_UNROLL
      for (int row = 0; row < rows; ++row)
        job_.write(origin_ + first + (row * warp_lanes), 0, finished(rests_[row], static_cast<int>(windows_.span())));
      return;
    }
    // A loop cannot index registers, so the rows move down as it goes.
    number rests[rows];
    WARPFOLD_UNROLL
    for (int row = 0; row < rows; ++row) rests[row] = rests_[row];
    WARPFOLD_UNROLL_BY(1)
    for (int64_t result = first; result < lesser(at + step, windows_.length); result += warp_lanes) {
      const auto count = static_cast<int>(windows_.rows_of(result));
      if (count < windows_.min_count) job_.write(origin_ + result, 0, job_.fold.finish_absent());
      else if (result >= windows_.behind) job_.write(origin_ + result, 0, finished(rests[0], count));
      WARPFOLD_UNROLL
      for (int row = 1; row < rows; ++row) rests[row - 1] = rests[row];
    }
  }

  const Job& job_;
  const line_windows& windows_;
  int64_t origin_;
  number totals_[rows] = {}, rests_[rows] = {};
  number kept_totals_[kept_before(shape::levels)] = {}, kept_rests_[kept_before(shape::levels)] = {};
};

template <class Job>
using stream_shape_t = window_stream_shape<typename streamed_form<typename Job::fold_type>::number>;

template <class Job>
WARPFOLD_KERNEL(stream_shape_t<Job>::threads, stream_shape_t<Job>::resident_threads)
roll_stream_kernel(Job job, window_stream_plan plan) {
  require_device_code(job);
  simt::await_previous_kernel();
  const int64_t warp = (int64_t{simt::block_index()} * (stream_shape_t<Job>::threads / warp_lanes)) + warp_index();
  if (warp >= plan.warps) return;
  const int64_t begin = warp % plan.shares * plan.share;
  window_stream<Job>(job, plan.windows, warp / plan.shares).run(begin, lesser(begin + plan.share, plan.windows.length));
}

template <class Job, class... Rest>
struct entry_point<kernels::roll_stream, Job, Rest...> {
  using type = compiled<roll_stream_kernel<Job>>;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
