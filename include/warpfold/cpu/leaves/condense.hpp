// For reducers so cheap that a transposition would be most of their work. These kernels do what `transpose` does, but
// fold neighbouring items on the way, so that each row that they write stands for several.
#pragma once

#include <warpfold/cpu/leaves/transpose.hpp>

namespace warpfold::detail {

/// The steps that the kernels below share.
template <floating T, int Bytes>
struct line_steps {
  using V = lanes<T, Bytes>;

  /// The first `count` items, and `padding` in the other lanes. Memory from `end` on is not read.
  WARPFOLD_IN_LANES static V load_some(const T* items, int64_t count, const T* end, T padding) {
    using integers = typename V::integers;
    using integer_t = typename integers::number;
    static constexpr integer_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    V all = padding;
    if (__builtin_expect(end - items >= V::count, 1)) all = V::load(items);
    else all = last_items(items, count);
    return detail::if_less(integers::load(numbers), integers(static_cast<integer_t>(count)), all, V(padding));
  }

  /// Lane l gets the tree over the lanes of `line(l)`. `Form::join` must commute.
  template <class Form, int Count = V::count, int First = 0, class Line>
  WARPFOLD_IN_LANES static V across(const Line& line) {
    if constexpr (Count == 1) {
      V own = line(First);
      lane_steps<Bytes>::hold(own);  // Or it would be loaded once for each shuffle.
      return own;
    } else {
      const V a = across<Form, Count / 2, First>(line);
      const V b = across<Form, Count / 2, First + (Count / 2)>(line);
      V x;
      V y;
      if constexpr (V::count == 2) pick<0, 3, 1, 2>(x, y, a, b);
      else if constexpr (Bytes == 16) pick<0, 2, 4, 6, 1, 3, 5, 7>(x, y, a, b);
      else if constexpr (V::count == 4 && Count == 2) pick<0, 5, 2, 7, 1, 4, 3, 6>(x, y, a, b);
      else if constexpr (V::count == 4) pick<0, 1, 6, 7, 2, 3, 4, 5>(x, y, a, b);
      else if constexpr (Count < 8) pick<0, 2, 8, 10, 4, 6, 12, 14, 1, 3, 9, 11, 5, 7, 13, 15>(x, y, a, b);
      else pick<0, 1, 2, 3, 12, 13, 14, 15, 4, 5, 6, 7, 8, 9, 10, 11>(x, y, a, b);
      return Form::join(lane_fields<V, 1>{x}, lane_fields<V, 1>{y}, 1, 1).at[0];
    }
  }

 private:
  __attribute__((noinline, cold)) static V last_items(const T* items, int64_t count) {
    T copy[V::count] = {};
    if (count > 0) memcpy(copy, items, count * sizeof(T));
    return V::load(copy);
  }

  /// The first half of `Lane` says which lanes of `a` and `b` go to `x`, and the second half which go to `y`.
  template <int... Lane>
  WARPFOLD_IN_LANES static void pick(V& x, V& y, const V& a, const V& b) {
    constexpr int n[16] = {Lane...};
    if constexpr (V::count == 2) {
      x.all = __builtin_shufflevector(a.all, b.all, n[0], n[1]);
      y.all = __builtin_shufflevector(a.all, b.all, n[2], n[3]);
    } else if constexpr (V::count == 4) {
      x.all = __builtin_shufflevector(a.all, b.all, n[0], n[1], n[2], n[3]);
      y.all = __builtin_shufflevector(a.all, b.all, n[4], n[5], n[6], n[7]);
    } else {
      x.all = __builtin_shufflevector(a.all, b.all, n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7]);
      y.all = __builtin_shufflevector(a.all, b.all, n[8], n[9], n[10], n[11], n[12], n[13], n[14], n[15]);
    }
  }
};

/// A row is the sum of eight items, or of their squares. `fits` becomes false if `norm` would have to scale an item.
template <bool Squares>
struct sum_condenser {
  static constexpr int span = 8;

  template <int Bytes, floating T>
  WARPFOLD_IN_LANES static void run(vector_width<Bytes> /*width*/, const transposition<T>& given, const T* end,
                                    bool& fits) {
    constexpr int lines = lanes<T, Bytes>::count;
    const transposition<T> job = given;  // The compiler knows that no write changes a local copy.
    for (int line = 0; line < job.lines; line += lines)
      add<false, Bytes, T>({job.from, job.starts + line, lines, job.count, job.to + line, job.pitch, job.ahead}, end,
                           fits);
  }

  /// `add_lines`, with a second try if it needs one.
  template <bool IsAlong, int Bytes, class T>
  WARPFOLD_IN_LANES static void add(const transposition<T>& job, const T* end, bool& fits) {
    constexpr std::make_integer_sequence<int, lanes<T, Bytes>::count> each;
    if (add_lines<false, IsAlong, Bytes>(job, end, each)) return;
    if constexpr (Squares) fits = add_lines<true, IsAlong, Bytes>(job, end, each) && fits;
  }

  /// Lane l gets the sum of `Items` items, of which `load(l, k)` gives a vector from item k.
  template <int Items, int Bytes, class T, class Load>
  WARPFOLD_IN_LANES static lanes<T, Bytes> subtree(const Load& load, int first) {
    if constexpr (Items == lanes<T, Bytes>::count) {
      return line_steps<T, Bytes>::template across<arithmetic_form<operator_kind::plus>>(
          [&](int line) WARPFOLD_INLINED { return load(line, first); });
    } else {
      const auto left = subtree<Items / 2, Bytes, T>(load, first);
      return left + subtree<Items / 2, Bytes, T>(load, first + (Items / 2));
    }
  }

 private:
  /// Each lane takes a line or, if `IsAlong`, the next eight items of the one line. Returns whether all items fit. A
  /// zero cannot be told from a tiny item by its square, and does not fit unless `AllowsZeros`, which is slower.
  template <bool AllowsZeros, bool IsAlong, int Bytes, class T, int... Lane>
  WARPFOLD_IN_LANES static bool add_lines(const transposition<T>& job, const T* end,
                                          std::integer_sequence<int, Lane...> /*each*/) {
    using V = lanes<T, Bytes>;
    constexpr T largest = scaled_squares<T>::largest_plain;
    constexpr T smallest = largest / scaled_squares<T>::scale;
    constexpr int step = IsAlong ? span * V::count : span;
    constexpr int lane_step = IsAlong ? span : 0;
    const T* const from[] = {job.from + job.starts[IsAlong ? 0 : Lane]...};
    T* to = job.to;
    V least[] = {1, 1};
    const auto term = [&](const V& item, int lane, bool allows_zeros) WARPFOLD_INLINED {
      if constexpr (Squares) {
        const V square = detail::product(item, item);
        V& own = least[lane % 2];
        lane_steps<Bytes>::lesser(own, allows_zeros ? detail::if_same(item, V(0), V(1), square) : square, own);
        return square;
      } else {
        return item;
      }
    };
    int64_t k = 0;
    const auto add = [&](const auto& load) WARPFOLD_INLINED {
      if (job.ahead != 0) prefetch_lines<span * Bytes / 64>(from[0], job.ahead + (k * span * V::count / step));
      const V total = subtree<span, Bytes, T>(load, 0);
      if constexpr (Squares) least[0] = detail::if_less(total, V(largest * largest), least[0], V(0));
      total.store(std::exchange(to, to + job.pitch));
    };

    for (; k + step <= job.count; k += step) {
      add([&](int lane, int at)
              WARPFOLD_INLINED { return term(V::load(from[lane] + k + (lane * lane_step) + at), lane, AllowsZeros); });
    }
    if (const int64_t rest = job.count - k; rest > 0) {
      add([&](int lane, int at) WARPFOLD_INLINED {
        at += lane * lane_step;
        return term(line_steps<T, Bytes>::load_some(from[lane] + k + lesser<int64_t>(at, rest), rest - at, end, -T{0}),
                    lane, true);
      });
    }
    if constexpr (!Squares) return true;
    const V lowest = detail::least_of(least[0], least[1]);
    return ((lowest.all[Lane] >= smallest * smallest) && ...);
  }
};

/// The same for long lines, which it reads one after another. A row is the sum of 64 items. It takes up to
/// `most_items` of each line.
template <bool Squares>
struct long_sum_condenser {
  static constexpr int span = 64;
  static constexpr int most_items = 8192;

  template <int Bytes, floating T>
  WARPFOLD_IN_LANES static void run(vector_width<Bytes> /*width*/, const transposition<T>& given, const T* end,
                                    bool& fits) {
    constexpr int lines = lanes<T, Bytes>::count;
    constexpr int step = span * lines;
    constexpr int most_rows = most_items / span;
    static constexpr int64_t origin = 0;
    const transposition<T> job = given;  // The compiler knows that no write changes a local copy.
    alignas(64) T eighths[step / 8];
    alignas(64) T totals[lines * most_rows];
    int64_t starts[lines];
    for (int first = 0; first < job.lines; first += lines) {
      for (int line = 0; line < lines; ++line) {
        const int64_t* const start = job.starts + first + line;
        const bool repeats = line > 0 && start[0] == start[-1];
        starts[line] = repeats ? starts[line - 1] : line * most_rows;
        for (int k = 0; !repeats && k < job.count; k += step) {
          if (job.count - k < step) {
            for (int at = 0; at < step / 8; at += lines) lanes<T, Bytes>(-T{0}).store(eighths + at);
          }
          sum_condenser<Squares>::template add<true, Bytes, T>(
              {job.from + k, start, 1, lesser(step, job.count - k), eighths, lines, job.ahead}, end, fits);
          sum_condenser<false>::add<true, Bytes, T>(
              {eighths, &origin, 1, step / 8, totals + starts[line] + (k / span), lines, 0}, nullptr, fits);
        }
      }
      detail::transpose<T>(
          {totals, starts, lines, static_cast<int>(divide_up(job.count, span)), job.to + first, job.pitch, 0});
    }
  }
};

/// The one row is each line's extreme.
template <extreme Wanted>
struct extreme_condenser {
  static constexpr int span = most_lane_rows;

  template <int Bytes, floating T>
  WARPFOLD_IN_LANES static void run(vector_width<Bytes> /*width*/, const transposition<T>& given, const T* end,
                                    bool& /*fits*/) {
    using V = lanes<T, Bytes>;
    const transposition<T> job = given;  // The compiler knows that no write changes a local copy.
    for (int first = 0; first < job.lines; first += V::count) {
      V totals[V::count];
      for (int line = 0; line < V::count; ++line) {
        const int64_t start = job.starts[first + line];
        if (line > 0 && start == job.starts[first + line - 1]) totals[line] = totals[line - 1];
        else totals[line] = least_in<Bytes>(job.from + start, job.count, job.ahead, end);
      }
      flipped(line_steps<T, Bytes>::template across<form>([&](int line) WARPFOLD_INLINED {
        return totals[line];
      })).store(job.to + first);
    }
  }

 private:
  using form = extreme_form<Wanted>;

  template <class V>
  WARPFOLD_IN_LANES static V flipped(const V& x) {
    return form::lift(x, 0).at[0];
  }

  template <int Bytes, class T>
  WARPFOLD_IN_LANES static lanes<T, Bytes> least_in(const T* items, int64_t count, int64_t ahead, const T* end) {
    using V = lanes<T, Bytes>;
    constexpr int n = V::count;
    prefetch_past(items, ahead);
    if (count < n)
      return flipped(
          line_steps<T, Bytes>::load_some(items, count, end, Wanted == extreme::least ? highest<T>() : lowest<T>()));
    const auto at = [items](int64_t k) WARPFOLD_INLINED { return flipped(V::load(items + k)); };
    V total = at(count - n);
    int64_t k = 0;
    for (; k + (4 * n) <= count; k += 4 * n) {
      prefetch_past(items, k + ahead + (2 * n));
      prefetch_past(items, k + ahead + (4 * n));
      const V left = detail::least_of(at(k), at(k + n));
      total = detail::least_of(total, detail::least_of(left, detail::least_of(at(k + (2 * n)), at(k + (3 * n)))));
    }
    for (; k + n < count; k += n) total = detail::least_of(total, at(k));
    return total;
  }
};

}  // namespace warpfold::detail
