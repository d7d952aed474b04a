// The types that the host and the kernels for segments share. queue.hpp explains the queue.
#pragma once

#include <warpfold/fold/segments.hpp>
#include <warpfold/gpu/platform/launcher.hpp>
#include <warpfold/gpu/platform/workspace.hpp>
#include <warpfold/gpu/tuning/facts.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

namespace kernels {
struct segments {
  static constexpr const char *name = "segments_kernel", *header = "segments/kernel.hpp";
};
struct queue {
  static constexpr const char *name = "queue_kernel", *header = "segments/queue_kernel.hpp";
};
}  // namespace kernels

template <class Job>
WARPFOLD_HOST_DEVICE int largest_batch(const Job& job) {
  return facts_of(job).lane_group_rounds * (warp_lanes >> job.lines.log_width);
}

struct alignas(16) queued_segment {
  item_range items;  // Empty if the queue had no room for the segment.
  int64_t output;
  int64_t log_rows;  // Of each piece.
};

struct piece_queue {
  int64_t capacity = 0;    // Entries. If none is free, a warp folds the segment itself.
  int64_t least_rows = 0;  // No shorter segment is queued, so segments that do not overlap always find room.
  int64_t most_unqueued = 0;
  int log_piece = 0;
  int most_pieces = 0;
  int64_t column_tiles = 1;
  workspace scratch;
  size_t offset = 0;  // Of the queue's arrays in the scratch.

  /// Plans for segments that hold `rows` in all. A warp takes `tile_rows` rows in one step.
  WARPFOLD_HOST_DEVICE static piece_queue plan(int64_t segments, int64_t rows, int64_t column_tiles, int log_width,
                                               int64_t tile_rows) {
    piece_queue queue;
    queue.column_tiles = column_tiles;
    // Pieces are shorter where there would be too few to fill the GPU. Wide column tiles have large totals, so they get
    // fewer pieces.
    const int64_t tiles = floor_power_of_two(rows / tile_rows * column_tiles / (log_width <= 2 ? 4096 : 1024));
    queue.most_unqueued = tile_rows * lesser<int64_t>(tiles, segment_tuning::unqueued_tiles);
    const int64_t piece =
        log_width <= 2 ? lesser(queue.most_unqueued, tile_rows * segment_tuning::piece_tiles) : queue.most_unqueued;
    while ((int64_t{1} << queue.log_piece) < piece) ++queue.log_piece;
    queue.least_rows = lesser<int64_t>(piece, 1024);
    queue.most_pieces =
        static_cast<int>(greater<int64_t>((log_width == 0 ? 1 : 2) * segment_tuning::most_tasks / column_tiles, 2));

    const int64_t for_overlaps = (4096 >> log_width) / column_tiles;
    // Longer pieces must not mean less room, since callers reuse a flat call's scratch for fewer items.
    const int64_t for_fewer = log_width == 0 ? lesser<int64_t>(2 * rows / tile_rows, 4 * 4096 / column_tiles) : 0;
    const int64_t enough =
        greater(greater(rows / queue.least_rows, 2 * rows / piece), greater(for_overlaps, for_fewer));
    const int64_t each = lesser<int64_t>(divide_up(rows, piece), queue.most_pieces);
    if (rows > queue.least_rows) queue.capacity = lesser(enough, lesser(segments, enough) * each);
    return queue;
  }

  /// Lengthens the pieces until the queue fits in `bytes`, for segments that hold `rows` in all and do not overlap.
  WARPFOLD_HOST_DEVICE void shrink_to(size_t bytes, int64_t rows, int state_bytes, int log_width) {
    while (end_offset(state_bytes, log_width) > bytes) {
      // No queued segment is shorter than a piece, so each leaves less than half of its entries empty.
      least_rows = int64_t{1} << ++log_piece;
      most_unqueued = greater(most_unqueued, least_rows);
      capacity = lesser(capacity, rows > least_rows ? 2 * rows / least_rows : 0);
    }
  }

  /// The offset in the scratch at which the queue's arrays end.
  [[nodiscard]] WARPFOLD_HOST_DEVICE size_t end_offset(int state_bytes, int log_width) const {
    return totals_offset() + ((capacity * column_tiles << log_width) * state_bytes);
  }

  /// Each entry holds its piece's number within the segment. Only a segment's first entry holds the segment itself.
  [[nodiscard]] WARPFOLD_DEVICE queued_segment* segments() const { return scratch.array<queued_segment>(offset); }
  [[nodiscard]] WARPFOLD_DEVICE int* numbers() const { return reinterpret_cast<int*>(segments() + capacity); }
  /// Each column tile of each entry has an arrival counter, and a total for each of its lines.
  [[nodiscard]] WARPFOLD_DEVICE uint32_t* arrivals() const { return reinterpret_cast<uint32_t*>(numbers() + capacity); }
  template <class State>
  [[nodiscard]] WARPFOLD_DEVICE slot<State>* totals() const {
    return scratch.array<slot<State>>(totals_offset());
  }

  [[nodiscard]] WARPFOLD_HOST_DEVICE int log_rows_for(int64_t length) const {
    int log_rows = log_piece;
    while (((length - 1) >> log_rows) >= most_pieces) ++log_rows;
    return log_rows;
  }

  /// The arrival counters that a segment needs: one for each group of pieces, at each level. Every group but a level's
  /// last has at least 32 members.
  [[nodiscard]] WARPFOLD_HOST_DEVICE static int counters_for(int pieces) {
    int counters = 0;
    while (pieces > 1) counters += pieces = ((pieces - 1) / 32) + 1;
    return counters;
  }

 private:
  [[nodiscard]] WARPFOLD_HOST_DEVICE size_t totals_offset() const {
    return offset + (capacity * sizeof(queued_segment)) + (divide_up(capacity * (1 + column_tiles), 4) * 16);
  }
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
