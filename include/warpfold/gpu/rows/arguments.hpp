// The types that the host and the kernels for the jobs of fold/rows.hpp share.
#pragma once

#include <warpfold/gpu/axes/arguments.hpp>
#include <warpfold/gpu/platform/launcher.hpp>
#include <warpfold/gpu/platform/workspace.hpp>
#include <warpfold/gpu/tuning/rows.hpp>

namespace warpfold::detail {

namespace kernels {
struct hold_lines {
  static constexpr const char *name = "hold_lines_kernel", *header = "rows/hold_kernel.hpp";
};
struct walk_lines {
  static constexpr const char *name = "walk_lines_kernel", *header = "rows/walk_kernel.hpp";
};
}  // namespace kernels

/// All that the plan needs to know of a job's types.
struct row_facts {
  int stages, state_bytes;
  int held_run, held_rounds, unaligned_rounds;  // All 0 if no line can be held.
  int walked_run;
};

template <class Job>
WARPFOLD_HOST_DEVICE constexpr bool can_hold_lines() {
  if constexpr (Job::is_scan) return false;
  else return held_shape<Job>::fits;
}

template <class Job>
WARPFOLD_HOST_DEVICE constexpr row_facts row_facts_for() {
  row_facts facts{Job::stages, largest_state<Job>(), 0, 0, 0, walk_shape<Job>::run};
  if constexpr (can_hold_lines<Job>()) {
    facts.held_run = held_shape<Job>::run;
    facts.held_rounds = held_shape<Job>::rounds;
    facts.unaligned_rounds = held_shape<Job>::unaligned_rounds;
  }
  return facts;
}

/// Whether a forward scan is quicker walked than by the kernels in gpu/scan/, which suit one array and a small state.
template <class Job>
inline constexpr bool walks_forward = !Job::exclusive && requires { typename Job::state::is_recurrence; };

template <class Job>
WARPFOLD_HOST_DEVICE constexpr row_facts forward_facts_for() {
  if constexpr (walks_forward<Job>) return row_facts_for<Job>();
  else return {};
}

/// As `in_vectors`, for lines that each have at least a whole warp. A lane's runs then lie at constant distances.
struct in_warps {};

/// A line goes to some lanes of a warp, to some warps of a block, or to the blocks of a cluster.
struct hold_plan {
  int log_lanes;
  int warps;                           // Of a line, in each of its blocks.
  divisor blocks;                      // Of a line.
  int lines_each;                      // In a block.
  int shares;                          // The warps of a line that have items.
  int joining_lanes, log_joined_each;  // How a warp shares out those warps' totals.
  bool prefetches;                     // Whether later lines are likely to lie later in memory, with no gaps.
};

/// The threads that walk `1 << log_width` neighbouring lines together. In each step each takes a run of one line. A
/// team of several warps is a whole block.
struct line_team {
  int log_width;
  int log_lanes, log_warps;  // Along each line.
};

/// One piece of a segment that is too long for a warp. The pieces of a segment are consecutive entries of a list.
struct listed_piece {
  int64_t segment;
  int number, count;  // The count is 0 in an entry that is not used.
};

struct walk_plan {
  static constexpr int whole_units = -1;

  axis_lines lines;
  line_team team;
  divisor column_tiles;
  int64_t units;
  /// `whole_units`; or the stage for which this launch folds pieces; or after the last of those, it writes the pieces.
  int pass;
  int64_t piece_rows;
  int64_t entries;  // Of the list of pieces. Lines of one length need no list, and have this many pieces each.

  /// The scratch holds the list, a counter for each unit of pieces, and for each stage a total for each of their lines.
  workspace scratch;
  size_t counters_offset, totals_offset;
};

}  // namespace warpfold::detail
