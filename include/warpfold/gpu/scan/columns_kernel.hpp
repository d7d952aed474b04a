// The kernel that scans a table whose columns are many or short, so that no block needs another's totals.
//
// A lane takes one column of one segment, and a warp 32 of those. A block's `along` warps go down them in steps, in
// which each lane scans one run.
#pragma once

#include <warpfold/gpu/platform/device_code.hpp>
#include <warpfold/gpu/scan/arguments.hpp>
#include <warpfold/gpu/warp/lane_run.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

template <class Job>
class column_scanner {
  static constexpr int run = column_scan_tuning::run;
  using held = slot<typename Job::state>;
  using line_type = decltype(declval<const Job&>().line(0));
  using item = typename line_type::item;

  struct memory {
    held of_warp[2][column_scan_tuning::most_warps][warp_lanes];  // Steps take turns, which saves a barrier.
    held of_steps[column_scan_tuning::log_most_steps][warp_lanes];
  };

 public:
  WARPFOLD_DEVICE column_scanner(const column_plan& plan, const Job& job) : plan_(plan), job_(job) {}

  WARPFOLD_DEVICE void scan() {
    const int64_t first_row = number_ / plan_.lines * plan_.length;
    const int64_t column = number_ % plan_.lines;
    const line_type line = job_.line(column);
    const int step_rows = run << plan_.log_along;
    const auto rows_from = [&](int row) { return live_ ? lesser(plan_.length - row, run) : 0; };
    simt::await_previous_kernel();

    separate_run<run, item> next(line, first_row + (share_ * run), rows_from(share_ * run));
    for (int step = 0; step * step_rows < plan_.length; ++step) {
      const int row = (step * step_rows) + (share_ * run);
      count_ = rows_from(row);
      start(next, row);
      // The next step is read before this one is written, which an exclusive scan in place relies on.
      next = {line, first_row + row + step_rows, rows_from(row + step_rows)};
      if (count_ == run) shared_.of_warp[step % 2][warp_][lane_index()] = states_[run - 1];
      simt::block_barrier();
      if (count_ <= 0) continue;

      take_warps<1>(shared_.of_warp[step % 2] + warp_ - share_);
      if (row + run == (step + 1) * step_rows && row + run < plan_.length) push_total(step);
      WARPFOLD_UNROLL_BY(1)
      for (uint32_t rest = step; rest != 0; rest &= rest - 1) prepend(of_steps(simt::lowest_bit(rest)));
      write(job_.out + (((first_row + row) * job_.lines.count) + column), row);
    }
  }

 private:
  /// While bit `level` of the number of finished steps is set, this holds the total of 2^level of those steps.
  [[nodiscard]] WARPFOLD_DEVICE held& of_steps(int level) const { return shared_.of_steps[level][lane_index()]; }

  /// Scans the lane's run by itself.
  WARPFOLD_DEVICE void start(const separate_run<run, item>& items, int row) {
    WARPFOLD_UNROLL
    for (int k = 0; k < run; ++k) {
      if (is_real(k)) states_[k] = held::of(job_.fold.lift(items(k), row + k));
    }
    WARPFOLD_UNROLL
    for (int level = 0; level < 4; ++level) {
      WARPFOLD_UNROLL
      for (int k = 1; k < run; ++k) {
        if ((k >> level) % 2 == 1) put_before(k, states_[(k >> level << level) - 1]);
      }
    }
  }

  /// A known operator on numbers may join the zeros that stand past the end of a column.
  [[nodiscard]] WARPFOLD_DEVICE bool is_real(int k) const {
    return (has_padding<Job::fold_type::kind, typename Job::state> && number<item>) || k < count_;
  }

  WARPFOLD_DEVICE void put_before(int k, const held& left) {
    if (is_real(k)) states_[k] = detail::join(left, states_[k], job_.fold);
  }

  WARPFOLD_DEVICE void prepend(held left) {
    WARPFOLD_UNROLL
    for (int k = 0; k < run; ++k) put_before(k, left);
  }

  template <int Count>
  WARPFOLD_DEVICE void take_warps(const held (*totals)[warp_lanes]) {
    if constexpr (Count < column_scan_tuning::most_warps) {
      const auto total_at = [&](int k) { return totals[(share_ & -(2 * Count)) + k][lane_index()].get(); };
      if ((share_ & Count) != 0) prepend(held::of(tree<Count>(total_at, job_.fold)));
      take_warps<2 * Count>(totals);
    }
  }

  /// For the last warp, whose last state is now the step's total. It overwrites no total that this step needs.
  WARPFOLD_DEVICE void push_total(uint32_t step) {
    held total = states_[run - 1];
    const int finished = simt::lowest_bit(~step);
    WARPFOLD_UNROLL_BY(1)
    for (int level = 0; level < finished; ++level) total = detail::join(of_steps(level), total, job_.fold);
    of_steps(finished) = total;
  }

  /// An exclusive scan writes each result a row later.
  template <class Out>
  WARPFOLD_DEVICE void write(const Out& first, int row) const {
    constexpr int shift = Job::exclusive ? 1 : 0;
    if (Job::exclusive && row == 0) detail::store(first, job_.fold.finish_empty());
    const int count = lesser(count_, plan_.length - row - shift);
    WARPFOLD_UNROLL
    for (int k = 0; k < run; ++k) {
      if (k < count) detail::store(first + (int64_t{k + shift} * plan_.pitch), job_.fold.finish(states_[k].get()));
    }
  }

  const column_plan& plan_;
  const Job& job_;
  memory& shared_ = simt::shared<memory>();
  int warp_ = warp_index();
  int share_ = warp_ & ((1 << plan_.log_along) - 1);
  int64_t wanted_ =
      (((int64_t{simt::block_index()} * plan_.across) + (warp_ >> plan_.log_along)) * warp_lanes) + lane_index();
  bool live_ = wanted_ < plan_.columns;
  int64_t number_ = live_ ? wanted_ : 0;
  int count_ = 0;
  held states_[run] = {};
};

template <class Job>
WARPFOLD_KERNEL(column_scan_tuning::most_threads, scanned_bytes<Job> <= 4 ? 1024 : 512)
scan_columns_kernel(column_plan plan, Job job) {
  require_device_code(job);
  column_scanner<Job>(plan, job).scan();
}

template <class Job>
struct entry_point<kernels::scan_columns, column_plan, Job> {
  using type = compiled<scan_columns_kernel<Job>>;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
