// What warpfold::thrust takes only under nvcc: device vectors, CUDA's policies, and lambdas.
#include <thrust/device_allocator.h>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/iterator/zip_iterator.h>

#include <warpfold/compat/thrust.hpp>

#include "support/streams.hpp"

namespace {

namespace algo = wf::thrust;

// nvcc allows no extended lambda in a test's body, which is private.
void take_lambdas() {
  thrust::device_vector<int> x = {3, -7, 5};
  const auto add = [] __device__(int a, int b) { return a + b; };
  const auto square = [] __device__(int a) { return a * a; };
  EXPECT_EQ(algo::transform_reduce(x.begin(), x.end(), square, 0, add), 83);
  EXPECT_EQ(algo::count_if(x.begin(), x.end(), [] __device__(int a) { return a > 0; }), 2);
  EXPECT_EQ(*algo::max_element(x.begin(), x.end(), [] __device__(int a, int b) { return a * a < b * b; }), -7);
  const auto pairs = thrust::make_zip_iterator(x.begin(), x.rbegin());
  const auto product = []
      __device__(thrust::tuple<int, int> pair) { return thrust::get<0>(pair) * thrust::get<1>(pair); };
  EXPECT_EQ(algo::transform_reduce(pairs, pairs + 3, product, 0, add), 79);
  algo::inclusive_scan(x.begin(), x.end(), x.begin(), add);
  EXPECT_EQ(x.back(), 1);
}

TEST(Thrust, TakesDeviceLambdasWithNoReturnType) { take_lambdas(); }

TEST(Thrust, WaitsUnlessThePolicySaysNot) {
  thrust::device_vector<int> x(1 << 20, 1);
  thrust::device_allocator<char> allocator;
  const stream on;
  algo::exclusive_scan(thrust::cuda::par(allocator).on(on.get()), x.begin(), x.end(), x.begin());
  EXPECT_EQ(cudaStreamQuery(on.get()), cudaSuccess);
  EXPECT_EQ(x.back(), (1 << 20) - 1);

  cudaGraph_t graph = nullptr;  // A capture refuses any wait.
  check(cudaStreamBeginCapture(on.get(), cudaStreamCaptureModeGlobal));
  EXPECT_NO_THROW(algo::reduce_into(thrust::cuda::par_nosync.on(on.get()), x.begin(), x.begin() + 4, x.begin()));
  check(cudaStreamEndCapture(on.get(), &graph));
  check(cudaGraphDestroy(graph));
}

}  // namespace
