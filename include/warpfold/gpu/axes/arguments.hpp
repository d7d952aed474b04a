// The types that the host and the transposing kernel share.
#pragma once

#include <warpfold/gpu/platform/launcher.hpp>
#include <warpfold/gpu/platform/over_states.hpp>
#include <warpfold/gpu/platform/tuning.hpp>
#include <warpfold/views/index_map.hpp>

namespace warpfold::detail {

namespace kernels {
struct transposed {
  static constexpr const char *name = "transposed_kernel", *header = "axes/transposed_kernel.hpp";
};
}  // namespace kernels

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
