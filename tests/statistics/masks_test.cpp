// masked and bitmap.
#include "support/reducers.hpp"

namespace {

using testing::ElementsAre;

/// The bits around those asked for are set.
std::vector<uint8_t> packed(const std::vector<uint8_t>& flags, int64_t offset) {
  std::vector<uint8_t> bytes((offset + flags.size() + 7) / 8, 0xff);
  for (size_t i = 0; i < flags.size(); ++i) bytes[(offset + i) / 8] ^= (flags[i] == 0 ? 1 : 0) << ((offset + i) % 8);
  return bytes;
}

std::vector<uint8_t> flags_of(const std::vector<float>& items) {
  return generated(std::ssize(items), [&](int64_t i) -> uint8_t { return std::isnan(items[i]) ? 0 : 1 + (i % 3); });
}

TEST(Masked, KeepsEachItemsPlaceOnEverySeamAndBitOffset) {
  for (const int64_t count : seams(on_real_device ? 1 << 20 : 1 << 14)) {
    auto items = noisy_with_nans<float>(count);
    items[0] = 1;
    const auto values = copy_of(items);
    const auto flags = copy_of(flags_of(items));
    const auto bytes = copy_of(packed(flags_of(items), count % 19));
    const float total = without_nans(wf::sum{}, items, {0, count});
    EXPECT_THAT(wf::reduce(where(), wf::masked(values, flags), wf::sum{}), HasBits(total)) << count;
    EXPECT_THAT(wf::reduce(where(), wf::masked(values, wf::bitmap(bytes, count % 19, count)), wf::sum{}),
                HasBits(total))
        << count;
  }
}

TEST(Masked, WorksInEveryAlgorithm) {
  const auto items = noisy_with_nans<float>(15'000);
  const auto values = copy_of(items);
  const auto bytes = copy_of(packed(flags_of(items), 13));
  expect_in_every_algorithm(
      wf::masked(values, wf::bitmap(bytes.data(), 13, 15'000)), wf::fuse(wf::var{}, wf::argmax{}), [&](line places) {
        return wf::tuple(without_nans(wf::var{}, items, places), without_nans(wf::argmax{}, items, places, true));
      });
}

TEST(Masked, ReplacesNothingByAZero) {
  const buffer<float> items = {-0.0F, 5};
  const buffer<bool> first = {true, false};
  const buffer<bool> neither = {false, false};
  EXPECT_THAT(wf::reduce(where(), wf::masked(items, first), wf::sum{}), HasBits(-0.0F));
  EXPECT_THAT(wf::reduce(where(), wf::masked(items, neither), wf::sum{}), HasBits(0.0F));
  EXPECT_EQ(wf::reduce(where(), wf::masked(items, neither), wf::or_else(wf::max{}, 9)), 9);
  EXPECT_EQ(wf::reduce(where(), wf::masked(wf::masked(items, neither), first), wf::count{}), 0);
}

TEST(Masked, AtTheEndChangesNothing) {
  for (const int length : {8, 1024}) {
    std::vector<float> items = {0x1p24F, 0, 0, 0, 1, 0, 1};
    items.resize(length, 99);
    const auto values = copy_of(items);
    const auto flags = copy_of(generated(length, [](int64_t i) -> uint8_t { return i < 7 ? 1 : 0; }));
    EXPECT_EQ(wf::reduce(where(), wf::masked(values, flags), wf::sum{}), 16777218);
  }
}

struct hundred_over {
  WARPFOLD_HOST_DEVICE int operator()(int divisor) const { return 100 / divisor; }
};

TEST(Masked, HidesItemsFromTransformsAndGathersAroundIt) {
  const buffer<int> divisors = {4, 0, 50};
  EXPECT_EQ(wf::reduce(where(), wf::transform(wf::masked(divisors, divisors), hundred_over{}), wf::sum{}), 27);
  const buffer<int> indices = {2, 1'000'000, 0};
  EXPECT_EQ(wf::reduce(where(), wf::gather(divisors, wf::masked(indices, divisors)), wf::min{}), 4);
}

TEST(Masked, TakesAMaskForEachColumnAndScansInPlace) {
  const buffer<int> items = {1, 2, 3, 4, 5, 6};
  const buffer<bool> columns = {false, true, true};
  const auto input = wf::masked(wf::strided(items, {2, 3}), wf::strided(columns, {2, 3}, {0, 1}));
  const auto totals = output_for<int>(2);
  wf::reduce_axes(where(), input, {1}, totals, wf::sum{});
  EXPECT_THAT(totals.read(), ElementsAre(5, 11));
  wf::inclusive_scan_axis(where(), input, 1, items, wf::sum{});
  EXPECT_THAT(items.read(), ElementsAre(0, 2, 5, 0, 5, 11));
}

TEST(Bitmap, ThatIsNullHidesNothing) {
  const auto ones = copy_of(std::vector(5000, 1.0F));
  EXPECT_EQ(wf::reduce(where(), wf::masked(ones, wf::bitmap(nullptr, 3, 5000)), wf::sum{}), 5000);
}

TEST(BadMasks, AreRefused) {
  const buffer<float> items = {1, 2, 3, 4};
  const buffer<uint8_t> bytes = {1, 1};
  expect_refusal([&] { return wf::masked(items, bytes); }, "masked: one input holds 4 items and another 2");
  expect_refusal([&] { return wf::masked(items, wf::bitmap(bytes, 0, 5)); }, "and another 5");
  expect_refusal([&] { return wf::masked(wf::strided(items, {2, 2}), wf::strided(bytes, {2, 1})); }, "shape");
  expect_refusal([&] { return wf::bitmap(bytes, 13, 4); }, "need 3 bytes, but there are 2");
  expect_refusal([&] { return wf::bitmap(bytes, -1, 4); }, "the offset is -1");
}

}  // namespace
