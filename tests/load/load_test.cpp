// Every algorithm under load and faults. The GPU takes a million calls; the emulator takes few, but can fail on demand.
#include <sys/resource.h>

#include <atomic>
#include <thread>

#include "support/shapes.hpp"
#include "support/streams.hpp"
#ifndef __CUDACC__
#include <emulator/control.hpp>
#endif

namespace {

/// Jobs of several kinds and sizes, whose results fit in `width` floats. The CPU gives the answers.
class Load : public testing::Test {
 protected:
  static constexpr int kinds = 7, jobs = kinds * 5, width = 16;
  static constexpr int64_t most = on_real_device ? 300'000 : 40'000;  // Enough for a sum to need scratch.

  struct arrays {
    const float* items;
    const int *sorted, *unsorted, *offsets;
  };

  /// `spare` has room for `most` floats.
  template <class Where>
  static void run(const Where& place, const arrays& in, int job, float* out, float* spare) {
    const int64_t count = (most >> (3 * (job / kinds))) + width;
    const auto items = wf::range(in.items + job, count);
    const auto index = wf::range(in.unsorted, count);
    switch (job % kinds) {
      case 0: return wf::reduce_into(place, items, out, wf::sum{});
      case 1: return wf::reduce_into(place, items, out, wf::exact_sum{});
      case 2:
        return wf::segmented_reduce(place, wf::range(in.items + job, most), wf::range(in.offsets, 17 - (job / kinds)),
                                    out, wf::sum{});
      case 3: return wf::reduce_by_index(place, items, index, width, out, wf::sum{});
      case 4: return wf::reduce_by_index(place, items, index, width, out, wf::max{});
      case 5: return wf::reduce_by_key(place, wf::range(in.sorted, count), items, spare + 1, out, spare, wf::sum{});
      default:
        wf::inclusive_scan(place, items, spare, wf::sum{});
        wf::reduce_into(place, wf::range(spare, count), out, wf::sum{});
    }
  }

  void SetUp() override {
    std::vector<float> spare(most + width);
    for (int job = 0; job < jobs; ++job)
      run(wf::cpu{}, {items_.data(), sorted_.data(), unsorted_.data(), offsets_.data()}, job,
          &expected_[size_t{width} * job], spare.data());
  }

  void enqueue(const stream& on, int job, float* out, float* spare) const {
    check(cudaMemsetAsync(out, 0, width * sizeof(float), on.get()));
    run(wf::gpu{on.get()}, {d_items_.data(), d_sorted_.data(), d_unsorted_.data(), d_offsets_.data()}, job, out, spare);
  }

  /// Waits, and counts the wrong among `count` results, which are for the jobs from `first` on.
  int wrong(const stream& on, const float* out, int first, int count) const {
    std::vector<float> found(size_t{width} * count);
    check(cudaMemcpyAsync(found.data(), out, found.size() * sizeof(float), cudaMemcpyDefault, on.get()));
    on.wait();
    int bad = 0;
    for (int k = 0; k < count * width; ++k)
      bad += bits(found[k]) == bits(expected_[((first * width) + k) % (jobs * width)]) ? 0 : 1;
    return bad;
  }

 private:
  std::vector<float> items_ = noisy<float>(most + jobs + width);
  std::vector<int> sorted_ =
      generated(most + width, [](int64_t i) { return static_cast<int>(i * i * 15 / most / most); });
  std::vector<int> unsorted_ = generated(most + width, [](int64_t i) { return static_cast<int>(i * i % 17) - 1; });
  std::vector<int> offsets_ = generated(17, [](int64_t k) { return static_cast<int>(most >> (16 - k)); });
  std::vector<float> expected_ = std::vector<float>(size_t{jobs} * width);
  buffer<float> d_items_ = copy_of(items_);
  buffer<int> d_sorted_ = copy_of(sorted_), d_unsorted_ = copy_of(unsorted_), d_offsets_ = copy_of(offsets_);
};

TEST_F(Load, OfManyThreadsOnShortLivedStreamsGivesNoWrongBit) {
  constexpr int threads = on_real_device ? 16 : 3;
  constexpr int streams = on_real_device ? 4 : 1;
  constexpr int calls = on_real_device ? 63 : 12;
  constexpr int rounds = on_real_device ? 125 : 1;  // In each half.
  const auto out = output_for<float>(int64_t{threads + 1} * streams * calls * width);
  const auto spare = output_for<float>(int64_t{threads + 1} * streams * (most + width));
  const auto out_of = [&](int64_t lane) { return out.data() + (lane * calls * width); };
  const auto spare_of = [&](int64_t lane) { return spare.data() + (lane * (most + width)); };
  std::atomic<int> bad = 0;
  std::atomic<int> busy = 0;
  const auto work = [&](int thread) {
    for (int round = 0; round < rounds; ++round) {
      const std::vector<stream> own(streams);
      const int first = (thread * calls) + round;
      for (int k = 0; k < calls * streams; ++k) {
        const int lane = (thread * streams) + (k % streams);
        enqueue(own[k % streams], (first + (k / streams)) % jobs, out_of(lane) + (ptrdiff_t{width} * (k / streams)),
                spare_of(lane));
      }
      for (int k = 0; k < streams; ++k) bad += wrong(own[k], out_of((thread * streams) + k), first, calls);
    }
    --busy;
  };

  const stream replaying;
  const int last = threads * streams;
  const graph all_kinds(replaying, [&] {
    for (int job = 0; job < kinds; ++job)
      enqueue(replaying, job, out_of(last) + (ptrdiff_t{width} * job), spare_of(last));
  });
  // Gives the memory in use afterwards, in KiB, on the host and on the device. The latter counts every process's, so
  // nothing else may start on the GPU meanwhile.
  const auto half = [&] {
    busy = threads;
    std::vector<std::jthread> all;
    all.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) all.emplace_back(work, thread);
    for (bool goes_on = true; goes_on; goes_on = on_real_device && busy > 0) {
      all_kinds.replay(replaying);
      bad += wrong(replaying, out_of(last), 0, kinds);
    }
    all.clear();
    check(cudaDeviceSynchronize());
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
#ifdef __CUDACC__
    size_t unused = 0;
    size_t total = 0;
    check(cudaMemGetInfo(&unused, &total));
    return std::pair<int64_t, int64_t>(usage.ru_maxrss, (total - unused) >> 10);
#else
    return std::pair<int64_t, int64_t>(0, emulator::counted().live_bytes >> 10);  // AddressSanitizer watches the host.
#endif
  };
  if (!on_real_device) half();  // The emulator's few streams take this long to fill the pool's kept cells.
  const auto before = half();
  const auto after = half();
  EXPECT_EQ(bad, 0);
  EXPECT_LE(after.first, before.first + (32 << 10));
  EXPECT_LE(after.second, before.second + (on_real_device ? 64 << 10 : 2 << 10));
}

#ifdef __CUDACC__
using LoadDeathTest = Load;

TEST_F(LoadDeathTest, ExitsCleanlyWithWorkInFlight) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto leave = [&] {
    const auto out = output_for<float>(width + most + width);
    const stream on;
    for (int k = 0; k < 2000; ++k) enqueue(on, k % kinds, out.data(), out.data() + width);
    std::exit(0);
  };
  EXPECT_EXIT(leave(), testing::ExitedWithCode(0), "^$");
}
#else
TEST(LoadFaults, FailingEachAllocationInTurnLeavesTheLibraryWhole) {
  struct calls : Load {
    using Load::enqueue, Load::kinds, Load::most, Load::SetUp, Load::width, Load::wrong;

   private:
    void TestBody() override {}
  };
  for (int job = 0; job < calls::kinds; ++job) {
    int failures = 0;
    for (bool failed = true; failed; failures += failed ? 1 : 0) {
      check(cudaDeviceReset());  // So the pool must allocate afresh.
      calls fresh;
      fresh.SetUp();
      const auto out = output_for<float>((2 * calls::width) + calls::most);
      const stream on;
      const auto call = [&] { fresh.enqueue(on, job, out.data(), out.data() + calls::width); };
      emulator::fail_allocation_after(failures);
      try {
        call();
        failed = false;
      } catch (const wf::out_of_memory&) {
        call();
      }
      emulator::fail_allocation_after(-1);
      ASSERT_EQ(fresh.wrong(on, out.data(), job, 1), 0) << "job " << job << ", allocation " << failures;
    }
    EXPECT_GT(failures, 0) << "job " << job;
  }
}
#endif

}  // namespace
