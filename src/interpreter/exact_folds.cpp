// The exact sums.
#include <warpfold/fold/exact.hpp>

#include "known_fold.hpp"
#include "plan/overflow.hpp"

namespace warpfold::detail::runtime {
namespace {

/// The result's type matters only to `finish`, so one fold serves every result type.
template <class Op, class... Items>
class exact_fold final : public known_fold<with_accumulator<Op, double>, Items...> {
  using base = known_fold<with_accumulator<Op, double>, Items...>;
  using terms = typename base::state::terms;

 public:
  exact_fold(function prepare, const fold_part& part)
      : base(accumulate_as<double>(Op{}), std::move(prepare)), part_(part) {}

  void finish(int count, const char* states, char* results) override {
    with_scalar(part_.accumulator.scalar(), [&]<class T>(type_is<T> /*result*/) {
      if constexpr (floating<T> || half<T> || (integer<T> && terms::of_integers)) {
        for (int k = 0; k < count; ++k) {
          const auto& total = reinterpret_cast<const typename base::state*>(states)[k];
          if (!part_.finds_overflow)
            reinterpret_cast<T*>(results)[k] = Op{}.finish(exact_state<terms, T>{total.sum, total.kinds});
          else if constexpr (integer<T>) reinterpret_cast<bool*>(results)[k] = overflow_of<Op, T>{}.finish(total);
        }
      }
      return true;
    });
  }

  void empty(char* out, bool /*had_items*/) override { memset(out, 0, part_.result.bytes); }

 private:
  const fold_part& part_;
};

/// The widest type of the same kind as `item`, which holds each of its values exactly.
wf_scalar widest(wf_scalar item) { return item == WF_UINT64 ? item : is_integer(item) ? WF_INT64 : promoted(item); }

template <class Op, class... Items>
fold_pointer make_exact(function& prepare, const fold_part& part) {
  if (prepare.result_types() != scalars{scalar_of<Items>...}) return nullptr;
  return std::make_unique<exact_fold<Op, Items...>>(std::move(prepare), part);
}

}  // namespace

fold_pointer make_exact_sum(const fold_part& part, const scalars& items) {
  function prepare = conversion(items, {widest(items[0])});
  for (const auto make : {make_exact<exact_sum, float>, make_exact<exact_sum, double>, make_exact<exact_sum, int64_t>,
                          make_exact<exact_sum, uint64_t>}) {
    if (fold_pointer made = make(prepare, part)) return made;
  }
  return nullptr;
}

fold_pointer make_exact_dot(const fold_part& part, const scalars& items) {
  scalars wide = {widest(items[0]), widest(items[1])};
  if (wide[0] != wide[1]) {
    for (wf_scalar& each : wide) each = each == WF_FLOAT32 ? WF_FLOAT64 : each;
  }
  function prepare = conversion(items, wide);
  if (wide[0] > wide[1]) std::swap(prepare.results[0], prepare.results[1]);
  for (const auto make : {make_exact<exact_dot, float, float>, make_exact<exact_dot, double, double>,
                          make_exact<exact_dot, int64_t, int64_t>, make_exact<exact_dot, int64_t, uint64_t>,
                          make_exact<exact_dot, uint64_t, uint64_t>, make_exact<exact_dot, int64_t, double>,
                          make_exact<exact_dot, uint64_t, double>}) {
    if (fold_pointer made = make(prepare, part)) return made;
  }
  return nullptr;
}

}  // namespace warpfold::detail::runtime
