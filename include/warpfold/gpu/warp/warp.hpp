// The tree across the lanes of a warp. `steps` is a fold, or any other type with a fold's `kind` and `combine`.
#pragma once

#include <warpfold/gpu/warp/shuffle.hpp>

namespace warpfold::detail {

template <operator_kind Kind, class T>
inline constexpr bool reaches_redux =
    simt::has_redux && integer<T> && has_padding<Kind, T> && Kind != operator_kind::multiplies;

/// Reduces the integers of the lanes in `members` with the redux instruction, and gives all of them the result. The
/// instruction takes 32 bits, so 64-bit values are reduced in parts.
template <operator_kind Kind, integer T>
WARPFOLD_DEVICE T redux(T value, uint32_t members) {
  using word = choose_t<signed_integer<T>, int32_t, uint32_t>;
  if constexpr (Kind == operator_kind::logical_and || Kind == operator_kind::logical_or) {
    return redux<Kind == operator_kind::logical_and ? operator_kind::bit_and : operator_kind::bit_or>(value, members);
  } else if constexpr (sizeof(T) <= 4) {
    return static_cast<T>(simt::redux<Kind>(static_cast<word>(value), members));
  } else if constexpr (Kind == operator_kind::plus) {
    // Thirty-two parts of 24 bits cannot overflow a word.
    uint64_t total = 0;
    WARPFOLD_UNROLL
    for (int shift = 0; shift < 64; shift += 24) {
      const auto part = static_cast<uint32_t>(static_cast<uint64_t>(value) >> shift) & 0xffffffU;
      total += uint64_t{simt::redux<Kind>(part, members)} << shift;
    }
    return static_cast<T>(total);
  } else {
    const auto high = static_cast<word>(value >> 32);
    const word joined_high = simt::redux<Kind>(high, members);
    auto low = static_cast<uint32_t>(value);
    if constexpr (Kind == operator_kind::minimum || Kind == operator_kind::maximum) {
      if (high != joined_high) low = empty_result<Kind, uint32_t>();
    }
    return static_cast<T>((static_cast<uint64_t>(joined_high) << 32) | simt::redux<Kind>(low, members));
  }
}

/// The tree over the first `count` of a group of `Lanes` lanes, in which this lane is number `lane`. The result is in
/// the group's first lane. The slots of lanes from `count` on are not looked at.
template <int Lanes, class T, class Steps>
WARPFOLD_DEVICE slot<T> fold_lanes(slot<T> held, int lane, int count, const Steps& steps,
                                   uint32_t members = all_lanes) {
  if constexpr (reaches_redux<Steps::kind, T>) {
    return slot<T>::of(redux<Steps::kind>(lane < count ? held.get() : empty_result<Steps::kind, T>(), members));
  } else {
    for (int distance = 1; distance < Lanes; distance *= 2) {
      const slot<T> right = shuffle_xor(held, distance, members);
      if ((lane & ((2 * distance) - 1)) == 0 && lane + distance < count) held = detail::join(held, right, steps);
    }
    return held;
  }
}

/// Counts the warp as one of `expected` arrivals. Returns true in the last warp to arrive, which then sees what every
/// lane of the other warps wrote before arriving.
WARPFOLD_DEVICE bool warp_arrives_last(uint32_t* counter, int expected) {
  simt::warp_barrier();
  const bool last = simt::ballot(lane_index() == 0 && simt::arrive(counter, expected)) != 0;
  simt::warp_barrier();
  return last;
}

/// The sum of the values of this lane and those below it. The whole warp must call.
WARPFOLD_DEVICE int running_sum(int value) {
  for (int distance = 1; distance < warp_lanes; distance *= 2) {
    const auto below = static_cast<int>(simt::shuffle(value, lane_index() - distance, all_lanes));
    if (lane_index() >= distance) value += below;
  }
  return value;
}

/// Joins two states of `items` items each.
template <class T, class Steps>
WARPFOLD_DEVICE slot<T> join_halves(const slot<T>& left, const slot<T>& right, int items, const Steps& steps) {
  return detail::join(recounted<Steps>(left, items), recounted<Steps>(right, items), steps);
}

/// One level of the tree between lanes `distance` apart, whose states are of `items` items. Both lanes get the result.
template <class T, class Steps>
WARPFOLD_DEVICE slot<T> join_partners(const slot<T>& mine, int distance, int items, const Steps& steps) {
  const slot<T> theirs = shuffle_uncounted<Steps>(mine, distance);
  if constexpr (Steps::kind != operator_kind::unknown && number<T>) {
    return detail::join(mine, theirs, steps);  // Known operators on numbers commute, to the bit.
  } else {
    const bool on_right = (lane_index() & distance) != 0;
    return join_halves(detail::select(on_right, theirs, mine), detail::select(on_right, mine, theirs), items, steps);
  }
}

/// The perfect tree over `Rows` rows of 32 states of `Run` items each, taken row after row. Every lane gets the result.
/// It takes Rows + 4 shuffles, where a tree per row would take 5 * Rows: at the lowest levels, partner lanes split two
/// rows between them, so no shuffle is wasted.
template <int Run, int Rows, class T, class Steps>
WARPFOLD_DEVICE slot<T> fold_rows(slot<T> (&rows)[Rows], const Steps& steps) {
  WARPFOLD_UNROLL
  for (int distance = 1; distance < Rows; distance *= 2) {
    const bool on_right = (lane_index() & distance) != 0;
    WARPFOLD_UNROLL
    for (int upper = 0; upper < Rows; upper += 2 * distance) {
      // The left partner goes on with the upper row, the right one with the lower.
      const slot<T>& lower = rows[upper + distance];
      const slot<T> traded = shuffle_uncounted<Steps>(detail::select(on_right, rows[upper], lower), distance);
      rows[upper] = join_halves(detail::select(on_right, traded, rows[upper]), detail::select(on_right, lower, traded),
                                Run * distance, steps);
    }
  }
  // Lane l now holds a part of row l % Rows. Finish each row, then join the rows.
  slot<T> total = rows[0];
  WARPFOLD_UNROLL
  for (int distance = Rows; distance < warp_lanes; distance *= 2)
    total = join_partners(total, distance, Run * distance, steps);
  WARPFOLD_UNROLL
  for (int distance = 1; distance < Rows; distance *= 2)
    total = join_partners(total, distance, Run * warp_lanes * distance, steps);
  return total;
}

/// Builds the tree from left to right out of up to 2^32 - 1 leaves, as a binary counter does: while bit l of the count
/// is set, lane l holds a finished subtree of 2^l leaves. All lanes call with the same arguments.
template <class T>
class subtree_stack {
 public:
  /// Appends a subtree of `Leaves` leaves. The count so far must be a multiple of that power of two.
  template <uint32_t Leaves, class Steps>
  WARPFOLD_DEVICE void push(slot<T> subtree, const Steps& steps) {
    int level = 0;
    while ((Leaves >> level) > 1) ++level;
    for (; ((count_ >> level) & 1U) != 0; ++level) subtree = detail::join(shuffle(mine_, level), subtree, steps);
    mine_ = detail::select(lane_index() == level, subtree, mine_);
    count_ += Leaves;
  }

  /// The tree over all leaves. Requires at least one leaf. Every lane gets the result.
  template <class Steps>
  [[nodiscard]] WARPFOLD_DEVICE slot<T> total(const Steps& steps) const {
    slot<T> right = shuffle(mine_, simt::lowest_bit(count_));
    for (uint32_t rest = count_ & (count_ - 1); rest != 0; rest &= rest - 1) {
      right = detail::join(shuffle(mine_, simt::lowest_bit(rest)), right, steps);
    }
    return right;
  }

 private:
  slot<T> mine_{};
  uint32_t count_ = 0;
};

}  // namespace warpfold::detail
