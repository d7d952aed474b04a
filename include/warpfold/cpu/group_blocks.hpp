// Folds by an unsorted index without sorting positions. The items themselves are dealt out to their groups, in a pool.
//
// A group's items form blocks, which are whole subtrees. Where one thread deals several whole blocks of a group, they
// all take the same place in the pool, and each is folded as soon as it is full. So if the groups are few, the pool
// stays in the cache. If they are many, it ends up holding every item, sorted by group.
#pragma once

#include <sys/mman.h>

#include <span>
#include <vector>

#include <warpfold/cpu/leaves/lane_stack.hpp>
#include <warpfold/cpu/threads.hpp>
#include <warpfold/fold/groups.hpp>
#include <warpfold/host/bad_places.hpp>
#include <warpfold/host/counted_ptr.hpp>

namespace warpfold::detail {

inline constexpr int group_batch = 4096;

/// Whether places in the pool fit in 32 bits.
inline bool can_deal(int64_t items, int64_t groups) { return items + groups < int64_t{1} << 31; }

/// Item `position`'s group, or `no_group`. Throws for a bad index.
template <class Number>
int64_t checked_group(const char* call, const Number& number, int64_t position, int64_t groups) {
  if (__builtin_expect(detail::is_good_index(number, groups), 1)) return static_cast<int64_t>(detail::value_of(number));
  if (detail::is_present(number) && is_past_groups(detail::value_of(number), groups))
    throw_bad_group(call, position, detail::value_of(number), groups);
  return no_group;
}

/// Uninitialised memory that is written at random, and so is much faster in large pages.
template <class T>
counted_ptr<T> scattered_memory(int64_t count) {
  constexpr std::uintptr_t page = 2 << 20;
  const size_t bytes = greater<size_t>(count * sizeof(T), 1);
  const std::align_val_t alignment{bytes < page ? 64 : page};
  counted_ptr<T> made(static_cast<T*>(::operator new(bytes, alignment)),
                      [alignment](T* items) { ::operator delete(items, alignment); });
  if (bytes >= page) madvise(made.get(), bytes, MADV_HUGEPAGE);
  return made;
}

/// Each thread has a `Hand`, which `make_hand()` gives. The hands share numbered states, and have these members:
///
///   groups(first, count)                gives a pointer to their indices as int64_t, negative for no group
///   items(first, count)                 gives a pointer to the items
///   fold(items, lengths, states)        folds consecutive pieces, each to the numbered state
///   write(group, first, count)          writes the result for the tree over `count` states
///   write_each(first, items, lengths)   writes the results of consecutive groups, which may be empty
///
/// No call has more than `group_batch` items or pieces.
template <class Item>
class group_blocks {
 public:
  /// Requires `can_deal(items, groups)`.
  group_blocks(const char* call, const cpu& where, int64_t items, int64_t groups)
      : call_(call),
        items_(items),
        groups_(groups),
        pitch_(groups + 16),
        shares_(thread_count(where, items, greater<int64_t>(groups / 2, 1 << 14))),
        block_(static_cast<uint32_t>(floor_power_of_two(
            lesser<int64_t>(greater<int64_t>((1 << 18) / pitch_, 512) / sizeof(Item), group_batch / 4)))) {}

  /// How many states the hands must share.
  [[nodiscard]] int64_t state_count() const { return (3 * items_ / (2 * int64_t{block_})) + shares_; }

  /// Reads all the index, and so throws for a bad one, before it writes any result.
  template <class MakeHand>
  void run(const MakeHand& make_hand) {
    const auto for_each_share = [&](const auto& work) { for_each_piece(shares_, shares_, work); };
    places_ = scattered_memory<uint32_t>((shares_ + 1) * pitch_);
    for_each_share([&](int64_t share) { count(make_hand(), share); });

    std::vector<part> parts(shares_ + 1);
    if (shares_ > 1) for_each_share([&](int64_t share) { parts[share + 1].place = items_in(share); });
    else parts[1].place = items_;
    for (int share = 0; share < shares_; ++share) {
      // A long group is aligned to a block, which adds at most half to its room.
      const int64_t blocks = divide_up(3 * parts[share + 1].place / 2, block_);
      parts[share + 1] = {parts[share].place + (blocks * block_), parts[share].state + blocks};
    }
    spare_place_ = parts.back().place;
    pool_ = scattered_memory<Item>(spare_place_ + (int64_t{shares_} * 64));
    reuses_.resize(parts.back().state + 1);

    for_each_share([&](int64_t share) { lay_out(share, parts[share]); });
    for_each_share([&](int64_t share) {
      if (groups_ > 1 << 13) deal<true>(make_hand(), share);
      else deal<false>(make_hand(), share);
    });
    for_each_share([&](int64_t share) { finish(make_hand(), share, parts[share]); });
  }

 private:
  static constexpr int ahead = 24;  // How many items ahead their places are fetched, if the groups are many.

  /// Where a range of groups begins, in the pool and among the states.
  struct part {
    int64_t place = 0, state = 0;
  };

  /// Of a block in the pool. It is emptied `total` times, and then filled for good.
  struct reuse {
    uint32_t total = 0, left = 0;
    uint32_t next_state = 0;
  };

  [[nodiscard]] bool is_long(uint32_t count) const { return count > 2 * block_; }
  [[nodiscard]] int64_t aligned(int64_t place) const { return (place + block_ - 1) & -int64_t{block_}; }
  [[nodiscard]] int64_t first_group(int64_t share) const { return groups_ * share / shares_; }
  /// For each group, first the share's count, and then the place of its next item. After all shares come the totals.
  [[nodiscard]] uint32_t* places_of(int64_t share) const { return &places_[share * pitch_]; }

  template <class Use>
  void for_each_batch(int64_t share, const Use& use) const {
    const int64_t end = items_ * (share + 1) / shares_;
    for (int64_t first = items_ * share / shares_; first < end; first += group_batch) {
      check_interruption();
      use(first, static_cast<int>(lesser<int64_t>(group_batch, end - first)));
    }
  }

  template <class Hand>
  void count(Hand hand, int64_t share) const {
    uint32_t* const counts = places_of(share);
    for_each_between_checks(0, groups_, [counts](int64_t group) { counts[group] = 0; });
    for_each_batch(share, [&](int64_t first, int count) {
      const int64_t* const groups = hand.groups(first, count);
      const auto limit = static_cast<uint64_t>(groups_);
      for (int k = 0; k < count; ++k) {
        if (k % 8 == 0) prefetch_past(groups + k, 256);
        if (__builtin_expect(static_cast<uint64_t>(groups[k]) < limit, 1)) ++counts[groups[k]];
        else if (groups[k] >= 0) throw_bad_group(call_, first + k, groups[k], groups_);
      }
    });
  }

  [[nodiscard]] int64_t items_in(int64_t number) const {
    int64_t total = 0;
    for (int share = 0; share < shares_; ++share) {
      const uint32_t* const counts = places_of(share);
      for_each_between_checks(first_group(number), first_group(number + 1),
                              [&](int64_t group) { total += counts[group]; });
    }
    return total;
  }

  void lay_out(int64_t number, part at) {
    uint32_t* const totals = places_of(shares_);
    const int64_t first_state = at.state;
    for_each_between_checks(first_group(number), first_group(number + 1), [&](int64_t group) {
      uint32_t total = 0;
      for (int share = 0; share < shares_; ++share) total += places_of(share)[group];
      totals[group] = total;
      if (is_long(total)) at.place = aligned(at.place);
      int64_t rank = 0;
      for (int share = 0; share < shares_; ++share) {
        const int64_t count = std::exchange(places_of(share)[group], static_cast<uint32_t>(at.place));
        int64_t again = 0;
        if (is_long(total)) {
          const int64_t first_whole = aligned(rank) / block_;
          again = greater<int64_t>(((rank + count) / block_) - first_whole - 1, 0);
          if (again > 0) {
            reuse& own = reuses_[aligned(at.place) / block_];
            own.total = own.left = static_cast<uint32_t>(again);
            own.next_state = static_cast<uint32_t>(at.state + first_whole);
          }
        }
        at.place += count - (again * block_);
        rank += count;
      }
      if (is_long(total)) at.state += divide_up(total, block_);
    });
    if (at.state != first_state) __atomic_store_n(&has_reuses_, true, __ATOMIC_RELAXED);
  }

  /// Gives each item's place in the pool, and lists the items that fill a block which is to be emptied. Returns their
  /// number. The items are moved in a loop of their own, since a write to one would hold up the read of the next place.
  int find_places(int64_t share, const int64_t* groups, int count, uint32_t* places, int* fillers) {
    const auto limit = static_cast<uint64_t>(groups_);
    const int log_block = __builtin_ctz(block_);
    const uint32_t mask = has_reuses_ ? block_ - 1 : highest<uint32_t>();
    uint32_t* const next = places_of(share);
    const auto nowhere = static_cast<uint32_t>(spare_place_ + (share * 64));
    int filled = 0;
    for (int k = 0; k < count; ++k) {
      if (k % 8 == 0) prefetch_past(groups + k, 256);
      if (static_cast<uint64_t>(groups[k]) >= limit) [[unlikely]] {
        places[k] = nowhere;
        continue;
      }
      uint32_t& own = next[groups[k]];
      const uint32_t place = own++;
      places[k] = place;
      if ((place & mask) == mask && reuses_[place >> log_block].left > 0) [[unlikely]] {
        --reuses_[place >> log_block].left;
        own -= mask + 1;
        fillers[filled++] = k;
      }
    }
    return filled;
  }

  template <bool Fetches>
  static void move_items(const Item* items, const uint32_t* places, int first, int end, Item* pool) {
    for (int k = first; k < end; ++k) {
      if constexpr (Fetches) __builtin_prefetch(pool + places[k + ahead]);
      memcpy(static_cast<void*>(pool + places[k]), items + k, sizeof(Item));
    }
  }

  template <bool Fetches, class Hand>
  void deal(Hand hand, int64_t share) {
    const auto full = scattered_memory<Item>(group_batch);
    const std::vector<int> lengths(group_batch / block_, static_cast<int>(block_));
    std::vector<uint32_t> states;
    const auto fold_full = [&] {
      if (!states.empty()) hand.fold(full.get(), std::span(lengths).first(states.size()), states.data());
      states.clear();
    };
    uint32_t places[group_batch + ahead] = {};
    int fillers[group_batch];
    for_each_batch(share, [&](int64_t first, int count) {
      const int filled = find_places(share, hand.groups(first, count), count, places, fillers);
      const Item* const items = hand.items(first, count);
      int done = 0;
      for (const int filler : std::span(fillers, filled)) {
        move_items<Fetches>(items, places, std::exchange(done, filler + 1), filler + 1, pool_.get());
        memcpy(static_cast<void*>(&full[states.size() * block_]), &pool_[places[filler] + 1 - block_],
               block_ * sizeof(Item));
        states.push_back(reuses_[places[filler] >> __builtin_ctz(block_)].next_state++);
        if (states.size() == lengths.size()) fold_full();
      }
      move_items<Fetches>(items, places, done, count, pool_.get());
    });
    fold_full();
  }

  template <class Hand>
  void finish(Hand hand, int64_t number, part at) const {
    const uint32_t* const totals = places_of(shares_);
    int lengths[group_batch];
    for (int64_t group = first_group(number), end = first_group(number + 1); group < end;) {
      check_interruption();
      if (is_long(totals[group])) {
        finish_long(hand, group, totals[group], at);
        ++group;
        continue;
      }
      size_t count = 0;
      uint32_t items = 0;
      for (const auto most = static_cast<size_t>(lesser<int64_t>(group_batch, end - group)); count < most; ++count) {
        const uint32_t length = totals[group + count];
        if (is_long(length) || items + length > group_batch) break;
        lengths[count] = static_cast<int>(length);
        items += length;
      }
      hand.write_each(group, pool_.get() + at.place, std::span<const int>(lengths, count));
      at.place += items;
      group += static_cast<int64_t>(count);
    }
  }

  template <class Hand>
  void finish_long(Hand& hand, int64_t group, int64_t total, part& at) const {
    at.place = aligned(at.place);
    const int64_t first = at.state;
    int lengths[group_batch / 16];
    uint32_t states[group_batch / 16];
    while (total > 0) {
      const Item* const items = pool_.get() + at.place;
      size_t count = 0;
      for (; total > 0 && count < group_batch / block_; ++count) {
        const int64_t skipped = reuses_[at.place / block_].total;
        total -= skipped * block_;
        at.state += skipped;
        lengths[count] = static_cast<int>(lesser<int64_t>(total, block_));
        states[count] = static_cast<uint32_t>(at.state++);
        at.place += lengths[count];
        total -= lengths[count];
      }
      hand.fold(items, std::span<const int>(lengths, count), states);
    }
    hand.write(group, first, at.state - first);
  }

  static_assert(sizeof(Item) <= 16, "a block has 16 items or more");
  const char* call_;
  int64_t items_, groups_;
  int64_t pitch_;  // It keeps the shares' tables from sharing a cache line.
  int shares_;
  uint32_t block_;
  bool has_reuses_ = false;
  int64_t spare_place_ = 0;  // From here on, the pool takes the items that are in no group.
  counted_ptr<uint32_t> places_;
  counted_ptr<Item> pool_;
  std::vector<reuse> reuses_;
};

}  // namespace warpfold::detail
