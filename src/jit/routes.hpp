// The ways through the GPU that a call may take: for each, its kernels' arguments, and the module that holds them.
#pragma once

#include "describer.hpp"

namespace warpfold::detail::runtime {

enum class route : uint8_t {
  reduce,
  exact,
  segments,
  transposed,
  keys,
  scan,
  scan_segments,
  scan_keys,
  grouping,  // Only sorts.
  carried,   // Sorts the items themselves.
  sorted,    // Sorts their positions.
  grouped,   // Was given those.
  scatter,
};

struct prepared {
  route way;
  module* code = nullptr;
  argument_bytes view, out, fold;
  argument_bytes guide, out_keys, out_count;  // Where the route has them.
  module* sorting = nullptr;                  // The passes after the first, which all sorts share.
};

struct target {
  int architecture;
  bool as_ptx = false;
};

prepared prepare(const bound_call& call, target gpu);

/// A reduce with `first_bad_index`, which writes to `out`: over the indices of `gather`, or if that is null the
/// segments or the index. `number` tells a plan's gathers apart.
prepared prepare_check(const bound_call& call, target gpu, const bound_view* gather, int number, void* out);

}  // namespace warpfold::detail::runtime
