// Device arrays of random data, and timing by CUDA events.
#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <memory>
#include <type_traits>

#include "harness.hpp"

namespace bench {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// x -> a x + b modulo 2^32. Composing these is associative, and does not commute.
struct alignas(8) affine {
  std::uint32_t a, b;
  bool operator==(const affine&) const = default;
};

struct compose {
  __host__ __device__ affine operator()(affine f, affine g) const { return {g.a * f.a, (g.a * f.b) + g.b}; }
};

__host__ __device__ inline std::uint64_t scramble(std::uint64_t x) {
  for (int round = 0; round < 3; ++round) x = ((x ^ (x >> 29)) + 1) * 0xd1342543de82ef95ULL;
  return x ^ (x >> 32);
}

/// Floats are uniform in [-1, 1), and integers over their whole range.
template <class T>
__host__ __device__ T random_item(std::int64_t i) {
  const std::uint64_t bits = scramble(i);
  if constexpr (std::is_same_v<T, affine>)
    return {static_cast<std::uint32_t>(bits) | 1U, static_cast<std::uint32_t>(bits >> 32)};
  else if constexpr (std::is_integral_v<T>) return static_cast<T>(bits);
  else return static_cast<T>(static_cast<double>(static_cast<std::int64_t>(bits)) * 0x1p-63);
}

template <class T>
__global__ void fill_random(T* items, std::int64_t count) {
  for (std::int64_t i = (std::int64_t{blockIdx.x} * blockDim.x) + threadIdx.x; i < count;
       i += std::int64_t{gridDim.x} * blockDim.x)
    items[i] = random_item<T>(i);
}

template <class T>
std::shared_ptr<T> device_array(std::int64_t count) {
  T* items = nullptr;
  check(cudaMalloc(&items, count * sizeof(T)));
  return {items, cudaFree};
}

template <class T>
std::shared_ptr<T> random_array(std::int64_t count) {
  auto items = device_array<T>(count);
  fill_random<<<1024, 256>>>(items.get(), count);
  check(cudaDeviceSynchronize());
  return items;
}

template <class T>
std::vector<T> to_host(const T* items, std::int64_t count) {
  std::vector<T> copy(count);
  check(cudaMemcpy(copy.data(), items, count * sizeof(T), cudaMemcpyDeviceToHost));
  return copy;
}

inline std::shared_ptr<int> to_device(const std::vector<int>& numbers) {
  auto copy = device_array<int>(std::ssize(numbers));
  check(cudaMemcpy(copy.get(), numbers.data(), numbers.size() * sizeof(int), cudaMemcpyHostToDevice));
  return copy;
}

/// A stopwatch for work on the default stream.
inline double device_time(const call& work, int repeats) {
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  check(cudaEventRecord(start));
  for (int i = 0; i < repeats; ++i) work();
  check(cudaEventRecord(stop));
  check(cudaEventSynchronize(stop));
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start, stop));
  check(cudaEventDestroy(start));
  check(cudaEventDestroy(stop));
  return milliseconds * 1e3 / repeats;
}

inline std::string device_name() {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, 0));
  return properties.name;
}

}  // namespace bench
