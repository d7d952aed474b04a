// Plans and launches rolling windows.
#pragma once

#include <warpfold/gpu/platform/limits.hpp>
#include <warpfold/gpu/rolling/arguments.hpp>

namespace warpfold::detail {

// The C library's jobs have their own forms of these two.
template <class Job>
inline constexpr bool may_roll_in_registers = rolls_in_registers<Job>;

template <class Job>
rolling_facts rolling_facts_of(const Job& /*job*/) {
  return rolling_facts_for<Job>();
}

template <class Job>
class rolling_plan {
 public:
  rolling_plan(const Job& job, int64_t segments, const line_windows& windows)
      : job_(job),
        facts_(rolling_facts_of(job)),
        segments_(segments),
        windows_(windows),
        // A first pass that is not the last leaves a quarter of each tile to the overlap.
        log_subtree_(bits_below(tile_rows(first_log_width())) - 2) {}

  [[nodiscard]] size_t scratch_bytes() const {
    if (fits_one_pass()) return 0;
    const window_pass pass = common();
    const int64_t states = pass.subtrees_offset + (segments_ * pass.subtrees_each() * job_.lines.count);
    return workspace::header_bytes + (states * facts_.stored_bytes);
  }

  template <class Launcher>
  void launch(const Launcher& launcher, const workspace& scratch) const {
    if (!fits_one_pass()) return launch_passes(launcher, scratch);
    if constexpr (may_roll_in_registers<Job>) {
      if (streams()) {
        launch_stream(launcher);
        // The stream itself fills the leading windows, if all are too short.
        if (windows_.behind > 0 && windows_.min_count < windows_.span())
          launch_tiles(launcher, from_line_start(static_cast<int>(windows_.span()), windows_.behind));
        return;
      }
    }
    launch_tiles(launcher, from_line_start(static_cast<int>(windows_.span()), windows_.length));
  }

 private:
  [[nodiscard]] int tile_rows(int log_width) const { return facts_.tile_items >> log_width; }
  [[nodiscard]] bool fits_one_pass() const { return windows_.span() <= tile_rows(first_log_width()) / 2; }
  [[nodiscard]] int first_log_width() const { return log_width_for(0, windows_.span()); }

  /// The widest tile that is four windows long. It is no narrower than a sector of memory, and no wider than a warp
  /// unless the columns are short.
  [[nodiscard]] int log_width_for(int log_stride, int64_t span) const {
    const int log_items = bits_below(facts_.tile_items);
    const int64_t rows = segments_ * divide_up(windows_.length, int64_t{1} << log_stride);
    const int useful = lesser(bits_below(job_.lines.count << log_stride), greater(log_items - bits_below(rows), 5));
    const int most = lesser(useful, lesser(log_items - 3, bits_below(facts_.tile_threads)));
    return lesser(greater(log_items - 2 - bits_below(span), bits_below(divide_up(32, facts_.stored_bytes))), most);
  }

  [[nodiscard]] window_pass common() const {
    window_pass pass{};
    pass.windows = windows_;
    pass.lines = divisor(job_.lines.count);
    pass.rests_offset = segments_ * windows_.length * job_.lines.count;
    pass.subtrees_offset = pass.rests_offset + (segments_ * (windows_.length - windows_.behind) * job_.lines.count);
    pass.log_subtree = log_subtree_;
    return pass;
  }

  /// A last pass that reads the input, and gives the first `results` of each line, the leading ones included.
  [[nodiscard]] window_pass from_line_start(int span, int64_t results) const {
    window_pass pass = common();
    pass.span = span;
    pass.levels = bits_below(span + 1) - 1;
    pass.is_last = true;
    pass.shift = span - 1 - windows_.ahead;
    pass.results = results;
    pass.first_row = -pass.shift;
    pass.pitch = divisor(greater(lesser(results + windows_.ahead, windows_.length) - pass.first_row, results));
    pass.log_width = first_log_width();
    return pass;
  }

  template <class Launcher>
  void launch_passes(const Launcher& launcher, const workspace& scratch) const {
    window_pass pass = common();
    pass.scratch = scratch;
    pass.results = windows_.length - windows_.behind;
    for (; !pass.is_last; pass.log_stride += pass.levels) {
      const int64_t span = windows_.span() >> pass.log_stride;
      pass.log_width = log_width_for(pass.log_stride, span);
      pass.is_last = span <= tile_rows(pass.log_width) / 2;
      pass.levels = pass.is_last ? bits_below(span + 1) - 1 : bits_below(tile_rows(pass.log_width)) - 2;
      pass.span = static_cast<int>(pass.is_last ? span : span % (1 << pass.levels));
      pass.shift = pass.is_last ? windows_.behind : -((span - pass.span) << pass.log_stride);
      if (pass.is_last) pass.results = windows_.length;
      pass.pitch = divisor(divide_up(windows_.length, int64_t{1} << pass.log_stride));
      launch_tiles(launcher, pass);
    }
    pass = from_line_start(1 << log_subtree_, windows_.behind);
    pass.scratch = scratch;
    pass.ends_leading = true;
    launch_tiles(launcher, pass);
  }

  template <class Launcher>
  void launch_tiles(const Launcher& launcher, window_pass pass) const {
    pass.rows = segments_ * pass.pitch.value();
    pass.step = tile_rows(pass.log_width) + 1 - (pass.is_last ? pass.span : 1 << pass.levels);
    pass.short_pitch = static_cast<int>(lesser<int64_t>(pass.pitch.value(), tile_rows(pass.log_width)));
    pass.pitch_reciprocal = static_cast<uint32_t>(divide_up(int64_t{1} << 31, pass.short_pitch));
    pass.column_tiles = divisor(divide_up(job_.lines.count << pass.log_stride, int64_t{1} << pass.log_width));
    pass.tiles = divide_up(pass.rows, pass.step);
    // A middle pass overwrites the totals that it reads, so one block must take a column's tiles in order.
    pass.tiles_each = pass.log_stride > 0 && !pass.is_last ? pass.tiles : 1;
    launcher.launch(kernels::roll_tiles{},
                    {pass.tiles / pass.tiles_each * pass.column_tiles.value(), facts_.tile_threads}, job_, pass);
  }

  [[nodiscard]] bool streams() const {
    using tuning = window_stream_tuning;
    return facts_.stream_items > 0 && windows_.span() < 1 << tuning::levels && windows_.min_count <= windows_.span() &&
           windows_.length >= tuning::least_length && segments_ * windows_.length >= tuning::least_items;
  }

  /// Each warp reads a window more than its share. So shares are long, but come in whole waves of resident warps.
  template <class Launcher>
  void launch_stream(const Launcher& launcher) const {
    using tuning = window_stream_tuning;
    const int64_t items = segments_ * windows_.length;
    const int64_t resident = int64_t{launcher.multiprocessors()} * facts_.stream_resident_threads / warp_lanes;
    const int64_t waves = greater<int64_t>(items / resident / greater<int64_t>(32 * windows_.span(), 4096), 1);
    const int64_t wanted = greater<int64_t>(resident * waves / segments_, 1);
    const int64_t share = divide_up(windows_.length, wanted * facts_.stream_items) * facts_.stream_items;
    const int64_t shares = divide_up(windows_.length, share);
    launcher.launch(kernels::roll_stream{},
                    {divide_up(segments_ * shares, tuning::threads / warp_lanes), tuning::threads}, job_,
                    window_stream_plan{windows_, share, divisor(shares), segments_ * shares});
  }

  const Job& job_;
  rolling_facts facts_;
  int64_t segments_;
  line_windows windows_;
  int log_subtree_;
};

/// Rolls down `segments` of one length, which lie back to back. Requires that there are items.
template <class Context, class Job>
void gpu_rolling(const Context& context, const Job& job, int64_t segments, const line_windows& windows) {
  check_device_items(context.name(), segments * windows.length, job.lines.count);
  if (windows.span() > highest<int>()) {
    throw invalid_argument(context.name(),
                           formatted("the window holds %ld items; the GPU takes fewer than 2^31", windows.span()));
  }
  const rolling_plan plan(job, segments, windows);
  context.run(plan.scratch_bytes(),
              [&](const auto& launcher, const workspace& scratch) { plan.launch(launcher, scratch); });
}

}  // namespace warpfold::detail
