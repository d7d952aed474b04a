// The statistics and the exact sums.
#include <warpfold/fold/exact.hpp>
#include <warpfold/fold/statistics.hpp>

#include "known_fold.hpp"
#include "plan/overflow.hpp"

namespace warpfold::detail::runtime {
namespace {

/// The result's type matters only to the last step, so one fold serves them all.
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

/// The widest type of its kind, which holds each value as it is.
wf_scalar widest(wf_scalar item) { return item == WF_UINT64 ? item : is_integer(item) ? WF_INT64 : promoted(item); }

template <class Op, class... Items>
fold_pointer make_exact(function& prepare, const fold_part& part) {
  if (prepare.result_types() != scalars{scalar_of<Items>...}) return nullptr;
  return std::make_unique<exact_fold<Op, Items...>>(std::move(prepare), part);
}

fold_pointer make_exact_sum(wf_scalar item, const fold_part& part) {
  function prepare = conversion({item}, {widest(item)});
  for (const auto make : {make_exact<exact_sum, float>, make_exact<exact_sum, double>, make_exact<exact_sum, int64_t>,
                          make_exact<exact_sum, uint64_t>}) {
    if (fold_pointer made = make(prepare, part)) return made;
  }
  return nullptr;
}

fold_pointer make_exact_dot(const scalars& items, const fold_part& part) {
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

}  // namespace

fold_pointer make_statistic(const fold_part& part, const scalars& items) {
  const wf_scalar accumulator = part.accumulator.scalar();
  if (part.kind == WF_EXACT_SUM) return make_exact_sum(items[0], part);
  if (part.kind == WF_EXACT_DOT) return make_exact_dot(items, part);

  return with_scalar(accumulator, [&]<class Named>(type_is<Named> /*accumulator*/) -> fold_pointer {
    using T = measured_t<Named>;
    const auto make = [&]<class Op>(Op op) -> fold_pointer {
      return std::make_unique<known_fold<Op, T>>(op, converting(items[0], accumulator, scalar_of<T>));
    };
    if constexpr (floating<T>) {
      if (part.kind == WF_VAR) return make(var{part.ddof});
      if (part.kind == WF_STDDEV) return make(stddev{part.ddof});
      if (part.kind == WF_LOGSUMEXP) return make(logsumexp{});
    }
    return part.kind == WF_MEAN ? make(mean{}) : make(norm{});
  });
}

}  // namespace warpfold::detail::runtime
