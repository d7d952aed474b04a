// How kernels hold states: as plain words, which may sit in any register, shared or scratch location without an object
// living there. Users' constructors, destructors and assignments therefore only ever run on real local objects.
#pragma once

#include <warpfold/core/maybe.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

inline constexpr int warp_lanes = 32;
inline constexpr uint32_t all_lanes = 0xffffffffU;

/// The largest item, state or result on the GPU.
inline constexpr size_t largest_device_value = 1024;

template <class T>
struct alignas(sizeof(T) % 16 == 0  ? 16
               : sizeof(T) % 8 == 0 ? 8
                                    : 4) slot {
  static constexpr int size = (sizeof(T) + 3) / 4;
  uint32_t words[size];

  /// Takes `value` by value, because bytes copied straight from global memory would be loaded one by one.
  WARPFOLD_HOST_DEVICE static slot of(T value) {
    slot held{};
    if constexpr (sizeof(T) <= 2) {
      // Copied as an integer, which the load itself widens. Otherwise the lane would stall on each load.
      bits_t<T> bits = 0;
      memcpy(&bits, static_cast<const void*>(&value), sizeof(T));
      held.words[0] = bits;
    } else {
      memcpy(held.words, static_cast<const void*>(&value), sizeof(T));
    }
    return held;
  }

  /// Only for a slot that came from `of`.
  [[nodiscard]] WARPFOLD_HOST_DEVICE T get() const {
    if constexpr (sizeof(T) <= 2) {
      const auto bits = static_cast<bits_t<T>>(words[0]);
      return from_bytes<T>(&bits);
    } else if constexpr (sizeof(T) <= 64) {
      const slot copy = *this;  // Copied first for the reason given at `of`.
      return from_bytes<T>(copy.words);
    } else {
      return from_bytes<T>(words);
    }
  }
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
