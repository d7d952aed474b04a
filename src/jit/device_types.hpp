// The types that generated source uses, besides those in the library's own headers. Only NVRTC compiles this file.
#pragma once

#include <warpfold/fold/bind.hpp>
#include <warpfold/fold/segments.hpp>

#include "plan/steps.hpp"

/// NVRTC has no offsetof.
#define WARPFOLD_OFFSET(type, member) __INTADDR__(&((type*)0)->member)

namespace warpfold {

template <class T>
struct extremes;

namespace detail::runtime {

template <int Offset, class T>
struct field {};

/// One of the caller's structs.
template <class Word, int Words, class... Fields>
struct record;

/// How many scalars a value holds.
template <class T>
inline constexpr int leaf_count = instance_of<T, indexed> || instance_of<T, extremes> ? 2 : 1;
template <class... Fields>
inline constexpr int leaf_count<tuple<Fields...>> = (leaf_count<Fields> + ...);
template <class Word, int Words, class... Fields>
inline constexpr int leaf_count<record<Word, Words, Fields...>> = sizeof...(Fields);

/// Gives scalar number `I` of `value`.
template <int I, class T>
WARPFOLD_HOST_DEVICE auto leaf(const T& value) {
  if constexpr (number<T>) {
    return value;
  } else if constexpr (instance_of<T, tuple>) {
    constexpr int in_head = leaf_count<decltype(T::head)>;
    if constexpr (I < in_head) return leaf<I>(value.head);
    else return leaf<I - in_head>(value.tail);
  } else if constexpr (instance_of<T, indexed>) {
    if constexpr (I == 0) return value.value;
    else return value.index;
  } else if constexpr (instance_of<T, extremes>) {
    return I == 0 ? value.min : value.max;
  } else {
    return value.template get<I>();
  }
}

template <size_t I, class Field>
struct numbered {};

template <class Word, int Words, class... Fields>
struct record {
  Word words[Words];

  record() = default;

  /// From the scalars of `value`, starting at number `First`.
  template <class T, size_t First = 0>
  WARPFOLD_HOST_DEVICE explicit record(const T& value, index_list<First> /*first*/ = {}) : words{} {
    set_all<First>(value, each{});
  }

  template <size_t I>
  WARPFOLD_HOST_DEVICE auto get() const {
    return read<I>(static_cast<const decltype(list(each{}))*>(nullptr));
  }

  WARPFOLD_HOST_DEVICE friend bool operator==(const record& a, const record& b) { return a.equals(b, each{}); }

 private:
  using each = typename indices_below<sizeof...(Fields)>::type;

  template <class... Bases>
  struct all_of : Bases... {};
  template <size_t... I>
  static all_of<numbered<I, Fields>...> list(index_list<I...>);

  template <size_t I, int Offset, class T>
  WARPFOLD_HOST_DEVICE T read(const numbered<I, field<Offset, T>>* /*which*/) const {
    choose_t<same<T, bool>, uint8_t, T> value;  // Any byte but 0 is true.
    memcpy(&value, reinterpret_cast<const char*>(words) + Offset, sizeof(T));
    return value;
  }

  template <int Offset, class T, class From>
  WARPFOLD_HOST_DEVICE void set(field<Offset, T> /*which*/, const From& given) {
    const T value = detail::convert<T>(given);
    memcpy(reinterpret_cast<char*>(words) + Offset, &value, sizeof(T));
  }

  template <size_t First, class T, size_t... I>
  WARPFOLD_HOST_DEVICE void set_all(const T& value, index_list<I...> /*each*/) {
    (set(Fields{}, leaf<First + I>(value)), ...);
  }

  template <size_t... I>
  WARPFOLD_HOST_DEVICE bool equals(const record& other, index_list<I...> /*each*/) const {
    return (detail::equal_keys(get<I>(), other.template get<I>()) && ...);
  }
};

/// An output iterator that writes a result's scalars to several arrays, and skips null arrays. Dereferencing it gives
/// the iterator itself.
template <class... Arrays>
struct outputs {
  void* arrays[sizeof...(Arrays)];
  int64_t place;

  WARPFOLD_HOST_DEVICE outputs operator+(int64_t distance) const {
    outputs moved = *this;
    moved.place += distance;
    return moved;
  }
  WARPFOLD_HOST_DEVICE outputs operator*() const { return *this; }

  template <class Result>
  WARPFOLD_HOST_DEVICE void operator=(const Result& result) const {
    write<0, 0, Arrays...>(result);
  }

 private:
  template <int Number, size_t First, class T, class... Rest, class Result>
  WARPFOLD_HOST_DEVICE void write(const Result& result) const {
    if (T* const array = static_cast<T*>(arrays[Number])) {
      if constexpr (number<T>) array[place] = detail::convert<T>(leaf<First>(result));
      else array[place] = T(result, index_list<First>{});
    }
    if constexpr (sizeof...(Rest) > 0) write<Number + 1, First + leaf_count<T>, Rest...>(result);
  }
};

template <class T>
using array_of = span_view<const T>;

template <class T>
using pointer_to = T*;

/// Keeps a grouping's positions in bounds, since the caller holds them and may have corrupted them. `Word` is the
/// narrowest unsigned type that will serve.
template <class Word>
struct clamp_position {
  int64_t last;

  WARPFOLD_HOST_DEVICE int64_t operator()(int64_t position) const {
    return lesser(static_cast<Word>(position), static_cast<Word>(last));
  }
};

template <class Word>
using clamped_order = transform_view<array_of<int64_t>, clamp_position<Word>, int64_t>;

template <class Values, class Mask>
using masked_view = transform_view<zip_view<Values, Mask>, keep_if, maybe<present_t<typename Values::item>>>;

template <class T>
WARPFOLD_HOST_DEVICE T constant(uint64_t word) {
  return detail::bit_cast<T>(static_cast<bits_t<T>>(word));
}

template <class Theirs, class T>
WARPFOLD_HOST_DEVICE constexpr void require_alike() {
  if constexpr (!same<plain_t<Theirs>, void>) {
    static_assert(sizeof(Theirs) == sizeof(T) && (same<plain_t<Theirs>, T> || !number<plain_t<Theirs>> ||
                                                  (integer<T> && integer<plain_t<Theirs>>)),
                  "warpfold: the operator is declared for another type than the accumulator");
  }
}

/// Calls the caller's operator, which takes its own declaration of the accumulator's type.
template <class T, class In, class Out>
WARPFOLD_HOST_DEVICE T call_operator(void (*function)(In*, In*, Out*), T left, T right) {
  require_alike<In, T>();
  require_alike<Out, T>();
  alignas(16) T a = left;
  alignas(16) T b = right;
  alignas(16) T result = left;
  function(reinterpret_cast<In*>(&a), reinterpret_cast<In*>(&b), reinterpret_cast<Out*>(&result));
  return result;
}

template <class T, class Out, class In>
WARPFOLD_HOST_DEVICE T call_operator(Out (*function)(In, In), T left, T right) {
  require_alike<plain_t<In>, T>();
  require_alike<Out, T>();
  return detail::bit_cast<T>(function(detail::bit_cast<plain_t<In>>(left), detail::bit_cast<plain_t<In>>(right)));
}

}  // namespace detail::runtime
}  // namespace warpfold
