// Plans and launches the jobs of fold/rows.hpp. A line that fits in registers is held there, and so read once. Any
// other is walked once for each stage, and once for its results.
#pragma once

#include <type_traits>

#include <warpfold/gpu/platform/limits.hpp>
#include <warpfold/gpu/rows/arguments.hpp>

namespace warpfold::detail {

/// Whether runs of an array's items fill whole vectors, or parts of one, that each take one access.
inline bool lies_in_runs(const void* first, int64_t item_bytes, int run, int64_t stride = 1,
                         const index_map& lines = {}) {
  auto offsets = reinterpret_cast<std::uintptr_t>(first) | (lines.outer_stride * item_bytes);
  for (int axis = 0; axis < lines.inner_axes; ++axis) offsets |= lines.inner[axis].stride * item_bytes;
  return stride == 1 && offsets % lesser<int64_t>(item_bytes * run, vector_bytes) == 0;
}

template <view View>
bool lies_in_runs([[maybe_unused]] const View& input, [[maybe_unused]] int run) {
  if constexpr (instance_of<View, transform_view>) {
    return detail::lies_in_runs(input.base, run);
  } else if constexpr (instance_of<View, zip_view>) {
    return detail::spread([run](const auto&... bases) { return (detail::lies_in_runs(bases, run) && ...); },
                          input.bases);
  } else if constexpr (packs_in_words<View> && instance_of<View, span_view>) {
    return lies_in_runs(input.data, sizeof(*input.data), run);
  } else if constexpr (packs_in_words<View> && instance_of<View, table_view>) {
    return lies_in_runs(input.base.data + input.origin, sizeof(*input.base.data), run, input.items.stride, input.lines);
  } else {
    return true;
  }
}

// The C library's jobs have their own forms of these three.
template <class Job>
bool arrays_lie_in_runs(const Job& job, int run) {
  if constexpr (std::is_pointer_v<decltype(job.out)>) {
    if (!lies_in_runs(job.out, sizeof(*job.out), run)) return false;
  }
  return detail::lies_in_runs(job.input, run);
}

template <class Job>
inline constexpr bool may_hold_lines = can_hold_lines<Job>();

template <class Job>
row_facts row_facts_of(const Job& /*job*/) {
  return row_facts_for<Job>();
}

/// Holds each line in registers if it fits, and says whether it did.
template <class Context, class Job>
bool gpu_hold_lines(const Context& context, const Job& job, bool is_packed) {
  using tuning = row_tuning;
  const row_facts facts = row_facts_of(job);
  if (facts.held_run == 0) return false;
  const int64_t runs = divide_up(job.lines.length, facts.held_run);
  const bool is_aligned = job.lines.length % facts.held_run == 0 && arrays_lie_in_runs(job, facts.held_run);
  const int64_t lanes = divide_up(runs, is_aligned ? facts.held_rounds : facts.unaligned_rounds);
  const int64_t warps = divide_up(lanes, warp_lanes);
  // With fewer than four lanes, each load would use only a part of the memory that it fetches.
  const int log_lanes = lesser(bits_below(greater(lanes, lesser<int64_t>(runs, 4))), 5);
  const int levels = facts.stages > 0 ? bits_below(warps) : 0;

  bool is_launched = false;
  const auto launch = [&](const auto& launcher, auto how) {
    hold_plan plan{log_lanes,
                   1,
                   {},
                   warps == 1 ? tuning::least_threads >> log_lanes : 1,
                   static_cast<int>(warps),
                   1 << lesser(levels, 5),
                   greater(levels - 5, 0),
                   is_packed && log_lanes == 5};
    int64_t blocks = divide_up(warps, tuning::usual_warps);
    if (facts.stages > 0 && blocks > 1) {
      const int most_blocks = launcher.has_clusters(kernels::hold_lines{}, job, plan, how) ? tuning::most_blocks : 1;
      // Whether a line fits decides the size of the scratch, and so must not depend on addresses.
      if (runs > most_blocks * tuning::most_threads * facts.unaligned_rounds) return;
      blocks = lesser<int64_t>(blocks, most_blocks);
    }
    plan.warps = static_cast<int>(divide_up(warps, blocks));
    plan.blocks = divisor(blocks);
    launcher.launch(kernels::hold_lines{},
                    {divide_up(job.lines.count, plan.lines_each) * blocks, plan.lines_each * plan.warps << log_lanes,
                     facts.stages > 0 ? static_cast<int>(blocks) : 1},
                    job, plan, how);
    is_launched = true;
  };
  context.run(0, [&](const auto& launcher, const workspace& /*scratch*/) {
    if (!is_aligned) launch(launcher, in_items{});
    else if (log_lanes == 5) launch(launcher, in_warps{});
    else launch(launcher, in_vectors{});
  });
  return is_launched;
}

template <class Job, class Segments>
class line_walk {
  using tuning = row_tuning;
  static constexpr bool is_even = same<Segments, even_segments>;

 public:
  line_walk(const Job& job, const axis_lines& lines, const Segments& segments, bool lines_are_nearer)
      : job_(job), segments_(segments), facts_(row_facts_of(job)) {
    const int64_t later = lines.later.value();
    const int log_width = later > 1 || lines_are_nearer ? lesser(bits_below(later > 1 ? later : lines.count), 5) : 0;
    const int64_t tiles = divide_up(lines.count, int64_t{1} << log_width);
    const int64_t runs = divide_up(lines.length, segments.size() * facts_.walked_run);
    plan_.lines = lines;
    plan_.team = {log_width, lesser(bits_below(runs), 5 - log_width), 0};
    plan_.column_tiles = divisor(tiles);
    plan_.units = segments.size() * tiles;

    const int64_t step_rows = int64_t{facts_.walked_run} * warp_lanes >> log_width;
    const int64_t steps = divide_up(lines.length, step_rows * (is_even ? segments.size() : 1));
    const int64_t shared_out = floor_power_of_two(steps * tiles / (2 * tuning::ample_warps));
    const int64_t piece_steps =
        lesser(greater<int64_t>(shared_out, tuning::least_piece_steps), int64_t{1} << tuning::log_most_steps);
    plan_.piece_rows = step_rows * piece_steps;
    const int64_t pieces = divide_up(steps, piece_steps);
    if constexpr (is_even) {
      if (facts_.state_bytes <= tuning::most_state_bytes) {
        const int log_wanted = bits_below(divide_up(tuning::ample_warps, plan_.units));
        plan_.team.log_warps = lesser(lesser(log_wanted, bits_below(steps)), tuning::log_most_walking_warps);
      }
      const int64_t own_steps = steps >> plan_.team.log_warps;
      const bool is_enough =
          plan_.units << plan_.team.log_warps >= tuning::least_warps && own_steps < 1 << tuning::log_most_steps;
      plan_.entries = is_enough || own_steps <= 2 * tuning::least_piece_steps || pieces == 1 ? 0 : pieces;
    } else {
      plan_.entries = pieces == 1 ? 0 : pieces + lesser(pieces, segments.size());
      plan_.counters_offset = plan_.entries * sizeof(listed_piece);
    }
    plan_.totals_offset = plan_.counters_offset + (divide_up(plan_.entries * tiles, 4) * 16);
  }

  [[nodiscard]] bool has_pieces() const { return plan_.entries > 0; }

  template <class Context>
  void run(const Context& context) const {
    const int64_t totals = facts_.stages * piece_units() << plan_.team.log_width;
    const size_t bytes =
        workspace::header_bytes + plan_.totals_offset + (totals * divide_up(facts_.state_bytes, 16) * 16);
    context.run(
        plan_.entries == 0 ? 0 : bytes,
        [&](const auto& launcher, const workspace& scratch) {
          walk_plan plan = plan_;
          plan.scratch = scratch;
          plan.pass = walk_plan::whole_units;
          if (!is_even || plan.entries == 0) launch(launcher, plan);
          plan.team = {plan.team.log_width, 5 - plan.team.log_width, 0};
          plan.units = piece_units();
          for (plan.pass = 0; plan.entries > 0 && plan.pass <= facts_.stages; ++plan.pass) launch(launcher, plan);
        },
        plan_.totals_offset);
  }

 private:
  [[nodiscard]] int64_t piece_units() const { return plan_.entries * plan_.column_tiles.value(); }

  template <class Launcher>
  void launch(const Launcher& launcher, const walk_plan& plan) const {
    const line_team& team = plan.team;
    const int threads = team.log_warps > 0 ? warp_lanes << team.log_warps : tuning::least_threads;
    const int teams = threads >> (team.log_width + team.log_lanes + team.log_warps);
    launcher.launch(kernels::walk_lines{}, {divide_up(plan.units, teams), threads}, job_, segments_, plan);
  }

  const Job& job_;
  const Segments& segments_;
  row_facts facts_;
  walk_plan plan_{};
};

/// `segments` cut each line. They are one `even_segments` for whole lines.
template <class Context, class Job, class Segments>
void gpu_rows(const Context& context, const Job& job, const Segments& segments, line_spacing spacing) {
  const bool lines_are_nearer = spacing == line_spacing::nearer;
  if (job.lines.count == 0 || job.lines.length == 0 || segments.size() == 0) return;
  check_device_items(context.name(), greater(job.lines.length, segments.size()), job.lines.count);
  if constexpr (same<Segments, even_segments> && may_hold_lines<Job>) {
    if (job.lines.later.value() == 1 && !lines_are_nearer &&
        gpu_hold_lines(context, job, spacing == line_spacing::packed))
      return;
  }
  line_walk(job, job.lines, segments, lines_are_nearer).run(context);
}

}  // namespace warpfold::detail
