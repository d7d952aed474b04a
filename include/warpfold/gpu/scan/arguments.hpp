// The types that the host and the scan kernels share.
#pragma once

#include <warpfold/fold/segments.hpp>
#include <warpfold/gpu/platform/launcher.hpp>
#include <warpfold/gpu/platform/workspace.hpp>
#include <warpfold/gpu/tuning/facts.hpp>

namespace warpfold::detail {

namespace kernels {
struct scan_tiles {
  static constexpr const char *name = "scan_tiles_kernel", *header = "scan/tiles_kernel.hpp";
};
struct scan_segments {
  static constexpr const char *name = "scan_segments_kernel", *header = "scan/segments_kernel.hpp";
};
struct scan_columns {
  static constexpr const char *name = "scan_columns_kernel", *header = "scan/columns_kernel.hpp";
};
struct scan_keys {
  static constexpr const char *name = "scan_keys_kernel", *header = "scan/segments_kernel.hpp";
};
}  // namespace kernels

/// The most bytes of an item or a state that the kernel for columns has registers for.
inline constexpr int most_column_bytes = 8;

/// A column is one line of one segment.
struct column_plan {
  int64_t columns;
  divisor lines;
  int pitch;  // The number of lines again, in 32 bits.
  int length;
  int log_along;
  int across;  // Sets of 32 columns in a block. It is 1 if there are several steps.
};

/// Decides when a warp queues a segment as tiles, instead of scanning it alone.
struct queue_rule {
  int64_t most_unqueued;   // The most rows of a segment that a warp scans alone.
  int64_t most_when_late;  // The limit once a warp has had far more work than most, as in a graph sorted by degree.
};

template <class Job>
WARPFOLD_HOST_DEVICE int step_rows_of(const Job& job) {
  return (facts_of(job).scan_rounds * facts_of(job).scan_run * warp_lanes) >> job.lines.log_width;
}

/// The size of a `published` state whose slot has this size.
WARPFOLD_HOST_DEVICE constexpr size_t published_bytes(size_t slot_bytes) { return 2 * slot_bytes; }

struct alignas(16) scan_tile {
  int64_t first;    // The tile's first row.
  int rows;         // Only a segment's last tile can be short.
  uint32_t number;  // Within its segment.
};

template <class Job>
WARPFOLD_HOST_DEVICE int tile_rows_of(const Job& job) {
  return facts_of(job).scan_tile_items >> job.lines.log_width;
}

/// A queue with an entry for each tile, in which a segment's tiles are consecutive. Either an earlier kernel lists the
/// entries, or they are computed, for segments of one length that lie back to back. A task is one column tile of one
/// entry.
struct tile_queue {
  int64_t capacity = 0;  // Entries.
  int tile_rows = 0;
  int64_t even_length = 0;  // 0 if the entries are listed.
  divisor even_tiles{};     // Of each segment. NOLINT(*-redundant-member-init): g++ warns without.
  /// Offsets in the scratch. The totals lie between the two, and the list follows. The two are equal if the totals fit
  /// in the header instead.
  size_t totals_offset = 0, list_offset = 0;
  workspace scratch{};  // There is none if no segment has a second tile.

  [[nodiscard]] WARPFOLD_HOST_DEVICE bool is_listed() const { return even_length == 0; }
  template <class Job>
  [[nodiscard]] WARPFOLD_HOST_DEVICE static size_t totals_bytes(const Job& job, int64_t entries) {
    return (entries * job.lines.column_tiles() << job.lines.log_width) * published_bytes(facts_of(job).state_bytes);
  }

  /// The bytes of the scratch's blank room that the totals of `entries` take.
  template <class Job>
  [[nodiscard]] WARPFOLD_DEVICE size_t blank_bytes_used(const Job& job, int64_t entries) const {
    return totals_offset == list_offset ? totals_bytes(job, entries) : 0;
  }
};

}  // namespace warpfold::detail
