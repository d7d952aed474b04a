// The scan of long segments, a whole input among them: each block takes a tile, reads it, learns what lies to its left,
// and writes it. Tiles go by ticket, so that every tile that is waited for belongs to a block that is running.
#pragma once

#include <warpfold/gpu/device_code.hpp>
#include <warpfold/gpu/scan_queue.hpp>
#include <warpfold/gpu/scan_runs.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

template <class Job>
struct tile_storage {
  using shape = tile_shape<Job>;
  using state = typename Job::state;
  static constexpr int width = Job::is_table ? 1 << log_scan_band<state> : 1;

  int64_t ticket;
  slot<state> of_warp[shape::warps][width];
  left_totals<state, width> lefts;
  round_stage<state, shape::run> stages[shape::warps];
};

/// Whether runs of results can be written as whole vectors, if the address allows.
template <class Job, class Out = decltype(Job::out), class Fold = typename Job::fold_type>
concept writes_vectors = is_pointer<Out> && stores_converted<Out, typename Fold::result> &&
                         (Fold::has_empty || !may_be_absent<typename Job::view_type::item>) && requires(Out out) {
                           static_cast<void*>(out);
                           requires trivially_copyable<plain_t<decltype(*out)>>;
                           requires tile_shape<Job>::run * sizeof(*out) % vector_bytes == 0;
                         };

/// One block's scan of one band of one tile. If `Whole`, the tile is full and the input is no table.
template <class Job, bool Whole>
class tile_scanner {
  using shape = tile_shape<Job>;
  using state = typename Job::state;
  using held = slot<state>;

 public:
  WARPFOLD_DEVICE tile_scanner(const Job& job, const scan_tile& tile, int64_t band, tile_storage<Job>& storage)
      : job_(job), tile_(tile), line_(seats().line_in(band)), storage_(storage), runs_(job) {}

  /// Reads the tile and scans it within each warp.
  WARPFOLD_DEVICE void start() {
    const int64_t position = (int64_t{tile_.number} * tile_rows_of(job_)) + offset(0, seats().seat());
    if constexpr (Whole) {
      const auto items = fetch<shape::rounds, shape::run>(job_.input, tile_.first + offset(0, 0));
      WARPFOLD_UNROLL
      for (int r = 0; r < shape::rounds; ++r) {
        runs_.start(r, shape::run,
                    [&](int k) { return held::of(job_.fold.lift(items(r, k), position + (r * round_rows()) + k)); });
      }
    } else {
      const auto& line = job_.line(is_live() ? line_ : 0);
      item_run<shape::run, typename Job::view_type::item, typename Job::fold_type> items[shape::rounds];
      WARPFOLD_UNROLL
      for (int r = 0; r < shape::rounds; ++r) {
        const run_place mine = place(r, seats().seat());
        items[r].load(line, mine.row, lesser(mine.rows, shape::run));
      }
      WARPFOLD_UNROLL
      for (int r = 0; r < shape::rounds; ++r) {
        runs_.start(r, place(r, seats().seat()).rows,
                    [&](int k) { return items[r].lifted(k, position + (r * round_rows()), job_.fold); });
      }
    }
    scan_seats();
    scan_rounds();
    if (seats().seat() == seats().seats() - 1) storage_.of_warp[warp_][seats().column()] = runs_.last(shape::rounds - 1);
  }

  /// After a barrier: exchanges totals with other tiles, whose first in this segment and band has those at `totals`.
  WARPFOLD_DEVICE void look_back(published<state>* totals) {
    if (totals != nullptr) {
      const int64_t pitch = job_.lines.bands() << seats().log_width;
      const tile_look_back<state, tile_storage<Job>::width, typename Job::fold_type> earlier(
          totals + line_, pitch, tile_.number, seats(), is_live(), storage_.lefts, job_.fold);
      const bool is_full = Whole || tile_.rows == tile_rows_of(job_);
      if (is_full && warp_ == 0) earlier.publish(is_live() ? warps_total<shape::warps>(0) : held{});
      earlier.read_levels(is_full ? earlier.closed_bits() : 0, shape::warps - 1 - warp_, shape::warps);
    }
    take_warps<1>();
  }

  /// After another barrier: completes the results, and writes them.
  WARPFOLD_DEVICE void finish() {
    WARPFOLD_UNROLL_BY(1)
    for (uint32_t rest = tile_.number; rest != 0; rest &= rest - 1)
      runs_.take_outer(storage_.lefts[simt::lowest_bit(rest)][seats().column()], every_round{});
    runs_.settle(every_round{}, [&](int r) { return place(r, seats().seat()).opens; });

    if constexpr (Whole && writes_vectors<Job>) {
      if (reinterpret_cast<uint64_t>(job_.out + tile_.first) % vector_bytes == 0) {
        const auto mine = job_.out + place(0, lane_index()).row;
        WARPFOLD_UNROLL
        for (int r = 0; r < shape::rounds; ++r) runs_.store_wide(r, mine + (r * round_rows()), place(r, lane_index()).opens);
        return;
      }
    }
    WARPFOLD_UNROLL
    for (int r = 0; r < shape::rounds; ++r)
      runs_.store(r, [&](int seat) { return place(r, seat); }, storage_.stages[warp_]);
  }

 private:
  struct every_round {
    WARPFOLD_DEVICE bool operator()(int /*r*/) const { return true; }
  };

  [[nodiscard]] WARPFOLD_DEVICE seating seats() const { return {job_.lines.log_width}; }
  [[nodiscard]] WARPFOLD_DEVICE bool is_live() const { return line_ < job_.lines.count; }
  [[nodiscard]] WARPFOLD_DEVICE int round_rows() const { return seats().seats() * shape::run; }
  /// From the tile's first row to a run's.
  [[nodiscard]] WARPFOLD_DEVICE int offset(int r, int seat) const {
    return (((warp_ * shape::rounds) + r) * round_rows()) + (seat * shape::run);
  }
  [[nodiscard]] WARPFOLD_DEVICE run_place place(int r, int seat) const {
    const int rows = Whole ? shape::run : is_live() ? tile_.rows - offset(r, seat) : 0;
    return {tile_.first + offset(0, 0) + ((r * round_rows()) + (seat * shape::run)), line_, rows,
            r == 0 && tile_.number == 0 && offset(0, seat) == 0};
  }

  WARPFOLD_DEVICE void scan_seats() {
    WARPFOLD_UNROLL_BY((Whole ? 5 : 1))
    for (int level = 0; level < 5 - seats().log_width; ++level) {
      const int distance = 1 << (level + seats().log_width);  // In lanes.
      const int source = (lane_index() & -distance) - (1 << seats().log_width) + seats().column();
      WARPFOLD_UNROLL
      for (int r = 0; r < shape::rounds; ++r) {
        const held left = shuffle(runs_.last(r), source);
        if ((lane_index() & distance) != 0) runs_.prepend(r, left);
      }
    }
  }

  WARPFOLD_DEVICE void scan_rounds() {
    const int last_seat = warp_lanes - (1 << seats().log_width) + seats().column();
    // Round r - 1 ends a subtree of lowbit(r) rounds, which goes before as many that follow.
    WARPFOLD_UNROLL
    for (int level = 0; level < 5; ++level) {
      held left{};
      WARPFOLD_UNROLL
      for (int r = 1; r < shape::rounds; ++r) {
        if ((r >> level) % 2 == 0) continue;
        if (r % (1 << level) == 0) left = shuffle(runs_.last(r - 1), last_seat);
        runs_.prepend(r, left);
      }
    }
  }

  template <int Count>
  [[nodiscard]] WARPFOLD_DEVICE held warps_total(int first) const {
    if constexpr (Count == 1) return storage_.of_warp[first][seats().column()];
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
  scanned_runs<Job, shape, Whole> runs_;
};

template <class Job>
WARPFOLD_KERNEL(tile_shape<Job>::threads, tile_shape<Job>::resident_threads)
scan_tiles_kernel(Job job, tile_queue queue) {
  require_device_code(job.line(0), job.fold, job.out + 0);
  simt::await_previous_kernel();
  auto& storage = simt::shared<tile_storage<Job>>();
  const int64_t items = job.input.count();
  const int64_t entries = detail::broadcast(queue.count(items));
  const int64_t tasks = entries * job.lines.bands();
  const bool leader = simt::thread_index() == 0;

  int64_t ticket = leader && tasks > 0 ? queue.first_ticket() : tasks;
  for (;;) {
    if (leader) storage.ticket = ticket;
    simt::block_barrier();
    const int64_t task = detail::broadcast(storage.ticket);
    if (task >= tasks) break;
    const int64_t entry = job.lines.segment_of(task);
    const scan_tile tile = detail::broadcast(queue.at(entry, items));

    const auto scan = [&](auto scanner) {
      scanner.start();
      if constexpr (!Job::is_table) {
        // Blocks spend much of their time waiting for each other, so memory is kept busy by asking ahead.
        const int64_t later = entry + (WF_AHEAD / (tile_shape<Job>::tile_bytes / 1024));
        if (WF_AHEAD > 0 && warp_index() == 1 && later < entries) {
          const scan_tile ahead = queue.at(later, items);
          if (ahead.rows > 0) prefetch(job.input, ahead.first, ahead.rows);
        }
      }
      simt::block_barrier();
      scanner.look_back(queue.totals_from(job, entry - tile.number));
      simt::block_barrier();
      if (WF_EARLY && leader) ticket = queue.next_ticket(task);
      scanner.finish();
      if (!WF_EARLY && leader) ticket = queue.next_ticket(task);
    };
    if (!Job::is_table && tile.rows == tile_rows_of(job)) scan(tile_scanner<Job, !Job::is_table>(job, tile, 0, storage));
    else scan(tile_scanner<Job, false>(job, tile, job.lines.band_of(task), storage));
  }
  queue.clean_up(job, entries);
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
