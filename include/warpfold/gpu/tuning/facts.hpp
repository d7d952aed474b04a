// What plans need to know of the tuned shapes.
//
// No result depends on any number in this folder. They are the best measured on an H100 or H200 for the cases in
// bench/, and serve every GPU. Large states are untuned.
#pragma once

#include <warpfold/gpu/tuning/lines.hpp>
#include <warpfold/gpu/tuning/scan.hpp>

namespace warpfold::detail {

/// All that plans need to know of a job's types.
struct job_facts {
  int state_bytes;  // In a slot.
  int lane_group_run, lane_group_rounds, line_tile_items, queue_threads;
  int bundle_lines, is_exact;
  // For lines of one length.
  int tile_run, tile_threads, item_bytes, vector_run, vector_rounds, item_run, item_rounds, vector_threads,
      item_threads, shared_totals, totals_step, short_run, short_rounds;
  int log_scan_column_tile, scan_run, scan_rounds, scan_tile_items, scan_threads, scan_resident_threads, scanned_bytes;
};

template <class Job>
WARPFOLD_HOST_DEVICE constexpr job_facts facts_for() {
  using state = typename Job::state;
  using lines = line_shape<Job, in_items>;
  return {sizeof(slot<state>),
          lane_group_shape_t<Job>::run,
          lane_group_shape_t<Job>::rounds,
          reduce_shape_t<typename Job::view_type, state>::tile_items,
          queue_threads<Job>,
          bundle_lines_for<Job>(),
          sums_floats_exactly<typename Job::fold_type>,
          reads_tiles<Job>
              ? whole_input_shape_t<typename Job::view_type, typename Job::fold_type>::tile_items / warp_lanes
              : 0,
          line_shape<Job, in_tiles>::most_threads,
          packed_bytes<typename Job::view_type>,
          line_shape<Job, in_vectors>::run,
          line_shape<Job, in_vectors>::rounds,
          lines::run,
          lines::rounds,
          line_shape<Job, in_vectors>::most_threads,
          lines::most_threads,
          lines::shared_totals,
          lines::of_totals::run * lines::of_totals::rounds,
          short_line_shape<Job>::run,
          short_line_shape<Job>::rounds,
          log_scan_column_tile<state>,
          step_shape<Job>::run,
          step_shape<Job>::rounds,
          tile_shape<Job>::tile_items,
          tile_shape<Job>::threads,
          tile_shape<Job>::resident_threads,
          scanned_bytes<Job>};
}

/// The facts of a job. The C library's jobs, whose types are known only at run time, have their own overload.
template <class Job>
WARPFOLD_HOST_DEVICE constexpr job_facts facts_of(const Job& /*job*/) {
  constexpr job_facts facts = facts_for<Job>();
  return facts;
}

}  // namespace warpfold::detail
