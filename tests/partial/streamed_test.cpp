// Host memory through the GPU.
#include "support/scans.hpp"
#include "support/streams.hpp"
#ifndef __CUDACC__
#include <emulator/control.hpp>
#endif

namespace {

using hashing = wf::partial<uint32_t, mix>;
constexpr wf::streaming small{.chunk_bytes = 5000};

TEST(Streamed, PageablePinnedAndStridedMemoryGiveOneAnswer) {
  constexpr int64_t count = 9001;
  const auto items = noisy<uint32_t>(count);
  const uint32_t expected = serial_fold<uint32_t>(items.data(), count, mix{});
  const stream on;
  EXPECT_EQ(wf::reduce_streamed(wf::gpu{on.get()}, items, 3U, mix{}), mix{}(3, expected));

  void* memory = nullptr;
  check(cudaHostAlloc(&memory, 4 * count, cudaHostAllocMapped));
  const std::shared_ptr<void> pinned(memory, cudaFreeHost);
  const auto* const copy = static_cast<uint32_t*>(std::memcpy(memory, items.data(), 4 * count));
  EXPECT_EQ(hashing()
                .add(wf::cpu{}, wf::range(copy, 77))
                .add_streamed(where(), wf::range(copy + 77, count - 77), small)
                .result(),
            expected);

  const auto turned = wf::strided(items, {30, 300}, {1, -30});
  EXPECT_EQ(hashing().add_streamed(where(), turned, small).result(), wf::reduce(wf::cpu{}, turned, mix{}));
  for (const int axis : {0, 1}) {
    std::vector<uint32_t> found(axis == 0 ? 300 : 30);
    auto wanted = found;
    hashing().add_streamed(where(), turned, axis, small).result_into(wf::cpu{}, found);
    wf::reduce_axes(wf::cpu{}, turned, {axis}, wanted, mix{});
    EXPECT_EQ(found, wanted);
  }
}

TEST(Streamed, TakesViewsOfArrays) {
  const auto values = noisy<short>(9001);
  const auto validity = noisy<unsigned char>(1200);
  const auto input =
      wf::masked(wf::transform(wf::zip(values, wf::iota(5, 9006)), wf::bit_xor{}), wf::bitmap(validity, 3, 9001));
  EXPECT_EQ(wf::partial_for(input, wf::argmin{}).add_streamed(where(), input, small).result(),
            wf::reduce(wf::cpu{}, input, wf::argmin{}));
}

TEST(Streamed, RefusesWhatCannotWork) {
  const std::vector<uint32_t> items = {1, 2};
  const auto placed = copy_of(items);
  hashing part;
  expect_refusal([&] { return part.add_streamed(where(), placed); }, "needs no streaming");
  expect_refusal([&] { return part.add_streamed(where(), items, {.chunk_bytes = 0}); }, "the chunk size is 0");
  const stream on;
  const graph captured(on, [&] {
    expect_refusal([&] { return part.add(wf::gpu{on.get()}, placed); }, "being captured");
    expect_refusal([&] { return part.add_streamed(wf::gpu{on.get()}, items); }, "being captured");
  });
  EXPECT_EQ(part.add_streamed(where(), std::vector<uint32_t>()).end(), 0);
}

#ifndef __CUDACC__
TEST(Streamed, NeedsBoundedMemoryAndSurvivesEachFailedAllocation) {
  const std::vector<uint32_t> items(40'000, 1);
  EXPECT_EQ(wf::reduce_streamed(where(), items, wf::sum{}), 40'000);  // The library's own pool is now there.
  check(cudaDeviceSynchronize());
  const auto peak = [&](int64_t count) {
    emulator::forget_peak();
    static_cast<void>(hashing().add_streamed(where(), wf::range(items.data(), count), small));
    check(cudaDeviceSynchronize());
    return emulator::counted().peak_bytes - emulator::counted().live_bytes;
  };
  EXPECT_LT(peak(40'000), 4 * small.chunk_bytes);

  const size_t live = emulator::counted().live_bytes;
  hashing part;
  for (int successes = 0; part.end() == 0; ++successes) {
    emulator::fail_allocation_after(successes);
    try {
      part.add_streamed(where(), wf::range(items.data(), 3000), small);
    } catch (const wf::out_of_memory&) {
      ASSERT_EQ(part.end(), 0);
    }
    emulator::fail_allocation_after(-1);
    check(cudaDeviceSynchronize());
    ASSERT_EQ(emulator::counted().live_bytes, live);
  }
}
#endif

}  // namespace
