// The library's own memory, as kernels see it.
#pragma once

#include <warpfold/gpu/slot.hpp>

namespace warpfold::detail {

/// Scratch as kernels get it. Its counter is zero before a launch, and again after it.
struct workspace {
  static constexpr size_t alignment = 256;
  static constexpr size_t header_bytes = 128;
  char* memory = nullptr;
  /// If not null, where the kernel writes `ticket` once it has no more use for `memory`.
  volatile uint64_t* finished = nullptr;
  uint64_t ticket = 0;

  [[nodiscard]] WARPFOLD_DEVICE uint32_t* counter() const { return reinterpret_cast<uint32_t*>(memory); }
  template <class T>
  [[nodiscard]] WARPFOLD_DEVICE T* array() const {
    return reinterpret_cast<T*>(memory + header_bytes);
  }
  WARPFOLD_DEVICE void release() const {
    if (finished != nullptr) *finished = ticket;
  }
};

/// An output in host memory for `reduce`, which must learn whether there was a result, and may not assign to it.
template <class Result>
struct mailbox_output {
  struct contents {
    slot<Result> result;
    uint32_t delivered;
  };
  contents* box;

  WARPFOLD_HOST_DEVICE mailbox_output operator*() const { return *this; }
  // NOLINTNEXTLINE(*-unconventional-assign-operator,*-assignment-signature): it is a proxy.
  WARPFOLD_DEVICE void operator=(const Result& result) const {
    box->result = slot<Result>::of(result);
    simt::signal_host(&box->delivered);
  }
};

}  // namespace warpfold::detail
