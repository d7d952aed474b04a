// The steps of the warp and block collectives, for blocks of any size and shape.
#pragma once

#include <warpfold/fold/bind.hpp>
#include <warpfold/gpu/platform/device_code.hpp>
#include <warpfold/gpu/warp/warp.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

WARPFOLD_DEVICE constexpr uint32_t lowest_lanes(int count) {
  return count >= warp_lanes ? all_lanes : (1U << count) - 1;
}

template <class T, class Fold>
WARPFOLD_DEVICE auto lift_if_below(int count, int index, const T& value, const Fold& fold) {
  using held = slot<typename Fold::state>;
  if (never()) name_fold_code(fold, value);
  return index < count ? held::of(fold.lift(detail::rounded(value), index)) : held{};
}

template <class Fold>
WARPFOLD_DEVICE auto finish_collective(int count, const slot<typename Fold::state>& total, const Fold& fold) {
  return (Fold::has_empty && count <= 0 ? fold.finish_empty() : fold.finish(total.get())).value;
}

/// A thread's place among the lanes that call together.
struct calling_lanes {
  int first, lane;  // The group's first lane within the warp, and this thread's lane within the group.
  uint32_t members;

  template <class T>
  [[nodiscard]] WARPFOLD_DEVICE slot<T> from(int other, const slot<T>& held) const {
    return shuffle(held, first + other, members);
  }
};

template <int Lanes>
WARPFOLD_DEVICE calling_lanes group_in_warp() {
  static_assert(Lanes >= 1 && Lanes <= 32 && (Lanes & (Lanes - 1)) == 0,
                "warpfold: Lanes must be 1, 2, 4, 8, 16 or 32");
  const int in_warp = simt::linear_thread_index() % warp_lanes;
  const int first = in_warp - (in_warp % Lanes);
  return {first, in_warp - first, lowest_lanes(Lanes) << first};
}

template <int Threads>
WARPFOLD_DEVICE calling_lanes warp_in_block() {
  static_assert(Threads >= 1 && Threads <= 1024, "warpfold: a block has 1 to 1024 threads");
  const int thread = simt::linear_thread_index();
  const int lane = thread % warp_lanes;
  return {0, lane, lowest_lanes(Threads % warp_lanes == 0 ? warp_lanes : Threads - (thread - lane))};
}

/// The slots of a block's storage. Their spacing is the same for every fold, so that one collective may follow another
/// with no barrier.
template <class Held, class Room>
struct spaced_slots {
  Room* first;

  WARPFOLD_DEVICE Held& operator[](int i) const { return *reinterpret_cast<Held*>(first + i); }
  WARPFOLD_DEVICE spaced_slots operator+(int i) const { return {first + i}; }
};

template <class Fold, class Storage>
WARPFOLD_DEVICE auto slots_of(Storage& storage) {
  using held = slot<typename Fold::state>;
  static_assert(sizeof(held) <= sizeof(storage.slots[0]),
                "warpfold: the storage is too small; declare it block_storage<Threads, accumulator_t<Op, T>>");
  return spaced_slots<held, plain_t<decltype(storage.slots[0])>>{storage.slots};
}

/// Gives each of the first `count` lanes the tree over the lanes up to it. `subtree` gets the largest whole subtree
/// that ends at this lane.
template <int Lanes, class T, class Fold>
WARPFOLD_DEVICE slot<T> scan_lanes(slot<T> held, calling_lanes group, int count, const Fold& fold, slot<T>& subtree) {
  subtree = held;
  for (int distance = 1; distance < Lanes; distance *= 2) {
    const bool on_right = (group.lane & distance) != 0;
    const slot<T> left = group.from(on_right ? (group.lane & -distance) - 1 : group.lane, held);
    if (on_right && group.lane < count) held = detail::join(left, held, fold);
    if ((~group.lane & ((2 * distance) - 1)) == 0) subtree = held;
  }
  return held;
}

template <bool Exclusive, class Fold>
WARPFOLD_DEVICE constexpr bool can_scan() {
  if constexpr (bound<Fold>) {
    static_assert(!Exclusive || Fold::has_empty,
                  "warpfold: an exclusive scan starts with no items; wrap the operator in warpfold::or_else");
  }
  return bound<Fold>;
}

template <bool Exclusive, int Lanes, class T, class Op>
WARPFOLD_DEVICE auto scan_in_warp(const T& value, const Op& op, int count) {
  const auto fold = detail::bind<T>(none{}, op);
  if constexpr (can_scan<Exclusive, plain_t<decltype(fold)>>()) {
    const calling_lanes group = group_in_warp<Lanes>();
    auto subtree = detail::lift_if_below(count, group.lane, value, fold);
    const auto held = detail::scan_lanes<Lanes>(subtree, group, count, fold, subtree);
    const int taken = lesser(count, group.lane + (Exclusive ? 0 : 1));
    return detail::finish_collective(taken, group.from(greater(taken - 1, 0), held), fold);
  } else {
    return fold;
  }
}

template <bool Exclusive, int Threads, class Storage, class T, class Op>
WARPFOLD_DEVICE auto scan_in_block(Storage& storage, const T& value, const Op& op, int count) {
  const auto fold = detail::bind<T>(none{}, op);
  if constexpr (can_scan<Exclusive, plain_t<decltype(fold)>>()) {
    const auto totals = detail::slots_of<decltype(fold)>(storage);
    // The last busy warp's subtree is never needed, so its slot holds the block's total.
    const auto subtrees = totals + Storage::warps;
    const calling_lanes group = warp_in_block<Threads>();
    const int thread = simt::linear_thread_index();
    const int warp = thread / warp_lanes;
    count = greater(lesser(count, Threads), 0);
    const int last_warp = (count - 1) / warp_lanes;

    auto held = detail::lift_if_below(count, thread, value, fold);
    auto subtree = held;
    held = detail::scan_lanes<warp_lanes>(held, group, count - (warp * warp_lanes), fold, subtree);
    if (thread == lesser(count, (warp + 1) * warp_lanes) - 1) totals[warp] = held;
    simt::block_barrier();

    if (warp == 0 && count > 0) {
      auto total = thread <= last_warp ? totals[thread] : held;
      total = detail::scan_lanes<Storage::warps>(total, group, last_warp + 1, fold, subtree);
      if (thread <= last_warp) subtrees[thread] = detail::select(thread == last_warp, total, subtree);
    }
    simt::block_barrier();

    if constexpr (Exclusive) held = group.from(greater(group.lane - 1, 0), held);
    bool has_state = !Exclusive || group.lane > 0;
    for (int rest = thread < count ? warp : 0; rest != 0; rest &= rest - 1) {
      held = has_state ? detail::join(subtrees[rest - 1], held, fold) : subtrees[rest - 1];
      has_state = true;
    }
    if (thread >= count && count > 0) held = subtrees[last_warp];
    return detail::finish_collective(lesser(count, thread + (Exclusive ? 0 : 1)), held, fold);
  } else {
    return fold;
  }
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
