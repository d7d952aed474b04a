// Turns a view of host memory into views of the chunks that a feed has copied to the GPU.
#pragma once

#include <warpfold/gpu/platform/cuda_launcher.hpp>
#include <warpfold/partial/feed.hpp>
#include <warpfold/partial/totals.hpp>

namespace warpfold::detail {

template <class View>
inline constexpr bool can_stream =
    instance_of<View, span_view> || instance_of<View, iota_view> || same<View, bitmap_view>;
template <class Base>
inline constexpr bool can_stream<strided_view<Base>> = instance_of<Base, span_view>;
template <class Base, class Function, class Value>
inline constexpr bool can_stream<transform_view<Base, Function, Value>> = can_stream<Base>;
template <class... Bases>
inline constexpr bool can_stream<zip_view<Bases...>> = (can_stream<Bases> && ...);

/// For `rebuilt`: replaces each array by a copy of its `rows` on the GPU.
template <bool AlongAxis>
struct upload_rows {
  const char* call;
  feed_lane<cuda_api>& lane;
  int axis;
  item_range rows;

  template <class T>
  auto operator()(const strided_view<span_view<T>>& array) const {
    const host_items items = host_items::of(call, array.base.data, sizeof(T), array.places, axis, rows);
    const span_view<T> copy{{items.range.length}, static_cast<T*>(lane.upload(items))};
    if constexpr (AlongAxis) {
      dimensions shape = array.places.shape;
      shape[axis] = rows.length;
      return laid_out(copy, {shape, packed_strides(shape)});
    } else {
      return copy;
    }
  }

  template <class T>
  auto operator()(const span_view<T>& array) const {
    return (*this)(laid_out(array, {{array.length}, {1}}));
  }

  template <class T>
  iota_view<T> operator()(const iota_view<T>& numbers) const {
    return {{rows.length}, numbers[rows.begin]};
  }

  bitmap_view operator()(const bitmap_view& bits) const {
    if (bits.base.data == nullptr) return {{rows.length}, bits.base, 0};
    const host_items bytes = host_items::of_bits(bits.base.data, {bits.offset + rows.begin, rows.length});
    return {{rows.length},
            {{bytes.range.length}, static_cast<const uint8_t*>(lane.upload(bytes))},
            static_cast<int>((bits.offset + rows.begin) % 8)};
  }
};

/// Calls `fold(chunk)` for each chunk of `input`. `whole` describes all of `input`.
template <bool AlongAxis, view View, class Fold>
void for_each_chunk(const cuda_launcher& call, feed_plan plan, const shard_facts& whole, const View& input,
                    const Fold& fold) {
  const auto reachable = [&](const void* address, const char* role) {
    check_streamed_memory(call.name(), address, role);
  };
  check_buffers(call.name(), reachable, named{input, "the input"});
  detail::for_each_buffer(input, "", [&](const auto* items, int64_t /*count*/, const char* /*role*/) {
    plan.item_bytes += sizeof(*items);
    ++plan.arrays;
  });
  const auto stage = [&](feed_lane<cuda_api>& lane, item_range rows) {
    return detail::rebuilt(input, upload_rows<AlongAxis>{call.name(), lane, whole.axis, rows});
  };
  feed(call, plan, whole, stage, fold);
}

}  // namespace warpfold::detail
