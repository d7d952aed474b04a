// Shares the jobs of fold/rows.hpp among threads, for the templates and the interpreter alike.
//
// Each thread has a *worker*, with:
//   capacity()                           a power of two: the most items that it takes at once
//   take(units)                          does all the work of some whole units, which follow one another
//   flush()                              writes any results that it has kept back
// and for a longer unit, which goes in pieces of the capacity:
//   stages(), start(length), fold(stage, unit, piece, known), join(stage, left, right), learn(stage, known, total)
//   write(unit, piece, known, rights)    `rights` are the last stage's subtrees to the piece's right, the nearest first
#pragma once

#include <memory>
#include <span>
#include <vector>

#include <warpfold/cpu/scan/overlaps.hpp>
#include <warpfold/cpu/segments/tasks.hpp>
#include <warpfold/fold/rows.hpp>

namespace warpfold::detail {

/// One segment of one line. It is never empty.
struct row_unit {
  int64_t segment, line;
  item_range rows;
};

template <class Segments, class MakeWorker>
class row_tasks {
  using worker = decltype(declval<const MakeWorker&>()());

 public:
  row_tasks(const cpu& where, const Segments& segments, const axis_lines& lines, const MakeWorker& make)
      : segments_(segments),
        lines_(lines),
        make_(make),
        threads_(thread_count(where, lines.count * lines.length, 1 << 14)),
        workers_(threads_) {}

  void run() {
    // Whole lines come in sixteens where there are enough, so that threads seldom write to the same cache line.
    const int64_t units = lines_.count * segments_.count();
    const int64_t share = divide_up(units, threads_ == 1 ? 1 : 8 * threads_);
    const int64_t each = units >= 32 * threads_ ? divide_up(share, 16) * 16 : share;
    std::vector<std::vector<row_unit>> longest(threads_);
    int64_t next = 0;
    for_each_piece(threads_, threads_, [&](int64_t thread) {
      for (int64_t first = 0; (first = __atomic_fetch_add(&next, each, __ATOMIC_RELAXED)) < units;)
        take_units(thread, first, lesser(first + each, units), longest[thread]);
    });
    for (const std::vector<row_unit>& own : longest) {
      for (const row_unit& unit : own) take_in_pieces(unit, 0, threads_);
    }
  }

 private:
  worker& worker_of(int64_t thread) {
    if (!workers_[thread]) workers_[thread].reset(new worker(make_()));  // NOLINT(*-make-unique): it cannot be moved.
    return *workers_[thread];
  }

  /// A unit that would keep one thread busy after the others have finished goes in `longest`.
  void take_units(int64_t thread, int64_t first, int64_t end, std::vector<row_unit>& longest) {
    worker& own = worker_of(thread);
    const int64_t most =
        threads_ == 1 ? lines_.length : greater<int64_t>(lines_.count * lines_.length / threads_ / 2, 1 << 16);
    std::vector<row_unit> batch;
    int64_t batch_begin = 0;
    int64_t batch_end = 0;
    const auto take_batch = [&] {
      check_interruption();
      if (!batch.empty()) own.take(std::span<const row_unit>(batch));
      batch.clear();
    };
    row_unit unit{first % segments_.count(), first / segments_.count(), {}};
    for (; first < end; ++first, ++unit.segment) {
      if (unit.segment == segments_.count()) unit = {0, unit.line + 1, {}};
      unit.rows = segments_.at(unit.segment, lines_.length);
      if (unit.rows.length == 0) continue;
      const int64_t begin = (unit.line * lines_.length) + unit.rows.begin;
      if (begin != batch_end || begin + unit.rows.length - batch_begin > own.capacity()) take_batch();
      if (batch.empty()) batch_begin = begin;
      batch_end = begin + unit.rows.length;
      if (unit.rows.length > most) longest.push_back(unit);
      else if (unit.rows.length > own.capacity()) take_in_pieces(unit, thread, 1);
      else batch.push_back(unit);
    }
    take_batch();
    own.flush();
  }

  /// With the workers from `first_thread` on.
  void take_in_pieces(const row_unit& unit, int64_t first_thread, int threads) {
    worker& own = worker_of(first_thread);
    const int64_t capacity = own.capacity();
    const int64_t pieces = divide_up(unit.rows.length, capacity);
    const auto for_pieces = [&](const auto& work) {
      for_each_piece(threads, threads, [&](int64_t thread) {
        worker& other = worker_of(first_thread + thread);
        for (int64_t piece = pieces * thread / threads; piece < pieces * (thread + 1) / threads; ++piece) {
          check_interruption();
          work(other, piece, item_range{piece * capacity, lesser(capacity, unit.rows.length - (piece * capacity))});
        }
        if (threads > 1) other.flush();
      });
    };

    auto known = own.start(unit.rows.length);
    using total = decltype(own.fold(0, unit, {}, known));
    // In the end each is the total of the largest subtree that starts with its piece.
    std::vector<maybe<total>> totals(pieces);
    for (int stage = 0; stage < own.stages(); ++stage) {
      for_pieces([&](worker& other, int64_t piece, item_range rows) {
        totals[piece].set(other.fold(stage, unit, rows, known));
      });
      for (int64_t size = 1; size < pieces; size *= 2) {
        for (int64_t left = 0; left + size < pieces; left += 2 * size)
          totals[left].set(own.join(stage, totals[left].value, totals[left + size].value));
      }
      own.learn(stage, known, totals[0].value);
    }
    for_pieces([&](worker& other, int64_t piece, item_range rows) {
      const total* rights[64];
      size_t count = 0;
      for (int64_t right = piece + 1; right < pieces; right += right & -right) rights[count++] = &totals[right].value;
      other.write(unit, rows, known, std::span<const total* const>(rights, count));
    });
  }

  const Segments& segments_;
  axis_lines lines_;
  const MakeWorker& make_;
  int threads_;
  std::vector<std::unique_ptr<worker>> workers_;
};

/// Throws for a bad segment before anything is written. Segments must not overlap.
template <class Segments, class MakeWorker>
void cpu_rows(const char* call, const cpu& where, const Segments& segments, const axis_lines& lines,
              const MakeWorker& make) {
  for_each_between_checks(0, segments.count(),
                          [&](int64_t segment) { check_segment(call, segments, segment, lines.length); });
  if (lines.count > 0 && lines.length > 0 && segments.count() > 0) row_tasks(where, segments, lines, make).run();
}

}  // namespace warpfold::detail
