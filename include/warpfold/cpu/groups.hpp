// Groups on the CPU. Each thread has a share of the items, and a table with an entry for every group.
#pragma once

#include <warpfold/cpu/group_blocks.hpp>
#include <warpfold/cpu/input.hpp>
#include <warpfold/cpu/scan/scan.hpp>
#include <warpfold/cpu/segments/segments.hpp>
#include <warpfold/fold/groups.hpp>
#include <warpfold/host/counted_ptr.hpp>

namespace warpfold::detail {

/// Divides the items of an index among threads. Each thread keeps a table with an entry per group, so the number of
/// threads is limited to keep the tables' total size linear in the number of items.
template <view Index>
class index_shares {
 public:
  index_shares(const char* call, const cpu& where, const Index& index, int64_t groups)
      : call_(call),
        index_(index),
        groups_(groups),
        count_(thread_count(where, index.count(), greater<int64_t>(groups / 2, 1 << 14))),
        each_(divide_up(index.count(), count_)) {}

  [[nodiscard]] int count() const { return count_; }

  /// Each thread calls `use = start(share)`, and then `use(position, group)` for each of its items. An item in no group
  /// has `no_group`. Throws for a bad index.
  template <class Start>
  void for_each(const Start& start) const {
    for_each_piece(count_, count_, [&](int64_t share) {
      const Index own = index_;  // Threads share no function object.
      auto use = start(share);
      for_each_between_checks(share * each_, lesser((share + 1) * each_, own.count()),
                              [&](int64_t i) { use(i, detail::checked_group(call_, own[i], i, groups_)); });
    });
  }

 private:
  const char* call_;
  const Index& index_;
  int64_t groups_;
  int count_;
  int64_t each_;
};

/// Calls `work(group)` for each group, in parallel.
template <class Work>
void for_each_group(const cpu& where, int64_t groups, const Work& work) {
  const int threads = thread_count(where, groups, 1 << 14);
  const int64_t each = divide_up(groups, threads);
  for_each_piece(threads, threads, [&](int64_t share) {
    for_each_between_checks(share * each, lesser((share + 1) * each, groups), work);
  });
}

/// Fills `order`, with the items in no group last, and `offsets`. For a bad index it throws, and writes nothing.
template <view Index>
void cpu_grouping(const char* call, const cpu& where, const Index& index, int64_t groups, int64_t* order,
                  int64_t* offsets) {
  const index_shares shares(call, where, index, groups);
  // The items in no group count as one extra group. The pitch keeps threads from sharing a cache line.
  const auto slot_of = [groups](int64_t group) { return group == no_group ? groups : group; };
  const int64_t pitch = groups + 16;
  const auto places = uninitialised<int64_t>(shares.count() * pitch);
  shares.for_each([&](int64_t share) {
    int64_t* const own = &places[share * pitch];
    for_each_between_checks(0, groups + 1, [own](int64_t slot) { own[slot] = 0; });
    return [own, slot_of](int64_t /*position*/, int64_t group) { ++own[slot_of(group)]; };
  });

  offsets[0] = 0;
  for_each_group(where, groups + 1, [&](int64_t group) {
    int64_t total = 0;
    for (int share = 0; share < shares.count(); ++share) total += std::exchange(places[(share * pitch) + group], total);
    if (group < groups) offsets[group + 1] = total;
  });
  const segment_job sizes{position_list{{groups}, offsets + 1}, one_line{}, offsets + 1,
                          detail::bind<int64_t>(none{}, plus{})};
  // `!view<Index>` is false. It makes the type dependent, so that only files that group compile this scan.
  cpu_scan(call, where, scan_job<plain_t<decltype(sizes)>, !view<Index>>{sizes}, even_segments{1, groups});

  shares.for_each([&](int64_t share) {
    return [own = &places[share * pitch], slot_of, order, offsets](int64_t position, int64_t group) {
      order[offsets[slot_of(group)] + own[slot_of(group)]++] = position;
    };
  });
  for (int64_t i = index.count(); i < index.size(); ++i) order[i] = i;
}

/// Folds by index without sorting: each thread keeps a state for each group. Only for a job with one line and an
/// any-order fold.
template <class Job, view Index>
void cpu_scatter(const char* call, const cpu& where, const Job& job, const Index& index, int64_t groups) {
  using totals = std::vector<maybe<typename Job::state>>;
  const index_shares shares(call, where, index, groups);
  std::vector<totals> all(shares.count());
  shares.for_each([&](int64_t share) {
    all[share].resize(groups);
    return [own = job, states = all[share].data()](int64_t i, int64_t group) {
      if (group != no_group) own.fold.add(states[group], settled<typename Job::view_type>(own.input[i]), i);
    };
  });
  for (int64_t group = 0; group < groups; ++group) {
    auto& total = all[0][group];
    for (int share = 1; share < shares.count(); ++share) {
      if (auto& more = all[share][group]; more.present)
        total.set(total.present ? job.fold.combine(std::move(total.value), std::move(more.value))
                                : std::move(more.value));
    }
    job.write(group, 0, total.present ? job.fold.finish(std::move(total.value)) : job.fold.finish_empty());
  }
}

/// One thread's hand for `group_blocks`. It works on copies, so that threads share no function object.
template <class Job, view Index>
class typed_hand {
 public:
  using item = typename Job::view_type::item;
  using cell = maybe<typename Job::state>;

  typed_hand(const char* call, const Job& job, const Index& index, int64_t groups, cell* states)
      : call_(call), job_(job), index_(index), groups_(groups), states_(states) {}

  const int64_t* groups(int64_t first, int count) {
    if constexpr (instance_of<Index, span_view> && same<typename Index::item, int64_t>) {
      return index_.data + first;
    } else {
      numbers_.resize(group_batch);
      for (int k = 0; k < count; ++k) numbers_[k] = detail::checked_group(call_, index_[first + k], first + k, groups_);
      return numbers_.data();
    }
  }

  const item* items(int64_t first, int count) {
    if constexpr (instance_of<typename Job::view_type, span_view> && !same<item, bool>) {
      return job_.input.data + first;
    } else {
      if (!copy_) copy_ = scattered_memory<item>(group_batch);
      for (int k = 0; k < count; ++k) detail::construct<item>(copy_.get() + k, job_.input[first + k]);
      return copy_.get();
    }
  }

  void fold(const item* items, std::span<const int> lengths, const uint32_t* states) const {
    for_each_state(items, lengths, [&](size_t k, auto&& state) { states_[states[k]].set(state()); });
  }

  void write(int64_t group, int64_t first, int64_t count) const {
    job_.write(group, 0, job_.fold.finish(fold_totals(states_ + first, count, job_.fold)));
  }

  void write_each(int64_t first, const item* items, std::span<const int> lengths) const {
    for_each_state(items, lengths, [&](size_t k, auto&& state) {
      job_.write(first + k, 0, lengths[k] == 0 ? job_.fold.finish_empty() : job_.fold.finish(state()));
    });
  }

 private:
  /// Calls `use(piece, state)`, where `state()` folds the piece.
  template <class Use>
  void for_each_state(const item* items, std::span<const int> lengths, const Use& use) const {
    span_view<const item> all{{0}, items};
    for (const int length : lengths) all.length += length;
    int64_t at = 0;
    for (size_t k = 0; k < lengths.size(); at += lengths[k++])
      use(k, [&] { return range_folder(all, job_.fold)(at, lengths[k]); });
  }

  const char* call_;
  Job job_;
  Index index_;
  int64_t groups_;
  cell* states_;
  counted_ptr<item> copy_;
  std::vector<int64_t> numbers_;
};

template <class Job, view Index>
void cpu_by_index(const char* call, const cpu& where, const Job& job, const Index& index, int64_t groups) {
  if constexpr (!Job::is_table && Job::fold_type::any_order && sizeof(typename Job::state) <= 32) {
    cpu_scatter(call, where, job, index, groups);
  } else {
    using item = typename Job::view_type::item;
    if constexpr (!Job::is_table && !uses_index<typename Job::fold_type> && small_and_plain<item> &&
                  sizeof(item) <= 16) {
      if (can_deal(index.count(), groups)) {
        group_blocks<item> blocks(call, where, index.count(), groups);
        std::vector<maybe<typename Job::state>> states(blocks.state_count());
        return blocks.run([&] { return typed_hand(call, job, index, groups, states.data()); });
      }
    }
    std::vector<int64_t> order(index.size());
    std::vector<int64_t> offsets(groups + 1);
    cpu_grouping(call, where, index, groups, order.data(), offsets.data());
    if (job.lines.count > 0)
      cpu_segments(call, where, detail::in_order(job, position_list{{index.size()}, order.data()}),
                   segments_at(offsets.data(), groups));
  }
}

}  // namespace warpfold::detail
