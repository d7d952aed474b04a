// Which tiles there are to scan, and the scratch in which they meet.
#pragma once

#include <warpfold/gpu/platform/workspace.hpp>
#include <warpfold/gpu/scan/totals.hpp>

namespace warpfold::detail {

struct alignas(16) scan_tile {
  int64_t first;    // Row.
  int rows;         // Only a segment's last tile has fewer than it could.
  uint32_t number;  // Within its segment.
};

template <class Job>
WARPFOLD_HOST_DEVICE int tile_rows_of(const Job& job) {
  return facts_of(job).scan_tile_items >> job.lines.log_width;
}

/// A segment's tiles are neighbouring entries. They are either listed by an earlier kernel, or follow from segments of
/// one length that lie back to back. A task is one column tile of one entry.
struct tile_queue {
  int64_t capacity = 0;  // Entries.
  int tile_rows = 0;
  int64_t even_length = 0;  // 0 if the entries are listed.
  divisor even_tiles{};     // Of each segment. NOLINT(*-redundant-member-init): g++ warns without.
  /// In the scratch: where the totals begin, unless they fit the header, and where they end and the list begins.
  size_t totals_offset = 0, list_offset = 0;
  workspace scratch{};  // There is none if no segment has a second tile.

  [[nodiscard]] WARPFOLD_HOST_DEVICE bool is_listed() const { return even_length == 0; }

  /// Lists the tiles of a segment, and says whether there was room. The whole warp calls.
  [[nodiscard]] WARPFOLD_DEVICE bool add(item_range segment) const {
    const int64_t tiles = divide_up(segment.length, tile_rows);
    const int64_t first = detail::broadcast(lane_index() == 0 ? simt::fetch_add(&scratch.header()->queued, tiles) : 0);
    const bool fits = first + tiles <= capacity;
    const int64_t count = lesser(tiles, capacity - first);
    WARPFOLD_UNROLL_BY(4)
    for (int64_t i = lane_index(); i < count; i += warp_lanes)
      scratch.array<scan_tile>(list_offset)[first + i] = fits ? tile_of(segment, i) : scan_tile{};
    return fits;
  }

  /// The entries, for an input that holds `items`.
  [[nodiscard]] WARPFOLD_DEVICE int64_t count(int64_t items) const {
    if (is_listed()) return lesser(scratch.header()->queued, capacity);
    return items < even_length ? divide_up(items, tile_rows) : capacity;
  }

  [[nodiscard]] WARPFOLD_DEVICE scan_tile at(int64_t entry, int64_t items) const {
    if (is_listed()) return scratch.array<scan_tile>(list_offset)[entry];
    return tile_of({entry / even_tiles * even_length, lesser(even_length, items)}, entry % even_tiles);
  }

  /// For one thread of a block.
  [[nodiscard]] WARPFOLD_DEVICE int64_t first_ticket() const {
    return scratch.memory == nullptr ? simt::block_index() : draw();
  }
  [[nodiscard]] WARPFOLD_DEVICE int64_t next_ticket(int64_t last) const {
    return scratch.memory == nullptr ? last + simt::block_count() : draw();
  }

  /// The totals from an entry on: one for each line of each column tile of each entry.
  template <class Job>
  [[nodiscard]] WARPFOLD_DEVICE auto* totals_from(const Job& job, int64_t entry) const {
    using total = published<typename Job::state>;
    if (scratch.memory == nullptr) return static_cast<total*>(nullptr);
    total* const all =
        totals_offset == list_offset ? reinterpret_cast<total*>(scratch.blank()) : scratch.array<total>(totals_offset);
    return all + (entry * job.lines.column_tiles() << job.lines.log_width);
  }

  template <class Job>
  [[nodiscard]] WARPFOLD_HOST_DEVICE static size_t totals_bytes(const Job& job, int64_t entries) {
    return (entries * job.lines.column_tiles() << job.lines.log_width) * published_bytes(facts_of(job).state_bytes);
  }

  /// What the totals of `entries` take of the scratch's blank room.
  template <class Job>
  [[nodiscard]] WARPFOLD_DEVICE size_t blank_bytes_used(const Job& job, int64_t entries) const {
    return totals_offset == list_offset ? totals_bytes(job, entries) : 0;
  }

 private:
  [[nodiscard]] WARPFOLD_DEVICE int64_t draw() const { return simt::fetch_add(&scratch.header()->drawn, 1); }

  [[nodiscard]] WARPFOLD_DEVICE scan_tile tile_of(item_range segment, int64_t number) const {
    const int64_t skipped = number * tile_rows;
    return {segment.begin + skipped, static_cast<int>(lesser<int64_t>(segment.length - skipped, tile_rows)),
            static_cast<uint32_t>(number)};
  }
};

}  // namespace warpfold::detail
