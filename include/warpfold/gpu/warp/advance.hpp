// Advances a view by moving the pointers of its arrays, so that the addresses of the next few items are almost free to
// compute.
#pragma once

#include <warpfold/gpu/platform/simt.hpp>
#include <warpfold/views/tables.hpp>

namespace warpfold::detail {

inline constexpr int longest_run = 16;

/// The next `longest_run` items of a strided array. Each address takes one addition from the previous one, and the
/// compiler drops those that are unused.
template <class T>
struct stepping_view : known_length {
  using item = plain_t<T>;
  uint64_t addresses[longest_run];

  WARPFOLD_DEVICE stepping_view(const line_view<span_view<T>, linear_map>& line, int64_t first)
      : known_length{longest_run} {
    uint64_t address = reinterpret_cast<uint64_t>(line.base.data) + ((line.origin + line.items(first)) * sizeof(T));
    WARPFOLD_UNROLL
    for (uint64_t& each : addresses) {
      each = simt::opaque(address);
      address = each + (line.items.stride * sizeof(T));
    }
  }

  WARPFOLD_DEVICE decltype(auto) operator[](int64_t i) const {
    return detail::value_at(simt::global_pointer<const T>(addresses[i]));
  }
};

template <class View>
inline constexpr bool steps_through_array = false;
template <class T>
inline constexpr bool steps_through_array<line_view<span_view<T>, linear_map>> = true;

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
      return View{{input.length - first}, simt::global_pointer<const typename View::item>(simt::opaque(address))};
    } else if constexpr (steps_through_array<View>) {
      return stepping_view(input, first);
    } else {
      return detail::borrowed_slice(input, first);
    }
  }
};

}  // namespace warpfold::detail
