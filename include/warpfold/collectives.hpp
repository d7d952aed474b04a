// Reductions and scans inside users' own kernels, in the same order as `reduce`. This header compiles under NVRTC.
#pragma once

#include <warpfold/fold/statistics.hpp>
#include <warpfold/fold/tree.hpp>
#include <warpfold/gpu/warp/collective_steps.hpp>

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

/// This is also a host function, because otherwise nvcc refuses the lambda when the calling kernel is not a template.
template <int Count, class T, class Fold>
WARPFOLD_HOST_DEVICE auto fold_array(const T* items, const Fold& fold) {
  return fold.finish(tree<Count>([&](int k) { return fold.lift(detail::rounded(items[k]), k); }, fold)).value;
}

}  // namespace detail

/// Folds a thread's own `items` with `op`, an operator or a reducer. `items` is a built-in array, a `std::array`, or a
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

/// Folds the values of the first `count` lanes in each group of `Lanes` neighbouring lanes. Every lane of a group must
/// call, with the same `count`, and each gets the result. Groups are independent of each other, and indices count
/// within the group. `count` may be 0 only if `op` has a result for no items.
template <int Lanes = detail::warp_lanes, class T, class Op>
[[nodiscard]] WARPFOLD_DEVICE auto warp_reduce(const T& value, Op op, int count = Lanes) {
  const auto fold = detail::bind<T>(detail::none{}, op);
  if constexpr (detail::bound<detail::plain_t<decltype(fold)>>) {
    const detail::calling_lanes group = detail::group_in_warp<Lanes>();
    const auto total = detail::fold_lanes<Lanes>(detail::lift_if_below(count, group.lane, value, fold), group.lane,
                                                 count, fold, group.members);
    return detail::finish_collective(count, group.from(0, total), fold);
  } else {
    return fold;
  }
}

/// Shared memory for `block_reduce<Threads>` and the block scans, with accumulators of type `Accumulator`, or smaller
/// ones. Declare it `__shared__`; it needs no initialisation.
template <int Threads, class Accumulator>
struct block_storage {
  static constexpr int warps = (Threads + detail::warp_lanes - 1) / detail::warp_lanes;
  using widest = detail::choose_t<detail::number<Accumulator> && !detail::integer<Accumulator>,
                                  detail::scaled<Accumulator>, Accumulator>;  // The state of `prod`.
  alignas(16) detail::slot<widest> slots[2 * warps];
};

/// Folds the values of the first `count` threads of a block of `Threads`, in the order of their linear indices. Every
/// thread must call, with the same `count`, and each gets the result. Another block reduce or scan with the same
/// accumulator type may reuse `storage` at once; any other use needs a barrier first. `count` may be 0 only if `op` has
/// a result for no items.
template <int Threads, class Accumulator, class T, class Op>
[[nodiscard]] WARPFOLD_DEVICE auto block_reduce(block_storage<Threads, Accumulator>& storage, const T& value, Op op,
                                                int count = Threads) {
  const auto fold = detail::bind<T>(detail::none{}, op);
  if constexpr (detail::bound<detail::plain_t<decltype(fold)>>) {
    constexpr int lanes = detail::warp_lanes;
    constexpr int warps = block_storage<Threads, Accumulator>::warps;
    const auto totals = detail::slots_of<decltype(fold)>(storage);
    const int thread = detail::simt::linear_thread_index();
    const auto [first, lane, members] = detail::warp_in_block<Threads>();
    const int warp_start = thread - lane;
    count = detail::lesser(count, Threads);

    auto total = detail::lift_if_below(count, thread, value, fold);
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

/// Gives each lane what `warp_reduce` gives for the lanes up to and including it, so lanes from `count` on get the
/// total.
template <int Lanes = detail::warp_lanes, class T, class Op>
[[nodiscard]] WARPFOLD_DEVICE auto warp_scan(const T& value, Op op, int count = Lanes) {
  return detail::scan_in_warp<false, Lanes>(value, op, count);
}

/// As `warp_scan`, but each lane's result covers only the lanes before it. `op` must have a result for no items.
template <int Lanes = detail::warp_lanes, class T, class Op>
[[nodiscard]] WARPFOLD_DEVICE auto warp_exclusive_scan(const T& value, Op op, int count = Lanes) {
  return detail::scan_in_warp<true, Lanes>(value, op, count);
}

/// Gives each thread what `block_reduce` gives for the threads up to and including it, so threads from `count` on get
/// the total. `storage` may be reused as after `block_reduce`.
template <int Threads, class Accumulator, class T, class Op>
[[nodiscard]] WARPFOLD_DEVICE auto block_scan(block_storage<Threads, Accumulator>& storage, const T& value, Op op,
                                              int count = Threads) {
  return detail::scan_in_block<false, Threads>(storage, value, op, count);
}

/// As `block_scan`, but each thread's result covers only the threads before it. `op` must have a result for no items.
template <int Threads, class Accumulator, class T, class Op>
[[nodiscard]] WARPFOLD_DEVICE auto block_exclusive_scan(block_storage<Threads, Accumulator>& storage, const T& value,
                                                        Op op, int count = Threads) {
  return detail::scan_in_block<true, Threads>(storage, value, op, count);
}

}  // namespace warpfold
WARPFOLD_END_SHARED_CODE
