// groups: which items belong to which group, worked out once for many calls of reduce_by_index.
#pragma once

#include <warpfold/cpu/groups.hpp>
#include <warpfold/host/counted_ptr.hpp>
#include <warpfold/segments.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/gpu/groups/plan.hpp>
#include <warpfold/gpu/groups/scatter_kernels.hpp>
#include <warpfold/gpu/groups/sort_kernels.hpp>
#include <warpfold/gpu/scan/tiles_kernel.hpp>
#include <warpfold/gpu/segments/kernel.hpp>
#include <warpfold/gpu/segments/queue_kernel.hpp>
#endif

namespace warpfold {

/// A stable grouping of the positions of `index`, each of whose items is a group's number, or negative for none.
///
///     const warpfold::groups edges(where, targets, nodes);
///     warpfold::reduce_by_index(where, messages, edges, sums, warpfold::sum{});
///
/// A grouping holds 8 bytes for each item and each group, which its copies share, and no reference to `index`. On the
/// GPU it is made, and freed, in the order of `where`'s stream. That stream must outlive the grouping, and by then must
/// have waited for any other stream that used the grouping.
class groups {
 public:
  /// @throws invalid_argument on the CPU for an index of `count` or more; or if the stream is being captured.
  template <backend Where, input_range Index, detail::integer Count>
  groups(const Where& where, Index&& index, Count count)
      : items_(detail::length_of(index)), count_(detail::checked_groups(call, count)) {
    detail::require_places<Index>();
    const detail::default_float_mode mode;
    const auto numbers = detail::as_view(index);
    if constexpr (detail::is_cpu<Where>) {
      detail::check_for_cpu(call, where, detail::named{numbers, "the index"});
      const auto checked = detail::verified(call, where, numbers);
      memory_ = detail::uninitialised<int64_t>(items_ + count_ + 1);
      detail::cpu_grouping(call, where, checked, count_, memory_.get(), memory_.get() + items_);
    } else {
#if WARPFOLD_HAS_GPU
      using detail::context_of;
      const auto context = context_of(call, where);
      context.check(detail::named{numbers, "the index"});
      detail::check_device_groups(call, items_, count_);
      if constexpr (!detail::is_measure<Where>) allocate(context.launcher());
      detail::gpu_grouping(context, numbers, count_, memory_.get(), memory_ ? memory_.get() + items_ : nullptr);
#endif
    }
  }

  /// The length of the index.
  [[nodiscard]] int64_t items() const { return items_; }
  [[nodiscard]] int64_t count() const { return count_; }
  /// The GPU that holds the grouping, or -1 for the host.
  [[nodiscard]] int device() const { return device_; }

  /// Views of the grouping's memory. `order()` holds group g's positions, in rising order, from `offsets()[g]` up to
  /// `offsets()[g + 1]`. Positions in no group come last, so `order()` is a permutation.
  [[nodiscard]] detail::position_list order() const { return {{items_}, memory_.get()}; }
  [[nodiscard]] detail::position_list offsets() const {
    return {{count_ + 1}, memory_ ? memory_.get() + items_ : nullptr};
  }

 private:
  static constexpr const char* call = "groups";

#if WARPFOLD_HAS_GPU
  void allocate(const detail::cuda_launcher& on) {
    if (on.capturing())
      throw invalid_argument(call,
                             "the stream is being captured, and a plan outlives its graph; make it before, or give "
                             "reduce_by_index the index");
    void* const memory = detail::pool_of(on).allocate(on, 8 * (items_ + count_ + 1));
    device_ = on.device();
    memory_ = detail::counted_ptr<int64_t>(static_cast<int64_t*>(memory), [stream = on.stream()](int64_t* held) {
      const detail::ignore_other_captures relaxed;
      cudaFreeAsync(held, stream);
    });
  }
#endif

  int64_t items_, count_;
  int device_ = -1;
  detail::counted_ptr<int64_t> memory_;
};

/// Checks that every index is less than `count`, and waits for the answer.
/// @throws invalid_argument naming the first index that is not.
template <backend Where, input_range Index, detail::integer Count>
void check_groups(const Where& where, Index&& index, Count count) {
  constexpr const char* call = "check_groups";
  detail::require_places<Index>();
  const detail::first_bad_group search{{detail::checked_count(call, count)}};
  const auto [number, place] = detail::reduce(call, where, detail::as_view(index), detail::none{}, search);
  if (place != detail::first_bad_index::nowhere) detail::throw_bad_group(call, place, number, search.limit);
}

}  // namespace warpfold
