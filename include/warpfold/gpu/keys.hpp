// reduce_by_key on the GPU: the host's side.
#pragma once

#include <warpfold/gpu/keys_kernel.hpp>
#include <warpfold/gpu/segments.hpp>

namespace warpfold::detail {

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
        call.template launch<keys_kernel<Job, Keyed, OutKeys, OutCount>>(plan.tiles, segment_tuning::key_threads, job,
                                                                         input, out_keys, out_count, plan);
        launch_queue(call, job, plan.queue);
      },
      plan.queue.offset);
}

}  // namespace warpfold::detail
