// The fold behind wf_fold's `finds_overflow`, for both back ends.
#pragma once

#include <warpfold/fold/exact.hpp>

namespace warpfold::detail::runtime {

/// Whether the total of `Exact`, an exact sum of integers, lies outside the range of `T`.
template <class Exact, integer T>
struct overflow_of : exact_reducer<Exact::of_pairs, none> {
  template <class State>
  WARPFOLD_HOST_DEVICE bool finish(const State& state) const {
    const auto total = state.sum.template saturated<__int128_t>();
    return total != static_cast<T>(total);
  }

  WARPFOLD_HOST_DEVICE bool empty() const { return false; }
};

}  // namespace warpfold::detail::runtime
