// How many bytes a view reads for each item. Tile shapes are chosen from this.
#pragma once

#include <warpfold/gpu/platform/slot.hpp>
#include <warpfold/views/tables.hpp>

namespace warpfold::detail {

inline constexpr int vector_bytes = 16;

/// An array that is known to start at a multiple of 16 bytes.
template <class T>
struct aligned_view : span_view<const T> {};

/// What a view reads in order from arrays: the bytes per item, and the shortest run that fills whole vectors in each.
struct traffic {
  int bytes = 0;
  int run = 1;

  WARPFOLD_HOST_DEVICE friend constexpr traffic operator+(traffic a, traffic b) {
    return {a.bytes + b.bytes, greater(a.run, b.run)};
  }
};

template <class View>
inline constexpr traffic traffic_of{};
template <class T>
inline constexpr traffic traffic_of<span_view<T>>{
    sizeof(T), vector_bytes / lesser<int>(sizeof(T) & (0 - sizeof(T)), vector_bytes)};
template <class T>
inline constexpr traffic traffic_of<aligned_view<T>> = traffic_of<span_view<T>>;
template <class Base, class Count>
inline constexpr traffic traffic_of<prefix_view<Base, Count>> = traffic_of<Base>;
template <class Base, class Function, class Value>
inline constexpr traffic traffic_of<transform_view<Base, Function, Value>> = traffic_of<Base>;
template <class... Bases>
inline constexpr traffic traffic_of<zip_view<Bases...>> = (traffic_of<Bases> + ...);
template <class Base>
inline constexpr traffic traffic_of<slice_view<Base>> = traffic_of<plain_t<Base>>;
template <class Values, class Indices, class Checking>
inline constexpr traffic traffic_of<gather_view<Values, Indices, Checking>> = traffic_of<Indices>;

/// Whether a view is an array, or a line or table of one, whose items divide a vector.
template <class View>
inline constexpr bool packs_in_words = false;
template <class T>
inline constexpr bool packs_in_words<span_view<T>> = vector_bytes % sizeof(T) == 0;
template <class T, class Map>
inline constexpr bool packs_in_words<line_view<span_view<T>, Map>> = packs_in_words<span_view<T>>;
template <class T, class Map>
inline constexpr bool packs_in_words<table_view<span_view<T>, Map>> = packs_in_words<span_view<T>>;

/// The bytes of registers that each item takes in a run that is read with wide loads.
template <class View>
inline constexpr int packed_bytes =
    packs_in_words<View> ? sizeof(typename View::item) : sizeof(slot<typename View::item>);
template <class Base, class Function, class Value>
inline constexpr int packed_bytes<transform_view<Base, Function, Value>> = packed_bytes<Base>;
template <class... Bases>
inline constexpr int packed_bytes<zip_view<Bases...>> = (packed_bytes<Bases> + ...);

/// Item `k` of those whose bytes fill `words`.
template <class T>
WARPFOLD_DEVICE T item_in(const uint32_t* words, int k) {
  if constexpr (sizeof(T) <= 2) {
    constexpr int per_word = 4 / sizeof(T);
    uint32_t word = words[k / per_word];
    // Normalises four bools at once, as `value_at` does one: adding 0x7f carries any of a byte's low bits to its top.
    if constexpr (same<T, bool>) word = ((((word & 0x7f7f7f7fU) + 0x7f7f7f7fU) | word) >> 7) & 0x01010101U;
    const auto bits = static_cast<bits_t<T>>(word >> (k % per_word * 8 * sizeof(T)));
    return from_bytes<T>(&bits);
  } else {
    return from_bytes<T>(reinterpret_cast<const char*>(words) + (k * sizeof(T)));
  }
}

}  // namespace warpfold::detail
