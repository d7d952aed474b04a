// reduce_by_key on the GPU: the host's side.
#pragma once

#include <warpfold/gpu/keys/kernel.hpp>
#include <warpfold/gpu/segments/plan.hpp>

namespace warpfold::detail {

template <class Context, class Job, class Keyed, class OutKeys, class OutCount>
void gpu_keys(const Context& context, const Job& job, const Keyed& input, const OutKeys& out_keys,
              const OutCount& out_count) {
  const int64_t count = input.keys.size();
  check_job_size(context.name(), job, 1, count);
  const key_shares shares = plan_shares(job, count);
  piece_queue queue = plan_queue(job, count, count, count);
  queue.offset = shares.scratch_bytes();
  context.run(
      scratch_through(job, queue),
      [&](const auto& call, const workspace& scratch) {
        queue.scratch = scratch;
        call.template launch<keys_kernel<Job, Keyed, OutKeys, OutCount>>(
            shares.blocks(), segment_tuning::key_threads, job, input, out_keys, out_count, shares, queue);
        launch_queue(call, job, queue);
      },
      queue.offset);
}

}  // namespace warpfold::detail
