// The inner loops of any-order reducers, over `item_at(0 .. N - 1)`. On the host they are shaped to vectorise. On the
// GPU they are shaped to take few instructions, because memory delivers a byte in the time of about four instructions.
#pragma once

#include <warpfold/core/numbers.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// Packs four byte-sized items from `k` into one word. This is free if they were loaded as one word.
template <class ItemAt>
WARPFOLD_HOST_DEVICE uint32_t four_bytes(const ItemAt& item_at, int k) {
  uint32_t word = 0;
  WARPFOLD_UNROLL
  for (int j = 0; j < 4; ++j) word |= uint32_t{static_cast<uint8_t>(item_at(k + j))} << (8 * j);
  return word;
}

/// The sum of up to 2^15 integers of one or two bytes, which cannot overflow.
template <class T, int N, class ItemAt>
WARPFOLD_HOST_DEVICE int32_t narrow_sum(const ItemAt& item_at) {
  int32_t total = 0;
  int k = 0;
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 1) {
    using word = choose_t<signed_integer<T>, int32_t, uint32_t>;
    WARPFOLD_UNROLL
    for (; k + 4 <= N; k += 4)
      total = __dp4a(static_cast<word>(four_bytes(item_at, k)), word{0x01010101}, static_cast<word>(total));
  }
#endif
  WARPFOLD_UNROLL
  for (; k < N; ++k) total += item_at(k);
  return total;
}

/// Whether some item is nonzero; or with `Zero`, whether some item is zero.
template <bool Zero, class T, int N, class ItemAt>
WARPFOLD_HOST_DEVICE bool has_some(const ItemAt& item_at) {
  using value = choose_t<same<T, bool>, uint8_t, T>;  // Loops over bools do not vectorise.
  bits_t<T> found = 0;
  WARPFOLD_UNROLL
  for (int k = 0; k < N; ++k) found |= (detail::bit_cast<value, T>(item_at(k)) == 0) == Zero ? 1 : 0;
  return found != 0;
}

/// The highest rank among the items as `T`s.
template <extreme Wanted, class T, int N, class ItemAt>
WARPFOLD_HOST_DEVICE auto best_rank(const ItemAt& item_at) {
  using order = ranking<Wanted, T>;
  auto best = lowest<typename order::rank>();
#ifndef __CUDA_ARCH__
  if constexpr (floating<T>) {
    // The minimum, the maximum and any NaN are all found among three items: those whose bits are the greatest as a
    // signed integer, and the greatest and least as an unsigned one.
    bits_t<T> most = 0;
    auto least = ~most;
    for (int k = 0; k < N; ++k) {
      const auto bits = detail::bit_cast<bits_t<T>>(detail::convert<T>(item_at(k)));
      best = greater(best, static_cast<typename order::rank>(bits));
      most = greater(most, bits);
      least = lesser(least, bits);
    }
    const auto rank_of = [](bits_t<T> bits) { return order::rank_of(detail::bit_cast<T>(bits)); };
    return greater(rank_of(best), greater(rank_of(most), rank_of(least)));
  }
#endif
  WARPFOLD_UNROLL
  for (int k = 0; k < N; ++k) best = greater(best, order::rank_of(detail::convert<T>(item_at(k))));
  return best;
}

template <class T>
struct placed {
  T value;
  int place;
};

/// `first_best` for items of one or two bytes. Rank and place fit in one word, so a single maximum finds both.
template <extreme Wanted, class T, int N, class ItemAt>
WARPFOLD_HOST_DEVICE placed<T> first_best_narrow(const ItemAt& item_at) {
  using order = ranking<Wanted, T>;
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 1 && N % 4 == 0 && N <= 256) {
    // For bytes, rank and place fit in half a word, and one byte permutation makes two such keys.
    constexpr uint32_t to_unsigned_rank =
        (signed_integer<T> ? 0x80808080U : 0U) ^ (Wanted == extreme::least ? ~0U : 0U);
    uint32_t best = 0;
    WARPFOLD_UNROLL
    for (int k = 0; k < N; k += 4) {
      const uint32_t ranks = four_bytes(item_at, k) ^ to_unsigned_rank;
      const uint32_t places = ~(0x03020100U + (0x01010101U * k));
      best = __vimax3_u16x2(best, __byte_perm(ranks, places, 0x1504), __byte_perm(ranks, places, 0x3726));
    }
    best = greater(best >> 16, best & 0xffffU);
    return {static_cast<T>(static_cast<uint8_t>((best >> 8) ^ to_unsigned_rank)), static_cast<int>(~best & 0xffU)};
  } else
#endif
  {
    constexpr int place_bits = 14;
    constexpr int last_place = (1 << place_bits) - 1;
    int32_t best = lowest<int32_t>();
    WARPFOLD_UNROLL
    for (int k = 0; k < N; ++k)
      best = greater(best, (order::rank_of(item_at(k)) * (1 << place_bits)) + (last_place - k));
    return {order::value_at(best >> place_bits), last_place - (best & last_place)};
  }
}

/// `first_best` for floats with a native min and max. Finds the best value, and then the first item with the same bits.
/// Any NaN matches, because `pick` does not keep a NaN's bits.
template <extreme Wanted, class T, int N, class ItemAt>
WARPFOLD_HOST_DEVICE placed<T> first_best_picked(const ItemAt& item_at) {
  T best = detail::convert<T>(item_at(0));
  WARPFOLD_UNROLL
  for (int k = 1; k < N; ++k) best = pick<Wanted>(best, detail::convert<T>(item_at(k)));
  int place = N - 1;
  WARPFOLD_UNROLL
  for (int k = N - 2; k >= 0; --k) {
    const T value = detail::convert<T>(item_at(k));
    place = detail::bit_cast<bits_t<T>>(value) == detail::bit_cast<bits_t<T>>(best) || value != value ? k : place;
  }
  return {best, place};
}

/// The first of up to 2^14 items with the highest rank as a `T`.
template <extreme Wanted, class T, int N, class ItemAt>
WARPFOLD_HOST_DEVICE placed<T> first_best(const ItemAt& item_at) {
  if constexpr (sizeof(T) <= 2) {
    return first_best_narrow<Wanted, T, N>(item_at);
  } else if constexpr (floating<T> && picks_natively<T>) {
    return first_best_picked<Wanted, T, N>(item_at);
  } else {
    using order = ranking<Wanted, T>;
    const auto best = best_rank<Wanted, T, N>(item_at);
    int place = N - 1;
    WARPFOLD_UNROLL
    for (int k = 0; k < N; ++k) place = lesser(place, order::rank_of(detail::convert<T>(item_at(k))) == best ? k : N);
    return {order::value_at(best), place};
  }
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
