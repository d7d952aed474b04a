// One worker's exact sum of many floats. The sum is an array of 64-bit cells, each holding one digit with spare high
// bits. So an item changes only one or two cells, whatever its exponent, and carries can be deferred.
#pragma once

#include <warpfold/core/maybe.hpp>
#include <warpfold/fold/exact.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

template <class Fold>
concept sums_floats_exactly =
    instance_of<typename Fold::present_state, exact_state> && !Fold::present_state::terms::of_integers;

template <class Terms>
struct exact_layout {
  /// Whether a term fits in one cell, wherever in the digit it starts.
  static constexpr bool is_narrow = Terms::term_bits <= 24;
  static constexpr int digit_bits = is_narrow ? 16 : 52;
  static constexpr int64_t digit_mask = (int64_t{1} << digit_bits) - 1;
  /// The last cell receives only carries.
  static constexpr int cells = ((Terms::bits - 1) / digit_bits) + 2;
  static constexpr int items_between_carries = is_narrow ? 1 << 22 : 512;
};

/// Keeps its digits in `cells` words that the caller provides, `Pitch` words apart.
template <sums_floats_exactly Fold, int Pitch = 1>
class exact_accumulator {
  using state = typename Fold::present_state;
  using digits = exact_layout<typename state::terms>;

 public:
  static constexpr int cells = digits::cells;

  WARPFOLD_HOST_DEVICE exact_accumulator(const Fold& fold, int64_t* first) : fold_(fold), first_(first) {
    for (int i = 0; i < cells; ++i) cell(i) = 0;
  }

  /// Adds `item_at(0 .. count - 1)`. If any item is not finite, all are read again through `again_at`, which accepts a
  /// run-time index, so that no item has to stay in a register.
  template <int N, class ItemAt, class AgainAt>
  WARPFOLD_HOST_DEVICE void add(const ItemAt& item_at, const AgainAt& again_at, int count = N) {
    static_assert(N <= digits::items_between_carries);
    if (room_ < N) carry();
    room_ -= N;
    uint32_t found = 0;
    bool all_finite = true;
    WARPFOLD_UNROLL
    for (int k = 0; k < N; ++k) {
      if (k >= count) break;
      with_terms(item_at(k), [&](const auto& terms) {
        terms.for_each([&](int32_t sign, int64_t magnitude, uint32_t position) { deposit(sign, magnitude, position); });
        found |= terms.usual_kinds();
        all_finite &= terms.is_finite();
      });
    }
    kinds |= found;
    // Once the sum is NaN, nothing can change it.
    if (all_finite || (kinds & seen::nan) == seen::nan) return;
    WARPFOLD_UNROLL_BY(1)
    for (int k = 0; k < count; ++k) with_terms(again_at(k), [&](const auto& terms) { kinds |= terms.unusual_kinds(); });
  }

  /// Propagates the carries, so that every cell but the last holds a single digit.
  WARPFOLD_HOST_DEVICE void carry() {
    int64_t carried = 0;
    WARPFOLD_UNROLL_BY(8)
    for (int i = 0; i < cells - 1; ++i) {
      carried += cell(i);
      cell(i) = carried & digits::digit_mask;
      carried >>= digits::digit_bits;
    }
    cell(cells - 1) += carried;
    room_ = digits::items_between_carries;
  }

  /// The sum, or nothing if no item was present.
  [[nodiscard]] WARPFOLD_HOST_DEVICE maybe<state> total() {
    if (kinds == 0) return {};
    carry();
    state all{.sum = {}, .kinds = kinds};
    WARPFOLD_UNROLL
    for (int i = 0; i < cells; ++i) {
      // Digits do not overlap, so only the last, which has a sign, needs a real addition.
      if (i == cells - 1) all.sum.add(cell(i), i * digits::digit_bits);
      else all.sum.set_bits(cell(i), i * digits::digit_bits);
    }
    return maybe<state>(all);
  }

  uint32_t kinds = 0;  // The `seen` flags of the items so far.

 private:
  template <class Input, class Use>
  WARPFOLD_HOST_DEVICE void with_terms(const Input& input, const Use& use) const {
    const auto& item = fold_.screened(input);
    if (detail::is_present(item)) use(detail::terms_of(detail::value_of(item)));
  }

  WARPFOLD_HOST_DEVICE void deposit(int32_t sign, int64_t magnitude, uint32_t position) {
    const uint32_t shift = position % digits::digit_bits;
    int64_t* const place = &cell(position / digits::digit_bits);
    if constexpr (digits::is_narrow) {
      *place += int64_t{static_cast<int32_t>(magnitude)} * int64_t{sign << shift};
    } else {
      const int64_t term = sign * magnitude;
      place[0] += (term << shift) & digits::digit_mask;
      place[Pitch] += term >> (digits::digit_bits - shift);
    }
  }

  WARPFOLD_HOST_DEVICE int64_t& cell(uint32_t i) { return first_[i * Pitch]; }

  const Fold& fold_;
  int64_t* first_;
  int room_ = digits::items_between_carries;
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
