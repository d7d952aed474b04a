// reduce_by_key on the GPU: the host's side.
#pragma once

#include <warpfold/gpu/keys_kernel.hpp>
#include <warpfold/gpu/segments.hpp>

namespace warpfold::detail {

template <class Job>
keys_plan plan_keys(const Job& job, int64_t count) {
  // Fewer keys for each warp where each has many values.
  const int64_t by_width =
      segment_tuning::batch_tiles_of_table * keys_plan::most_share / greater<int64_t>(job.lines.count, 1);
  const int64_t share =
      greater<int64_t>(floor_power_of_two(lesser<int64_t>(by_width, keys_plan::most_share)), keys_plan::least_share);
  keys_plan plan{static_cast<int>(share), greater<int64_t>(divide_up(count, share * keys_plan::warps), 1),
                 divisor(divide_up(job.lines.bands(), keys_plan::team_bands)), plan_queue(job, count, count, count)};
  plan.queue.offset = (1 + plan.tiles) * sizeof(tile_status);
  return plan;
}

template <class Site, class Job, class Keyed, class OutKeys, class OutCount>
void gpu_keys(const Site& site, const Job& job, const Keyed& input, const OutKeys& out_keys,
              const OutCount& out_count) {
  const int64_t count = input.keys.size();
  check_job_size(site.name(), job, 1, count);
  keys_plan plan = plan_keys(job, count);
  site.run(
      scratch_through(job, plan.queue),
      [&](const auto& call, const workspace& scratch) {
        plan.queue.scratch = scratch;
        call.template launch<keys_kernel<Job, Keyed, OutKeys, OutCount>>(
            plan.tiles * plan.teams.value(), segment_tuning::key_threads, job, input, out_keys, out_count, plan);
        launch_queue(call, job, plan.queue);
      },
      plan.queue.offset);
}

}  // namespace warpfold::detail
