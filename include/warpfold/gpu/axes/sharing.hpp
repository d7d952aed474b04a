// Shares lines of one length out among lanes, warps and blocks. axes/kernel.hpp explains the words.
#pragma once

#include <warpfold/gpu/axes/arguments.hpp>
#include <warpfold/gpu/platform/limits.hpp>
#include <warpfold/host/axes.hpp>

namespace warpfold::detail {

/// What decides how the lines are read.
struct line_layout {
  int64_t lines, length;
  bool lines_are_nearer = false;
  int64_t packed_run = highest<int64_t>();  // A run of up to this many items is nearly always packed. 0 if none is.

  static line_layout of(const axis_split& split) {
    const layout& items = split.items();
    const int last = items.shape.size() - 1;
    line_layout made{split.line_count(), split.line_length(), split.lines_are_nearer(), 0};
    if (last < 0 || items.strides[last] != 1) return made;
    const int64_t extent = items.shape[last];
    made.packed_run = last == 0 || extent >= 1024 ? highest<int64_t>() : extent & -extent;
    // After a short last axis, the next line is nearer than the rest of this one.
    if (last > 0 && extent <= 32 && split.line_spacing() < items.spacing(last - 1)) made.lines_are_nearer = true;
    return made;
  }
};

/// What a kernel's code allows.
struct lane_limits {
  int run, rounds;
  int least_run;  // With less, a lane's overhead would dominate.
  int most_threads;
};

class line_sharer {
  using tuning = axes_tuning;

 public:
  line_sharer(const job_facts& facts, const line_layout& given, const lane_limits& limits)
      : facts_(facts), given_(given), limits_(limits) {}

  [[nodiscard]] axes_plan plan() {
    share_among_lanes();
    const int most_along = lesser(warps_that_fit(), units() <= 2 * tuning::ample_blocks ? tuning::most_along : warps());
    const int64_t most_steps =
        units() >= tuning::ample_blocks / 2 ? tuning::unsplit_steps_of_many : tuning::unsplit_steps;
    // Each team needs a counter in the blank room.
    if (shares() <= most_along || units() > int64_t{workspace::blank_bytes / sizeof(uint32_t)} ||
        ((given_.length - 1) >> log_step()) < most_steps * most_along)
      share_within_blocks(most_along);
    else share_among_blocks();
    plan_.along_reciprocal = (((1 << axes_plan::reciprocal_bits) - 1) / plan_.along) + 1;
    plan_.teams = divisor(divide_up(units(), plan_.across));
    return plan_;
  }

 private:
  [[nodiscard]] int64_t units() const { return ((given_.lines - 1) >> (5 - plan_.log_lanes)) + 1; }
  [[nodiscard]] int64_t shares() const { return ((given_.length - 1) >> plan_.log_share) + 1; }
  [[nodiscard]] int log_step() const { return plan_.log_run + plan_.log_lanes + bits_below(limits_.rounds); }
  [[nodiscard]] int warps() const { return lesser(limits_.most_threads, tuning::threads) / warp_lanes; }

  /// The most warps of a block that can exchange their totals.
  [[nodiscard]] int warps_that_fit() const {
    return static_cast<int>(
        floor_power_of_two(lesser(limits_.most_threads / warp_lanes, facts_.shared_totals >> (5 - plan_.log_lanes))));
  }

  void share_among_lanes() {
    const int64_t items = given_.lines * given_.length;
    const int64_t step = int64_t{limits_.run} * limits_.rounds;
    // What each lane gets if the input is to fill the GPU.
    const int64_t each = floor_power_of_two(greater<int64_t>(items / tuning::ample_lanes, limits_.least_run));
    plan_.log_run = bits_below(lesser<int64_t>(each, limits_.run));

    // A lane that read much of a packed line alone would touch a line of the cache for each vector.
    const bool takes_rounds = given_.packed_run < 4 || given_.length > step || given_.length * facts_.item_bytes <= 64;
    // An exact sum costs each lane as much as dozens of items do.
    const int64_t wanted = facts_.is_exact != 0 ? tuning::exact_lane_items : takes_rounds ? step : limits_.run;
    const int log_busy_lanes = bits_below(divide_up(given_.length, lesser(each, wanted)));
    plan_.log_lanes = lesser(log_busy_lanes, 5);
    if (given_.lines_are_nearer) {
      // Narrower units give more blocks, but a row of a unit should still fill a sector of memory.
      const int most = items > tuning::most_narrowed_items
                           ? 0
                           : lesser(5 - bits_below(divide_up(32, facts_.item_bytes)), log_busy_lanes);
      plan_.log_lanes = 5 - lesser(bits_below(given_.lines), 5);
      while (plan_.log_lanes < most && units() < tuning::ample_blocks) ++plan_.log_lanes;
    }
    const int64_t steps = facts_.is_exact != 0 ? tuning::ample_exact_steps : tuning::ample_steps;
    plan_.log_share = bits_below(lesser(each, step * steps)) + plan_.log_lanes;
  }

  void share_within_blocks(int most_along) {
    while (shares() > most_along) ++plan_.log_share;
    plan_.along = static_cast<int>(shares());
    const int fitting = plan_.along == 1 ? warps() : greater(lesser(warps(), warps_that_fit()) / plan_.along, 1);
    plan_.across = static_cast<int>(lesser<int64_t>(fitting, divide_up(units(), 2 * tuning::ample_blocks)));
  }

  void share_among_blocks() {
    plan_.along = lesser(warps(), warps_that_fit());
    const auto pieces = [&] { return divide_up(shares(), plan_.along); };
    // The last block should need few steps for the totals, beside the steps that each block had for its items.
    const int64_t totals_in_step = int64_t{facts_.totals_step} * plan_.along << plan_.log_lanes;
    while (pieces() > totals_in_step << greater(plan_.log_share - log_step() - 1, 0) ||
           pieces() * units() > tuning::most_blocks)
      ++plan_.log_share;
    plan_.pieces = static_cast<int>(pieces());
    plan_.log_pieces_each = bits_below(divide_up(plan_.pieces, plan_.along));
  }

  const job_facts& facts_;
  const line_layout& given_;
  const lane_limits& limits_;
  axes_plan plan_{.lines = given_.lines, .length = given_.length, .lines_are_nearer = given_.lines_are_nearer};
};

}  // namespace warpfold::detail
