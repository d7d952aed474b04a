// Lets an example run one piece of code on the CPU and, if there is one, on the GPU.
#pragma once

#include <bit>
#include <cmath>
#include <cstdio>
#include <exception>
#include <memory>
#include <vector>

#include <warpfold/warpfold.hpp>

namespace wf = warpfold;

/// An array in the memory of some back end.
template <class T>
struct array {
  std::shared_ptr<T[]> items;
  size_t count;

  [[nodiscard]] T* begin() const { return items.get(); }
  [[nodiscard]] T* end() const { return items.get() + count; }
};

template <class T>
array<T> copy_to(wf::cpu /*where*/, const std::vector<T>& items) {
  array<T> copy{std::make_shared<T[]>(items.size()), items.size()};
  std::copy(items.begin(), items.end(), copy.begin());
  return copy;
}

template <class T>
std::vector<T> to_host(wf::cpu /*where*/, const array<T>& items) {
  return {items.begin(), items.end()};
}

#if WARPFOLD_HAS_GPU
inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class T>
array<T> copy_to(wf::gpu<> /*where*/, const std::vector<T>& items) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, items.size() * sizeof(T)));
  array<T> copy{{memory, cudaFree}, items.size()};
  check(cudaMemcpy(memory, items.data(), items.size() * sizeof(T), cudaMemcpyHostToDevice));
  return copy;
}

template <class T>
std::vector<T> to_host(wf::gpu<> /*where*/, const array<T>& items) {
  std::vector<T> copy(items.count);
  check(cudaMemcpy(copy.data(), items.begin(), items.count * sizeof(T), cudaMemcpyDeviceToHost));
  return copy;
}
#endif

/// Whether two results have the same bits. All NaNs count as one, as they do in the library's promise.
inline bool same_bits(float a, float b) {
  return std::bit_cast<unsigned>(a) == std::bit_cast<unsigned>(b) || (std::isnan(a) && std::isnan(b));
}

/// Calls `work(name, where)` for one CPU thread, for all of them, and for the GPU.
template <class Work>
void in_each_place(const Work& work) {
  work("CPU, 1 thread", wf::cpu{1});
  work("CPU, all threads", wf::cpu{});
#if WARPFOLD_HAS_GPU
  if (cudaDeviceProp device{}; cudaGetDeviceProperties(&device, 0) == cudaSuccess) {
    work(device.name, wf::gpu{});
    return;
  }
#endif
  std::puts("(No GPU or no CUDA toolkit was found, so only the CPU ran.)");
}

/// Runs an example's body, which says whether all places agreed, and gives the exit status.
template <class Body>
int run_example(const Body& body) {
  try {
    const bool agree = body();
    std::puts(agree ? "\nAll results agree, bit for bit." : "\nTHE RESULTS DIFFER.");
    return agree ? 0 : 1;
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
}
