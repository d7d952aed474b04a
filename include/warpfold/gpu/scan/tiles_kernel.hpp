// The kernel that scans long segments, including a whole input. Blocks take tiles in order by drawing tickets, and a
// block publishes a tile's total without waiting for any later tile. So every awaited total belongs to a block that is
// running.
//
// A block that has published a tile parks it in shared memory, and completes the tile that it parked a turn earlier. By
// then, the totals to the left of that earlier tile are usually ready.
#pragma once

#include <warpfold/gpu/platform/device_code.hpp>
#include <warpfold/gpu/scan/tiles.hpp>
#include <warpfold/gpu/warp/clean_up.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

template <class Job>
class tile_worker {
  using shape = tile_shape<Job>;
  using lane_states = typename tile_scanner<Job, false>::lane_states;
  using parking = run_states<typename Job::state, shape::run>[shape::rounds][shape::threads];
  static constexpr bool parks = sizeof(tile_storage<Job>) + sizeof(parking) < 47 * 1024;

  struct task {
    int64_t ticket;
    scan_tile tile;
  };
  struct memory {
    task tasks[scan_turns];
    tile_storage<Job> scanning;
    choose_t<parks, parking, none> parked;
  };

 public:
  WARPFOLD_DEVICE tile_worker(const Job& job, const tile_queue& queue) : job_(job), queue_(queue) {}

  WARPFOLD_DEVICE void run() const {
    // A ticket is drawn only when its tile can be read at once, since later tiles depend on it.
    if (simt::thread_index() == 0) note(0, tasks_ > 0 ? first_ticket(queue_) : 0);
    if constexpr (shape::hurries_few_tiles) {
      if (tasks_ == simt::block_count() && tasks_ <= most_direct_tiles) return take_one();
    }
    take_turns();
  }

 private:
  /// The route for when each block has one tile. The time is then that of a chain of trips to memory, and this route
  /// makes the fewest: each tile reads the totals of all earlier tiles, and is done with the scratch before it writes.
  WARPFOLD_DEVICE void take_one() const {
    const workspace& scratch = queue_.scratch;
    simt::block_barrier();
    lane_states states = {};
    with_scanner(0, states, [](auto scanner) { scanner.start(); });
    simt::block_barrier();

    const bool leads = simt::thread_index() == 0 && scratch.memory != nullptr;
    const auto between = scanner_for<false>(0, states);
    if (leads) {
      between.publish_alone(totals_for(0));
      simt::fence();
    }
    between.look_at_all(totals_for(0));
    simt::block_barrier();

    const uint32_t earlier = leads ? simt::count_arrival(&scratch.header()->arrived, simt::block_count()) : ~0U;
    with_scanner(0, states, [](auto scanner) { scanner.finish(); });
    if (warp_index() != 0 || detail::broadcast(earlier) + 1 != static_cast<uint32_t>(simt::block_count())) return;
    simt::fence();
    simt::warp_barrier();
    wipe(scratch, queue_.blank_bytes_used(job_, entries_));
  }

  WARPFOLD_DEVICE void take_turns() const {
    bool has_parked = false;
    for (int turn = 0;; turn = after(turn)) {
      simt::block_barrier();
      const int64_t ticket = detail::broadcast(shared_.tasks[turn].ticket);
      const bool starts = ticket < tasks_;
      if (!starts && !has_parked) break;

      lane_states states = {};
      if (starts) with_scanner(turn, states, [](auto scanner) { scanner.start(); });
      if constexpr (parks) trade(states);
      simt::block_barrier();

      const int due = parks ? after(after(turn)) : turn;
      const bool finishes = !parks || has_parked;
      if (starts && warp_index() == 0) scanner_for<false>(turn, states).publish(totals_for(turn));
      if (finishes) scanner_for<false>(due, states).look_back(totals_for(due));
      simt::block_barrier();

      if (finishes) with_scanner(due, states, [](auto scanner) { scanner.finish(); });
      // If there is a block for each task, no block needs a second ticket.
      if (simt::thread_index() == 0)
        note(after(turn), starts && tasks_ > simt::block_count() ? detail::next_ticket(queue_, ticket) : tasks_);
      has_parked = parks && starts;
    }
    if (queue_.scratch.memory != nullptr)
      clean_up(queue_.scratch, entries_ > 0, queue_.blank_bytes_used(job_, entries_));
  }

  [[nodiscard]] WARPFOLD_DEVICE static int after(int turn) { return turn == scan_turns - 1 ? 0 : turn + 1; }

  WARPFOLD_DEVICE void note(int turn, int64_t ticket) const {
    shared_.tasks[turn] = {
        ticket, ticket < tasks_ ? entry_at(queue_, job_.lines.segment_of(ticket), job_.input.count()) : scan_tile{}};
  }

  [[nodiscard]] WARPFOLD_DEVICE auto* totals_for(int turn) const {
    const task& mine = shared_.tasks[turn];
    return detail::totals_from(queue_, job_, job_.lines.segment_of(mine.ticket) - mine.tile.number);
  }

  template <bool Whole>
  [[nodiscard]] WARPFOLD_DEVICE auto scanner_for(int turn, lane_states& states) const {
    const task mine = detail::broadcast(shared_.tasks[turn]);
    return tile_scanner<Job, Whole>(job_, mine.tile, job_.lines.column_tile_of(mine.ticket), states, shared_.scanning,
                                    turn);
  }

  template <class Use>
  WARPFOLD_DEVICE void with_scanner(int turn, lane_states& states, const Use& use) const {
    if (!Job::is_table && detail::broadcast(shared_.tasks[turn].tile.rows) == tile_rows_of(job_))
      use(scanner_for<!Job::is_table>(turn, states));
    else use(scanner_for<false>(turn, states));
  }

  WARPFOLD_DEVICE void trade(lane_states& states) const {
    WARPFOLD_UNROLL
    for (int r = 0; r < shape::rounds; ++r) {
      const auto earlier = shared_.parked[r][simt::thread_index()];
      shared_.parked[r][simt::thread_index()] = states[r];
      states[r] = earlier;
    }
  }

  const Job& job_;
  const tile_queue& queue_;
  memory& shared_ = simt::shared<memory>();
  int64_t entries_ = detail::broadcast(entry_count(queue_, job_.input.count()));
  int64_t tasks_ = entries_ * job_.lines.column_tiles();
};

template <class Job>
WARPFOLD_KERNEL(tile_shape<Job>::threads, tile_shape<Job>::resident_threads)
scan_tiles_kernel(Job job, tile_queue queue) {
  require_device_code(job.line(0), job.fold, job.out + 0);
  // Blocks that started early would crowd onto the multiprocessors that had room, and so leave others idle.
  simt::await_previous_kernel(/*admits_next=*/false);
  tile_worker<Job>(job, queue).run();
}

template <class Job, class... Rest>
struct entry_point<kernels::scan_tiles, Job, Rest...> {
  using type = compiled<scan_tiles_kernel<Job>>;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
