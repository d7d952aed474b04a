// Scans on the CPU. A unit that is too long for one thread is cut into pieces, and each piece is read twice: for its
// total, and then for its results. Pieces are processed in rounds, so that the second read comes from the cache.
#pragma once

#include <warpfold/cpu/scan/column_tile.hpp>
#include <warpfold/cpu/segments/tasks.hpp>

namespace warpfold::detail {

/// Scans the tasks that are pieces, whose numbers are in `pieces`. Each thread takes `each` pieces in a round.
template <class Job, class Segments>
void scan_pieces(const Job& job, const task_list<Job, Segments>& tasks, const std::vector<int64_t>& pieces,
                 int64_t each) {
  // Entry i becomes the largest subtree of pieces that ends with piece i.
  std::vector<typename column_tile_folder<Job>::totals> subtrees(pieces.size());
  const auto is_last = [&](const task& one) {
    return one.piece.begin + one.piece.length == tasks.range_of(one.first).length;
  };

  const auto fold_piece = [&](int64_t i) {
    const task& mine = tasks[pieces[i]];
    if (is_last(mine)) return;
    subtrees[i] = std::move(column_tile_folder<Job>(job).fold(
        job.lines.column_tile_of(mine.first), tasks.range_of(mine.first).begin, mine.piece.begin, mine.piece.length));
  };
  const auto join_piece = [&](int64_t i) {
    const task& mine = tasks[pieces[i]];
    if (is_last(mine)) return;
    for (int64_t distance = 1; ((mine.piece.begin / mine.piece.length) & distance) != 0; distance *= 2) {
      auto joined = subtrees[i - distance];
      column_tile_folder<Job>(job).join(job.lines.column_tile_of(mine.first), joined, subtrees[i]);
      subtrees[i].swap(joined);
    }
  };
  const auto scan_piece = [&](int64_t i) {
    const task& mine = tasks[pieces[i]];
    const auto left = [&](int level) -> const auto& {
      const int64_t rows_between = mine.piece.begin & ((int64_t{1} << level) - 1);
      return subtrees[i - 1 - (rows_between / tasks[pieces[i - 1]].piece.length)];
    };
    column_tile_scanner<Job>(job).scan_piece(job.lines.column_tile_of(mine.first), tasks.range_of(mine.first),
                                             mine.piece, left);
  };

  const int64_t round = each * tasks.threads();
  const auto for_those = [&](int64_t first, int64_t count, const auto& work) {
    for (int64_t i = greater<int64_t>(first, 0); i < lesser<int64_t>(first + count, std::ssize(pieces)); ++i) work(i);
  };
  for (int64_t first = 0; first - round < std::ssize(pieces); first += round) {
    for_each_piece(tasks.threads(), tasks.threads(), [&](int64_t thread) {
      for_those(first - round + (thread * each), each, scan_piece);
      for_those(first + (thread * each), each, fold_piece);
    });
    for_those(first, round, join_piece);
  }
}

template <class Job, class Segments>
void cpu_scan(const char* call, const cpu& where, const Job& job, const Segments& segments) {
  // What a thread takes in a round stays in its second-level cache.
  const int64_t row_bytes = sizeof(typename Job::view_type::item) << job.lines.log_width;
  const int64_t cached_rows = greater<int64_t>((int64_t{1} << 19) / row_bytes, 64);
  const task_list tasks(call, where, job, segments, cached_rows);

  std::vector<int64_t> pieces;
  for (int64_t i = 0; i < tasks.size(); ++i) {
    if (tasks[i].piece.length > 0) pieces.push_back(i);
  }
  if (std::ssize(pieces) < tasks.size())
    tasks.for_each(
        [&](int64_t i) { column_tile_scanner<Job>(job).scan_units(segments, tasks[i].first, tasks[i].end); });
  if (pieces.empty()) return;
  const int64_t each =
      lesser(cached_rows / tasks[pieces[0]].piece.length, divide_up(std::ssize(pieces), tasks.threads()));
  scan_pieces(job, tasks, pieces, each);
}

}  // namespace warpfold::detail
