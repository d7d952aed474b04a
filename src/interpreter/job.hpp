// A call as a job for the templates' cpu_segments and cpu_scan, which cut it into tasks and join the pieces.
#pragma once

#include <algorithm>
#include <mutex>

#include <warpfold/cpu/scan/scan.hpp>
#include <warpfold/cpu/segments/segments.hpp>

#include "worker.hpp"

namespace warpfold::detail {
namespace runtime {

/// Keeps workers between tasks, so that their buffers are reused.
class worker_pool {
 public:
  /// May arrange the call's axes as a table, which suits the lanes.
  worker_pool(bound_call& call, const cpu& where) : call_(call) {
    std::vector<batch_fold> folds = folds_of(call.code, call.arguments, false);
    const bool in_place = worker::folds_tables(call, folds);
    const bool in_lanes = in_place && !call.code.is_scan();
    if (in_lanes && call.cuts == cut::even && call.results > 1) call.arrange_table();
    worker& first = first_.emplace(call, std::move(folds), has_answer_);
    if (in_lanes && call.cuts == cut::even) {
      const int log_width = log_lane_tile(where, call.lines, call.even.length, call.lines_are_nearer);
      lines_ = tiled(call.lines, true, lesser(log_width, first.log_capacity()), call.places);
    } else {
      // A column tile has an overhead for each row, which pays off only if the tile is wide.
      const bool is_wide = call.lines >= (!call.code.is_scan() ? 16 : in_place && first.scans_rows() ? 4 : 32);
      lines_ = call.column_tiles(is_wide ? lesser(log_cpu_column_tile, first.log_capacity()) : 0);
    }
    first.set_column_tiles(lines_);
  }

  [[nodiscard]] const many_lines& lines() const { return lines_; }

  worker* take() {
    if (first_is_idle_.exchange(false, std::memory_order_acquire)) return &*first_;  // NOLINT(*-optional-access)
    if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
      worker* const found = idle_.back();
      idle_.pop_back();
      return found;
    }
    auto fresh = std::make_unique<worker>(call_, folds_of(call_.code, call_.arguments, false), has_answer_);
    fresh->set_column_tiles(lines_);
    const std::scoped_lock lock(mutex_);
    return others_.emplace_back(std::move(fresh)).get();
  }

  void give_back(worker* done) {
    if (first_ && done == &*first_) return first_is_idle_.store(true, std::memory_order_release);
    const std::scoped_lock lock(mutex_);
    idle_.push_back(done);
  }

 private:
  const bound_call& call_;
  many_lines lines_{};
  std::atomic<bool> has_answer_ = false;
  std::optional<worker> first_;  // A small call needs no other, and so no lock.
  std::atomic<bool> first_is_idle_ = true;
  std::mutex mutex_;
  std::vector<std::unique_ptr<worker>> others_;
  std::vector<worker*> idle_;
};

struct cpu_job {
  using view_type = span_view<double>;  // Only for the size of a scan's pieces.
  known_length input;
  many_lines lines;
  char* out;
  worker_pool* workers;
};

/// Holds a worker for as long as a task needs it. A worker that has failed may be in the middle of a batch, so it is
/// not reused.
class borrowed_worker {
 public:
  explicit borrowed_worker(const cpu_job& job) : job_(job), own_(job.workers->take()) {}
  ~borrowed_worker() {
    if (std::uncaught_exceptions() == 0) job_.workers->give_back(own_);
  }
  borrowed_worker(const borrowed_worker&) = delete;
  borrowed_worker& operator=(const borrowed_worker&) = delete;

 protected:
  [[nodiscard]] worker& own() const { return *own_; }

  /// Calls `use(column_tile, segment)` for units `first` to `end`, a column tile at a time, so that neighbouring
  /// segments can be read together.
  template <class Segments, class Use>
  void for_each_unit([[maybe_unused]] const Segments& segments, int64_t first, int64_t end, const Use& use) const {
    if constexpr (same<Segments, even_segments>) {
      if (own_->take_all(segments, first, end)) return;
    }
    const int64_t column_tiles = job_.lines.column_tiles();
    // Each step takes few enough segments that their rows stay in the cache from one column tile to the next.
    for (const int64_t step = 1024 * column_tiles; first < end; first += step) {
      const int64_t stop = lesser(end, first + step);
      for (int64_t start = first; start < lesser(stop, first + column_tiles); ++start) {
        const int64_t column_tile = job_.lines.column_tile_of(start);
        for (int64_t unit = start, segment = job_.lines.segment_of(start); unit < stop; unit += column_tiles)
          use(column_tile, segment++);
      }
    }
    own_->flush();
  }

  [[nodiscard]] int64_t items() const { return job_.input.count(); }

 private:
  const cpu_job& job_;
  worker* own_;
};

}  // namespace runtime

template <>
class column_tile_folder<runtime::cpu_job> : runtime::borrowed_worker {
 public:
  using totals = runtime::worker::totals;
  using borrowed_worker::borrowed_worker;

  totals& fold(int64_t column_tile, int64_t begin, int64_t at, int64_t count) {
    return own().fold(column_tile, begin, at, count);
  }
  void join(int64_t column_tile, totals& left, totals& right) const { own().join(column_tile, left, right); }
  void write(int64_t output, int64_t column_tile, totals& states) const { own().write(output, column_tile, states); }

  template <class Segments>
  void fold_units(const Segments& segments, int64_t first, int64_t end) {
    for_each_unit(segments, first, end, [&](int64_t column_tile, int64_t segment) {
      own().fold_unit(column_tile, {segments.at(segment, items()), segments.output(segment)});
    });
  }
};

template <>
class column_tile_scanner<runtime::cpu_job> : runtime::borrowed_worker {
 public:
  using borrowed_worker::borrowed_worker;

  template <class Segments>
  void scan_units(const Segments& segments, int64_t first, int64_t end) {
    for_each_unit(segments, first, end, [&](int64_t column_tile, int64_t segment) {
      own().scan_unit(column_tile, segments.at(segment, items()));
    });
  }

  template <class Left>
  void scan_piece(int64_t column_tile, item_range segment, item_range piece, const Left& left) {
    for (int64_t rest = piece.begin; rest != 0; rest &= rest - 1)
      own().subtree(__builtin_ctzll(rest)) = left(__builtin_ctzll(rest));
    own().scan_piece(column_tile, segment, piece);
  }
};

}  // namespace warpfold::detail
