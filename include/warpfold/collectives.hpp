// Reductions inside users' own kernels, in the same order as `reduce`. This header compiles under NVRTC.
#pragma once

#include <warpfold/fold/bind.hpp>
#include <warpfold/fold/tree.hpp>
#include <warpfold/gpu/device_code.hpp>
#include <warpfold/gpu/warp.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold {
namespace detail {

template <class Items>
struct fixed_length;
template <class T, size_t N>
struct fixed_length<T[N]> {
  using item = T;
  static constexpr int value = N;
};
template <template <class, size_t> class Array, class T, size_t N>
struct fixed_length<Array<T, N>> : fixed_length<T[N]> {};

/// Not `__device__` alone: nvcc then refuses the lambda if the caller is a kernel that is no template.
template <int Count, class T, class Fold>
WARPFOLD_HOST_DEVICE auto fold_array(const T* items, const Fold& fold) {
  return fold.finish(tree<Count>([&](int k) { return fold.lift(detail::rounded(items[k]), k); }, fold)).value;
}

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

}  // namespace detail

/// Folds a thread's own `items` with `op`, an operator or a reducer. They are a built-in array, a `std::array`, or a
/// `cuda::std::array` or `span` of fixed length.
template <class Items, class Op>
[[nodiscard]] WARPFOLD_DEVICE auto thread_reduce(const Items& items, Op op) {
  using item = detail::plain_t<typename detail::fixed_length<Items>::item>;
  const auto fold = detail::bind<item>(detail::none{}, op);
  if constexpr (detail::bound<detail::plain_t<decltype(fold)>>) {
    const item* first = nullptr;
    if constexpr (__is_aggregate(Items))
      first = reinterpret_cast<const item*>(&items);  // std::array has no device code.
    else first = items.data();
    if (detail::never()) detail::name_fold_code(fold, *first);
    return detail::fold_array<detail::fixed_length<Items>::value>(first, fold);
  } else {
    return fold;
  }
}

/// Folds the values of the first `count` lanes in each group of `Lanes` neighbouring lanes. Every lane of a group
/// calls, with the same `count`, and gets the result. Groups are independent of each other. Indices count within the
/// group. `count` may be 0 only if `op` has an empty result.
template <int Lanes = detail::warp_lanes, class T, class Op>
[[nodiscard]] WARPFOLD_DEVICE auto warp_reduce(const T& value, Op op, int count = Lanes) {
  static_assert(Lanes >= 1 && Lanes <= 32 && (Lanes & (Lanes - 1)) == 0,
                "warpfold: Lanes must be 1, 2, 4, 8, 16 or 32");
  const auto fold = detail::bind<T>(detail::none{}, op);
  if constexpr (detail::bound<detail::plain_t<decltype(fold)>>) {
    const int in_warp = detail::simt::linear_thread_index() % detail::warp_lanes;
    const int lane = in_warp % Lanes;
    const uint32_t members = detail::lowest_lanes(Lanes) << (in_warp - lane);
    const auto total =
        detail::fold_lanes<Lanes>(detail::lift_if_below(count, lane, value, fold), lane, count, fold, members);
    return detail::finish_collective(count, detail::shuffle(total, in_warp - lane, members), fold);
  } else {
    return fold;
  }
}

/// Shared memory for `block_reduce<Threads>` with accumulators of type `Accumulator`, or smaller ones. Declare it
/// `__shared__`; it needs no initialisation.
template <int Threads, class Accumulator>
struct block_storage {
  static constexpr int warps = (Threads + detail::warp_lanes - 1) / detail::warp_lanes;
  alignas(16) detail::slot<Accumulator> slots[warps + 1];
};

/// Folds the values of the first `count` threads of a block of `Threads`, in the order of their linear indices. Every
/// thread calls, with the same `count`, and gets the result. Another `block_reduce` of the same accumulator type may
/// reuse `storage` at once; any other use needs a barrier first. `count` may be 0 only if `op` has an empty result.
template <int Threads, class Accumulator, class T, class Op>
[[nodiscard]] WARPFOLD_DEVICE auto block_reduce(block_storage<Threads, Accumulator>& storage, const T& value, Op op,
                                                int count = Threads) {
  static_assert(Threads >= 1 && Threads <= 1024, "warpfold: a block has 1 to 1024 threads");
  const auto fold = detail::bind<T>(detail::none{}, op);
  if constexpr (detail::bound<detail::plain_t<decltype(fold)>>) {
    using held = detail::slot<typename decltype(fold)::state>;
    static_assert(sizeof(held) <= sizeof(storage.slots[0]),
                  "warpfold: the storage is too small; declare it block_storage<Threads, accumulator_t<Op, T>>");
    constexpr int lanes = detail::warp_lanes;
    constexpr int warps = block_storage<Threads, Accumulator>::warps;
    held* const totals = reinterpret_cast<held*>(storage.slots);
    const int thread = detail::simt::linear_thread_index();
    const int lane = thread % lanes;
    const int warp_start = thread - lane;
    const uint32_t members = detail::lowest_lanes(Threads % lanes == 0 ? lanes : Threads - warp_start);
    count = detail::lesser(count, Threads);

    held total = detail::lift_if_below(count, thread, value, fold);
    total = detail::fold_lanes<lanes>(total, lane, count - warp_start, fold, members);
    if (lane == 0) totals[thread / lanes] = total;
    detail::simt::block_barrier();

    if (warp_start == 0) {
      if (lane < warps) total = totals[lane];
      total = detail::fold_lanes<warps>(total, lane, (count + lanes - 1) / lanes, fold, members);
      if (lane == 0) totals[warps] = total;
    }
    detail::simt::block_barrier();
    return detail::finish_collective(count, totals[warps], fold);
  } else {
    return fold;
  }
}

}  // namespace warpfold
WARPFOLD_END_SHARED_CODE
