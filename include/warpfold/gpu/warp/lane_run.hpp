// One lane's run of neighbouring items, which may start anywhere: how it is loaded, and the tree over it.
#pragma once

#include <warpfold/fold/compound.hpp>
#include <warpfold/gpu/platform/traffic.hpp>
#include <warpfold/gpu/warp/advance.hpp>
#include <warpfold/gpu/warp/shuffle.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// Calls `keep(k, item)` for `count` items from `first`, where `count <= Run`. Each is loaded by itself.
template <int Run, view Line, class Keep>
WARPFOLD_DEVICE void load_each(const Line& line, int64_t first, int count, const Keep& keep) {
  if constexpr (has_bends<Line>) {
    if (count <= 0) return;
    // A line of an array steps round its bends cheaply, so it is not worth a division to find that there are none.
    bool fits = true;
    if constexpr (steps_through_array<Line>) fits = line.items.inner_axes == 0;
    if (fits) {
      const auto straight = detail::straightened(line, first, count, fits);
      if (fits) return load_each<Run>(straight, first, count, keep);
    }
  }
  constexpr int part = lesser(Run, longest_run);
  WARPFOLD_UNROLL
  for (int skipped = 0; skipped < Run; skipped += part) {
    if (skipped > 0 && skipped >= count) break;
    const auto ahead = detail::rebuilt(line, advance{first + skipped});
    WARPFOLD_UNROLL
    for (int k = 0; k < part; ++k) {
      if (skipped + k < count) keep(skipped + k, ahead[k]);
    }
  }
}

/// A run in registers, with a slot for each item.
template <int Run, class Item>
class separate_run {
 public:
  template <view Line>
  WARPFOLD_DEVICE separate_run(const Line& line, int64_t first, int count) {
    if constexpr (instance_of<Line, gather_view>) {
      // All the indices are loaded before any is used.
      using index = typename decltype(line.indices)::item;
      const separate_run<Run, index> indices(line.indices, first, count);
      WARPFOLD_UNROLL
      for (int k = 0; k < Run; ++k) {
        // A bad index spares a branch round the load.
        if constexpr (integer<index> && same<typename Line::checking, none> && !Line::computes)
          items_[k] = slot<Item>::of(line.from(k < count ? indices(k) : static_cast<index>(-1)));
        else if (k < count) items_[k] = slot<Item>::of(line.from(indices(k)));
      }
    } else {
      load_each<Run>(line, first, count, [&](int k, const Item& item) { items_[k] = slot<Item>::of(item); });
    }
  }

  WARPFOLD_DEVICE Item operator()(int k) const { return items_[k].get(); }

 private:
  slot<Item> items_[Run] = {};
};

/// A run of an array in registers, packed as in memory. It is loaded as the aligned vectors that cover it, and then
/// shifted into place. Those vectors may hold other items of the array, but nothing outside it.
template <int Run, class T>
class array_run {
  static constexpr int size = sizeof(T);
  static constexpr int words = divide_up(Run * size, vector_bytes) * 4;

 public:
  /// If `is_packed`, the run lies at `offset` in `array`.
  template <view Line, class Array>
  WARPFOLD_DEVICE array_run(const Line& line, int64_t first, int count, const Array& array, int64_t offset,
                            bool is_packed) {
    const auto lowest = reinterpret_cast<uint64_t>(array.data);
    const uint64_t start = lowest + (offset * size);
    const auto skew = static_cast<int>(start % vector_bytes);
    const int bytes = count > 0 ? skew + (count * size) : 0;
    const uint64_t base = start - skew;
    if (is_packed && base >= lowest && base + bytes <= ((lowest + (array.length * size)) & -uint64_t{vector_bytes})) {
      WARPFOLD_UNROLL
      for (int i = 0; i <= words; i += 4) {
        if (4 * i < bytes) simt::load_vector_cached(words_ + i, simt::global_pointer<uint32_t>(base) + i);
      }
      if (alignof(T) < vector_bytes && skew != 0) shift_down(skew);
    } else {
      load_each<Run>(line, first, count, [&](int k, const T& item) { put(k, slot<T>::of(item)); });
    }
  }

  WARPFOLD_DEVICE T operator()(int k) const { return detail::item_in<T>(words_, k); }

 private:
  WARPFOLD_DEVICE void put(int k, const slot<T>& item) {
    WARPFOLD_UNROLL
    for (int i = 0; i < slot<T>::size; ++i) words_[(k * size / 4) + i] |= item.words[i] << (k * size % 4 * 8);
  }

  WARPFOLD_DEVICE void shift_down(int skew) {
    WARPFOLD_UNROLL
    for (int i = 0; i < words + 2; ++i) words_[i] = (skew & 8) != 0 ? words_[i + 2] : words_[i];
    if constexpr (alignof(T) < 8) {
      WARPFOLD_UNROLL
      for (int i = 0; i < words + 1; ++i) words_[i] = (skew & 4) != 0 ? words_[i + 1] : words_[i];
    }
    if constexpr (alignof(T) < 4) {
      WARPFOLD_UNROLL
      for (int i = 0; i < words; ++i) words_[i] = simt::funnel_shift(words_[i], words_[i + 1], skew % 4 * 8);
    }
  }

  uint32_t words_[words + 4] = {};
};

/// Issues the loads for `count` items from `first`, where `count <= Run`, and gives a function `item(k)`. With
/// `InVectors`, the parts of the line that are packed in an array are read with wide loads.
template <int Run, bool InVectors, view Line>
WARPFOLD_DEVICE auto fetch_run(const Line& line, int64_t first, int count) {
  using item = typename Line::item;
  if constexpr (instance_of<Line, transform_view>) {
    return [&line, base = fetch_run<Run, InVectors>(line.base, first, count)](int k) { return line.from(base(k)); };
  } else if constexpr (instance_of<Line, zip_view>) {
    const auto fetch_all = [=](const auto&... bases) {
      return tuple(fetch_run<Run, InVectors>(bases, first, count)...);
    };
    return [runs = detail::spread(fetch_all, line.bases)](int k) {
      return detail::spread([k](const auto&... run) { return Line::from(run(k)...); }, runs);
    };
  } else if constexpr (!InVectors || !packs_in_words<Line>) {
    return separate_run<Run, item>(line, first, count);
  } else if constexpr (instance_of<Line, span_view>) {
    return array_run<Run, item>(line, first, count, line, first, line.length < unknown_length / 2);
  } else {
    return array_run<Run, item>(line, first, count, line.base, line.origin + line.items(first),
                                line.items.last_stride() == 1 && line.items.is_straight(first, count));
  }
}

template <class Steps, int N, class ItemAt>
concept has_usual_tree = instance_of<Steps, fold> && requires(const Steps& steps, const ItemAt& item_at) {
  requires same<plain_t<decltype(item_at(0))>, typename Steps::item>;
  steps.reducer.template usual_tree<N>(item_at);
};

/// Whether a join costs so much more than a test of bounds that a second tree, for full runs, is not worth its code.
template <class Steps>
concept has_costly_join = !Steps::any_order && sizeof(typename Steps::state) >= 8 && !number<typename Steps::state> &&
                          requires { typename decltype(Steps::reducer)::is_statistic; };

template <class Steps, class Item>
concept runs_parts =
    instance_of<Steps, fold> && is_fused<decltype(Steps::reducer)> && same<plain_t<Item>, typename Steps::item>;

/// Each part of a fused fold takes its own shortest way.
template <int Run, bool ByField, size_t... I, class... Parts, class ItemAt>
WARPFOLD_DEVICE tuple<typename Parts::state...> fold_parts(
    const fused_reducer<ByField, index_list<I...>, Parts...>& fused, const ItemAt& item_at, int count, int64_t index);

/// The tree over the first `count` of `N` items, whose indices start at `index`. It is a perfect tree for each set bit
/// of `count - 1`, and then the last item. So lanes with different counts take the same way, and each perfect tree is
/// known to be one. It overwrites `items`.
template <int N, class Item, class Steps>
WARPFOLD_DEVICE typename Steps::state fold_by_halves(slot<Item>* items, int count, int64_t index, const Steps& steps) {
  if constexpr (N == 1) {
    return steps.lift(items[0].get(), index);
  } else {
    using held = slot<typename Steps::state>;
    const int skipped = count > N / 2 ? N / 2 : 0;
    held left{};
    if (skipped > 0) left = held::of(tree<N / 2>([&](int k) { return steps.lift(items[k].get(), index + k); }, steps));
    WARPFOLD_UNROLL
    for (int k = 0; k < N / 2; ++k) items[k] = detail::select(skipped > 0, items[k + (N / 2)], items[k]);
    auto right =
        detail::counted<Steps>(fold_by_halves<N / 2>(items, count - skipped, index + skipped, steps), count - skipped);
    if (skipped == 0) return right;
    return steps.combine(detail::counted<Steps>(left.get(), N / 2), std::move(right));
  }
}

/// The tree over the first `count` of `item_at(0 .. Run - 1)`, whose indices start at `index`. Requires `count > 0`.
template <int Run, class ItemAt, class Steps>
WARPFOLD_DEVICE typename Steps::state fold_run(const ItemAt& item_at, int count, int64_t index, const Steps& steps) {
  const auto lifted = [&](int k) { return steps.lift(item_at(k), index + k); };
  if constexpr (requires { steps.one_line(); }) {
    // Each bundle is computed once, for all its lines. A slot of zeros is an absent one.
    using items = plain_t<decltype(item_at(0))>;
    slot<items> bundles[Run] = {};
    WARPFOLD_UNROLL
    for (int k = 0; k < Run; ++k) {
      if (k < count) bundles[k] = slot<items>::of(item_at(k));
    }
    return Steps::state::made_by([&](int line) {
      return fold_run<Run>([&](int k) { return Steps::item_of(bundles[k].get(), line); },
                           may_be_absent<items> ? Run : count, index, steps.one_line());
    });
  } else if constexpr (requires { requires Steps::pads_absent && !uses_index<Steps>; }) {
    using item = plain_t<decltype(steps.screened(item_at(0)).value)>;
    slot<item> values[Run] = {};
    bool present[Run] = {};
    bool has_some = false;
    WARPFOLD_UNROLL
    for (int k = 0; k < Run; ++k) {
      if (k >= count) continue;
      const auto given = steps.screened(item_at(k));
      memcpy(values[k].words, static_cast<const void*>(&given.value), sizeof(item));
      has_some |= present[k] = given.present;
    }
    return detail::present_if(has_some, steps.template tree_with_gaps<Run>([&](int k) { return values[k].get(); },
                                                                           [&](int k) { return present[k]; }));
  } else if constexpr (runs_parts<Steps, decltype(item_at(0))>) {
    return fold_parts<Run>(steps.reducer, item_at, count, index);
  } else if constexpr (has_usual_tree<Steps, Run, ItemAt>) {
    // A zero changes no norm, and no other reducer has a usual tree.
    const auto usual = count == Run ? steps.reducer.template usual_tree<Run>(item_at)
                                    : steps.reducer.template usual_tree<Run>(
                                          [&](int k) { return k < count ? item_at(k) : typename Steps::item{}; });
    return usual.present ? usual.value : tree_below<Run>(count, lifted, steps);
  } else if constexpr (!Steps::any_order && sizeof(typename Steps::state) > 12 && sizeof(item_at(0)) <= 8) {
    using item = plain_t<decltype(item_at(0))>;
    slot<item> items[Run] = {};
    WARPFOLD_UNROLL
    for (int k = 0; k < Run; ++k) {
      if (k < count) items[k] = slot<item>::of(item_at(k));
    }
    return fold_by_halves<Run>(items, count, index, steps);
  } else if (count < Run || has_costly_join<Steps>) {
    return detail::counted<Steps>(tree_below<Run>(count, lifted, steps), count);
  } else if constexpr (Steps::any_order) {
    maybe<typename Steps::state> total;
    steps.template add_run<Run>(total, item_at, [index](int k) { return index + k; });
    return std::move(total.value);
  } else {
    return tree<Run>(lifted, steps);
  }
}

template <int Run, bool ByField, size_t... I, class... Parts, class ItemAt>
WARPFOLD_DEVICE tuple<typename Parts::state...> fold_parts(
    const fused_reducer<ByField, index_list<I...>, Parts...>& fused, const ItemAt& item_at, int count, int64_t index) {
  const auto part = [&]<size_t Number>(index_list<Number> /*which*/) {
    return fold_run<Run>([&](int k) { return detail::share_of<ByField, Number>(item_at(k)); }, count, index,
                         warpfold::get<Number>(fused.parts));
  };
  return {part(index_list<I>{})...};
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
