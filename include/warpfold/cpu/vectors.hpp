// Three levels of the tree at a time as vector code, and the choice of vector width.
#pragma once

#include <warpfold/fold/reducers.hpp>
#include <warpfold/fold/tree.hpp>

namespace warpfold::detail {

template <int Bytes>
struct vector_width {};

/// Calls `work(vector_width<Bytes>{})`, compiled for the widest vectors that this CPU has. FMA is never among the
/// features switched on, as it would be with AVX-512, because it would change the bits of users' inlined code.
#if defined(__x86_64__) && !defined(__AVX2__)
template <class Work>
__attribute__((target("avx2"), flatten)) auto with_avx2(const Work& work) {
  return work(vector_width<32>{});
}

template <class Work>
auto with_widest_vectors(const Work& work) {
  return __builtin_cpu_supports("avx2") ? with_avx2(work) : work(vector_width<16>{});
}
#else
template <class Work>
__attribute__((flatten)) auto with_widest_vectors(const Work& work) {
#ifdef __AVX2__
  return work(vector_width<32>{});
#else
  return work(vector_width<16>{});
#endif
}
#endif

/// The folds for which `vector_trees` exists.
template <class Fold>
concept has_vector_trees =
    floating<typename Fold::state> && (Fold::kind == operator_kind::plus || Fold::kind == operator_kind::multiplies);

/// Turns eight vectors of items into one of totals, each the tree over eight neighbours.
/// Vectors go by reference only: by value their calling convention would depend on the target.
template <operator_kind Kind, floating T, int Bytes>
struct vector_trees {
  static constexpr int lanes = Bytes / sizeof(T);

  static void run(const T* items, T* totals) {
    vector result;
    if constexpr (Bytes == 16) {
      within_halves<8>(result, items);
    } else if constexpr (lanes == 8) {
      whole_vectors(result, items);
    } else {
      vector a;
      vector b;
      whole_vectors(a, items);
      whole_vectors(b, items + 16);
      pairs(result, a, b);
      result = __builtin_shufflevector(result, result, 0, 2, 1, 3);
    }
    std::memcpy(totals, &result, Bytes);
  }

  /// The tree over the first `count` of 64 items, with padding in place of the others.
  static T padded(const T* items, int count) {
    T kept[64];
    vector places;
    for (int lane = 0; lane < lanes; ++lane) places[lane] = static_cast<T>(lane - count);
    const vector pad = padding<Kind, T>() - vector{};
    const auto keep = [&](int k) {
      vector part;
      std::memcpy(&part, items + k, Bytes);
      part = places < static_cast<T>(-k) ? part : pad;
      std::memcpy(kept + k, &part, Bytes);
    };
    // Unrolled, so that it all stays in registers.
    [&]<int... Part>(std::integer_sequence<int, Part...> /*parts*/) {
      (keep(Part * lanes), ...);
    }(std::make_integer_sequence<int, 64 / lanes>{});
    T totals[8];
    for (int k = 0; k < 8; k += lanes) run(kept + (8 * k), totals + k);
    return tree<8>([&](int k) { return totals[k]; },
                   operator_reducer<typename known_operator<Kind>::type, always<T>>{});
  }

 private:
  typedef T vector __attribute__((vector_size(Bytes)));  // NOLINT(*-use-using): `using` drops the attribute in g++.

  static void join(vector& out, const vector& left, const vector& right) {
    if constexpr (Kind == operator_kind::plus) out = left + right;
    else out = left * right;
  }

  /// In each half: the joined pairs of that half of `a`, then those of `b`.
  static void pairs(vector& out, const vector& a, const vector& b) {
    if constexpr (lanes == 2) {
      join(out, __builtin_shufflevector(a, b, 0, 2), __builtin_shufflevector(a, b, 1, 3));
    } else if constexpr (Bytes == 16) {
      join(out, __builtin_shufflevector(a, b, 0, 2, 4, 6), __builtin_shufflevector(a, b, 1, 3, 5, 7));
    } else if constexpr (lanes == 4) {
      join(out, __builtin_shufflevector(a, b, 0, 4, 2, 6), __builtin_shufflevector(a, b, 1, 5, 3, 7));
    } else {
      join(out, __builtin_shufflevector(a, b, 0, 2, 8, 10, 4, 6, 12, 14),
           __builtin_shufflevector(a, b, 1, 3, 9, 11, 5, 7, 13, 15));
    }
  }

  template <int Vectors>
  static void within_halves(vector& out, const T* items) {
    if constexpr (Vectors == 1) {
      std::memcpy(&out, items, Bytes);
    } else {
      vector a;
      vector b;
      within_halves<Vectors / 2>(a, items);
      within_halves<Vectors / 2>(b, items + (Vectors / 2 * lanes));
      pairs(out, a, b);
    }
  }

  /// Lane i gets the tree over vector i. Shuffles between the 16-byte halves are the slow ones, so only the last
  /// level has them.
  static void whole_vectors(vector& out, const T* items) {
    vector a;
    vector b;
    within_halves<lanes / 2>(a, items);
    within_halves<lanes / 2>(b, items + (lanes * lanes / 2));
    if constexpr (lanes == 4) {
      join(out, __builtin_shufflevector(a, b, 0, 1, 4, 5), __builtin_shufflevector(a, b, 2, 3, 6, 7));
    } else {
      join(out, __builtin_shufflevector(a, b, 0, 1, 2, 3, 8, 9, 10, 11),
           __builtin_shufflevector(a, b, 4, 5, 6, 7, 12, 13, 14, 15));
    }
  }
};

}  // namespace warpfold::detail
