// The CPU's leaves for `prod`. Exponents can be added in any order, so they are split off first. The remaining
// significands go through the vector trees of `multiplies`, where they cannot overflow.
#pragma once

#include <warpfold/cpu/leaves/vectors.hpp>
#include <warpfold/fold/product.hpp>
#include <warpfold/fold/tree.hpp>

namespace warpfold::detail {

template <class Fold>
concept has_product_trees = instance_of<typename Fold::state, scaled> && floating<typename Fold::result>;

/// The product of up to 32 values.
template <floating T, class ValueAt>
scaled<T> short_product(int count, const ValueAt& value_at) {
  struct plain {
    static T combine(T left, T right) { return left * right; }
  };
  T values[32] = {};
  int twos = 0;
  for (int k = 0; k < count; ++k) {
    T value = value_at(k);
    twos += exponent_field<T>::take(value);
    values[k] = value;
  }
  return {tree_below<32>(count, [&](int k) { return values[k]; }, plain{}), twos};
}

/// The running products of up to 64 values, preceded by some earlier totals. They cannot overflow, because each factor
/// is below 2 and there are fewer than 127 factors.
template <floating T>
class product_scan {
 public:
  static constexpr int length = 64;

  /// Adds `total` to the earlier totals, as the one nearest to the values.
  void follow(const scaled<T>& total) {
    const scaled<T> left = scaled_product<T>::normalised(total);
    lefts_[left_count_++].value = left.value;
    left_twos_ += left.twos.get();
  }

  /// Undoes the latest `follow(total)`.
  void drop(const scaled<T>& total) {
    --left_count_;
    left_twos_ -= scaled_product<T>::normalised(total).twos.get();
  }

  /// Scans the values, and returns their total without the earlier totals.
  template <int Bytes, class ValueAt>
  scaled<T> run(vector_width<Bytes> /*width*/, int count, const ValueAt& value_at) {
    T items[length];
    if (count == length) {
      for (int k = 0; k < length; ++k) items[k] = value_at(k);
    } else {
      for (T& item : items) item = 1;
      for (int k = 0; k < count; ++k) items[k] = value_at(k);
    }
    for (int k = 0; k < length; ++k) {
      T value = items[k];
      twos_[k] = static_cast<T>(field::take(value));
      values_[k] = value;
    }
    const T twos = vector_trees<operator_kind::plus, T, Bytes>::scan(twos_, twos_, lefts_, 0, 1);
    return {vector_trees<operator_kind::multiplies, T, Bytes>::scan(values_, values_, lefts_, left_count_, 1),
            static_cast<int64_t>(twos)};
  }

  [[nodiscard]] scaled<T> state(int k) const { return {values_[k], left_twos_ + static_cast<int64_t>(twos_[k])}; }

  /// What `finish` gives for each state. This overwrites the states.
  const T* results() {
    constexpr int far = 1 << 20;  // More than the values' own exponents can cancel.
    const auto before = static_cast<int>(lesser<int64_t>(greater<int64_t>(left_twos_, -far), far));
    for (int k = 0; k < length; ++k) {
      T value = values_[k];
      const int twos = before + static_cast<int>(twos_[k]) + field::take(value);
      const int held = lesser(twos, field::bias + 1);
      // A multiplication that underflows is slow, so multiply by 0 where the result is sure to vanish.
      const bool vanishes = twos < -field::bias - field::shift - 1;
      const int first = vanishes ? 0 : held >> 1;
      const int rest = vanishes ? -field::bias : held - first;
      const T scale = power_of_two<T>(rest);
      values_[k] = value * power_of_two<T>(first) * (magnitude(value) < highest<T>() ? scale : 1);
    }
    return values_;
  }

 private:
  using field = exponent_field<T>;
  struct factor {
    T value;
  };

  T values_[length], twos_[length];
  factor lefts_[length];
  int left_count_ = 0;
  int64_t left_twos_ = 0;
};

}  // namespace warpfold::detail
