// Finds runs of equal keys on the GPU. Each warp lists the runs that end in its share of the keys. It then learns how
// many runs ended before its share, and where the last of them ended. Each key is read once.
#pragma once

#include <warpfold/fold/segments.hpp>
#include <warpfold/gpu/keys/arguments.hpp>
#include <warpfold/gpu/keys/look_back.hpp>
#include <warpfold/gpu/platform/device_code.hpp>
#include <warpfold/gpu/platform/workspace.hpp>
#include <warpfold/gpu/warp/advance.hpp>
#include <warpfold/gpu/warp/load.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

static_assert(sizeof(tile_status) == key_shares::status_bytes);

/// The runs that end in a warp's share, as a list of segments.
struct share_runs {
  const uint16_t* ends;  // Counted from `first`.
  int64_t first;
  run_count before;

  [[nodiscard]] WARPFOLD_DEVICE int64_t output(int64_t run) const { return before.runs + run; }
  [[nodiscard]] WARPFOLD_DEVICE item_range at(int64_t run, int64_t /*items*/) const {
    const int64_t begin = run == 0 ? before.last_end : first + ends[static_cast<int>(run) - 1];
    return {begin, first + ends[static_cast<int>(run)] - begin};
  }
};

/// Appends to `ends` the end of each run that ends within `Rows` rows of keys, and gives the new number of ends. The
/// rows begin at place `at` of a share that starts at `first`, and `left` keys exist from there on. `Whole` promises
/// that the rows are full, and that another key follows them.
template <int Rows, bool Whole, class Keys, class Equal>
WARPFOLD_DEVICE int add_ends(const keyed<Keys, Equal>& input, int64_t first, int at, int left, uint16_t* ends,
                             int found) {
  using held = slot<typename Keys::item>;
  const int lane = lane_index();
  const auto ahead = detail::rebuilt(input.keys, advance{first + at + lane});
  held keys[Rows + 1] = {};  // In the last row, only lane 0's key is used.
  WARPFOLD_UNROLL
  for (int row = 0; row <= Rows; ++row) {
    if ((Whole || (row * warp_lanes) + lane < left) && (row < Rows || lane == 0))
      keys[row] = held::of(ahead[row * warp_lanes]);
  }
  WARPFOLD_UNROLL
  for (int row = 0; row < Rows; ++row) {
    const int end = (row * warp_lanes) + lane + 1;
    const held next = shuffle(detail::select(lane == 0, keys[row + 1], keys[row]), (lane + 1) % warp_lanes);
    const bool is_last =
        Whole || end < left ? !detail::same_run(input.equal, keys[row].get(), next.get()) : end == left;
    if (const uint32_t lasts = simt::ballot(is_last); lasts != 0) {
      if (is_last) ends[found + simt::count_bits(lasts & lanes_below())] = static_cast<uint16_t>(at + end);
      found += simt::count_bits(lasts);
    }
  }
  return found;
}

/// Lists the ends of runs among `share` keys from `first`, and gives their number.
template <class Keys, class Equal>
WARPFOLD_DEVICE int find_ends(const keyed<Keys, Equal>& input, int64_t count, int64_t first, int share,
                              uint16_t* ends) {
  constexpr int rows = floor_power_of_two(128 / sizeof(slot<typename Keys::item>));
  constexpr int few_rows = lesser(rows, key_shares::least_share / warp_lanes);
  const auto left = static_cast<int>(greater<int64_t>(lesser<int64_t>(count - first, share + 1), 0));
  int found = 0;
  int at = 0;
  for (; at + (rows * warp_lanes) < left; at += rows * warp_lanes)
    found = add_ends<rows, true>(input, first, at, left - at, ends, found);
  for (; at < lesser(left, share); at += few_rows * warp_lanes)
    found = add_ends<few_rows, false>(input, first, at, left - at, ends, found);
  simt::warp_barrier();
  return found;
}

template <class Key>
WARPFOLD_DEVICE void name_equality(const Key& key) {
  if constexpr (instance_of<Key, tuple>) {
    detail::name_equality(key.head);
    if constexpr (has_tail<Key>) detail::name_equality(key.tail);
  } else if constexpr (!number<Key>) {
    static_cast<void>(key == key);
  }
}

template <class Keys, class Equal>
WARPFOLD_DEVICE void name_key_code(const keyed<Keys, Equal>& input) {
  static_assert(!is_pointer<Equal>, "warpfold: the GPU cannot call a function pointer; pass a function object");
  name_view_code(input.keys);
  const auto key = detail::value_of(input.keys[0]);
  if constexpr (!same<Equal, none>) static_cast<void>(input.equal(key, key));
  else name_equality(key);
}

struct keys_storage {
  int64_t ticket;
  slot<run_count> before_tile, of_warp[key_shares::warps];
  uint16_t ends[key_shares::warps][key_shares::most_share];
};

struct column_tile_range {
  int64_t first, end;
};

/// The body of a kernel over keys. One thread calls `counted(runs)` with the total number of runs. Each warp in whose
/// share at least one run ends calls `use(runs, count, column_tiles)`.
template <class Job, class Keyed, class Counted, class Use>
WARPFOLD_DEVICE void find_share_runs(const Job& job, const Keyed& input, const key_shares& plan,
                                     const workspace& scratch, const Counted& counted, const Use& use) {
  auto& shared = simt::shared<keys_storage>();
  const int warp = warp_index();

  if (simt::thread_index() == 0) shared.ticket = simt::fetch_add(scratch.array<int64_t>(), 1);
  simt::block_barrier();
  const int64_t ticket = detail::broadcast(shared.ticket);
  const int64_t tile = Job::is_table ? ticket / plan.teams : ticket;
  const int64_t team = Job::is_table ? ticket % plan.teams : 0;
  const int64_t first = ((tile * key_shares::warps) + warp) * plan.share;
  const int64_t length = lesser(input.keys.count(), job.input.count());
  // Blocks spend much of their time waiting for each other, so they prefetch later keys to keep memory busy.
  const int64_t later = first + (int64_t{segment_tuning::key_tiles_ahead} * key_shares::warps * plan.share);
  if (later + plan.share <= length) prefetch(input.keys, later, plan.share);
  const int count = find_ends(input, length, first, plan.share, shared.ends[warp]);

  if (lane_index() == 0)
    shared.of_warp[warp] = slot<run_count>::of({count, count == 0 ? 0 : first + shared.ends[warp][count - 1]});
  simt::block_barrier();

  if (count == 0 && warp != 0) return;
  const run_count lanes_warp = shared.of_warp[lane_index() % key_shares::warps].get();
  if (warp == 0) {
    const run_count own = count_runs_in_lanes(lanes_warp, key_shares::warps);
    tile_status* const statuses = scratch.array<tile_status>() + 1;
    const bool reports = team == 0 && lane_index() == 0;
    if (reports) statuses[tile].publish(tile_status::own, own);
    // A tile in which no run ends need not look back. Some do so anyway, to shorten the look-back of later tiles.
    if (own.runs == 0 && tile % warp_lanes != 0 && tile != plan.tiles - 1) return;
    const run_count before = look_back(statuses, tile);
    if (reports) statuses[tile].publish(tile_status::running, before + own);
    if (lane_index() == 0) shared.before_tile = slot<run_count>::of(before);
    if (reports && tile == plan.tiles - 1) counted(before.runs + own.runs);
  }
  simt::block_barrier();

  if (count == 0) return;
  const share_runs runs{shared.ends[warp], first, shared.before_tile.get() + count_runs_in_lanes(lanes_warp, warp)};
  const int64_t end_column_tile =
      job.lines.count == 0 ? 0 : lesser(job.lines.column_tiles(), (team + 1) * key_shares::team_column_tiles);
  use(runs, count, column_tile_range{team * key_shares::team_column_tiles, end_column_tile});
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
