// What only an emulated machine can show: the calls that reach CUDA, a second GPU, none, and failing allocations.
#include <emulator/control.hpp>

#include "support/streams.hpp"

namespace {

float sum_of_ones(const buffer<float>& ones, cudaStream_t on = nullptr) {
  return wf::reduce(wf::gpu{on}, ones, wf::sum{});
}
buffer<float> many_ones() { return copy_of(std::vector(40'000, 1.0F)); }

TEST(Machine, SeesOneLaunchForAWarmCall) {
  const auto ones = many_ones();
  const buffer<float> out = {0};
  wf::reduce_into(where(), ones, out, wf::sum{});
  const auto before = emulator::counted();
  wf::reduce_into(where(), ones, out, wf::sum{});
  const auto after = emulator::counted();
  EXPECT_EQ(after.launches, before.launches + 1);
  EXPECT_EQ(after.memsets, before.memsets);
  EXPECT_EQ(after.allocations, before.allocations);
  EXPECT_EQ(after.waits, before.waits);
}

TEST(Machine, SeesBoundedMemoryFromManyStreams) {
  const auto ones = many_ones();
  const buffer<float> out = {0};
  const size_t before = emulator::counted().live_bytes;
  for (int i = 0; i < 100; ++i) wf::reduce_into(wf::gpu{stream().get()}, ones, out, wf::sum{});
  EXPECT_EQ(out.read(0), 40'000);
  EXPECT_LT(emulator::counted().live_bytes - before, 9 << 20);
}

TEST(Machine, RunsACallOnItsStreamsDevice) {
  const auto first = many_ones();
  check(cudaSetDevice(1));
  const auto second = many_ones();
  const stream on_second;
  check(cudaSetDevice(0));

  EXPECT_EQ(sum_of_ones(first), 40'000);
  EXPECT_EQ(sum_of_ones(second, on_second.get()), 40'000);
  expect_refusal([&] { return sum_of_ones(first, on_second.get()); }, "is on device 0, which device 1 cannot reach");
  int device = -1;
  check(cudaGetDevice(&device));
  EXPECT_EQ(device, 0);
}

TEST(Machine, WithoutAGpuIsReported) {
  const auto ones = many_ones();
  emulator::set_device_count(0);
  expect_refusal<wf::no_device>([&] { return sum_of_ones(ones); }, "no usable GPU");
  emulator::set_device_count(2);
}

TEST(Machine, MayFailAnyAllocationOfAColdCall) {
  // A cold call allocates a mailbox and a cell.
  for (int successes = 0; successes < 2; ++successes) {
    check(cudaDeviceReset());
    const auto ones = many_ones();
    emulator::fail_allocation_after(successes);
    expect_refusal<wf::out_of_memory>([&] { return sum_of_ones(ones); }, "out of memory");
    EXPECT_EQ(sum_of_ones(ones), 40'000);
  }
}

__global__ void skips_a_shuffle() {
  if (wf::detail::lane_index() != 5) static_cast<void>(wf::warp_reduce(1.0F, wf::sum{}));
}

TEST(MachineDeathTest, CatchesALaneThatSkipsAShuffle) {
  EXPECT_DEATH((launch(skips_a_shuffle, 32, nullptr), cudaDeviceSynchronize()), "never reach it");
}

}  // namespace
