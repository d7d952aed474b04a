// Where scratch comes from, and memory that is in the wrong place.
#include "support/items.hpp"
#include "support/oracle.hpp"
#include "support/streams.hpp"

namespace {

class Memory : public testing::Test {
 protected:
  std::vector<float> items = noisy<float>(100'000);
  buffer<float> input = copy_of(items);
  buffer<float> out = {7};
  float expected = serial_fold<float>(items.data(), std::ssize(items), std::plus<>{});
  stream on;

  template <class Where>
  void sum_on(const Where& place) {
    wf::reduce_into(place, input, out, wf::sum{});
  }

  template <class Count>
  size_t measured(Count count) {
    size_t bytes = 0xDEADBEEF;
    wf::reduce_into(wf::measure{&bytes}, wf::range(input.data(), count), out, wf::sum{});
    return bytes;
  }

  /// After a refusal.
  void expect_untouched_and_alive() {
    EXPECT_EQ(out.read(0), 7);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    EXPECT_EQ(wf::reduce(where(), input, wf::sum{}), expected);
  }
};

TEST_F(Memory, IsMeasuredWithoutRunning) {
  EXPECT_EQ(measured(0), 0);
  EXPECT_EQ(measured(200'000), measured(size_t{200'000}));
  size_t smaller = 0;
  for (const int64_t count : seams(int64_t{1} << 44)) {
    EXPECT_GE(measured(count), smaller) << count;
    smaller = measured(count);
  }
  EXPECT_LT(smaller, 1 << 20);
  expect_untouched_and_alive();
}

TEST_F(Memory, OfTheCallersMayBeDirtyAndMisaligned) {
  const size_t bytes = measured(items.size());
  for (size_t shift = 0; shift < 8; ++shift) {
    const auto dirty = copy_of(noisy<char>(static_cast<int64_t>(bytes + shift)));
    out.write(0, 0);
    sum_on(wf::gpu{on.get(), wf::scratch{dirty.data() + shift, bytes}});
    EXPECT_EQ(out.read(0), expected);
  }
}

TEST_F(Memory, OfTheCallersServesAGraph) {
  const size_t bytes = measured(items.size());
  const auto memory = allocate(bytes);
  const graph sum(on, [&] { sum_on(wf::gpu{on.get(), wf::scratch{memory.get(), bytes}}); });
  for (int round = 0; round < 3; ++round) {
    out.write(0, 0);
    sum.replay(on);
    EXPECT_EQ(out.read(0), expected);
  }
}

TEST_F(Memory, ThatIsTooSmallIsRefused) {
  const auto memory = allocate(16);
  expect_refusal([&] { sum_on(wf::gpu{on.get(), wf::scratch{memory.get(), 16}}); },
                 "pass " + std::to_string(measured(items.size())));
  expect_untouched_and_alive();
}

/// In the spelling of CCCL 3.1 and RMM.
struct counting_resource {
  int taken = 0, returned = 0;
  bool exhausted = false;

  void* allocate(cudaStream_t stream, size_t bytes, size_t /*alignment*/) {
    if (exhausted) throw std::bad_alloc();
    void* memory = nullptr;
    check(cudaMallocAsync(&memory, bytes, stream));
    ++taken;
    return memory;
  }
  void deallocate(cudaStream_t stream, void* memory, size_t /*bytes*/, size_t /*alignment*/) {
    returned += cudaFreeAsync(memory, stream) == cudaSuccess ? 1 : 0;
  }
};

/// In the spelling of CCCL 3.0.
struct older_resource {
  counting_resource* inner;

  [[nodiscard]] void* allocate_async(size_t bytes, size_t alignment, cudaStream_t stream) const {
    return inner->allocate(stream, bytes, alignment);
  }
  void deallocate_async(void* memory, size_t bytes, size_t alignment, cudaStream_t stream) const {
    inner->deallocate(stream, memory, bytes, alignment);
  }
};

TEST_F(Memory, ComesFromAResourceInEitherSpelling) {
  counting_resource resource;
  EXPECT_EQ(wf::reduce(wf::gpu{on.get(), resource}, input, wf::sum{}), expected);
  EXPECT_EQ(wf::reduce(wf::gpu{on.get(), &resource}, input, wf::sum{}), expected);
  EXPECT_EQ(wf::reduce(wf::gpu{on.get(), older_resource{&resource}}, input, wf::sum{}), expected);
  EXPECT_EQ(resource.taken, 3);
  EXPECT_EQ(resource.returned, 3);
}

TEST_F(Memory, ThatRunsOutIsReported) {
  counting_resource resource{.exhausted = true};
  expect_refusal<wf::out_of_memory>([&] { sum_on(wf::gpu{on.get(), resource}); }, "could not give");
  expect_untouched_and_alive();
}

TEST_F(Memory, OnTheHostIsRefusedByTheGpu) {
  int reads_pageable = 0;
  check(cudaDeviceGetAttribute(&reads_pageable, cudaDevAttrPageableMemoryAccess, 0));
  if (reads_pageable != 0) {
    EXPECT_EQ(wf::reduce(where(), items, wf::sum{}), expected);
    return;
  }
  float host = 0;
  expect_refusal([&] { wf::reduce_into(where(), items, out, wf::sum{}); }, "the input is host memory");
  expect_refusal([&] { wf::reduce_into(where(), input, &host, wf::sum{}); }, "the output is host memory");
  expect_refusal([&] { wf::reduce_into(where(), input, out, wf::device_value(&host), wf::sum{}); },
                 "the init is host memory");
  expect_refusal([&] { sum_on(wf::gpu{on.get(), wf::scratch{items.data(), 400'000}}); }, "the scratch is host memory");
  const graph nothing(on, [&] {
    expect_refusal([&] { wf::reduce_into(wf::gpu{on.get()}, items, out, wf::sum{}); }, "the input is host memory");
  });
  expect_untouched_and_alive();
}

TEST_F(Memory, OnTheDeviceIsRefusedByTheCpu) {
  expect_refusal([&] { return wf::reduce(wf::cpu{}, input, wf::sum{}); }, "the input is device memory");
  expect_refusal([&] { wf::reduce_into(wf::cpu{}, items, out, wf::sum{}); }, "the output is device memory");
  expect_untouched_and_alive();
}

TEST_F(Memory, ThatIsPinnedServesBoth) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, items.size() * sizeof(float), cudaHostAllocMapped));
  const std::shared_ptr<void> owner(memory, cudaFreeHost);
  const std::span pinned(static_cast<float*>(memory), items.size());
  std::ranges::copy(items, pinned.begin());
  EXPECT_EQ(wf::reduce(wf::gpu{}, pinned, wf::sum{}), expected);
  EXPECT_EQ(wf::reduce(wf::cpu{}, pinned, wf::sum{}), expected);
}

TEST_F(Memory, PastTheLimitIsRefused) {
  expect_refusal([&] { wf::reduce_into(where(), wf::range(input.data(), int64_t{1} << 47), out, wf::sum{}); },
                 "up to 2^46");
  expect_untouched_and_alive();
}

TEST(DeviceReset, LeavesNoStaleScratch) {
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(reduced(std::vector(100'000, 1.0F), wf::sum{}), 100'000);
    check(cudaDeviceReset());
  }
}

}  // namespace
