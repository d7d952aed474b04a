// Futures on the GPU: streams, the CPU beside them, their memory, and faults.
#include <thread>

#include "support/latch.hpp"
#include "support/streams.hpp"
#ifndef __CUDACC__
#include <emulator/control.hpp>
#endif

namespace {

class pinned {
 public:
  pinned() { check(cudaHostAlloc(reinterpret_cast<void**>(&item_), sizeof(int), cudaHostAllocMapped)); }
  ~pinned() { cudaFreeHost(item_); }
  pinned(const pinned&) = delete;
  pinned& operator=(const pinned&) = delete;

  [[nodiscard]] int* begin() const { return item_; }
  [[nodiscard]] int* end() const { return item_ + 1; }

 private:
  int* item_ = nullptr;
};

/// Holds `on` back until `door` opens.
void hold(const stream& on, const latch& door, std::vector<wf::event>& kept) {
  kept.push_back(wf::async::run(wf::gpu{on.get()}.after(door.opened()), [](const auto& /*on*/) {}));
}

TEST(GpuFutures, CrossStreamsAndOutliveThemWithoutWaiting) {
  const buffer<int> x = {1, 2, 3};
  const buffer<int> out = {0};
  wf::async::reduce_into(where(), x, out, 0).wait();
  wf::async::reduce(where(), out, wf::async::reduce(where(), x)).wait();  // Loads the kernels.
  out.write(0, 0);
  std::vector<wf::event> kept;
  latch door;
  wf::future<int> last;
  {
    const stream one;
    const stream two;
    const stream three;
    hold(one, door, kept);
    const auto written = wf::async::reduce_into(wf::gpu{one.get()}, x, out);
    const auto read = wf::async::reduce(wf::gpu{two.get()}.after(written), out);
    last = wf::async::reduce(wf::gpu{three.get()}, x, read);
    EXPECT_EQ(read.stream(), two.get());
    expect_refusal([&] { return wf::when_all(written, read).stream(); }, "not on one stream");
  }
  for (int poll = 0; poll < 100; ++poll) EXPECT_FALSE(last.ready());
  door.open();
  EXPECT_EQ(last.get(), 12);
}

TEST(GpuFutures, AlternateWithTheCpuWithoutWaiting) {
  const buffer<int> x = {1, 2, 3};
  const std::vector<int> y = {10};
  const pinned between;
  const stream on;
  latch door;
  auto chain = wf::async::reduce(wf::gpu{on.get()}.after(door.opened()), x);
  for (int round = 0; round < 20; ++round) {
    const auto on_cpu = wf::async::reduce(wf::cpu{}, y, chain);
    const auto on_gpu = wf::async::reduce(wf::gpu{on.get()}, x, on_cpu);
    const auto written = wf::async::reduce_into(wf::cpu{}, y, between, on_gpu);
    chain = wf::async::reduce(wf::gpu{on.get()}.after(written), between);
  }
  const buffer<int> copy = [&] {
    door.open();
    return buffer<int>{0};
  }();
  // Stream order holds with no future: and freeing, which waits for the device inside the driver, does not hang.
  wf::reduce_into(wf::gpu{on.get()}, between, copy, wf::plus{});
  allocate(1 << 22);
  EXPECT_EQ(copy.read(0), 6 + (20 * 26));
  EXPECT_EQ(chain.get(), 6 + (20 * 26));
}

TEST(GpuFutures, MayBeDroppedWithoutWaiting) {
  const auto ones = copy_of(std::vector(100'000, 1));
  const auto sums = copy_of(std::vector(100'000, 0));
  const buffer<int> out = {0};
  const stream slow;
  const stream other;
  const auto enqueue = [&] {
    const wf::gpu on{slow.get()};
    static_cast<void>(wf::async::run(on, [&](const auto& gpu) { wf::inclusive_scan(gpu, ones, sums, wf::plus{}); }));
    static_cast<void>(wf::async::reduce_into(on, wf::range(ones.data(), 3), out, wf::async::reduce(on, ones)));
  };
  enqueue();  // Loads the kernels.
  sums.write(99'999, 0);
  out.write(0, 0);

  std::vector<wf::event> kept;
  latch door;
  hold(slow, door, kept);
  enqueue();
  std::vector<wf::future<int>> meanwhile(1500);
  for (int i = 0; i < 1500; ++i) {
    meanwhile[i] = wf::async::reduce(wf::gpu{other.get()}, wf::range(ones.data(), 3), i);
    if (i % 2 == 1) meanwhile[i] = {};
  }
  door.open();
  slow.wait();
  EXPECT_EQ(sums.read(99'999), 100'000);
  EXPECT_EQ(out.read(0), 100'003);
  for (int i = 0; i < 1500; i += 2) ASSERT_EQ(meanwhile[i].get(), 3 + i);
}

TEST(GpuFutures, KeepAnInitUntilItsReaderHasRunWithoutWaiting) {
  const buffer<int> x = {1, 2, 3};
  const stream slow;
  const stream fast;
  wf::async::reduce(where(), x, wf::async::reduce(where(), x)).wait();  // Loads the kernels.
  std::vector<wf::event> kept;
  latch door;
  auto init = wf::async::reduce(wf::gpu{fast.get()}, x);
  init.wait();
  hold(slow, door, kept);
  const auto reader = wf::async::reduce(wf::gpu{slow.get()}, x, init);
  init = {};
  for (int i = 0; i < 5000; ++i) static_cast<void>(wf::async::reduce(wf::gpu{fast.get()}, x, 1000));
  door.open();
  fast.wait();
  EXPECT_EQ(reader.get(), 12);
}

TEST(GpuFutures, AreRefusedUnderCaptureAndLeaveItIntact) {
  const buffer<int> x = {1, 2, 3};
  const buffer<int> out = {0};
  const stream on;
  const auto earlier = wf::async::reduce(where(), x);
  const graph captured(on, [&] {
    expect_refusal([&] { return wf::async::reduce(wf::gpu{on.get()}, x); }, "being captured");
    expect_refusal([&] { return wf::async::reduce_into(wf::gpu{on.get()}, x, out); }, "being captured");
    expect_refusal([&] { wf::reduce_into(wf::gpu{on.get()}.after(earlier), x, out, wf::plus{}); }, "being captured");
    EXPECT_EQ(earlier.get(), 6);
    wf::reduce_into(wf::gpu{on.get()}, x, out, wf::plus{});
  });
  captured.replay(on);
  EXPECT_EQ(out.read(0), 6);
}

TEST(GpuFutures, RefuseTheOtherSidesMemoryAtOnce) {
  const buffer<int> x = {1, 2, 3};
  expect_refusal([&] { return wf::async::reduce(x.begin(), x.end()); }, "device memory");
  expect_refusal([&] { return wf::async::reduce(wf::cpu{}, wf::iota(3)).stream(); }, "not on one stream");
}

struct wild_read {
  WARPFOLD_HOST_DEVICE int operator()(int place) const {
    return on_real_device ? *(static_cast<volatile int*>(nullptr) + place) : 0;
  }
};

void fault_and_exit() {
  alarm(60);
  const auto faulty = wf::async::reduce(where(), wf::transform(wf::iota(1, 9), wild_read{}));
#ifndef __CUDACC__
  emulator::raise_fault();
#endif
  const auto continued = faulty.then([](int value) { return value; });
  expect_refusal<wf::cuda_error>([&] { return continued.get(); }, "running the work");
  expect_refusal<wf::cuda_error>([&] { return faulty.get(); }, "running the work");
  _exit(faulty.ready() && !testing::Test::HasFailure() ? 0 : 1);
}

TEST(GpuFuturesDeathTest, ReportADeviceFault) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(fault_and_exit(), testing::ExitedWithCode(0), "");
}

#ifndef __CUDACC__
TEST(GpuFutures, ChainWithNoWaitAndNoGrowth) {
  const buffer<int> x = {1};
  auto chain = wf::async::reduce(where(), x);
  const auto extend = [&] {
    const int waits = emulator::counted().waits;
    for (int link = 0; link < 100; ++link) chain = wf::async::reduce(where(), x, chain);
    EXPECT_EQ(emulator::counted().waits, waits);
    chain.wait();
  };
  extend();
  const size_t bytes = emulator::counted().live_bytes;
  for (int round = 0; round < 100; ++round) extend();
  EXPECT_EQ(chain.get(), 10'101);
  EXPECT_EQ(emulator::counted().live_bytes, bytes);
}

TEST(GpuFutures, CrossDevices) {
  const auto first = wf::async::reduce(where(), wf::iota(4));
  check(cudaSetDevice(1));
  const stream other;
  check(cudaSetDevice(0));
  EXPECT_EQ(wf::async::reduce(wf::gpu{other.get()}, wf::iota(4), first).get(), 12);
}
#endif

}  // namespace
