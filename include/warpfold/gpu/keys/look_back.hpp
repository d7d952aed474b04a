// Tells each tile of keys about the runs that end before it, within a single pass.
#pragma once

#include <warpfold/fold/bind.hpp>
#include <warpfold/gpu/tuning/segments.hpp>
#include <warpfold/gpu/warp/warp.hpp>

namespace warpfold::detail {

/// The runs that end in some range of keys.
struct run_count {
  int64_t runs = 0;
  int64_t last_end = 0;  // 0 if there are none.

  WARPFOLD_HOST_DEVICE friend run_count operator+(run_count a, run_count b) {
    return {a.runs + b.runs, greater(a.last_end, b.last_end)};
  }
};

/// Adds up the counts of the first `count` lanes. Every lane gets the result.
WARPFOLD_DEVICE run_count count_runs_in_lanes(run_count mine, int count) {
  const auto over_lanes = [count](int64_t value, auto op) {
    const auto steps = detail::bind<int64_t>(none{}, op);
    return shuffle(fold_lanes<warp_lanes>(slot<int64_t>::of(value), lane_index(), count, steps), 0).get();
  };
  return count == 0 ? run_count{} : run_count{over_lanes(mine.runs, plus{}), over_lanes(mine.last_end, maximum{})};
}

/// The count that a tile has published, which is zero at first. Each of the two words carries the stage, so a reader
/// that sees equal stages has a matching pair, and no fence is needed.
class tile_status {
 public:
  enum stage : uint8_t { unknown, own, running };

  WARPFOLD_DEVICE void publish(stage reached, run_count counted) {
    simt::store_relaxed(&words_[0], (static_cast<uint64_t>(counted.runs) << 2) | reached);
    simt::store_relaxed(&words_[1], (static_cast<uint64_t>(counted.last_end) << 2) | reached);
  }

  /// Gives a copy, whose two words may be from different stages.
  [[nodiscard]] WARPFOLD_DEVICE tile_status read() const {
    tile_status copy;
    copy.words_[0] = simt::load_relaxed(&words_[0]);
    copy.words_[1] = simt::load_relaxed(&words_[1]);
    return copy;
  }

  [[nodiscard]] WARPFOLD_DEVICE stage reached() const {
    return (words_[0] & 3U) == (words_[1] & 3U) ? static_cast<stage>(words_[0] & 3U) : unknown;
  }
  [[nodiscard]] WARPFOLD_DEVICE run_count counted() const {
    return {static_cast<int64_t>(words_[0] >> 2), static_cast<int64_t>(words_[1] >> 2)};
  }

 private:
  uint64_t words_[2] = {};
};

/// Counts the runs of all earlier tiles. Tiles must be numbered in the order in which their blocks start, so that every
/// tile that this waits for is already running. The whole warp must call.
WARPFOLD_DEVICE run_count look_back(const tile_status* statuses, int64_t tile) {
  simt::sleep(2 * segment_tuning::look_back_pause_ns);
  run_count mine;
  uint32_t complete = 0;
  for (int64_t other = tile - 1 - lane_index(); complete == 0; other -= warp_lanes) {
    tile_status seen;
    while (other >= 0) {
      seen = statuses[other].read();
      if (seen.reached() != tile_status::unknown) break;
      simt::sleep(segment_tuning::look_back_pause_ns);
    }
    // The nearest running count already includes every tile before it.
    complete = simt::ballot(other < 0 || seen.reached() == tile_status::running);
    if ((complete & lanes_below()) == 0) mine = mine + seen.counted();
  }
  return count_runs_in_lanes(mine, warp_lanes);
}

}  // namespace warpfold::detail
