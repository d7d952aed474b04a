#include <omp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "support/backend.hpp"
#include "support/items.hpp"
#include "support/oracle.hpp"

namespace {

class Threads : public testing::Test {
 protected:
  std::vector<float> items = noisy<float>(700'001);
  uint32_t expected = bits(serial_fold<float>(items.data(), std::ssize(items), std::plus<>{}));

  [[nodiscard]] uint32_t sum_on(int threads) const { return bits(wf::reduce(wf::cpu{threads}, items, wf::sum{})); }
};

TEST_F(Threads, ChangeNoBit) {
  for (const int threads : {0, 1, 2, 3, 5, 8, 41}) EXPECT_EQ(sum_on(threads), expected) << threads;
}

TEST_F(Threads, ChangeNoBitOfAScan) {
  const auto sums = serial_scan(0, std::ssize(items), [&](int64_t i) { return items[i]; }, std::plus<>{});
  for (const int threads : {1, 2, 5, 41}) {
    std::vector<float> out = items;
    wf::inclusive_scan(wf::cpu{threads}, out, out, wf::sum{});
    EXPECT_TRUE(out == sums) << threads;
  }
}

TEST_F(Threads, ChangeNoTie) {
  items[100'000] = items[400'000] = items[700'000] = 1e9F;
  for (const int threads : {1, 2, 5}) EXPECT_EQ(wf::reduce(wf::cpu{threads}, items, wf::argmax{}).index, 100'000);
}

TEST_F(Threads, AreAllUsed) {
  const auto own_bit = wf::transform(items, [](float /*item*/) { return 1 << omp_get_thread_num(); });
  EXPECT_EQ(wf::reduce(wf::cpu{4}, own_bit, wf::bit_or{}), 0b1111);
}

TEST_F(Threads, WorkInsideACallersParallelRegion) {
  uint32_t results[3] = {};
#pragma omp parallel for num_threads(3)
  for (uint32_t& result : results) result = sum_on(4);
  EXPECT_THAT(results, testing::Each(expected));
}

TEST_F(Threads, WorkInAForkedChild) {
  ASSERT_EQ(sum_on(4), expected);
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_EQ(wf::reduce(wf::cpu{1}, wf::range(items.data(), 1), wf::sum{}), items[0]);
  });
  for (int round = 0; round < 20; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(sum_on(4) == expected ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

TEST_F(Threads, LeaveAForkedChildItsOwnOpenMP) {
  ASSERT_EQ(sum_on(4), expected);
  const pid_t child = fork();
  if (child == 0) {
    alarm(10);
    int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
    threads = 1;
    _exit(threads == 2 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(sum_on(4), expected);
}

TEST_F(Threads, PassOnAnOperatorsException) {
  items[500'000] = not_a_number;
  const auto picky = [](float a, float b) { return std::isnan(a + b) ? throw std::domain_error("NaN") : a + b; };
  float out = 7;
  EXPECT_THROW(wf::reduce_into(wf::cpu{4}, items, &out, picky), std::domain_error);
  EXPECT_EQ(out, 7);
  EXPECT_THROW(wf::inclusive_scan(wf::cpu{4}, items, items, picky), std::domain_error);
}

TEST_F(Threads, CannotBeNegative) {
  expect_refusal([&] { return sum_on(-2); }, "-2 threads");
}

}  // namespace
