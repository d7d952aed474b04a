// What warpfold::cub has that CUB lacks: one call, resources, functors of two types, and the fixed order.
#define LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE
#include <thrust/iterator/counting_iterator.h>

#include <warpfold/compat/cub.cuh>

#include "support/items.hpp"
#include "support/oracle.hpp"
#include "support/streams.hpp"
#ifdef __CUDACC__
#include <cuda_fp16.h>

#include <cuda/memory_resource>
#else
#include <emulator/control.hpp>
#endif

namespace {

namespace algo = wf::cub;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(SegmentedScanOfCub, RefusesAnOutputOnTheHostButNotANullOneForNoItems) {
  const buffer<int> offsets = {0, 0, 1};
  const auto scan = [&](int* out, int segments) {
    return algo::DeviceSegmentedScan::InclusiveSegmentedSum(offsets.data(), out, offsets.data(), offsets.data() + 1,
                                                            segments);
  };
  std::vector<int> on_host(1);
  int reads_pageable = 0;
  check(cudaDeviceGetAttribute(&reads_pageable, cudaDevAttrPageableMemoryAccess, 0));
  EXPECT_EQ(scan(on_host.data(), 2), reads_pageable != 0 ? cudaSuccess : cudaErrorInvalidValue);
  EXPECT_EQ(scan(nullptr, -1), cudaErrorInvalidValue);
  EXPECT_THAT(algo::last_error_message(), HasSubstr("the number of segments is -1"));
  EXPECT_EQ(scan(nullptr, 1), cudaSuccess);
  check(cudaDeviceSynchronize());
}

TEST(OneCall, HasTheBitsOfTheFixedOrder) {
  const auto items = noisy<float>(70'001);
  const auto x = copy_of(items);
  const auto out = copy_of(items);
  const buffer<int> offsets = {0, 70'001};
  const uint32_t expected = bits(serial_fold<float>(items.data(), 70'001, std::plus<>{}));
  check(algo::DeviceSegmentedScan::InclusiveSegmentedSum(x.data(), out.data(), offsets.data(), offsets.data() + 1, 1));
  EXPECT_EQ(bits(out.read(70'000)), expected);
  out.write(70'000, 0);
  check(algo::DeviceScan::InclusiveSum(x.data(), out.data(), x.size()));
  check(algo::DeviceReduce::Sum(x.data(), out.data(), x.size()));
  check(algo::DeviceSegmentedReduce::Sum(x.data(), out.data() + 1, 1, offsets.data(), offsets.data() + 1));
  for (const int place : {0, 1, 70'000}) EXPECT_EQ(bits(out.read(place)), expected);
}

TEST(OneCall, LetsNoSeedLeakAndHidesNoNan) {
  const buffer<float> x = {inf, inf, 7, not_a_number, -3};
  const buffer<float> out = {0, 0, 0};
  const buffer<int> place = {0};
  check(algo::DeviceReduce::Min(x.data(), out.data(), 2));
  check(algo::DeviceReduce::Min(x.data(), out.data() + 1, 5));
  check(algo::DeviceReduce::ArgMin(x.data(), out.data() + 2, place.data(), 5));
  EXPECT_THAT(out.read(), ElementsAre(inf, testing::IsNan(), testing::IsNan()));
  EXPECT_EQ(place.read(0), 3);
}

// NOLINTBEGIN(modernize-use-nullptr): 0 is how CUB's users write the default stream.
TEST(OneCall, IsNeverMistakenForTwoPhases) {
  const buffer<int> x = {1, 1, 1};
  size_t count = 3;
  size_t bytes = 0;
  void* none = nullptr;
  const algo::Sum add;
  check(algo::DeviceScan::InclusiveSum(x.data(), count, 0));
  check(algo::DeviceScan::InclusiveSum(x.data(), count, nullptr, wf::library_pool{}));
  check(algo::DeviceScan::InclusiveSum(x.data(), x.data(), count, 0));
  EXPECT_THAT(x.read(), ElementsAre(1, 4, 10));
  check(algo::DeviceScan::ExclusiveScan(x.data(), add, 0, count, 0));
  check(algo::DeviceScan::ExclusiveScan(x.data(), x.data(), add, 0, count));
  EXPECT_THAT(x.read(), ElementsAre(0, 0, 1));

  check(algo::DeviceScan::InclusiveSum(0, bytes, x.data(), count));
  check(algo::DeviceScan::InclusiveSum(none, bytes, x.data(), count, 0));
  check(algo::DeviceScan::InclusiveSum(none, bytes, x.data(), x.data(), 0));
  check(algo::DeviceReduce::Sum<int*, int*>(nullptr, bytes, nullptr, nullptr, count));
  EXPECT_THAT(x.read(), ElementsAre(0, 0, 1));
  EXPECT_EQ(count, 3);

  const buffer<int> keys = {5, 5, 5};
  const stream on;
  check(algo::DeviceScan::ExclusiveScanByKey(keys.data(), x.data(), x.data(), add, 2, count, on.get()));
  on.wait();
  check(algo::DeviceScan::InclusiveScanByKey(keys.data(), x.data(), x.data(), add, count, algo::Equality{}, 0));
  check(algo::DeviceScan::InclusiveScanByKey(keys.data(), x.data(), x.data(), add, count, 0, wf::library_pool{}));
  EXPECT_THAT(x.read(), ElementsAre(2, 6, 12));
}
// NOLINTEND(modernize-use-nullptr)

struct counting_resource {
  int taken = 0, live = 0, successes = 100;
  cudaStream_t used_on = nullptr;

  void* allocate(cudaStream_t on, size_t bytes, size_t /*alignment*/) {
    if (taken++ == successes) throw std::bad_alloc();
    void* memory = nullptr;
    check(cudaMallocAsync(&memory, bytes, on));
    ++live;
    used_on = on;
    return memory;
  }
  void deallocate(cudaStream_t on, void* memory, size_t /*bytes*/, size_t /*alignment*/) {
    cudaFreeAsync(memory, on);
    --live;
  }
};

TEST(OneCall, RunsTheDocumentedExample) {
  const buffer<int> x = {3, 7, 5, 0};
  int* const d_in = x.data();
  int* const d_out = d_in + 3;
  const int n = 3;
  const auto room = allocate(1024);
  void* const d_temp = room.get();
  size_t temp_bytes = 0;
  cudaStream_t stream = nullptr;
  counting_resource resource;
#include <migrating_1.inc>
  EXPECT_EQ(x.read(3), 7);
}

TEST(OneCall, GivesBackItsScratchOnEveryPath) {
  const auto keys = copy_of(generated(70'000, [](int64_t i) { return static_cast<int>(i / 30'000); }));
  const auto ones = copy_of(std::vector(70'000, 1));
  const stream on;
  for (const int successes : {0, 1, 2}) {
    counting_resource source{.successes = successes};
    const cudaError_t status = algo::DeviceScan::InclusiveScanByKey(keys.data(), ones.data(), keys.data(), algo::Sum{},
                                                                    70'000, on.get(), source);
    EXPECT_EQ(status, successes < 2 ? cudaErrorMemoryAllocation : cudaSuccess);
    EXPECT_EQ(source.live, 0);
    EXPECT_EQ(source.used_on, successes > 0 ? on.get() : nullptr);
    EXPECT_EQ(keys.read(69'999), successes < 2 ? 2 : 10'000);
  }
}

TEST(OneCall, ReturnsAStatusAndKeepsTheReason) {
  const buffer<int> x = {1, 2, 3};
  EXPECT_EQ(algo::DeviceReduce::Sum(x.data(), x.data(), -1), cudaErrorInvalidValue);
  EXPECT_THAT(algo::last_error_message(), HasSubstr("must not be negative"));
  EXPECT_EQ(algo::DeviceScan::InclusiveSum(x.data(), x.data() + 1, 2), cudaErrorInvalidValue);
  EXPECT_THAT(algo::last_error_message(), HasSubstr("overlaps"));
  EXPECT_EQ(algo::DeviceReduce::ArgMin(x.data(), x.data(), static_cast<int*>(nullptr), 3), cudaErrorInvalidValue);
  EXPECT_THAT(algo::last_error_message(), HasSubstr("null"));
  EXPECT_THAT(x.read(), ElementsAre(1, 2, 3));
#ifndef __CUDACC__
  emulator::set_device_count(0);
  EXPECT_EQ(algo::DeviceReduce::Sum(x.data(), x.data(), 3), cudaErrorNoDevice);
  emulator::set_device_count(2);
#endif
}

TEST(OneCall, ReadsAFutureValueThroughAnyIteratorWhenItRuns) {
  const buffer<int> x = {1, 2, 3};
  const buffer<int> out = {0, 0, 0};
  const buffer<int> start = {0};
  const stream on;
  const graph captured(on, [&] {
    check(algo::DeviceScan::ExclusiveScan(x.data(), out.data(), algo::Sum{}, cub::FutureValue<int>(start.data()), 3,
                                          on.get()));
  });
  start.write(0, 50);
  captured.replay(on);
  EXPECT_THAT(out.read(), ElementsAre(50, 51, 53));
  const auto counted = thrust::make_counting_iterator(7);
  check(algo::DeviceScan::ExclusiveScan(out.data(), algo::Sum{},
                                        algo::FutureValue<int, std::remove_const_t<decltype(counted)>>(counted), 3));
  EXPECT_THAT(out.read(), ElementsAre(7, 57, 108));
}

TEST(TwoPhases, GiveASizeForNoSegments) {
  int* const none = nullptr;
  size_t bytes = 0xDEADBEEF;
  check(algo::DeviceSegmentedReduce::Sum(nullptr, bytes, none, none, 0, none, none));
  EXPECT_EQ(bytes, 1);
  check(algo::DeviceSegmentedReduce::Sum(allocate(1).get(), bytes, none, none, 0, none, none));
}

TEST(OneCall, TakesBackwardAndNegativeSegmentsAsEmpty) {
  const buffer<int> x = {1, 2, 3};
  const buffer<int> offsets = {-1, 2, 0, 3};
  const buffer<int> out = {7, 7, 7};
  check(algo::DeviceSegmentedReduce::Sum(x.data(), out.data(), 3, offsets.data(), offsets.data() + 1));
  EXPECT_THAT(out.read(), ElementsAre(0, 0, 6));
}

TEST(OneCall, TouchesNothingBetweenSegments) {
  const buffer<int> x = {1, 2, 3};
  std::vector<int> begins(1 << 17);
  std::vector<int> ends(begins.size());
  ends[0] = begins[1] = 1;
  ends[1] = 3;
  begins[3] = ends[3] = 1'000'000;  // So the batch seems to be one range that runs far past the array.
  const auto out = copy_of(ends);
  const auto firsts = copy_of(begins);
  const auto lasts = copy_of(ends);
  check(algo::DeviceSegmentedReduce::Sum(x.data(), out.data(), std::ssize(ends), firsts.data(), lasts.data()));
  EXPECT_EQ(out.read(1), 5);
  EXPECT_EQ(out.read(3), 0);
}

TEST(TwoPhases, AskForNoMoreWithFewerItems) {
  float* const x = nullptr;
  int* const k = nullptr;
  const std::function<cudaError_t(size_t&, int64_t)> queries[] = {
      [&](size_t& bytes, int64_t n) { return algo::DeviceReduce::Sum(nullptr, bytes, x, x, n); },
      [&](size_t& bytes, int64_t n) { return algo::DeviceScan::InclusiveSum(nullptr, bytes, x, x, n); },
      [&](size_t& bytes, int64_t n) { return algo::DeviceSegmentedReduce::Sum(nullptr, bytes, x, x, n, k, k); },
      [&](size_t& bytes, int64_t n) {
        return algo::DeviceScan::InclusiveScanByKey(nullptr, bytes, k, k, k, algo::Sum{}, n);
      },
      [&](size_t& bytes, int64_t n) {
        return algo::DeviceReduce::ReduceByKey(nullptr, bytes, k, k, k, k, k, algo::Sum{}, n);
      }};
  for (const auto& query : queries) {
    size_t before = 0;
    for (const int64_t count : seams(int64_t{1} << 33)) {
      size_t bytes = 0;
      check(query(bytes, count));
      EXPECT_GE(bytes, before) << "query " << &query - queries << ", " << count << " items";
      before = bytes;
    }
  }
}

TEST(Functors, TakeTwoTypes) {
  EXPECT_TRUE(algo::Equality{}(2, 2.0));
  EXPECT_TRUE(algo::Inequality{}(2, 2.5));
  EXPECT_TRUE(algo::InequalityWrapper(algo::Equality{})(2, 2.5));
  EXPECT_EQ(algo::Sum{}(1, 0.5), 1.5);
  EXPECT_EQ(algo::Difference{}(1, 0.25), 0.75);
  EXPECT_EQ(algo::Division{}(1, 4.0), 0.25);
  EXPECT_EQ(algo::Min{}(1, 0.5), 0.5);
  EXPECT_EQ(algo::Max{}(1, 1.5F), 1.5F);
  const cub::KeyValuePair<int, int> a(4, 1);
  EXPECT_EQ(algo::ArgMin{}(a, cub::KeyValuePair<int64_t, double>(9, 0.5)).value, 0.5);
  EXPECT_EQ(algo::ArgMax{}(a, cub::KeyValuePair<int64_t, double>(9, 0.5)).key, 4);
  EXPECT_EQ(algo::ArgMax{}(a, cub::KeyValuePair<int64_t, double>(2, 1)).key, 2);
}

#ifdef __CUDACC__
/// A resource as libcu++ defines one, with streams as `cuda::stream_ref`.
struct libcudacxx_resource {
  counting_resource* inner;

  void* allocate(size_t, size_t) { throw std::logic_error("not stream-ordered"); }
  void deallocate(void*, size_t, size_t) {}
  void* allocate_async(size_t bytes, size_t alignment, cuda::stream_ref on) {
    return inner->allocate(on.get(), bytes, alignment);
  }
  void deallocate_async(void* memory, size_t bytes, size_t alignment, cuda::stream_ref on) {
    inner->deallocate(on.get(), memory, bytes, alignment);
  }
  bool operator==(const libcudacxx_resource&) const = default;
  [[maybe_unused]] friend void get_property(const libcudacxx_resource& /*self*/,
                                            cuda::mr::device_accessible /*property*/) {}
};

TEST(OneCall, TakesLibcudacxxsStreamsAndResources) {
  const auto ones = copy_of(std::vector(100'000, __half(1)));
  const buffer<float> out = {0};
  const stream on;
  counting_resource counted;
  libcudacxx_resource source{&counted};
  const cuda::mr::async_resource_ref<cuda::mr::device_accessible> reference{source};
  check(algo::DeviceReduce::Sum(ones.data(), out.data(), 100'000, cuda::stream_ref(on.get()), reference));
  EXPECT_EQ(out.read(0), 100'000);
  EXPECT_EQ(counted.taken, 1);
  EXPECT_EQ(counted.live, 0);
  check(algo::DeviceReduce::ArgMax(ones.data(), ones.data(), out.data(), 0));
  EXPECT_EQ(static_cast<float>(ones.read(0)), -65'504);
}
#endif

TEST(OneCall, WritesArgMinsDocumentedResultForNoItems) {
  const buffer<float> x = {1};
  const buffer<float> out = {7};
  const buffer<int64_t> place = {7};
  check(algo::DeviceReduce::ArgMin(x.data(), out.data(), place.data(), 0));
  EXPECT_EQ(out.read(0), std::numeric_limits<float>::max());
  EXPECT_EQ(place.read(0), 1);
}

}  // namespace
