// Plans and launches a reduce over some axes.
#pragma once

#include <warpfold/gpu/axes/sharing.hpp>
#include <warpfold/gpu/segments/plan.hpp>

namespace warpfold::detail {

// The C library's jobs have their own form of this.
template <class Job>
inline constexpr bool may_read_tiles = reads_tiles<Job>;

/// Folds each line of a table, or each of the `segments` of any other job.
template <class Job>
class line_folding {
 public:
  line_folding(const char* call, const Job& job, const even_segments& segments, line_layout given)
      : facts_(facts_of(job)), segments_(segments) {
    check_device_items(call, segments.length, segments.size());
    check_job_size(call, job, segments.size(), segments.length);
    plan_.lines = given.lines = segments.size() * job.lines.count;
    if (given.length <= (facts_.is_exact != 0 || is_bundled ? 0 : facts_.short_run)) return;

    const int64_t tile = int64_t{facts_.tile_run} * warp_lanes;
    const int vector_items = ((vector_bytes - 1) / facts_.item_bytes) + 1;
    lane_limits limits{facts_.item_run, facts_.item_rounds, facts_.item_run, facts_.item_threads};
    reading_ = reading::items;
    if (tile > 0 && given.length >= tile && given.lines * given.length >= tile * axes_tuning::least_tiles) {
      reading_ = reading::tiles;
      limits = {facts_.tile_run, 1, facts_.tile_run, facts_.tile_threads};
    } else if (!is_bundled && given.packed_run >= vector_items) {
      reading_ = reading::vectors;
      const auto run = static_cast<int>(lesser<int64_t>(facts_.vector_run, given.packed_run));
      limits = {run, facts_.vector_rounds, lesser(run, axes_tuning::least_vectors * vector_items),
                facts_.vector_threads};
    }
    plan_ = line_sharer(facts_, given, limits).plan();
  }

  /// In the scratch, after its header.
  [[nodiscard]] size_t totals_bytes() const {
    if (plan_.pieces == 1) return 0;
    return (plan_.pieces * plan_.teams.value() << (5 - plan_.log_lanes)) * facts_.state_bytes;
  }

  template <class Launcher>
  void launch(const Launcher& launcher, const Job& job, const workspace& scratch) const {
    axes_plan plan = plan_;
    plan.scratch = scratch;
    const auto read = [&](auto how) {
      launcher.launch(kernels::axes{}, {plan.pieces * plan.teams.value(), plan.along * plan.across * warp_lanes}, plan,
                      job, segments_, how);
    };
    // Only the kernels that a job can reach are compiled.
    if constexpr (may_read_tiles<Job>) {
      if (reading_ == reading::tiles) return read(in_tiles{});
    }
    if constexpr (!is_bundled) {
      if (reading_ == reading::vectors) return read(in_vectors{});
    }
    if constexpr (Job::is_table) {
      if (reading_ == reading::items) return read(in_items{});
    }
    const auto rounds =
        static_cast<int>(lesser<int64_t>(divide_up(plan.lines, 2 * axes_tuning::ample_lanes), facts_.short_rounds));
    launcher.launch(kernels::short_lines{},
                    {divide_up(plan.lines, int64_t{rounds} * axes_tuning::short_threads), axes_tuning::short_threads},
                    plan.lines, rounds, job, segments_);
  }

 private:
  enum class reading : uint8_t { whole_lines, tiles, vectors, items };
  static constexpr bool is_bundled = requires { Job::bundle_lines; };

  job_facts facts_;
  const even_segments& segments_;
  axes_plan plan_;
  reading reading_ = reading::whole_lines;
};

template <class Context, class Job>
void gpu_lines(const Context& context, const Job& job, const even_segments& segments, const line_layout& given) {
  with_bundles(context, job, [&](const auto& chosen) {
    const line_folding work(context.name(), chosen, segments, given);
    context.run(work.totals_bytes() == 0 ? 0 : workspace::header_bytes + work.totals_bytes(),
                [&](const auto& launcher, const workspace& scratch) { work.launch(launcher, chosen, scratch); });
  });
}

inline transposed_plan plan_transposed(int64_t lines, int64_t length, int64_t columns) {
  // Lanes read up to a chunk past their window, so the window is as long as it can be while leaving enough lanes to
  // fill the GPU.
  const int64_t for_each_lane =
      floor_power_of_two(lines * length / (int64_t{segment_tuning::ample_warps} * warp_lanes));
  const int64_t window =
      greater<int64_t>(lesser<int64_t>(for_each_lane, segment_tuning::transposed_window), transposed_plan::chunk);
  const int64_t rows = length / columns;
  const int64_t windows = divide_up(columns, window);
  return {columns,
          window,
          divisor(rows),
          divisor(windows),
          lines * rows * windows,
          divide_up(length, transposed_plan::chunk)};
}

/// With few columns, the runs of a warp's lanes already lie close together without transposing. With short lines, the
/// lines' last chunks would need much scratch.
inline bool is_worth_transposing(const axis_split& split) {
  return split.neighbour_distance() >= 32 && split.line_length() >= 1024;
}

/// The job that folds `count` of `job`'s states.
template <class Job>
auto job_over_totals(const Job& job, int64_t count, const slot<typename Job::state>* totals) {
  return segment_job{span_view<const slot<typename Job::state>>{{count}, totals}, one_line{}, job.out,
                     over_states<typename Job::fold_type>{job.fold}};
}

/// Folds chunks of each line into scratch, and then each line's totals as a segment.
template <class Context, class Job>
void gpu_transposed(const Context& context, const Job& job, const axis_split& split) {
  using held = slot<typename Job::state>;
  check_job_size(context.name(), job, 1, split.line_length());
  const transposed_plan chunking = plan_transposed(split.line_count(), split.line_length(), split.neighbour_distance());
  const int64_t total_count = split.line_count() * chunking.chunks;
  const even_segments lines{
      split.line_count(), chunking.chunks, 0, {.outer_stride = chunking.chunks, .inner = {}}, split.outputs()};
  const auto over_totals = job_over_totals(job, total_count, nullptr);
  const line_folding second(context.name(), over_totals, lines, {split.line_count(), chunking.chunks});
  const size_t offset = divide_up(second.totals_bytes(), 16) * 16;

  context.run(workspace::header_bytes + offset + (total_count * facts_of(job).state_bytes),
              [&](const auto& launcher, const workspace& scratch) {
                held* const totals = scratch.array<held>(offset);
                const int64_t blocks = divide_up(chunking.lanes, segment_tuning::transposed_threads);
                launcher.launch(kernels::transposed{}, {blocks, segment_tuning::transposed_threads}, job, chunking,
                                totals);
                second.launch(launcher, job_over_totals(job, total_count, totals), scratch);
              });
}

/// Requires `split.line_count() > 0`; the caller skips empty outputs.
template <class Context, view View, class Out, class Fold>
void gpu_axes(const Context& context, const View& input, const axis_split& split, const Out& out, const Fold& fold) {
  if (split.has_plain_lines(input))
    return gpu_lines(context, split.plain_job(input, out, fold), split.plain_segments(), line_layout::of(split));
  const auto job = split.table_job(input, out, fold, log_gpu_column_tile);
  if constexpr (can_transpose<decltype(job)>) {
    if (is_worth_transposing(split)) return gpu_transposed(context, job, split);
  }
  gpu_lines(context, job, split.table_segments(), line_layout::of(split));
}

}  // namespace warpfold::detail
