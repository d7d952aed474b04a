// Integers wide enough to hold any sum of floats exactly, and the single rounding of such a sum to a float.
#pragma once

#include <warpfold/core/numbers.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// Two's complement, lowest word first.
template <int Words>
struct wide_integer {
  /// Short integers stay in registers, which requires unrolled loops that visit every word.
  static constexpr bool is_short = Words <= 10;
  /// On the GPU so does a sum of doubles, as long as it is only joined and rounded.
#ifdef __CUDA_ARCH__
  static constexpr int unrolled_words = Words <= 34 ? Words : 1;
#else
  static constexpr int unrolled_words = is_short ? Words : 1;
#endif
  uint64_t words[Words] = {};

  /// Adds `value` times 2^position.
  WARPFOLD_HOST_DEVICE void add(int64_t value, uint32_t position) {
    const auto first = static_cast<int>(position / 64);
    const uint64_t low = static_cast<uint64_t>(value) << (position % 64);
    const auto high = static_cast<uint64_t>(value >> 1 >> (63 - (position % 64)));
    const auto sign = static_cast<uint64_t>(value >> 63);
    uint64_t carry = 0;
    WARPFOLD_UNROLL_BY((is_short ? Words : 1))
    for (int i = is_short ? 0 : first; i < Words; ++i) {
      if (!is_short && i > first + 1 && sign + carry == 0) break;
      add_word(words[i], i < first ? 0 : i == first ? low : i == first + 1 ? high : sign, carry);
    }
  }

  WARPFOLD_HOST_DEVICE void add(const wide_integer& other) {
    uint64_t carry = 0;
    WARPFOLD_UNROLL_BY(unrolled_words)
    for (int i = 0; i < Words; ++i) add_word(words[i], other.words[i], carry);
  }

  /// `other` times 2^shift, rounded down.
  template <int Others>
  [[nodiscard]] WARPFOLD_HOST_DEVICE static wide_integer shifted(const wide_integer<Others>& other, int shift) {
    const uint64_t sign = other.is_negative() ? ~uint64_t{0} : 0;
    const auto word = [&](int i) { return i < 0 ? 0 : i < Others ? other.words[i] : sign; };
    wide_integer made;
    for (int i = 0; i < Words; ++i)
      made.words[i] =
          (word(i - (shift >> 6)) << (shift & 63)) | (word(i - (shift >> 6) - 1) >> 1 >> (63 - (shift & 63)));
    return made;
  }

  /// Sets the bits of `value` times 2^position.
  WARPFOLD_HOST_DEVICE void set_bits(uint64_t value, uint32_t position) {
    words[position / 64] |= value << (position % 64);
    if ((position / 64) + 1 < Words) words[(position / 64) + 1] |= value >> 1 >> (63 - (position % 64));
  }

  [[nodiscard]] WARPFOLD_HOST_DEVICE bool is_negative() const { return words[Words - 1] >> 63 != 0; }

  /// This integer times 2^exponent, rounded to the float type T with ties to even. If it is 0, gives `zero`.
  template <class T>
  [[nodiscard]] WARPFOLD_HOST_DEVICE T rounded_to(int exponent, T zero) const {
    const uint64_t flip = is_negative() ? ~uint64_t{0} : 0;
    uint64_t carry = flip & 1;
    // Find the magnitude's highest nonzero word, the word below that, and the OR of all lower words.
    int top = -1;
    uint64_t leading = 0;
    uint64_t following = 0;
    uint64_t others = 0;
    uint64_t previous = 0;
    uint64_t earlier = 0;
    WARPFOLD_UNROLL_BY(unrolled_words)
    for (int i = 0; i < Words; ++i) {
      uint64_t word = words[i] ^ flip;
      add_word(word, 0, carry);
      if (word != 0) {
        top = i;
        leading = word;
        following = previous;
        others = earlier;
      }
      earlier |= previous;
      previous = word;
    }
    if (top < 0) return zero;

    const int zeros = leading_zeros(leading);
    const uint64_t significand = (leading << zeros) | (following >> 1 >> (63 - zeros));
    const bool is_inexact = (significand % 4 != 0) || (following << zeros) != 0 || others != 0;
    return detail::bit_cast<T>(float_format<T>::nearest(flip != 0, (significand >> 2) | (is_inexact ? 1 : 0),
                                                        exponent + (64 * top) + 63 - zeros));
  }

  /// This integer, clamped to the range of `Wide`, a signed integer of 128 bits.
  template <class Wide>
  [[nodiscard]] WARPFOLD_HOST_DEVICE Wide saturated() const {
    const auto sign = static_cast<uint64_t>(static_cast<int64_t>(words[1]) >> 63);
    for (int i = 2; i < Words; ++i) {
      if (words[i] != sign) return static_cast<Wide>((__uint128_t{1} << 127) - (is_negative() ? 0 : 1));
    }
    return static_cast<Wide>((__uint128_t{words[1]} << 64) | words[0]);
  }

 private:
  WARPFOLD_HOST_DEVICE static void add_word(uint64_t& word, uint64_t more, uint64_t& carry) {
    const __uint128_t sum = __uint128_t{word} + more + carry;
    word = static_cast<uint64_t>(sum);
    carry = static_cast<uint64_t>(sum >> 64);
  }

  WARPFOLD_HOST_DEVICE static int leading_zeros(uint64_t word) {
#ifdef __CUDA_ARCH__
    return __clzll(static_cast<long long>(word));
#else
    return __builtin_clzll(word);
#endif
  }
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
