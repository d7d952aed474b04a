// What a partial must know of a fold: the text that names it in docs/format.md, and what its bits depend on.
#pragma once

#include <warpfold/fold/records.hpp>
#include <warpfold/fold/statistics.hpp>
#include <warpfold/partial/shard.hpp>

namespace warpfold::detail {

template <class T>
std::string type_text() {
  const std::string bits = std::to_string(8 * sizeof(T));
  if constexpr (same<T, bool>) return "bool";
  else if constexpr (integer<T>) return (signed_integer<T> ? "int" : "uint") + bits;
  else if constexpr (half<T>) return float_format<T>::precision == 8 ? "bfloat16" : "float16";
  else if constexpr (number<T>) return (floating<T> ? "float" : "complex") + bits;
  else if constexpr (!instance_of<T, tuple>) return "bytes" + std::to_string(sizeof(T));
  else if constexpr (has_tail<T>) return type_text<decltype(T::head)>() + "," + type_text<decltype(T::tail)>();
  else return type_text<decltype(T::head)>();
}

template <class T>
std::string typed_text(const char* name, const std::string& more = "") {
  return name + ("<" + type_text<T>() + more + ">");
}

/// The text that names a caller's own operator or reducer.
template <class Op, class State>
std::string custom_text() {
  std::string text = "custom<" + type_text<State>() + ">";
  if constexpr (requires { operator_traits<Op>::name; }) return text + " " + operator_traits<Op>::name;
  else return text;
}

template <class Reducer, class State>
std::string reducer_text([[maybe_unused]] const Reducer& reducer) {
  if constexpr (instance_of<Reducer, operator_reducer>) {
    constexpr const char* names[] = {"",        "plus",   "multiplies", "minimum",     "maximum",
                                     "bit_and", "bit_or", "bit_xor",    "logical_and", "logical_or"};
    constexpr operator_kind kind = Reducer::template kind<State>;
    if constexpr (kind == operator_kind::unknown) return custom_text<typename Reducer::operator_type, State>();
    else return typed_text<State>(names[static_cast<int>(kind)]);
  } else if constexpr (instance_of<State, scaled>) {
    return typed_text<decltype(State::value)>("prod");
  } else if constexpr (instance_of<State, exact_state>) {
    return Reducer::of_pairs ? "exact_dot" : "exact_sum";
  } else if constexpr (same<Reducer, count>) {
    return "count";
  } else if constexpr (one_of<Reducer, argmin, argmax>) {
    return typed_text<decltype(State::value)>(same<Reducer, argmin> ? "argmin" : "argmax");
  } else if constexpr (same<Reducer, minmax>) {
    return typed_text<decltype(State::min)>("minmax");
  } else if constexpr (same<Reducer, mean>) {
    return typed_text<decltype(State::total)>("mean");
  } else if constexpr (one_of<Reducer, var, stddev>) {
    return typed_text<decltype(State::squares)>(same<Reducer, var> ? "var" : "stddev",
                                                "," + std::to_string(reducer.ddof));
  } else if constexpr (same<Reducer, norm>) {
    return typed_text<decltype(State::plain)>("norm");
  } else if constexpr (same<Reducer, logsumexp>) {
    return typed_text<decltype(State::rest)>("logsumexp");
  } else if constexpr (same<Reducer, dot> || instance_of<Reducer, dot_reducer>) {
    return typed_text<State>("dot");
  } else if constexpr (requires { Reducer::stored_name; }) {
    using result = plain_t<decltype(reducer.finish(declval<State>()))>;
    if constexpr (requires { reducer.ddof; })
      return typed_text<result>(Reducer::stored_name, "," + std::to_string(reducer.ddof));
    else return typed_text<result>(Reducer::stored_name);
  } else {
    return custom_text<Reducer, State>();
  }
}

template <class Fold, class Reducer = decltype(Fold::reducer)>
struct fold_facts {
  using state = typename Fold::present_state;
  static constexpr bool is_exact = instance_of<state, exact_state>;

  /// Adds the fold to `all`, as its next part.
  static void add_to(fold_identity& all, const Fold& fold, std::string prefix) {
    if (Fold::skips_nan && !prefix.ends_with("skip_nan ")) prefix += "skip_nan ";
    prefix.insert(0, all.record_words == 0 ? ":" : ";");
    const std::string text = reducer_text<Reducer, state>(fold.reducer);
    all.signature += prefix + text;
    all.record_words += record_of<Fold>::count;
    if constexpr (instance_of<state, scaled>) {
      all.version_1_signature += prefix + typed_text<decltype(state::value)>("multiplies");
      all.exponents.push_back(all.record_words - 2);
    } else {
      all.version_1_signature += prefix + text;
    }
  }
};

template <class Fold, bool ByField, size_t... I, class... Parts>
struct fold_facts<Fold, fused_reducer<ByField, index_list<I...>, Parts...>> {
  static constexpr bool is_exact = (fold_facts<Parts>::is_exact && ...);

  static void add_to(fold_identity& all, const Fold& fold, const std::string& outer) {
    const std::string prefix = outer + (Fold::skips_nan ? "skip_nan " : "") + (ByField ? "each " : "");
    (fold_facts<Parts>::add_to(all, warpfold::get<I>(fold.reducer.parts), prefix), ...);
  }
};

template <class Item, class Fold>
fold_identity identity_of(const Fold& fold) {
  const grouping rule = fold_facts<Fold>::is_exact ? grouping::unplaced
                        : Fold::any_grouping       ? grouping::any
                                                   : grouping::tree;
  const std::string items = type_text<present_t<Item>>();
  fold_identity all{items, rule, 0, items};
  fold_facts<Fold>::add_to(all, fold, "");
  return all;
}

}  // namespace warpfold::detail
