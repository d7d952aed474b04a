// What partials do on the host alone: their refusals, and their bytes.
#include <filesystem>
#include <fstream>
#include <string>

#include "support/backend.hpp"
#include "support/items.hpp"

namespace {

using float_sum = wf::partial<float, wf::sum>;

float_sum ones(int64_t start, int64_t count) { return float_sum({}, start).add(wf::cpu{}, std::vector(count, 1.0F)); }

TEST(BadMerges, LeaveBothIntact) {
  float_sum one = ones(3, 5);
  const auto before = one.to_bytes();
  expect_refusal([&] { return one.merge(ones(9, 2)); }, "[3, 8) and [9, 11) have a gap");
  expect_refusal([&] { return one.merge(ones(0, 4)); }, "overlap");
  expect_refusal([&] { return one.merge(one); }, "overlap");
  expect_refusal([&] { return one.merge(float_sum()); }, "gap");
  expect_refusal([&] { return float_sum({}, -1); }, "the start is -1");
  EXPECT_EQ(one.to_bytes(), before);
  EXPECT_EQ(one.merge(float_sum({}, 4)).merge(ones(0, 3)).result(), 8);

  using spread = wf::partial<float, wf::var>;
  expect_refusal([] { return spread({0}).merge(spread({1})); }, "var<float32,0>, but got float32:var<float32,1>");
}

TEST(AShard, HasNoResultUnlessItsOwnIsAskedFor) {
  const float_sum later = ones(4, 3);
  float out = 0;
  expect_refusal([&] { return later.result(); }, "from 0 up to 4 are missing");
  expect_refusal([&] { later.result_into(wf::cpu{}, &out, 1.0F); }, "from 0 up to 4 are missing");
  EXPECT_EQ(later.result(wf::shard_only), 3);
  later.result_into(wf::cpu{}, &out, wf::shard_only, 1.0F);
  EXPECT_EQ(out, 4);
}

TEST(ExactSums, AreHeldToAStartIfTheyAreGivenOne) {
  const std::vector items(6, 1.0F);
  const auto from = [&](auto... start) {
    const auto bytes = wf::partial_for(items, wf::exact_sum{}, start...).add(wf::cpu{}, items).to_bytes();
    return wf::partial<float, wf::exact_sum>::from_bytes(bytes);
  };
  expect_refusal([&] { return from(0).merge(from(4)); }, "[0, 6) and [4, 10) overlap");
  expect_refusal([&] { return from(0).merge(from(0)); }, "overlap");
  expect_refusal([&] { return from().merge(from(4)); }, "overlap");
  expect_refusal([&] { return from(7).merge(from()); }, "gap");
  expect_refusal([&] { return from(6).result(); }, "missing");
  EXPECT_EQ(from(6).merge(from()).merge(from(12)).result(), 18);
  EXPECT_EQ(from().merge(from()).merge(from(0)).result(), 18);
  EXPECT_EQ((wf::partial<float, wf::exact_sum>().merge(from(6)).merge(from(0)).result()), 12);
}

TEST(BadMerges, SurviveAnOperatorThatThrows) {
  const auto join = [](const std::string& a, const std::string& b) {
    return a.size() + b.size() > 3 ? throw std::length_error("long") : a + b;
  };
  const std::vector<std::string> letters = {"a", "b", "c"};
  auto text = wf::partial_for(letters, join);
  expect_refusal([&] { return text.result(); }, "no item is present");
  text.add(wf::cpu{}, letters);
  EXPECT_THROW(text.add(wf::cpu{}, letters), std::length_error);
  EXPECT_EQ(text.result(), "abc");
}

TEST(PartialBytes, KeepEachPartsOwnMask) {
  const std::vector x = {1, 2, 3};
  const std::vector<char> none = {0, 0, 0};
  const auto pairs = wf::zip(wf::masked(x, none), x);
  const auto op = wf::each(wf::max{}, wf::sum{});
  auto both = wf::partial_for(pairs, op);
  const auto bytes = both.add(wf::cpu{}, pairs).to_bytes();
  EXPECT_EQ(decltype(both)::from_bytes(bytes, op).result(), wf::reduce(wf::cpu{}, pairs, op));
  expect_refusal([&] { return decltype(wf::partial_for(wf::zip(x, x), op))::from_bytes(bytes, op); },
                 "masks of their own");
}

TEST(PartialBytes, AreRefusedByName) {
  const auto good = ones(3, 100).to_bytes();
  const auto changed = [&](size_t place, int value) {
    auto bytes = good;
    bytes[place] ^= static_cast<std::byte>(value);
    return bytes;
  };
  for (size_t size = 0; size < good.size(); ++size)
    expect_refusal([&] { return float_sum::from_bytes(std::span(good).first(size)); }, "truncated");
  expect_refusal([&] { return float_sum::from_bytes(changed(0, 1)); }, "not a stored partial");
  expect_refusal([&] { return float_sum::from_bytes(changed(8, 2)); }, "version 3, which is newer");
  expect_refusal([&] { return float_sum::from_bytes(changed(90, 4)); }, "checksum");
  expect_refusal([&] { return wf::partial<float, wf::max>::from_bytes(good); }, "float32:plus<float32>");
  expect_refusal([&] { return wf::partial<wf::float16, wf::sum>::from_bytes(good); }, "float16:plus<float32>");
  for (size_t bit = 0; bit < 8 * good.size(); ++bit)
    expect_refusal([&] { return float_sum::from_bytes(changed(bit / 8, 1 << (bit % 8))); }, "");
}

template <class Item, class Op>
auto sample(const char* name, Op op) {
  std::ifstream file(std::filesystem::path(__FILE__).replace_filename(name), std::ios::binary);
  return wf::partial<Item, Op>::from_bytes(std::vector<char>(std::istreambuf_iterator(file), {}), op);
}

/// Each sample holds the first 777 items of the published series.
TEST(PartialBytes, OfEveryVersionStillOpen) {
  const auto series =
      generated(1000, [](int64_t i) { return (i % 2 == 1 ? -1.0F : 1.0F) / static_cast<float>(i + 1); });
  const auto rest = std::span(series).subspan(777);
  EXPECT_EQ(std::bit_cast<uint32_t>(sample<float>("version_1/sum.bin", wf::sum{}).add(wf::cpu{}, rest).result()),
            0x3f315159);
  const auto op = wf::fuse(wf::argmin{}, wf::var{1}, wf::exact_sum{});
  EXPECT_EQ(sample<float>("version_1/fused.bin", op).add(wf::cpu{}, rest).result(), wf::reduce(wf::cpu{}, series, op));
  EXPECT_EQ(sample<float>("version_2/placed.bin", wf::exact_sum{}).add(wf::cpu{}, rest).result(),
            wf::reduce(wf::cpu{}, series, wf::exact_sum{}));

  const auto factors = generated(1000, [&](int64_t i) { return 1 + (series[i] / 2); });
  const auto products = wf::fuse(wf::prod{}, wf::max{}, wf::multiplies{}, wf::skip_nan(wf::prod{}));
  for (const char* name : {"version_1/products.bin", "version_2/products.bin"}) {
    EXPECT_EQ(sample<float>(name, products).add(wf::cpu{}, std::span(factors).subspan(777)).result(),
              wf::reduce(wf::cpu{}, factors, products));
  }
}

/// Damage that the checksum cannot show. Whatever opens must be whole, and the sanitizers watch the rest.
TEST(PartialBytes, SurviveFuzzing) {
  const std::vector items(3 * 11 * 2, 1.0F);
  const std::vector seeds = {ones(3, 100).to_bytes(), float_sum().to_bytes(),
                             float_sum({}, 5).add(wf::cpu{}, wf::strided(items, {3, 11, 2}), 1).to_bytes()};
  std::mt19937 random(1);
  int opened = 0;
  for (int round = 0; round < 20'000; ++round) {
    auto bytes = seeds[round % 3];
    if (random() % 4 == 0) bytes.resize(52 + (random() % 200));
    for (uint32_t edits = random() % 3; edits > 0; --edits) {
      constexpr int values[] = {0, 1, 2, 0x40, 0x7f, 0x80, 0xff};
      bytes[8 + (random() % (std::min<size_t>(bytes.size(), 72) - 8))] = static_cast<std::byte>(values[random() % 7]);
    }
    const uint64_t size = bytes.size();
    std::memcpy(&bytes[16], &size, 8);
    const uint32_t sum = wf::detail::checksum(bytes.data(), size - 4);
    std::memcpy(&bytes[size - 4], &sum, 4);
    try {
      const auto part = float_sum::from_bytes(bytes);
      ASSERT_EQ(part.to_bytes().size(), size);
      if (part.shape().size() == 0) static_cast<void>(part.result(wf::shard_only));
      ++opened;
    } catch (const wf::invalid_argument& refusal) {
      ASSERT_THAT(refusal.what(), testing::HasSubstr("from_bytes"));
    }
  }
  EXPECT_GT(opened, 2000);
  EXPECT_LT(opened, 18'000);
}

}  // namespace
