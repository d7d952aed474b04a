// How a tile of a scan learns the totals to its left, in a way that no timing can change.
//
// Tiles form groups of `radix`, and those groups form larger groups in turn. Each tile publishes one total: that of the
// largest group that ends with the tile. The digits of a tile's number, in that radix, say how many totals it needs
// from each level. No tile waits for another's prefix, so the longest chain of waits is the number of levels.
#pragma once

#include <warpfold/gpu/tuning/scan.hpp>
#include <warpfold/gpu/warp/lane_groups.hpp>

namespace warpfold::detail {

/// A total that one block writes and others wait for. It is zero at first. Each word carries its own ready flag, so no
/// fence is needed.
template <class State>
class published {
 public:
  WARPFOLD_DEVICE void set(const slot<State>& total) {
    for (int i = 0; i < slot<State>::size; ++i) simt::store_relaxed(&words_[i], ready | total.words[i]);
  }

  /// Waits for the `wanted` total of each lane that `reads` one. The whole warp must call. Its lanes leave together,
  /// or else ptxas would compile all later code for a warp that may have diverged.
  [[nodiscard]] WARPFOLD_DEVICE static slot<State> await(bool reads, const published* totals, int64_t wanted) {
    slot<State> total{};
    for (;; simt::sleep(scan_tuning::pause_ns)) {
      if (reads) {
        uint64_t all = ready;
        for (int i = 0; i < slot<State>::size; ++i) {
          const uint64_t word = simt::load_relaxed(&totals[wanted].words_[i]);
          total.words[i] = static_cast<uint32_t>(word);
          all &= word;
        }
        reads = all == 0;
      }
      if (simt::ballot(reads) == 0) return total;
    }
  }

 private:
  static constexpr uint64_t ready = uint64_t{1} << 32;
  uint64_t words_[slot<State>::size] = {};
};

/// The totals to a tile's left, for each line of its column tile. For each set bit b of the tile's number, entry b is
/// the total of a subtree of 2^b tiles.
template <class State, int Width>
using left_totals = slot<State>[31][Width];

/// With up to this many tiles, each can read the totals of all earlier tiles directly.
inline constexpr int most_direct_tiles = warp_lanes * warp_lanes;

/// Exchanges totals between one tile and the other tiles of its segment, in this lane's line. Whole warps must call.
template <class State, class Steps>
class tile_look_back {
  using held = slot<State>;

 public:
  /// The total of tile t is at `totals[t * pitch]`. A lane that is not `live` has no line.
  WARPFOLD_DEVICE tile_look_back(published<State>* totals, int64_t pitch, uint32_t number, lane_grouping warp,
                                 bool live, const Steps& steps)
      : totals_(totals), pitch_(pitch), number_(number), warp_(warp), live_(live), steps_(steps) {}

  /// Publishes the total of the largest group that ends with this tile, given the tile's own `total`.
  WARPFOLD_DEVICE void publish(held total) const {
    const bool keeps = live_ && warp_.lane_group() == 0;
    WARPFOLD_UNROLL_BY(1)
    for (int shift = 0; digit(shift) == radix() - 1; shift += log_radix()) {
      const held subtree = read_level(shift);
      WARPFOLD_UNROLL_BY(1)
      for (uint32_t span = 1; span < radix(); span *= 2) {
        const held left = shuffle(subtree, static_cast<int>((radix() - span - 1) << warp_.log_width) + warp_.column());
        if (keeps) total = detail::join(left, total, steps_);
      }
    }
    if (keeps) totals_[number_ * pitch_].set(total);
  }

  /// Fills this warp's share of `lefts`. The warp is number `warp` of the `warps` that share the work.
  template <int Width>
  WARPFOLD_DEVICE void read(left_totals<State, Width>& lefts, int warp, int warps) const {
    WARPFOLD_UNROLL_BY(1)
    for (int shift = warp * log_radix(); shift < 31 && (number_ >> shift) != 0; shift += warps * log_radix())
      keep(lefts, shift, read_level(shift));
  }

  /// As `read`, for a single line of up to `most_direct_tiles` tiles, each of which has published only its own total.
  /// The whole block must call.
  WARPFOLD_DEVICE void read_all(left_totals<State, 1>& lefts, int warp, int warps) const {
    auto& groups = simt::shared<group_totals>().each;
    WARPFOLD_UNROLL_BY(1)
    for (uint32_t first = warp * warp_lanes; first < number_; first += warps * warp_lanes) {
      const bool reads = first + through() <= number_;
      const held subtree = subtrees(reads, published<State>::await(reads, totals_, first + warp_.lane_group()));
      if (number_ - first < warp_lanes) keep(lefts, 0, subtree);
      else if (through() == warp_lanes) groups[first / warp_lanes] = subtree;
    }
    if (number_ < warp_lanes) return;
    simt::block_barrier();
    const bool reads = through() <= digit(log_radix());
    if (warp == 0) keep(lefts, log_radix(), subtrees(reads, reads ? groups[warp_.lane_group()] : held{}));
  }

 private:
  struct group_totals {
    held each[most_direct_tiles / warp_lanes];
  };

  /// Each lane group reads one total, so the radix is the number of lane groups, or at least 2.
  [[nodiscard]] WARPFOLD_DEVICE int log_radix() const { return greater(5 - warp_.log_width, 1); }
  [[nodiscard]] WARPFOLD_DEVICE uint32_t radix() const { return 1U << log_radix(); }
  [[nodiscard]] WARPFOLD_DEVICE uint32_t digit(int shift) const { return (number_ >> shift) & (radix() - 1); }
  /// The number of a group's members, up to and including the one that this lane group reads.
  [[nodiscard]] WARPFOLD_DEVICE uint32_t through() const { return warp_.lane_group() + 1; }

  /// Reads the totals of the members that come before this tile's own in its group at one level. Each lane group gets
  /// the largest subtree that ends with its member.
  [[nodiscard]] WARPFOLD_DEVICE held read_level(int shift) const {
    const bool reads = live_ && through() <= digit(shift);
    const uint32_t tile = (((number_ >> shift) - digit(shift) + through()) << shift) - 1;
    return subtrees(reads, published<State>::await(reads, totals_, tile * pitch_));
  }

  /// Builds those subtrees from the total that each lane group has `seen`, if it `reads` one.
  [[nodiscard]] WARPFOLD_DEVICE held subtrees(bool reads, held seen) const {
    for (int distance = 1; distance < warp_.lane_groups(); distance *= 2) {
      const held left = shuffle_xor(seen, distance << warp_.log_width);
      if (reads && (through() & ((2 * distance) - 1)) == 0) seen = detail::join(left, seen, steps_);
    }
    return seen;
  }

  /// Stores this lane group's `subtree` in `lefts`, if the subtree stands for a bit of the tile's number.
  template <int Width>
  WARPFOLD_DEVICE void keep(left_totals<State, Width>& lefts, int shift, const held& subtree) const {
    const int level = simt::lowest_bit(through());
    if (live_ && digit(shift) >> level == through() >> level) lefts[shift + level][warp_.column()] = subtree;
  }

  published<State>* totals_;
  int64_t pitch_;
  uint32_t number_;
  lane_grouping warp_;
  bool live_;
  const Steps& steps_;
};

}  // namespace warpfold::detail
