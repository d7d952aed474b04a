// How fast this GPU can read and copy.
#pragma once

#include "device.cuh"

namespace bench {

template <int Loads>
__global__ void read_all(const uint4* words, unsigned* never_written) {
  unsigned seen = 0;
  for (int i = 0; i < Loads; ++i) {
    const uint4 word = words[(((blockIdx.x * Loads) + i) * blockDim.x) + threadIdx.x];
    seen ^= word.x ^ word.y ^ word.z ^ word.w;
  }
  if (seen == 1) *never_written = seen;
}

/// The best rate of a plain kernel that reads 1 GiB.
inline double read_bytes_per_microsecond() {
  const auto memory = random_array<unsigned>(1 << 28);
  const auto* const words = reinterpret_cast<const uint4*>(memory.get());
  const auto times = medians({[&] { read_all<2><<<(1 << 26) / 512 / 2, 512>>>(words, memory.get()); },
                              [&] { read_all<4><<<(1 << 26) / 256 / 4, 256>>>(words, memory.get()); },
                              [&] { read_all<16><<<(1 << 26) / 256 / 16, 256>>>(words, memory.get()); }},
                             device_time, 10, 7);
  return (1 << 30) / std::ranges::min(times);
}

/// Read and written, in a device-to-device copy of 1 GiB.
inline double copied_bytes_per_microsecond() {
  const auto from = random_array<int>(1 << 28);
  const auto to = device_array<int>(1 << 28);
  const call copy = [&] { check(cudaMemcpyAsync(to.get(), from.get(), 1 << 30, cudaMemcpyDeviceToDevice)); };
  return 0x1p31 / medians({copy}, device_time, 10)[0];
}

}  // namespace bench
