// Tells each tile of keys about the runs that end before it, within a single pass.
#pragma once

#include <warpfold/gpu/warp.hpp>

namespace warpfold::detail {

/// The runs that end in some stretch of keys.
struct run_tally {
  int64_t runs = 0;
  int64_t last_end = 0;  // 0 if there are none.

  WARPFOLD_HOST_DEVICE friend run_tally operator+(run_tally a, run_tally b) {
    return {a.runs + b.runs, greater(a.last_end, b.last_end)};
  }
};

/// The tally of the first `count` lanes, in every lane.
WARPFOLD_DEVICE run_tally tally_lanes(run_tally mine, int count) {
  const auto over_lanes = [count](int64_t value, const auto& steps) {
    return shuffle(fold_lanes<warp_lanes>(slot<int64_t>::of(value), lane_index(), count, steps), 0).get();
  };
  return count == 0 ? run_tally{}
                    : run_tally{over_lanes(mine.runs, known_steps<plus, int64_t>{}),
                                over_lanes(mine.last_end, known_steps<maximum, int64_t>{})};
}

/// What a tile has published; zero at first. Each word carries the stage, so a reader that sees two equal stages has
/// a matching pair, and no fence is needed.
class tile_status {
 public:
  enum stage : uint8_t { unknown, own, running };

  WARPFOLD_DEVICE void publish(stage reached, run_tally tally) {
    simt::store_relaxed(&words_[0], (static_cast<uint64_t>(tally.runs) << 2) | reached);
    simt::store_relaxed(&words_[1], (static_cast<uint64_t>(tally.last_end) << 2) | reached);
  }

  WARPFOLD_DEVICE stage await(run_tally& tally) const {
    for (;;) {
      const uint64_t runs = simt::load_relaxed(&words_[0]);
      const uint64_t last_end = simt::load_relaxed(&words_[1]);
      tally = {static_cast<int64_t>(runs >> 2), static_cast<int64_t>(last_end >> 2)};
      if ((runs & 3U) != unknown && (runs & 3U) == (last_end & 3U)) return static_cast<stage>(runs & 3U);
    }
  }

 private:
  uint64_t words_[2];
};

/// Publishes a tile's own tally, and gives that of all earlier tiles. Tiles must be numbered as their blocks start, so
/// that those waited for are running. The whole warp calls.
WARPFOLD_DEVICE run_tally look_back(tile_status* statuses, int64_t tile, run_tally own) {
  if (lane_index() == 0) statuses[tile].publish(tile_status::own, own);
  run_tally before;
  for (int64_t nearest = tile - 1; nearest >= 0; nearest -= warp_lanes) {
    run_tally theirs;
    const bool running =
        nearest < lane_index() || statuses[nearest - lane_index()].await(theirs) == tile_status::running;
    const uint32_t complete = simt::ballot(running);
    before = before + tally_lanes(theirs, complete == 0 ? warp_lanes : simt::lowest_bit(complete) + 1);
    if (complete != 0) break;
  }
  if (lane_index() == 0) statuses[tile].publish(tile_status::running, before + own);
  return before;
}

}  // namespace warpfold::detail
