#include <complex>

#include "support/shapes.hpp"

namespace {

using testing::ElementsAre;

/// Neighbouring runs differ, but keys come back.
std::vector<int> keys_for(const std::vector<int64_t>& lengths) {
  std::vector<int> keys;
  for (size_t run = 0; run < lengths.size(); ++run) keys.insert(keys.end(), lengths[run], static_cast<int>(run % 5));
  return keys;
}

void expect_runs_as_alone(std::vector<int64_t> lengths, int64_t features = -1) {
  std::erase(lengths, 0);
  const auto offsets = offsets_of(lengths);
  const int64_t runs = std::ssize(lengths);
  const int64_t width = std::abs(features);
  const auto items = noisy<uint32_t>(offsets.back() * width);
  const auto copy = copy_of(items);
  const auto keys = copy_of(keys_for(lengths));
  const auto firsts = output_for<int>(runs);
  const auto out = output_for<uint32_t>(runs * width);
  const buffer<int64_t> count = {-1};
  if (features < 0) wf::reduce_by_key(where(), keys, copy, firsts.data(), out.data(), count, mix{});
  else
    wf::reduce_by_key(where(), keys, wf::strided(copy, {offsets.back(), width}), firsts.data(), out.data(), count,
                      mix{});
  ASSERT_EQ(count.read(0), runs);
  EXPECT_TRUE(holds(firsts, generated(runs, [](int64_t run) { return static_cast<int>(run % 5); })));
  EXPECT_TRUE(holds(out, generated(runs * width, [&](int64_t place) {
                      return mixed(offsets[place / width], offsets[(place / width) + 1],
                                   [&](int64_t i) { return items[(i * width) + (place % width)]; });
                    })));
}

TEST(Keys, EndRunsOnEverySeam) {
  expect_runs_as_alone({});
  expect_runs_as_alone({1});
  expect_runs_as_alone({1024, 1, 1023, 6144, 8192, 8191, 1, 1});
  expect_runs_as_alone(std::vector<int64_t>(9000, 1));
  expect_runs_as_alone(seams(1 << 15));
}

TEST(Keys, OfRandomShapesGiveWhatEachRunGivesAlone) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    expect_runs_as_alone(ragged_lengths(seed, 10'000 << (seed / 3)));
  }
}

TEST(Keys, TakeRows) {
  for (const int64_t features : {0, 3, 70}) expect_runs_as_alone(ragged_lengths(4, 90'000 / (features + 1)), features);
  expect_runs_as_alone({1, 9, 500, 3, 600, 2}, 130);
}

TEST(Keys, MayBeZipped) {
  const buffer<std::complex<float>> waves = {{1, 2}, {1, 2}, {1, 3}, {1, 3}};
  const buffer<int> numbers = {5, 5, 5, 6};
  const auto firsts = output_for<wf::tuple<std::complex<float>, int>>(4);
  const auto out = output_for<int>(4);
  const buffer<int> count = {0};
  wf::reduce_by_key(where(), wf::zip(waves, numbers), numbers, firsts, out, count, wf::plus{});
  EXPECT_THAT(out.read(), ElementsAre(10, 5, 6, 0));
  EXPECT_EQ(wf::get<1>(firsts.read(2)), 6);
}

TEST(Keys, GiveOneFloatSumEveryTime) {
  const auto keys = copy_of(std::vector(60'000, 7));
  const auto values =
      copy_of(generated(60'000, [](int64_t i) { return (i % 2 == 0 ? 1.0 : -1.0) / static_cast<double>(i + 1); }));
  const buffer<int> key = {0};
  const buffer<int> count = {0};
  for (int repeat = 0; repeat < (on_real_device ? 200 : 3); ++repeat) {
    const buffer<double> out = {0};
    wf::reduce_by_key(where(), keys, values, key.data(), out.data(), count, wf::sum{});
    EXPECT_EQ(bits(out.read(0)), 0x3fe62e318517288dU);
  }
}

struct rises {
  WARPFOLD_HOST_DEVICE bool operator()(double left, double right) const { return left < right; }
};

TEST(Keys, CompareAsToldAndReportTheFirst) {
  const buffer<double> keys = {1, 2, 5, 5, 6, 0, 9, 9};
  const buffer<int> wanted = {7};
  const auto firsts = output_for<double>(8);
  const auto out = output_for<int>(8);
  const buffer<short> count = {0};
  const auto some_keys = wf::range(keys.data(), wf::device_value(wanted.data()), 8);
  wf::reduce_by_key(where(), wf::compare_by(some_keys, rises{}), wf::iota(8), firsts, out, count, 100, wf::plus{});
  EXPECT_EQ(count.read(0), 3);
  EXPECT_THAT(firsts.read(), ElementsAre(1, 5, 0, 0, 0, 0, 0, 0));
  EXPECT_THAT(out.read(), ElementsAre(103, 107, 111, 0, 0, 0, 0, 0));
}

TEST(BadKeys, AreRefused) {
  const buffer<int> keys = {1, 1, 2};
  const buffer<uint32_t> values = {1, 2, 3};
  const auto firsts = output_for<int>(3);
  const auto out = output_for<uint32_t>(3);
  const buffer<int64_t> count = {-1};
  expect_refusal([&] { wf::reduce_by_key(where(), keys, wf::range(values.data(), 2), firsts, out, count, mix{}); },
                 "3 items and another 2");
  expect_refusal([&] { wf::reduce_by_key(where(), keys, values, firsts, wf::range(out.data(), 2), count, mix{}); },
                 "may give 3");
  expect_refusal([&] { wf::reduce_by_key(where(), keys, values, keys, out, count, mix{}); }, "overlaps the keys");
  EXPECT_EQ(count.read(0), -1);
}

}  // namespace
