// Arrays of several axes.
#pragma once

#include <warpfold/host/ranges.hpp>
#include <warpfold/host/strided.hpp>
#include <warpfold/views.hpp>

namespace warpfold {

/// An array in which index (i, j, ...) is `i * strides[0] + j * strides[1] + ...` items on from index (0, 0, ...).
/// Strides may be negative or zero.
///
/// `data` is either an iterator to index (0, 0, ...), or a range or view that starts at the item of lowest offset.
/// `transform` and `zip` keep the shape, and `gather` picks along the first axis.
/// @throws invalid_argument if an extent is negative, or if `data` is a range that is too short for the array.
template <class Data>
  requires input_range<Data> || detail::indexable<std::decay_t<Data>>
[[nodiscard]] auto strided(Data&& data, const dimensions& shape, const dimensions& strides) {
  const detail::item_range reach = detail::reach_of(shape, strides);
  if constexpr (input_range<Data>) {
    using view = detail::view_t<Data>;
    static_assert(!view::counted_late && !detail::has_shape<view>,
                  "warpfold: strided takes flat data of a known length");
    detail::require_lasting<Data>();
    if (const int64_t length = detail::length_of(data); length < reach.length) {
      throw invalid_argument("strided", "the shape and strides reach over " + std::to_string(reach.length) +
                                            " items, but the data holds " + std::to_string(length));
    }
    auto memory = detail::as_view(data);
    if constexpr (detail::instance_of<view, detail::span_view>)
      memory.length = reach.length;  // Outputs may use the rest of `data`.
    return detail::laid_out(memory, {shape, strides, -reach.begin});
  } else if constexpr (std::is_pointer_v<decltype(detail::unwrapped(data))>) {
    const auto memory = warpfold::range(detail::unwrapped(data) + reach.begin, reach.length);
    return detail::laid_out(detail::as_view(memory), {shape, strides, -reach.begin});
  } else {
    return detail::laid_out(warpfold::range(data, reach.begin + reach.length), {shape, strides, 0});
  }
}

/// A row-major array with no gaps.
template <class Data>
[[nodiscard]] auto strided(Data&& data, const dimensions& shape) {
  detail::check_shape("strided", shape);
  return warpfold::strided(std::forward<Data>(data), shape, detail::packed_strides(shape));
}

}  // namespace warpfold
