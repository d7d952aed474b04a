// A program written against Thrust. It passes with Thrust itself, and with one line changed.
#ifdef AGAINST_THRUST
#include <thrust/count.h>
#include <thrust/extrema.h>
#include <thrust/inner_product.h>
#include <thrust/logical.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/transform_reduce.h>
#include <thrust/transform_scan.h>
namespace algo = thrust;
#else
#include <warpfold/compat/thrust.hpp>
namespace algo = warpfold::thrust;
#endif

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/tuple.h>

#ifdef __CUDACC__
#include <thrust/device_ptr.h>
#endif
#if defined(__CUDACC__) || !WARPFOLD_HAS_GPU
#include <thrust/execution_policy.h>
#include <thrust/host_vector.h>
#endif

#include "support/backend.hpp"
#include "support/items.hpp"
#include "support/oracle.hpp"

namespace {

using testing::ElementsAre;
using scored = thrust::tuple<float, int>;

// Under nvcc the iterators say where a call runs. The emulator cannot include Thrust's CUDA system, so there they are
// pointers, and each call names the back end.
#ifdef __CUDACC__
constexpr auto policy = thrust::device;
template <class T>
auto start(const buffer<T>& items) {
  return thrust::device_pointer_cast(items.data());
}
#else
#if WARPFOLD_HAS_GPU
const wf::gpu<> policy;  // NOLINT(*-throwing-static-initialization): it only stores a stream.
#define CALL(function, ...) algo::function(policy, __VA_ARGS__)
#else
constexpr auto policy = thrust::host;
#endif
template <class T>
T* start(const buffer<T>& items) {
  return items.data();
}
#endif
#ifndef CALL
#define CALL(function, ...) algo::function(__VA_ARGS__)
#endif

struct is_odd {
  WARPFOLD_HOST_DEVICE bool operator()(int x) const { return x % 2 != 0; }
};
struct squared {
  WARPFOLD_HOST_DEVICE int operator()(int x) const { return x * x; }
};
struct same_tens {
  WARPFOLD_HOST_DEVICE bool operator()(int a, int b) const { return a / 10 == b / 10; }
};
struct nearer_zero {
  WARPFOLD_HOST_DEVICE bool operator()(int a, int b) const { return a * a < b * b; }
};
struct add_fields {
  WARPFOLD_HOST_DEVICE scored operator()(const scored& a, const scored& b) const {
    return {thrust::get<0>(a) + thrust::get<0>(b), thrust::get<1>(a) + thrust::get<1>(b)};
  }
};

// NOLINTBEGIN(*-qualified-auto): under nvcc, `start` gives no pointer.
TEST(ThrustProgram, ReducesInTheInitsType) {
  const buffer<float> x = {1.5, 2.5, 4};
  const auto first = start(x);
  static_assert(std::is_same_v<decltype(algo::reduce(first, first, 0.0)), double>);
  EXPECT_EQ(CALL(reduce, first, first + 3), 8);
  EXPECT_EQ(algo::reduce(policy, x.begin(), x.end(), 10), 17);
  EXPECT_EQ(CALL(reduce, first, first + 3, 2.0F, thrust::multiplies<float>{}), 30);
  EXPECT_EQ(CALL(reduce, first, first, 2.0F, thrust::multiplies<float>{}), 2);
  EXPECT_EQ(CALL(inner_product, first, first + 3, first, 0.5F), 25);
  EXPECT_EQ(CALL(inner_product, first, first + 2, first + 1, 0.0F, thrust::maximum<float>{}, thrust::plus<float>{}),
            6.5);
  const thrust::counting_iterator<int> one(1);
  EXPECT_EQ(algo::transform_reduce(policy, one, one + 1000, squared{}, 1, thrust::plus<int>{}), 333'833'501);
#if !defined(AGAINST_THRUST) || THRUST_VERSION >= 300100
  CALL(reduce_into, first, first + 2, first + 2);
  EXPECT_EQ(x.read(2), 4);
#endif
}

TEST(ThrustProgram, CountsAndTests) {
  const buffer<int> x = {3, 4, 3, 7};
  const auto first = start(x);
  EXPECT_EQ(CALL(count, first, first + 4, 3), 2);
  EXPECT_EQ(CALL(count_if, first, first + 4, is_odd{}), 3);
  EXPECT_FALSE(CALL(all_of, first, first + 4, is_odd{}));
  EXPECT_TRUE(CALL(all_of, first, first, is_odd{}));
  EXPECT_TRUE(CALL(any_of, first, first + 4, is_odd{}));
  EXPECT_TRUE(CALL(none_of, first + 1, first + 2, is_odd{}));
}

TEST(ThrustProgram, FindsTheFirstExtremes) {
  const buffer<int> x = {4, -9, 2, 9, -2, -9};
  const auto first = start(x);
  EXPECT_EQ(CALL(min_element, first, first + 6) - first, 1);
  EXPECT_EQ(CALL(max_element, first, first + 6, nearer_zero{}) - first, 1);
  EXPECT_EQ(CALL(min_element, first, first) - first, 0);
  const auto both = CALL(minmax_element, first, first + 4, nearer_zero{});
  EXPECT_EQ(both.first - first, 2);
  const buffer<float> zeros = {0.0F, -0.0F, 5};
  const auto [least, greatest] = algo::minmax_element(policy, zeros.begin(), zeros.end());
  EXPECT_EQ(least, zeros.begin());
  EXPECT_EQ(greatest, zeros.begin() + 2);
}

TEST(ThrustProgram, TakesZipsAndTupleFunctors) {
  const buffer<float> scores = {0.5, 2, 4};
  const buffer<int> counts = {1, 2, 3};
  const auto pairs = thrust::make_zip_iterator(scores.begin(), counts.begin());
  EXPECT_TRUE(algo::reduce(policy, pairs, pairs + 3, scored(0, 10), add_fields{}) == scored(6.5, 16));
  EXPECT_EQ(algo::max_element(policy, pairs, pairs + 3) - pairs, 2);
  EXPECT_EQ(algo::inclusive_scan(policy, pairs, pairs + 3, pairs, add_fields{}) - pairs, 3);
  EXPECT_THAT(scores.read(), ElementsAre(0.5, 2.5, 6.5));
  EXPECT_THAT(counts.read(), ElementsAre(1, 3, 6));
}

TEST(ThrustProgram, ReducesByKey) {
  const buffer<int> keys = {11, 11, 12, 25, 25};
  const buffer<int> x = {1, 2, 3, 4, 5};
  const buffer<int> firsts = {0, 0, 0};
  const buffer<int> out = {0, 0, 0};
  const auto ends = CALL(reduce_by_key, start(keys), start(keys) + 5, start(x), start(firsts), start(out));
  EXPECT_EQ(ends.first - start(firsts), 3);
  EXPECT_THAT(firsts.read(), ElementsAre(11, 12, 25));
  EXPECT_THAT(out.read(), ElementsAre(3, 3, 9));
  const auto [dropped, end] = CALL(reduce_by_key, start(keys), start(keys) + 5, start(x),
                                   thrust::make_discard_iterator(), start(out), same_tens{}, thrust::multiplies<int>{});
  EXPECT_EQ(end - start(out), 2);
  EXPECT_THAT(out.read(), ElementsAre(6, 20, 9));
}

TEST(ThrustProgram, Scans) {
  const buffer<int> x = {1, 2, 3};
  const buffer<int> out = {0, 0, 0};
  const auto first = start(x);
  EXPECT_EQ(CALL(inclusive_scan, first, first + 3, start(out)) - start(out), 3);
  EXPECT_THAT(out.read(), ElementsAre(1, 3, 6));
  CALL(inclusive_scan, first, first + 3, start(out), 10, thrust::plus<int>{});
  EXPECT_THAT(out.read(), ElementsAre(11, 13, 16));
  CALL(exclusive_scan, first, first + 3, start(out));
  EXPECT_THAT(out.read(), ElementsAre(0, 1, 3));
  CALL(transform_inclusive_scan, first, first + 3, start(out), squared{}, thrust::plus<int>{});
  EXPECT_THAT(out.read(), ElementsAre(1, 5, 14));
  CALL(transform_inclusive_scan, first, first + 3, start(out), squared{}, 5, thrust::plus<int>{});
  EXPECT_THAT(out.read(), ElementsAre(6, 10, 19));
  CALL(transform_exclusive_scan, first, first + 3, first, squared{}, 5, thrust::plus<int>{});
  EXPECT_THAT(x.read(), ElementsAre(5, 6, 10));
}

TEST(ThrustProgram, ScansWithAFunctorOfAnotherType) {
  const buffer<int> x = {200, 100, -1, 2};
  const buffer<int> keys = {7, 7, 7, 7};
  const buffer<int> out = {0, 0, 0, 0};
  CALL(inclusive_scan, start(x), start(x) + 4, start(out), thrust::maximum<unsigned>{});
  EXPECT_THAT(out.read(), ElementsAre(200, 200, -1, -1));
  CALL(exclusive_scan, start(x), start(x) + 4, start(out), 0, thrust::plus<uint8_t>{});
  EXPECT_THAT(out.read(), ElementsAre(0, 200, 44, 43));
  CALL(inclusive_scan_by_key, start(keys), start(keys) + 4, start(x), start(out), same_tens{}, thrust::plus<bool>{});
  EXPECT_THAT(out.read(), ElementsAre(200, 1, 1, 1));
}

TEST(ThrustProgram, ScansByKeyEvenOverTheKeys) {
  const buffer<int> keys = {11, 11, 12, 25, 25};
  const buffer<int> x = {1, 2, 3, 4, 5};
  CALL(exclusive_scan_by_key, start(keys), start(keys) + 5, start(x), start(x), 100, same_tens{});
  EXPECT_THAT(x.read(), ElementsAre(100, 101, 103, 100, 104));
  CALL(inclusive_scan_by_key, start(keys), start(keys) + 5, start(x), start(keys));
  EXPECT_THAT(keys.read(), ElementsAre(100, 201, 103, 100, 204));
}

#ifndef AGAINST_THRUST
TEST(ThrustProgram, HasTheBitsOfTheFixedOrder) {
  const auto items = noisy<float>(70'001);
  const auto x = copy_of(items);
  EXPECT_EQ(bits(CALL(reduce, start(x), start(x) + 70'001)),
            bits(serial_fold<float>(items.data(), 70'001, std::plus<>{})));
  EXPECT_EQ(bits(algo::reduce(items.begin(), items.end())), bits(CALL(reduce, start(x), start(x) + 70'001)));
}

#if !WARPFOLD_HAS_GPU
TEST(ThrustProgram, RefusesAnOverlapInAHostVector) {
  thrust::host_vector<int> x(100, 1);
  EXPECT_THROW(algo::inclusive_scan(x.begin(), x.end() - 1, x.begin() + 1), wf::invalid_argument);
}
#endif
#endif
// NOLINTEND(*-qualified-auto)

}  // namespace
