// Plans and launches a reduce by key.
#pragma once

#include <warpfold/gpu/keys/arguments.hpp>
#include <warpfold/gpu/segments/plan.hpp>

namespace warpfold::detail {

template <class Job>
key_shares plan_shares(const Job& job, int64_t count) {
  // Fewer keys for each warp where each has many values.
  const int64_t by_width =
      segment_tuning::batch_tiles_of_table * key_shares::most_share / greater<int64_t>(job.lines.count, 1);
  const int64_t share =
      greater<int64_t>(floor_power_of_two(lesser<int64_t>(by_width, key_shares::most_share)), key_shares::least_share);
  return {static_cast<int>(share), greater<int64_t>(divide_up(count, share * key_shares::warps), 1),
          divisor(divide_up(job.lines.column_tiles(), key_shares::team_column_tiles))};
}

template <class Context, class Job, class Keyed, class OutKeys, class OutCount>
void gpu_keys(const Context& context, const Job& job, const Keyed& input, const OutKeys& out_keys,
              const OutCount& out_count) {
  const int64_t count = input.keys.size();
  check_job_size(context.name(), job, 1, count);
  const key_shares shares = plan_shares(job, count);
  piece_queue queue = plan_queue(job, count, count);
  queue.offset = shares.scratch_bytes();
  context.run(
      scratch_through(job, queue),
      [&](const auto& launcher, const workspace& scratch) {
        queue.scratch = scratch;
        launcher.launch(kernels::keys{}, {shares.blocks(), segment_tuning::key_threads}, job, input, out_keys,
                        out_count, shares, queue);
        launch_queue(launcher, job, queue);
      },
      queue.offset);
}

}  // namespace warpfold::detail
