// matmul.
#pragma once

#include <warpfold/backend.hpp>
#include <warpfold/cpu/matmul/matmul.hpp>
#include <warpfold/host/matrices.hpp>
#include <warpfold/strided.hpp>
#if WARPFOLD_HAS_GPU
#include <warpfold/gpu/matmul/plan.hpp>
#include <warpfold/gpu/matmul/result_kernels.hpp>
#include <warpfold/gpu/matmul/thin_kernel.hpp>
#include <warpfold/gpu/matmul/tile_kernel.hpp>
#endif

namespace warpfold {
namespace detail {

template <class View>
concept float_matrices = instance_of<View, strided_view> && instance_of<decltype(View::base), span_view> &&
                         floating<promoted_t<typename View::item>>;

/// The address of the item whose indices are all 0. Other libraries' halves are read as ours.
template <float_matrices View>
auto origin_of(const View& array) {
  using item = typename View::item;
  const item* const first = array.base.data + array.places.origin;
  if constexpr (half<item>) return reinterpret_cast<const half_format_t<item>*>(first);
  else return first;
}

template <class Where, float_matrices Left, float_matrices Right, class Destination>
void multiply_matrices(const Where& where, const Left& left, const Right& right, Destination& destination) {
  constexpr const char* call = "matmul";
  const default_float_mode mode;
  const product_layout shape = layout_of_products(call, left.places, right.places);
  const auto out = as_output(call, destination, shape.results());  // NOLINT(*-qualified-auto): it may be an iterator.
  constexpr bool writes_floats =
      requires { requires std::is_pointer_v<decltype(out)> && floating<promoted_t<plain_t<decltype(*out)>>>; };
  static_assert(writes_floats, "warpfold: matmul writes to contiguous floats or halves");
  if constexpr (writes_floats) {
    const auto memory = written(out, shape.results());
    const named output{memory, "the output"};
    const named rows{left, "the left operand"};
    const named columns{right, "the right operand"};
    if constexpr (!is_measure<Where>) check_apart(call, output, rows, columns);
    const auto arrays = arrays_of(shape, origin_of(left), origin_of(right), out);
    if constexpr (is_cpu<Where>) {
      check_for_cpu(call, where, output, rows, columns);
      cpu_matmul(where, arrays, shape);
    } else {
      const auto context = context_of(call, where);
      context.check(output, rows, columns);
      gpu_matmul(context, arrays, shape, sizeof(typename Left::item));
    }
  }
}

}  // namespace detail

/// Matrix products, in which each result has the bits of `dot` of its row and its column, whatever the shapes.
///
///     warpfold::matmul(where, warpfold::strided(x, {tokens, 576}), warpfold::strided(w, {576, 192}, {1, 576}), y);
///
/// Shapes are as in NumPy: the axes before the last two are broadcast together, and an array of one axis is a vector.
/// Both hold one type, a float or a half, with any strides. Halves compute in float, and round once if `out` is of
/// halves. `out` is row-major. On the GPU this only enqueues work.
/// @throws invalid_argument if the shapes do not fit, or if `out` has the wrong length or overlaps an operand.
template <backend Where, input_range Left, input_range Right, class Out>
void matmul(const Where& where, Left&& left, Right&& right, Out&& out) {
  using left_view = detail::view_t<Left>;
  using right_view = detail::view_t<Right>;
  constexpr bool fits = detail::float_matrices<left_view> && detail::float_matrices<right_view> &&
                        detail::same<typename left_view::item, typename right_view::item>;
  static_assert(fits,
                "warpfold: matmul takes two strided arrays in memory, of one float or half type; for anything else, "
                "give reduce_axes a zip and warpfold::dot");
  if constexpr (fits) detail::multiply_matrices(where, detail::as_view(left), detail::as_view(right), out);
}

}  // namespace warpfold
