// One lane's run of `N` neighbouring items of a line: how it is loaded, kept in registers and stored.
//
// `load<false>` reads the arrays that differ from line to line, and `load<true>` the shared and the constant ones,
// which stay in the cache and so need no registers between their uses. Items past `count` are zeros. With `Aligned`,
// the host has found that each run is whole or empty, and lies in whole vectors.
#pragma once

#include <warpfold/fold/rows.hpp>
#include <warpfold/gpu/platform/traffic.hpp>
#include <warpfold/gpu/warp/shuffle.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// The bytes of `N` items of an array.
template <int N, class T>
struct packed_run {
  static constexpr int bytes = N * sizeof(T);
  static constexpr int unit = greater(lesser(bytes, vector_bytes), 4);  // Of one access.
  uint32_t words[(bytes + 3) / 4];

  template <bool Aligned>
  WARPFOLD_DEVICE static bool is_whole(const T* first, int64_t stride, int count) {
    if (Aligned && bytes >= 4) return count > 0;
    return bytes >= 4 && count == N && stride == 1 && reinterpret_cast<uint64_t>(first) % unit == 0;
  }

  WARPFOLD_DEVICE void set(int k, const T& item) {
    const slot<T> held = slot<T>::of(item);
    if constexpr (sizeof(T) < 4) words[k * sizeof(T) / 4] |= held.words[0] << (k * sizeof(T) % 4 * 8);
    else
      for (int i = 0; i < slot<T>::size; ++i) words[(k * slot<T>::size) + i] = held.words[i];
  }

  template <bool Shared, bool Aligned = false>
  WARPFOLD_DEVICE void load(const T* first, int64_t stride, int count) {
    if (is_whole<Aligned>(first, stride, count)) {
      WARPFOLD_UNROLL
      for (int at = 0; at < bytes; at += unit) {
        const char* const from = reinterpret_cast<const char*>(first) + at;
        if constexpr (!Shared && bytes == vector_bytes) simt::load_vector(words, from);
        else simt::load_words<unit / 4>(words + (at / 4), from);
      }
      return;
    }
    *this = {};
    if constexpr (!Aligned || bytes < 4) {
      if (count > 0) load_each([&](int k) { return detail::value_at(first + (k * stride)); }, count);
    }
  }

  /// Requires that the words are zero.
  template <class ItemAt>
  WARPFOLD_DEVICE void load_each(const ItemAt& item_at, int count) {
    slot<T> items[N] = {};
    WARPFOLD_UNROLL
    for (int k = 0; k < N; ++k) {
      if (k < count) items[k] = slot<T>::of(item_at(k));
    }
    WARPFOLD_UNROLL
    for (int k = 0; k < N; ++k) set(k, items[k].get());
  }

  WARPFOLD_DEVICE void store_whole(T* first) const {
    WARPFOLD_UNROLL
    for (int at = 0; at < bytes; at += unit) {
      char* const to = reinterpret_cast<char*>(first) + at;
      if constexpr (unit == vector_bytes) simt::store_vector(to, words + (at / 4));
      else simt::store_words<unit / 4>(to, words + (at / 4));
    }
  }

  /// Makes the next use unpack the items again, so that the compiler does not keep them unpacked as well.
  WARPFOLD_DEVICE void renew() {
    if constexpr (sizeof(T) < 4) {
      for (uint32_t& word : words) word = simt::opaque(word);
    }
  }

  WARPFOLD_DEVICE T operator[](int k) const { return detail::item_in<T>(words, k); }
};

/// The `maximum` of a whole run of halves, which takes them in pairs.
template <int N, half T>
WARPFOLD_DEVICE float greatest_of(const packed_run<N, T>& run) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  uint32_t both = run.words[0];
  WARPFOLD_UNROLL
  for (int k = 1; k < N / 2; ++k) {
    if constexpr (same<half_format_t<T>, bfloat16>) asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(both) : "r"(run.words[k]));
    else asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(both) : "r"(run.words[k]));
  }
  return maximum{}(detail::convert<float>(detail::item_in<T>(&both, 0)),
                   detail::convert<float>(detail::item_in<T>(&both, 1)));
#else
  auto most = detail::convert<float>(run[0]);
  for (int k = 1; k < N; ++k) most = maximum{}(most, detail::convert<float>(run[k]));
  return most;
#endif
}

/// For any view that has no form below.
template <int N, class View>
struct line_run {
  static constexpr bool is_plain = false;  // Whether an item past the count can be asked for.
  slot<typename View::item> items[N] = {};

  template <bool Shared, bool Aligned = false>
  WARPFOLD_DEVICE void load(const View& line, int64_t first, int count) {
    WARPFOLD_UNROLL
    for (int k = 0; k < N; ++k) {
      if (!Shared && k < count) items[k] = slot<typename View::item>::of(line[first + k]);
    }
  }
  WARPFOLD_DEVICE auto item(const View& /*line*/, int k) const { return items[k].get(); }
};

template <class View>
concept array_line =
    packs_in_words<View> && (instance_of<View, span_view> || !same<decltype(View::items), constant_map>);

template <int N, array_line View>
struct line_run<N, View> {
  static constexpr bool is_plain = is_plain_data<typename View::item>;
  static constexpr bool is_shared = requires { requires same<decltype(View::items), shared_map>; };
  packed_run<N, typename View::item> items;

  template <bool Shared, bool Aligned = false>
  WARPFOLD_DEVICE void load(const View& line, int64_t first, int count) {
    if constexpr (Shared && !is_shared) {
      items.renew();
    } else if constexpr (instance_of<View, span_view>) {
      items.template load<false, Aligned>(line.data + first, 1, count);
    } else if constexpr (same<plain_t<decltype(View::items)>, index_map>) {
      load_bent(line, first, count);
    } else if constexpr (Shared == is_shared) {
      const int64_t stride = Aligned ? 1 : line.items.stride;
      items.template load<Shared, Aligned>(line.base.data + line.origin + (first * stride), stride, count);
    }
  }
  WARPFOLD_DEVICE auto item(const View& /*line*/, int k) const { return items[k]; }

 private:
  WARPFOLD_DEVICE void load_bent(const View& line, int64_t first, int count) {
    items = {};
    if (count <= 0) return;
    if (!line.items.is_straight(first, count)) return items.load_each([&](int k) { return line[first + k]; }, count);
    items.template load<false>(line.base.data + line.origin + line.items(first), line.items.last_stride(), count);
  }
};

template <int N, class Base>
struct line_run<N, line_view<Base, constant_map>> {
  static constexpr bool is_plain = is_plain_data<typename Base::item>;
  slot<typename Base::item> only;

  template <bool Shared, bool Aligned = false>
  WARPFOLD_DEVICE void load(const line_view<Base, constant_map>& line, int64_t /*first*/, int /*count*/) {
    if constexpr (Shared) only = slot<typename Base::item>::of(line[0]);
  }
  WARPFOLD_DEVICE auto item(const line_view<Base, constant_map>& /*line*/, int /*k*/) const { return only.get(); }
};

template <int N, class T>
struct line_run<N, line_view<iota_view<T>, linear_map>> {
  static constexpr bool is_plain = true;
  int64_t start;

  template <bool Shared, bool Aligned = false>
  WARPFOLD_DEVICE void load(const line_view<iota_view<T>, linear_map>& /*line*/, int64_t first, int /*count*/) {
    start = first;
  }
  WARPFOLD_DEVICE T item(const line_view<iota_view<T>, linear_map>& line, int k) const { return line[start + k]; }
};

template <int N, class Base, class Function, class Value>
struct line_run<N, transform_view<Base, Function, Value>> {
  static constexpr bool is_plain =
      line_run<N, Base>::is_plain && (only_calculates<Function> || only_rearranges<Function>);
  line_run<N, Base> base;

  template <bool Shared, bool Aligned = false>
  WARPFOLD_DEVICE void load(const transform_view<Base, Function, Value>& line, int64_t first, int count) {
    base.template load<Shared, Aligned>(line.base, first, count);
  }
  WARPFOLD_DEVICE auto item(const transform_view<Base, Function, Value>& line, int k) const {
    return line.from(base.item(line.base, k));
  }
};

template <int N, class... Bases>
struct line_run<N, zip_view<Bases...>> {
  static constexpr bool is_plain = (line_run<N, Bases>::is_plain && ...);
  tuple<line_run<N, Bases>...> bases;

  template <bool Shared, bool Aligned = false>
  WARPFOLD_DEVICE void load(const zip_view<Bases...>& line, int64_t first, int count) {
    load_each<Shared, Aligned>(line, first, count, each{});
  }
  WARPFOLD_DEVICE auto item(const zip_view<Bases...>& line, int k) const { return item_of_each(line, k, each{}); }

 private:
  using each = typename indices_below<sizeof...(Bases)>::type;

  template <bool Shared, bool Aligned, size_t... I>
  WARPFOLD_DEVICE void load_each(const zip_view<Bases...>& line, int64_t first, int count, index_list<I...> /*each*/) {
    (warpfold::get<I>(bases).template load<Shared, Aligned>(warpfold::get<I>(line.bases), first, count), ...);
  }
  template <size_t... I>
  WARPFOLD_DEVICE auto item_of_each(const zip_view<Bases...>& line, int k, index_list<I...> /*each*/) const {
    return line.from(warpfold::get<I>(bases).item(warpfold::get<I>(line.bases), k)...);
  }
};

/// Starts to bring memory that later blocks will read into the second-level cache: `count` items of each array, some
/// way after those from `first`.
template <class View>
WARPFOLD_DEVICE void prefetch_later([[maybe_unused]] const View& line, [[maybe_unused]] int64_t first,
                                    [[maybe_unused]] int count, [[maybe_unused]] int64_t items_ahead) {
  if constexpr (instance_of<View, transform_view>) {
    detail::prefetch_later(line.base, first, count, items_ahead);
  } else if constexpr (instance_of<View, zip_view>) {
    detail::spread([&](const auto&... bases) { (detail::prefetch_later(bases, first, count, items_ahead), ...); },
                   line.bases);
  } else if constexpr (same<View, line_view<span_view<const typename View::item>, linear_map>>) {
    const int64_t at = line.origin + first + items_ahead;
    if (at + count <= line.base.size()) simt::prefetch(line.base.data + at, count * sizeof(typename View::item));
  }
}

/// Whether results of this type go to `Out` in vectors.
template <class Out, class Result>
inline constexpr bool stores_packed = false;
template <number T, number Result>
inline constexpr bool stores_packed<T*, Result> = converts_to<Result, T>;

/// The first `count` results, converted.
template <int N, class T, class ResultAt>
WARPFOLD_DEVICE packed_run<N, T> packed_results(int count, const ResultAt& result_at) {
  packed_run<N, T> run{};
  if constexpr (half<T> && same<decltype(result_at(0)), float> && N > 1) {
    WARPFOLD_UNROLL
    for (int k = 0; k < N; k += 2)
      run.words[k / 2] =
          half_format_t<T>::nearest_pair(k < count ? result_at(k) : 0, k + 1 < count ? result_at(k + 1) : 0);
  } else {
    WARPFOLD_UNROLL
    for (int k = 0; k < N; ++k) {
      if (k < count) run.set(k, detail::convert<T>(result_at(k)));
    }
  }
  return run;
}

template <bool Aligned = false, int N, class T>
WARPFOLD_DEVICE void store_packed(T* first, int64_t stride, int count, const packed_run<N, T>& run) {
  if (run.template is_whole<Aligned>(first, stride, count)) return run.store_whole(first);
  if constexpr (!Aligned || N * sizeof(T) < 4) {
    WARPFOLD_UNROLL
    for (int k = 0; k < N; ++k) {
      if (k < count) first[k * stride] = run[k];
    }
  }
}

/// Writes `result_at(0)` up to `result_at(count)`, which lie `stride` apart.
template <int N, class Out, class ResultAt>
WARPFOLD_DEVICE void store_line_run(const Out& first, int64_t stride, int count, const ResultAt& result_at) {
  using result = plain_t<decltype(result_at(0))>;
  if constexpr (stores_packed<Out, result>) {
    detail::store_packed(first, stride, count, detail::packed_results<N, plain_t<decltype(*first)>>(count, result_at));
  } else {
    WARPFOLD_UNROLL
    for (int k = 0; k < N; ++k) {
      if (k < count) detail::store(first + (k * stride), maybe<result>(result_at(k)));
    }
  }
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
