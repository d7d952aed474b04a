// The CPU's leaf for `prod`. Exponents add up in any order, so they are taken out, and what is left goes through the
// vector trees of `multiplies`, which then cannot overflow.
#pragma once

#include <warpfold/cpu/vectors.hpp>
#include <warpfold/fold/product.hpp>

namespace warpfold::detail {

template <class Fold>
concept has_product_trees = instance_of<typename Fold::state, scaled> && floating<typename Fold::result>;

/// Turns 64 values, `value_at(k)`, into eight `totals`, and gives the exponents that it took out of them.
template <int Bytes, floating T, class ValueAt>
int product_eighths(vector_width<Bytes> /*width*/, const ValueAt& value_at, T* totals) {
  T values[64];
  int twos = 0;
  for (int k = 0; k < 64; ++k) {
    T value = value_at(k);
    twos += exponent_field<T>::take(value);
    values[k] = value;
  }
  using trees = vector_trees<operator_kind::multiplies, T, Bytes>;
  for (int k = 0; k < 64; k += 8 * trees::lanes) trees::run(values + k, totals + (k / 8));
  return twos;
}

}  // namespace warpfold::detail
