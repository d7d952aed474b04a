// Plans and launches scans: flat, along an axis, in segments and by key.
#pragma once

#include <warpfold/gpu/keys/plan.hpp>
#include <warpfold/gpu/platform/limits.hpp>
#include <warpfold/gpu/rows/plan.hpp>
#include <warpfold/gpu/scan/arguments.hpp>

namespace warpfold::detail {

/// Refuses a job whose counts the kernels could not hold: steps of a segment, and column tiles, are counted in 31 bits.
template <class Job>
void check_scan_size(const char* call, const Job& job, int64_t segments) {
  check_device_items(call, segments, job.lines.count);
  check_device_items(call, job.input.size(), job.lines.count);
  check_device_extent(call, job.input.size(), int64_t{step_rows_of(job)} << 30, "rows");
  check_device_extent(call, job.lines.count, int64_t{1} << (30 + job.lines.log_width), "items in a row");
}

/// Lays out the scratch of `queue`, and calls `launch(launcher, queue)`. The first `before` bytes are the caller's, and
/// are zeroed too.
template <class Context, class Job, class Launch>
void run_with_queue(const Context& context, const Job& job, tile_queue queue, size_t before, const Launch& launch) {
  const size_t totals = tile_queue::totals_bytes(job, queue.capacity);
  queue.tile_rows = tile_rows_of(job);
  queue.totals_offset = before;
  queue.list_offset = before + (totals <= workspace::blank_bytes ? 0 : divide_up(totals, 16) * 16);
  const size_t list = queue.is_listed() ? queue.capacity * sizeof(scan_tile) : 0;
  const bool tiles_meet = queue.is_listed() ? queue.capacity > 0 : queue.even_tiles.value() > 1;
  context.run(
      tiles_meet || before > 0 ? workspace::header_bytes + queue.list_offset + list : 0,
      [&](const auto& launcher, const workspace& scratch) {
        queue.scratch = scratch;
        launch(launcher, queue);
      },
      queue.list_offset);
}

template <class Launcher, class Job>
void launch_tiles(const Launcher& launcher, const Job& job, const tile_queue& queue) {
  const job_facts facts = facts_of(job);
  const int64_t resident = int64_t{launcher.multiprocessors()} * (facts.scan_resident_threads / facts.scan_threads);
  const int64_t blocks = greater<int64_t>(lesser(queue.capacity * job.lines.column_tiles(), resident), 1);
  launcher.launch(kernels::scan_tiles{}, {blocks, facts.scan_threads}, job, queue);
}

/// Warps scan longer segments alone when there is enough other work to hide the time that this takes.
template <class Job>
queue_rule rule_for(const Job& job, int most_steps) {
  const int64_t step = step_rows_of(job);
  const int64_t steps_each = job.input.size() / step * job.lines.column_tiles() / segment_tuning::ample_warps;
  const int64_t most = step * lesser<int64_t>(floor_power_of_two(steps_each), most_steps);
  // A late warp's limit is lower only for a single, narrow column tile. All column tiles of a segment must decide
  // alike, and wide ones would need too much scratch.
  return {most, job.lines.column_tiles() == 1 && job.lines.log_width <= 2 ? lesser<int64_t>(most, 1024) : most};
}

/// A queue with room for all the tiles of up to `segments` segments that do not overlap.
template <class Job>
tile_queue listed_queue(const Job& job, int64_t segments, const queue_rule& rule) {
  const int64_t rows = job.input.size();
  const int64_t queued = lesser(segments, rows / (rule.most_when_late + 1));
  return {.capacity = queued == 0 ? 0 : queued + (rows / tile_rows_of(job))};
}

/// The segments hold about `rows` in all.
template <class Launcher, class Job, class Segments>
void launch_batches(const Launcher& launcher, const Job& job, const Segments& segments, int64_t rows,
                    const tile_queue& queue, const queue_rule& rule) {
  // A few steps for each warp if lengths are typical, but not so many that part of the GPU would idle.
  const int64_t units = segments.size() * job.lines.column_tiles();
  const int64_t runs_each = (rows / segments.size() / facts_of(job).scan_run) + 1;
  const int64_t by_length = scan_tuning::batch_steps * step_rows_of(job) / facts_of(job).scan_run / runs_each;
  const int64_t batch = greater<int64_t>(lesser(by_length, units / segment_tuning::ample_warps), 1);
  const int64_t blocks = divide_up(units, batch * (scan_tuning::batch_threads / warp_lanes));
  launcher.launch(kernels::scan_segments{}, {blocks, scan_tuning::batch_threads}, job, segments,
                  static_cast<int>(batch), queue, rule);
}

/// Scans `segments` of one `length`, which lie back to back, as tiles. Requires `job.input.size() > 0`.
template <class Context, class Job>
void gpu_scan_tiles(const Context& context, const Job& job, int64_t segments, int64_t length) {
  check_scan_size(context.name(), job, segments);
  const int64_t tiles = divide_up(length, tile_rows_of(job));
  run_with_queue(context, job, {.capacity = segments * tiles, .even_length = length, .even_tiles = divisor(tiles)}, 0,
                 [&](const auto& launcher, const tile_queue& queue) { launch_tiles(launcher, job, queue); });
}

// The C library's jobs have their own forms of these two.
template <class Job>
inline constexpr bool may_walk_forward = walks_forward<Job>;

template <class Job>
inline constexpr bool may_scan_columns = Job::is_table && scanned_bytes<Job> <= most_column_bytes;

/// Scans a table in columns if that suits it, and says whether it did.
template <class Context, class Job>
bool gpu_scan_columns(const Context& context, const Job& job, int64_t segments, int64_t length) {
  using tuning = column_scan_tuning;
  const int64_t columns = segments * job.lines.count;
  const int64_t units = divide_up(columns, warp_lanes);
  const int log_runs = bits_below(divide_up(length, tuning::run));
  const int log_most = lesser(log_runs, bits_below(tuning::most_warps));
  const int log_along = lesser(greater(bits_below(divide_up(tuning::ample_warps, units)), 2), log_most);
  const int log_steps = log_runs - log_along;
  const bool is_small = columns * length <= tuning::most_cached_items;
  const bool is_enough = units >= tuning::least_blocks || int64_t{1} << log_steps <= tuning::short_steps;
  // Warps would write the two parts of a sector of memory at different times, which costs little only in the cache.
  const bool suits_memory = is_small ? job.lines.count >= 4 : job.lines.count % 8 == 0 && length > 8;
  if (facts_of(job).scanned_bytes > most_column_bytes || log_steps > tuning::log_most_steps ||
      job.lines.count > highest<int>() || !suits_memory || !is_enough)
    return false;

  const auto across = static_cast<int>(lesser<int64_t>(greater(4 >> log_along, 1), divide_up(units, 256)));
  const column_plan plan{
      columns, divisor(job.lines.count), static_cast<int>(job.lines.count), static_cast<int>(length), log_along,
      across};
  context.run(0, [&](const auto& launcher, const workspace& /*scratch*/) {
    launcher.launch(kernels::scan_columns{}, {divide_up(units, across), (across * warp_lanes) << log_along}, plan, job);
  });
  return true;
}

/// Requires `job.input.size() > 0`.
template <class Context, class Job, class Segments>
void gpu_scan(const Context& context, const Job& job, const Segments& segments) {
  if (segments.size() == 0) return;
  check_scan_size(context.name(), job, segments.size());
  queue_rule rule = rule_for(job, scan_tuning::unqueued_steps);
  tile_queue wanted;
  if constexpr (same<Segments, even_segments>) {
    if constexpr (may_walk_forward<Job>) {
      if (row_facts_of(job).walked_run > 0) {
        const line_walk walk(job, {job.lines.count, job.input.size(), divisor(job.lines.count)}, segments, false);
        if (!walk.has_pieces()) return walk.run(context);
      }
    }
    if constexpr (may_scan_columns<Job>) {
      if (gpu_scan_columns(context, job, segments.size(), segments.length)) return;
    }
    if (segments.length > rule.most_unqueued * 3 / 4)
      return gpu_scan_tiles(context, job, segments.size(), segments.length);
    rule.most_when_late = rule.most_unqueued;  // All warps have the same amount of work.
  } else {
    wanted = listed_queue(job, segments.size(), rule);
  }
  run_with_queue(context, job, wanted, 0, [&](const auto& launcher, const tile_queue& queue) {
    launch_batches(launcher, job, segments, job.input.size(), queue, rule);
    if (queue.capacity > 0) launch_tiles(launcher, job, queue);
  });
}

/// Scans segments of one line whose length is not known. A segment that does not fit the queue is left to one warp.
template <class Context, class Job, class Segments>
void gpu_scan_of_unknown_length(const Context& context, const Job& job, const Segments& segments) {
  if (segments.size() == 0) return;
  check_device_items(context.name(), segments.size());
  const queue_rule rule = rule_for(job, scan_tuning::unqueued_steps);
  const size_t entry_bytes = tile_queue::totals_bytes(job, 1) + sizeof(scan_tile);
  run_with_queue(context, job, {.capacity = static_cast<int64_t>(scan_tuning::guessed_queue_bytes / entry_bytes)}, 0,
                 [&](const auto& launcher, const tile_queue& queue) {
                   launch_batches(launcher, job, segments, segments.size() * scan_tuning::guessed_length, queue, rule);
                   launch_tiles(launcher, job, queue);
                 });
}

template <class Context, class Job, class Keys, class Equal>
void gpu_scan(const Context& context, const Job& job, const keyed<Keys, Equal>& keys) {
  const int64_t count = keys.keys.size();
  check_scan_size(context.name(), job, count);
  const key_shares shares = plan_shares(job, count);
  const queue_rule rule = rule_for(job, scan_tuning::unqueued_steps_of_keys);
  run_with_queue(context, job, listed_queue(job, count, rule), shares.scratch_bytes(),
                 [&](const auto& launcher, const tile_queue& queue) {
                   launcher.launch(kernels::scan_keys{}, {shares.blocks(), segment_tuning::key_threads}, job, keys,
                                   shares, queue, rule);
                   launch_tiles(launcher, job, queue);
                 });
}

}  // namespace warpfold::detail
