// The docs' C++ blocks, each given the variables that it speaks of.
#include <cmath>
#include <numeric>

#include "support/shapes.hpp"
#include "support/streams.hpp"

#ifndef __CUDACC__
#define __shared__ static  // NOLINT(bugprone-reserved-identifier): it serves for one block.
#endif

struct my_plus {
  WARPFOLD_HOST_DEVICE int operator()(int a, int b) const { return a + b; }
};
struct my_gcd {
  WARPFOLD_HOST_DEVICE int operator()(int a, int b) const { return b == 0 ? a : (*this)(b, a % b); }
};

#include <reduce_1.inc>
#include <reduce_2.inc>

namespace {

using testing::ElementsAre;

// NOLINTBEGIN(readability-isolate-declaration)
class Docs : public testing::Test {
 protected:
  wf::gpu<> where;
  cudaStream_t stream = nullptr;
};

TEST_F(Docs, OfReducersAndOperators) {
  EXPECT_EQ(reduced<float>({1, 3}, mean_square{}), 5);
  EXPECT_EQ(reduced<int>({}, my_plus{}), 0);
  EXPECT_EQ(reduced<int>({12, 18, 30}, my_gcd{}), 6);
}

TEST_F(Docs, OfSegments) {
  const buffer<float> values = {10, 20, 5};
  const buffer<int> offsets = {0, 2, 2, 3};
  const auto sums = output_for<float>(3);
#include <segments_1.inc>
  EXPECT_THAT(sums.read(), ElementsAre(30, 0, 5));

  const int nodes = 2, n = 2, c = 4, h = 4, w = 4;
  const auto table = copy_of(generated(128, [](int64_t i) { return static_cast<float>(i); }));
  const auto& x = table;
  const buffer<int> sources = {1, 0, 1};
  const auto pooled = output_for<float>(192);
  const auto totals = output_for<float>(4);
#include <segments_2.inc>
  EXPECT_EQ(pooled.read(1), 65 + 1);
  EXPECT_THAT(totals.read(), ElementsAre(1264, 1776, 2288, 2800));
}

TEST_F(Docs, OfRollingWindows) {
  const buffer<float> prices = {10, 20, 5};
  const auto averages = output_for<float>(3);
  const auto peaks = output_for<float>(3);
#include <rolling_1.inc>
  EXPECT_THAT(averages.read(), ElementsAre(10, 15, 12.5));
  EXPECT_THAT(peaks.read(), ElementsAre(-1, 20, -1));
}

TEST_F(Docs, OfScans) {
  const buffer<float> values = {10, 20, 5};
  const buffer<int> offsets = {0, 2, 3};
  const auto running = output_for<float>(3);
  const auto before = output_for<float>(3);
#include <scan_1.inc>
  EXPECT_THAT(running.read(), ElementsAre(10, 30, 35));
  EXPECT_THAT(before.read(), ElementsAre(0, 10, 0));
}

TEST_F(Docs, OfGroups) {
  const buffer<float> values = {1, 2, 4, 8};
  const buffer<int> index = {2, 0, -1, 2};
  const auto rows = copy_of(generated(256, [](int64_t i) { return static_cast<float>(i); }));
  const auto out = output_for<float>(3);
  const auto out_rows = output_for<float>(192);
#include <groups_1.inc>
  EXPECT_THAT(out.read(), ElementsAre(2, 0, 9));
  EXPECT_EQ(out_rows.read(128), 192);
}

TEST_F(Docs, OfStatistics) {
  const buffer<float> x = {1, not_a_number, 3, 5};
  const buffer<std::uint8_t> bytes = {0b11010};
  const std::uint8_t* const validity = bytes.data();
  const int bit_offset = 1, length = 4;
  const buffer<int> offsets = {0, 3, 4};
  const auto out = output_for<float>(2);
#include <statistics_1.inc>
  EXPECT_THAT(std::tuple(n, average, spread), testing::FieldsAre(3, 3, 2));
  EXPECT_THAT(out.read(), ElementsAre(4, 5));
}

TEST_F(Docs, OfPartials) {
  const auto x = noisy<float>(10'000);
  const auto first = wf::range(x.data(), 3333);
  const auto rest = copy_of(std::vector(x.begin() + 3333, x.end()));
#include <partials_1.inc>
  EXPECT_EQ(spread, wf::reduce(wf::cpu{}, x, wf::var{}));
}

TEST_F(Docs, OfFutures) {
  const buffer<double> y = {1, 2};
  const auto out = output_for<double>(1);
  const double *const first = y.begin(), *const last = y.end();
  const ::stream second;
  auto* const other = second.get();
  testing::internal::CaptureStdout();
#include <futures_1.inc>
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "3\n");
  EXPECT_EQ(out.read(0), 6);
}

TEST_F(Docs, OfValuesOnTheDevice) {
  const buffer<int> numbers = {2, 100, 10, 20, 40};
  int *const count = numbers.data(), *const total = count + 1, *const x = count + 2;
  const int capacity = 3;
#include <gpu_1.inc>
  EXPECT_EQ(numbers.read(1), 130);
}

__global__ void collectives(int count, float* out) {
  const float a = 1, b = 2, c = 3, d = 4;
#include <gpu_2.inc>
  if (wf::detail::simt::thread_index() != 5) return;
  for (const float each : {mine, row, all, so_far, before}) *out++ = each;
}

TEST_F(Docs, OfCallsInsideKernels) {
  const auto out = output_for<float>(5);
  launch(collectives, 256, stream, 7, out.data());
  EXPECT_THAT(out.read(), ElementsAre(10, 70, 70, 60, 50));
}
// NOLINTEND(readability-isolate-declaration)

}  // namespace
