#include <cub/device/device_reduce.cuh>

cudaError_t sum(void* scratch, size_t& bytes, const float* items, int count, float* out) {
  return cub::DeviceReduce::Sum(scratch, bytes, items, out, count);
}
