// Futures on the CPU: their threads, their lifetimes, and calls that name no back end or a policy of the user's.
#include <sys/wait.h>

#include <filesystem>
#include <string>
#include <thread>

#include "support/latch.hpp"

// An exception's owners are counted inside libstdc++, where ThreadSanitizer cannot see that the last one follows the
// rest.
extern "C" const char* __tsan_default_suppressions() {  // NOLINT(bugprone-reserved-identifier)
  return "race:exception_ptr::_M_release";
}

namespace {

struct at_zero {
  bool operator==(const int* place) const { return *place == 0; }
};

TEST(HostIterators, ChooseTheCpu) {
  int x[] = {2, 3, 4, 0};
  const std::vector<int> y = {2, 3, 4};
  EXPECT_EQ(wf::async::reduce(x).get(), 9);
  EXPECT_EQ(wf::async::reduce(x, x + 2).get(), 5);
  EXPECT_EQ(wf::async::reduce(y.begin(), y.end(), 0.5).get(), 9.5);
  EXPECT_EQ(wf::async::reduce(&x[0], at_zero{}, 1, [](int a, int b) { return a * b; }).get(), 24);
  int out[4] = {};
  wf::when_all(wf::async::reduce_into(x, out + 0), wf::async::reduce_into(x, x + 2, out + 1),
               wf::async::reduce_into(x, out + 2, 1), wf::async::reduce_into(y.begin(), y.end(), out + 3, 5, wf::max{}))
      .wait();
  EXPECT_THAT(out, testing::ElementsAre(9, 5, 10, 5));
}

TEST(HostIterators, TakeAnyCopyableValue) {
  const std::vector<std::string> words = {"a long enough word to need the heap", "b"};
  auto first = wf::async::reduce(words);
  const auto second = wf::async::reduce(words, first);
  EXPECT_EQ(first.extract(), words[0] + "b");
  EXPECT_EQ(second.get(), words[0] + "b" + words[0] + "b");
  std::string pair[] = {"a", "b"};
  std::string out;
  wf::async::reduce_into(pair, &out, std::string("x")).wait();
  EXPECT_EQ(out, "xab");
}

TEST(Extracting, NeverTakesAValueFromUnderItsReader) {
  using boxes = std::vector<std::unique_ptr<int>>;
  const auto make = [](wf::cpu /*on*/) { return boxes(3); };
  auto first = wf::async::run(wf::cpu{}, make);
  first.then([](const boxes& /*value*/) {}).wait();
  EXPECT_EQ(first.extract().size(), 3);

  latch door;
  auto second = wf::async::run(wf::cpu{}, make);
  const auto size = second.then([&](const boxes& value) { return door.opened().wait(), value.size(); });
  expect_refusal([&] { return second.extract(); }, "still reads");
  door.open();
  EXPECT_EQ(size.get(), 3);
}

namespace mine {

struct policy {
  int calls = 0;
};

template <class First, class Last, class Init, class Op>
auto async_reduce(policy& self, First first, Last last, Init init, Op op) {
  ++self.calls;
  return wf::async::reduce(wf::cpu{1}, first, last, init, op);
}

template <class First, class Last, class Out, class Init, class Op>
auto async_reduce_into(policy& self, First first, Last last, Out out, Init init, Op op) {
  self.calls += 10;
  return wf::async::reduce_into(wf::cpu{1}, first, last, out, init, op);
}

}  // namespace mine

TEST(OwnPolicies, AreFoundByAdlAndGivenTheDefaults) {
  const std::vector<int> x = {2, 3, 4};
  mine::policy policy;
  EXPECT_EQ(wf::async::reduce(policy, x.begin(), x.end()).get(), 9);
  EXPECT_EQ(wf::async::reduce(policy, x, 1, wf::multiplies{}).get(), 24);
  EXPECT_EQ(wf::async::reduce(mine::policy{}, wf::range(x.data(), 2), 1).get(), 6);
  int out = 0;
  wf::async::reduce_into(policy, x.begin(), x.end(), &out, 1).wait();
  EXPECT_EQ(out, 10);
  EXPECT_EQ(policy.calls, 12);
}

auto live_threads() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

TEST(Workers, AreFewHoweverManyFuturesArePending) {
  const std::vector<int> x = {1, 2, 3};
  const auto before = live_threads();
  latch door;
  std::vector<wf::future<int>> all;
  all.reserve(5000);
  for (int i = 0; i < 5000; ++i) all.push_back(wf::async::reduce(wf::cpu{}.after(door.opened()), x, i));
  EXPECT_EQ(wf::async::reduce(x).get(), 6) << "work that is free to run must not wait behind them";
  EXPECT_LE(live_threads(), before + 5);
  door.open();
  for (int i = 0; i < 5000; ++i) ASSERT_EQ(all[i].get(), 6 + i);
  EXPECT_LE(live_threads(), before + 5);
}

TEST(Workers, FinishALongPendingChainWithoutRecursion) {
  latch door;
  auto chain = door.opened().then([] { return 0; });
  for (int link = 0; link < 50'000; ++link) chain = std::move(chain).then([](int value) { return value + 1; });
  door.open();
  EXPECT_EQ(chain.get(), 50'000);
}

int nested(int depth) {
  if (depth == 0) return 1;
  const auto half = [depth](wf::cpu /*on*/) { return nested(depth - 1); };
  const auto left = wf::async::run(wf::cpu{}, half).then([](int value) { return value; });
  const auto right = wf::async::run(wf::cpu{}, half);
  return left.get() + right.get();
}

TEST(Workers, MayWaitForOtherFutures) { EXPECT_EQ(nested(7), 128); }

TEST(Workers, PassOnAnOperatorsException) {
  const std::vector<int> x(300'000, 1);
  int out = 7;
  const auto picky = [](int a, int b) { return a + b > 1000 ? throw failure("too much") : a + b; };
  const auto failed = wf::async::reduce_into(wf::cpu{3}, x, &out, picky);
  EXPECT_THROW(failed.wait(), failure);
  EXPECT_THROW(failed.get(), failure);
  EXPECT_EQ(out, 7);
  const std::vector<int> indices = {0, -1};
  expect_refusal([&] { return wf::async::reduce(wf::cpu{}, wf::gather(x, indices)).get(); }, "index -1");
}

TEST(Dropping, WaitsForWorkThatBorrowsAndSwallowsItsFailure) {
  int out = 0;
  {
    const std::vector<int> x = {1, 2};
    const auto slowly = [](int a, int b) { return std::this_thread::sleep_for(std::chrono::milliseconds(30)), a + b; };
    const auto first = wf::async::reduce_into(x, &out, slowly);
    static_cast<void>(failing_after(first));
  }
  EXPECT_EQ(out, 3);
}

TEST(Workers, StartAfreshInAForkedChild) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer allows no threads after a fork";
#endif
  const std::vector<int> x = {1, 2, 3};
  const latch door;
  std::this_thread::sleep_for(std::chrono::milliseconds(50));  // AddressSanitizer's own locks must be free at the fork.
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    expect_refusal([&] { door.opened().wait(); }, "forked");
    expect_refusal([&] { return wf::async::reduce(wf::cpu{}.after(door.opened()), x).get(); }, "forked");
    _exit(wf::async::reduce(x).get() == 6 && !HasFailure() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
