// Scans on a GPU that is nearly full, where most of their blocks cannot start until others have ended.
#include "support/scans.hpp"
#include "support/streams.hpp"

namespace {

/// Stays until it is told to leave, or for some seconds.
__global__ void occupy(volatile int* arrived, const volatile int* leave) {
  if (threadIdx.x != 0) return;
  arrived[blockIdx.x] = 1;
  for (int nap = 0; nap < 20'000 && *leave == 0; ++nap) __nanosleep(1'000'000);
}

TEST(CrowdedGpu, ScansOnOneMultiprocessorWithoutWaiting) {
  const auto items = noisy<uint32_t>(5'000'001);
  const auto input = copy_of(items);
  const auto offsets = offsets_of({7, 3'000'000, 1'999'994});
  const auto bounds = copy_of(offsets);
  const auto flat = output_for<uint32_t>(std::ssize(items));
  const auto segmented = output_for<uint32_t>(std::ssize(items));
  const stream scanning;
  const auto scan = [&](const buffer<uint32_t>& source) {
    wf::inclusive_scan(wf::gpu{scanning.get()}, source, flat, mix{});
    wf::segmented_inclusive_scan(wf::gpu{scanning.get()}, source, bounds, segmented, mix{});
    scanning.wait();
  };
  scan(flat);  // Loading a kernel may wait for the device.

  cudaDeviceProp device{};
  check(cudaGetDeviceProperties(&device, 0));
  const int blocks = device.multiProcessorCount - 1;
  int* flags = nullptr;
  check(cudaMallocHost(&flags, (blocks + 1) * sizeof(int)));
  const std::shared_ptr<void> owner(flags, cudaFreeHost);
  std::fill_n(flags, blocks + 1, 0);

  // Each block takes all the shared memory of a multiprocessor.
  const stream crowding;
  check(cudaFuncSetAttribute(occupy, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(device.sharedMemPerBlockOptin)));
  occupy<<<blocks, 32, device.sharedMemPerBlockOptin, crowding.get()>>>(flags, flags + blocks);
  check(cudaGetLastError());
  for (int block = 0; block < blocks; ++block) {
    while (std::atomic_ref(flags[block]).load() == 0) cudaStreamQuery(crowding.get());
  }
  scan(input);
  EXPECT_EQ(cudaStreamQuery(crowding.get()), cudaErrorNotReady);
  std::atomic_ref(flags[blocks]).store(1);

  EXPECT_TRUE(holds(flat, scan_of(items, mix{})));
  EXPECT_TRUE(holds(segmented, scans_of(items, offsets, 1, mix{})));
}

}  // namespace
