// The kernels that fold lines of one length, in a single launch.
//
// A unit is the lines that one warp folds side by side. A block has `across` units, each of which is cut into shares
// for `along` warps. If the lines are long and few, a team of blocks shares one unit: each takes a piece, and the last
// to finish folds the pieces' totals.
#pragma once

#include <warpfold/gpu/axes/arguments.hpp>
#include <warpfold/gpu/platform/device_code.hpp>
#include <warpfold/gpu/warp/lines.hpp>
#include <warpfold/gpu/warp/range.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// One of the lines: a line of a table, or else a segment of the input.
template <class Job>
struct axis_line {
  decltype(declval<const Job&>().line(0)) items;
  int64_t begin, output, place;

  WARPFOLD_DEVICE axis_line(const Job& job, const even_segments& segments, int64_t number)
      : items(job.line(number)),
        begin(Job::is_table ? 0 : segments.at(number, 0).begin),
        output(Job::is_table ? 0 : segments.output(number)),
        place(job.lines.place_of(number)) {}
};

/// One line's totals, in shared memory or in the scratch.
template <class State>
struct line_totals : known_length {
  using item = slot<State>;
  const item* first;
  int pitch;

  WARPFOLD_DEVICE item operator[](int64_t i) const { return first[static_cast<int>(i) * pitch]; }
};

template <class Job, class Reading>
class axes_worker {
  using shape = line_shape<Job, Reading>;
  using state = typename Job::state;
  using held = slot<state>;
  struct block_totals {
    held of_warp[shape::shared_totals];
  };

 public:
  WARPFOLD_DEVICE axes_worker(const axes_plan& plan, const Job& job) : plan_(plan), job_(job) {}

  WARPFOLD_DEVICE void run(const even_segments& segments) const {
    const axis_line<Job> line(job_, segments, live_ ? number_ : 0);
    const int64_t first = (int64_t{piece_} * plan_.along) << plan_.log_share;
    const int64_t at = first + (int64_t{share_} << plan_.log_share);
    const int64_t end = lesser(at + (int64_t{1} << plan_.log_share), plan_.length);
    simt::await_previous_kernel();

    held total{};
    if constexpr (same<Reading, in_tiles>) {
      using tiles = whole_input_shape_t<typename Job::view_type, typename Job::fold_type>;
      const auto items = detail::borrowed_slice(job_.input, detail::broadcast(line.begin));
      if (at < end && detail::broadcast(live_)) total = warp_fold<tiles>(items, at, end, job_.fold);
    } else if (at < end) {
      total = fold_lines<shape>(line.items, live_, {line.begin, at, end, plan_.log_run, lanes_}, job_.fold);
    }
    const auto shares = static_cast<int>(lesser<int64_t>(((plan_.length - first - 1) >> plan_.log_share) + 1, 32));
    if ((plan_.along > 1 || plan_.pieces > 1) && !join_shares(total, lesser(shares, plan_.along))) return;
    if (plan_.scratch.finished != nullptr) release_scratch();
    if (share_ == 0 && leads())
      job_.write(line.output, line.place,
                 job_.fold.finish(recounted<typename Job::fold_type>(total, plan_.length).get()));
  }

 private:
  [[nodiscard]] WARPFOLD_DEVICE bool leads() const { return live_ && lanes_.place() == 0; }

  /// Joins the totals of a unit's warps, of which `shares` have one, and then those of its pieces. Says whether this
  /// block has the result, in each unit's first warp. The steps share one loop, so that the code for a fold exists
  /// once.
  WARPFOLD_DEVICE bool join_shares(held& total, int shares) const {
    held* const in_block = simt::shared<block_totals>().of_warp + (warp_ << log_width_) + column_;
    const int pitch = static_cast<int>(plan_.teams.value()) << log_width_;
    WARPFOLD_UNROLL_BY(1)
    for (int step = 0; step < (plan_.pieces > 1 ? 3 : 1); ++step) {
      line_totals<state> totals{{}, in_block, 1 << log_width_};
      int count = share_ == 0 ? shares : 0;
      if (step == 1) {
        held* const in_scratch = plan_.scratch.array<held>() + number_;
        if (share_ == 0 && leads()) in_scratch[piece_ * pitch] = total;
        if (!arrives_last()) return false;
        const int first = share_ << plan_.log_pieces_each;
        totals = {{}, in_scratch + (first * pitch), pitch};
        count = lesser(plan_.pieces - first, 1 << plan_.log_pieces_each);
        shares = ((plan_.pieces - 1) >> plan_.log_pieces_each) + 1;
      } else {
        if (plan_.along == 1) continue;
        if (leads()) *in_block = total;
        simt::block_barrier();
      }
      if (count <= 0) continue;
      const int log_run =
          lesser(simt::highest_bit((2 * ((count - 1) >> lanes_.log_lanes)) + 1), shape::of_totals::log_run);
      total = fold_lines<typename shape::of_totals>(totals, live_, {0, 0, count, log_run, lanes_},
                                                    over_states<const typename Job::fold_type&>{job_.fold});
    }
    return true;
  }

  [[nodiscard]] WARPFOLD_DEVICE bool arrives_last() const {
    simt::block_barrier();
    uint32_t* const counter = reinterpret_cast<uint32_t*>(plan_.scratch.blank()) + team_;
    return simt::block_any(simt::thread_index() == 0 && simt::arrive(counter, plan_.pieces));
  }

  WARPFOLD_DEVICE void release_scratch() const {
    simt::block_barrier();
    const auto teams = static_cast<int>(plan_.teams.value());
    if (simt::thread_index() == 0 && (teams == 1 || simt::arrive(&plan_.scratch.header()->arrived, teams)))
      plan_.scratch.release();
  }

  const axes_plan& plan_;
  const Job& job_;
  int log_width_ = 5 - plan_.log_lanes;
  line_sharing lanes_{plan_.log_lanes, plan_.lines_are_nearer ? log_width_ : 0};
  int column_ = (lane_index() >> (plan_.lines_are_nearer ? 0 : plan_.log_lanes)) & ((1 << log_width_) - 1);
  int warp_ = warp_index();
  int unit_ = (warp_ * plan_.along_reciprocal) >> axes_plan::reciprocal_bits;
  int share_ = warp_ - (unit_ * plan_.along);
  int piece_ = plan_.pieces == 1 ? 0 : static_cast<int>(simt::block_index() / plan_.teams);
  int team_ = simt::block_index() - (piece_ * static_cast<int>(plan_.teams.value()));
  int64_t number_ = (((int64_t{team_} * plan_.across) + unit_) << log_width_) + column_;
  bool live_ = number_ < plan_.lines;
};

template <class Job, class Segments, class Reading, class Shape = line_shape<Job, Reading>>
WARPFOLD_KERNEL(Shape::most_threads, Shape::resident_threads)
axes_kernel(axes_plan plan, Job job, Segments segments, Reading /*reading*/) {
  require_device_code(job);
  axes_worker<Job, Reading>(plan, job).run(segments);
}

/// For lines of a few items, or none. A thread takes several whole lines, so as to have enough loads in flight.
template <class Job, class Segments, class Shape = short_line_shape<Job>>
WARPFOLD_KERNEL(axes_tuning::short_threads, Shape::resident_threads)
short_lines_kernel(int64_t lines, int rounds, Job job, Segments segments) {
  require_device_code(job);
  simt::await_previous_kernel();
  const auto length = static_cast<int>(segments.length);
  const int64_t first = (int64_t{simt::block_index()} * rounds * axes_tuning::short_threads) + simt::thread_index();
  // Every round is loaded before any is folded.
  const auto fold_from = [&]<size_t Round>(const auto& self, index_list<Round> /*round*/) {
    const int64_t number = first + (int{Round} * axes_tuning::short_threads);
    if (int{Round} >= rounds || number >= lines) return;
    const axis_line<Job> line(job, segments, number);
    const auto item_at = fetch_run<Shape::run, false>(line.items, line.begin, length);
    if constexpr (Round + 1 < Shape::rounds) self(self, index_list<Round + 1>{});
    job.write(
        line.output, line.place,
        length == 0 ? job.fold.finish_empty() : job.fold.finish(fold_run<Shape::run>(item_at, length, 0, job.fold)));
  };
  fold_from(fold_from, index_list<0>{});
}

template <class Job, class Reading>
struct entry_point<kernels::axes, axes_plan, Job, even_segments, Reading> {
  using type = compiled<axes_kernel<Job, even_segments, Reading>>;
};

template <class Job>
struct entry_point<kernels::short_lines, int64_t, int, Job, even_segments> {
  using type = compiled<short_lines_kernel<Job, even_segments>>;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
