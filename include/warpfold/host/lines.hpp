// The lines along one axis of an array, and the checks that the templates and the C library share for them.
#pragma once

#include <warpfold/fold/rows.hpp>
#include <warpfold/host/strided.hpp>

namespace warpfold::detail {

inline dimensions other_axes(const dimensions& shape, int axis) {
  dimensions others;
  for (int other = 0; other < shape.size(); ++other) {
    if (other != axis) others.push_back(other);
  }
  return others;
}

inline axis_lines lines_of(const dimensions& shape, int axis) {
  const int64_t later = items_over(shape, axes_between(axis + 1, shape.size()));
  return {items_over(shape, other_axes(shape, axis)), shape[axis], divisor(greater<int64_t>(later, 1))};
}

inline line_spacing spacing_of(const layout& places, int axis) {
  const layout lines = places.merged(other_axes(places.shape, axis));
  if (lines.shape.size() > 0 && lines.spacing(lines.shape.size() - 1) < std::abs(places.strides[axis]))
    return line_spacing::nearer;
  return places.is_packed() ? line_spacing::packed : line_spacing::other;
}

inline void check_epsilon(const char* call, double epsilon) {
  if (epsilon >= 0 && epsilon < highest<double>()) return;
  throw invalid_argument(call, formatted("the epsilon is %g, but must be finite and not negative", epsilon));
}

}  // namespace warpfold::detail
