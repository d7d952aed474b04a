// What the host and the scan kernels both know.
#pragma once

#include <warpfold/fold/segments.hpp>
#include <warpfold/gpu/platform/launcher.hpp>
#include <warpfold/gpu/platform/tuning.hpp>
#include <warpfold/gpu/platform/workspace.hpp>

namespace warpfold::detail {

namespace kernels {
struct scan_tiles {
  static constexpr const char *name = "scan_tiles_kernel", *header = "scan/tiles_kernel.hpp";
};
struct scan_segments {
  static constexpr const char *name = "scan_segments_kernel", *header = "scan/segments_kernel.hpp";
};
struct scan_keys {
  static constexpr const char *name = "scan_keys_kernel", *header = "scan/segments_kernel.hpp";
};
}  // namespace kernels

/// When a warp queues a segment as tiles, in place of scanning it alone.
struct queue_rule {
  int64_t most_unqueued;   // Rows.
  int64_t most_when_late;  // The same for a warp that has had far more work than most, as in a graph sorted by degree.
};

template <class Job>
WARPFOLD_HOST_DEVICE int step_rows_of(const Job& job) {
  return (facts_of(job).scan_rounds * facts_of(job).scan_run * warp_lanes) >> job.lines.log_width;
}

/// The size of a `published` state whose slot has this size.
WARPFOLD_HOST_DEVICE constexpr size_t published_bytes(size_t slot_bytes) { return 2 * slot_bytes; }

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
  template <class Job>
  [[nodiscard]] WARPFOLD_HOST_DEVICE static size_t totals_bytes(const Job& job, int64_t entries) {
    return (entries * job.lines.column_tiles() << job.lines.log_width) * published_bytes(facts_of(job).state_bytes);
  }

  /// What the totals of `entries` take of the scratch's blank room.
  template <class Job>
  [[nodiscard]] WARPFOLD_DEVICE size_t blank_bytes_used(const Job& job, int64_t entries) const {
    return totals_offset == list_offset ? totals_bytes(job, entries) : 0;
  }
};

}  // namespace warpfold::detail
