// How the kernels of matrix products read short runs of lines, and multiply them.
#pragma once

#include <warpfold/fold/matrices.hpp>
#include <warpfold/fold/tree.hpp>
#include <warpfold/gpu/warp/shuffle.hpp>

namespace warpfold::detail {

/// Numbers that are added side by side.
template <class Number, int Count>
struct alignas(lesser<size_t>(Count * sizeof(Number), 16)) several {
  Number at[Count];

  WARPFOLD_HOST_DEVICE friend several operator+(const several& left, several right) {
    WARPFOLD_UNROLL
    for (int i = 0; i < Count; ++i) right.at[i] = add(left.at[i], right.at[i]);
    return right;
  }
};

struct adding {
  template <class Total>
  [[nodiscard]] WARPFOLD_HOST_DEVICE Total combine(const Total& left, const Total& right) const {
    if constexpr (floating<Total>) return add(left, right);
    else return left + right;
  }
};

/// `dot` of two runs that came from `Item`s.
template <class Item, class Number, int Count>
WARPFOLD_DEVICE Number dot_of_runs(const several<Number, Count>& x, const several<Number, Count>& y) {
  const auto pair = [&](int number) {
    const int k = 2 * number;
    const Number second = rounded_product(x.at[k + 1], y.at[k + 1]);
    // A product of two float16 is exact in float, so fusing it changes no bit.
    if constexpr (same<Item, float16>) return multiply_add(x.at[k], y.at[k], second);
    else return add(rounded_product(x.at[k], y.at[k]), second);
  };
  return detail::tree<Count / 2>(pair, adding{});
}

/// Neighbouring items as they lie in memory. Halves so take half the registers until they are used.
template <class Item, int Count>
struct raw_run {
  using number = promoted_t<Item>;
  static constexpr int size = Count * sizeof(Item) / 4, words_at_once = lesser(size, 4);
  uint32_t words[size];

  /// Requires an address that is a multiple of `4 * words_at_once`.
  WARPFOLD_DEVICE void load(const Item* from) {
    WARPFOLD_UNROLL
    for (int word = 0; word < size; word += words_at_once)
      simt::load_words<words_at_once>(words + word, reinterpret_cast<const uint32_t*>(from) + word);
  }

  [[nodiscard]] WARPFOLD_DEVICE bits_t<Item> get(int k) const {
    if constexpr (half<Item>) return static_cast<uint16_t>(words[k / 2] >> (k % 2 * 16));
    else if constexpr (same<Item, float>) return words[k];
    else return words[2 * k] | (uint64_t{words[(2 * k) + 1]} << 32);
  }

  /// The items must be set in order.
  WARPFOLD_DEVICE void set(int k, bits_t<Item> item) {
    if constexpr (half<Item>) words[k / 2] = k % 2 == 0 ? item : words[k / 2] | (uint32_t{item} << 16);
    else memcpy(words + (k * size / Count), &item, sizeof(item));
  }

  [[nodiscard]] WARPFOLD_DEVICE several<number, Count> numbers() const {
    several<number, Count> made;
    WARPFOLD_UNROLL
    for (int k = 0; k < Count; ++k) {
      if constexpr (same<Item, bfloat16>)
        made.at[k] = bit_cast<float>(k % 2 == 0 ? words[k / 2] << 16 : words[k / 2] & 0xffff0000U);
      else made.at[k] = bit_cast<Item>(get(k));
    }
    return made;
  }
};

/// Some neighbouring lines of one matrix, from one of their items on.
template <class Item>
struct line_reader {
  const Item* first;
  const operand_layout& places;
  int lines, items;      // How many there are from here on, which may be none. Both stop at a large number.
  bits_t<Item> padding;  // What an item past the end reads as. A line past the last reads as anything.

  [[nodiscard]] WARPFOLD_DEVICE line_reader past(int line_count, int item_count) const {
    return {first + (line_count * places.line_stride) + (item_count * places.item_stride), places, lines - line_count,
            items - item_count, padding};
  }

  /// Whether neighbouring lines are neighbours in memory.
  [[nodiscard]] WARPFOLD_DEVICE bool lies_across() const { return places.line_stride == 1 && places.item_stride != 1; }

  // Whether `Lines` lines of `Items` items are all there, and can be loaded a run at a time: along the lines, or
  // across.
  template <int Lines, int Items>
  [[nodiscard]] WARPFOLD_DEVICE bool has_runs_along() const {
    return lines >= Lines && items >= Items && places.item_stride == 1 && is_aligned<Items>(places.line_stride);
  }
  template <int Lines, int Items>
  [[nodiscard]] WARPFOLD_DEVICE bool has_runs_across() const {
    return lines >= Lines && items >= Items && lies_across() && is_aligned<Lines>(places.item_stride);
  }

  template <int Lines, int Items>
  WARPFOLD_DEVICE void read(raw_run<Item, Items> (&to)[Lines]) const {
    const Item* line = first;
    if (has_runs_along<Lines, Items>()) {
      WARPFOLD_UNROLL
      for (int i = 0; i < Lines; ++i, line += places.line_stride) to[i].load(line);
    } else if (has_runs_along<1, Items>()) {
      WARPFOLD_UNROLL
      for (int i = 0; i < Lines; ++i, line += i < lines ? places.line_stride : 0) to[i].load(line);
    } else if (Lines > 1 && has_runs_across<Lines, Items>()) {
      if constexpr (Lines > 1) read_across(first, places.item_stride, to);
    } else {
      read_items(to);
    }
  }

  /// A hint that `read` will soon take these. Lines that lie along memory do as well without.
  template <int Lines, int Items>
  WARPFOLD_DEVICE void prefetch_across() const {
    if (!has_runs_across<Lines, Items>()) return;
    const Item* run = first;
    WARPFOLD_UNROLL
    for (int k = 0; k < Items; ++k, run += places.item_stride) simt::prefetch(run);
  }

  /// Item k of the lines is the run at `from + k * pitch`.
  template <int Lines, int Items>
  WARPFOLD_DEVICE static void read_across(const Item* from, int64_t pitch, raw_run<Item, Items> (&to)[Lines]) {
    WARPFOLD_UNROLL
    for (int k = 0; k < Items; ++k, from += pitch) {
      raw_run<Item, Lines> run;
      run.load(from);
      WARPFOLD_UNROLL
      for (int i = 0; i < Lines; ++i) to[i].set(k, run.get(i));
    }
  }

  template <int Lines, int Items>
  WARPFOLD_DEVICE void read_items(raw_run<Item, Items> (&to)[Lines]) const {
    const Item* line = first;
    WARPFOLD_UNROLL
    for (int i = 0; i < Lines; ++i, line += places.line_stride) {
      // Otherwise all these offsets would be computed ahead of the caller's loop, and take its registers.
      const auto* next = simt::global_pointer<const Item>(simt::opaque(reinterpret_cast<uint64_t>(line)));
      WARPFOLD_UNROLL
      for (int k = 0; k < Items; ++k, next += places.item_stride)
        to[i].set(k, i < lines && k < items ? bit_cast<bits_t<Item>>(*next) : padding);
    }
  }

 private:
  template <int Count>
  [[nodiscard]] WARPFOLD_DEVICE bool is_aligned(int64_t stride) const {
    const auto low_bits = static_cast<uint32_t>(reinterpret_cast<uint64_t>(first) | (stride * sizeof(Item)));
    return low_bits % lesser<uint32_t>(Count * sizeof(Item), 16) == 0;
  }
};

}  // namespace warpfold::detail
