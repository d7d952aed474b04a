// The steps of softmax and the norms, as fold/rows.hpp describes them. docs/rows.md gives their formulas, whose bits
// never change. cpu/leaves/lane_rows.hpp takes the same steps in vectors.
#pragma once

#include <warpfold/fold/rows.hpp>
#include <warpfold/fold/variance.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// In the order of their wf_algorithms.
enum class normalizer : uint8_t { softmax, log_softmax, rms_norm, layer_norm };

/// What is known of a line. In the end an item x gives `((x - centre) - drift) * scale`, or for softmax
/// `exp(x - centre) * scale`.
template <floating T>
struct line_numbers {
  int64_t length;
  T centre = 0, drift = 0, scale = 1;
};

/// For the distances from a rough mean: their sum, and that of their squares.
struct distance_reducer : sums_reducer {
  template <class T>
  WARPFOLD_HOST_DEVICE sums<T, 2> lift(T distance, int64_t /*index*/) const {
    return {distance, detail::rounded_product(distance, distance)};
  }
};

/// An item is a number; or for a norm it may be a tuple of that, its weight and perhaps its bias.
template <normalizer Kind, floating T>
struct normalizing {
  static constexpr normalizer kind = Kind;
  static constexpr bool is_softmax = Kind == normalizer::softmax || Kind == normalizer::log_softmax;
  static constexpr int stages = Kind == normalizer::rms_norm ? 1 : 2;
  static constexpr bool calculates = true, has_costly_values = Kind == normalizer::softmax,
                        starts_with_items = is_softmax;
  using value = T;
  using known = line_numbers<T>;
  double epsilon;

  /// Layer norm first finds a rough mean, as the sum of each item's share of it, which cannot overflow.
  WARPFOLD_HOST_DEVICE static known start(int64_t length) {
    return {length, 0, 0, Kind == normalizer::layer_norm ? detail::reciprocal(static_cast<T>(length)) : 1};
  }

  template <int S>
  WARPFOLD_HOST_DEVICE static auto fold() {
    using known_reducer = operator_reducer<choose_t<is_softmax && S == 0, maximum, plus>, promote>;
    return detail::fold<choose_t<Kind == normalizer::layer_norm && S == 1, distance_reducer, known_reducer>, T, T, none,
                        none>{};
  }

  template <int S, class Item>
  WARPFOLD_HOST_DEVICE static T advance([[maybe_unused]] const Item& item, [[maybe_unused]] const T& x,
                                        [[maybe_unused]] const known& line) {
    if constexpr (S == 0 && instance_of<Item, tuple>) return detail::convert<T>(item.head);
    else if constexpr (S == 0)
      return detail::is_present(item) ? detail::convert<T>(detail::value_of(item)) : lowest<T>();
    else if constexpr (Kind == normalizer::softmax) return detail::exp_of_negative(detail::subtract(x, line.centre));
    else return detail::subtract(x, line.centre);
  }

  template <int S, class Item>
  WARPFOLD_HOST_DEVICE static T term(const Item& /*item*/, T x, [[maybe_unused]] const known& line) {
    if constexpr (Kind == normalizer::log_softmax && S == 1) return detail::exp_of_negative(x);
    else if constexpr (Kind == normalizer::rms_norm) return detail::rounded_product(x, x);
    else if constexpr (!is_softmax && S == 0) return detail::rounded_product(x, line.scale);
    else return x;
  }

  template <int S, class Total>
  [[nodiscard]] WARPFOLD_HOST_DEVICE known learn(known line, const maybe<Total>& found) const {
    const Total total = found.value;
    if constexpr (Kind == normalizer::rms_norm) {
      line.scale = scale_for(detail::divide_by_count(total, line.length));
    } else if constexpr (S == 0) {
      line.centre = total;
    } else if constexpr (!is_softmax) {
      line.drift = detail::divide_by_count(total.each[0], line.length);
      const T squares = detail::divide_by_count(total.each[1], line.length);
      const T variance = detail::subtract(squares, detail::rounded_product(line.drift, line.drift));
      line.scale = scale_for(squares == highest<T>() ? squares : greater<T>(variance, 0));
    } else {
      const T sum = detail::magnitude(line.centre) < highest<T>() ? total : not_a_number<T>();
      if constexpr (Kind == normalizer::softmax) line.scale = detail::reciprocal(sum);
      else line.drift = warpfold::log(sum);
    }
    return line;
  }

  template <class Item>
  WARPFOLD_HOST_DEVICE static T result([[maybe_unused]] const Item& item, T x, const known& line) {
    if constexpr (Kind == normalizer::layer_norm) x = detail::subtract(x, line.drift);
    if constexpr (Kind == normalizer::log_softmax) {
      return detail::is_present(item) ? detail::subtract(x, line.drift) : lowest<T>();
    } else if constexpr (!instance_of<Item, tuple>) {
      return detail::is_present(item) ? detail::rounded_product(x, line.scale) : 0;
    } else if constexpr (has_tail<decltype(item.tail)>) {
      return detail::multiply_add(detail::rounded_product(x, line.scale), detail::convert<T>(item.tail.head),
                                  detail::convert<T>(item.tail.tail.head));
    } else {
      return detail::rounded_product(detail::multiply(x, line.scale), detail::convert<T>(item.tail.head));
    }
  }

 private:
  [[nodiscard]] WARPFOLD_HOST_DEVICE T scale_for(T variance) const {
    return detail::reciprocal(detail::square_root(detail::add(variance, static_cast<T>(epsilon))));
  }
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
