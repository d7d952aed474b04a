// A program written against CUB. It passes with CUB itself, and with one line changed.
#ifdef AGAINST_CUB
#define CCCL_IGNORE_DEPRECATED_API
#include <cub/cub.cuh>
#if CUB_VERSION >= 300500
#include <cub/device/device_segmented_scan.cuh>
#endif
namespace algo = cub;
#else
#include <warpfold/compat/cub.cuh>
namespace algo = warpfold::cub;
#endif

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <climits>
#if CUB_VERSION >= 300500
#include <cuda/devices>
#include <cuda/execution>
#include <cuda/memory_pool>
#endif
#include <numeric>

#include "support/items.hpp"
#include "support/streams.hpp"

namespace {

using testing::ElementsAre;
using pair = cub::KeyValuePair<int, int>;

constexpr float largest = std::numeric_limits<float>::max();

/// Asks for the size, then runs on dirty storage of just that size at an odd address.
template <class Call>
void in_two_phases(const Call& call) {
  size_t bytes = 0xDEADBEEF;
  check(call(nullptr, bytes));
  ASSERT_TRUE(bytes > 0 && bytes != 0xDEADBEEF);
  const auto storage = copy_of(std::vector<unsigned char>(bytes + 3, 0xA5));
  check(call(storage.data() + 3, bytes));
  check(cudaDeviceSynchronize());
}

#define RUN(function, ...) \
  in_two_phases([&](void* storage, size_t& bytes) { return algo::function(storage, bytes, __VA_ARGS__); })

template <class T>
buffer<T> room(int64_t count) {
  return copy_of(std::vector<T>(count));
}

std::vector<int> small_numbers(int count) {
  const auto words = noisy<uint32_t>(count);
  return generated(count, [&](int64_t i) { return static_cast<int>(words[i] % 2001) - 1000; });
}

TEST(CubProgram, Reduces) {
  const stream on;
  for (const int count : {1, 1000, 70'001}) {
    const auto items = small_numbers(count);
    const auto x = copy_of(items);
    const auto out = room<int>(4);
    RUN(DeviceReduce::Sum, x.data(), out.data(), count);
    RUN(DeviceReduce::Min, x.data(), out.data() + 1, static_cast<size_t>(count), on.get());
    RUN(DeviceReduce::Max, x.data(), out.data() + 2, count, 0);  // NOLINT(*-use-nullptr): as users write it.
    RUN(DeviceReduce::Reduce, x.data(), out.data() + 3, count, cuda::std::plus<>{}, 5, nullptr);
    const int total = std::reduce(items.begin(), items.end());
    const auto least = std::ranges::min_element(items);
    const auto most = std::ranges::max_element(items);
    EXPECT_THAT(out.read(), ElementsAre(total, *least, *most, total + 5));

    const auto places = room<int64_t>(2);
    const auto pairs = room<pair>(2);
    RUN(DeviceReduce::ArgMin, x.data(), out.data(), places.data(), count);
    RUN(DeviceReduce::ArgMax, x.data(), thrust::make_discard_iterator(), places.data() + 1, count);
    RUN(DeviceReduce::ArgMin, x.data(), pairs.data(), count);
    RUN(DeviceReduce::ArgMax, x.data(), pairs.data() + 1, count);
    EXPECT_EQ(out.read(0), *least);
    EXPECT_THAT(places.read(), ElementsAre(least - items.begin(), most - items.begin()));
    EXPECT_EQ(std::pair(pairs.read(0).key, pairs.read(0).value), std::pair(static_cast<int>(places.read(0)), *least));
    EXPECT_EQ(std::pair(pairs.read(1).key, pairs.read(1).value), std::pair(static_cast<int>(places.read(1)), *most));
  }
}

struct square {
  WARPFOLD_HOST_DEVICE int64_t operator()(int x) const { return int64_t{x} * x; }
};

struct add_floats {
  WARPFOLD_HOST_DEVICE float operator()(float a, float b) const { return a + b; }
};

TEST(CubProgram, AccumulatesInCubsTypes) {
  const buffer<float> x = {0x1p24F, 1, 0.5F};
  const auto out = room<double>(2);
  RUN(DeviceReduce::Sum, x.data(), out.data(), 3);
  RUN(DeviceReduce::Reduce, x.data(), out.data() + 1, 2, cuda::std::plus<>{}, 0);
  EXPECT_THAT(out.read(), ElementsAre(0x1p24 + 1.5, 0x1p24));

  const buffer<signed char> narrow = {100, 100, 100};
  const auto wide = room<int64_t>(3);
  RUN(DeviceReduce::Sum, narrow.data(), wide.data(), 3);
  RUN(DeviceReduce::TransformReduce, thrust::make_counting_iterator(100'000), wide.data() + 1, 2, cuda::std::plus<>{},
      square{}, 1);
  EXPECT_THAT(wide.read(), ElementsAre(300, 20'000'200'002, 0));
  RUN(DeviceScan::InclusiveSum, narrow.data(), wide.data(), 3);
  EXPECT_THAT(wide.read(), ElementsAre(100, 200, 300));

  size_t bytes = 0;
  using named = algo::DispatchReduce<float*, double*, int, cuda::std::plus<>, float, double>;
  check(named::Dispatch(nullptr, bytes, x.data(), out.data(), 3, {}, 1.0F, nullptr));
  check(named::Dispatch(allocate(bytes).get(), bytes, x.data(), out.data(), 3, {}, 1.0F, nullptr));
  EXPECT_EQ(out.read(0), 0x1p24 + 2.5);
}

TEST(CubProgram, GivesCubsResultsForNoItems) {
  const buffer<float> x = {1};
  const buffer<float> out = {7, 7, 7};
  RUN(DeviceReduce::Sum, x.data(), out.data(), 0);
  RUN(DeviceReduce::Min, x.data(), out.data() + 1, 0);
  RUN(DeviceReduce::Max, x.data(), out.data() + 2, 0);
  EXPECT_THAT(out.read(), ElementsAre(0, largest, -largest));

  const auto exact = room<double>(2);
  const buffer<int> offsets = {0, 0, 1};
  RUN(DeviceReduce::Reduce, x.data(), exact.data(), 0, add_floats{}, 0.1);
  EXPECT_EQ(exact.read(0), 0.1);
  RUN(DeviceSegmentedReduce::Reduce, x.data(), exact.data(), 2, offsets.data(), offsets.data() + 1, add_floats{}, 0.3);
  EXPECT_THAT(exact.read(), ElementsAre(0.3, 0.3F + 1));
  RUN(DeviceScan::InclusiveSum, x.data(), out.data(), 0);
  EXPECT_EQ(out.read(0), 0);
}

TEST(CubProgram, SizesStorageAlikeForAnyTypeOfCount) {
  const auto x = copy_of(generated(200'000, [](int64_t i) { return static_cast<int>(i + 1); }));
  const auto out = room<int>(1);
  size_t bytes = 0;
  size_t for_size_t = 0;
  check(algo::DeviceReduce::Min(nullptr, bytes, x.data(), out.data(), 200'000));
  check(algo::DeviceReduce::Min(nullptr, for_size_t, x.data(), out.data(), x.size()));
  EXPECT_EQ(bytes, for_size_t);
  check(algo::DeviceReduce::Min(allocate(bytes).get(), bytes, x.data(), out.data(), x.size()));
  EXPECT_EQ(out.read(0), 1);
  bytes = 8;
  EXPECT_EQ(algo::DeviceReduce::Min(allocate(8).get(), bytes, x.data(), out.data(), x.size()), cudaErrorInvalidValue);
}

TEST(CubProgram, ReducesSegments) {
  const auto items = small_numbers(60'000);
  const std::vector<int> begins = {0, 3, 3, 50, 9000, 10};
  const std::vector<int> ends = {3, 3, 40, 1500, 60'000, 10};
  const auto x = copy_of(items);
  const auto from = copy_of(begins);
  const auto to = copy_of(ends);
  const auto out = room<int>(18);
  const auto pairs = room<pair>(12);
  RUN(DeviceSegmentedReduce::Sum, x.data(), out.data(), 6, from.data(), to.data());
  RUN(DeviceSegmentedReduce::Min, x.data(), out.data() + 6, 6, from.data(), to.data());
  RUN(DeviceSegmentedReduce::Max, x.data(), out.data() + 12, 6, from.data(), to.data());
  RUN(DeviceSegmentedReduce::ArgMin, x.data(), pairs.data(), 6, from.data(), to.data());
  RUN(DeviceSegmentedReduce::ArgMax, x.data(), pairs.data() + 6, 6, from.data(), to.data());
  for (int s = 0; s < 6; ++s) {
    const std::span part(&items[begins[s]], ends[s] - begins[s]);
    EXPECT_EQ(out.read(s), std::reduce(part.begin(), part.end()));
    EXPECT_EQ(out.read(6 + s), part.empty() ? INT_MAX : std::ranges::min(part));
    EXPECT_EQ(out.read(12 + s), part.empty() ? INT_MIN : std::ranges::max(part));
    EXPECT_EQ(pairs.read(s).value, out.read(6 + s));
    EXPECT_EQ(pairs.read(6 + s).value, out.read(12 + s));
    EXPECT_EQ(pairs.read(s).key, part.empty() ? 1 : std::ranges::min_element(part) - part.begin());
    EXPECT_EQ(pairs.read(6 + s).key, part.empty() ? 1 : std::ranges::max_element(part) - part.begin());
  }
}

// CUB 3.5's own DispatchSegmentedReduce does not compile with its default policy.
#if !defined(AGAINST_CUB) || CUB_VERSION < 300500
/// Made from an int, and has no `<`.
struct target {
  int value;
  target() = default;
  WARPFOLD_HOST_DEVICE target(int given) : value(given) {}  // NOLINT(*-explicit-*)
};

TEST(CubProgram, DoesNotAccumulateInTheOutputsType) {
  const buffer<int> x = {8, 6, 7, 5, 3, 0, 9};
  const buffer<int> offsets = {0, 3, 3, 7};
  const auto out = room<target>(3);
  using named = algo::DispatchSegmentedReduce<int*, target*, int*, int*, int, one_type_minimum, int, int>;
  in_two_phases([&](void* storage, size_t& bytes) {
    return named::Dispatch(storage, bytes, x.data(), out.data(), 3, offsets.data(), offsets.data() + 1, {}, INT_MAX,
                           nullptr);
  });
  EXPECT_EQ((std::vector{out.read(0).value, out.read(1).value, out.read(2).value}), (std::vector{6, INT_MAX, 0}));
}
#endif

#if !defined(AGAINST_CUB) || CUB_VERSION >= 300500
struct nearer_zero {
  WARPFOLD_HOST_DEVICE bool operator()(int a, int b) const { return a * a < b * b; }
};

TEST(CubProgram, ReducesSegmentsOfOneSize) {
  const buffer<int> x = {6, 8, 7, 5, 3, 0};
  const auto out = room<int>(8);
  const auto pairs = room<cuda::std::pair<int, int>>(2);
  RUN(DeviceSegmentedReduce::Sum, x.data(), out.data(), 2, 3);
  RUN(DeviceSegmentedReduce::Min, x.data(), out.data() + 2, 2, 3);
  RUN(DeviceSegmentedReduce::Reduce, x.data(), out.data() + 4, 3, 2, cuda::std::plus<>{}, 100);
  RUN(DeviceSegmentedReduce::Max, x.data(), out.data() + 7, 1, 0);
  EXPECT_THAT(out.read(), ElementsAre(21, 8, 6, 0, 114, 112, 103, INT_MIN));
  RUN(DeviceSegmentedReduce::ArgMax, x.data(), pairs.data(), 2, 3);
  EXPECT_EQ((std::vector{pairs.read(0).first, pairs.read(0).second, pairs.read(1).first}), (std::vector{1, 8, 0}));
}

TEST(CubProgram, FindsAnExtremeByAComparator) {
  const buffer<int> x = {4, -2, 2, -9};
  const auto out = room<int>(1);
  const auto place = room<int64_t>(1);
  check(algo::DeviceReduce::ArgMin(x.data(), out.data(), place.data(), 4, nearer_zero{}));
  EXPECT_EQ(out.read(0), -2);
  EXPECT_EQ(place.read(0), 1);
}
#endif

#if CUB_VERSION >= 300500
TEST(CubProgram, TakesAnEnvironment) {
  const stream on;
  const buffer<int> keys = {1, 1, 2};
  const buffer<int> x = {1, 2, 3};
  const auto out = room<int>(3);
  const auto repeatable = cuda::execution::require(cuda::execution::determinism::run_to_run);
  const cuda::mr::resource_ref<cuda::mr::device_accessible> pool = cuda::device_default_memory_pool(cuda::devices[0]);
  const cuda::stream_ref own(on.get());
  const auto memory = cuda::std::execution::prop(cuda::mr::get_memory_resource, pool);
  const auto all = cuda::std::execution::env(own, repeatable, memory);
  check(algo::DeviceReduce::Sum(x.data(), out.data(), 3, all));
  check(algo::DeviceReduce::Max(x.data(), out.data() + 1, 3, repeatable));
  check(algo::DeviceSegmentedReduce::Sum(x.data(), out.data() + 2, 1, 2, own));
  EXPECT_THAT(out.read(), ElementsAre(6, 3, 3));
  check(algo::DeviceScan::InclusiveSumByKey(keys.data(), x.data(), out.data(), 3, cuda::std::equal_to<>{}, all));
  EXPECT_THAT(out.read(), ElementsAre(1, 3, 3));
}
#endif

TEST(CubProgram, ReducesByKey) {
  const buffer<int> keys = {0, 2, 2, 9, 5, 5, 5, 8};
  const buffer<int> values = {0, 7, 1, 6, 2, 5, 3, 4};
  const auto unique = room<int>(5);
  const auto out = room<int>(5);
  const auto runs = room<int>(1);
  RUN(DeviceReduce::ReduceByKey, keys.data(), unique.data(), values.data(), out.data(), runs.data(), cuda::minimum<>{},
      8);
  EXPECT_THAT(unique.read(), ElementsAre(0, 2, 9, 5, 8));
  EXPECT_THAT(out.read(), ElementsAre(0, 1, 6, 2, 4));
  EXPECT_EQ(runs.read(0), 5);
  RUN(DeviceReduce::ReduceByKey, keys.data(), unique.data(), values.data(), out.data(), runs.data(), cuda::minimum<>{},
      0);
  EXPECT_EQ(runs.read(0), 0);
  const buffer<float> fractions = {1.25F, 1.5F, 2};
  RUN(DeviceReduce::ReduceByKey, fractions.data(), unique.data(), values.data(), out.data(), runs.data(),
      cuda::minimum<>{}, 3);
  EXPECT_EQ(runs.read(0), 2);
}

TEST(CubProgram, Scans) {
  const buffer<int> x = {3, 1, 4, 1};
  const auto out = room<int>(4);
  const cuda::std::plus<> add;
  RUN(DeviceScan::ExclusiveSum, x.data(), out.data(), 4);
  EXPECT_THAT(out.read(), ElementsAre(0, 3, 4, 8));
  RUN(DeviceScan::InclusiveSum, out.data(), 4, cudaStream_t{});
  EXPECT_THAT(out.read(), ElementsAre(0, 3, 7, 15));
  RUN(DeviceScan::ExclusiveSum, out.data(), size_t{4});
  EXPECT_THAT(out.read(), ElementsAre(0, 0, 3, 10));
  RUN(DeviceScan::ExclusiveScan, out.data(), add, 1, 4);
  EXPECT_THAT(out.read(), ElementsAre(1, 1, 1, 4));
  RUN(DeviceScan::InclusiveScan, out.data(), add, 4);
  EXPECT_THAT(out.read(), ElementsAre(1, 2, 3, 7));
  RUN(DeviceScan::InclusiveScanInit, x.data(), out.data(), add, 10, 4);
  EXPECT_THAT(out.read(), ElementsAre(13, 14, 18, 19));
  RUN(DeviceScan::ExclusiveScan, x.data(), out.data(), add, cub::FutureValue<int>(x.data() + 2), 4);
  EXPECT_THAT(out.read(), ElementsAre(4, 7, 8, 12));

  const auto maps = noisy_maps(20'001);
  const auto composed = room<affine>(20'001);
  const auto given = copy_of(maps);
  RUN(DeviceScan::InclusiveScan, given.data(), composed.data(), compose{}, maps.size());
  std::vector<affine> expected(maps.size());
  std::partial_sum(maps.begin(), maps.end(), expected.begin(), compose{});
  EXPECT_EQ(composed.read(), expected);
}

struct same_decade {
  WARPFOLD_HOST_DEVICE bool operator()(int a, int b) const { return a / 10 == b / 10; }
};

TEST(CubProgram, ScansByKey) {
  const buffer<int> keys = {1, 1, 2, 12, 12};
  const buffer<int> x = {3, 1, 4, 1, 5};
  const auto out = room<int>(5);
  RUN(DeviceScan::InclusiveSumByKey, keys.data(), x.data(), out.data(), 5);
  EXPECT_THAT(out.read(), ElementsAre(3, 4, 4, 1, 6));
  RUN(DeviceScan::ExclusiveSumByKey, keys.data(), x.data(), out.data(), 5, same_decade{}, 0);  // NOLINT(*-use-nullptr)
  EXPECT_THAT(out.read(), ElementsAre(0, 3, 4, 0, 1));
  RUN(DeviceScan::ExclusiveScanByKey, keys.data(), x.data(), out.data(), cuda::std::plus<>{}, 10, 5, same_decade{});
  EXPECT_THAT(out.read(), ElementsAre(10, 13, 14, 10, 11));
  RUN(DeviceScan::InclusiveScanByKey, keys.data(), x.data(), keys.data(), cuda::std::plus<>{}, 5);
  EXPECT_THAT(keys.read(), ElementsAre(3, 4, 4, 1, 6));
}

#if !defined(AGAINST_CUB) || CUB_VERSION >= 300500
TEST(CubProgram, ScansSegments) {
  const buffer<int> x = {3, 1, 4, 1, 5, 9};
  const buffer<int> begins = {3, 0, 2};
  const buffer<int> ends = {6, 2, 2};
  const auto out = copy_of(std::vector(6, -1));
  const cuda::std::plus<> add;
  RUN(DeviceSegmentedScan::InclusiveSegmentedSum, x.data(), out.data(), begins.data(), ends.data(), 3);
  EXPECT_THAT(out.read(), ElementsAre(3, 4, -1, 1, 6, 15));
  RUN(DeviceSegmentedScan::ExclusiveSegmentedSum, out.data(), out.data(), begins.data(), ends.data(), 3, nullptr);
  EXPECT_THAT(out.read(), ElementsAre(0, 3, -1, 0, 1, 7));
  RUN(DeviceSegmentedScan::InclusiveSegmentedScanInit, x.data(), out.data(), begins.data(), ends.data(), 3, add, 10);
  EXPECT_THAT(out.read(), ElementsAre(13, 14, -1, 11, 16, 25));
  check(algo::DeviceSegmentedScan::InclusiveSegmentedSum(x.data(), out.data(), begins.data(), ends.data(), 0));
  EXPECT_EQ(out.read(0), 13);

  const buffer<int> packed = {0, 3, 5};
  RUN(DeviceSegmentedScan::ExclusiveSegmentedScan, x.data(), out.data(), begins.data(), ends.data(), packed.data(), 3,
      add, 10);
  EXPECT_THAT(out.read(), ElementsAre(10, 11, 16, 10, 13, 25));
}

TEST(CubProgram, ScansLongSegmentsThatOverlapToOtherOffsets) {
  const auto maps = noisy_maps(30'001);
  const auto given = copy_of(maps);
  const buffer<int64_t> begins = {5, 0, 100};
  const buffer<int64_t> ends = {30'001, 2000, 107};
  const buffer<int64_t> targets = {2007, 7, 0};
  const auto out = room<affine>(2007 + 29'996);
  RUN(DeviceSegmentedScan::InclusiveSegmentedScan, given.data(), out.data(), begins.data(), ends.data(), targets.data(),
      3, compose{});
  std::vector<affine> expected(out.size());
  for (size_t s = 0; s < 3; ++s) {
    std::partial_sum(maps.begin() + begins.read(s), maps.begin() + ends.read(s), expected.begin() + targets.read(s),
                     compose{});
  }
  EXPECT_EQ(out.read(), expected);
}

struct reversed_pairs {
  int count;
  WARPFOLD_HOST_DEVICE int operator()(int segment) const { return 2 * (count - 1 - segment); }
};

TEST(CubProgram, ScansMillionsOfSegmentsToOtherOffsets) {
  const int count = on_real_device ? 5'000'000 : 5000;
  const thrust::counting_iterator<int> numbers(0);
  const auto out = room<int>(2 * int64_t{count});
  RUN(DeviceSegmentedScan::InclusiveSegmentedSum, numbers, out.data(), numbers, numbers + 2,
      thrust::make_transform_iterator(numbers, reversed_pairs{count}), count);
  EXPECT_TRUE(out.read() == generated(std::ssize(out), [&](int64_t i) {
                const int segment = count - 1 - static_cast<int>(i / 2);
                return i % 2 == 0 ? segment : (2 * segment) + 1;
              }));
}
#endif

__global__ void reduce_own_items(double* out) {
  const int items[] = {1, 2, 3};
  out[0] = algo::ThreadReduce(items, cuda::std::plus<>{});
  out[1] = algo::ThreadReduce(items, cuda::std::plus<>{}, 0.5);
}

TEST(CubProgram, ReducesInAThread) {
  const auto out = room<double>(2);
  launch(reduce_own_items, 1, nullptr, out.data());
  EXPECT_THAT(out.read(), ElementsAre(6, 6.5));
}

}  // namespace
