// Inputs of several axes, as the back ends see them: a table of lines, each of which is folded by itself.
//
// Such an input is a tree of the ordinary transforms, zips and gathers, whose leaves are tables. Replacing each leaf by
// one of its lines gives an ordinary view.
#pragma once

#include <warpfold/views/index_map.hpp>
#include <warpfold/views/views.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// Item i of line l is `base[origin + items(i) + lines(l)]`.
template <view Base, class Map>
struct table_view : known_length {
  using item = typename Base::item;
  static constexpr bool computes = Base::computes;
  Base base;
  int64_t origin;
  Map items;
  index_map lines;
};

/// The map of an array that is the same in every line, as a norm's weights are. Kernels read it again when needed.
struct shared_map : linear_map {};

/// The array of a table in which neighbouring lines are the same, as factors that belong to the rows of a matrix are.
template <class T>
struct repeated_array : span_view<const T> {
  WARPFOLD_HOST_DEVICE static T at(const T* address) { return detail::value_at(address); }
};

/// One line of a table, as an ordinary view. `Map` may be a reference.
template <view Base, class Map>
struct line_view : known_length {
  using item = typename Base::item;
  static constexpr bool computes = Base::computes;
  Base base;
  int64_t origin;
  Map items;

  WARPFOLD_HOST_DEVICE decltype(auto) operator[](int64_t i) const { return base[origin + items(i)]; }
};

/// Expands indices of rows into the indices of each of their items. A bad row index gives -1.
template <view Base>
struct row_indices : known_length {
  using item = int64_t;
  Base base;
  divisor width;
  int64_t rows;

  WARPFOLD_HOST_DEVICE int64_t operator[](int64_t i) const {
    const auto row = base[i / width];
    return detail::is_good_index(row, rows)
               ? (static_cast<int64_t>(detail::value_of(row)) * width.value()) + (i % width)
               : -1;
  }
};

/// Copies the view tree `input`, replacing each outermost part that `replace` accepts with `replace(part)`.
template <view View, class Replace>
WARPFOLD_HOST_DEVICE auto rebuilt(const View& input, const Replace& replace) {
  if constexpr (requires { replace(input); }) {
    return replace(input);
  } else if constexpr (instance_of<View, transform_view>) {
    using base = decltype(detail::rebuilt(input.base, replace));
    return transform_view<base, decltype(input.function), typename View::value>{detail::rebuilt(input.base, replace),
                                                                                input.function};
  } else if constexpr (instance_of<View, zip_view>) {
    return detail::spread([&](const auto&... bases) { return detail::zipped(detail::rebuilt(bases, replace)...); },
                          input.bases);
  } else {
    using values = decltype(detail::rebuilt(input.values, replace));
    return gather_view<values, decltype(input.indices), typename View::checking>{detail::rebuilt(input.values, replace),
                                                                                 input.indices};
  }
}

struct pick_line {
  int64_t line;

  template <class Base, class Map>
  WARPFOLD_HOST_DEVICE auto operator()(const table_view<Base, Map>& table) const {
    using map = choose_t<same<Map, index_map>, const Map&, Map>;
    return line_view<Base, map>{
        {table.length}, table.base, table.origin + (same<Map, shared_map> ? 0 : table.lines(line)), table.items};
  }
};

template <class View>
inline constexpr bool has_bends = false;
template <class Base>
inline constexpr bool has_bends<line_view<Base, const index_map&>> = true;
template <class Base, class Function, class Value>
inline constexpr bool has_bends<transform_view<Base, Function, Value>> = has_bends<Base>;
template <class... Bases>
inline constexpr bool has_bends<zip_view<Bases...>> = (has_bends<Bases> || ...);

/// For `rebuilt`: turns a line that spans several axes (one that "bends") into one with a single stride, which is cheap
/// to index. The result covers `count` items from `first`, and is valid only if `fits` is still true afterwards.
struct straighten {
  int64_t first, count;
  bool& fits;

  template <class Base>
  WARPFOLD_HOST_DEVICE auto operator()(const line_view<Base, const index_map&>& line) const {
    fits = fits && line.items.is_straight(first, count);
    const linear_map straight{line.items.last_stride()};
    return line_view<Base, linear_map>{
        {line.length}, line.base, line.origin + line.items(first) - straight(first), straight};
  }
};

template <view Line>
WARPFOLD_HOST_DEVICE decltype(auto) straightened(const Line& line, int64_t first, int64_t count, bool& fits) {
  if constexpr (has_bends<Line>) return detail::rebuilt(line, straighten{first, count, fits});
  else return line;
}

/// Calls `use(from)` with a line that holds the `count` items from `first`: a straight one, if they span no bend.
template <view Line, class Use>
WARPFOLD_HOST_DEVICE void with_straightest(const Line& line, int64_t first, int64_t count, const Use& use) {
  bool fits = true;
  const auto& straight = detail::straightened(line, first, count, fits);
  if (!has_bends<Line> || fits) use(straight);
  else use(line);
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
