// A thread's place in its warp, and the exchange of slots between the warp's lanes.
#pragma once

#include <warpfold/gpu/platform/simt.hpp>
#include <warpfold/gpu/platform/slot.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

WARPFOLD_DEVICE int lane_index() { return static_cast<int>(static_cast<uint32_t>(simt::thread_index()) % warp_lanes); }

WARPFOLD_DEVICE uint32_t lanes_below() { return (1U << lane_index()) - 1; }

template <class T, class Steps>
WARPFOLD_DEVICE slot<T> join(const slot<T>& left, const slot<T>& right, const Steps& steps) {
  return slot<T>::of(steps.combine(left.get(), right.get()));
}

/// `Steps::counted(total, count)`, for steps that have that.
template <class Steps>
WARPFOLD_DEVICE auto counted(typename Steps::state total, [[maybe_unused]] int64_t count) {
  if constexpr (requires { Steps::counted(total, count); }) return Steps::counted(std::move(total), count);
  else return total;
}

/// The same for a slot, which need not hold a state. Only states that are plain numbers hold a count.
template <class Steps, class T>
WARPFOLD_DEVICE slot<T> recounted(const slot<T>& total, [[maybe_unused]] int64_t count) {
  if constexpr (trivially_copyable<T> && sizeof(T) <= 64)
    return slot<T>::of(detail::counted<Steps>(total.get(), count));
  else return total;
}

/// Selects word by word, so that both slots stay in registers.
template <class T>
WARPFOLD_DEVICE slot<T> select(bool first, const slot<T>& a, const slot<T>& b) {
  slot<T> chosen;
  for (int i = 0; i < slot<T>::size; ++i) chosen.words[i] = first ? a.words[i] : b.words[i];
  return chosen;
}

template <class T>
WARPFOLD_DEVICE slot<T> shuffle(slot<T> held, int lane, uint32_t members = all_lanes) {
  for (uint32_t& word : held.words) word = simt::shuffle(word, lane, members);
  return held;
}

/// Gives every lane the `value` of `lane`. The whole warp must call. A broadcast also shows ptxas that all lanes agree;
/// otherwise it compiles a second, divergent copy of every shuffle that depends on the value.
template <class T>
WARPFOLD_DEVICE T broadcast(T value, int lane = 0) {
  return shuffle(slot<T>::of(value), lane).get();
}

/// Shares the calls `use(0)` to `use(count - 1)` among the lanes. All go round the loop equally often.
template <class Count, class Use>
WARPFOLD_DEVICE void for_each_in_warp(Count count, const Use& use) {
  WARPFOLD_UNROLL_BY(1)
  for (Count first = 0; first < count; first += warp_lanes) {
    if (first + lane_index() < count) use(first + lane_index());
  }
}

WARPFOLD_DEVICE int warp_index() {
  return detail::broadcast(static_cast<int>(static_cast<uint32_t>(simt::thread_index()) / warp_lanes));
}

template <class T>
WARPFOLD_DEVICE slot<T> shuffle_xor(slot<T> held, int distance, uint32_t members = all_lanes) {
  for (uint32_t& word : held.words) word = simt::shuffle_xor(word, distance, members);
  return held;
}

/// The same for a state whose count of items the caller knows, and will restore with `recounted`.
template <class Steps, class T>
WARPFOLD_DEVICE slot<T> shuffle_uncounted(slot<T> held, int distance) {
  const slot<T> counts = recounted<Steps>(slot<T>{}, -1);
  WARPFOLD_UNROLL
  for (int i = 0; i < slot<T>::size; ++i) {
    if (counts.words[i] != ~0U) held.words[i] = simt::shuffle_xor(held.words[i], distance, all_lanes);
  }
  return held;
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
