// Which reducers can run in lanes, and their steps as plain functions. The code that walks memory calls these, and so
// is compiled once for each float type, whatever the reducer.
#pragma once

#include <warpfold/cpu/leaves/condense.hpp>
#include <warpfold/fold/groups.hpp>
#include <warpfold/host/counted_ptr.hpp>

namespace warpfold::detail {

/// States of a type that the holder need not know.
struct state_array {
  char* data;
  uint8_t* present;  // Null if none can be absent.
  int bytes;

  [[nodiscard]] state_array from(int64_t k) const {
    return {data + (k * bytes), present == nullptr ? nullptr : present + k, bytes};
  }
  [[nodiscard]] bool has(int64_t k) const { return present == nullptr || present[k] != 0; }
};

inline void copy_states(int count, state_array from, state_array to) {
  memmove(to.data, from.data, static_cast<size_t>(count) * from.bytes);
  if (to.present != nullptr) memmove(to.present, from.present, count);
}

/// Room for `Count` states of any reducer that runs in lanes.
template <int Count>
struct lane_states {
  alignas(8) char data[Count * sizeof(central_moments<4, double>)];
  uint8_t present[Count];

  /// As an array like `other`.
  state_array like(const state_array& other) {
    return {data, other.present == nullptr ? nullptr : present, other.bytes};
  }
};

/// Room for `count` states like those of `other`.
class spare_states : public state_array {
 public:
  spare_states(int64_t count, const state_array& other)
      : state_array(other), room_(uninitialised<char>(count * (other.bytes + 1))) {
    data = room_.get();
    if (present != nullptr) present = reinterpret_cast<uint8_t*>(data + (count * bytes));
  }

 private:
  counted_ptr<char> room_;
};

/// The totals of `lines` lines of `rows` rows, field by field. An item's index is `index + line * per_line + row *
/// per_row`.
template <floating T>
struct lane_totals {
  const T* fields;
  int pitch, lines, rows;
  int64_t index, per_line, per_row;
  bool is_condensed;
};

/// What makes an item absent.
enum class absent_if : uint8_t { never, marked, nan };

/// The NaN that stands for an absent item.
template <floating T>
inline constexpr bits_t<T> absent_mark = highest<bits_t<T>>() >> 1;

/// `item`, or the mark if it is absent. A NaN that would pass for the mark becomes another NaN.
template <floating T>
WARPFOLD_IN_LANES T marked(T item, bool present) {
  const auto bits = detail::bit_cast<bits_t<T>>(item);
  const bits_t<T> own = (bits & absent_mark<T>) == absent_mark<T> ? bits - 1 : bits;
  return detail::bit_cast<T>(own | (present ? 0 : absent_mark<T>));
}

template <floating T>
struct lane_fold {
  void (*push)(const lane_stack<T>& stack, const lane_rows<T>& rows, bool are_last);
  /// Turns totals into the reducer's own states. An absent state holds the reducer's padding.
  void (*unpack)(const lane_totals<T>& totals, state_array out);
  /// Joins `count` pairs of states, which lie `step` apart, and leaves the results in `left`.
  void (*join)(int64_t count, state_array left, state_array right, int64_t step);
  int lanes, fields;
  bool any_order;
  bits_t<T> last_present;
  /// If `span` is not 0, `condense` folds that many contiguous items into each row. Such rows go to `push_condensed`,
  /// whose stack has one field. A sum also has `condense_long`, which is a `long_sum_condenser`.
  int span = 0;
  void (*condense)(const transposition<T>& job, const T* end, bool& fits) = nullptr;
  decltype(condense) condense_long = nullptr;
  decltype(push) push_condensed = nullptr;
  /// Only `rolling_lane_fold_of` sets this.
  void (*roll)(const lane_stack<T>& stack, const T* items, int results, int span) = nullptr;
};

template <class Form, class T>
struct lane_choice {
  using form = Form;
  using number = T;
};

/// The form of `Reducer` when its state is `State`, or `none`.
template <class Reducer, class State>
auto choose_form() {
  constexpr auto least = extreme::least;
  constexpr auto greatest = extreme::greatest;
  constexpr operator_kind kind = kind_of_combine<Reducer, State>();
  const auto choice = []<class Form, template <class...> class Of, class T, class... Rest>(
                          Form /*form*/, type_is<Of<T, Rest...>> /*state*/) {
    return choose_t<floating<T>, lane_choice<Form, T>, none>{};
  };
  constexpr type_is<State> state;
  if constexpr (floating<State> && requires { typename Reducer::operator_type; }) {
    if constexpr (kind == operator_kind::plus || kind == operator_kind::multiplies)
      return lane_choice<arithmetic_form<kind>, State>{};
    else if constexpr (kind == operator_kind::minimum) return lane_choice<extreme_form<least>, State>{};
    else if constexpr (kind == operator_kind::maximum) return lane_choice<extreme_form<greatest>, State>{};
    else return none{};
  } else if constexpr (same<Reducer, mean>) {
    return choice(arithmetic_form<operator_kind::plus>{}, state);
  } else if constexpr (same<Reducer, minmax>) {
    return choice(extreme_form<least, greatest>{}, state);
  } else if constexpr (same<Reducer, argmin> || same<Reducer, argmax>) {
    return choice(arg_form<same<Reducer, argmin> ? least : greatest>{}, state);
  } else if constexpr (same<Reducer, var> || same<Reducer, stddev>) {
    return choice(moments_form{}, state);
  } else if constexpr (one_of<State, central_moments<3, double>, central_moments<4, double>>) {
    return lane_choice<central_moments_form<same<Reducer, skew> ? 3 : 4>, double>{};
  } else if constexpr (same<Reducer, norm>) {
    return choice(squares_form{}, state);
  } else if constexpr (same<Reducer, logsumexp>) {
    return choice(log_sum_form{}, state);
  } else if constexpr (instance_of<Reducer, scaled_product>) {
    return choice(scaled_form{}, state);
  } else {
    return none{};
  }
}

template <class Fold>
using lane_choice_t = decltype(choose_form<decltype(Fold::reducer), typename Fold::present_state>());

/// The lanes number items themselves, so they cannot take items that carry their own positions.
template <class Fold>
concept has_lanes =
    real_number<typename Fold::item> && !instance_of<Fold, at_positions> && !same<lane_choice_t<Fold>, none>;

/// The float type in which a fold runs in lanes.
template <has_lanes Fold>
using lane_t = typename lane_choice_t<Fold>::number;

template <class Reducer, class State, bool Sparse>
class lane_steps_of {
  using form = typename decltype(choose_form<Reducer, State>())::form;
  using T = typename decltype(choose_form<Reducer, State>())::number;
  using integer_t = typename lanes<T, 16>::integers::number;

 public:
  static lane_fold<T> all(absent_if absent) {
    lane_fold<T> made{
        pushing<form>::widest(),
        unpack,
        join,
        pushing<form>::lane_bytes() / static_cast<int>(sizeof(T)),
        form::fields + (Sparse ? 1 : 0),
        form::any_order,
        static_cast<bits_t<T>>(absent == absent_if::nan ? float_format<T>::infinity : absent_mark<T> - 1)};
    if constexpr (Sparse) return made;
    else if constexpr (one_of<form, adding, squares_form>)
      condense_with<sum_condenser<!same<form, adding>>, adding>(made);
    else if constexpr (same<form, extreme_form<extreme::least>>)
      condense_with<extreme_condenser<extreme::least>, form>(made);
    else if constexpr (same<form, extreme_form<extreme::greatest>>)
      condense_with<extreme_condenser<extreme::greatest>, form>(made);
    return made;
  }

 private:
  using adding = arithmetic_form<operator_kind::plus>;
  template <class Form>
  using pushing = lane_kernel<push_rows<Form, Sparse>, const lane_stack<T>&, const lane_rows<T>&, bool>;
  template <class Condenser>
  using condensing = lane_kernel<Condenser, const transposition<T>&, const T*, bool&>;

  template <class Condenser, class Form>
  static void condense_with(lane_fold<T>& steps) {
    steps.span = Condenser::span;
    steps.condense = condensing<Condenser>::template widest<32>();
    if constexpr (same<Form, adding>)
      steps.condense_long = condensing<long_sum_condenser<!same<form, adding>>>::template widest<32>();
    steps.push_condensed = pushing<Form>::widest();
  }

  static State state_at(const lane_totals<T>& totals, int line, int64_t count) {
    const auto field = [&](int number) { return totals.fields[(number * totals.pitch) + line]; };
    // An extreme that is NaN holds bits of other items, which depend on the vectors' width.
    [[maybe_unused]] const auto plain = [](T x) {
      return x == x ? x : not_a_number<T>();
    };  // NOLINT(*-redundant-expression)
    if constexpr (same<form, extreme_form<extreme::greatest>>) {
      return plain(-field(0));
    } else if constexpr (same<form, extreme_form<extreme::least>>) {
      return plain(field(0));
    } else if constexpr (floating<State>) {
      return field(0);
    } else if constexpr (instance_of<State, counted_sum>) {
      return {field(0), count};
    } else if constexpr (instance_of<State, extremes>) {
      return {plain(field(0)), plain(-field(1))};
    } else if constexpr (instance_of<State, indexed>) {
      using order = ranking<same<Reducer, argmin> ? extreme::least : extreme::greatest, T>;
      return {plain(order::value_at(detail::bit_cast<integer_t>(field(0)))),
              totals.index + (line * totals.per_line) + (detail::bit_cast<integer_t>(field(1)) * totals.per_row)};
    } else if constexpr (instance_of<State, moments>) {
      return {count, field(0), field(1), field(2)};
    } else if constexpr (same<Reducer, skew>) {
      return {count, {field(0), field(1)}, {field(2), field(3)}};
    } else if constexpr (same<Reducer, kurtosis>) {
      return {count, {field(0), field(1)}, {field(2), field(3), field(4)}};
    } else if constexpr (instance_of<State, scaled_squares>) {
      return totals.is_condensed ? State{0, field(0), 0} : State{field(0), field(1), field(2)};
    } else if constexpr (instance_of<State, log_sum>) {
      return {plain(-field(0)), plain(field(1))};
    } else {
      return {field(0), detail::bit_cast<integer_t>(field(1))};
    }
  }

  static void unpack(const lane_totals<T>& given, state_array out) {
    const lane_totals<T> totals = given;  // The compiler knows that no write changes a local copy.
    if constexpr (same<form, adding> && floating<State> && !Sparse) {
      memcpy(out.data, totals.fields, totals.lines * sizeof(T));
    } else {
      for (int line = 0; line < totals.lines; ++line) {
        const int count = Sparse ? static_cast<int>(totals.fields[(form::fields * totals.pitch) + line]) : totals.rows;
        ::new (out.data + (line * sizeof(State))) State(state_at(totals, line, count));
        if constexpr (Sparse) out.present[line] = count > 0 ? 1 : 0;
      }
    }
    if (!Sparse && out.present != nullptr) memset(out.present, 1, totals.lines);
  }

  static void join(int64_t count, state_array left, state_array right, int64_t step) {
    auto* const lefts = reinterpret_cast<State*>(left.data);
    const auto* const rights = reinterpret_cast<const State*>(right.data);
    for (int64_t k = 0; k < count * step; k += step) {
      if (Sparse && left.present[k] == 0) copy_states(1, right.from(k), left.from(k));
      else if (!Sparse || right.present[k] != 0) lefts[k] = Reducer{}.combine(lefts[k], rights[k]);
    }
  }
};

/// The steps of `Fold`. `Sparse` must be true unless `absent` is `never`.
template <has_lanes Fold, bool Sparse>
lane_fold<lane_t<Fold>> lane_fold_of(absent_if absent) {
  using state = typename Fold::present_state;
  using reducer = decltype(Fold::reducer);
  if constexpr (floating<state>) {
    using known = typename known_operator<kind_of_combine<reducer, state>()>::type;
    return lane_steps_of<operator_reducer<known, promote>, state, Sparse>::all(absent);
  } else {
    return lane_steps_of<choose_t<same<reducer, stddev>, var, reducer>, state, Sparse>::all(absent);
  }
}

}  // namespace warpfold::detail
