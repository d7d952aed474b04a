// CUB's calls behind plain functions, so that one program can hold two versions of it.
#pragma once

#include "device.cuh"

namespace bench {

/// Each runs on the default stream with scratch that is already allocated, and with CUB's fastest type of count.
struct cub_peer {
  void (*sum_float)(const float* items, int count, float* out);
  void (*sum_double)(const double* items, int count, double* out);
  void (*sum_half)(const __half* items, int count, float* out);
  void (*sum_int8)(const std::int8_t* items, int count, std::int64_t* out);
  void (*compose_maps)(const affine* items, int count, affine* out);
  void (*argmax_float)(const float* items, int count, float* value, std::int64_t* index);
  void (*argmax_int8)(const std::int8_t* items, int count, std::int8_t* value, std::int64_t* index);
  void (*segment_sums)(const float* items, int segments, const int* offsets, float* out);
  void (*sums_by_key)(const int* keys, const float* items, int count, int* out_keys, float* out, int* runs);
  void (*scan_float)(const float* items, int count, float* out);
  void (*scan_double)(const double* items, int count, double* out);
  void (*scan_int)(const int* items, int count, int* out);
  void (*scan_maps)(const affine* items, int count, affine* out);
  void (*scan_by_key)(const int* keys, const float* items, int count, float* out);
  void (*sum_many)(const float* items, std::int64_t count, float* out);
  void (*scan_many)(const float* items, std::int64_t count, float* out);
};

cub_peer toolkit_cub();
cub_peer newest_cub();

}  // namespace bench
