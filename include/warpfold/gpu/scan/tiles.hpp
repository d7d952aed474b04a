// A block's scan of one tile of a long segment. The block reads the tile, publishes the tile's total, learns the totals
// to its left, and writes the results.
#pragma once

#include <warpfold/gpu/scan/queue.hpp>
#include <warpfold/gpu/scan/runs.hpp>
#include <warpfold/gpu/warp/load.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// The number of tiles that a block tracks at once: one being written, one parked, and the next.
inline constexpr int scan_turns = 3;

template <class Job>
struct tile_storage {
  using shape = tile_shape<Job>;
  using state = typename Job::state;
  static constexpr int width = Job::is_table ? 1 << log_scan_column_tile<state> : 1;

  using warp_totals = slot<state>[shape::warps][width];

  warp_totals of_warp[scan_turns];
  left_totals<state, width> lefts;
  round_stage<state, shape::run> stages[shape::warps];
};

/// Whether runs of results can be written as whole vectors, if the address allows.
template <class Job, class Out = decltype(Job::out), class Fold = typename Job::fold_type>
concept writes_vectors = is_pointer<Out> && stores_converted<Out, typename Fold::result> &&
                         (Fold::has_empty || !may_be_absent<typename Job::view_type::item>) && requires(Out out) {
                           static_cast<void*>(out);
                           requires trivially_copyable<plain_t<decltype(*out)>>;
                           requires tile_shape<Job>::run * sizeof(* out) % vector_bytes == 0;
                         };

/// One block's scan of one column tile of one tile. `Whole` promises a full tile, of an input that is not a table.
template <class Job, bool Whole>
class tile_scanner {
  using shape = tile_shape<Job>;
  using state = typename Job::state;
  using held = slot<state>;

 public:
  using lane_states = typename scanned_runs<Job, shape, Whole>::lane_states;

  /// Between calls, all that is known of the tile is in `states` and in `storage.of_warp[turn]`.
  WARPFOLD_DEVICE tile_scanner(const Job& job, const scan_tile& tile, int64_t column_tile, lane_states& states,
                               tile_storage<Job>& storage, int turn)
      : job_(job),
        tile_(tile),
        line_(lane_groups().line_in(column_tile)),
        storage_(storage),
        of_warp_(storage.of_warp[turn]),
        runs_(job, states) {
    WARPFOLD_UNROLL
    for (int r = 0; r < shape::rounds; ++r) runs_.set_count(r, place(r, lane_groups().lane_group()).rows);
  }

  /// Reads the tile and scans it within each warp.
  WARPFOLD_DEVICE void start() {
    const int64_t position = (int64_t{tile_.number} * tile_rows_of(job_)) + offset(0, lane_groups().lane_group());
    if constexpr (Whole) {
      const auto items = fetch<shape::rounds, shape::run>(job_.input, tile_.first + offset(0, 0));
      WARPFOLD_UNROLL
      for (int r = 0; r < shape::rounds; ++r) {
        runs_.start(r, [&](int k) { return held::of(job_.fold.lift(items(r, k), position + (r * round_rows()) + k)); });
      }
    } else {
      const auto& line = job_.line(is_live() ? line_ : 0);
      item_run<shape::run, typename Job::view_type::item, typename Job::fold_type> items[shape::rounds];
      detail::with_straightest(line, tile_.first, tile_.rows, [&](const auto& from) {
        WARPFOLD_UNROLL
        for (int r = 0; r < shape::rounds; ++r) {
          const run_place mine = place(r, lane_groups().lane_group());
          items[r].load(from, mine.row, lesser(mine.rows, shape::run));
        }
      });
      WARPFOLD_UNROLL
      for (int r = 0; r < shape::rounds; ++r) {
        runs_.start(r, [&](int k) { return items[r].lifted(k, position + (r * round_rows()), job_.fold); });
      }
    }
    scan_lane_groups();
    scan_rounds();
    if (lane_groups().lane_group() == lane_groups().lane_groups() - 1)
      of_warp_[warp_][lane_groups().column()] = runs_.last(shape::rounds - 1);
  }

  /// Publishes the tile's total. One warp calls this, after a barrier. `totals` points to the totals of the segment's
  /// first tile.
  WARPFOLD_DEVICE void publish(published<state>* totals) const {
    if (totals != nullptr && tile_.rows == tile_rows_of(job_))
      others(totals).publish(is_live() ? warps_total<shape::warps>(0) : held{});
  }

  /// Reads the totals to the tile's left into shared memory. The block's last warps do the work.
  WARPFOLD_DEVICE void look_back(published<state>* totals) const {
    if (tile_.number > 0) others(totals).read(storage_.lefts, shape::warps - 1 - warp_, shape::warps);
  }

  /// If there are few tiles, all of them may use these two in place of `publish` and `look_back`. One thread calls
  /// `publish_alone`, and the whole block calls `look_at_all`.
  WARPFOLD_DEVICE void publish_alone(published<state>* totals) const {
    if (tile_.rows == tile_rows_of(job_)) totals[tile_.number].set(warps_total<shape::warps>(0));
  }
  WARPFOLD_DEVICE void look_at_all(published<state>* totals) const {
    if (tile_.number > 0) others(totals).read_all(storage_.lefts, shape::warps - 1 - warp_, shape::warps);
  }

  /// Completes the results, and writes them. A barrier must come between the look-back and this call.
  WARPFOLD_DEVICE void finish() {
    take_warps<1>();
    WARPFOLD_UNROLL_BY(1)
    for (uint32_t rest = tile_.number; rest != 0; rest &= rest - 1)
      runs_.take_outer(storage_.lefts[simt::lowest_bit(rest)][lane_groups().column()], every_round{});
    runs_.settle(every_round{}, [&](int r) { return place(r, lane_groups().lane_group()).opens; });

    if constexpr (Whole && writes_vectors<Job>) {
      if (reinterpret_cast<uint64_t>(job_.out + tile_.first) % vector_bytes == 0) {
        const auto mine = job_.out + place(0, lane_index()).row;
        WARPFOLD_UNROLL
        for (int r = 0; r < shape::rounds; ++r)
          runs_.store_wide(r, mine + (r * round_rows()), place(r, lane_index()).opens);
        return;
      }
    }
    WARPFOLD_UNROLL
    for (int r = 0; r < shape::rounds; ++r) runs_.store_adjacent(r, place(r, 0), storage_.stages[warp_]);
  }

 private:
  struct every_round {
    WARPFOLD_DEVICE bool operator()(int /*r*/) const { return true; }
  };

  [[nodiscard]] WARPFOLD_DEVICE auto others(published<state>* totals) const {
    return tile_look_back<state, typename Job::fold_type>(totals + line_,
                                                          job_.lines.column_tiles() << lane_groups().log_width,
                                                          tile_.number, lane_groups(), is_live(), job_.fold);
  }

  [[nodiscard]] WARPFOLD_DEVICE lane_grouping lane_groups() const { return {job_.lines.log_width}; }
  [[nodiscard]] WARPFOLD_DEVICE bool is_live() const { return line_ < job_.lines.count; }
  [[nodiscard]] WARPFOLD_DEVICE int round_rows() const { return lane_groups().lane_groups() * shape::run; }
  /// The number of rows from the tile's first row to the first row of a run.
  [[nodiscard]] WARPFOLD_DEVICE int offset(int r, int lane_group) const {
    return (((warp_ * shape::rounds) + r) * round_rows()) + (lane_group * shape::run);
  }
  [[nodiscard]] WARPFOLD_DEVICE run_place place(int r, int lane_group) const {
    const int rows = Whole ? shape::run : is_live() ? tile_.rows - offset(r, lane_group) : 0;
    return {tile_.first + offset(0, 0) + ((r * round_rows()) + (lane_group * shape::run)), line_, rows,
            r == 0 && tile_.number == 0 && offset(0, lane_group) == 0};
  }

  WARPFOLD_DEVICE void scan_lane_groups() {
    WARPFOLD_UNROLL_BY((Whole ? 5 : 1))
    for (int level = 0; level < 5 - lane_groups().log_width; ++level) {
      const int distance = 1 << (level + lane_groups().log_width);  // In lanes.
      const int source = (lane_index() & -distance) - (1 << lane_groups().log_width) + lane_groups().column();
      WARPFOLD_UNROLL
      for (int r = 0; r < shape::rounds; ++r) {
        const held left = shuffle(runs_.last(r), source);
        if ((lane_index() & distance) != 0) runs_.prepend(r, left);
      }
    }
  }

  WARPFOLD_DEVICE void scan_rounds() {
    const int last_lane_group = warp_lanes - (1 << lane_groups().log_width) + lane_groups().column();
    // Round r - 1 ends a subtree of lowbit(r) rounds, whose total is prepended to the next lowbit(r) rounds.
    WARPFOLD_UNROLL
    for (int level = 0; level < 5; ++level) {
      held left{};
      WARPFOLD_UNROLL
      for (int r = 1; r < shape::rounds; ++r) {
        if ((r >> level) % 2 == 0) continue;
        if (r % (1 << level) == 0) left = shuffle(runs_.last(r - 1), last_lane_group);
        runs_.prepend(r, left);
      }
    }
  }

  template <int Count>
  [[nodiscard]] WARPFOLD_DEVICE held warps_total(int first) const {
    if constexpr (Count == 1) return of_warp_[first][lane_groups().column()];
    else return detail::join(warps_total<Count / 2>(first), warps_total<Count / 2>(first + (Count / 2)), job_.fold);
  }

  template <int Count>
  WARPFOLD_DEVICE void take_warps() {
    if constexpr (Count < shape::warps) {
      if ((warp_ & Count) != 0) {
        const bool has_rows = place(0, 0).rows > 0;
        runs_.take_outer(has_rows ? warps_total<Count>(warp_ & -(2 * Count)) : held{}, every_round{});
      }
      take_warps<2 * Count>();
    }
  }

  const Job& job_;
  scan_tile tile_;
  int warp_ = warp_index();
  int64_t line_;
  tile_storage<Job>& storage_;
  typename tile_storage<Job>::warp_totals& of_warp_;
  scanned_runs<Job, shape, Whole> runs_;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
