// The steps of fold/normalize.hpp over arrays, in vectors.
#pragma once

#include <warpfold/cpu/leaves/lanes.hpp>

namespace warpfold::detail {

/// As `polynomial`.
template <int Degree, int Power = 0, floating T, int Bytes>
WARPFOLD_IN_LANES lanes<T, Bytes> exp_polynomial(const lanes<T, Bytes>& x) {
  constexpr auto coefficient = static_cast<T>(exp_series::coefficient(Power));
  if constexpr (Power == Degree) return coefficient;
  else return detail::multiply_add(detail::exp_polynomial<Degree, Power + 1>(x), x, lanes<T, Bytes>(coefficient));
}

/// As `warpfold::exp`.
template <floating T, int Bytes>
WARPFOLD_IN_LANES lanes<T, Bytes> exp_in_lanes(const lanes<T, Bytes>& given) {
  using V = lanes<T, Bytes>;
  using integers = typename V::integers;
  using parts = exp_parts<T>;
  // A product that underflows is slow, and masks make many. So what would give 0 is computed as e^0 times 0.
  const V x =
      detail::if_less(given, V(-parts::limit), V(0), detail::if_less(V(parts::limit), given, V(parts::limit), given));
  const V shifted = detail::multiply_add(x, V(parts::twos_per_unit), V(parts::rounder));
  const V twos = shifted - V(parts::rounder);
  const V rest = detail::multiply_add(twos, V(-log_two_rest<T>), detail::multiply_add(twos, V(-log_two<T>), x));
  const integers whole = shifted.template as<integers>() - V(parts::rounder).template as<integers>();
  const auto power = [](const integers& exponent) WARPFOLD_INLINED {
    return ((exponent + integers(float_format<T>::bias)) << parts::fraction_bits).template as<V>();
  };
  const V partly = detail::product(detail::exp_polynomial<parts::degree>(rest), power(whole >> 1));
  return detail::product(partly, detail::if_less(given, V(-parts::limit), V(0), power(whole - (whole >> 1))));
}

enum class row_step : uint8_t {
  exp,     // Of `x - centre`.
  square,  // Of the same.
  scale,   // `(x - centre) - drift` times `scale`, and then any weight and bias.
};

template <floating T>
struct row_arrays {
  const T *items, *weights = nullptr, *biases = nullptr;
};

/// `out` may be the items.
template <row_step Step>
struct row_stepper {
  template <int Bytes, floating T>
  WARPFOLD_IN_LANES static void run(vector_width<Bytes> /*width*/, row_arrays<T> from, int count, T centre, T drift,
                                    T scale, T* out) {
    using V = lanes<T, Bytes>;
    const auto step = [&](const auto& load) WARPFOLD_INLINED {
      const V x = load(from.items) - V(centre);
      if constexpr (Step == row_step::exp) {
        return detail::exp_in_lanes(x);
      } else if constexpr (Step == row_step::square) {
        return detail::product(x, x);
      } else {
        const V scaled = detail::product(x - V(drift), V(scale));
        if (from.biases != nullptr) return detail::multiply_add(scaled, load(from.weights), load(from.biases));
        return from.weights != nullptr ? detail::product(scaled, load(from.weights)) : scaled;
      }
    };
    int at = 0;
    for (; at + V::count <= count; at += V::count)
      step([at](const T* array) WARPFOLD_INLINED { return V::load(array + at); }).store(out + at);
    if (at == count) return;
    const size_t bytes = (count - at) * sizeof(T);
    const V last = step([&](const T* array) WARPFOLD_INLINED {
      V some = 0;
      memcpy(&some.all, array + at, bytes);
      return some;
    });
    memcpy(out + at, &last.all, bytes);
  }
};

template <row_step Step, floating T>
void step_row(row_arrays<T> from, int count, T centre, T drift, T scale, T* out) {
  lane_kernel<row_stepper<Step>, row_arrays<T>, int, T, T, T, T*>::widest()(from, count, centre, drift, scale, out);
}

}  // namespace warpfold::detail
