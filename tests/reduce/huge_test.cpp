// Past the ends of 32-bit arithmetic, and other large inputs. Built with optimisation and without sanitizers, to be
// quick.
#include "support/shapes.hpp"

namespace {

constexpr int64_t past_32_bits = (int64_t{1} << 32) + 4099;

/// 1 everywhere but at `peak`.
struct spike {
  int64_t peak;
  WARPFOLD_HOST_DEVICE int operator()(int64_t i) const { return i == peak ? 5 : 1; }
};

TEST(Huge, CountsAtTheTopOfInt32AndBeyond) {
  for (const int64_t count : {int64_t{INT32_MAX}, past_32_bits}) {
    EXPECT_EQ(wf::reduce(where(), wf::transform(wf::iota(count), spike{-1}), wf::sum{}), count);
  }
}

TEST(Huge, GivesIndicesPast32Bits) {
  const auto items = wf::transform(wf::iota(past_32_bits), spike{past_32_bits - 2000});
  EXPECT_EQ(wf::reduce(where(), items, wf::argmax{}), (wf::indexed<int>{5, past_32_bits - 2000}));
}

TEST(Huge, SegmentsBeginAndEndPast32Bits) {
  const buffer<int64_t> offsets = {0, 5, past_32_bits - 300, past_32_bits - 3, past_32_bits};
  const buffer<int64_t> out = {0, 0, 0, 0};
  wf::segmented_reduce(where(), wf::transform(wf::iota(past_32_bits), spike{past_32_bits - 100}), offsets, out,
                       wf::sum{});
  EXPECT_THAT(out.read(), testing::ElementsAre(5, past_32_bits - 305, 301, 3));
}

TEST(Huge, ColumnsKeepTheOrderWhenVeryManyOrVeryLong) {
  const auto items = noisy<uint32_t>(9 * 524'333);
  const auto copy = copy_of(items);
  for (const auto& [rows, columns] : {std::pair<int64_t, int64_t>{17, 131'111}, {9, 524'333}, {16, 45}, {33'001, 33}}) {
    const auto out = output_for<uint32_t>(columns);
    wf::reduce_axes(where(), wf::strided(copy, {rows, columns}, {columns, 1}), {0}, out, mix{});
    const auto of_column = [&, length = rows, pitch = columns](int64_t column) {
      return serial_fold(0, length, [&](int64_t row) { return items[(row * pitch) + column]; }, mix{});
    };
    EXPECT_TRUE(holds(out, generated(columns, of_column))) << rows;
  }
}

#ifdef __CUDACC__
struct nearly_one {
  WARPFOLD_HOST_DEVICE double operator()(int64_t /*i*/) const { return 1 - 0x1p-53; }
};

TEST(Huge, SumsExactlyAndCountsForStatistics) {
  const auto items = wf::transform(wf::iota(past_32_bits), nearly_one{});
  EXPECT_EQ(wf::reduce(where(), items, wf::exact_sum{}), nearly_one{}(0) * past_32_bits);
  const auto [count, mean, var] =
      wf::reduce(where(), wf::iota(past_32_bits), wf::fuse(wf::count{}, wf::mean{}, wf::var{}));
  EXPECT_EQ(count, past_32_bits);
  EXPECT_DOUBLE_EQ(mean, (past_32_bits - 1) / 2.0);
  EXPECT_NEAR(var / past_32_bits / past_32_bits, 1.0 / 12, 1e-15);
}
#endif

// The emulator would take minutes over each of these.
#if !WARPFOLD_HAS_GPU || defined(__CUDACC__)
/// Constant over ranges of 2^20, which lets the oracle work each range out by doubling.
struct range_number {
  WARPFOLD_HOST_DEVICE std::uint16_t operator()(int64_t i) const { return static_cast<std::uint16_t>(i >> 20); }
};

TEST(Huge, KeepsTheOrder) {
  const auto range_total = [](int64_t item_range) {
    auto total = static_cast<uint32_t>(item_range);
    if (item_range == 4096) return serial_fold(0, 4099, [=](int64_t /*i*/) { return total; }, mix{});
    for (int level = 0; level < 20; ++level) total = mix{}(total, total);
    return total;
  };
  EXPECT_EQ(wf::reduce(where(), wf::transform(wf::iota(past_32_bits), range_number{}), mix{}),
            serial_fold(0, 4097, range_total, mix{}));
}

TEST(Huge, RunsOfKeysPass31Bits) {
  constexpr int64_t count = (int64_t{1} << 31) + 7;
  const buffer<int> keys = {0, 0, 0};
  const buffer<int64_t> out = {0, 0, 0};
  const buffer<int64_t> runs = {0};
  wf::reduce_by_key(where(), wf::transform(wf::iota(count), spike{count - 7}),
                    wf::transform(wf::iota(count), spike{-1}), keys.data(), out.data(), runs, wf::sum{});
  EXPECT_EQ(runs.read(0), 3);
  EXPECT_THAT(keys.read(), testing::ElementsAre(1, 5, 1));
  EXPECT_THAT(out.read(), testing::ElementsAre(2'147'483'648, 1, 6));
}

/// An output with no storage, which keeps only the results that are not 1, and where they were.
struct exceptions {
  int64_t* found;
  int64_t place = 0;

  WARPFOLD_HOST_DEVICE exceptions operator+(int64_t more) const { return {found, place + more}; }
  WARPFOLD_HOST_DEVICE exceptions operator*() const { return *this; }
  // NOLINTNEXTLINE(*-unconventional-assign-operator)
  WARPFOLD_HOST_DEVICE void operator=(int64_t result) const {
    if (result != 1) *found += place * result;
  }
};

TEST(Huge, SegmentsNumberMoreThan31Bits) {
  constexpr int64_t count = (int64_t{1} << 31) + 4099;
  const buffer<int64_t> found = {0};
  wf::segmented_reduce(where(), wf::transform(wf::iota(count), spike{count - 2}), wf::iota(count + 1),
                       exceptions{found.data()}, wf::sum{});
  EXPECT_EQ(found.read(0), 5 * (count - 2));
}

/// An output with no storage, which notes a result that is not one more than its place, and the last result.
struct counting_check {
  int64_t* wrong_and_last;
  int64_t place = 0;

  WARPFOLD_HOST_DEVICE counting_check operator+(int64_t more) const { return {wrong_and_last, place + more}; }
  WARPFOLD_HOST_DEVICE counting_check operator*() const { return *this; }
  // NOLINTNEXTLINE(*-unconventional-assign-operator)
  WARPFOLD_HOST_DEVICE void operator=(int64_t result) const {
    if (result != place + 1) wrong_and_last[0] = 1;
    if (place == (int64_t{1} << 32) + 2) wrong_and_last[1] = result;
  }
};

TEST(Huge, ScansPass32Bits) {
  const buffer<int64_t> seen = {0, 0};
  wf::inclusive_scan(where(), wf::transform(wf::iota((int64_t{1} << 32) + 3), spike{-1}), counting_check{seen.data()},
                     wf::sum{});
  EXPECT_THAT(seen.read(), testing::ElementsAre(0, 4'294'967'299));
}

TEST(Huge, ReadsAnArrayPast4GiB) {
  // Untouched host pages are zero and take no memory.
#ifdef __CUDACC__
  const auto memory = allocate(past_32_bits);
  check(cudaMemset(memory.get(), 0, past_32_bits));
#else
  const std::shared_ptr<void> memory(std::calloc(past_32_bits, 1), std::free);
#endif
  auto* const items = static_cast<std::int8_t*>(memory.get());
  const std::int8_t peak = 9;
  copy_bytes(items + past_32_bits - 2000, &peak, 1);
  EXPECT_EQ(wf::reduce(where(), wf::range(items + 1, past_32_bits - 1), wf::argmax{}).index, past_32_bits - 2001);
}
#endif

#ifdef __CUDACC__
TEST(Huge, AxesPass32Bits) {
  constexpr int64_t side = 65'539;
  const auto items = wf::transform(wf::iota(side * side), spike{(side * side) - 2});
  const auto out = copy_of(std::vector<wf::indexed<int>>(side));
  wf::reduce_axes(where(), wf::strided(items, {side, side}, {1, side}), {0, 1}, out.data(), wf::argmax{});
  EXPECT_EQ(out.read(0), (wf::indexed<int>{5, (side * (side - 1)) - 1}));
  wf::reduce_axes(where(), wf::strided(items, {side, side}), {0}, out, wf::argmax{});
  EXPECT_EQ(out.read(side - 2), (wf::indexed<int>{5, side - 1}));
}

/// Wraps, so that an array of 2^32 items takes only 8 GiB.
struct is_not_its_count {
  WARPFOLD_HOST_DEVICE bool operator()(std::uint16_t result, int64_t place) const {
    return result != static_cast<std::uint16_t>((place < 5 ? place + 1 : place - 4) * 0x0101);
  }
};

TEST(Huge, SegmentsAreScannedInPlacePast32Bits) {
  const auto memory = allocate(2 * past_32_bits);
  check(cudaMemset(memory.get(), 1, 2 * past_32_bits));
  const auto items = wf::range(static_cast<std::uint16_t*>(memory.get()), past_32_bits);
  const buffer<int64_t> offsets = {0, 5, past_32_bits};
  wf::segmented_inclusive_scan(where(), items, offsets, static_cast<std::uint16_t*>(memory.get()), wf::plus{});
  EXPECT_EQ(wf::reduce(where(), wf::transform(wf::zip(items, wf::iota(past_32_bits)), is_not_its_count{}), wf::sum{}),
            0);
}

TEST(Huge, BatchesChangeNoRow) {
  const auto row = copy_of(generated(65'536, [](int64_t i) {
    return i == 0 ? 0x1p24F : i < 3 ? 1.0F : i == 3 ? -0x1p24F : 0.0F;
  }));
  const auto out = copy_of(std::vector(4096, 0.0F));
  wf::reduce_axes(where(), wf::strided(row, {4096, 65'536}, {0, 1}), {1}, out, wf::sum{});
  EXPECT_THAT(out.read(), testing::Each(1.0F));
}
#endif

}  // namespace
