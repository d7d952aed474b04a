// Sums, products, and bitwise and logical operators; and count and dot, which are sums of what they prepare.
#include "known_fold.hpp"

namespace warpfold::detail::runtime {
namespace {

function preparation(const fold_part& part, const scalars& items) {
  const wf_scalar accumulator = part.accumulator.scalar();
  if (part.row().has(WF_TAKES_INIT)) return conversion(items, {accumulator});
  function made;
  const auto argument = [&](int field, wf_scalar as) {
    return made.converted(made.add(WF_ARGUMENT, items[field], field), as);
  };
  int result = 0;
  if (part.kind == WF_COUNT) {
    const int anything = argument(0, WF_BOOL);
    result = made.add(WF_IS_EQUAL, WF_BOOL, anything, anything);
  } else {
    const int left = made.converted(argument(0, accumulator), promoted(accumulator));
    const int right = made.converted(argument(1, accumulator), promoted(accumulator));
    result = made.add(WF_MULTIPLY, promoted(accumulator), left, right);
  }
  made.results = {made.converted(result, accumulator)};
  return made;
}

template <class T, class Op>
fold_pointer make(Op op, function& prepare) {
  return std::make_unique<known_fold<with_accumulator<Op, T>, T>>(accumulate_as<T>(op), std::move(prepare));
}

}  // namespace

fold_pointer make_operator(const fold_part& part, const scalars& items) {
  function prepare = preparation(part, items);
  return with_scalar(part.accumulator.scalar(), [&]<class T>(type_is<T> /*accumulator*/) -> fold_pointer {
    // These operators do the same to the bits of signed and unsigned integers.
    using word = choose_t<counting<T>, bits_t<T>, T>;
    const wf_fold_kind kind = part.kind;
    if constexpr (same<T, bool>) {
      if (kind == WF_BIT_XOR) return make<uint8_t>(bit_xor{}, prepare);
      const bool is_and = kind == WF_MULTIPLIES || kind == WF_BIT_AND || kind == WF_LOGICAL_AND;
      return is_and ? make<bool>(logical_and{}, prepare) : make<bool>(logical_or{}, prepare);
    } else {
      if constexpr (integer<T>) {
        if (kind == WF_BIT_AND) return make<word>(bit_and{}, prepare);
        if (kind == WF_BIT_OR) return make<word>(bit_or{}, prepare);
        if (kind == WF_BIT_XOR) return make<word>(bit_xor{}, prepare);
      }
      if constexpr (floating<T>) {
        if (kind == WF_MULTIPLIES) return make<T>(multiplies{}, prepare);
        return make_float_total(kind, scalar_of<T>, std::move(prepare));
      } else {
        if constexpr (!integer<T>) {
          if (kind == WF_PROD) return make<T>(prod{}, prepare);
        }
        return kind == WF_MULTIPLIES ? make<word>(multiplies{}, prepare) : make<word>(plus{}, prepare);
      }
    }
  });
}

}  // namespace warpfold::detail::runtime
