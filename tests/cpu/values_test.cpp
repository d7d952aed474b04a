// Ranges and values that only the CPU takes.
#include <array>
#include <deque>
#include <numeric>
#include <ranges>

#include "support/backend.hpp"
#include "support/items.hpp"

namespace {

TEST(HostValues, MayOwnMemory) {
  const auto words = generated(5000, [](int64_t i) { return std::to_string(i); });
  EXPECT_EQ(wf::reduce(where(), words, std::string(">"), wf::plus{}),
            std::accumulate(words.begin(), words.end(), std::string(">")));
  EXPECT_EQ(wf::reduce(where(), words, wf::argmax{}).index, 999);
}

TEST(HostValues, MayOwnMemoryInSegmentsAndKeys) {
  const std::vector<std::string> words = {"a", "a", "b", "c"};
  std::vector<std::string> firsts(4);
  std::vector<std::string> out(4);
  int runs = 0;
  wf::reduce_by_key(where(), words, words, firsts, out, &runs, wf::plus{});
  EXPECT_THAT(out, testing::ElementsAre("aa", "b", "c", ""));
  wf::segmented_reduce(where(), wf::strided(words, {2, 2}), std::vector{0, 0, 2}, out, wf::plus{});
  EXPECT_THAT(out, testing::ElementsAre("", "", "ab", "ac"));
}

TEST(HostValues, MayOwnMemoryInScans) {
  std::vector<std::string> words = {"a", "b", "c", "d"};
  std::vector<std::string> out(4);
  wf::exclusive_scan(where(), words, out, std::string(">"), wf::plus{});
  EXPECT_THAT(out, testing::ElementsAre(">", ">a", ">ab", ">abc"));
  wf::inclusive_scan_axis(where(), wf::strided(words, {2, 2}), 0, words, wf::plus{});
  EXPECT_THAT(words, testing::ElementsAre("a", "b", "ac", "bd"));

  words = generated(60'000, [](int64_t i) { return std::string(20, ' ') + std::to_string(200'000 + i - (i % 2 * 7)); });
  out = generated(60'000, [&](int64_t i) { return words[i - (i % 2)]; });
  wf::inclusive_scan(where(), words, words, wf::max{});
  EXPECT_TRUE(words == out);
}

TEST(HostScans, SeeThroughReverseIterators) {
  std::vector<int> items = {1, 2, 3, 4};
  const auto backwards = wf::range(items.rbegin(), items.rend());
  expect_refusal([&] { wf::inclusive_scan(where(), backwards, items, wf::plus{}); }, "overlaps");
  expect_refusal([&] { wf::inclusive_scan(where(), items, items.rbegin(), wf::plus{}); }, "overlaps");
  wf::inclusive_scan(where(), backwards, items.rbegin(), wf::plus{});
  EXPECT_THAT(items, testing::ElementsAre(10, 9, 7, 4));
}

TEST(HostValues, MayBeHuge) {
  using lanes = std::array<int, 6144>;
  std::vector<lanes> items(3);
  for (int i = 0; i < 3; ++i) items[i].fill(i + 1);
  const auto add = [](lanes a, const lanes& b) {
    std::ranges::transform(a, b, a.begin(), std::plus<>{});
    return a;
  };
  EXPECT_THAT(wf::reduce(where(), items, add), testing::Each(6));
}

struct reading {
  int value;
};
[[maybe_unused]] bool is_present(const reading& /*item*/) { return false; }

struct has_a_helper {
  static double add(double a, double b) { return a + b; }
  static double lift(double item, int64_t /*index*/) { return item; }
  static double combine(double a, double b) { return add(a, b); }
  static double finish(double total) { return total; }
};

TEST(HostValues, MayShareNamesWithTheLibrary) {
  EXPECT_EQ(wf::reduce(where(), std::vector<reading>{{1}, {2}}, [](auto& /*a*/, auto& b) { return b; }).value, 2);
  EXPECT_EQ(wf::reduce(where(), std::vector(1000, 1.0), has_a_helper{}), 1000);
}

TEST(HostValues, OfEveryIntegerTypeWiden) {
  EXPECT_EQ(wf::reduce(where(), std::u8string(1000, 1), wf::sum{}), 1000);
  EXPECT_EQ(wf::reduce(where(), wf::iota(-2, size_t{3}), wf::max{}), 2);
}

int larger(int a, int b) { return std::max(a, b); }

TEST(HostRanges, NeedNotBeContiguous) {
  const int plain[] = {1, 5, 3};
  EXPECT_EQ(wf::reduce(where(), plain, larger), 5);
  EXPECT_EQ(wf::reduce(where(), std::deque<int>(3000, 2), wf::sum{}), 6000);
  EXPECT_EQ(wf::reduce(where(), std::vector<bool>(300, true), wf::sum{}), 300);
  EXPECT_EQ(wf::reduce(where(), wf::range(std::rbegin(plain), std::rend(plain)), wf::argmin{}).index, 2);
}

TEST(HostOutputs, MayBeInserters) {
  std::vector<double> totals;
  wf::reduce_into(where(), wf::iota(5), std::back_inserter(totals), wf::sum{});
  EXPECT_THAT(totals, testing::ElementsAre(10));
}

TEST(HostOutputs, SaturateFloatsThatFitNoInteger) {
  const auto stored = [](float item) {
    int out = 7;
    wf::reduce_into(where(), std::array{item}, &out, wf::sum{});
    return out;
  };
  EXPECT_EQ(stored(-2.9F), -2);
  EXPECT_EQ(stored(3e9F), INT32_MAX);
  EXPECT_EQ(stored(-inf), INT32_MIN);
  EXPECT_EQ(stored(not_a_number), 0);
}

/// Checks each finite value against its definition, and the rounding on both sides of each midpoint.
template <class Half>
void expect_exact_format(int fraction_bits, int bias) {
  const int infinity = 0x7fff >> fraction_bits << fraction_bits;
  const auto value_of = [&](int pattern) {
    const int exponent = std::max(pattern >> fraction_bits, 1);
    return std::ldexp(pattern - ((exponent - 1) << fraction_bits), exponent - bias - fraction_bits);
  };
  for (int pattern = 0; pattern < infinity; ++pattern) {
    const double midpoint = (value_of(pattern) + value_of(pattern + 1)) / 2;
    ASSERT_EQ(static_cast<float>(std::bit_cast<Half>(static_cast<std::uint16_t>(pattern))), value_of(pattern));
    ASSERT_EQ(Half(-value_of(pattern)).bits, pattern | 0x8000);
    ASSERT_EQ(Half(std::nextafter(midpoint, 0)).bits, pattern);
    ASSERT_EQ(Half(midpoint).bits, pattern + (pattern % 2));
    ASSERT_EQ(Half(std::nextafter(midpoint, 1e300)).bits, pattern + 1);
  }
  EXPECT_EQ(static_cast<float>(Half(1e300)), inf);
  EXPECT_TRUE(std::isnan(static_cast<float>(Half(not_a_number))));
}

TEST(Halves, ConvertExactlyAndRoundToEven) {
  expect_exact_format<wf::float16>(10, 15);
  expect_exact_format<wf::bfloat16>(7, 127);
  wf::bfloat16 out{};
  wf::reduce_into(where(), std::array{(1L << 60) + (1L << 52) + 1}, &out, wf::sum{});
  EXPECT_EQ(out, 0x1.02p60F);
}

}  // namespace
