// Compiled by NVRTC, with no header but the library's own.
#include <warpfold/collectives.hpp>
#include <warpfold/gpu/axes/kernel.hpp>
#include <warpfold/gpu/axes/transposed_kernel.hpp>
#include <warpfold/gpu/keys/kernel.hpp>
#include <warpfold/gpu/reduce/kernel.hpp>
#include <warpfold/gpu/scan/columns_kernel.hpp>
#include <warpfold/gpu/scan/segments_kernel.hpp>
#include <warpfold/gpu/scan/tiles_kernel.hpp>
#include <warpfold/gpu/segments/queue_kernel.hpp>

namespace warpfold::detail {

template <class View, class Op, class Fold = fold_t<typename View::item, none, Op>>
constexpr auto kernel_for = reduce_kernel<View, typename Fold::result*, Fold>;

__device__ auto half_sum = kernel_for<span_view<const float16>, sum>;
__device__ auto byte_argmax = kernel_for<span_view<const signed char>, argmax>;
__device__ auto statistics = kernel_for<span_view<const float>, decltype(skip_nan(fuse(var{}, norm{}, logsumexp{})))>;
__device__ auto gathered_min = kernel_for<gather_view<span_view<const double>, span_view<const int>>, min>;

using float_sum = fold_t<float, none, sum>;
using flat_job = segment_job<span_view<const float>, one_line, float*, float_sum>;
using table_job = segment_job<table_view<span_view<const float>, index_map>, many_lines, float*, float_sum>;
using offsets = listed_segments<zip_view<span_view<const int>, span_view<const int>>>;

__device__ auto segment_sums = segments_kernel<flat_job, offsets>;
__device__ auto row_sums = axes_kernel<flat_job, even_segments, in_vectors>;
__device__ auto queued_sums = queue_kernel<flat_job>;
__device__ auto key_sums = keys_kernel<flat_job, keyed<span_view<const int>, none>, int*, int*>;
__device__ auto transposed_sums = transposed_kernel<table_job>;

__device__ auto running_sums = scan_tiles_kernel<scan_job<flat_job, false>>;
__device__ auto running_column_sums = scan_columns_kernel<scan_job<table_job, false>>;
__device__ auto running_row_sums = scan_segments_kernel<scan_job<table_job, true>, offsets>;
__device__ auto running_key_sums = scan_keys_kernel<scan_job<flat_job, false>, keyed<span_view<const int>, none>>;

}  // namespace warpfold::detail

__global__ void block_sum(int* items) {
  __shared__ warpfold::block_storage<64, int> storage;
  items[threadIdx.x] = warpfold::block_reduce<64>(storage, items[threadIdx.x], warpfold::plus{});
  items[threadIdx.x] = warpfold::block_exclusive_scan<64>(storage, items[threadIdx.x], warpfold::plus{});
}
