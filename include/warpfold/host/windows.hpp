// The check of a rolling window, which the templates and the C library share.
#pragma once

#include <warpfold/host/errors.hpp>

namespace warpfold::detail {

inline void check_window(const char* call, int64_t length, int64_t min_count) {
  if (length < 1) throw invalid_argument(call, formatted("the window is %ld items long; it must be 1 or more", length));
  if (min_count >= 0 && min_count <= length) return;
  throw invalid_argument(
      call, formatted("min_count is %ld; it must lie between 0 and the window's length, %ld", min_count, length));
}

}  // namespace warpfold::detail
