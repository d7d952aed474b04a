// How host code names a kernel and starts it.
//
// A plan says `launcher.launch(kernel, grid, arguments...)`, and never includes a kernel's header. There are two kinds
// of launcher: `cuda_launcher` starts kernels that the user's compiler has built, on a GPU or on the tests' emulator,
// and the C library's starts those that NVRTC builds at run time.
//
// `kernel` is an empty struct in namespace `kernels`. NVRTC finds the kernel by the struct's `name` and `header`, and
// `cuda_launcher` finds it by a specialisation of `entry_point` in that header. A kernel's template arguments are the
// types of its generic arguments, in order. Every kernel begins with `simt::await_previous_kernel()`.
#pragma once

#include <warpfold/core/meta.hpp>

namespace warpfold::detail {

struct grid {
  int64_t blocks;
  int threads;  // In each block.
  /// The blocks that run together, and can reach one another's shared memory. More than 1 needs
  /// `launcher.has_clusters(kernel, arguments...)`.
  int cluster = 1;
};

template <auto Function>
struct compiled {};

/// Its `type` is `compiled<F>`, where F is the function that `Kernel` means for these arguments.
template <class Kernel, class... Arguments>
struct entry_point;

}  // namespace warpfold::detail
