// What needs nvcc: device lambdas, CUDA's number types, Thrust and CCCL.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <thrust/complex.h>
#include <thrust/device_vector.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <array>
#include <cuda/std/complex>
#include <cuda/std/span>
#include <warpfold/cccl.hpp>

#include "support/backend.hpp"
#include "support/items.hpp"
#include "support/oracle.hpp"

namespace {

// nvcc allows extended lambdas only in functions that it can name, which a test's body is not.
void expect_lambdas_work() {
  const auto items = noisy<float>(20'001);
  const auto input = copy_of(items);
  const float expected = serial_fold<float>(items.data(), 20'001, std::plus<>{});
  const auto on_both = [] __host__ __device__(float a, float b) { return a + b; };
  EXPECT_EQ(wf::reduce(where(), input, on_both), expected);
  EXPECT_EQ(wf::reduce(wf::cpu{}, items, on_both), expected);
  EXPECT_EQ(wf::reduce(where(), input, [] __device__(float a, float b) -> float { return a + b; }), expected);
  EXPECT_EQ(wf::reduce(where(), input, wf::accumulate_as<float>([] __device__(auto a, auto b) { return a + b; })),
            expected);
  const float scale = 4;
  const auto scaled = wf::transform(input, [scale] __device__(float x) -> float { return scale * x; });
  EXPECT_EQ(wf::reduce(where(), scaled, wf::sum{}), scale * expected);
  wf::inclusive_scan(where(), scaled, input, [] __device__(float a, float b) -> float { return a + b; });
  EXPECT_EQ(input.read(20'000), scale * expected);
}

TEST(Lambdas, WorkAsOperatorsAndTransforms) { expect_lambdas_work(); }

TEST(CudaTypes, FoldLikeOurs) {
  const auto values = noisy<float>(20'001);
  const auto as = [&]<class T>(T /*type*/) { return generated(20'001, [&](int64_t i) { return T(values[i]); }); };
  EXPECT_EQ(reduced(as(__half()), wf::sum{}), wf::reduce(wf::cpu{}, as(wf::float16()), wf::sum{}));
  EXPECT_EQ(reduced(as(__nv_bfloat16()), wf::max{}), wf::reduce(wf::cpu{}, as(wf::bfloat16()), wf::max{}));
  EXPECT_EQ(reduced<cuda::std::complex<double>>({{1, 2}, {3, 4}}, wf::prod{}), cuda::std::complex<double>(-5, 10));
  EXPECT_EQ(reduced<thrust::complex<float>>({{1, 2}, {3, 4}}, wf::sum{}), thrust::complex<float>(4, 6));
}

struct halve {
  __host__ __device__ float operator()(int x) const { return static_cast<float>(x) / 2; }
};

TEST(Thrust, VectorsAreArrays) {
  thrust::device_vector<int> items(20'001, 2);
  thrust::device_vector<double> out(1);
  wf::reduce_into(where(), items, out, thrust::plus<int>{});
  EXPECT_EQ(out[0], 40'002);
  wf::reduce_into(where(), wf::range(items.data() + 1, 10), out.begin(), thrust::plus<int>{});
  EXPECT_EQ(out[0], 20);
  // Only an array's memory can be checked, so this also shows that it gets wide loads.
  expect_refusal([&] { return wf::reduce(wf::cpu{}, items, wf::sum{}); }, "device memory");
}

TEST(Thrust, VectorsServeSegmentsAndKeys) {
  const thrust::device_vector<int> keys = std::vector{4, 4, 9, 9, 9};
  const thrust::device_vector<size_t> offsets = std::vector<size_t>{0, 2, 5};
  thrust::device_vector<int> firsts(5);
  thrust::device_vector<int> out(5);
  thrust::device_vector<int> runs(1);
  wf::segmented_reduce(where(), keys, offsets, out.rbegin(), thrust::plus<int>{});
  wf::reduce_by_key(where(), keys, wf::range(thrust::make_counting_iterator(0), 5), firsts, out, runs,
                    thrust::plus<int>{});
  EXPECT_THAT(std::vector<int>(out.begin(), out.end()), testing::ElementsAre(1, 9, 0, 27, 8));
  EXPECT_EQ(runs[0], 2);
}

TEST(Thrust, VectorsAreScanned) {
  thrust::device_vector<int> items(20'001, 2);
  thrust::device_vector<double> out(20'001);
  wf::exclusive_scan(where(), items, items, thrust::plus<int>{});
  wf::inclusive_scan(where(), items, out.rbegin(), cuda::maximum<>{});
  EXPECT_THAT(std::vector<double>(out.begin(), out.end()),
              testing::ContainerEq(generated(20'001, [](int64_t i) { return 40'000 - (2.0 * i); })));
}

TEST(Thrust, IteratorsWork) {
  const auto halves = thrust::make_transform_iterator(thrust::make_counting_iterator(0), halve{});
  EXPECT_EQ(wf::reduce(where(), wf::range(halves, halves + 2000), cuda::std::plus<>{}), 999'500);
  EXPECT_EQ(wf::reduce(wf::cpu{}, wf::range(halves, 2000), cuda::std::plus<>{}), 999'500);
  thrust::device_vector<int> items(3, 2);
  items[0] = 9;
  EXPECT_EQ(wf::reduce(where(), wf::range(items.rbegin(), items.rend()), wf::argmax{}).index, 2);
}

TEST(Twins, KeepTheirOwnMeaning) {
  EXPECT_EQ(reduced<int>({}, cuda::minimum<>{}), INT32_MAX);
  EXPECT_EQ(reduced<int>({4, -2, 9}, cuda::minimum<>{}), -2);
  EXPECT_EQ(reduced<float>({1, not_a_number}, thrust::maximum<float>{}), thrust::maximum<float>{}(1, not_a_number));
}

TEST(ManagedMemory, ServesBothBackEnds) {
  float* items = nullptr;
  check(cudaMallocManaged(&items, 3 * sizeof(float)));
  const std::shared_ptr<void> owner(items, cudaFree);
  std::fill_n(items, 3, 2.0F);
  EXPECT_EQ(wf::reduce(wf::gpu{}, wf::range(items, 3), wf::sum{}), 6);
  EXPECT_EQ(wf::reduce(wf::cpu{}, wf::range(items, 3), wf::sum{}), 6);
}

__global__ void over_fixed_lengths(float* items) {
  const std::array<float, 2> pair = {items[0], items[1]};
  items[0] = wf::thread_reduce(cuda::std::span<float, 4>(items, 4), wf::sum{});
  items[1] = wf::thread_reduce(pair, wf::max{});
}

TEST(ThreadReduce, TakesArraysAndSpans) {
  const buffer<float> items = {1, 2, 3, 4};
  over_fixed_lengths<<<1, 1>>>(items.data());
  EXPECT_THAT(items.read(), testing::ElementsAre(10, 2, 3, 4));
}

__global__ void in_three_dimensions(uint32_t* out) {
  __shared__ wf::block_storage<105, uint32_t> storage;
  const uint32_t number = threadIdx.x + (3 * (threadIdx.y + (5 * threadIdx.z)));
  out[number] = wf::block_reduce<105>(storage, number, mix{});
}

TEST(BlockReduce, NumbersThreadsLinearly) {
  const auto out = copy_of(std::vector<uint32_t>(105));
  in_three_dimensions<<<1, dim3(3, 5, 7)>>>(out.data());
  EXPECT_THAT(out.read(),
              testing::Each(serial_fold(0, 105, [](int64_t i) { return static_cast<uint32_t>(i); }, mix{})));
}

}  // namespace
