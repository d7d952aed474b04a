// Records: states stored as 32-bit words, in a layout that is the same for every compiler, back end and language.
// docs/format.md describes them. Stored partials hold them, so the layouts must never change.
#pragma once

#include <warpfold/fold/compound.hpp>
#include <warpfold/fold/exact.hpp>
#include <warpfold/fold/product.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// Converts a state to and from words. `put` requires words that are already zero.
template <class State>
struct state_words {
  static constexpr int count = (sizeof(State) + 3) / 4;

  WARPFOLD_HOST_DEVICE static void put(uint32_t* words, State state) {
    uint32_t own[count] = {};
    memcpy(own, static_cast<const void*>(&state), sizeof(State));
    for (int i = 0; i < count; ++i) words[i] = own[i];
  }

  WARPFOLD_HOST_DEVICE static State get(const uint32_t* words) {
    uint32_t own[count];
    for (int i = 0; i < count; ++i) own[i] = words[i];
    return from_bytes<State>(own);
  }
};

template <class T>
struct state_words<indexed<T>> {
  static constexpr int count = state_words<T>::count + 2;

  WARPFOLD_HOST_DEVICE static void put(uint32_t* words, const indexed<T>& state) {
    state_words<T>::put(words, state.value);
    state_words<int64_t>::put(words + count - 2, state.index);
  }

  WARPFOLD_HOST_DEVICE static indexed<T> get(const uint32_t* words) {
    return {state_words<T>::get(words), state_words<int64_t>::get(words + count - 2)};
  }
};

template <class T>
struct state_words<scaled<T>> {
  static constexpr int count = state_words<T>::count + 2;

  /// Back ends normalise a real product at different steps, so it is normalised here to make the words the same.
  WARPFOLD_HOST_DEVICE static void put(uint32_t* words, scaled<T> state) {
    if constexpr (!complex_number<T>) {
      state = scaled_product<T>::normalised(state);
      if (!scaled_product<T>::is_normal(state.value)) state.twos = 0;
    }
    state_words<T>::put(words, state.value);
    state_words<int64_t>::put(words + count - 2, state.twos.get());
  }

  WARPFOLD_HOST_DEVICE static scaled<T> get(const uint32_t* words) {
    return {state_words<T>::get(words), state_words<int64_t>::get(words + count - 2)};
  }
};

/// Maps the terms of an exact sum to one of the few layouts in which such sums are stored.
template <class Terms>
struct stored_terms : type_is<Terms> {};
template <class A, class B>
struct stored_terms<exact_terms<A, B>> {
  using type = choose_t<integer<A> && integer<B>, exact_terms<int64_t, int64_t>,
                        choose_t<integer<A> || integer<B>, exact_terms<int64_t, double>,
                                 choose_t<same<A, B>, exact_terms<A, B>, exact_terms<double, double>>>>;
};

template <class Terms, class Result>
struct state_words<exact_state<Terms, Result>> {
  using state = exact_state<Terms, Result>;
  using stored = exact_state<typename stored_terms<Terms>::type, Result>;
  using stored_sum = decltype(stored::sum);
  static constexpr int shift = Terms::lowest_exponent - stored::terms::lowest_exponent;
  static constexpr int count = state_words<stored_sum>::count + 1;

  /// If any item was not finite, the integer is meaningless, and is left as zeros.
  WARPFOLD_HOST_DEVICE static void put(uint32_t* words, const state& total) {
    if ((total.kinds & seen::nan) == 0) state_words<stored_sum>::put(words, stored_sum::shifted(total.sum, shift));
    words[count - 1] = total.kinds;
  }

  WARPFOLD_HOST_DEVICE static state get(const uint32_t* words) {
    return {decltype(state::sum)::shifted(state_words<stored_sum>::get(words), -shift), words[count - 1]};
  }
};

/// A record's first word. `skipped` is for a part of a fused fold that had items, but took none of them.
struct record_flag {
  static constexpr uint32_t absent = 0, present = 1, skipped = 2;
};

/// The layout of a record: a flag and then a state. For a fused fold, each part's record in turn.
template <class Reducer, class State>
struct record_format {
  static constexpr int count = 1 + state_words<State>::count;

  WARPFOLD_HOST_DEVICE static void put_absent(uint32_t* words, uint32_t flag) {
    words[0] = flag;
    for (int i = 1; i < count; ++i) words[i] = 0;
  }
  WARPFOLD_HOST_DEVICE static void put(uint32_t* words, const State& state) {
    put_absent(words, record_flag::present);
    state_words<State>::put(words + 1, state);
  }

  WARPFOLD_HOST_DEVICE static bool had_items(const uint32_t* words) { return words[0] != record_flag::absent; }
  WARPFOLD_HOST_DEVICE static bool holds_state(const uint32_t* words) { return words[0] == record_flag::present; }
  WARPFOLD_HOST_DEVICE static State get(const uint32_t* words) { return state_words<State>::get(words + 1); }
};

template <class Fold>
using record_of = record_format<decltype(Fold::reducer), typename Fold::present_state>;

template <bool ByField, size_t... I, class... Parts, class State>
struct record_format<fused_reducer<ByField, index_list<I...>, Parts...>, State> {
  static constexpr int count = (record_of<Parts>::count + ...);

  WARPFOLD_HOST_DEVICE static void put_absent(uint32_t* words, uint32_t flag) {
    (record_of<Parts>::put_absent(words + offset<I>, flag), ...);
  }
  WARPFOLD_HOST_DEVICE static void put(uint32_t* words, const State& state) {
    (put_part<Parts>(words + offset<I>, warpfold::get<I>(state)), ...);
  }

  WARPFOLD_HOST_DEVICE static bool had_items(const uint32_t* words) {
    return (record_of<Parts>::had_items(words + offset<I>) || ...);
  }
  WARPFOLD_HOST_DEVICE static bool holds_state(const uint32_t* words) {
    return had_items(words) &&
           ((may_be_absent<typename Parts::state> || record_of<Parts>::holds_state(words + offset<I>)) && ...);
  }
  WARPFOLD_HOST_DEVICE static State get(const uint32_t* words) { return State(get_part<Parts>(words + offset<I>)...); }

 private:
  template <size_t Number>
  static constexpr int offset = ((I < Number ? record_of<Parts>::count : 0) + ...);

  template <class Part>
  WARPFOLD_HOST_DEVICE static void put_part(uint32_t* words, const typename Part::state& state) {
    if (detail::is_present(state)) record_of<Part>::put(words, detail::value_of(state));
    else record_of<Part>::put_absent(words, record_flag::skipped);
  }

  template <class Part>
  WARPFOLD_HOST_DEVICE static typename Part::state get_part(const uint32_t* words) {
    if constexpr (may_be_absent<typename Part::state>) {
      if (!record_of<Part>::holds_state(words)) {
        if constexpr (Part::pads_absent)
          return detail::present_if(false, decltype(Part::reducer)::template padding<typename Part::present_state>());
        else return {};
      }
    }
    return typename Part::state(record_of<Part>::get(words));
  }
};

/// An array of a fold's records, as states that may be absent. It also serves as an output iterator, and is its own
/// proxy reference.
template <class Fold>
struct record_array {
  using format = record_of<Fold>;
  using held = maybe<typename Fold::present_state>;
  uint32_t* words;

  WARPFOLD_HOST_DEVICE record_array operator+(int64_t distance) const { return {words + (distance * format::count)}; }
  WARPFOLD_HOST_DEVICE record_array operator*() const { return *this; }

  // NOLINTNEXTLINE(*-unconventional-assign-operator,*-assignment-signature): it is a proxy.
  WARPFOLD_HOST_DEVICE void operator=(const held& state) const {
    if (state.present) format::put(words, state.value);
    else format::put_absent(words, record_flag::absent);
  }

  WARPFOLD_HOST_DEVICE held operator[](int64_t i) const {
    const uint32_t* const own = (*this + i).words;
    return format::holds_state(own) ? held(format::get(own)) : held();
  }
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
