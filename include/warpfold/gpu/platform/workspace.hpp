// Scratch memory as a kernel's argument.
#pragma once

#include <warpfold/core/meta.hpp>

namespace warpfold::detail {

/// Scratch as kernels receive it. Its header is zero before a call. If the scratch is a cell of the pool, the call must
/// also leave the header zero.
struct workspace {
  struct counters {
    uint32_t arrived;
    int64_t queued;  // Pieces added to the queue.
    int64_t drawn;   // Tasks taken from the queue.
  };

  static constexpr size_t alignment = 256;
  /// The header holds the counters, and then the blank room: zeroed space for flags or more counters, which saves small
  /// calls a memset.
  static constexpr size_t blank_bytes = 8192;
  static constexpr size_t header_bytes = 128 + blank_bytes;
  /// In place of the bytes to zero, for kernels that touch the header only if `finished` is set. It saves a memset.
  static constexpr size_t any_header = ~size_t{0};
  char* memory = nullptr;
  /// If not null, where the last kernel writes `ticket` once it has no more use for `memory`.
  volatile uint64_t* finished = nullptr;
  uint64_t ticket = 0;

  [[nodiscard]] WARPFOLD_DEVICE counters* header() const { return reinterpret_cast<counters*>(memory); }
  [[nodiscard]] WARPFOLD_DEVICE uint64_t* blank() const { return array<uint64_t>() - (blank_bytes / 8); }
  template <class T>
  [[nodiscard]] WARPFOLD_HOST_DEVICE T* array(size_t offset = 0) const {
    return reinterpret_cast<T*>(memory + header_bytes + offset);
  }

  /// Hands the scratch back to the pool. One thread calls this, once all the others are done and the counters are zero.
  WARPFOLD_DEVICE void release() const {
    if (finished != nullptr) *finished = ticket;
  }
};

}  // namespace warpfold::detail
