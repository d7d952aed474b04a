// Zeroes scratch. In a graph, the kernels before and after this one can overlap it, which they cannot do with a memset.
#pragma once

#include <warpfold/gpu/platform/simt.hpp>
#include <warpfold/gpu/tuning/reduce.hpp>

namespace warpfold::detail {

/// Runs as one block.
template <class Word = uint64_t>
WARPFOLD_KERNEL(clear_threads, clear_threads)
clear_kernel(Word* words, int count) {
  simt::await_previous_kernel();
  for (int i = simt::thread_index(); i < count; i += clear_threads) words[i] = 0;
}

}  // namespace warpfold::detail
