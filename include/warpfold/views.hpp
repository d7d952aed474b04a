// Lazy inputs. A view borrows the ranges that it is made from, and computes an item when an algorithm asks for it.
#pragma once

#include <warpfold/fold/bind.hpp>
#include <warpfold/host/ranges.hpp>
#include <warpfold/host/std_twins.hpp>
#include <warpfold/host/strided.hpp>

namespace warpfold {
namespace detail {

template <integer Count>
int64_t checked_count(const char* call, Count count, const char* role = "count") {
  // A count too large for int64_t becomes negative here, and was most likely a negative one to begin with.
  const auto length = static_cast<int64_t>(count);
  if (length < 0) throw invalid_argument(call, formatted("the %s is %ld; it must not be negative", role, length));
  return length;
}

template <class... Inputs>
void require_lasting() {
  static_assert(
      ((view<std::remove_cvref_t<Inputs>> || std::is_trivially_destructible_v<Inputs>) && ...),
      "warpfold: a view borrows its ranges, and this temporary could be gone before it is used; name it first");
}

template <view One, view Other>
void check_same_shape(const char* call, const One& one, const Other& other) {
  const dimensions a = leading_layout(one).shape;
  const dimensions b = leading_layout(other).shape;
  if (a != b)
    throw invalid_argument(
        call, "one input has the shape " + to_text(a) + " and another " + to_text(b) + "; pass inputs of one shape");
}

template <view First, view... Rest>
auto checked_zip([[maybe_unused]] const char* call, const First& first, const Rest&... rest) {
  static_assert(((has_shape<Rest> == has_shape<First>) && ...),
                "warpfold: zip or mask either strided inputs or flat ones; to repeat an input along an axis, give it a "
                "stride of 0");
  if constexpr ((has_shape<First> && ... && has_shape<Rest>)) (check_same_shape(call, first, rest), ...);
  (check_same_length(call, first.size(), rest.size()), ...);
  return detail::zipped(first, rest...);
}

template <class... Inputs>
auto zip_inputs(const char* call, Inputs&... inputs) {
  constexpr bool shaped = (has_shape<view_t<Inputs>> || ...);
  return detail::checked_zip(call, detail::with_shape<shaped>(inputs)...);
}

/// Replaces `std::multiplies<>` and its kin, which have no device code, by warpfold's own operators.
template <class Function>
auto with_device_code(Function function) {
  if constexpr (declared_twin<Function> && requires { typename Function::is_transparent; }) return known_t<Function>{};
  else return function;
}

template <class Function, class Item>
struct transformed : type_is<void> {};
template <class Function, class Item>
  requires(!takes_fields<Function, Item>) && requires(Function& function, const Item& item) { function(item); }
struct transformed<Function, Item> : plain<decltype(declval<Function&>()(declval<const Item&>()))> {};
template <class Function, class... Fields>
  requires takes_fields<Function, tuple<Fields...>>
struct transformed<Function, tuple<Fields...>> : plain<decltype(declval<Function&>()(declval<const Fields&>()...))> {};

}  // namespace detail

/// The `count` items from `start`.
/// @throws invalid_argument if `count` is negative.
template <detail::indexable Iterator, detail::integer Count>
[[nodiscard]] auto range(Iterator start, Count count) {
  return detail::view_from(start, detail::checked_count("range", count));
}

/// The items from `start` up to `stop`, an iterator or a sized sentinel.
/// @throws invalid_argument if `stop` comes before `start`.
template <detail::indexable Iterator, class Sentinel>
  requires(!detail::integer<Sentinel>) && requires(Iterator start, Sentinel stop) { stop - start; }
[[nodiscard]] auto range(Iterator start, Sentinel stop) {
  return warpfold::range(start, static_cast<int64_t>(stop - start));
}

/// The first `*count.pointer` of `most` items. The count is read when the work runs. The GPU clamps it to [0, most],
/// and the CPU throws if it lies outside.
template <detail::indexable Iterator, detail::integer Count, detail::integer Most>
[[nodiscard]] auto range(Iterator start, device_value<Count> count, Most most) {
  const auto whole = warpfold::range(start, most);
  return detail::prefix_view<detail::view_t<decltype(whole)>, Count>{detail::as_view(whole), count.pointer};
}

/// The integers from `start` up to, but not including, `stop`.
/// @throws invalid_argument if `stop` is less than `start`.
template <detail::integer First, detail::integer Last>
[[nodiscard]] auto iota(First start, Last stop) {
  const auto count = static_cast<int64_t>(static_cast<uint64_t>(stop) - static_cast<uint64_t>(start));
  using item = detail::choose_t<detail::signed_integer<First> == detail::signed_integer<Last>,
                                std::common_type_t<First, Last>, int64_t>;
  return detail::iota_view<item>{{detail::checked_count("iota", count)}, static_cast<item>(start)};
}

/// The integers from 0 up to, but not including, `count`.
template <detail::integer Count>
[[nodiscard]] auto iota(Count count) {
  return warpfold::iota(Count{0}, count);
}

/// `function(item)` for each item, rounded before it is folded. Over a zip, `function` may take the fields as separate
/// arguments. It is called in no particular order, and possibly more than once for an item.
template <input_range Input, class Function>
[[nodiscard]] auto transform(Input&& input, Function given) {
  detail::require_lasting<Input>();
  auto function = detail::with_device_code(std::move(given));
  using value = typename detail::transformed<decltype(function), item_t<Input>>::type;
  static_assert(!detail::hides_return_type<Function>,
                "warpfold: the host cannot see what this __device__ lambda returns; give it a trailing return type");
  static_assert(!std::is_void_v<value>, "warpfold: transform's function must take an item and return a value");
  using result = detail::choose_t<std::is_void_v<value>, item_t<Input>, value>;
  return detail::transform_view<detail::view_t<Input>, decltype(function), result>{detail::as_view(input),
                                                                                   std::move(function)};
}

/// A `warpfold::tuple` of the inputs' items at each place.
/// @throws invalid_argument if their lengths, or shapes, differ.
template <input_range First, input_range... Rest>
[[nodiscard]] auto zip(First&& head, Rest&&... rest) {
  detail::require_lasting<First, Rest...>();
  return detail::zip_inputs("zip", head, rest...);
}

/// `values[index]`, an item or a row, for each of `indices`. Nothing outside `values` is ever read: for such an index
/// the CPU throws, and on the GPU the item is absent.
template <input_range Values, input_range Indices>
[[nodiscard]] auto gather(Values&& values, Indices&& indices) {
  static_assert(detail::integer<item_t<Indices>> && !detail::same<item_t<Indices>, bool>,
                "warpfold: gather's indices must be integers");
  static_assert(!detail::has_shape<detail::view_t<Indices>>,
                "warpfold: gather's indices must be flat; give the gathered items a shape with warpfold::strided");
  detail::require_lasting<Values, Indices>();
  const auto source = detail::as_view(values);
  if constexpr (detail::has_shape<detail::view_t<Values>>) {
    static_assert(!detail::view_t<Indices>::counted_late,
                  "warpfold: the number of gathered rows must be known to the host");
    detail::checked_product("gather", detail::length_of(indices), detail::by_rows{"gather"}.line_count(source));
  }
  return detail::gather_view<detail::view_t<Values>, detail::view_t<Indices>>{source, detail::as_view(indices)};
}

}  // namespace warpfold
