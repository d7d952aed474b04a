// The types that the host and the kernels for axes share.
#pragma once

#include <warpfold/gpu/platform/launcher.hpp>
#include <warpfold/gpu/platform/over_states.hpp>
#include <warpfold/gpu/platform/workspace.hpp>
#include <warpfold/gpu/tuning/facts.hpp>
#include <warpfold/views/index_map.hpp>

namespace warpfold::detail {

namespace kernels {
struct axes {
  static constexpr const char *name = "axes_kernel", *header = "axes/kernel.hpp";
};
struct short_lines {
  static constexpr const char *name = "short_lines_kernel", *header = "axes/kernel.hpp";
};
struct transposed {
  static constexpr const char *name = "transposed_kernel", *header = "axes/transposed_kernel.hpp";
};
}  // namespace kernels

/// How lines of one length are shared out. kernel.hpp explains the words.
struct axes_plan {
  static constexpr int reciprocal_bits = 16;
  int64_t lines = 0, length = 0;
  bool lines_are_nearer = false;  // Whether neighbouring lanes take neighbouring lines, and not neighbouring runs.
  int log_lanes = 0;              // Of a warp's lanes for each line.
  int log_run = 0, log_share = 0;
  int along = 1, along_reciprocal = 0, across = 1;
  int pieces = 1, log_pieces_each = 0;  // The second is for each warp of the block that finishes last.
  divisor teams{};  // With one piece, each block is a team. NOLINT(*-redundant-member-init): g++ warns without.
  workspace scratch{};
};

/// Whether the transposing kernel can take this job. Larger values would need more registers than there are.
template <class Job>
inline constexpr bool can_transpose = Job::is_table && lane_group_shape_t<Job>::bytes <= 16;

struct transposed_plan {
  static constexpr int log_chunk = 6;
  static constexpr int chunk = 1 << log_chunk;
  int64_t columns;
  int64_t window;  // A lane takes the chunks that start in this many columns.
  divisor rows, windows;
  int64_t lanes;
  int64_t chunks;  // In each line.
};

}  // namespace warpfold::detail
