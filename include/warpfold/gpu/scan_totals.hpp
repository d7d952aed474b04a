// How a tile of a scan learns the totals to its left, in a way that no timing can change.
//
// Tiles form groups of `radix`, and those form groups in turn. Each tile publishes one total: that of the largest group
// that ends with it. A tile's number, written in that radix, says how many totals it needs from each level. No tile
// waits for another's prefix, so the longest chain of waits is the number of levels.
#pragma once

#include <warpfold/gpu/seats.hpp>
#include <warpfold/gpu/tuning.hpp>

namespace warpfold::detail {

/// Zero at first. Each word travels with a flag of its own, so no fence is needed.
template <class State>
class published {
 public:
  WARPFOLD_DEVICE void set(const slot<State>& total) {
    for (int i = 0; i < slot<State>::size; ++i) simt::store_relaxed(&words_[i], ready | total.words[i]);
  }

  [[nodiscard]] WARPFOLD_DEVICE slot<State> await() const {
    slot<State> total;
    for (;; simt::sleep(scan_tuning::pause_ns)) {
      uint64_t all = ready;
      for (int i = 0; i < slot<State>::size; ++i) {
        const uint64_t word = simt::load_relaxed(&words_[i]);
        total.words[i] = static_cast<uint32_t>(word);
        all &= word;
      }
      if (all != 0) return total;
    }
  }

 private:
  static constexpr uint64_t ready = uint64_t{1} << 32;
  uint64_t words_[slot<State>::size] = {};
};

/// For each set bit of a tile's number and each line of its band, the subtree of that many tiles to its left.
template <class State, int Width>
using left_totals = slot<State>[31][Width];

/// One tile's look at the earlier tiles of its segment, in this lane's line. Whole warps call.
template <class State, int Width, class Steps>
class tile_look_back {
  using held = slot<State>;

 public:
  /// The total of tile t is at `totals[t * pitch]`. A lane that is not `live` has no line.
  WARPFOLD_DEVICE tile_look_back(published<State>* totals, int64_t pitch, uint32_t number, seating warp, bool live,
                                 left_totals<State, Width>& lefts, const Steps& steps)
      : totals_(totals), pitch_(pitch), number_(number), warp_(warp), live_(live), lefts_(lefts), steps_(steps) {}

  /// Publishes what is this tile's to publish, given its own `total`. It fills the lowest `closed_bits` of the lefts.
  WARPFOLD_DEVICE void publish(held total) const {
    const int bits = closed_bits();
    WARPFOLD_UNROLL_BY(1)
    for (int shift = 0; shift < bits; shift += log_radix()) read_level(shift);
    simt::warp_barrier();
    if (!live_ || warp_.seat() != 0) return;
    WARPFOLD_UNROLL_BY(1)
    for (int bit = 0; bit < bits; ++bit) total = detail::join(lefts_[bit][warp_.column()], total, steps_);
    totals_[number_ * pitch_].set(total);
  }

  /// Fills this warp's share of the lefts from `first_bit` on.
  WARPFOLD_DEVICE void read_levels(int first_bit, int warp, int warps) const {
    WARPFOLD_UNROLL_BY(1)
    for (int shift = first_bit + (warp * log_radix()); shift < 31 && (number_ >> shift) != 0; shift += warps * log_radix())
      read_level(shift);
  }

  /// The bits of the levels whose groups end with this tile.
  [[nodiscard]] WARPFOLD_DEVICE int closed_bits() const { return simt::lowest_bit(~number_) / log_radix() * log_radix(); }

 private:
  /// Each seat reads one total.
  [[nodiscard]] WARPFOLD_DEVICE int log_radix() const { return greater(5 - warp_.log_width, 1); }

  WARPFOLD_DEVICE void read_level(int shift) const {
    const uint32_t digit = (number_ >> shift) & ((1U << log_radix()) - 1);
    const auto through = static_cast<uint32_t>(warp_.seat() + 1);  // Members of the group, up to this seat's.
    const bool reads = live_ && through <= digit;
    held seen{};
    if (reads) seen = totals_[((((number_ >> shift) - digit + through) << shift) - 1) * pitch_].await();
    simt::warp_barrier();
    // Leaves in each seat the largest subtree that ends there.
    for (int distance = 1; distance < warp_.seats(); distance *= 2) {
      const held left = shuffle_xor(seen, distance << warp_.log_width);
      if (reads && (through & ((2 * distance) - 1)) == 0) seen = detail::join(left, seen, steps_);
    }
    const int level = simt::lowest_bit(through);
    if (reads && digit >> level == through >> level) lefts_[shift + level][warp_.column()] = seen;
  }

  published<State>* totals_;
  int64_t pitch_;
  uint32_t number_;
  seating warp_;
  bool live_;
  left_totals<State, Width>& lefts_;
  const Steps& steps_;
};

}  // namespace warpfold::detail
