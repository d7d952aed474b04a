// The fixed order, for as many items as one thread unrolls. Larger trees are built from these small ones.
#pragma once

#include <warpfold/core/meta.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// The tree over `leaf(First)` to `leaf(First + N - 1)`.
template <int N, int First = 0, class Leaf, class Steps>
WARPFOLD_HOST_DEVICE auto tree(const Leaf& leaf, const Steps& steps) {
  if constexpr (N == 1) {
    return leaf(First);
  } else {
    constexpr int split = static_cast<int>(floor_power_of_two(N - 1));
    auto left = tree<split, First>(leaf, steps);
    return steps.combine(std::move(left), tree<N - split, First + split>(leaf, steps));
  }
}

/// Like `tree`, but over only the leaves below `end`. Requires `end > First`. No other leaf is evaluated.
template <int N, int First = 0, class Leaf, class Steps>
WARPFOLD_HOST_DEVICE auto tree_below(int end, const Leaf& leaf, const Steps& steps) {
  if constexpr (N == 1) {
    return leaf(First);
  } else {
    constexpr int split = static_cast<int>(floor_power_of_two(N - 1));
    auto left = tree_below<split, First>(end, leaf, steps);
    if (end <= First + split) return left;
    return steps.combine(std::move(left), tree_below<N - split, First + split>(end, leaf, steps));
  }
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
