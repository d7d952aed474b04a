// One thread's fold of a range of the input. It recurses through the tree, down to leaves that run as vector loops.
#pragma once

#include <warpfold/cpu/leaves/exponent_bins.hpp>
#include <warpfold/cpu/leaves/halves.hpp>
#include <warpfold/cpu/leaves/product_tree.hpp>
#include <warpfold/cpu/leaves/split_sum.hpp>
#include <warpfold/cpu/leaves/typed_lanes.hpp>
#include <warpfold/cpu/leaves/vectors.hpp>
#include <warpfold/fold/exact_accumulator.hpp>
#include <warpfold/fold/fold.hpp>
#include <warpfold/fold/tree.hpp>
#include <warpfold/views/views.hpp>

namespace warpfold::detail {

template <class T>
concept small_and_plain = trivially_copyable<T> && sizeof(T) <= 64;

/// Room for `Count` values that are never destroyed.
template <small_and_plain T, int64_t Count>
struct local_array {
  alignas(64) unsigned char bytes[Count * sizeof(T)];

  T* data() { return reinterpret_cast<T*>(bytes); }
};

template <class T>
void construct(T* place, const T& value) {
  ::new (static_cast<void*>(place)) T(value);
}

/// Hardware prefetchers stop at the end of each 4 KiB page; this function prefetches from the next page.
template <int64_t Count, class T>
void prefetch_ahead(const T* items) {
  constexpr std::uintptr_t distance = 4096;
  for (std::uintptr_t line = 0; line < Count * sizeof(T); line += 64) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie past the array, where pointers may not go.
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(items) + distance + line));
  }
}

/// Calls `use` with a pointer to `Count` items from `first`: into the input's own array if possible, or else into a
/// local copy.
template <int Count, view View, class Use>
void with_items(const View& input, int64_t first, const Use& use) {
  if constexpr (instance_of<View, span_view> && same<typename View::item, bool>) {
    prefetch_ahead<Count>(input.data + first);
    const auto* const bytes = reinterpret_cast<const uint8_t*>(input.data + first);
    local_array<bool, Count> items;
    for (int k = 0; k < Count; ++k) items.bytes[k] = bytes[k] != 0 ? 1 : 0;  // As `value_at`, in vectors.
    use(items.data());
  } else if constexpr (instance_of<View, span_view>) {
    prefetch_ahead<Count>(input.data + first);
    use(input.data + first);
  } else {
    local_array<typename View::item, Count> items;
    for (int k = 0; k < Count; ++k) detail::construct(items.data() + k, input[first + k]);
    // Rounds the whole batch: no product can be fused through memory that the compiler cannot see into.
    asm("" : "+m"(items.bytes));
    use(items.data());
  }
}

/// Whether short ranges are folded as a fixed number of items with padding, which costs less than branching on the
/// length. The array must extend far enough for the fixed-size read.
template <class View, class Fold>
concept pads_short_ranges =
    has_vector_trees<Fold> && instance_of<View, span_view> && same<typename View::item, typename Fold::state>;

/// The known operator that a fold joins with, even if its items may be absent.
template <class Fold>
inline constexpr operator_kind operator_of = kind_of_combine<decltype(Fold::reducer), typename Fold::present_state>();

/// `any`, `all` and their operators, for which one item can decide the result.
template <class Fold>
concept stops_early = same<typename Fold::present_state, bool> && (operator_of<Fold> == operator_kind::logical_or ||
                                                                   operator_of<Fold> == operator_kind::logical_and);

/// Whether no further item can change `total`.
template <class Fold>
bool is_decided([[maybe_unused]] const typename Fold::state& total) {
  if constexpr (stops_early<Fold>)
    return detail::is_present(total) && detail::value_of(total) == (operator_of<Fold> == operator_kind::logical_or);
  else return false;
}

/// Whether a fold gives the same for its items in any order, and so may read them as they lie in memory.
template <class Fold, class Reducer = decltype(Fold::reducer)>
concept ignores_places = Fold::any_order && (requires { typename Reducer::operator_type; } ||
                                             one_of<Reducer, minmax, count> || sums_floats_exactly<Fold>);

template <view View, class Fold>
class range_folder {
  using input = typename View::item;
  using state = typename Fold::state;
  static constexpr bool batched = small_and_plain<input> && (small_and_plain<state> || Fold::any_order);
  static constexpr int smallest_leaf = 64;
  static constexpr bool in_lanes =
      has_lanes<Fold> && (!has_vector_trees<Fold> || suits_lanes<View, Fold> || widens_halves<View, Fold>);

 public:
  /// The number of items in a leaf, chosen so that a leaf's buffers fit in the first-level cache.
  static constexpr int64_t leaf =
      batched ? floor_power_of_two(16384 / greater(sizeof(input), lesser<size_t>(sizeof(state), 32))) : 256;

  range_folder(const View& items, const Fold& fold) : items_(items), fold_(fold) {}

  /// The state of `count` items from `first`. Requires `count > 0`.
  state operator()(int64_t first, int64_t count) const {
    if constexpr (in_lanes) {
      if (count >= least_in_lanes) return fold_in_lanes(first, count);
    }
    if constexpr (Fold::any_order) return in_any_order(first, first + count);
    else return in_tree_order(first, count);
  }

 private:
  // A plain sum has leaves of its own that start quicker, but the lanes read several parts of memory at once.
  static constexpr int least_in_lanes = pads_short_ranges<View, Fold> ? 1 << 15 : 48;

  __attribute__((noinline)) state fold_in_lanes(int64_t first, int64_t count) const {
    using lanes = typed_lanes<Fold>;
    if constexpr (suits_lanes<View, Fold>) {
      maybe<state> total;
      lanes::template fold_in_place<1>(fold_, items_, {0, 1}, {first, count}, first,
                                       [&](int, state own) { total.set(own); });
      return total.value;
    } else {
      constexpr int most = (sums_halves<View, Fold> ? 8 : 1) * lane_folder<lane_t<Fold>>::block;
      if (count <= most) return fold_copy(first, static_cast<int>(count));
      const int64_t split = floor_power_of_two(count - 1);
      const state left = fold_in_lanes(first, split);
      return fold_.combine(left, fold_in_lanes(first + split, count - split));
    }
  }

  __attribute__((noinline)) state fold_copy(int64_t first, int count) const {
    using lanes = typed_lanes<Fold>;
    alignas(64) lane_t<Fold> numbers[lane_folder<lane_t<Fold>>::block];
    if constexpr (sums_halves<View, Fold>) {
      widen_halves<true>(items_.data + first, count, numbers);
      const span_view<const float> eighths{{divide_up(count, 8)}, numbers};
      using adding = fold<operator_reducer<plus, promote>, float, float, none, none>;
      const float total = range_folder<span_view<const float>, adding>(eighths, {})(0, divide_up(count, 8));
      if constexpr (floating<state>) return total;
      else return {total, count};
    } else if constexpr (widens_halves<View, Fold>) {
      widen_halves(items_.data + first, count, numbers);
    } else {
      with_widest_vectors([&](auto /*width*/) {
        const auto copy = [&](int at) { numbers[at] = lanes::number_for(items_[first + at]); };
        int at = 0;
        for (const int end = count; at + smallest_leaf <= end; at += smallest_leaf) {
          for (int k = 0; k < smallest_leaf; ++k) copy(at + k);
        }
        for (; at < count; ++at) copy(at);
      });
    }
    return lanes::fold_copy(fold_, numbers, count, first);
  }

  state in_tree_order(int64_t first, int64_t count) const {
    if constexpr (pads_short_ranges<View, Fold>) {
      if (count <= smallest_leaf && first + smallest_leaf <= items_.size()) {
        return with_widest_vectors([&]<int Bytes>(vector_width<Bytes> /*width*/) {
          if (count <= 16)
            return vector_trees<Fold::kind, state, Bytes>::template padded<16>(items_.data + first,
                                                                               static_cast<int>(count));
          return vector_trees<Fold::kind, state, Bytes>::template padded<smallest_leaf>(items_.data + first,
                                                                                        static_cast<int>(count));
        });
      }
    }
    if constexpr (has_product_trees<Fold>) {
      const auto value_at = [&](int k) { return fold_.lift(settled<View>(items_[first + k]), 0).value; };
      if (count <= 32) return short_product<typename Fold::result>(static_cast<int>(count), value_at);
    } else if (count <= 8) {
      const auto lifted = [&](int k) { return fold_.lift(settled<View>(items_[first + k]), first + k); };
      return tree_below<8>(static_cast<int>(count), lifted, fold_);
    }
    const int64_t split = int64_t{1} << (63 - __builtin_clzll(count - 1));
    if constexpr (batched && (!in_lanes || least_in_lanes > smallest_leaf)) {
      if (count == 2 * split && count >= smallest_leaf && count <= leaf) {
        return with_widest_vectors(
            [&](auto width) { return this->perfect_tree(width, first, static_cast<int>(count)); });
      }
    }
    state left = in_tree_order(first, split);
    return fold_.combine(std::move(left), in_tree_order(first + split, count - split));
  }

  /// The tree over `count` items, a power of two, in passes that each leave an eighth as many states.
  template <int Bytes>
  state perfect_tree(vector_width<Bytes> width, int64_t first, int count) const {
    local_array<state, leaf / 8> storage;
    state* const totals = storage.data();
    for (int at = 0; at < count; at += smallest_leaf) {
      detail::with_items<smallest_leaf>(items_, first + at, [&](const input* items) {
        eighths(width, items, totals + (at / 8),
                [&](const input& item, int k) { return fold_.lift(item, first + at + k); });
      });
    }
    for (count /= 8; count >= smallest_leaf; count /= 8) {
      for (int at = 0; at < count; at += smallest_leaf) {
        eighths(width, totals + at, totals + (at / 8), [](const state& total, int /*k*/) { return total; });
      }
    }
    for (; count > 1; count /= 2) {
      for (int k = 0; k < count; k += 2) detail::construct(totals + (k / 2), fold_.combine(totals[k], totals[k + 1]));
    }
    return totals[0];
  }

  /// Folds the states of 64 values into eight.
  template <int Bytes, class T, class Lift>
  void eighths([[maybe_unused]] vector_width<Bytes> width, const T* values, state* totals,
               [[maybe_unused]] const Lift& lift) const {
    if constexpr (!has_vector_trees<Fold>) {
      for (int k = 0; k < smallest_leaf; k += 8) {
        detail::construct(totals + (k / 8), tree<8>([&](int j) { return lift(values[k + j], k + j); }, fold_));
      }
    } else if constexpr (same<T, state>) {
      using trees = vector_trees<Fold::kind, state, Bytes>;
      for (int k = 0; k < smallest_leaf; k += 8 * trees::lanes) trees::run(values + k, totals + (k / 8));
    } else {
      state states[smallest_leaf];
      for (int k = 0; k < smallest_leaf; ++k) states[k] = lift(values[k], k);
      eighths(width, states, totals, none{});
    }
  }

  /// Sums batches exactly with `add_by_splitting` until one cannot be split, and advances `at` past those summed.
  void split_batches(int64_t& at, int64_t end, maybe<state>& total) const {
    if constexpr (floating<input> && same<decltype(fold_.screened(declval<const input&>())), const input&>) {
      if (end - at < split_batch) return;
      state sum{};
      with_widest_vectors([&](auto /*width*/) {
        for (bool added = true; added && end - at >= split_batch; at += added ? split_batch : 0) {
          detail::with_items<split_batch>(items_, at,
                                          [&](const input* items) { added = add_by_splitting(items, sum); });
        }
      });
      if (sum.kinds != 0) total.set(sum);
    }
  }

  /// Sums all remaining whole batches exactly, whatever their items, and advances `at` past them.
  state exact_batches(int64_t& at, int64_t end) const {
    const auto fill = [&](auto& sums, const auto& add) {
      for (; end - at >= smallest_leaf; at += smallest_leaf) detail::with_items<smallest_leaf>(items_, at, add);
      const auto total = sums.total();
      return total.present ? state(total.value) : state();
    };
    if constexpr (real_number<typename Fold::item>) {
      using bins_type = exponent_bins<promoted_t<typename Fold::item>, typename Fold::present_state>;
      if (end - at >= bins_type::least_items) {
        bins_type bins;
        return fill(bins, [&](const input* items) {
          bins.template add<smallest_leaf>([&](int k) { return fold_.screened(items[k]); });
        });
      }
    }
    int64_t cells[exact_accumulator<Fold>::cells];
    exact_accumulator<Fold> digits(fold_, cells);
    return fill(digits, [&](const input* items) {
      const auto item_at = [items](int k) { return items[k]; };
      digits.template add<smallest_leaf>(item_at, item_at);
    });
  }

  state in_any_order(int64_t at, int64_t end) const {
    maybe<state> total;
    if constexpr (sums_floats_exactly<Fold>) {
      split_batches(at, end, total);
      if (end - at >= smallest_leaf) fold_.merge(total, exact_batches(at, end));
    } else if constexpr (batched && !in_lanes) {
      constexpr int run = sizeof(input) == 1 ? 1024 : 256;
      with_widest_vectors([&](auto /*width*/) {
        for (; end - at >= run; at += run) {
          if (total.present && is_decided<Fold>(total.value)) at = end - run;
          detail::with_items<run>(items_, at, [&](const input* items) {
            fold_.template add_run<run>(total, [items](int k) { return items[k]; }, [at](int k) { return at + k; });
          });
        }
      });
    }
    for (; at < end; ++at) fold_.add(total, settled<View>(items_[at]), at);
    return std::move(total.value);
  }

  const View& items_;
  const Fold& fold_;
};

}  // namespace warpfold::detail
