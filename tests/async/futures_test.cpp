// What futures do on every back end.
#include <ranges>
#include <thread>

#include "support/items.hpp"
#include "support/latch.hpp"
#include "support/oracle.hpp"

namespace {

using testing::Each;

static_assert(!std::is_copy_constructible_v<wf::event> && std::is_nothrow_move_assignable_v<wf::event>);
static_assert(!std::is_copy_constructible_v<wf::future<int>> && std::is_nothrow_move_constructible_v<wf::future<int>>);

TEST(Futures, HaveTheBitsOfTheFixedOrder) {
  for (const int64_t count : {1, 33, 4097, 70'001}) {
    const auto items = noisy<float>(count);
    const auto x = copy_of(items);
    const float total = serial_fold<float>(items.data(), count, std::plus<>{});
    EXPECT_EQ(bits(wf::async::reduce(where(), x.begin(), x.end()).get()), bits(total));
    EXPECT_EQ(bits(wf::async::reduce(where(), x, 0.25F).get()), bits(0.25F + total));
    const buffer<float> out = {0};
    wf::async::reduce_into(where(), x.begin(), x.end(), out.begin(), 0.5F, wf::plus{}).wait();
    EXPECT_EQ(bits(out.read(0)), bits(0.5F + total));
  }
}

TEST(Futures, TakeEveryFormOfArguments) {
  const buffer<float> x = {0.5F, 4, 1};
  static_assert(std::is_same_v<decltype(wf::async::reduce(where(), x, 0)), wf::future<float>>);
  EXPECT_EQ(wf::async::reduce(where(), x).get(), 5.5F);
  EXPECT_EQ(wf::async::reduce(where(), x.begin(), x.end(), 1).get(), 6.5F);
  EXPECT_EQ(wf::async::reduce(where(), x.begin(), x.end(), 3.0F, std::multiplies<>{}).get(), 6);
  EXPECT_EQ(wf::async::reduce(where(), x, wf::minimum{}).get(), 0.5F);
  EXPECT_EQ(wf::async::reduce(where(), x.begin(), x.end(), wf::argmax{}).get().index, 1);
  EXPECT_EQ(wf::async::reduce(where(), std::span(x.data(), 2), wf::mean{}).get(), 2.25F);
  EXPECT_EQ(wf::async::reduce(where(), std::counted_iterator(x.begin(), 2), std::default_sentinel).get(), 4.5F);
  EXPECT_EQ(wf::async::reduce(where(), x.begin(), x.begin()).get(), 0);
  EXPECT_EQ(wf::async::reduce(where(), x.begin(), x.begin(), wf::or_else(wf::max{}, 7)).get(), 7);

  const buffer<float> out = {0, 0, 0};
  wf::when_all(wf::async::reduce_into(where(), x.begin(), x.end(), out.begin()),
               wf::async::reduce_into(where(), x, wf::range(out.begin() + 1, 1), 1),
               wf::async::reduce_into(where(), x, out.begin() + 2, wf::minimum{}))
      .wait();
  EXPECT_EQ(out.read(), (std::vector{5.5F, 6.5F, 0.5F}));
}

struct large_value {
  int lanes[200];
};

struct add_lanes {
  WARPFOLD_HOST_DEVICE large_value operator()(large_value a, const large_value& b) const {
    for (int i = 0; i < 200; ++i) a.lanes[i] += b.lanes[i];
    return a;
  }
};

TEST(Futures, HoldLargeValuesAndThoseWithConstructors) {
  large_value item{};
  std::ranges::fill(item.lanes, 2);
  const auto x = copy_of(std::vector(3, item));
  const auto first = wf::async::reduce(where(), x, add_lanes{});
  EXPECT_THAT(wf::async::reduce(where(), x, first, add_lanes{}).get().lanes, Each(12));

  const buffer<tagged> y = {tagged(2), tagged(3)};
  auto total = wf::async::reduce(where(), y, tagged(1));
  EXPECT_EQ(total.get().value(), 6);
  EXPECT_EQ(total.extract().value(), 6);
}

TEST(Futures, AreTheNextCallsInit) {
  const auto items = noisy<uint32_t>(37);
  const auto x = copy_of(items);
  const uint32_t total = serial_fold<uint32_t>(items.data(), 37, mix{});
  uint32_t expected = total;
  auto chain = wf::async::reduce(where(), x, mix{});
  for (int link = 0; link < 700; ++link) {
    chain = wf::async::reduce(where(), x, chain, mix{});
    expected = mix{}(expected, total);
  }
  EXPECT_EQ(chain.get(), expected);
}

TEST(Futures, WaitForWhatTheyFollowWithoutWaiting) {
  const buffer<int> x = {1, 2, 3};
  const buffer<int> out = {0};
  latch door;
  const auto written = wf::async::reduce_into(where().after(door.opened()), x, out);
  const auto read = wf::async::reduce(where().after(written), out, 100);
  const auto doubled = read.then([](int value) { return 2 * value; });
  const auto all = wf::when_all(written, doubled);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_FALSE(written.ready() || read.ready() || doubled.ready() || all.ready());
  door.open();
  all.wait();
  EXPECT_TRUE(written.ready() && read.ready() && doubled.ready() && all.ready());
  EXPECT_EQ(doubled.get(), 212);
}

TEST(Futures, OrderTheOtherAlgorithmsToo) {
  const auto x = copy_of(std::vector(1000, 1));
  const auto pause = [](wf::cpu /*on*/) { std::this_thread::sleep_for(std::chrono::milliseconds(20)); };
  const auto paused = wf::async::run(wf::cpu{}, pause);
  const auto scanned =
      wf::async::run(where().after(paused), [&](const auto& on) { wf::inclusive_scan(on, x, x, wf::plus{}); });
  EXPECT_EQ(wf::reduce(where().after(scanned), x, wf::plus{}), 500'500);

  const auto failed = failing_after(scanned);
  EXPECT_THROW(wf::inclusive_scan(where().after(scanned).after(failed), x, x, wf::plus{}), failure);
  EXPECT_EQ(x.read(999), 1000);
}

TEST(Futures, PassOnTheFirstFailureOfWhatTheyFollowWithoutWaiting) {
  const buffer<int> x = {1, 2, 3};
  latch door;
  const auto first = failing_after(door.opened(), "first");
  const auto second = failing_after(wf::when_all(), "second");
  const auto from_init = wf::async::reduce(where(), x, first);
  const auto later = wf::async::reduce(where().after(from_init, second), x);
  bool continued = false;
  const auto last = later.then([&](int /*value*/) { continued = true; });
  door.open();
  EXPECT_THROW(static_cast<void>(from_init.get()), failure);
  EXPECT_THAT([&] { last.wait(); }, testing::ThrowsMessage<failure>("first"));
  EXPECT_TRUE(last.ready());
  EXPECT_FALSE(continued);
  EXPECT_THROW(wf::async::reduce(where().after(second), x).wait(), failure);
}

TEST(Futures, DoNotMultiplyAtEachForkAndJoin) {
  wf::event joined = failing_after(wf::when_all());
  const auto nothing = [](const auto& /*on*/) {};
  for (int round = 0; round < 100; ++round)
    joined = wf::when_all(wf::async::run(where().after(joined), nothing),
                          wf::async::run(where().after(joined), nothing), joined);
  EXPECT_THROW(joined.wait(), failure);
}

TEST(Futures, Continue) {
  const buffer<int> x = {1, 2, 3};
  auto boxed = wf::async::reduce(where(), x).then([](int value) { return std::make_unique<int>(value); });
  auto nested =
      std::move(boxed).then([&](std::unique_ptr<int> value) { return wf::async::reduce(where(), x, *value); });
  static_assert(std::is_same_v<decltype(nested), wf::future<int>>);
  EXPECT_EQ(nested.get(), 12);
}

TEST(Futures, SayWhenTheyAreNotValid) {
  const buffer<int> x = {1, 2, 3};
  auto first = wf::async::reduce(where(), x);
  auto second = std::move(first);
  // NOLINTBEGIN(bugprone-use-after-move)
  EXPECT_FALSE(first.valid());
  expect_refusal([&] { return first.get(); }, "get: this future or event is not valid");
  expect_refusal([&] { return first.ready(); }, "moved from");
  expect_refusal([&] { return first.extract(); }, "moved from");
  expect_refusal([&] { return first.then([](int value) { return value; }); }, "moved from");
  expect_refusal([&] { return wf::async::reduce(where(), x, first); }, "moved from");
  expect_refusal([&] { return where().after(first); }, "moved from");
  expect_refusal([&] { return wf::when_all(wf::event()); }, "never started");

  EXPECT_EQ(second.get(), 6);
  EXPECT_EQ(second.extract(), 6);
  EXPECT_FALSE(second.valid());
  wf::event sliced = wf::async::reduce(where(), x);
  wf::event all = wf::when_all(std::move(sliced));
  EXPECT_FALSE(sliced.valid());
  // NOLINTEND(bugprone-use-after-move)
  all.extract();
  expect_refusal([&] { all.wait(); }, "extracted");
}

TEST(Futures, RefuseBadArgumentsAtOnce) {
  const buffer<uint32_t> x = {1, 2, 3};
  expect_refusal([&] { return wf::async::reduce(where(), x.end(), x.begin()); }, "must not be negative");
  expect_refusal([&] { return wf::async::reduce(where(), x.begin(), x.begin(), mix{}); }, "async::reduce: no item");
  expect_refusal([&] { return wf::async::reduce_into(where(), x, x, mix{}); }, "the output holds 3");
  expect_refusal([&] { return wf::async::reduce(where(), wf::range(static_cast<uint32_t*>(nullptr), 3), mix{}); },
                 "null");
}

TEST(Futures, ServeManyThreads) {
  const buffer<int> x = {1, 2, 3};
  const auto shared = wf::async::reduce(where(), x);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      std::vector<wf::future<int>> all;
      all.reserve(100);
      for (int i = 0; i < 100; ++i)
        all.push_back(wf::async::reduce(where(), x, shared).then([i](int value) { return value + i; }));
      wf::when_all(all).wait();
      for (int i = 0; i < 100; ++i) EXPECT_EQ(all[i].extract(), 12 + i);
    });
  }
}

}  // namespace
