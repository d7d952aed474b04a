// Which overlaps a scan allows.
#pragma once

#include <warpfold/host/buffers.hpp>
#include <warpfold/host/strided.hpp>

namespace warpfold::detail {

/// Refuses an output that shares memory with `input`, unless result i overwrites exactly the memory that item i is read
/// from. That is safe because the thread that writes a result has already read its item, and no thread reads it later.
template <class Out, view View>
void check_in_place_or_apart(const char* call, const named<Out>& output, const View& input) {
  if constexpr (instance_of<View, span_view> && instance_of<Out, span_view>) {
    if (static_cast<const volatile void*>(input.data) == output.argument.data &&
        sizeof(*input.data) == sizeof(*output.argument.data))
      return;
  } else if constexpr (is_reversed_array<View> && is_reversed_array<Out>) {
    return check_in_place_or_apart(call, named{detail::unreversed(output.argument), output.role},
                                   detail::unreversed(input));
  } else if constexpr (instance_of<View, transform_view>) {
    return check_in_place_or_apart(call, output, input.base);
  } else if constexpr (instance_of<View, zip_view>) {
    return detail::spread([&](const auto&... bases) { (check_in_place_or_apart(call, output, bases), ...); },
                          input.bases);
  } else if constexpr (instance_of<View, prefix_view>) {
    check_apart(call, output, named{device_value(input.wanted), "the count"});
    return check_in_place_or_apart(call, output, input.base);
  } else if constexpr (instance_of<View, strided_view>) {
    if (input.places.is_packed()) return check_in_place_or_apart(call, output, input.base);
  } else if constexpr (instance_of<View, gather_view> && !has_shape<View>) {
    check_apart(call, output, named{input.values, "the gathered values"});
    return check_in_place_or_apart(call, output, input.indices);
  }
  check_apart(call, output, named{input, "the input, and not item for item"});
}

}  // namespace warpfold::detail
