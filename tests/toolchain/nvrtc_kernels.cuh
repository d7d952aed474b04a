// Compiled by NVRTC, with no header but the library's own.
#include <warpfold/collectives.hpp>
#include <warpfold/gpu/reduce_kernel.hpp>

namespace warpfold::detail {

template <class View, class Op, class Fold = fold_t<typename View::item, none, Op>>
constexpr auto kernel_for =
    reduce_kernel<reduce_shape_t<View, typename Fold::state>, View, typename Fold::result*, Fold>;

__device__ auto half_sum = kernel_for<span_view<const float16>, sum>;
__device__ auto byte_argmax = kernel_for<span_view<const signed char>, argmax>;
__device__ auto gathered_min = kernel_for<gather_view<span_view<const double>, span_view<const int>>, min>;

}  // namespace warpfold::detail

__global__ void block_sum(int* items) {
  __shared__ warpfold::block_storage<64, int> storage;
  items[threadIdx.x] = warpfold::block_reduce<64>(storage, items[threadIdx.x], warpfold::plus{});
}
