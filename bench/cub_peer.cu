// Compiled once for each version of CUB. CUB's namespaces carry its version, which keeps the two apart.
#ifndef PEER
#define PEER toolkit_cub
#endif

#include "cub_peer.cuh"

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>

namespace bench {
namespace {

using reduce = cub::DeviceReduce;

template <class Call>
void with_scratch(const Call& cub_call) {
  constexpr std::size_t size = 1 << 26;
  static void* const scratch = [] {
    void* memory = nullptr;
    check(cudaMalloc(&memory, size));
    return memory;
  }();
  std::size_t bytes = size;
  check(cub_call(scratch, bytes));
}

template <class T, class Count, class Total>
void sum(const T* items, Count count, Total* out) {
  with_scratch([&](void* scratch, std::size_t& bytes) { return reduce::Sum(scratch, bytes, items, out, count); });
}

template <class T>
void argmax(const T* items, int count, T* value, std::int64_t* index) {
  with_scratch(
      [&](void* scratch, std::size_t& bytes) { return reduce::ArgMax(scratch, bytes, items, value, index, count); });
}

void sum_half(const __half* items, int count, float* out) {
  with_scratch([&](void* scratch, std::size_t& bytes) {
    return reduce::Reduce(scratch, bytes, items, out, count, ::cuda::std::plus<float>{}, 0.0F);
  });
}

void compose_maps(const affine* items, int count, affine* out) {
  with_scratch([&](void* scratch, std::size_t& bytes) {
    return reduce::Reduce(scratch, bytes, items, out, count, compose{}, affine{1, 0});
  });
}

void segment_sums(const float* items, int segments, const int* offsets, float* out) {
  with_scratch([&](void* scratch, std::size_t& bytes) {
    return cub::DeviceSegmentedReduce::Sum(scratch, bytes, items, out, segments, offsets, offsets + 1);
  });
}

void sums_by_key(const int* keys, const float* items, int count, int* out_keys, float* out, int* runs) {
  with_scratch([&](void* scratch, std::size_t& bytes) {
    return reduce::ReduceByKey(scratch, bytes, keys, out_keys, items, out, runs, ::cuda::std::plus<>{}, count);
  });
}

template <class T, class Count>
void scan(const T* items, Count count, T* out) {
  with_scratch([&](void* scratch, std::size_t& bytes) {
    if constexpr (std::is_same_v<T, affine>)
      return cub::DeviceScan::InclusiveScan(scratch, bytes, items, out, compose{}, count);
    else return cub::DeviceScan::InclusiveSum(scratch, bytes, items, out, count);
  });
}

void scan_by_key(const int* keys, const float* items, int count, float* out) {
  with_scratch([&](void* scratch, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSumByKey(scratch, bytes, keys, items, out, count);
  });
}

}  // namespace

cub_peer PEER() {
  return {sum,         sum,  sum_half, sum,  compose_maps, argmax,      argmax, segment_sums,
          sums_by_key, scan, scan,     scan, scan,         scan_by_key, sum,    scan};
}

}  // namespace bench
