// Streams, host threads and graphs.
#include <thread>

#include "support/items.hpp"
#include "support/oracle.hpp"
#include "support/streams.hpp"

namespace {

/// Sums that take several blocks, and so scratch, each with a result of its own.
class Streams : public testing::Test {
 protected:
  static constexpr int jobs = 96;
  std::vector<float> items = noisy<float>(20'000);
  buffer<float> input = copy_of(items);
  buffer<float> out = copy_of(std::vector(jobs, 0.0F));

  [[nodiscard]] auto part(int job) const { return wf::range(input.data() + job, 17'000 + job); }
  [[nodiscard]] float expected(int job) const {
    return serial_fold<float>(items.data() + job, 17'000 + job, std::plus<>{});
  }
  void enqueue(const stream& on, int job) const {
    wf::reduce_into(wf::gpu{on.get()}, part(job), out.data() + job, wf::sum{});
  }
  void expect_done(int count = jobs) const {
    for (int job = 0; job < count; ++job) EXPECT_EQ(bits(out.read(job)), bits(expected(job))) << "job " << job;
  }
};

TEST_F(Streams, OrderWorkWithoutWaiting) {
  const stream on;
  enqueue(on, 0);  // Loading a kernel may wait for the device.
  on.wait();
  {
    const gate closed(on);
    check(cudaMemsetAsync(input.data(), 0, input.size() * sizeof(float), on.get()));
    enqueue(on, 0);
    EXPECT_EQ(cudaStreamQuery(on.get()), cudaErrorNotReady);
  }
  EXPECT_EQ(out.read(0), 0.0F);
}

TEST_F(Streams, ChainCallsThroughDeviceMemory) {
  const stream on;
  float total = 0;
  for (int job = 0; job < jobs; ++job) {
    wf::reduce_into(wf::gpu{on.get()}, part(job), out.data(), wf::device_value(out.data()), wf::sum{});
    total += expected(job);
  }
  EXPECT_EQ(bits(out.read(0)), bits(total));
}

TEST_F(Streams, MayOutnumberThePool) {
  const std::vector<stream> many(jobs / 2);
  for (int job = 0; job < jobs; ++job) enqueue(many[job % many.size()], job);
  expect_done();
}

TEST_F(Streams, MayBeDestroyedWithWorkPending) {
  for (int job = 0; job < jobs; ++job) enqueue(stream(), job);
  expect_done();
}

TEST_F(Streams, ServeManyHostThreads) {
  const stream common;
  std::vector<std::jthread> threads;
  for (int first = 0; first < jobs; first += 12) {
    threads.emplace_back([&, first] {
      // A new thread's first CUDA call is ours.
      EXPECT_EQ(bits(wf::reduce(wf::gpu{common.get()}, part(first), wf::sum{})), bits(expected(first)));
      const stream own;
      for (int job = first; job < first + 12; ++job) enqueue(job % 2 == 0 ? own : common, job);
    });
  }
  threads.clear();
  expect_done();
}

TEST_F(Streams, ServeANewThreadOnTheDefaultStream) {
  std::jthread([&] { EXPECT_EQ(bits(wf::reduce(wf::gpu{}, part(0), wf::sum{})), bits(expected(0))); }).join();
}

TEST_F(Streams, ReplayAGraphBesideOrdinaryCalls) {
  const stream capturing;
  const stream replaying;
  enqueue(capturing, 0);
  const graph both(capturing, [&] {
    enqueue(capturing, 0);
    enqueue(capturing, 1);
  });
  for (int round = 0; round < 5; ++round) {
    out.write(0, 0);
    out.write(1, 0);
    both.replay(replaying);
    for (int job = 2; job < 8; ++job) enqueue(capturing, job);
    expect_done(8);
  }
}

TEST_F(Streams, ReplayAGraphWithANewCount) {
  const stream on;
  const auto numbers = copy_of(generated(50'000, [](int64_t i) { return static_cast<int>(i + 1); }));
  const buffer<int> count = {0};
  const graph sum(on, [&] {
    // The result overwrites the count.
    wf::reduce_into(wf::gpu{on.get()}, wf::range(numbers.data(), wf::device_value(count.data()), 50'000), count,
                    wf::sum{});
  });
  for (const int64_t wanted : {3, 5, 0, 50'000, 9000}) {
    count.write(0, static_cast<int>(wanted));
    sum.replay(on);
    EXPECT_EQ(count.read(0), wanted * (wanted + 1) / 2);
  }
}

TEST_F(Streams, ReadMemoryThatAGraphOwns) {
  const stream on;
  const graph zeros(on, [&] {
    void* memory = nullptr;
    check(cudaMallocAsync(&memory, 80'000, on.get()));
    check(cudaMemsetAsync(memory, 0, 80'000, on.get()));
    EXPECT_NO_THROW(
        wf::reduce_into(wf::gpu{on.get()}, wf::range(static_cast<float*>(memory), 20'000), out.data(), wf::sum{}));
    check(cudaFreeAsync(memory, on.get()));
  });
  out.write(0, 7);
  zeros.replay(on);
  EXPECT_EQ(out.read(0), 0);
}

TEST_F(Streams, LeaveAnotherThreadsCaptureIntact) {
  const stream capturing;
  const stream other;
  const graph first(capturing, [&] {
    enqueue(capturing, 0);
    std::jthread([&] { EXPECT_EQ(wf::reduce(wf::gpu{other.get()}, part(1), wf::sum{}), expected(1)); }).join();
  });
  first.replay(capturing);
  expect_done(1);
}

TEST_F(Streams, RefuseToWaitDuringCapture) {
  const stream on;
  const graph still_valid(on, [&] {
    expect_refusal([&] { return wf::reduce(wf::gpu{on.get()}, part(0), wf::sum{}); }, "use reduce_into");
    enqueue(on, 0);
  });
  still_valid.replay(on);
  expect_done(1);
}

}  // namespace
