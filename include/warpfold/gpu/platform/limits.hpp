// The GPU's limits on sizes and counts, and the checks that enforce them.
#pragma once

#include <warpfold/core/maybe.hpp>
#include <warpfold/gpu/platform/slot.hpp>
#include <warpfold/host/errors.hpp>

namespace warpfold::detail {

template <class... Values>
constexpr bool values_fit_gpu() {
  constexpr bool fits = ((sizeof(Values) <= largest_device_value) && ...);
  static_assert(
      fits,
      "warpfold: on the GPU an item, accumulator or result must fit in 1 KiB (1024 bytes); the CPU has no such limit");
  return fits;
}

template <class View, class Fold>
constexpr bool fits_gpu() {
  return values_fit_gpu<present_t<typename View::item>, typename Fold::present_state, typename Fold::result>();
}

/// The number of bits that the numbers below `count` need.
inline int bits_below(int64_t count) { return count <= 1 ? 0 : 64 - __builtin_clzll(count - 1); }

/// Refuses a `count * times` of more than 2^46 items or results, because a warp's subtree_stack counts rows in 32 bits.
inline void check_device_items(const char* call, int64_t count, int64_t times = 1) {
  if (times == 0 || count <= (int64_t{1} << 46) / times) return;
  throw invalid_argument(call, formatted("there are %ld%s items or results; the GPU takes up to 2^46", count,
                                         times == 1 ? "" : formatted(" x %ld", times).c_str()));
}

/// Refuses a `count` above `most`, for limits that depend on the call's types.
inline void check_device_extent(const char* call, int64_t count, int64_t most, const char* things) {
  if (count <= most) return;
  throw invalid_argument(call, "the input holds " + std::to_string(count) + " " + things + "; the GPU takes up to " +
                                   std::to_string(most) + " of this type");
}

}  // namespace warpfold::detail
