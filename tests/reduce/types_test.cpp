// The accumulator rule, empty input, outputs, and users' own types.
#include <complex>

#include "support/backend.hpp"
#include "support/items.hpp"
#include "support/oracle.hpp"

namespace {

template <class Expected, class Op, class... InitAndItem>
constexpr bool accumulates_in = std::is_same_v<wf::accumulator_t<Op, InitAndItem...>, Expected>;

static_assert(accumulates_in<double, wf::plus, int, double>);
static_assert(accumulates_in<int, wf::plus, std::uint8_t>);
static_assert(accumulates_in<int, std::plus<>, int, std::int32_t>);
static_assert(accumulates_in<float, wf::plus, float, int64_t>);
static_assert(accumulates_in<float, wf::plus, wf::float16>);
static_assert(accumulates_in<float, wf::maximum, wf::bfloat16>);
static_assert(accumulates_in<short, std::plus<short>, int64_t>);
static_assert(accumulates_in<bool, wf::logical_or, double>);
static_assert(accumulates_in<std::complex<double>, wf::plus, double, std::complex<float>>);
static_assert(accumulates_in<int64_t, wf::sum, int, std::int8_t>);
static_assert(accumulates_in<double, wf::sum, double, float>);
static_assert(accumulates_in<double, decltype(wf::accumulate_as<double>(wf::sum{})), float>);
static_assert(wf::reducer<wf::argmax, float> && !wf::reducer<wf::plus, float>);

TEST(Accumulator, IsNotNarrowedByTheInit) {
  EXPECT_EQ(reduced<int64_t>({(int64_t{1} << 32) + 5, 1}, 0, wf::plus{}), 4'294'967'302);
}

TEST(Accumulator, CanBeNamed) {
  EXPECT_EQ(reduced<float>({0x1p24F, 1, 1, 1}, wf::accumulate_as<double>(wf::sum{})), 16'777'219.0);
  EXPECT_EQ(reduced(std::vector<int>(9001, 100), wf::accumulate_as<std::int8_t>(wf::plus{})),
            static_cast<std::int8_t>(900'100));
}

TEST(Output, ConvertsTheResultOnce) {
  const buffer<float> out = {0};
  wf::reduce_into(where(), buffer<int>{3, 4, 5}, out, 0, wf::plus{});
  EXPECT_EQ(out.read(0), 12.0F);

  const buffer<wf::float16> half = {wf::float16(0)};
  wf::reduce_into(where(), buffer<float>{2048, 1, 0, 1}, half.data(), wf::sum{});
  EXPECT_EQ(half.read(0), 2050.0F);
}

TEST(Output, NeverReachesTheOperator) {
  const buffer<unordered> out = {unordered()};
  wf::reduce_into(where(), buffer<int>{8, 6, 7}, out, INT32_MAX, one_type_minimum{});
  EXPECT_EQ(out.read(0).value, 6);
}

TEST(Output, MayBePartOfTheInput) {
  const auto items = copy_of(std::vector(50'000, 1));
  wf::reduce_into(where(), items, items.data(), wf::sum{});
  EXPECT_EQ(items.read(0), 50'000);
}

TEST(Output, OfTheWrongLengthIsRefused) {
  const buffer<int> out = {7, 7};
  expect_refusal([&] { wf::reduce_into(where(), buffer<int>{1}, out, wf::sum{}); }, "holds 2 items");
  expect_refusal([] { wf::reduce_into(where(), buffer<int>{1}, static_cast<int*>(nullptr), wf::sum{}); }, "null");
  EXPECT_THAT(out.read(), testing::ElementsAre(7, 7));
}

TEST(Empty, GivesTheInit) { EXPECT_EQ(reduced<int64_t>({}, 7, wf::plus{}), 7); }

TEST(Empty, IsAllThatOrElseReplaces) {
  EXPECT_EQ(reduced<int>({}, wf::or_else(wf::max{}, 0)), 0);
  EXPECT_EQ(reduced<int>({-4, -2}, wf::or_else(wf::max{}, 0)), -2);
}

TEST(Empty, IsRefusedWithoutAResult) {
  expect_refusal([] { return reduced<affine>({}, compose{}); }, "or_else");
}

TEST(UsersType, IsNeverUsedUnconstructed) {
  for (const int64_t count : {5, 33, 1025, 20'001}) {
    const auto items = generated(count, [](int64_t i) { return tagged(static_cast<int>(i + 1)); });
    EXPECT_EQ(reduced(items, tagged(1), std::plus<>{}).value(), 1 + (count * (count + 1) / 2));
  }
}

template <class Lane, int Lanes>
struct record {
  Lane lanes[Lanes];
  bool operator==(const record&) const = default;
};

struct mix_lanes {
  template <class Lane, int Lanes>
  WARPFOLD_HOST_DEVICE record<Lane, Lanes> operator()(record<Lane, Lanes> a, const record<Lane, Lanes>& b) const {
    for (int i = 0; i < Lanes; ++i) a.lanes[i] = static_cast<Lane>(mix{}(a.lanes[i], b.lanes[i]));
    return a;
  }
};

template <class Lane, int Lanes>
void expect_records_fold(std::initializer_list<int64_t> sizes) {
  for (const int64_t count : sizes) {
    std::vector<record<Lane, Lanes>> items(count + 1);
    std::memcpy(items.data(), noisy<Lane>((count + 1) * Lanes).data(), (count + 1) * sizeof(items[0]));
    const auto copy = copy_of(items);
    for (const int skipped : {0, 1}) {
      EXPECT_TRUE(wf::reduce(where(), wf::range(copy.data() + skipped, count), mix_lanes{}) ==
                  (serial_fold<record<Lane, Lanes>>(items.data() + skipped, count, mix_lanes{})))
          << count << " items from " << skipped;
    }
  }
}

TEST(UsersType, MayHaveAnOddSize) {
  expect_records_fold<std::uint8_t, 3>({1, 513, 40'001});
  expect_records_fold<uint32_t, 3>({1, 513, 10'001});
  expect_records_fold<uint32_t, 10>({1, 513, 5001});
}

TEST(UsersType, MayFillAKibibyte) { expect_records_fold<uint32_t, 256>({3, 300}); }

struct opted_in {
  WARPFOLD_HOST_DEVICE int operator()(int a, int b) const { return a > b ? a : b; }
};

template <class Half>
void expect_rounding_as_the_constructor() {
  // Every half, and beside each the floats around its tie with the next.
  const auto floats = generated(4 << 16, [](int64_t i) {
    const float low = std::bit_cast<Half>(static_cast<std::uint16_t>(i / 4));
    const float high = std::bit_cast<Half>(static_cast<std::uint16_t>((i / 4) + 1));
    const float tie = std::isinf(high) ? low * (1 + 0x1p-12F) : low + ((high - low) / 2);
    return i % 4 == 0 ? low : std::bit_cast<float>(static_cast<uint32_t>(bits(tie) + (i % 4) - 2));
  });
  const int64_t step = on_real_device ? 1 : 127;
  const auto sample = generated(std::ssize(floats) / step, [&](int64_t i) { return floats[i * step]; });
  const auto out = copy_of(std::vector(sample.size(), Half(0)));
  wf::segmented_reduce(where(), copy_of(sample), wf::iota(std::ssize(sample) + 1), out, wf::sum{});
  const auto found = out.read();
  for (size_t i = 0; i < sample.size(); ++i) ASSERT_EQ(found[i].bits, Half(sample[i]).bits) << sample[i];
}

TEST(Halves, AreStoredWithOneRoundingToNearest) {
  expect_rounding_as_the_constructor<wf::float16>();
  expect_rounding_as_the_constructor<wf::bfloat16>();
}

}  // namespace

template <>
struct wf::operator_traits<opted_in> {
  static constexpr operator_kind kind = operator_kind::maximum;
};

TEST(UsersOperator, CanDeclareItsKind) {
  EXPECT_EQ(reduced<int>({3, -9, 5}, opted_in{}), 5);
  EXPECT_EQ(reduced<int>({}, opted_in{}), INT32_MIN);
}
