// Arrays of several axes as users describe them, and how they become tables.
#pragma once

#include <cstdlib>

#include <warpfold/fold/segments.hpp>
#include <warpfold/host/errors.hpp>
#include <warpfold/host/iterators.hpp>

namespace warpfold {

/// A short list of integers: a shape, strides or axes. Write it in braces, or pass any range.
class dimensions {
 public:
  static constexpr int capacity = 32;

  template <detail::integer... Values>
  dimensions(Values... values) {  // NOLINT(*-explicit-*)
    (push_back(static_cast<int64_t>(values)), ...);
  }

  template <class Range>
    requires requires(const Range& range) { requires detail::integer<detail::plain_t<decltype(*std::begin(range))>>; }
  dimensions(const Range& range) {  // NOLINT(*-explicit-*)
    for (const auto value : range) push_back(static_cast<int64_t>(value));
  }

  // Every call makes several copies, so only the values in use are copied.
  dimensions(const dimensions& other) { *this = other; }
  dimensions& operator=(const dimensions& other) {  // NOLINT(*-self-assignment)
    size_ = other.size_;
    for (int i = 0; i < size_; ++i) values_[i] = other.values_[i];
    return *this;
  }

  void push_back(int64_t value) {
    if (size_ == capacity) throw invalid_argument("dimensions", "there are more than 32; merge some");
    values_[size_++] = value;
  }

  [[nodiscard]] int size() const { return size_; }
  int64_t operator[](int64_t i) const { return values_[i]; }
  int64_t& operator[](int64_t i) { return values_[i]; }
  [[nodiscard]] const int64_t* begin() const { return values_; }
  [[nodiscard]] const int64_t* end() const { return values_ + size_; }
  bool operator==(const dimensions& other) const {
    return size_ == other.size_ && __builtin_memcmp(values_, other.values_, size_ * sizeof(int64_t)) == 0;
  }

 private:
  int64_t values_[capacity];
  int size_ = 0;
};

namespace detail {

inline std::string to_text(const dimensions& list) {
  std::string text;
  for (const int64_t value : list) text += (text.empty() ? "" : ", ") + std::to_string(value);
  return "{" + text + "}";
}

/// The axes from `first` up to `last`.
inline dimensions axes_between(int first, int last) {
  dimensions axes;
  for (int axis = first; axis < last; ++axis) axes.push_back(axis);
  return axes;
}

inline int64_t items_over(const dimensions& shape, const dimensions& axes) {
  int64_t items = 1;
  for (const int64_t axis : axes) items *= shape[axis];
  return items;
}

inline void check_shape(const char* call, const dimensions& shape) {
  int64_t items = 1;
  for (const int64_t extent : shape) {
    if (extent >= 0 && !__builtin_mul_overflow(items, greater<int64_t>(extent, 1), &items) && items <= int64_t{1} << 62)
      continue;
    throw invalid_argument(
        call, "the shape is " + to_text(shape) + "; no extent may be negative, nor their product pass 2^62");
  }
}

inline int64_t checked_product(const char* call, int64_t rows, int64_t width) {
  check_shape(call, {rows, width});
  return rows * width;
}

/// The strides of a row-major array with no gaps.
inline dimensions packed_strides(const dimensions& shape) {
  dimensions strides = shape;
  for (int axis = 0; axis < shape.size(); ++axis)
    strides[axis] = items_over(shape, axes_between(axis + 1, shape.size()));
  return strides;
}

/// The range of offsets that an array's items span, counted from the item at index (0, 0, ...). It is empty if the
/// array has no items.
inline item_range reach_of(const dimensions& shape, const dimensions& strides) {
  check_shape("strided", shape);
  if (strides.size() != shape.size()) {
    throw invalid_argument("strided", "the shape is " + to_text(shape) + " but the strides are " + to_text(strides) +
                                          "; pass one for each axis");
  }
  __int128_t low = 0;
  __int128_t high = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    (strides[axis] < 0 ? low : high) += __int128_t{strides[axis]} * greater<int64_t>(shape[axis] - 1, 0);
    if (high - low >= int64_t{1} << 60)
      throw invalid_argument("strided", "the strides " + to_text(strides) + " reach past 2^60 items");
  }
  if (items_over(shape, axes_between(0, shape.size())) == 0) return {0, 0};
  return {static_cast<int64_t>(low), static_cast<int64_t>(high - low + 1)};
}

struct layout {
  dimensions shape, strides;
  int64_t origin = 0;  // The offset of the item whose indices are all 0.

  bool operator==(const layout&) const = default;

  /// The layout of just `axes`, in that order, merged into as few axes as possible without changing the order of the
  /// items.
  [[nodiscard]] layout merged(const dimensions& axes) const {
    layout few{.shape = {}, .strides = {}, .origin = origin};
    if (items_over(shape, axes) == 0) return few;
    for (const int64_t axis : axes) {
      const int last = few.shape.size() - 1;
      if (shape[axis] == 1) continue;
      if (last >= 0 && few.strides[last] == strides[axis] * shape[axis]) {
        few.shape[last] *= shape[axis];
        few.strides[last] = strides[axis];
      } else {
        few.shape.push_back(shape[axis]);
        few.strides.push_back(strides[axis]);
      }
    }
    return few;
  }

  [[nodiscard]] index_map map(const char* call, const dimensions& axes) const {
    const layout few = merged(axes);
    const int rank = few.shape.size();
    if (rank > index_map::most_axes) {
      throw invalid_argument(
          call, std::to_string(rank) +
                    " axes are left after merging, and the limit is 8; copy the array to a simpler layout");
    }
    index_map result;
    if (rank > 0) result.outer_stride = few.strides[0];
    for (int axis = rank - 1; axis > 0; --axis)
      result.inner[result.inner_axes++] = {divisor(few.shape[axis]), few.strides[axis]};
    return result;
  }

  /// Whether the items lie in row-major order from the start of the memory, with no gaps.
  [[nodiscard]] bool is_packed() const {
    const layout few = merged(axes_between(0, shape.size()));
    return few.shape.size() == 0 || few.strides == dimensions{1};
  }

  /// Whether neighbours in a row are nearer in memory than neighbouring rows.
  [[nodiscard]] bool rows_lie_together() const {
    bool nearer = false;
    for (int axis = 1; axis < shape.size(); ++axis) nearer |= spacing(axis) <= spacing(0);
    return nearer;
  }

  /// `axes`, sorted by their `spacing`.
  [[nodiscard]] dimensions farthest_first(dimensions axes) const {
    for (int sorted = 1; sorted < axes.size(); ++sorted) {
      for (int i = sorted; i > 0 && spacing(axes[i - 1]) < spacing(axes[i]); --i) std::swap(axes[i - 1], axes[i]);
    }
    return axes;
  }

  /// The distance between neighbours along an axis. An axis with a stride of 0, or at most one item, counts as the
  /// farthest.
  [[nodiscard]] int64_t spacing(int64_t axis) const {
    return shape[axis] <= 1 || strides[axis] == 0 ? highest<int64_t>() : std::abs(strides[axis]);
  }
};

/// A user's strided array. It poses as a view of its first axis, so that transforms, zips and gathers can wrap it. It
/// is converted before it reaches a back end.
template <view Base>
struct strided_view : known_length {
  using item = typename Base::item;
  static constexpr bool computes = Base::computes;
  Base base;
  layout places;
};

template <view Base>
strided_view<Base> laid_out(const Base& base, const layout& places) {
  return {{places.shape.size() == 0 ? 1 : places.shape[0]}, base, places};
}

template <class View>
inline constexpr bool has_shape = instance_of<View, strided_view>;
template <class Base, class Function, class Value>
inline constexpr bool has_shape<transform_view<Base, Function, Value>> = has_shape<Base>;
template <class... Bases>
inline constexpr bool has_shape<zip_view<Bases...>> = (has_shape<Bases> || ...);
template <class Values, class Indices, class Checking>
inline constexpr bool has_shape<gather_view<Values, Indices, Checking>> = has_shape<Values>;

/// The shape of `input`, and the strides of its first array, from which the back ends choose how to traverse all its
/// arrays. Gathered rows may lie anywhere, so their axis has no stride.
template <view View>
layout leading_layout(const View& input) {
  if constexpr (instance_of<View, strided_view>) {
    return input.places;
  } else if constexpr (instance_of<View, transform_view>) {
    return leading_layout(input.base);
  } else if constexpr (instance_of<View, zip_view>) {
    return leading_layout(input.bases.head);
  } else {
    layout rows = leading_layout(input.values);
    rows.shape[0] = input.indices.size();
    rows.strides[0] = 0;
    return rows;
  }
}

/// The number of items, over all axes.
template <view View>
int64_t item_count(const View& input) {
  if constexpr (has_shape<View>) {
    const dimensions shape = leading_layout(input).shape;
    return items_over(shape, axes_between(0, shape.size()));
  } else {
    return input.size();
  }
}

/// A shaped input's items in row-major order, as an ordinary view. Any other input is left as it is.
struct flatten {
  const char* call;

  template <view View>
  auto of(const View& input) const {
    if constexpr (has_shape<View>) return detail::rebuilt(input, *this);
    else return input;
  }

  template <class Base>
  auto operator()(const strided_view<Base>& array) const {
    const dimensions all = axes_between(0, array.places.shape.size());
    return line_view<Base, index_map>{
        {items_over(array.places.shape, all)}, array.base, array.places.origin, array.places.map(call, all)};
  }

  template <class Values, class Indices, class Checking>
  auto operator()(const gather_view<Values, Indices, Checking>& rows) const {
    const dimensions shape = leading_layout(rows).shape;
    const int64_t width = items_over(shape, axes_between(1, shape.size()));
    const row_indices<Indices> indices{
        {shape[0] * width}, rows.indices, divisor(greater<int64_t>(width, 1)), rows.values.size()};
    return gather_view<decltype(of(rows.values)), row_indices<Indices>, Checking>{of(rows.values), indices};
  }
};

/// Groups `count` lines into column tiles. If neighbouring lines are nearer in memory than neighbouring items, the
/// tiles are up to `1 << log_most` lines wide. Otherwise each tile is one line.
inline many_lines tiled(int64_t count, bool lines_are_nearer, int log_most,
                        const index_map& outputs = {.outer_stride = 1, .inner = {}}) {
  int log_width = 0;
  while (lines_are_nearer && log_width < log_most && (int64_t{1} << log_width) < count) ++log_width;
  return {count, log_width, divisor(divide_up(greater<int64_t>(count, 1), int64_t{1} << log_width)), outputs};
}

/// Prepares an input whose first axis is to be cut into segments. An input with a shape becomes a table with a line for
/// each feature; any other stays as it is.
struct by_rows {
  const char* call;

  template <view View>
  int64_t line_count(const View& input) const {
    if constexpr (has_shape<View>) {
      const dimensions shape = leading_layout(input).shape;
      if (shape.size() == 0) throw invalid_argument(call, "the input has no axis; give it a shape of one or more");
      return items_over(shape, axes_between(1, shape.size()));
    } else {
      return 1;
    }
  }

  /// The table, for a shaped input. Any other is left as it is.
  template <view View>
  auto of(const View& input) const {
    if constexpr (has_shape<View>) return detail::rebuilt(input, *this);
    else return input;
  }

  template <view View, class Out, class Fold>
  auto job(const View& input, const Out& out, const Fold& fold, int log_most_width) const {
    if constexpr (has_shape<View>) {
      const many_lines lines = tiled(line_count(input), leading_layout(input).rows_lie_together(), log_most_width);
      return segment_job{of(input), lines, out, fold};
    } else {
      return segment_job{input, one_line{}, out, fold};
    }
  }

  template <class Base>
  auto operator()(const strided_view<Base>& array) const {
    const layout& places = array.places;
    return table_view<Base, linear_map>{{array.length},
                                        array.base,
                                        places.origin,
                                        {places.strides[0]},
                                        places.map(call, axes_between(1, places.shape.size()))};
  }
};

}  // namespace detail
}  // namespace warpfold
