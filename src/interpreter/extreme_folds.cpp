// Minima and maxima, and where they are.
#include <warpfold/fold/statistics.hpp>

#include "known_fold.hpp"

namespace warpfold::detail::runtime {

fold_pointer make_extreme(const fold_part& part, const scalars& items) {
  const wf_scalar accumulator = part.accumulator.scalar();
  return with_scalar(accumulator, [&]<class T>(type_is<T> /*accumulator*/) -> fold_pointer {
    if constexpr (complex_number<T>) {
      return nullptr;
    } else {
      const auto make = [&]<class Item, class Op>(type_is<Item> /*item*/, Op op) -> fold_pointer {
        return std::make_unique<known_fold<Op, Item>>(op, converting(items, accumulator, scalar_of<Item>));
      };
      constexpr type_is<promoted_t<T>> computed;
      switch (part.kind) {
        case WF_MINIMUM: return make(type_is<T>{}, accumulate_as<T>(minimum{}));
        case WF_MAXIMUM: return make(type_is<T>{}, accumulate_as<T>(maximum{}));
        case WF_ARGMIN: return make(computed, argmin{});
        case WF_ARGMAX: return make(computed, argmax{});
        default: return make(computed, minmax{});
      }
    }
  });
}

}  // namespace warpfold::detail::runtime
