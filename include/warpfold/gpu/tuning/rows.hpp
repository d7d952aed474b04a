// Tuned numbers and shapes for the kernels in gpu/rows/.
#pragma once

#include <warpfold/fold/rows.hpp>
#include <warpfold/gpu/platform/traffic.hpp>

namespace warpfold::detail {

struct row_tuning {
  // For lines that are held in registers.
  static constexpr int least_threads = 128;  // In a block of lines that each need at most a warp.
  static constexpr int usual_warps = 8;      // A longer line goes to a cluster, of which several blocks share each SM.
  static constexpr int most_warps = 32, most_blocks = 8;
  static constexpr int most_threads = most_warps * warp_lanes;
  static constexpr int held_bytes = 128;              // Half of a thread's 64 registers hold items.
  static constexpr int64_t prefetch_bytes = 8 << 20;  // About what all resident warps hold.
  static constexpr int most_state_bytes = 32;         // Of a total that warps exchange.

  // For lines that are walked in steps.
  static constexpr int log_most_walking_warps = 3;
  static constexpr int walking_threads = warp_lanes << log_most_walking_warps;
  static constexpr int log_most_steps = 15;
  static constexpr int undeferred_steps = 4;  // A longer segment waits for the whole warp.
  static constexpr int64_t ample_warps = 4096, least_warps = 1024;
  static constexpr int least_piece_steps = 8;
};

/// What a line needs for each item: the bytes that stay in registers, and those of its narrowest array of numbers.
struct held_bytes {
  int kept = 0, narrowest = vector_bytes;

  WARPFOLD_HOST_DEVICE friend constexpr held_bytes operator+(held_bytes a, held_bytes b) {
    return {a.kept + b.kept, lesser(a.narrowest, b.narrowest)};
  }
};

template <class View>
inline constexpr held_bytes held_bytes_of{sizeof(slot<typename View::item>), 4};
template <class T>
inline constexpr held_bytes held_bytes_of<span_view<T>>{packed_bytes<span_view<T>>, sizeof(T) == 1 ? 4 : sizeof(T)};
template <class T>
inline constexpr held_bytes held_bytes_of<line_view<span_view<T>, linear_map>> = held_bytes_of<span_view<T>>;
template <class T>
inline constexpr held_bytes held_bytes_of<line_view<span_view<T>, const index_map&>> = held_bytes_of<span_view<T>>;
template <class T>
inline constexpr held_bytes held_bytes_of<line_view<span_view<T>, shared_map>>{};
template <class Base>
inline constexpr held_bytes held_bytes_of<line_view<Base, constant_map>>{};
template <class T>
inline constexpr held_bytes held_bytes_of<line_view<iota_view<T>, linear_map>>{};
template <class Base, class Function, class Value>
inline constexpr held_bytes held_bytes_of<transform_view<Base, Function, Value>> = held_bytes_of<Base>;
template <class... Bases>
inline constexpr held_bytes held_bytes_of<zip_view<Bases...>> = (held_bytes_of<Bases> + ...);

/// The bytes of the largest state in the stages from S on.
template <class Job, int S = 0>
WARPFOLD_HOST_DEVICE constexpr int largest_state() {
  if constexpr (Job::is_scan) return sizeof(slot<typename Job::state>);
  else if constexpr (S == Job::stages) return 0;
  else
    return greater<int>(sizeof(slot<typename stage_fold_t<decltype(Job::steps), S>::state>),
                        largest_state<Job, S + 1>());
}

template <class Job>
struct held_shape {
  static constexpr held_bytes bytes = held_bytes_of<line_t<Job>>;
  using steps = decltype(Job::steps);
  static constexpr int value_bytes = same<typename steps::value, none> ? 0 : sizeof(typename steps::value);
  /// Twice as many items fit if each stage works their values out again.
  static constexpr bool keeps_values = value_bytes > 0 && (steps::has_costly_values || bytes.kept >= value_bytes);
  static constexpr int carried = keeps_values ? greater(bytes.kept / 2, value_bytes) : bytes.kept;
  static constexpr int run =
      floor_power_of_two(vector_bytes / lesser(bytes.narrowest, bytes.kept == 0 ? 4 : vector_bytes));
  static constexpr int most_rounds =
      value_bytes > 0 ? 8 : lesser(row_tuning::held_bytes / 2 / greater(largest_state<Job>(), 1), 8);
  static constexpr int rounds =
      floor_power_of_two(lesser(row_tuning::held_bytes / greater(carried, 2) / run, most_rounds));
  /// Until it is packed, each item that is loaded by itself takes a register.
  static constexpr int unaligned_rounds = lesser(rounds, greater(32 / run, 1));
  static constexpr bool fits = bytes.kept * run <= 128 && largest_state<Job>() <= row_tuning::most_state_bytes;
};

template <class Job>
struct walk_shape {
  static constexpr int bytes = greater(held_bytes_of<line_t<Job>>.kept, largest_state<Job>());
  static constexpr int run = Job::is_scan && bytes <= 8 ? 16 : bytes <= 12 ? 8 : bytes <= 32 ? 4 : 1;
  static constexpr int resident_threads = bytes <= 8 && !Job::is_scan ? 768 : bytes <= 32 ? 512 : 256;
};

}  // namespace warpfold::detail
