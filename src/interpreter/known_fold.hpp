// One of the library's own operators or reducers as an array_fold. It is the very code that C++ users get.
#pragma once

#include <warpfold/cpu/leaves/lane_windows.hpp>
#include <warpfold/cpu/leaves/range.hpp>
#include <warpfold/cpu/leaves/suffixes.hpp>
#include <warpfold/fold/bind.hpp>

#include "array_fold.hpp"

namespace warpfold::detail::runtime {

/// `Items` are the one or two fields that `prepare` gives.
template <class Op, class... Items>
class known_fold : public array_fold {
  static auto view_of(const column_list& fields, int64_t count) {
    size_t next = 0;
    const tuple<span_view<const Items>...> spans{
        span_view<const Items>{{count}, reinterpret_cast<const Items*>(fields[next++].data)}...};
    if constexpr (sizeof...(Items) == 1) return spans.head;
    else return zip_view<span_view<const Items>...>{spans};
  }

 protected:
  using item = typename decltype(view_of({}, 0))::item;
  using fold_type = fold_t<item, none, Op>;
  using state = typename fold_type::state;
  using result = typename fold_type::result;
  static constexpr bool in_lanes = suits_lanes<decltype(view_of({}, 0)), fold_type>;

 public:
  known_fold(const Op& op, function prepare)
      : array_fold(sizeof(state), fold_type::any_grouping),
        fold_(detail::bind<item>(none{}, op)),
        prepare_(std::move(prepare)) {
    stored_words = state_words<state>::count;
    has_lanes = in_lanes;
    ignores_places = detail::ignores_places<fold_type>;
    if constexpr (stops_early<fold_type>) deciding_state = is_decided<fold_type>(true) ? 1 : 0;
  }

  void lift(const column_list& items, const pieces& cut, char* states) override {
    const auto input = view_of(prepare_.results(cut.items, capacity, items), cut.items);
    auto* const out = reinterpret_cast<state*>(states);
    if constexpr (same<item, state>) {
      memcpy(states, static_cast<const void*>(input.data), cut.items * sizeof(state));
    } else {
      int at = 0;
      for (const int length : cut.lengths) {
        for (int k = 0; k < length; ++k, ++at)
          detail::construct(out + at, fold_.lift(input[at], cut.index + (k * cut.index_step)));
      }
    }
  }

  void join(int count, const char* left, int left_step, const char* right, int right_step, char* out) override {
    join_states(count, reinterpret_cast<const state*>(left), left_step, reinterpret_cast<const state*>(right),
                right_step, reinterpret_cast<state*>(out));
  }

  bool join_present(int count, state_array left, int left_step, state_array right, int right_step,
                    state_array out) override {
    for (int k = 0; k < count; ++k) join_one(left.from(k * left_step), right.from(k * right_step), out.from(k));
    return true;
  }

  bool scan_present(state_array all, const pieces& cut) override {
    if constexpr (!fold_type::any_grouping) return false;
    for (const int length : cut.lengths) {
      for (int k = 1; k < length; ++k) join_one(all.from(k - 1), all.from(k), all.from(k));
      all = all.from(length);
    }
    return true;
  }

  void finish(int count, const char* states, char* results) override {
    for (int k = 0; k < count; ++k) {
      const state& total = reinterpret_cast<const state*>(states)[k];
      detail::construct(reinterpret_cast<result*>(results) + k,
                        (skips_nan ? fold_.template finish<true>(total) : fold_.finish(total)).value);
    }
  }

  void empty(char* out, bool had_items) override {
    detail::construct(reinterpret_cast<result*>(out),
                      (had_items && skips_nan ? fold_.template finish_absent<true>() : fold_.finish_empty()).value);
  }

  void put(const char* from, uint32_t* words) override { state_words<state>::put(words, from_bytes<state>(from)); }
  void get(const uint32_t* words, char* to) override {
    detail::construct(reinterpret_cast<state*>(to), state_words<state>::get(words));
  }

  bool fold_pieces(const item_batch& items, const pieces& cut, char* states) override {
    if (items.present != nullptr && !has_padding_item) return false;
    if constexpr (adds_halves) {
      const column given = items.fields[0];
      if (items.present == nullptr && given.stride == 2 && cut.items >= 64 * std::ssize(cut.lengths)) {
        if (source() == WF_FLOAT16) return fold_halves<float16>(given.data, cut, states);
        if (source() == WF_BFLOAT16) return fold_halves<bfloat16>(given.data, cut, states);
      }
    }
    return fold_each(prepared(items, cut.items), fold_, cut, states);
  }

  bool scan_pieces(char* states, const pieces& cut) override {
    auto* own = reinterpret_cast<state*>(states);
    for (const int length : cut.lengths) {
      if constexpr (fold_type::any_grouping) {
        state total = own[0];
        for (int k = 1; k < length; ++k) own[k] = total = fold_.combine(total, own[k]);
      } else {
        scan_in_order(own, length);
      }
      own += length;
    }
    return true;
  }

  bool scan_pieces_from_end(char* states, const pieces& cut) override {
    auto* own = reinterpret_cast<state*>(states);
    for (const int length : cut.lengths) {
      if constexpr (fold_type::any_grouping) {
        for (int k = length - 2; k >= 0; --k) own[k] = fold_.combine(own[k], own[k + 1]);
      } else if constexpr (sizeof(state) <= 16) {
        scan_suffixes(length,
                      [&](int first, int count, int right) { append(count, own + first, own[right], own + first); });
      } else {
        return false;
      }
      own += length;
    }
    return true;
  }

  /// A bool in the caller's memory may be any byte, so bools are read in place only if the items are bools too.
  [[nodiscard]] bool reads_in_place() const override {
    const auto& steps = prepare_.code().steps;
    return steps.size() == 1 && (same<item, bool> || steps[0].type != WF_BOOL);
  }

  [[nodiscard]] bool takes_any_length() const override {
    return reads_in_place() || (adds_halves && (source() == WF_FLOAT16 || source() == WF_BFLOAT16));
  }

  [[nodiscard]] std::unique_ptr<batch_lanes> lanes([[maybe_unused]] absent_if absent) const override {
    if constexpr (!in_lanes) return nullptr;
    else if (absent == absent_if::never) return make_lanes(rolling_lane_fold_of<fold_type, false>(absent));
    else return make_lanes(rolling_lane_fold_of<fold_type, true>(absent));
  }

  const char* numbers(const column_list& items, int count) override {
    return prepare_.results(count, capacity, items)[0].data;
  }

 protected:
  /// Gives the prepared items, with padding in place of absent ones.
  auto prepared(const item_batch& items, int count) {
    auto input = view_of(prepare_.results(count, capacity, items.fields), count);
    if constexpr (has_padding_item) {
      if (items.present != nullptr) input.data = padded(input.data, items.present, count);
    }
    return input;
  }

 private:
  static constexpr bool has_padding_item =
      sizeof...(Items) == 1 &&
      (sums_floats_exactly<fold_type> ||
       (one_of<state, item, scaled<item>> && offers_padding<decltype(fold_type::reducer), state>));

  static constexpr bool adds_halves = in_lanes && sums_halves<span_view<const float16>, fold_type>;

  /// The type of the items, if they need nothing but one conversion.
  [[nodiscard]] wf_scalar source() const {
    const auto& steps = prepare_.code().steps;
    return steps.size() == 2 && steps[1].opcode == WF_CONVERT ? steps[0].type : WF_DEFAULT_TYPE;
  }

  template <class Half>
  bool fold_halves(const char* items, const pieces& cut, char* states) const {
    const fold<decltype(fold_type::reducer), Half, float, none, none> own{fold_.reducer, {}, {}};
    return fold_each(span_view<const Half>{{cut.items}, reinterpret_cast<const Half*>(items)}, own, cut, states);
  }

  template <class View, class Fold>
  static bool fold_each(const View& input, const Fold& fold, const pieces& cut, char* states) {
    auto* out = reinterpret_cast<state*>(states);
    int64_t at = 0;
    for (const int length : cut.lengths) {
      detail::construct(out, range_folder(input, fold)(at, length));
      if constexpr (instance_of<state, indexed>) out->index += cut.index - at;
      ++out;
      at += length;
    }
    return true;
  }

  const item* padded(const item* items, const uint8_t* present, int count) {
    item padding{};
    if constexpr (sums_floats_exactly<fold_type>) padding = -item{0};
    else if constexpr (instance_of<state, scaled>) padding = 1;
    else padding = decltype(fold_type::reducer)::template padding<state>();
    if (!padded_) padded_.emplace(capacity);
    item* const out = padded_->get();
#pragma omp simd
    for (int k = 0; k < count; ++k) {
      const item given = items[k];
      out[k] = detail::either(present[k] != 0, given, padding);
    }
    return out;
  }

  void append(int count, const state* left, state right, state* out) const {
    for (int k = 0; k < count; ++k) detail::construct(out + k, fold_.combine(left[k], right));
  }

  void join_states(int count, const state* left, int left_step, const state* right, int right_step, state* out) const {
    if constexpr (ordered_number<state>) {
      if (right_step == 0 && left_step == 1) return append(count, left, *right, out);
      if (right_step == 1 && left_step == 0) {
        const state same_left = *left;
#pragma omp simd
        for (int k = 0; k < count; ++k) out[k] = fold_.combine(same_left, right[k]);
        return;
      }
      if (right_step == 1 && left_step == 1) {
#pragma omp simd
        for (int k = 0; k < count; ++k) out[k] = fold_.combine(left[k], right[k]);
        return;
      }
    }
    for (int k = 0; k < count; ++k)
      detail::construct(out + k, fold_.combine(left[k * left_step], right[k * right_step]));
  }

  void join_one(state_array left, state_array right, state_array out) const {
    const bool has_left = left.has(0);
    const bool has_right = right.has(0);
    if (has_left && has_right) {
      detail::construct(reinterpret_cast<state*>(out.data),
                        fold_.combine(*reinterpret_cast<state*>(left.data), *reinterpret_cast<state*>(right.data)));
    } else {
      memmove(out.data, has_left ? left.data : right.data, sizeof(state));
    }
    *out.present = static_cast<uint8_t>(has_left || has_right);
  }

  /// At each level of the tree, every right half takes its left half's total.
  void scan_in_order(state* own, int length) const {
    int width = 1;
    if constexpr (floating<state>) {
      const int whole = length & ~7;
      for (int first = 0; first < whole; first += 8) {
        state* const run = own + first;
        repeat<3>([&](int level) {
          repeat<8>([&](int k) {
            if (((k >> level) & 1) != 0) run[k] = fold_.combine(run[(k >> level << level) - 1], run[k]);
          });
        });
      }
      for (; width < 8; width *= 2) scan_level(own + whole, length - whole, width);
    }
    for (; width < length; width *= 2) scan_level(own, length, width);
  }

  void scan_level(state* own, int length, int width) const {
    for (int right = width; right < length; right += 2 * width)
      join_states(lesser(width, length - right), own + right - 1, 0, own + right, 1, own + right);
  }

  fold_type fold_;
  interpreter prepare_;
  std::optional<buffer<item>> padded_;
};

/// A function that converts each field of an item to the type `first`, and then to `second`.
inline function converting(const scalars& items, wf_scalar first, wf_scalar second) {
  function made = conversion(items, scalars(items.size(), first));
  for (int& result : made.results) result = made.converted(result, second);
  return made;
}

}  // namespace warpfold::detail::runtime
