// inclusive_scan_by_key and exclusive_scan_by_key.
#pragma once

#include <warpfold/cpu/keys.hpp>
#include <warpfold/keys.hpp>
#include <warpfold/scan.hpp>

namespace warpfold {
namespace detail {

template <scan_kind Kind, class Where, class Keys, class Equal, view View, class Out, class Init, class Op>
void scan_by_key(const Where& where, const keyed<Keys, Equal>& keys, const View& input, Out& out, const Init& init,
                 const Op& op) {
  constexpr const char* call = Kind == scan_kind::inclusive ? "inclusive_scan_by_key" : "exclusive_scan_by_key";
  check_same_length(call, keys.keys.size(), input.size());
  if constexpr (can_compare<Where, Keys, Equal>()) {
    check_scan<Kind>(call, where, input, named{keys.keys, "the keys"}, out, init, op,
                     [&](const auto& scan, const auto& checked) {
                       if constexpr (is_cpu<Where>) {
                         const auto checked_keys = verified(call, scan.place, keys);
                         const run_offsets found =
                             find_runs(where, checked_keys, lesser(checked_keys.keys.count(), checked.count()));
                         scan.run(scan.job_by_rows(checked), found.segments());
                       } else {
                         scan.run(scan.job_by_rows(checked), keys);
                       }
                     });
  }
}

}  // namespace detail

/// Writes, for each run of adjacent equal keys, what `inclusive_scan` gives for its values alone. Keys compare with
/// `==`, unless they come from `compare_by`. `out` may be the values' own array, but not the keys'.
///
/// `strided` values are cut along their first axis, and give a row-major output of their own shape. On the GPU this
/// only enqueues work.
/// @throws invalid_argument as `inclusive_scan` does, or if the keys and values differ in length.
template <backend Where, key_list Keys, input_range Values, class Out, class Op>
void inclusive_scan_by_key(const Where& where, Keys&& keys, Values&& values, Out&& out, Op op) {
  detail::scan_by_key<detail::scan_kind::inclusive>(where, detail::as_keyed(keys), detail::as_view(values), out,
                                                    detail::none{}, op);
}

/// The same with `init` joined on the left of each result.
template <backend Where, key_list Keys, input_range Values, class Out, class Init, class Op>
void inclusive_scan_by_key(const Where& where, Keys&& keys, Values&& values, Out&& out, Init init, Op op) {
  detail::scan_by_key<detail::scan_kind::inclusive>(where, detail::as_keyed(keys), detail::as_view(values), out, init,
                                                    op);
}

/// As `inclusive_scan_by_key`, but with `exclusive_scan` of each run.
template <backend Where, key_list Keys, input_range Values, class Out, class Op>
void exclusive_scan_by_key(const Where& where, Keys&& keys, Values&& values, Out&& out, Op op) {
  detail::scan_by_key<detail::scan_kind::exclusive>(where, detail::as_keyed(keys), detail::as_view(values), out,
                                                    detail::none{}, op);
}

template <backend Where, key_list Keys, input_range Values, class Out, class Init, class Op>
void exclusive_scan_by_key(const Where& where, Keys&& keys, Values&& values, Out&& out, Init init, Op op) {
  detail::scan_by_key<detail::scan_kind::exclusive>(where, detail::as_keyed(keys), detail::as_view(values), out, init,
                                                    op);
}

}  // namespace warpfold
