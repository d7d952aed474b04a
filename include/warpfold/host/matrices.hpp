// From the shapes and strides of two arrays to the layout of their matrix products, by NumPy's rules.
#pragma once

#include <warpfold/fold/matrices.hpp>
#include <warpfold/host/strided.hpp>

namespace warpfold::detail {

/// `array` as `rank` axes, of which the last two are its lines and their items.
inline layout as_lines(const layout& array, int rank, bool is_right) {
  layout made{.shape = {}, .strides = {}};
  for (int axis = array.shape.size() - rank; axis < array.shape.size(); ++axis) {
    made.shape.push_back(axis < 0 ? 1 : array.shape[axis]);
    made.strides.push_back(axis < 0 || array.shape[axis] == 1 ? 0 : array.strides[axis]);
  }
  if (is_right && array.shape.size() > 1) {
    std::swap(made.shape[rank - 2], made.shape[rank - 1]);
    std::swap(made.strides[rank - 2], made.strides[rank - 1]);
  }
  return made;
}

inline product_layout layout_of_products(const char* call, const layout& left_array, const layout& right_array) {
  const auto refuse = [&](const char* reason) {
    throw invalid_argument(
        call, "the shapes are " + to_text(left_array.shape) + " and " + to_text(right_array.shape) + ", but " + reason);
  };
  if (left_array.shape.size() == 0 || right_array.shape.size() == 0) refuse("each array needs an axis");
  const int rank = greater(greater(left_array.shape.size(), right_array.shape.size()), 2);
  const int lines = rank - 2;
  layout left = as_lines(left_array, rank, false);
  layout right = as_lines(right_array, rank, true);
  if (left.shape[rank - 1] != right.shape[rank - 1]) refuse("the left's rows must be as long as the right's columns");
  for (int axis = 0; axis < lines; ++axis) {
    int64_t& one = left.shape[axis];
    int64_t& other = right.shape[axis];
    if (one != other && one != 1 && other != 1) refuse("the axes before the last two must broadcast together");
    one = other = one == 1 ? other : one;
  }
  dimensions results = left.shape;
  results[rank - 1] = right.shape[lines];
  check_shape(call, results);

  // Batches that share the right matrix are more rows, if their rows are evenly spaced.
  int batch_axes = lines;
  while (batch_axes > 0 && right.strides[batch_axes - 1] == 0 &&
         left.merged(axes_between(batch_axes - 1, lines + 1)).shape.size() <= 1)
    --batch_axes;
  const dimensions batches = axes_between(0, batch_axes);
  const dimensions row_axes = axes_between(batch_axes, lines + 1);
  const int64_t columns = right.shape[lines];
  product_layout made{
      {items_over(left.shape, row_axes), left.map(call, row_axes).outer_stride, left.strides[rank - 1], columns,
       left.map(call, batches)},
      {columns, right.strides[lines], right.strides[rank - 1], 1, right.map(call, batches)},
      items_over(left.shape, batches),
      left.shape[rank - 1],
  };
  made.is_swapped = columns <= product_layout::thin_lines && columns < made.rows.lines;
  if (made.is_swapped) std::swap(made.rows, made.columns);
  return made;
}

template <class Item, class Out>
product_arrays<Item, Out> arrays_of(const product_layout& shape, const Item* left, const Item* right, Out* out) {
  return {shape.is_swapped ? right : left, shape.is_swapped ? left : right, out};
}

}  // namespace warpfold::detail
