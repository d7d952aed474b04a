#include <algorithm>

#include <numeric>

#include "support/items.hpp"
#include "support/oracle.hpp"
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

}  // namespace
