// Rolling windows of any fold and length. A block doubles a tile in shared memory, and each thread keeps the totals and
// the rests of its own items in registers. `window_pass` says how long windows take several passes.
#pragma once

#include <warpfold/gpu/platform/device_code.hpp>
#include <warpfold/gpu/rolling/arguments.hpp>
#include <warpfold/gpu/warp/shuffle.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

template <class Job>
class window_tile {
  using state = window_state<Job>;
  using held = slot<state>;
  using shape = window_tile_shape<state>;
  static constexpr int own_items = shape::items / shape::threads;

 public:
  WARPFOLD_DEVICE window_tile(const Job& job, const window_pass& pass, int64_t column_tile, int64_t tile)
      : job_(job), pass_(pass), cells_(simt::shared<memory>().cells) {
    const int64_t column = (column_tile << pass.log_width) + (simt::thread_index() & ((1 << pass.log_width) - 1));
    phase_ = column / pass.lines;
    line_ = column - (phase_ * job.lines.count);
    const int64_t rows = (pass.windows.length - phase_ + (int64_t{1} << pass.log_stride) - 1) >> pass.log_stride;
    end_row_ = lesser(rows, pass.first_row + pass.pitch.value());

    first_segment_ = tile * pass.step / pass.pitch;
    const int64_t skipped = (tile * pass.step) - (first_segment_ * pass.pitch.value());
    first_row_ = pass.first_row + skipped;
    lead_ = static_cast<int>(greater<int64_t>(pass.short_pitch - (pass.pitch.value() - skipped), 0));
    is_alive_ = phase_ >> pass.log_stride == 0;
    live_rows_ = is_alive_ ? static_cast<int>(lesser<int64_t>(pass.rows - (tile * pass.step), shape::items)) : 0;
  }

  WARPFOLD_DEVICE void run() {
    if (is_inner()) run_inner();
    else run_at_edge();
  }

 private:
  /// Whether all rows lie well inside one line, so that every total and every window is whole.
  [[nodiscard]] WARPFOLD_DEVICE bool is_inner() const {
    const int64_t end = first_row_ + (shape::items >> pass_.log_width) + 1;
    const int64_t first = first_row_ * (int64_t{1} << pass_.log_stride);
    return !pass_.ends_leading && end <= pass_.first_row + pass_.pitch.value() &&
           first >= (pass_.log_stride > 0 ? pass_.windows.span() : 0) && first + pass_.shift >= 0 &&
           end << pass_.log_stride <= pass_.windows.length &&
           ((first_row_ + pass_.step) << pass_.log_stride) + pass_.shift <= pass_.results;
  }

  /// The steps of `run_at_edge`, with one comparison for each join.
  WARPFOLD_DEVICE void run_inner() {
    if (!is_alive_) phase_ = line_ = 0;
    const int own_row = simt::thread_index() >> pass_.log_width;
    const int rows_apart = shape::threads >> pass_.log_width;
    const auto place_at = [&](int k) -> place {
      const int row = own_row + (k * rows_apart);
      const int64_t first = ((first_row_ + own_row) << pass_.log_stride) + phase_;
      return {first_segment_, first_row_ + row, first + (k * (int64_t{rows_apart} << pass_.log_stride)), true,
              is_alive_ && row < pass_.step};
    };
    const auto later = [&](int k, int rows) { return cells_[cell_of(k) + (rows << pass_.log_width)]; };
    const auto for_rows_below = [&](int end, const auto& step) {
      const int cells = (end << pass_.log_width) - simt::thread_index();
      for_own([&](int k) {
        if (k * shape::threads < cells) step(k);
      });
    };

    const int64_t span = pass_.windows.span();
    bool has_rest = (span & ((int64_t{1} << pass_.log_stride) - 1)) != 0 && (pass_.span > 0 || pass_.is_last);
    held totals[own_items];
    held rests[own_items] = {};
    if (pass_.log_stride == 0) {
      const auto& line = job_.line(line_);
      for_own([&](int k) { totals[k] = lifted(line, place_at(k)); });
    } else {
      for_own([&](int k) {
        totals[k] = read(stored(0, total_of(place_at(k))));
        if (has_rest && own_row + (k * rows_apart) < pass_.step) rests[k] = read(stored_rest(place_at(k)));
      });
    }

    for (int level = 0;; ++level) {
      const int64_t count = int64_t{1} << (level + pass_.log_stride);
      for_own([&](int k) { cells_[cell_of(k)] = totals[k]; });
      simt::block_barrier();
      if (((pass_.span >> level) & 1) != 0) {
        const int skipped = pass_.span & -(2 << level);
        if (has_rest)
          for_rows_below(pass_.step, [&](int k) {
            rests[k] = joined(counted(later(k, skipped), count), counted(rests[k], span & (count - 1)));
          });
        else for_rows_below(pass_.step, [&](int k) { rests[k] = later(k, skipped); });
        has_rest = true;
      }
      if (level < pass_.levels)
        for_rows_below((shape::items >> pass_.log_width) + 1 - (2 << level), [&](int k) {
          totals[k] = joined(counted(totals[k], count), counted(later(k, 1 << level), count));
        });
      simt::block_barrier();
      if (level == pass_.levels) break;
    }

    for_own([&](int k) {
      const place at = place_at(k);
      if (!at.is_own) return;
      if (pass_.is_last) return write_result(at, counted(rests[k], span), span);
      write(stored(0, total_of(at)), totals[k]);
      if (has_rest) write(stored_rest(at), rests[k]);
    });
  }

  WARPFOLD_DEVICE void run_at_edge() {
    load();
    for (int level = 0;; ++level) {
      WARPFOLD_UNROLL
      for (int k = 0; k < own_items; ++k) cells_[cell_of(k)] = totals_[k];
      simt::block_barrier();
      if (pass_.log_stride > 0 && phase_ == 0) save_subtrees(level);
      if ((((pass_.span | all_spans_) >> level) & 1) != 0) take_totals(level);
      if (level == pass_.levels) break;
      double_totals(level);
      simt::block_barrier();
    }
    store();
  }

  template <class Step>
  WARPFOLD_DEVICE static void for_own(const Step& step) {
    WARPFOLD_UNROLL
    for (int k = 0; k < own_items; ++k) step(k);
  }

  struct memory {
    held cells[shape::items];
  };

  struct place {
    int64_t segment;
    int64_t row;       // In the column.
    int64_t position;  // In the line.
    bool is_live;      // Whether the tile holds a row of some segment here.
    bool is_own;       // Whether no later tile starts before it.
  };

  WARPFOLD_DEVICE static int cell_of(int k) { return simt::thread_index() + (k * shape::threads); }

  [[nodiscard]] WARPFOLD_DEVICE place place_of(int k) const {
    const int row = cell_of(k) >> pass_.log_width;
    const auto later = static_cast<int>((static_cast<uint64_t>(row + lead_) * pass_.pitch_reciprocal) >> 31);
    const int64_t own = first_row_ + row - (later * pass_.pitch.value());
    const bool is_live = row < live_rows_;
    return {first_segment_ + later, own, (own << pass_.log_stride) + phase_, is_live, is_live && row < pass_.step};
  }

  [[nodiscard]] WARPFOLD_DEVICE bool has_result(const place& at) const {
    return at.is_own && static_cast<uint64_t>(at.position + pass_.shift) < static_cast<uint64_t>(pass_.results);
  }

  [[nodiscard]] WARPFOLD_DEVICE int64_t total_of(const place& at) const {
    return (at.segment * pass_.windows.length) + at.position;
  }

  [[nodiscard]] WARPFOLD_DEVICE stored_state<state>& stored(int64_t offset, int64_t row) const {
    return pass_.scratch.array<stored_state<state>>()[offset + (row * job_.lines.count) + line_];
  }
  [[nodiscard]] WARPFOLD_DEVICE stored_state<state>& stored_rest(const place& at) const {
    const int64_t start = at.position + (pass_.is_last ? 0 : pass_.shift);
    return stored(pass_.rests_offset, (at.segment * (pass_.windows.length - pass_.windows.behind)) + start);
  }
  [[nodiscard]] WARPFOLD_DEVICE stored_state<state>& stored_subtree(const place& at, int64_t end) const {
    return stored(pass_.subtrees_offset, (at.segment * pass_.subtrees_each()) + (end >> pass_.log_subtree));
  }

  WARPFOLD_DEVICE static held read(const stored_state<state>& from) {
    if constexpr (sizeof(state) <= 2) return {{from}};
    else return from;
  }
  WARPFOLD_DEVICE static void write(stored_state<state>& to, const held& total) {
    if constexpr (sizeof(state) <= 2) to = static_cast<stored_state<state>>(total.words[0]);
    else to = total;
  }

  [[nodiscard]] WARPFOLD_DEVICE held joined(const held& left, const held& right) const {
    if constexpr (Job::counts_present) {
      const state a = left.get();
      const state b = right.get();
      return held::of({job_.fold.combine(a.total, b.total), a.present + b.present});
    } else {
      return detail::join(left, right, job_.fold);
    }
  }

  WARPFOLD_DEVICE static held counted(const held& total, [[maybe_unused]] int64_t count) {
    if constexpr (Job::counts_present) return total;
    else return held::of(Job::fold_type::counted(total.get(), count));
  }

  template <class Line>
  [[nodiscard]] WARPFOLD_DEVICE held lifted(const Line& line, const place& at) const {
    const auto total = job_.fold.lift(line[total_of(at)], at.position);
    if constexpr (Job::counts_present) return held::of({total, total.present ? 1U : 0U});
    else return held::of(total);
  }

  WARPFOLD_DEVICE void load() {
    const auto& line = job_.line(line_);
    const int64_t stride = int64_t{1} << pass_.log_stride;
    WARPFOLD_UNROLL
    for (int k = 0; k < own_items; ++k) {
      const place at = place_of(k);
      const int in_tile = (shape::items >> pass_.log_width) - (cell_of(k) >> pass_.log_width);
      rows_left_[k] =
          at.is_live ? static_cast<int>(greater<int64_t>(lesser<int64_t>(end_row_ - at.row, in_tile), 0)) : 0;
      if (rows_left_[k] > 0 && at.row >= 0) {
        is_real_ |= 1U << k;
        totals_[k] = pass_.log_stride > 0 ? read(stored(0, total_of(at))) : lifted(line, at);
      }

      if (!has_result(at)) continue;
      const int64_t reach = at.row + pass_.span;
      spans_[k] = static_cast<int>(pass_.ends_leading ? reach & (pass_.span - 1) : lesser<int64_t>(reach, pass_.span));
      all_spans_ |= spans_[k];
      const bool has_earlier_rest =
          (pass_.windows.span() & (stride - 1)) != 0 && at.position + (pass_.span * stride) < pass_.windows.length;
      if (has_earlier_rest && (pass_.span > 0 || pass_.is_last)) {
        rests_[k] = read(stored_rest(at));
        has_rest_ |= 1U << k;
      }
    }
  }

  /// A window that is shorter than the pass's span ends where that would.
  WARPFOLD_DEVICE void take_totals(int level) {
    WARPFOLD_UNROLL
    for (int k = 0; k < own_items; ++k) {
      const int skipped = pass_.span - (spans_[k] & ((2 << level) - 1));
      if (((spans_[k] >> level) & 1) == 0 || skipped >= rows_left_[k]) continue;
      const held total = cells_[cell_of(k) + (skipped << pass_.log_width)];
      rests_[k] = ((has_rest_ >> k) & 1U) != 0 ? joined(total, rests_[k]) : total;
      has_rest_ |= 1U << k;
    }
  }

  WARPFOLD_DEVICE void double_totals(int level) {
    WARPFOLD_UNROLL
    for (int k = 0; k < own_items; ++k) {
      if (((is_real_ >> k) & 1U) != 0 && 1 << level < rows_left_[k])
        totals_[k] = joined(totals_[k], cells_[cell_of(k) + (1 << (level + pass_.log_width))]);
    }
  }

  /// Leading windows need each total that is the left child of a node in its line's own tree.
  WARPFOLD_DEVICE void save_subtrees(int level) const {
    WARPFOLD_UNROLL_BY(1)
    for (int k = 0; k < own_items; ++k) {
      const place at = place_of(k);
      const int64_t end = at.position + (int64_t{1} << (level + pass_.log_stride));
      if (at.is_own && (at.row & ((2 << level) - 1)) == 0 && end < pass_.windows.span())
        write(stored_subtree(at, end), cells_[cell_of(k)]);
    }
  }

  /// The rests go through shared memory, so that the code for a result exists once.
  WARPFOLD_DEVICE void store() {
    simt::block_barrier();
    WARPFOLD_UNROLL
    for (int k = 0; k < own_items; ++k) {
      if (!pass_.is_last) {
        const place at = place_of(k);
        if (at.is_own && ((is_real_ >> k) & 1U) != 0) write(stored(0, total_of(at)), totals_[k]);
      }
      cells_[cell_of(k)] = rests_[k];
    }
    WARPFOLD_UNROLL_BY(1)
    for (int k = 0; k < own_items; ++k) {
      const place at = place_of(k);
      const bool has_rest = ((has_rest_ >> k) & 1U) != 0;
      if (pass_.is_last && has_result(at)) finish(at, cells_[cell_of(k)], has_rest);
      else if (has_rest) write(stored_rest(at), cells_[cell_of(k)]);
    }
  }

  WARPFOLD_DEVICE void finish(const place& at, held rest, bool has_rest) const {
    if (pass_.ends_leading) {
      for (int64_t end = (at.row + pass_.span) & -int64_t{pass_.span}; end > 0; end &= end - 1) {
        if ((end & (end - 1)) >= pass_.windows.length) continue;
        const held subtree = read(stored_subtree(at, end));
        rest = has_rest ? joined(subtree, rest) : subtree;
        has_rest = true;
      }
    }
    write_result(at, rest, pass_.windows.rows_of(at.position + pass_.shift));
  }

  WARPFOLD_DEVICE void write_result(const place& at, const held& rest, [[maybe_unused]] int64_t rows) const {
    const int64_t result = at.position + pass_.shift;
    const auto put = [&](typename Job::state total, int64_t present) {
      detail::count_indices_from<typename Job::fold_type>(pass_.windows.start_of(result), total);
      job_.write((at.segment * pass_.windows.length) + result, line_,
                 present < pass_.windows.min_count ? job_.fold.finish_absent() : job_.fold.finish(std::move(total)));
    };
    if constexpr (Job::counts_present) put(rest.get().total, rest.get().present);
    else put(rest.get(), rows);
  }

  const Job& job_;
  const window_pass& pass_;
  held* cells_;
  // The tile's first row, its segment, and what makes a multiple of the short pitch of the next segment's first row.
  int64_t first_row_, first_segment_;
  int lead_, live_rows_;
  bool is_alive_;  // The last tile across may have more columns than are left.
  // The thread's column: which line, the line's row at which it starts, and the end of its rows in each segment.
  int64_t line_, phase_, end_row_;

  // For each of the thread's items. It is real if it lies within its line.
  held totals_[own_items] = {}, rests_[own_items] = {};
  int rows_left_[own_items] = {};  // From it to the end of the line or the tile.
  int spans_[own_items] = {};      // The items of this pass in its window, or 0 if it has no result.
  uint32_t is_real_ = 0, has_rest_ = 0;
  int all_spans_ = 0;
};

template <class Job>
WARPFOLD_KERNEL(window_tile_shape<window_state<Job>>::threads, window_tile_shape<window_state<Job>>::resident_threads)
roll_tiles_kernel(Job job, window_pass pass) {
  require_device_code(job);
  simt::await_previous_kernel();
  const int64_t first = int64_t{simt::block_index()} / pass.column_tiles * pass.tiles_each;
  for (int64_t tile = first; tile < first + pass.tiles_each; ++tile)
    window_tile<Job>(job, pass, int64_t{simt::block_index()} % pass.column_tiles, tile).run();

  if (!pass.ends_leading) return;
  simt::block_barrier();
  if (simt::thread_index() == 0 && simt::arrive(&pass.scratch.header()->arrived, simt::block_count()))
    pass.scratch.release();
}

template <class Job, class... Rest>
struct entry_point<kernels::roll_tiles, Job, Rest...> {
  using type = compiled<roll_tiles_kernel<Job>>;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
