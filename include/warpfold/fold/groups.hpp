// What both back ends need to fold by an unsorted index. A grouping consists of `order`, the items' positions sorted
// stably by group, and `offsets`, where each group starts in `order`. Given a grouping, the work is a segmented fold of
// gathered items.
#pragma once

#include <warpfold/fold/compound.hpp>
#include <warpfold/fold/segments.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

inline constexpr int64_t no_group = -1;

/// An index that is absent, negative or bad puts its item in no group.
template <class Index>
WARPFOLD_HOST_DEVICE int64_t group_of(const Index& index, int64_t groups) {
  return detail::is_good_index(index, groups) ? static_cast<int64_t>(detail::value_of(index)) : no_group;
}

/// `Fold` over gathered items, each of which carries its position in the input as its index.
template <class Fold>
struct at_positions : Fold {
  using state = typename Fold::state;

  template <class Input>
  WARPFOLD_HOST_DEVICE static decltype(auto) screened(const positioned<Input>& input) {
    return Fold::screened(input.item);
  }

  template <class Input>
  WARPFOLD_HOST_DEVICE state lift(const positioned<Input>& input, int64_t /*index*/) const {
    return Fold::lift(input.item, input.position);
  }

  template <class Input>
  WARPFOLD_HOST_DEVICE void add(maybe<state>& total, const positioned<Input>& input, int64_t /*index*/) const {
    Fold::add(total, input.item, input.position);
  }

  template <int N, class ItemAt, class IndexAt>
  WARPFOLD_HOST_DEVICE void add_run(maybe<state>& total, const ItemAt& item_at, const IndexAt& /*index_at*/) const {
    Fold::template add_run<N>(
        total, [&](int k) { return item_at(k).item; }, [&](int k) { return item_at(k).position; });
  }
};

using position_list = span_view<const int64_t>;

/// `job`, with its items gathered in `order`.
template <class View, class Lines, class Out, class Fold, view Order>
WARPFOLD_HOST_DEVICE auto in_order(const segment_job<View, Lines, Out, Fold>& job, const Order& order) {
  using gathered = gather_view<View, Order, choose_t<uses_index<Fold>, with_positions, checked_before>>;
  using placed = choose_t<uses_index<Fold>, at_positions<Fold>, Fold>;
  return segment_job<gathered, Lines, Out, placed>{{job.input, order}, job.lines, job.out, placed{job.fold}};
}

using group_segments = listed_segments<zip_view<position_list, position_list>>;

WARPFOLD_HOST_DEVICE group_segments segments_at(const int64_t* offsets, int64_t groups) {
  return {
      {{position_list{{groups}, offsets == nullptr ? nullptr : offsets + 1}, position_list{{groups + 1}, offsets}}}};
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
