// The library's own memory, as kernels see it.
#pragma once

#include <warpfold/gpu/warp/warp.hpp>

namespace warpfold::detail {

/// Scratch as kernels get it. Its header is zero before a call; in a cell of the pool it must be so after it too.
struct workspace {
  struct counters {
    uint32_t arrived;
    int64_t queued;  // Pieces.
    int64_t drawn;   // Tasks from the queue.
  };

  static constexpr size_t alignment = 256;
  /// The header holds the counters, and then room for flags or more counters, which spares small calls a memset.
  static constexpr size_t blank_bytes = 8192;
  static constexpr size_t header_bytes = 128 + blank_bytes;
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

  /// For the one thread that knows all others to be done, and the counters to be zero.
  WARPFOLD_DEVICE void release() const {
    if (finished != nullptr) *finished = ticket;
  }

  /// Otherwise every thread of the last kernel ends with this, saying whether the counters have been `used`, and how
  /// much of the blank room.
  WARPFOLD_DEVICE void clean_up(bool used, size_t blank_bytes_used = 0) const {
    if (!used && finished == nullptr) return;
    simt::block_barrier();
    if (warp_index() == 0 && warp_arrives_last(&header()->arrived, simt::block_count())) wipe(blank_bytes_used);
  }

  /// For one warp of the block that has arrived last.
  WARPFOLD_DEVICE void wipe(size_t blank_bytes_used) const {
    for (size_t word = lane_index(); word < blank_bytes_used / 8; word += warp_lanes) blank()[word] = 0;
    simt::warp_barrier();
    if (lane_index() == 0) reset_and_release();
  }

  /// As `release`, where the counters are not zero yet.
  WARPFOLD_DEVICE void reset_and_release() const {
    *header() = {};
    if (finished != nullptr) simt::signal_host(const_cast<uint64_t*>(finished), ticket);
  }
};

/// An output in host memory for `reduce`, which must learn whether there was a result, and may not assign to it.
template <class Result>
struct mailbox_output {
  struct contents {
    slot<Result> result;
    uint64_t delivered;
  };
  contents* box;

  WARPFOLD_HOST_DEVICE mailbox_output operator*() const { return *this; }
  // NOLINTNEXTLINE(*-unconventional-assign-operator,*-assignment-signature): it is a proxy.
  WARPFOLD_DEVICE void operator=(const Result& result) const {
    box->result = slot<Result>::of(result);
    simt::signal_host(&box->delivered, 1);
  }
};

}  // namespace warpfold::detail
