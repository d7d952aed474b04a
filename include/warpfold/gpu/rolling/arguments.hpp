// The types that the host and the kernels of rolling windows share. fold/windows.hpp explains doubling.
#pragma once

#include <warpfold/fold/windows.hpp>
#include <warpfold/gpu/platform/launcher.hpp>
#include <warpfold/gpu/platform/workspace.hpp>
#include <warpfold/gpu/tuning/rolling.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

namespace kernels {
struct roll_tiles {
  static constexpr const char *name = "roll_tiles_kernel", *header = "rolling/tiles_kernel.hpp";
};
struct roll_stream {
  static constexpr const char *name = "roll_stream_kernel", *header = "rolling/stream_kernel.hpp";
};
}  // namespace kernels

template <class T>
struct counted_sum;

template <class State>
struct counted_window {
  State total;
  uint32_t present;
};

/// What the tiles' kernel doubles.
template <class Job>
using window_state = choose_t<Job::counts_present, counted_window<typename Job::state>, typename Job::state>;

/// A state in scratch. A narrow one is not padded to a word.
template <class State>
using stored_state = choose_t<sizeof(State) <= 2, bits_t<State>, slot<State>>;

/// A fold that streams is a known operator on one `number`, for which padding can stand in.
template <class Fold, class State = typename Fold::state>
struct streamed_form {
  using number = State;
  static constexpr operator_kind kind = Fold::kind;
};
template <class Fold, class T>
struct streamed_form<Fold, counted_sum<T>> {
  using number = T;
  static constexpr operator_kind kind = operator_kind::plus;
};

template <class Job, class Form = streamed_form<typename Job::fold_type>>
inline constexpr bool rolls_in_registers = !Job::is_table && has_padding<Form::kind, typename Form::number>;

/// All that the plan needs to know of a job's types.
struct rolling_facts {
  int stored_bytes, tile_items, tile_threads;
  int stream_items, stream_resident_threads;  // Both 0 if the job cannot stream.
};

template <class Job>
WARPFOLD_HOST_DEVICE constexpr rolling_facts rolling_facts_for() {
  using tile = window_tile_shape<window_state<Job>>;
  using stream = window_stream_shape<typename streamed_form<typename Job::fold_type>::number>;
  return {sizeof(stored_state<window_state<Job>>), tile::items, tile::threads,
          rolls_in_registers<Job> ? stream::rows * warp_lanes : 0,
          rolls_in_registers<Job> ? stream::resident_threads : 0};
}

/// Each warp takes `share` results of one segment.
struct window_stream_plan {
  line_windows windows;
  int64_t share;
  divisor shares;  // Of each segment.
  int64_t warps;
};

/// One launch of the tiles' kernel, which takes a few bits of the window's length.
///
/// If earlier passes have taken `log_stride` bits, an item of this pass is the total of `1 << log_stride` rows. Its
/// neighbour starts so many rows later. So each line falls into that many *columns*, which never meet. A tile holds
/// some rows of a few neighbouring columns. Its rows run on from one segment into the next.
struct window_pass {
  line_windows windows;
  divisor lines;
  int log_stride;
  int levels;  // Doublings.
  int span;    // The items of this pass that each window takes.
  bool is_last;
  /// Whether the pass gives the leading windows, after others that have saved their larger subtrees.
  bool ends_leading;

  /// Each segment has `pitch` rows in the tiles, from `first_row`, which is negative if leading windows need rows of
  /// their own. The window that starts in a row has the number of that row in the line, plus `shift`.
  int64_t first_row;
  divisor pitch;
  int64_t rows;  // Of all segments.
  int64_t shift, results;

  int log_width;
  int step;                   // The rows from one tile to the next. Later rows of a tile are only read.
  int short_pitch;            // The lesser of `pitch` and a tile's rows.
  uint32_t pitch_reciprocal;  // 2^31 over that, rounded up.
  divisor column_tiles;
  int64_t tiles, tiles_each;  // Down a column, and for each block.

  /// The scratch holds each row's total; then each window's rest; and then, for the leading windows, the subtree that
  /// ends at each multiple of `1 << log_subtree` rows.
  workspace scratch;
  int64_t rests_offset, subtrees_offset;  // In states.
  int log_subtree;

  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t subtrees_each() const { return (windows.span() >> log_subtree) + 1; }
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
