// The first pass over lines whose order runs across memory, as when all axes of a transposed matrix are reduced.
//
// Such a line is a sequence of rows, where neighbours in memory are the same column of neighbouring rows. Lanes take a
// row each and go along the columns in step, so that loads coalesce. The tree's chunks start at different columns in
// each row, so each lane counts its own way through them, and writes their totals for a second pass to fold.
#pragma once

#include <warpfold/fold/segments.hpp>
#include <warpfold/gpu/seats.hpp>
#include <warpfold/gpu/tuning.hpp>
#include <warpfold/gpu/workspace.hpp>

namespace warpfold::detail {

struct transposed_plan {
  static constexpr int log_chunk = 6;
  static constexpr int chunk = 1 << log_chunk;
  int64_t columns;
  int64_t window;  // A lane takes the chunks that start in this many columns.
  divisor rows, windows;
  int64_t lanes;
  int64_t chunks;  // In each line.
};

/// As `own_subtrees`, but in registers and for one chunk at a time.
template <class T>
class chunk_subtrees {
 public:
  /// Takes leaf number `place` of a chunk, and gives the largest subtree that ends with it.
  template <class Steps>
  WARPFOLD_DEVICE slot<T> push(slot<T> subtree, uint32_t place, const Steps& steps) {
    const int finished = simt::lowest_bit(~place);
    WARPFOLD_UNROLL
    for (int level = 0; level < transposed_plan::log_chunk; ++level) {
      if (level < finished) subtree = detail::join(levels_[level], subtree, steps);
      levels_[level] = detail::select(level == finished, subtree, levels_[level]);
    }
    return subtree;
  }

  /// The tree over a chunk that ends early, after `count` leaves.
  template <class Steps>
  [[nodiscard]] WARPFOLD_DEVICE slot<T> total(uint32_t count, const Steps& steps) const {
    slot<T> right{};
    WARPFOLD_UNROLL
    for (int level = 0; level < transposed_plan::log_chunk; ++level) {
      if (((count >> level) & 1U) != 0)
        right = level == simt::lowest_bit(count) ? levels_[level] : detail::join(levels_[level], right, steps);
    }
    return right;
  }

 private:
  slot<T> levels_[transposed_plan::log_chunk] = {};
};

template <class Job>
WARPFOLD_KERNEL(segment_tuning::transposed_threads, seat_shape_t<Job>::queue_resident_threads)
transposed_kernel(Job job, transposed_plan plan, slot<typename Job::state>* totals) {
  using held = slot<typename Job::state>;
  constexpr int run = greater(seat_shape_t<Job>::rounds / 2, 1) * seat_shape_t<Job>::run;
  constexpr uint32_t last_place = transposed_plan::chunk - 1;
  simt::await_previous_kernel();

  const int64_t lane = (int64_t{simt::block_index()} * segment_tuning::transposed_threads) + simt::thread_index();
  if (lane >= plan.lanes) return;
  const int64_t row_start = lane % plan.rows * plan.columns;
  const int64_t column = lane / plan.rows % plan.windows * plan.window;
  const int64_t line_number = lane / plan.rows / plan.windows;
  const auto line = job.line(line_number);

  // All three count from the window's start. The last chunk may run on into later rows.
  const int64_t start = row_start + column;
  const auto to_chunk = [start](int64_t n) { return n + ((0 - (start + n)) & last_place); };
  const auto first = static_cast<int>(to_chunk(0));
  const auto end = static_cast<int>(lesser(to_chunk(lesser(plan.window, plan.columns - column)), line.size() - start));
  if (first >= end) return;

  held* next_total = totals + (line_number * plan.chunks) + ((start + first) >> transposed_plan::log_chunk);
  chunk_subtrees<typename Job::state> done;
  for (int at = 0; at < end; at += run) {
    item_run<run, typename Job::view_type::item> items;
    items.load(line, start + at, lesser(end - at, run));
    WARPFOLD_UNROLL
    for (int k = 0; k < run; ++k) {
      if (at + k < first || at + k >= end) continue;
      const uint32_t place = static_cast<uint32_t>(at + k - first) & last_place;
      const held subtree = done.push(held::of(job.fold.lift(items[k], start + at + k)), place, job.fold);
      if (place == last_place) *next_total++ = subtree;
    }
  }
  if (const uint32_t rest = static_cast<uint32_t>(end - first) & last_place; rest != 0)
    *next_total = done.total(rest, job.fold);
}

}  // namespace warpfold::detail
