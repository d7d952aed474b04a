// Three levels of the tree at a time as vector code, and the choice of vector width.
#pragma once

#include <warpfold/cpu/leaves/lanes.hpp>
#include <warpfold/fold/operators.hpp>

namespace warpfold::detail {

/// Calls `work(vector_width<Bytes>{})`, compiled for the widest vectors that this CPU has. AVX-512 is not used: it
/// would switch on FMA too, which would change the bits of users' inlined code.
#if defined(__x86_64__) && !defined(__AVX2__)
template <class Work>
__attribute__((target("avx2"), flatten)) auto with_avx2(const Work& work) {
  return work(vector_width<32>{});
}

template <class Work>
auto with_widest_vectors(const Work& work) {
  return cpu_vector_bytes() >= 32 ? with_avx2(work) : work(vector_width<16>{});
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

/// An unrolled loop. No unroll pragma is accepted by both nvcc and g++.
template <int Count, class Body>
void repeat(const Body& body) {
  [&]<int... Index>(std::integer_sequence<int, Index...>) {
    (body(Index), ...);
  }(std::make_integer_sequence<int, Count>{});
}

/// The folds for which `vector_trees` exists.
template <class Fold>
concept has_vector_trees =
    floating<typename Fold::state> && (Fold::kind == operator_kind::plus || Fold::kind == operator_kind::multiplies);

/// Turns eight vectors of items into one of totals, each the tree over eight neighbours. Vectors are passed only by
/// reference: by value, their calling convention would depend on the target.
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
      ordered_pairs(result, a, b);
    }
    std::memcpy(totals, &result, Bytes);
  }

  /// The tree over the first `count` of `Items` items, with padding in place of the others.
  template <int Items>
  static T padded(const T* items, int count) {
    vector total;
    padded_part<Items / lanes, 0>(total, items, static_cast<T>(count) - vector{},
                                  std::make_integer_sequence<int, lanes>{});
    for (int left = lanes; left > 1; left /= 2) ordered_pairs(total, total, total);
    return total[0];
  }

  /// Scans `Items` values in the fixed order, and then joins `count` earlier totals on the left of every result. The
  /// totals lie `pitch` apart in `lefts`, and are applied from last to first. Returns the total of the values alone.
  template <int Items = 64, class Cell>
  static T scan(const T* values, T* results, const Cell* lefts, int count, int64_t pitch) {
    constexpr int vectors = greater(Items / lanes, 1);
    constexpr std::make_integer_sequence<int, lanes> each;
    vector all[vectors];
    repeat<vectors>([&](int i) {
      all[i] = *reinterpret_cast<const unaligned*>(values + (i * lanes));
      scan_lanes<1>(all[i], each);
    });
    repeat<__builtin_ctz(vectors)>([&](int level) {
      repeat<vectors>([&](int i) {
        if ((i >> level) % 2 == 1) prepend(all[(i >> level << level) - 1][lanes - 1], all[i], each);
      });
    });
    const T total = all[vectors - 1][lanes - 1];
    while (count-- > 0) {
      const T left = lefts[count * pitch].value;
      repeat<vectors>([&](int i) { prepend(left, all[i], each); });
    }
    repeat<vectors>([&](int i) { *reinterpret_cast<unaligned*>(results + (i * lanes)) = all[i]; });
    return total;
  }

 private:
  typedef T vector __attribute__((vector_size(Bytes)));  // NOLINT(*-use-using): `using` drops the attribute in g++.
  typedef T unaligned __attribute__((vector_size(Bytes), aligned(sizeof(T)), may_alias));  // NOLINT(*-use-using)

  static void join(vector& out, const vector& left, const vector& right) {
    if constexpr (Kind == operator_kind::plus) out = left + right;
    else out = left * right;
  }

  template <int... Lane>
  static void prepend(T left, vector& values, std::integer_sequence<int, Lane...> /*each*/) {
    join(values, vector{(static_cast<void>(Lane), left)...}, values);
  }

  template <int Distance, int... Lane>
  static void scan_lanes(vector& values, std::integer_sequence<int, Lane...> each) {
    if constexpr (Distance < lanes) {
      // Lane by lane, since nvcc cannot expand a pack inside __builtin_shufflevector. It still becomes one shuffle.
      vector joined{values[(Lane & -(2 * Distance)) + Distance - 1]...};
      join(joined, joined, values);
      values = vector{static_cast<T>(Lane & Distance)...} != 0 ? joined : values;
      scan_lanes<2 * Distance>(values, each);
    }
  }

  /// Each 16-byte half of `out` gets the joined pairs of that half of `a`, and then those of `b`.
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

  /// The joined pairs of `a`, then those of `b`.
  static void ordered_pairs(vector& out, const vector& a, const vector& b) {
    pairs(out, a, b);
    if constexpr (lanes == 8) out = __builtin_shufflevector(out, out, 0, 1, 4, 5, 2, 3, 6, 7);
    else if constexpr (Bytes == 32) out = __builtin_shufflevector(out, out, 0, 2, 1, 3);
  }

  template <int Vectors, int First, int... Lane>
  static void padded_part(vector& out, const T* items, const vector& count, std::integer_sequence<int, Lane...> each) {
    if constexpr (Vectors == 1) {
      std::memcpy(&out, items + First, Bytes);
      out = vector{static_cast<T>(First + Lane)...} < count ? out : padding<Kind, T>() - vector{};
    } else {
      vector a;
      vector b;
      padded_part<Vectors / 2, First>(a, items, count, each);
      padded_part<Vectors / 2, First + (Vectors / 2 * lanes)>(b, items, count, each);
      ordered_pairs(out, a, b);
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
