// reduce_by_key on the GPU. Each warp folds, as segments, the runs that end in its share of the keys.
#pragma once

#include <warpfold/gpu/keys/runs.hpp>
#include <warpfold/gpu/segments/kernel.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

template <view Keys, class OutKeys>
WARPFOLD_DEVICE void write_first_keys(const Keys& keys, const share_runs& runs, int count, const OutKeys& out) {
  using held = slot<typename Keys::item>;
  constexpr int rows = floor_power_of_two(32 / sizeof(held));
  for (int first = lane_index(); first < count; first += rows * warp_lanes) {
    held loaded[rows] = {};
    WARPFOLD_UNROLL
    for (int row = 0; row < rows; ++row) {
      if (const int run = first + (row * warp_lanes); run < count) loaded[row] = held::of(keys[runs.at(run, 0).begin]);
    }
    WARPFOLD_UNROLL
    for (int row = 0; row < rows; ++row) {
      using key = maybe<present_t<typename Keys::item>>;
      if (const int run = first + (row * warp_lanes); run < count)
        detail::store(out + runs.output(run), key(loaded[row].get()));
    }
  }
}

template <class Job, class Keyed, class OutKeys, class OutCount>
WARPFOLD_KERNEL(segment_tuning::key_threads, lane_group_shape_t<Job>::key_resident_threads)
keys_kernel(Job job, Keyed input, OutKeys out_keys, OutCount out_count, key_shares shares, piece_queue queue) {
  require_device_code(job.line(0), job.fold, job.out + 0);
  if (never()) {
    name_key_code(input);
    name_output_code(out_keys + 0, detail::value_of(input.keys[0]));
    name_output_code(out_count, int64_t{0});
  }
  simt::await_previous_kernel();

  const auto report = [&](int64_t runs) { detail::store(out_count, maybe<int64_t>(runs)); };
  find_share_runs(job, input, shares, queue.scratch, report,
                  [&](const share_runs& runs, int count, column_tile_range column_tiles) {
                    batch_storage& storage = simt::shared<block_batches<key_shares::warps>>().of_warp[warp_index()];
                    if (column_tiles.first == 0) write_first_keys(input.keys, runs, count, out_keys);
                    for (int run = 0; run < count; run += largest_batch(job)) {
                      for (int64_t column_tile = column_tiles.first; column_tile < column_tiles.end; ++column_tile)
                        batch_folder<Job, share_runs>(job, runs, queue, storage, run, column_tile)
                            .fold(lesser(count - run, largest_batch(job)));
                    }
                  });
}

template <class Job, class Keyed, class OutKeys, class OutCount, class... Rest>
struct entry_point<kernels::keys, Job, Keyed, OutKeys, OutCount, Rest...> {
  using type = compiled<keys_kernel<Job, Keyed, OutKeys, OutCount>>;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
