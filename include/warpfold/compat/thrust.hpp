// Thrust's reductions and scans, by Thrust's names: `namespace algo = warpfold::thrust;`. docs/migrating.md lists what
// differs.
//
// Each takes an optional execution policy, and then Thrust's arguments. With no policy, the iterators say where it
// runs.
#pragma once

#include <warpfold/compat/thrust/reductions.hpp>
#include <warpfold/compat/thrust/scans.hpp>

namespace warpfold::thrust {

namespace steps = detail::like_thrust;

/// Each file has its own copy of the objects below, because files may differ in what the default stream is.
template <class Steps, size_t Iterators>
using algorithm = steps::algorithm<Steps, Iterators, detail::per_thread_default_stream>;

constexpr algorithm<steps::reduce_steps, 2> reduce;
constexpr algorithm<steps::reduce_into_steps, 3> reduce_into;
constexpr algorithm<steps::transform_reduce_steps, 2> transform_reduce;
constexpr algorithm<steps::inner_product_steps, 3> inner_product;
constexpr algorithm<steps::reduce_by_key_steps, 5> reduce_by_key;

constexpr algorithm<steps::count_steps, 2> count;
constexpr algorithm<steps::count_if_steps, 2> count_if;
constexpr algorithm<steps::logical_steps<all, true>, 2> all_of;
constexpr algorithm<steps::logical_steps<any, true>, 2> any_of;
constexpr algorithm<steps::logical_steps<any, false>, 2> none_of;

constexpr algorithm<steps::element_steps<detail::extreme::least>, 2> min_element;
constexpr algorithm<steps::element_steps<detail::extreme::greatest>, 2> max_element;
constexpr algorithm<steps::element_steps<detail::extreme::least, detail::extreme::greatest>, 2> minmax_element;

constexpr algorithm<steps::inclusive_scan_steps, 3> inclusive_scan;
constexpr algorithm<steps::exclusive_scan_steps, 3> exclusive_scan;
constexpr algorithm<steps::transform_inclusive_scan_steps, 3> transform_inclusive_scan;
constexpr algorithm<steps::transform_exclusive_scan_steps, 3> transform_exclusive_scan;
constexpr algorithm<steps::inclusive_scan_by_key_steps, 4> inclusive_scan_by_key;
constexpr algorithm<steps::exclusive_scan_by_key_steps, 4> exclusive_scan_by_key;

}  // namespace warpfold::thrust
