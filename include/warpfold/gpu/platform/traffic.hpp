// How many bytes a view reads for each item. Tile shapes are chosen from this.
#pragma once

#include <warpfold/views/views.hpp>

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

}  // namespace warpfold::detail
