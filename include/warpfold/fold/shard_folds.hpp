// Folds for items that are part of a longer input.
#pragma once

#include <warpfold/fold/fold.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// `Fold` over items that are numbered from `first`.
template <class Fold>
struct shifted : Fold {
  using state = typename Fold::state;
  using present_state = typename Fold::present_state;
  int64_t first;

  template <class Input>
  WARPFOLD_HOST_DEVICE state lift(const Input& input, int64_t index) const {
    return Fold::lift(input, first + index);
  }

  template <class Input>
  WARPFOLD_HOST_DEVICE void add(maybe<state>& total, const Input& input, int64_t index) const {
    Fold::add(total, input, first + index);
  }

  template <int N, class ItemAt, class IndexAt>
  WARPFOLD_HOST_DEVICE void add_run(maybe<state>& total, const ItemAt& item_at, const IndexAt& index_at) const {
    Fold::template add_run<N>(total, item_at, [&](int k) { return first + index_at(k); });
  }

  WARPFOLD_HOST_DEVICE static maybe<present_state> held(state total) {
    if constexpr (same<state, present_state>) return maybe<present_state>(std::move(total));
    else return total;
  }
};

/// A fold whose result is its unfinished state, which may be absent.
template <class Fold>
struct unfinished : shifted<Fold> {
  using result = maybe<typename Fold::present_state>;
  static constexpr bool has_empty = true;

  WARPFOLD_HOST_DEVICE maybe<result> finish(typename Fold::state total) const {
    return maybe<result>(this->held(std::move(total)));
  }
  WARPFOLD_HOST_DEVICE maybe<result> finish_empty() const { return maybe<result>(result()); }
};

/// The fold for scanning one piece of a longer input: `finish` first joins the totals of the subtrees before the piece.
/// Those totals are `lefts[0 .. count - 1]`, nearest first.
template <class Fold, class Lefts>
struct continued : shifted<Fold> {
  Lefts lefts;
  int64_t count;

  WARPFOLD_HOST_DEVICE maybe<typename Fold::result> finish(typename Fold::state total) const {
    return after_lefts(this->held(std::move(total)), true);
  }
  WARPFOLD_HOST_DEVICE maybe<typename Fold::result> finish_empty() const { return after_lefts({}, count > 0); }

 private:
  WARPFOLD_HOST_DEVICE maybe<typename Fold::result> after_lefts(maybe<typename Fold::present_state> total,
                                                                bool has_items) const {
    WARPFOLD_UNROLL_BY(1)
    for (int k = 0; k < count; ++k) {
      auto left = lefts[k];
      if (!left.present) continue;
      total.set(total.present ? this->reducer.combine(std::move(left.value), std::move(total.value))
                              : std::move(left.value));
    }
    if (total.present) return Fold::finish(typename Fold::state(std::move(total.value)));
    return has_items ? Fold::finish_absent() : Fold::finish_empty();
  }
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
