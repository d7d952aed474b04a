// How a call's last kernel leaves its scratch's counters at zero, so that the next call needs no memset.
#pragma once

#include <warpfold/gpu/platform/workspace.hpp>
#include <warpfold/gpu/warp/warp.hpp>

namespace warpfold::detail {

/// Zeroes the counters, and then releases the scratch as `workspace::release` does.
WARPFOLD_DEVICE void reset_and_release(const workspace& scratch) {
  *scratch.header() = {};
  if (scratch.finished != nullptr) simt::signal_host(const_cast<uint64_t*>(scratch.finished), scratch.ticket);
}

/// Zeroes the counters and the used part of the blank room, and releases the scratch. One warp of the last block to
/// arrive calls this.
WARPFOLD_DEVICE void wipe(const workspace& scratch, size_t blank_bytes_used) {
  for_each_in_warp(static_cast<int>(blank_bytes_used / 8), [&](int word) { scratch.blank()[word] = 0; });
  simt::warp_barrier();
  if (lane_index() == 0) reset_and_release(scratch);
}

/// Zeroes and releases the scratch in a kernel where no thread knows that it is the last. Every thread must end with
/// this call. `used` says whether the counters may have changed.
WARPFOLD_DEVICE void clean_up(const workspace& scratch, bool used, size_t blank_bytes_used = 0) {
  if (!used && scratch.finished == nullptr) return;
  simt::block_barrier();
  if (warp_index() == 0 && warp_arrives_last(&scratch.header()->arrived, simt::block_count()))
    wipe(scratch, blank_bytes_used);
}

}  // namespace warpfold::detail
