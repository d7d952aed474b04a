// Advances a view by moving the pointers of its arrays, so that the addresses of the next few items are almost free to
// compute.
#pragma once

#include <warpfold/gpu/platform/simt.hpp>
#include <warpfold/views/tables.hpp>

namespace warpfold::detail {

inline constexpr int longest_run = 16;

/// The next `longest_run` items of a strided array. Each address takes one addition from the previous one, and the
/// compiler drops those that are unused.
template <class Array>
struct stepping_view : known_length {
  using item = typename Array::item;
  using element = plain_t<decltype(*Array::data)>;
  Array array;
  uint64_t addresses[longest_run];

  template <class Map>
  WARPFOLD_DEVICE stepping_view(const line_view<Array, Map>& line, int64_t first)
      : known_length{longest_run}, array(line.base) {
    const uint64_t origin = reinterpret_cast<uint64_t>(array.data) + (line.origin * sizeof(element));
    if constexpr (same<Map, linear_map>) {
      uint64_t address = origin + (line.items(first) * sizeof(element));
      WARPFOLD_UNROLL
      for (uint64_t& each : addresses) {
        each = simt::opaque(address);
        address = each + (line.items.stride * sizeof(element));
      }
    } else {
      step_round_bends(line.items, first, origin);
    }
  }

  WARPFOLD_DEVICE decltype(auto) operator[](int64_t i) const {
    const element* const address = simt::global_pointer<const element>(addresses[i]);
    if constexpr (instance_of<Array, span_view>) return detail::value_at(address);
    else return array.at(address);
  }

 private:
  /// The end of the last axis costs only a longer step. If the axis before it ends too, each address is worked out in
  /// full, by a loop whose code exists once.
  WARPFOLD_DEVICE void step_round_bends(const index_map& map, int64_t first, uint64_t origin) {
    const divisor& extent = map.inner[0].extent;
    const int64_t row = first / extent;
    const int64_t column = first - (row * extent.value());
    const bool is_deep = map.inner_axes > 1;
    const int64_t step = map.last_stride() * sizeof(element);
    const int64_t row_step = (is_deep ? map.inner[1].stride : map.outer_stride) * sizeof(element);
    uint64_t address = origin + (is_deep ? map(first) * sizeof(element) : (row * row_step) + (column * step));

    // Bit k is set if item k is the last of its row. With one axis, each item is a row.
    uint32_t ends = 1;
    WARPFOLD_UNROLL
    for (int rows = 1; rows < longest_run; rows *= 2)
      ends |= ends << lesser<int64_t>(rows * extent.value(), longest_run);
    ends <<= lesser<int64_t>(extent.value() - 1 - column, longest_run);
    const int64_t jump = row_step - (extent.value() * step);

    const bool bends_twice =
        is_deep && row / map.inner[1].extent != (first + longest_run) / extent / map.inner[1].extent;
    uint64_t in_full[longest_run];
    WARPFOLD_UNROLL_BY(1)
    for (int k = 0; k < (bends_twice ? longest_run : 0); ++k) in_full[k] = origin + (map(first + k) * sizeof(element));
    WARPFOLD_UNROLL
    for (int k = 0; k < longest_run; ++k) {
      if (bends_twice) address = in_full[k];
      addresses[k] = simt::opaque(address);
      address = addresses[k] + step;
      if (((ends >> k) & 1U) != 0) address += jump;
    }
  }
};

template <class View>
inline constexpr bool steps_through_array = false;
template <class Base, class Map>
inline constexpr bool steps_through_array<line_view<Base, Map>> = requires(Base base) { base.data; };

/// `out + places`. A pointer's step stays one addition, which the compiler would turn back into a multiplication.
template <class Out>
WARPFOLD_DEVICE auto stepped(const Out& out, int64_t places) {
  if constexpr (is_pointer<Out>)
    return simt::global_pointer<plain_t<decltype(*out)>>(simt::opaque(reinterpret_cast<uint64_t>(out + places)));
  else return out + places;
}

/// For `rebuilt`: advances each part of a view to item `first`.
struct advance {
  int64_t first;

  template <view View>
    requires(!instance_of<View, transform_view> && !instance_of<View, zip_view>)
  WARPFOLD_DEVICE auto operator()(const View& input) const {
    if constexpr (instance_of<View, gather_view>) {
      using indices = decltype(detail::rebuilt(input.indices, *this));
      return gather_view<decltype(input.values), indices, typename View::checking>{
          input.values, detail::rebuilt(input.indices, *this)};
    } else if constexpr (instance_of<View, span_view>) {
      const uint64_t address = reinterpret_cast<uint64_t>(input.data) + (first * sizeof(*input.data));
      return View{{input.length - first}, simt::global_pointer<typename View::item>(simt::opaque(address))};
    } else if constexpr (steps_through_array<View>) {
      return stepping_view<decltype(input.base)>(input, first);
    } else {
      return detail::borrowed_slice(input, first);
    }
  }
};

}  // namespace warpfold::detail
