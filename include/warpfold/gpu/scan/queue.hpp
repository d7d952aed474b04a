// How kernels add tiles to a scan's queue and take them from it.
#pragma once

#include <warpfold/gpu/scan/arguments.hpp>
#include <warpfold/gpu/scan/totals.hpp>

namespace warpfold::detail {

/// It shifts, because a 64-bit division is a call, and a kernel with a call reloads two registers for every load and
/// store.
[[nodiscard]] WARPFOLD_DEVICE int64_t tiles_in(const tile_queue& queue, int64_t rows) {
  return (rows + queue.tile_rows - 1) >> simt::highest_bit(queue.tile_rows);
}

[[nodiscard]] WARPFOLD_DEVICE scan_tile tile_of(const tile_queue& queue, item_range segment, int64_t number) {
  const int64_t skipped = number * queue.tile_rows;
  return {segment.begin + skipped, static_cast<int>(lesser<int64_t>(segment.length - skipped, queue.tile_rows)),
          static_cast<uint32_t>(number)};
}

/// Lists the tiles of a segment, and says whether there was room. The whole warp calls.
[[nodiscard]] WARPFOLD_DEVICE bool add_tiles(const tile_queue& queue, item_range segment) {
  const int64_t tiles = tiles_in(queue, segment.length);
  const int64_t first =
      detail::broadcast(lane_index() == 0 ? simt::fetch_add(&queue.scratch.header()->queued, tiles) : 0);
  const bool fits = first + tiles <= queue.capacity;
  const int64_t count = lesser(tiles, queue.capacity - first);
  for_each_in_warp(count, [&](int64_t i) {
    queue.scratch.array<scan_tile>(queue.list_offset)[first + i] = fits ? tile_of(queue, segment, i) : scan_tile{};
  });
  return fits;
}

/// The number of entries, for an input that holds `items`.
[[nodiscard]] WARPFOLD_DEVICE int64_t entry_count(const tile_queue& queue, int64_t items) {
  if (queue.is_listed()) return lesser(queue.scratch.header()->queued, queue.capacity);
  return items < queue.even_length ? tiles_in(queue, items) : queue.capacity;
}

[[nodiscard]] WARPFOLD_DEVICE scan_tile entry_at(const tile_queue& queue, int64_t entry, int64_t items) {
  if (queue.is_listed()) return queue.scratch.array<scan_tile>(queue.list_offset)[entry];
  return tile_of(queue, {entry / queue.even_tiles * queue.even_length, lesser(queue.even_length, items)},
                 entry % queue.even_tiles);
}

/// A ticket is the number of a block's next task. One thread of the block draws it.
[[nodiscard]] WARPFOLD_DEVICE int64_t first_ticket(const tile_queue& queue) {
  return queue.scratch.memory == nullptr ? simt::block_index() : simt::fetch_add(&queue.scratch.header()->drawn, 1);
}

[[nodiscard]] WARPFOLD_DEVICE int64_t next_ticket(const tile_queue& queue, int64_t last) {
  return queue.scratch.memory == nullptr ? last + simt::block_count()
                                         : simt::fetch_add(&queue.scratch.header()->drawn, 1);
}

/// Points to the totals from `entry` on. There is one for each line of each column tile of each entry.
template <class Job>
[[nodiscard]] WARPFOLD_DEVICE auto* totals_from(const tile_queue& queue, const Job& job, int64_t entry) {
  using total = published<typename Job::state>;
  if (queue.scratch.memory == nullptr) return static_cast<total*>(nullptr);
  total* const all = queue.totals_offset == queue.list_offset ? reinterpret_cast<total*>(queue.scratch.blank())
                                                              : queue.scratch.array<total>(queue.totals_offset);
  return all + (entry * job.lines.column_tiles() << job.lines.log_width);
}

}  // namespace warpfold::detail
