// An output that writes each field of a tuple to an array of its own.
#pragma once

#include <warpfold/host/buffers.hpp>
#include <warpfold/views.hpp>

namespace warpfold {
namespace detail {

template <class... Fields>
struct column_range {
  columns<Fields...> first;
  int64_t length;

  [[nodiscard]] columns<Fields...> begin() const { return first; }
  [[nodiscard]] columns<Fields...> end() const { return first + length; }
  [[nodiscard]] int64_t size() const { return length; }
};

template <class... Fields>
column_range(columns<Fields...>, int64_t) -> column_range<Fields...>;

template <class Range>
auto* start_of_column(Range& range) {
  const auto first = as_output("unzip", range, detail::length_of(range));
  static_assert(std::is_pointer_v<decltype(first)>, "warpfold: unzip takes contiguous ranges");
  return first;
}

}  // namespace detail

/// An output range for the results of `fuse` or `each`. Each field of a result is converted once, and goes to its own
/// contiguous range.
///
///     warpfold::segmented_reduce(where, x, offsets, warpfold::unzip(counts, means), warpfold::fuse(count{}, mean{}));
///
/// @throws invalid_argument if the ranges differ in length, or two of them overlap.
template <class First, class... Rest>
  requires(detail::is_output_range<std::remove_reference_t<First>> && ... &&
           detail::is_output_range<std::remove_reference_t<Rest>>)
[[nodiscard]] auto unzip(First&& head, Rest&&... rest) {
  detail::require_lasting<First, Rest...>();
  const int64_t length = detail::length_of(head);
  const detail::columns starts{tuple(detail::start_of_column(head), detail::start_of_column(rest)...)};
  if constexpr (sizeof...(Rest) > 0) {
    (detail::check_same_length("unzip", length, detail::length_of(rest)), ...);
    detail::check_apart("unzip", detail::named{detail::written(starts.arrays.head, length), "one column"},
                        detail::named{detail::written(warpfold::unzip(rest...).begin(), length), "another"});
  }
  return detail::column_range{starts, length};
}

}  // namespace warpfold
