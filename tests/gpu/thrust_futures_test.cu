// Futures with Thrust's iterators and execution policies.
#include <thrust/device_allocator.h>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/host_vector.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>

#include <warpfold/cccl.hpp>

#include "support/latch.hpp"
#include "support/streams.hpp"

namespace {

template <class... Policy>
void expect_all_six_forms(auto& x, auto& out, const Policy&... policy) {
  EXPECT_EQ(wf::async::reduce(policy..., x.begin(), x.end()).get(), 9);
  EXPECT_EQ(wf::async::reduce(policy..., x.begin(), x.end(), 1).get(), 10);
  EXPECT_EQ(wf::async::reduce(policy..., x.begin(), x.end(), 2, thrust::multiplies<int>{}).get(), 48);
  wf::when_all(wf::async::reduce_into(policy..., x.begin(), x.end(), out.begin()),
               wf::async::reduce_into(policy..., x.begin(), x.end(), out.begin() + 1, 1),
               wf::async::reduce_into(policy..., x.begin(), x.end(), out.data() + 2, 2, thrust::multiplies<int>{}))
      .wait();
  EXPECT_THAT(thrust::host_vector<int>(out), testing::ElementsAre(9, 10, 48));
  out.assign(3, 0);
}

TEST(ThrustFutures, RunTheDocumentedExample) {
  const thrust::device_vector<int> x = {2, 3, 4};
  cudaStream_t stream = nullptr;
#include <migrating_2.inc>
  EXPECT_EQ(total.get(), 9);
}

TEST(ThrustFutures, TakeAllTwelveFormsOnEachSystem) {
  thrust::host_vector<int> x = {2, 3, 4};
  thrust::host_vector<int> out(3);
  thrust::device_vector<int> device_x = x;
  thrust::device_vector<int> device_out(3);
  const stream on;
  expect_all_six_forms(x, out);
  expect_all_six_forms(x, out, thrust::host);
  expect_all_six_forms(x, out, thrust::seq);
  expect_all_six_forms(device_x, device_out);
  expect_all_six_forms(device_x, device_out, thrust::device);
  expect_all_six_forms(device_x, device_out, thrust::cuda::par.on(on.get()));

  EXPECT_EQ(wf::async::reduce(device_x).stream(), cudaStreamLegacy);
  EXPECT_EQ(wf::async::reduce(thrust::cuda::par_nosync.on(on.get()), device_x).stream(), on.get());
  const auto counted = thrust::make_counting_iterator(1);
  EXPECT_EQ(wf::async::reduce(counted, counted + 3).stream(), cudaStreamLegacy);
  wf::async::reduce_into(counted, counted + 3, out.begin()).wait();
  EXPECT_EQ(out[0], 6);
  wf::async::reduce_into(x.begin(), x.end(), thrust::make_discard_iterator()).wait();
}

struct usage {
  int taken = 0, live = 0;
};

/// In the shape of RMM's allocator and policy.
struct ordered_allocator {
  using value_type = char;
  usage* used;
  cudaStream_t on;

  [[nodiscard]] cudaStream_t stream() const { return on; }
  thrust::device_ptr<char> allocate(size_t bytes) const {
    char* memory = nullptr;
    check(cudaMallocAsync(&memory, bytes, on));
    ++used->taken, ++used->live;
    return thrust::device_ptr<char>(memory);
  }
  void deallocate(thrust::device_ptr<char> memory, size_t /*bytes*/) const {
    cudaFreeAsync(memory.get(), on);
    --used->live;
  }
};

using ordered_base = decltype(thrust::cuda::par(ordered_allocator{}).on(nullptr));
struct derived_policy : ordered_base {
  derived_policy(usage* used, cudaStream_t on) : ordered_base(thrust::cuda::par(ordered_allocator{used, on}).on(on)) {}
};

TEST(ThrustFutures, TakeTheStreamAndTheAllocatorOfADerivedPolicy) {
  const thrust::device_vector<int> x(100'000, 1);
  const stream on;
  usage used;
  const auto total = wf::async::reduce(derived_policy(&used, on.get()), x.begin(), x.end());
  EXPECT_EQ(total.stream(), on.get());
  EXPECT_EQ(used.taken, 1);
  EXPECT_EQ(used.live, 0);
  EXPECT_EQ(total.get(), 100'000);
}

/// Hands out one block, which it takes to be free the moment it comes back.
struct caching_allocator {
  using value_type = char;
  std::shared_ptr<void> block = ::allocate(1 << 20);
  cudaStream_t watched = nullptr;
  int live = 0;

  char* allocate(std::ptrdiff_t /*bytes*/) { return ++live, static_cast<char*>(block.get()) + 1; }
  void deallocate(char* /*memory*/, size_t /*bytes*/) {
    EXPECT_EQ(cudaStreamQuery(watched), cudaSuccess);
    --live;
  }
};

TEST(ThrustFutures, KeepAnUnorderedAllocatorsMemoryUntilTheWorkEndsWithoutWaiting) {
  const thrust::device_vector<int> x(100'000, 1);
  const stream on;
  caching_allocator allocator{.watched = on.get()};
  EXPECT_EQ(wf::async::reduce(thrust::cuda::par(allocator).on(on.get()), x).get(), 100'000);
  EXPECT_EQ(allocator.live, 0);
  {
    latch door;
    const auto held = wf::async::run(wf::gpu{on.get()}.after(door.opened()), [](const auto& /*on*/) {});
    const auto total = wf::async::reduce(thrust::cuda::par(allocator).on(on.get()), x);
    EXPECT_EQ(allocator.live, 1);
    door.open();
  }
  EXPECT_EQ(allocator.live, 0);
  EXPECT_EQ(wf::async::reduce(thrust::cuda::par(thrust::device_allocator<double>()), x).get(), 100'000);
}

}  // namespace
