// How segments are described, and the checks of offsets and indices that the GPU does not make by itself.
#pragma once

#include <warpfold/fold/bad_index.hpp>
#include <warpfold/reduce.hpp>
#include <warpfold/views.hpp>

namespace warpfold {
namespace detail {

template <class... Lists>
void require_places() {
  static_assert(((integer<item_t<Lists>> && !same<item_t<Lists>, bool> && !has_shape<view_t<Lists>>) && ...),
                "warpfold: offsets and indices must be plain lists of integers");
}

template <class Offsets>
auto as_segments(const char* call, Offsets& offsets) {
  if constexpr (instance_of<plain_t<Offsets>, listed_segments>) {
    return offsets;
  } else {
    require_places<Offsets&>();
    const auto begins = as_view(offsets);
    if (begins.size() == 0) throw invalid_argument(call, "there are no offsets; n segments need n + 1");
    return listed(detail::sliced(begins, 1), begins);
  }
}

template <class Bounds>
auto verified(const char* call, const cpu& where, const listed_segments<Bounds>& segments) {
  return listed_segments<decltype(verified(call, where, segments.bounds))>{verified(call, where, segments.bounds)};
}

}  // namespace detail

/// Lists segments: segment i runs from `begins[i]` up to `ends[i]`. They may leave gaps, overlap, and be in any order.
/// @throws invalid_argument if `begins` and `ends` differ in length.
template <input_range Begins, input_range Ends>
[[nodiscard]] auto segments(Begins&& begins, Ends&& ends) {
  detail::require_places<Begins, Ends>();
  detail::require_lasting<Begins, Ends>();
  detail::check_same_length("segments", detail::length_of(begins), detail::length_of(ends));
  return detail::listed(detail::as_view(ends), detail::as_view(begins));
}

/// n + 1 offsets, or the result of `segments`.
template <class Offsets>
concept segment_list =
    input_range<Offsets> || detail::instance_of<std::remove_cvref_t<Offsets>, detail::listed_segments>;

/// Checks that every segment lies within an input of `count` items, and waits for the answer.
/// @throws invalid_argument naming the first segment that does not.
template <backend Where, segment_list Offsets, detail::integer Count>
void check_offsets(const Where& where, Offsets&& offsets, Count count) {
  constexpr const char* call = "check_offsets";
  const detail::first_bad_index search{detail::checked_count(call, count)};
  const auto [bounds, place] =
      detail::reduce(call, where, detail::as_segments(call, offsets).bounds, detail::none{}, search);
  if (place != detail::first_bad_index::nowhere)
    detail::throw_bad_segment(call, place, bounds.tail.head, bounds.head, search.limit);
}

/// Checks that every index is at least 0 and less than `count`, and waits for the answer.
/// @throws invalid_argument naming the first index that is not.
template <backend Where, input_range Indices, detail::integer Count>
void check_indices(const Where& where, Indices&& indices, Count count) {
  constexpr const char* call = "check_indices";
  detail::require_places<Indices>();
  const detail::first_bad_index search{detail::checked_count(call, count)};
  const auto [index, place] = detail::reduce(call, where, detail::as_view(indices), detail::none{}, search);
  if (place != detail::first_bad_index::nowhere) detail::throw_bad_index(call, place, index, search.limit);
}

}  // namespace warpfold
