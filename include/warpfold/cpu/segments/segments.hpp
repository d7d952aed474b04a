// Segments on the CPU: threads fold whole units and pieces, and the caller joins each long unit's pieces.
#pragma once

#include <warpfold/cpu/segments/column_tile.hpp>
#include <warpfold/cpu/segments/tasks.hpp>

namespace warpfold::detail {

template <class Job, class Segments>
void cpu_segments(const char* call, const cpu& where, const Job& job, const Segments& segments) {
  const task_list tasks(call, where, job, segments);
  std::vector<typename column_tile_folder<Job>::totals> pieces(tasks.size());
  tasks.for_each([&](int64_t i) {
    const task& mine = tasks[i];
    column_tile_folder<Job> folder(job);
    if (mine.piece.length > 0) {
      pieces[i] = std::move(folder.fold(job.lines.column_tile_of(mine.first), tasks.range_of(mine.first).begin,
                                        mine.piece.begin, mine.piece.length));
    }
    folder.fold_units(segments, mine.first, mine.end);
  });

  const column_tile_folder<Job> folder(job);
  for (int64_t first = 0; first < tasks.size(); ++first) {
    const task& head = tasks[first];
    if (head.piece.length == 0 || head.piece.begin != 0) continue;
    const int64_t column_tile = job.lines.column_tile_of(head.first);
    const int64_t count = divide_up(tasks.range_of(head.first).length, head.piece.length);
    for (int64_t distance = 1; distance < count; distance *= 2) {
      for (int64_t i = 0; i + distance < count; i += 2 * distance)
        folder.join(column_tile, pieces[first + i], pieces[first + i + distance]);
    }
    folder.write(segments.output(job.lines.segment_of(head.first)), column_tile, pieces[first]);
  }
}

}  // namespace warpfold::detail
