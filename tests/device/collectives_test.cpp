#include <algorithm>

#include <numeric>

#include "support/shapes.hpp"
#include "support/streams.hpp"

namespace {

// These stand for threadIdx and __shared__, which the emulator lacks.
using wf::detail::simt::shared;
using wf::detail::simt::thread_index;

__global__ void seven_each(const uint32_t* items, uint32_t* out) {
  uint32_t mine[7];
  for (int k = 0; k < 7; ++k) mine[k] = items[(7 * thread_index()) + k];
  out[thread_index()] = wf::thread_reduce(mine, mix{});
}

TEST(ThreadReduce, FollowsTheOrder) {
  const auto items = noisy<uint32_t>(14);
  const auto input = copy_of(items);
  const buffer<uint32_t> out = {0, 0};
  launch(seven_each, 2, nullptr, input.data(), out.data());
  EXPECT_THAT(out.read(), testing::ElementsAre(serial_fold<uint32_t>(items.data(), 7, mix{}),
                                               serial_fold<uint32_t>(items.data() + 7, 7, mix{})));
}

/// Group g takes `counts[g]` items. A group whose count is negative does not call at all.
template <int Lanes, class T, class Op>
__global__ void each_group(const T* items, const int* counts, Op op, T* out) {
  const int count = counts[thread_index() / Lanes];
  if (count >= 0) out[thread_index()] = wf::warp_reduce<Lanes>(items[thread_index()], op, count);
}

template <int Lanes, class T, class Op>
void expect_groups(const std::vector<T>& items, Op op) {
  const auto input = copy_of(items);
  const auto counts =
      generated(1024 / Lanes, [](int64_t g) { return g % 37 == 33 ? -1 : static_cast<int>(g % Lanes) + 1; });
  const auto out = copy_of(items);
  launch(each_group<Lanes, T, Op>, 1024, nullptr, input.data(), copy_of(counts).data(), op, out.data());
  const auto expected = generated(1024, [&](int64_t i) {
    return counts[i / Lanes] < 0 ? items[i] : serial_fold<T>(&items[i / Lanes * Lanes], counts[i / Lanes], op);
  });
  EXPECT_TRUE(out.read() == expected) << Lanes << " lanes";
}

TEST(WarpReduce, GivesEveryLaneTheFoldOfItsGroup) {
  expect_groups<32>(noisy<uint32_t>(1024), mix{});
  expect_groups<8>(noisy<uint32_t>(1024), mix{});
  expect_groups<1>(noisy<uint32_t>(1024), mix{});
  expect_groups<32>(noisy<double>(1024), wf::plus{});
  expect_groups<32>(noisy<uint64_t>(1024), std::plus<>{});
  expect_groups<4>(noisy<int>(1024), wf::minimum{});
  expect_groups<16>(noisy<int64_t>(1024), wf::maximum{});
}

/// Reuses its storage with no barrier in between.
template <int Threads, class T, class Op>
__global__ void each_count(const T* items, Op op, const int* counts, int rounds, wf::result_t<Op, T>* out) {
  auto& storage = shared<wf::block_storage<Threads, wf::accumulator_t<Op, T>>>();
  for (int round = 0; round < rounds; ++round) {
    out[(round * Threads) + thread_index()] =
        wf::block_reduce<Threads>(storage, items[thread_index()], op, counts[round]);
  }
}

template <int Threads, class T, class Op, class Expected>
void expect_block(const std::vector<T>& items, Op op, std::vector<int> counts, const Expected& expected) {
  counts.push_back(Threads);
  const auto rounds = static_cast<int>(counts.size());
  const auto out = copy_of(std::vector<wf::result_t<Op, T>>(counts.size() * Threads));
  launch(each_count<Threads, T, Op>, Threads, nullptr, copy_of(items).data(), op, copy_of(counts).data(), rounds,
         out.data());
  EXPECT_TRUE(out.read() == generated(std::ssize(out), [&](int64_t i) { return expected(counts[i / Threads]); }))
      << Threads;
}

TEST(BlockReduce, FollowsTheOrderInBlocksOfAnySize) {
  const auto items = noisy<uint32_t>(1024);
  const auto expected = [&](int count) { return serial_fold<uint32_t>(items.data(), count, mix{}); };
  expect_block<1>(items, mix{}, {}, expected);
  expect_block<20>(items, mix{}, {1, 7, 19}, expected);
  expect_block<97>(items, mix{}, {1, 32, 33, 65, 96}, expected);
  expect_block<1024>(items, mix{}, {31, 161, 513, 993, 1023}, expected);
}

TEST(BlockReduce, TakesReducersAndNoItems) {
  const auto items = noisy<int>(200);
  expect_block<200>(items, wf::sum{}, {0, 1, 33, 193},
                    [&](int count) { return std::accumulate(items.begin(), items.begin() + count, int64_t{0}); });
  expect_block<200>(items, wf::argmin{}, {1, 33, 193}, [&](int count) {
    const auto best = std::min_element(items.begin(), items.begin() + count);
    return wf::indexed<int>{*best, best - items.begin()};
  });
}

TEST(BlockReduce, GivesTheOperatorOnlyRealNeighbours) {
  const buffer<int> strays = {0};
  const auto items = generated(160, [](int64_t i) { return interval{static_cast<int>(i), static_cast<int>(i + 1)}; });
  expect_block<160>(items, join_touching{strays.data()}, {1, 33, 97}, [](int count) { return interval{0, count}; });
  EXPECT_EQ(strays.read(0), 0);
}

__global__ void describe_block(const float* items, wf::tuple<float, float>* out) {
  const auto op = wf::skip_nan(wf::fuse(wf::stddev{}, wf::exact_sum{}));
  auto& storage = shared<wf::block_storage<96, wf::accumulator_t<decltype(op), float>>>();
  out[thread_index()] = wf::block_reduce<96>(storage, items[thread_index()], op);
}

TEST(BlockReduce, TakesFusedStatistics) {
  auto items = noisy<float>(96);
  items[40] = not_a_number;
  const auto out = output_for<wf::tuple<float, float>>(96);
  launch(describe_block, 96, nullptr, copy_of(items).data(), out.data());
  EXPECT_THAT(out.read(),
              testing::Each(wf::reduce(wf::cpu{}, items, wf::skip_nan(wf::fuse(wf::stddev{}, wf::exact_sum{})))));
}

/// The state of `prod` is wider than that of `sum`, and they share storage with no barrier in between.
__global__ void multiply_then_add(const float* items, wf::tuple<float, float>* out) {
  auto& storage = shared<wf::block_storage<128, float>>();
  const float product = wf::block_reduce<128>(storage, items[thread_index()], wf::prod{});
  out[thread_index()] = {product, wf::block_reduce<128>(storage, 1.0F, wf::sum{})};
}

TEST(BlockReduce, HasRoomForAProductsExponent) {
  const auto items = generated(128, [](int64_t i) { return i < 64 ? 0x1p100F : 0x1p-100F; });
  const auto out = output_for<wf::tuple<float, float>>(128);
  launch(multiply_then_add, 128, nullptr, copy_of(items).data(), out.data());
  EXPECT_THAT(out.read(), testing::Each(wf::tuple(1.0F, 128.0F)));
}

struct both_scans {
  uint32_t inclusive, exclusive;
  bool operator==(const both_scans&) const = default;
};

both_scans scans_at(const uint32_t* items, int64_t place, int64_t count) {
  const auto leaf = [&](int64_t i) { return items[i]; };
  return {mixed(0, std::min(place + 1, count), leaf), mixed(0, std::min(place, count), leaf)};
}

/// Group g takes g % (Lanes + 1) items.
template <int Lanes>
__global__ void scan_groups(const uint32_t* items, both_scans* out) {
  const auto op = wf::or_else(mix{}, uint32_t{no_items});
  const int count = thread_index() / Lanes % (Lanes + 1);
  const uint32_t mine = items[thread_index()];
  out[thread_index()] = {wf::warp_scan<Lanes>(mine, op, count),
                         wf::warp_exclusive_scan<Lanes>(mine, op, count == 5 ? Lanes + 9 : count)};
}

template <int Lanes>
void expect_group_scans() {
  const auto items = noisy<uint32_t>(1024);
  const auto out = output_for<both_scans>(1024);
  launch(scan_groups<Lanes>, 1024, nullptr, copy_of(items).data(), out.data());
  EXPECT_TRUE(holds(out, generated(1024,
                                   [&](int64_t i) {
                                     const int64_t count = i / Lanes % (Lanes + 1);
                                     const uint32_t* const group = &items[i / Lanes * Lanes];
                                     return both_scans{
                                         scans_at(group, i % Lanes, count).inclusive,
                                         scans_at(group, i % Lanes, count == 5 ? Lanes : count).exclusive};
                                   })))
      << Lanes << " lanes";
}

TEST(WarpScan, GivesEveryLaneTheFoldOfItsPrefix) {
  expect_group_scans<32>();
  expect_group_scans<8>();
  expect_group_scans<1>();
}

/// Reuses its storage with no barrier in between.
template <int Threads>
__global__ void scan_each_count(const uint32_t* items, const int* counts, int rounds, both_scans* out,
                                uint32_t* totals) {
  auto& storage = shared<wf::block_storage<Threads, uint32_t>>();
  const auto op = wf::or_else(mix{}, uint32_t{no_items});
  const uint32_t mine = items[thread_index()];
  for (int round = 0; round < rounds; ++round) {
    out[(round * Threads) + thread_index()] = {wf::block_scan<Threads>(storage, mine, op, counts[round]),
                                               wf::block_exclusive_scan<Threads>(storage, mine, op, counts[round])};
    totals[thread_index()] = wf::block_reduce<Threads>(storage, mine, op);
  }
}

template <int Threads>
void expect_block_scans(std::vector<int> counts) {
  counts.push_back(Threads);
  const auto items = noisy<uint32_t>(Threads);
  const auto out = output_for<both_scans>(std::ssize(counts) * Threads);
  const auto totals = output_for<uint32_t>(Threads);
  launch(scan_each_count<Threads>, Threads, nullptr, copy_of(items).data(), copy_of(counts).data(),
         static_cast<int>(counts.size()), out.data(), totals.data());
  EXPECT_TRUE(holds(
      out,
      generated(std::ssize(out), [&](int64_t i) { return scans_at(items.data(), i % Threads, counts[i / Threads]); })))
      << Threads;
  EXPECT_THAT(totals.read(), testing::Each(serial_fold<uint32_t>(items.data(), Threads, mix{})));
}

TEST(BlockScan, FollowsTheOrderInBlocksOfAnySize) {
  expect_block_scans<1>({0});
  expect_block_scans<20>({0, 1, 7, 19});
  expect_block_scans<97>({0, 1, 32, 33, 65, 96});
  expect_block_scans<1024>({161, 512, 993});
}

__global__ void scan_intervals(int count, int* strays, interval* out, int64_t* places) {
  const interval mine{thread_index(), thread_index() + 1};
  out[thread_index()] =
      wf::block_scan<160>(shared<wf::block_storage<160, interval>>(), mine, join_touching{strays}, count);
  places[thread_index()] = wf::warp_scan(thread_index() % 32 / 2, wf::argmax{}).index;
}

TEST(BlockScan, GivesTheOperatorOnlyRealNeighboursAndReducersTheirIndices) {
  const buffer<int> strays = {0};
  const auto out = output_for<interval>(160);
  const auto places = output_for<int64_t>(160);
  for (const int count : {1, 33, 97, 160}) {
    launch(scan_intervals, 160, nullptr, count, strays.data(), out.data(), places.data());
    EXPECT_TRUE(
        holds(out, generated(160, [&](int64_t i) { return interval{0, std::min(static_cast<int>(i + 1), count)}; })));
  }
  EXPECT_TRUE(holds(places, generated(160, [](int64_t i) { return i % 32 / 2 * 2; })));
  EXPECT_EQ(strays.read(0), 0);
}

}  // namespace
