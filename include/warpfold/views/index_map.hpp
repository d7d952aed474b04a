// Maps an item's number to its offset in memory, for arrays of one or more axes.
#pragma once

#include <warpfold/core/meta.hpp>

namespace warpfold::detail {

/// Divides by multiplying, which is many times faster on a GPU. Exact for every dividend that is not negative.
class divisor {
 public:
  divisor() = default;

#ifndef __CUDACC_RTC__
  explicit divisor(int64_t value) : value_(value) {
    while ((uint64_t{1} << shift_) < static_cast<uint64_t>(value)) ++shift_;
    reciprocal_ = static_cast<uint64_t>(((__uint128_t{1} << (63 + shift_)) - 1) / static_cast<uint64_t>(value)) + 1;
  }
#endif

  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t value() const { return value_; }

  WARPFOLD_HOST_DEVICE friend int64_t operator/(int64_t n, const divisor& by) {
    const uint64_t doubled = static_cast<uint64_t>(n) << 1;
#ifdef __CUDA_ARCH__
    return static_cast<int64_t>(__umul64hi(doubled, by.reciprocal_) >> by.shift_);
#else
    return static_cast<int64_t>(static_cast<uint64_t>((__uint128_t{doubled} * by.reciprocal_) >> 64) >> by.shift_);
#endif
  }

  WARPFOLD_HOST_DEVICE friend int64_t operator%(int64_t n, const divisor& by) { return n - (n / by * by.value_); }

 private:
  int64_t value_ = 1;
  uint64_t reciprocal_ = uint64_t{1} << 63;  // 2^(63 + shift) / value, rounded up.
  int shift_ = 0;
};

/// The map for one axis.
struct linear_map {
  int64_t stride;

  WARPFOLD_HOST_DEVICE int64_t operator()(int64_t i) const { return i * stride; }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t last_stride() const { return stride; }
  [[nodiscard]] WARPFOLD_HOST_DEVICE static bool is_straight(int64_t /*first*/, int64_t /*count*/) { return true; }
};

/// The map for up to eight axes, whose items are numbered in row-major order.
struct index_map {
  static constexpr int most_axes = 8;
  struct axis {
    divisor extent;
    int64_t stride = 0;
  };

  int64_t outer_stride = 0;
  int inner_axes = 0;
  axis inner[most_axes - 1];  // From the last axis backwards.

  WARPFOLD_HOST_DEVICE int64_t operator()(int64_t i) const {
    int64_t offset = 0;
    WARPFOLD_UNROLL_BY(1)
    for (int d = 0; d < inner_axes; ++d) {
      offset += i % inner[d].extent * inner[d].stride;
      i = i / inner[d].extent;
    }
    return offset + (i * outer_stride);
  }

  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t last_stride() const {
    return inner_axes == 0 ? outer_stride : inner[0].stride;
  }

  /// Whether `count` items from `first` differ only along the last axis.
  [[nodiscard]] WARPFOLD_HOST_DEVICE bool is_straight(int64_t first, int64_t count) const {
    return inner_axes == 0 || (first % inner[0].extent) + count <= inner[0].extent.value();
  }
};

}  // namespace warpfold::detail
