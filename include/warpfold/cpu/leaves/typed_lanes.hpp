// How a fold of the templates runs in lanes: on which inputs in place, and with which states.
#pragma once

#include <warpfold/cpu/leaves/lane_folder.hpp>

namespace warpfold::detail {

template <class View>
struct array_under : type_is<none> {};
template <class T>
struct array_under<span_view<T>> : type_is<plain_t<T>> {};
template <class T, class Map>
struct array_under<line_view<span_view<T>, Map>> : type_is<plain_t<T>> {};
template <class T, class Map>
struct array_under<table_view<span_view<T>, Map>> : type_is<plain_t<T>> {};

/// Whether the view's items lie in an array, as the numbers that the lanes take.
template <class View, class Fold>
concept suits_lanes =
    has_lanes<Fold> && same<typename array_under<View>::type, lane_t<Fold>> && same<typename Fold::item, lane_t<Fold>>;

/// Whether the view is an array of halves, and the lanes take each as the float that it equals.
template <class View, class Fold>
concept widens_halves = has_lanes<Fold> && instance_of<View, span_view> && half<typename View::item> &&
                        same<lane_t<Fold>, float> && one_of<typename Fold::item, float, typename View::item>;

/// A plain sum or mean of such a view.
template <class View, class Fold>
concept sums_halves = widens_halves<View, Fold> && !may_be_absent<typename Fold::state> &&
                      same<typename lane_choice_t<Fold>::form, arithmetic_form<operator_kind::plus>>;

template <has_lanes Fold>
class typed_lanes {
  using T = lane_t<Fold>;
  using state = typename Fold::state;
  using present_state = typename Fold::present_state;
  static constexpr bool sparse = may_be_absent<state>;

 public:
  /// Calls `use(line, state)` for each of `lines`, counted from the first, of a view that `suits_lanes`.
  template <int MostLines, class View, class Use>
  static void fold_in_place(const Fold& fold, const View& input, item_range lines, item_range rows, int64_t index,
                            const Use& use) {
    index += first_index(fold);
    room<MostLines> states;
    lane_folder<T> folder(lane_fold_of<Fold, sparse>(absent_if::nan));
    if constexpr (instance_of<View, span_view>) {
      folder.fold({input.data, unit_map, unit_map, input.data + rows.begin + rows.length}, lines, rows, index,
                  states.all());
    } else {
      const T* const memory = input.base.data;
      folder.fold({memory + input.origin, as_map(input.items), lines_of(input), memory + input.base.size()}, lines,
                  rows, index, states.all());
    }
    for (int line = 0; line < lines.length; ++line) use(line, states[line]);
  }

  /// What stands for `input` in the `items` of `fold_copy`.
  template <class Input>
  static T number_for(const Input& input) {
    const auto& kept = Fold::screened(input);
    const auto number = [&] {
      return detail::convert<T>(detail::convert<typename Fold::item>(detail::value_of(kept)));
    };
    if constexpr (sparse) return detail::marked(kept.present ? number() : T{0}, kept.present);
    else return number();
  }

  /// Takes up to `lane_folder<T>::block` items.
  static state fold_copy(const Fold& fold, const T* items, int count, int64_t index) {
    index += first_index(fold);
    room<1> states;
    lane_folder<T>(lane_fold_of<Fold, sparse>(Fold::skips_nan ? absent_if::nan : absent_if::marked))
        .fold_block(items, count, index, states.all());
    return states[0];
  }

 private:
  /// A `shifted` fold numbers its items from elsewhere than 0.
  static int64_t first_index([[maybe_unused]] const Fold& fold) {
    if constexpr (requires { fold.first; }) return fold.first;
    else return 0;
  }

  template <int Count>
  struct room : lane_states<Count> {
    state_array all() { return {this->data, sparse ? this->present : nullptr, sizeof(present_state)}; }

    state operator[](int k) const {
      const auto own = from_bytes<present_state>(this->data + (k * sizeof(present_state)));
      if constexpr (sparse) return detail::present_if(this->present[k] != 0, own);
      else return own;
    }
  };

  static const index_map& as_map(const index_map& map) { return map; }  // NOLINT(*-return-const-ref-from-parameter)
  static index_map as_map(linear_map map) { return {.outer_stride = map.stride, .inner = {}}; }

  template <class View>
  static const index_map& lines_of(const View& input) {
    if constexpr (instance_of<View, table_view>) return input.lines;
    else return unit_map;
  }
};

}  // namespace warpfold::detail
