// Expresses CUB's reductions as warpfold calls: the accumulator, the init or empty result, and the output of each.
#pragma once

#include <cuda/std/utility>

#include <warpfold/compat/cub/call.cuh>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail::compat {

/// An output that calls `write(place, result)`.
template <class Write>
struct output_through {
  mutable Write write;
  int64_t place = 0;

  /// The memory that this output writes, for the library's address and overlap checks.
  [[nodiscard]] auto memory_behind(int64_t results) const {
    const auto array = [results](const auto& out) {
      if constexpr (std::is_pointer_v<plain_t<decltype(out)>>) return detail::written(out, results);
      else return span_view<char>{};
    };
    if constexpr (requires { write.index_out; }) return detail::zipped(array(write.out), array(write.index_out));
    else return array(write.out);
  }

  WARPFOLD_HOST_DEVICE output_through operator+(int64_t distance) const { return {write, place + distance}; }
  WARPFOLD_HOST_DEVICE output_through operator*() const { return *this; }
  template <class Result>
    requires(!same<Result, output_through>)
  // NOLINTNEXTLINE(*-unconventional-assign-operator,*-assignment-signature): it is a proxy.
  WARPFOLD_DEVICE void operator=(const Result& result) const {
    write(place, result);
  }
};

/// `out[place] = value`, or `*out = value` for an output that can only be dereferenced.
template <class Out, class T>
WARPFOLD_DEVICE void write_at(Out out, int64_t place, const T& value) {
  if constexpr (requires { out + place; }) detail::store(out + place, maybe<T>(value));
  else detail::store(out, maybe<T>(value));
}

/// What `DeviceReduce` reduces: a whole input.
template <view View>
struct whole {
  using item = typename View::item;
  View input;

  struct emptiness {
    bool empty;
    WARPFOLD_DEVICE bool operator()(int64_t /*place*/) const { return empty; }
  };
  [[nodiscard]] emptiness is_empty() const { return {input.size() == 0}; }

  template <class Where, class Out, class... Fold>
  void reduce(const Where& where, Out out, const Fold&... fold) const {
    warpfold::reduce_into(where, input, out, fold...);
  }
};

/// What `DeviceSegmentedReduce` reduces: segments of an input whose length is unknown.
template <view View, class Segments>
struct parts {
  using item = typename View::item;
  View input;
  Segments segments;

  struct emptiness {
    Segments segments;
    WARPFOLD_DEVICE bool operator()(int64_t place) const { return segments.at(place, unknown_length).length == 0; }
  };
  [[nodiscard]] emptiness is_empty() const { return {segments}; }

  template <class Where, class Out, class... Fold>
  void reduce(const Where& where, Out out, const Fold&... fold) const {
    warpfold::segmented_reduce(where, input, segments, out, fold...);
  }
};

/// What its fixed-size forms reduce: the rows of a matrix.
template <view View>
struct rows {
  using item = typename View::item;
  View input;

  using emptiness = typename whole<View>::emptiness;
  [[nodiscard]] emptiness is_empty() const { return {input.places.shape[1] == 0}; }

  template <class Where, class Out, class... Fold>
  void reduce(const Where& where, Out out, const Fold&... fold) const {
    warpfold::reduce_axes(where, input, {1}, out, fold...);
  }
};

template <class In>
auto rows_of(In first, int64_t count, int64_t length) {
  const dimensions shape{checked_count("cub", count), checked_count("cub", length, "segment size")};
  const auto matrix = warpfold::strided(compat::items(first, checked_product("cub", count, length)), shape);
  return rows<plain_t<decltype(matrix)>>{matrix};
}

template <class In, class Count>
auto whole_of(In first, Count length) {
  return whole<decltype(compat::items(first, length))>{compat::items(first, length)};
}

template <class In, class Begins, class Ends>
auto parts_of(In first, int64_t length, Begins begins, Ends ends) {
  const auto list = warpfold::segments(compat::items(begins, length), compat::items(ends, length));
  return parts<decltype(view_from(first, 0)), plain_t<decltype(list)>>{view_from(first, unknown_length), list};
}

/// Whether every `From` converts to a `To` without loss.
template <class From, class To>
concept survives_as = same<From, To> || (std::is_arithmetic_v<From> && std::is_arithmetic_v<To> &&
                                         std::numeric_limits<From>::digits <= std::numeric_limits<To>::digits &&
                                         std::is_signed_v<From> <= std::is_signed_v<To> &&
                                         std::is_integral_v<From> >= std::is_integral_v<To>);

/// For no items CUB writes the init as it was given, without passing it through the accumulator.
template <class Out, class Init, class Emptiness>
struct write_init_if_empty {
  Out out;
  Init init;
  Emptiness is_empty;

  template <class Result>
  WARPFOLD_DEVICE void operator()(int64_t place, const Result& result) {
    if (is_empty(place)) compat::write_at(out, place, init);
    else compat::write_at(out, place, result);
  }
};

template <class Accumulator, class Where, class Input, class Out, class Op, class Init>
void reduce_as(const Where& where, const Input& input, Out out, Op op, Init init) {
  using raw = decltype(detail::unwrapped(out));
  if constexpr (survives_as<Init, Accumulator> || !receives<raw, Init>) {
    input.reduce(where, out, init, accumulate_as<Accumulator>(op));
  } else {
    using write = write_init_if_empty<raw, Init, typename Input::emptiness>;
    input.reduce(where, output_through<write>{{detail::unwrapped(out), init, input.is_empty()}}, init,
                 accumulate_as<Accumulator>(op));
  }
}

template <class Where, class Input, class Out, class Op, class Init>
void reduce_with(const Where& where, const Input& input, Out out, Op op, Init init) {
  compat::reduce_as<accumulator_t<Op, Init, typename Input::item>>(where, input, out, op, init);
}

template <class Where, class Input, class Out>
void sum_of(const Where& where, const Input& input, Out out) {
  using init = output_value_t<Out, typename Input::item>;
  // CUB cannot add a half to a float at all.
  constexpr bool cub_can = std::is_invocable_v<cuda::std::plus<>, init, typename Input::item>;
  using total = accumulator_t<choose_t<cub_can, cuda::std::plus<>, plus>, init, typename Input::item>;
  input.reduce(where, out, init(), accumulate_as<total>(plus{}));
}

template <class To>
struct convert_to {
  template <class From>
  WARPFOLD_HOST_DEVICE To operator()(const From& from) const {
    return detail::convert<To>(from);
  }
};

/// CUB compares keys in the type of their output.
template <class KeysOut, view Keys>
auto keys_for(const Keys& keys) {
  using key = output_value_t<KeysOut, typename Keys::item>;
  if constexpr (survives_as<typename Keys::item, key> || !number<key>) return keys;
  else return warpfold::transform(keys, convert_to<key>{});
}

/// What CUB gives for no items. Here it is used only for no items, so the minimum of infinities is infinite.
template <extreme Wanted, class T>
T extreme_of_none() {
  return Wanted == extreme::least ? cuda::std::numeric_limits<T>::max() : cuda::std::numeric_limits<T>::lowest();
}

template <extreme Wanted, class Where, class Input, class Out>
void extreme_of(const Where& where, const Input& input, Out out) {
  using item = typename Input::item;
  using op = choose_t<Wanted == extreme::least, minimum, maximum>;
  input.reduce(where, out, or_else(accumulate_as<item>(op{}), extreme_of_none<Wanted, item>()));
}

/// The two types in a `KeyValuePair`, or in a `cuda::std::pair`, which CUB writes for segments of one size.
template <class Pair>
struct pair_types {
  using index = typename Pair::Key;
  using value = typename Pair::Value;
};
template <class Index, class Value>
struct pair_types<cuda::std::pair<Index, Value>> {
  using index = Index;
  using value = Value;
};

template <class Out, class Pair>
struct write_pair {
  Out out;

  template <class T>
  WARPFOLD_DEVICE void operator()(int64_t place, const indexed<T>& best) {
    compat::write_at(out, place,
                     Pair(static_cast<typename pair_types<Pair>::index>(best.index),
                          detail::convert<typename pair_types<Pair>::value>(best.value)));
  }
};

template <class Out, class IndexOut, class Value>
struct write_apart {
  Out out;
  IndexOut index_out;

  template <class T>
  WARPFOLD_DEVICE void operator()(int64_t place, const indexed<T>& best) {
    compat::write_at(out, place, detail::convert<Value>(best.value));
    compat::write_at(index_out, place, best.index);
  }
};

/// CUB compares the items as `Value`s, the output's type, and for no items gives index 1.
template <extreme Wanted, class Value, class Where, class Input, class Write, class Less = none>
void find_extreme(const Where& where, const Input& input, const Write& write, const Less& less = {}) {
  const auto empty = detail::convert<Value>(extreme_of_none<Wanted, typename Input::item>());
  const auto reduce = [&](const auto& op, const auto& of_none) {
    input.reduce(where, output_through<Write>{write}, or_else(accumulate_as<Value>(op), of_none));
  };
  if constexpr (!same<Less, none>) reduce(first_extreme<Wanted, Value, Less>{less}, indexed<Value>{empty, 1});
  else
    reduce(choose_t<Wanted == extreme::least, argmin, argmax>{},
           indexed<promoted_t<Value>>{detail::convert<promoted_t<Value>>(empty), 1});
}

template <extreme Wanted, class Where, class Input, class Out>
void extreme_pair_of(const Where& where, const Input& input, Out out) {
  using pair = output_value_t<Out, cub::KeyValuePair<int, typename Input::item>>;
  using raw = decltype(detail::unwrapped(out));
  compat::find_extreme<Wanted, typename pair_types<pair>::value>(where, input,
                                                                 write_pair<raw, pair>{detail::unwrapped(out)});
}

template <extreme Wanted, class Where, class Input, class Out, class IndexOut, class Less = none>
void extreme_and_index_of(const Where& where, const Input& input, Out out, IndexOut index_out, const Less& less = {}) {
  using value = output_value_t<Out, typename Input::item>;
  using write = write_apart<decltype(detail::unwrapped(out)), decltype(detail::unwrapped(index_out)), value>;
  compat::find_extreme<Wanted, value>(where, input, write{detail::unwrapped(out), detail::unwrapped(index_out)}, less);
}

}  // namespace warpfold::detail::compat
WARPFOLD_END_SHARED_CODE
