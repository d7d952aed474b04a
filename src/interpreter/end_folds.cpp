// The first and the last item.
#include <warpfold/fold/ends.hpp>

#include "known_fold.hpp"

namespace warpfold::detail::runtime {

fold_pointer make_end(const fold_part& part, const scalars& items) {
  const wf_scalar accumulator = part.accumulator.scalar();
  return with_scalar(accumulator, [&]<class T>(type_is<T> /*accumulator*/) -> fold_pointer {
    using held = choose_t<integer<T>, bits_t<T>, promoted_t<T>>;  // Integers of one size share their code.
    function prepare = converting(items, accumulator, scalar_of<held>);
    if (part.kind == WF_FIRST) return std::make_unique<known_fold<first, held>>(first{}, std::move(prepare));
    return std::make_unique<known_fold<last, held>>(last{}, std::move(prepare));
  });
}

}  // namespace warpfold::detail::runtime
