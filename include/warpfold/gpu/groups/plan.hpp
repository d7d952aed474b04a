// Plans and launches the reduce by an unsorted index, and the sort that makes a grouping.
#pragma once

#include <warpfold/gpu/groups/arguments.hpp>
#include <warpfold/gpu/platform/launch_context.hpp>
#include <warpfold/gpu/scan/plan.hpp>
#include <warpfold/gpu/segments/plan.hpp>

namespace warpfold::detail {

inline void check_device_groups(const char* call, int64_t items, int64_t groups) {
  check_device_items(call, items);
  if (bits_below(groups) <= 31 && bits_below(groups + 1) + bits_below(items) <= 63) return;
  throw invalid_argument(
      call, "there are " + std::to_string(groups) + " groups of " + std::to_string(items) +
                " items; the GPU takes up to 2^31 groups, and 63 bits for a group and a position together");
}

/// Hands out aligned ranges of a workspace, after its header.
struct scratch_layout {
  size_t bytes = 0;

  /// Reserves `more` bytes, and gives their offset.
  size_t take(size_t more) {
    constexpr size_t alignment = workspace::alignment;
    const size_t offset =
        ((workspace::header_bytes + bytes + alignment - 1) / alignment * alignment) - workspace::header_bytes;
    bytes = offset + more;
    return offset;
  }
};

/// A launch context within scratch that a call already holds.
template <class Launcher>
struct inner_context {
  const Launcher& launcher;
  void* memory;

  [[nodiscard]] const char* name() const { return launcher.name(); }
  [[nodiscard]] static bool measures() { return false; }

  template <class Launch>
  void run(size_t bytes, const Launch& launch, size_t zeroed = 0) const {
    if (bytes == 0) return launch(launcher, workspace{});
    launch_on_dirty(launcher, memory, {bytes, zeroed}, [&](const workspace& scratch) { launch(launcher, scratch); });
  }
};

/// Sorts by group. `Payload` is `own_position`, or a view whose items satisfy `fits_payload`. The items in no group are
/// dropped; with `keeps_all` they come last instead, which may take one more pass.
template <class Index, class Payload>
class group_sort {
 public:
  group_sort(const char* call, scratch_layout& room, const Index& index, const Payload& payload, int64_t groups,
             bool keeps_all)
      : index_(index),
        payload_(payload),
        groups_(groups),
        ungrouped_(keeps_all ? groups : no_group),
        key_bits_(bits_below(keeps_all ? groups + 1 : groups)),
        passes_(greater(static_cast<int>(divide_up(key_bits_, sort_tuning::most_bits)), 1)),
        tiles_(greater<int64_t>(divide_up(index.size(), sort_tuning::tile_items), 1)) {
    check_device_groups(call, index.size(), groups);
    const sort_pass widest = pass(0, {}, nullptr);
    size_t scan_bytes = 0;
    scan_counts(measuring_context(call, &scan_bytes), widest);
    scan_at_ = room.take(scan_bytes);
    counts_at_ = room.take(8 * ((widest.digits() * tiles_) + 2));
    spare_at_ = room.take(passes_ > 1 ? 8 * index.size() : 0);
  }

  /// Fills `order`, with items or positions, and `offsets`. A sort of positions ends by releasing the workspace
  /// `released`, if one is given.
  template <class Launcher>
  void launch(const Launcher& launcher, const workspace& scratch, int64_t* order, int64_t* offsets,
              const workspace& released = {}) const {
    const auto sort = [&](const sort_pass& by, const auto& input, const auto& payload, auto counted_payload) {
      if (tiles_ > 1) {
        const int each = tiles_ >= sort_tuning::many_tiles ? sort_tuning::counted_tiles : 1;
        launcher.launch(kernels::count_digits{}, {divide_up(tiles_, each), sort_tuning::threads}, input, by,
                        counted_payload, each);
        scan_counts(inner_context<Launcher>{launcher, scratch.array<char>(scan_at_)}, by);
      }
      launcher.launch(kernels::deal{}, {tiles_, sort_tuning::threads}, input, payload, by);
    };
    sort_pass last = pass(0, scratch, order);
    if (tiles_ == 1 && passes_ == 1) last.offsets = offsets;
    sort(last, index_, payload_, own_position{});
    for (int number = 1; number < passes_; ++number) {
      const position_list words{{index_.size()}, last.out};
      last = pass(number, scratch, order);
      sort(last, words, none{}, none{});
    }
    if (last.offsets == nullptr) {
      const int each = groups_ > sort_tuning::many_groups ? 8 : 1;
      launcher.launch(kernels::group_offsets{},
                      {divide_up(groups_ + 1, int64_t{each} * sort_tuning::threads), sort_tuning::threads}, last, each,
                      offsets);
    }
    if constexpr (same<Payload, own_position>)
      launcher.launch(kernels::positions{}, {tiles_, sort_tuning::threads}, last, index_.size(), released);
  }

 private:
  /// The passes take turns between two arrays, so that the last writes to `order`.
  [[nodiscard]] sort_pass pass(int number, const workspace& scratch, int64_t* order) const {
    const auto each = static_cast<int>(divide_up(key_bits_, passes_));
    const int low = greater(bits_below(index_.size()), same<Payload, own_position> ? 0 : 32);
    sort_pass made{
        groups_, tiles_,  ungrouped_, low,    low + (number * each), lesser(each, key_bits_ - (number * each)),
        nullptr, nullptr, order,      nullptr};
    if (scratch.memory == nullptr) return made;
    made.kept = scratch.array<int64_t>(counts_at_);
    made.counts = made.kept + 1;
    if ((passes_ - number) % 2 == 0) made.out = scratch.array<int64_t>(spare_at_);
    return made;
  }

  template <class Context>
  static void scan_counts(const Context& context, const sort_pass& pass) {
    const int64_t count = (pass.digits() * pass.tiles) + 1;
    gpu_scan_tiles(context, digit_scan{{{{count}, pass.counts}, {}, pass.counts, {}}}, 1, count);
  }

  const Index& index_;
  const Payload& payload_;
  int64_t groups_, ungrouped_;
  int key_bits_, passes_;
  int64_t tiles_;
  size_t scan_at_ = 0, counts_at_ = 0, spare_at_ = 0;
};

template <class Context, class Index>
void gpu_grouping(const Context& context, const Index& index, int64_t groups, int64_t* order, int64_t* offsets) {
  scratch_layout room;
  const own_position payload;
  const group_sort sort(context.name(), room, index, payload, groups, true);
  context.run(workspace::header_bytes + room.bytes, [&](const auto& launcher, const workspace& scratch) {
    sort.launch(launcher, scratch, order, offsets, scratch);
  });
}

/// Folds the segments, with a queue at `offset` in the scratch. The room that it takes depends only on the number of
/// items, so wider rows get longer pieces.
template <class Launcher, class Job>
void launch_groups(const Launcher& launcher, const Job& job, const group_segments& segments, const workspace& scratch,
                   size_t offset) {
  with_bundles(inner_context<Launcher>{launcher, nullptr}, job, [&](const auto& chosen) {
    segments_plan plan = plan_segments(chosen, segments);
    plan.queue.shrink_to(segment_tuning::group_queue_bytes(job.input.size()), job.input.size(),
                         facts_of(chosen).state_bytes, chosen.lines.log_width);
    plan.queue.offset = offset;
    launch_segments(launcher, chosen, segments, plan, scratch);
  });
}

/// Folds a job whose items are already in the order of their groups. The caller skips empty outputs.
template <class Context, class Job>
void gpu_grouped(const Context& context, const Job& job, const group_segments& segments) {
  check_job_size(context.name(), job, segments.size(), job.input.size());
  const size_t budget = segment_tuning::group_queue_bytes(job.input.size());
  context.run(budget == 0 ? 0 : workspace::header_bytes + budget, [&](const auto& launcher, const workspace& scratch) {
    launch_groups(launcher, job, segments, scratch, 0);
  });
}

/// Sorts, and then folds `job_over(order)`. The caller skips empty outputs.
template <class Context, class Index, class Payload, class JobOver>
void gpu_sorted(const Context& context, const Index& index, const Payload& payload, int64_t groups,
                const JobOver& job_over) {
  scratch_layout room;
  const group_sort sort(context.name(), room, index, payload, groups, false);
  const size_t order_at = room.take(8 * index.size());
  const size_t offsets_at = room.take(8 * (groups + 1));
  check_job_size(context.name(), job_over(position_list{{index.size()}, nullptr}), groups, index.size());
  const size_t queue_at = room.take(segment_tuning::group_queue_bytes(index.size()));
  context.run(workspace::header_bytes + room.bytes, [&](const auto& launcher, const workspace& scratch) {
    auto* const order = scratch.array<int64_t>(order_at);
    auto* const offsets = scratch.array<int64_t>(offsets_at);
    sort.launch(launcher, scratch, order, offsets);
    launch_groups(launcher, job_over(position_list{{index.size()}, order}), segments_at(offsets, groups), scratch,
                  queue_at);
  });
}

/// For a flat job whose fold `has_atomic_states`. Requires `groups > 0`.
template <class Context, class Job, class Index>
void gpu_scatter(const Context& context, const Job& job, const Index& index, int64_t groups) {
  check_device_groups(context.name(), index.size(), groups);
  constexpr int64_t step = int64_t{scatter_tuning::threads} * scatter_tuning::rounds;
  const int64_t share =
      step * lesser(floor_power_of_two(index.size() / step / scatter_tuning::ample_blocks), scatter_tuning::most_steps);
  const auto launch = [&](const auto& launcher, const workspace& scratch) {
    const scatter_plan plan{groups, share, scratch};
    if (index.size() > 0)
      launcher.launch(kernels::scatter{}, {divide_up(index.size(), share), scatter_tuning::threads}, job, index, plan);
    launcher.launch(kernels::scattered_results{}, {divide_up(groups, scatter_tuning::threads), scatter_tuning::threads},
                    job, plan);
  };
  context.run(workspace::header_bytes + (9 * groups), launch, 9 * groups);
}

/// The caller skips empty outputs.
template <class Context, class Job, class Index>
void gpu_by_index(const Context& context, const Job& job, const Index& index, int64_t groups) {
  if constexpr (index_route_of<Job> == index_route::scatter) {
    gpu_scatter(context, job, index, groups);
  } else if constexpr (index_route_of<Job> == index_route::sort_items) {
    gpu_sorted(context, index, job.input, groups,
               [&](position_list words) { return detail::over_payloads(job, words); });
  } else {
    gpu_sorted(context, index, own_position{}, groups,
               [&](position_list order) { return detail::in_order(job, order); });
  }
}

}  // namespace warpfold::detail
