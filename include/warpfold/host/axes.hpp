// Splits an array's axes into those that are reduced and those that are kept, and chooses how to traverse its memory.
#pragma once

#include <warpfold/host/strided.hpp>

namespace warpfold::detail {

/// For `rebuilt`: presents each gather of rows as a plain strided array, so that its first axis can be treated like any
/// other.
struct hide_gathers {
  const char* call;

  template <class Base>
  auto operator()(const strided_view<Base>& array) const {
    return array;
  }

  template <class Values, class Indices, class Checking>
  auto operator()(const gather_view<Values, Indices, Checking>& rows) const {
    const dimensions shape = leading_layout(rows).shape;
    return laid_out(flatten{call}(rows), {.shape = shape, .strides = packed_strides(shape)});
  }
};

/// `input`, with each strided array replaced by the flat memory beneath it.
template <view View>
auto memory_of(const View& input) {
  return detail::rebuilt(input, []<class Base>(const strided_view<Base>& array) { return array.base; });
}

/// `input` as a table, with its items numbered over the axes `along`, and its lines over the axes `across`.
template <view View>
auto table_of(const char* call, const View& input, const dimensions& along, const dimensions& across) {
  return detail::rebuilt(input, [&]<class Base>(const strided_view<Base>& array) {
    const layout& own = array.places;
    return table_view<Base, index_map>{
        {items_over(own.shape, along)}, array.base, own.origin, own.map(call, along), own.map(call, across)};
  });
}

/// A negative axis counts from the last.
inline int checked_axis(const char* call, int64_t axis, const dimensions& shape) {
  if (axis < -shape.size() || axis >= shape.size())
    throw invalid_argument(call, "axis " + std::to_string(axis) + " is out of range for the shape " + to_text(shape));
  return static_cast<int>(axis < 0 ? axis + shape.size() : axis);
}

/// Describes a reduction over some axes as lines. Each result is the fold of one line, whose items are numbered over
/// the reduced axes. Lines are numbered in memory order, not in output order.
class axis_split {
 public:
  axis_split(const char* call, const layout& places, const dimensions& axes) : call_(call), places_(places) {
    const int rank = places.shape.size();
    bool named[dimensions::capacity] = {};
    for (const int64_t axis : axes) {
      if (std::exchange(named[checked_axis(call, axis, places.shape)], true)) {
        throw invalid_argument(call, "the axes " + to_text(axes) + " name one twice; list each once");
      }
    }

    layout output{.shape = places.shape, .strides = {}};
    for (int axis = 0; axis < rank; ++axis) {
      (named[axis] ? reduced_ : kept_).push_back(axis);
      if (named[axis]) output.shape[axis] = 1;
    }
    kept_ = places.farthest_first(kept_);
    output.strides = packed_strides(output.shape);
    outputs_ = output.map(call, kept_);
    items_ = places.merged(reduced_);
  }

  /// Numbers each line's items as they lie in memory, for a fold that gives the same in any order.
  void ignore_order() {
    reduced_ = places_.farthest_first(reduced_);
    items_ = places_.merged(reduced_);
  }

  [[nodiscard]] int64_t line_count() const { return items_over(places_.shape, kept_); }
  [[nodiscard]] int64_t line_length() const { return items_over(places_.shape, reduced_); }
  [[nodiscard]] const index_map& outputs() const { return outputs_; }
  [[nodiscard]] const dimensions& reduced() const { return reduced_; }
  [[nodiscard]] const dimensions& kept() const { return kept_; }
  /// The reduced axes, merged.
  [[nodiscard]] const layout& items() const { return items_; }
  /// The distance between neighbouring lines, as `layout::spacing` gives it.
  [[nodiscard]] int64_t line_spacing() const {
    return kept_.size() == 0 ? highest<int64_t>() : places_.spacing(kept_[kept_.size() - 1]);
  }

  /// Whether every line is a contiguous range of memory, laid out alike in each of the input's arrays.
  template <view View>
  [[nodiscard]] bool has_plain_lines(const View& input) const {
    bool alike = true;
    detail::rebuilt(input, [&]<class Base>(const strided_view<Base>& array) {
      alike = alike && array.places == places_;
      return array.base;
    });
    return alike && has_plain_lines();
  }
  [[nodiscard]] bool has_plain_lines() const { return line_length() > 0 && items_.strides == dimensions{1}; }

  /// The job, and its segments, for an input that has plain lines.
  template <view View, class Out, class Fold>
  [[nodiscard]] auto plain_job(const View& input, const Out& out, const Fold& fold) const {
    return segment_job{memory_of(input), one_line{}, out, fold};
  }
  [[nodiscard]] even_segments plain_segments() const {
    return {line_count(), line_length(), places_.origin, places_.map(call_, kept_), outputs_};
  }

  /// The job, and its one segment, for any input.
  template <view View, class Out, class Fold>
  [[nodiscard]] auto table_job(const View& input, const Out& out, const Fold& fold, int log_most_width) const {
    return segment_job{table_of(call_, input, reduced_, kept_),
                       tiled(line_count(), lines_are_nearer(), log_most_width, outputs_), out, fold};
  }
  [[nodiscard]] even_segments table_segments() const { return {1, line_length()}; }

  [[nodiscard]] bool lines_are_nearer() const {
    if (kept_.size() == 0) return false;
    return items_.shape.size() == 0 || line_spacing() < items_.spacing(nearest_item_axis());
  }

  /// The distance, in item numbers along a line, between items that are neighbours in memory. It is 0 if neighbours in
  /// memory belong to different lines, or if a line has no axis.
  [[nodiscard]] int64_t neighbour_distance() const {
    if (lines_are_nearer() || items_.shape.size() == 0) return 0;
    return items_over(items_.shape, axes_between(nearest_item_axis() + 1, items_.shape.size()));
  }

 private:
  /// The reduced axis with the smallest stride. A short last axis is passed over, because it does not fill a memory
  /// transaction.
  [[nodiscard]] int nearest_item_axis() const {
    const int rank = items_.shape.size();
    int nearest = 0;
    for (int axis = 1; axis < rank; ++axis) {
      const bool too_short = axis == rank - 1 && items_.shape[axis] < 8;
      if (!too_short && items_.spacing(axis) < items_.spacing(nearest)) nearest = axis;
    }
    return nearest;
  }

  const char* call_;
  layout places_;
  layout items_;
  dimensions reduced_, kept_;
  index_map outputs_;
};

}  // namespace warpfold::detail
