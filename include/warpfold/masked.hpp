// Inputs of which some items are absent.
#pragma once

#include <warpfold/views.hpp>

namespace warpfold {

/// A view of `length` bools in packed bits, starting `offset` bits in. The lowest bit comes first, as in Arrow's
/// validity bitmaps.
///
/// `bytes` is either a contiguous range, whose length is checked, or a pointer. As in Arrow, a null pointer means that
/// every bool is true.
/// @throws invalid_argument if `offset` or `length` is negative, or the range is too short.
template <class Bytes, detail::integer Offset, detail::integer Length>
[[nodiscard]] detail::bitmap_view bitmap(Bytes&& bytes, Offset offset, Length length) {
  const int64_t skipped = detail::checked_count("bitmap", offset, "offset");
  const int64_t bits = detail::checked_count("bitmap", length, "length");
  const int64_t needed = bits == 0 ? 0 : (bits / 8) + detail::divide_up((skipped % 8) + (bits % 8), 8);
  const void* start = nullptr;
  if constexpr (input_range<Bytes>) {
    detail::require_lasting<Bytes>();
    const auto memory = detail::as_view(bytes);
    static_assert(detail::instance_of<detail::view_t<Bytes>, detail::span_view>,
                  "warpfold: a bitmap's bytes must be contiguous");
    if (const auto held = static_cast<int64_t>(memory.size() * sizeof(*memory.data));
        bits > 0 && held - (skipped / 8) < needed) {
      throw invalid_argument("bitmap", std::to_string(bits) + " bits from bit " + std::to_string(skipped) + " need " +
                                           std::to_string((skipped / 8) + needed) + " bytes, but there are " +
                                           std::to_string(held));
    }
    start = memory.data;
  } else {
    start = bytes;
  }
  if (start == nullptr || bits == 0) return {{bits}, {{0}, nullptr}, 0};
  return {{bits}, {{needed}, static_cast<const uint8_t*>(start) + (skipped / 8)}, static_cast<int>(skipped % 8)};
}

/// `input`, with each item absent where `mask` is false or 0. An absent item keeps its place in the order and its
/// index, and is never given to the operator. `mask` is any input of bools or integers, such as a `bitmap`.
///
///     warpfold::reduce(where, warpfold::masked(values, warpfold::bitmap(validity, offset, length)), warpfold::mean{});
///
/// Every item is read. A `transform` within `input` is called even for absent items, but a `transform` of the masked
/// view is not.
/// @throws invalid_argument if `input` and `mask` differ in length, or in shape.
template <input_range Input, input_range Mask>
[[nodiscard]] auto masked(Input&& input, Mask&& mask) {
  static_assert(detail::integer<item_t<Mask>>, "warpfold: a mask must hold bools or integers");
  detail::require_lasting<Input, Mask>();
  if constexpr (detail::integer<item_t<Mask>>) {
    const auto pairs = detail::zip_inputs("masked", input, mask);
    return detail::transform_view<detail::plain_t<decltype(pairs)>, detail::keep_if, detail::maybe<item_t<Input>>>{
        pairs, {}};
  } else {
    return detail::as_view(input);
  }
}

}  // namespace warpfold
