// A job in which a lane takes a bundle of neighbouring lines, and reads a row of them with one load.
//
// It is an ordinary job, whose lines are the bundles. Its items, states and results each hold one for every line of a
// bundle. So any kernel that folds tables can run it. bundles/plan.hpp says when the arrays allow that.
#pragma once

#include <warpfold/fold/compound.hpp>
#include <warpfold/fold/exact_accumulator.hpp>
#include <warpfold/fold/segments.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

template <class T, int Lines>
struct bundle {
  T of_line[Lines];

  template <class Make>
  WARPFOLD_HOST_DEVICE static bundle made_by(const Make& make) {
    return made_by(make, typename indices_below<Lines>::type{});
  }

 private:
  template <class Make, size_t... Line>
  WARPFOLD_HOST_DEVICE static bundle made_by(const Make& make, index_list<Line...> /*each*/) {
    return {{make(static_cast<int>(Line))...}};
  }
};

template <class T, int Lines>
inline constexpr bool is_plain_data<bundle<T, Lines>> = is_plain_data<T>;

/// An array whose item `i` is the bundle that starts at `data + i`.
template <class T, int Lines>
struct bundled_array : known_length {
  using item = bundle<T, Lines>;
  const T* data;

  WARPFOLD_HOST_DEVICE item at(const T* address) const {
    struct alignas(lesser<size_t>(sizeof(item), 16)) [[gnu::may_alias]] vector {
      choose_t<sizeof(item) < 4, uint16_t, uint32_t> words[(sizeof(item) + 3) / 4];
    };
    const vector loaded = *reinterpret_cast<const vector*>(address);
    return from_bytes<item>(loaded.words);
  }
  WARPFOLD_HOST_DEVICE item operator[](int64_t i) const { return at(data + i); }
};

template <class View>
inline constexpr bool has_gather = instance_of<View, gather_view>;
template <class Base, class Function, class Value>
inline constexpr bool has_gather<transform_view<Base, Function, Value>> = has_gather<Base>;
template <class... Bases>
inline constexpr bool has_gather<zip_view<Bases...>> = (has_gather<Bases> || ...);

/// Whether the arrays that a table does not gather are taken to be the same in every line, as the weights of gathered
/// rows are. A lane then loads one item of them for a whole bundle.
template <class Table>
inline constexpr bool repeats_arrays = has_gather<Table>;

/// The bytes of an item of each of a table's arrays, together. It is large if the table is not made of arrays of
/// numbers.
template <class View>
inline constexpr int bundled_bytes = 1024;
template <class T, class Map>
inline constexpr int bundled_bytes<table_view<span_view<T>, Map>> =
    real_number<plain_t<T>> && !same<plain_t<T>, bool> ? sizeof(T) : 1024;
template <class T, class Map>
inline constexpr int bundled_bytes<table_view<repeated_array<T>, Map>> = real_number<T> ? 0 : 1024;
template <class Base, class Function, class Value>
inline constexpr int bundled_bytes<transform_view<Base, Function, Value>> = bundled_bytes<Base>;
template <class... Bases>
inline constexpr int bundled_bytes<zip_view<Bases...>> = (bundled_bytes<Bases> + ...);
template <class Values, class Indices, class Checking>
inline constexpr int bundled_bytes<gather_view<Values, Indices, Checking>> =
    same<Checking, with_positions> ? 1024 : bundled_bytes<Values>;

template <class View>
inline constexpr bool has_narrow_arrays = bundled_bytes<View> <= 2;
template <class Base, class Function, class Value>
inline constexpr bool has_narrow_arrays<transform_view<Base, Function, Value>> = has_narrow_arrays<Base>;
template <class... Bases>
inline constexpr bool has_narrow_arrays<zip_view<Bases...>> = (has_narrow_arrays<Bases> && ...);

/// The lines in a job's bundles, or 1 if it has none. Each line costs a lane the registers of its states.
template <class Job>
WARPFOLD_HOST_DEVICE constexpr int bundle_lines_for() {
  using table = typename Job::view_type;
  constexpr int state_bytes = sizeof(typename Job::state);
  if (!Job::is_table || has_mask<table> || !trivially_copyable<typename Job::state> ||
      !trivially_copyable<typename Job::fold_type::result> || sizeof(typename table::item) > 16)
    return 1;
  // Items of four bytes fill a warp's loads by themselves, unless each also takes a load of its index.
  if (bundled_bytes<table> > (has_gather<table> ? 16 : has_narrow_arrays<table> ? 4 : 2)) return 1;
  return state_bytes <= 8 && bundled_bytes<table> <= 8 && sizeof(present_t<typename table::item>) <= 4 ? 4
         : state_bytes <= 20                                                                           ? 2
                                                                                                       : 1;
}

/// Reads and takes apart the bundles of a table.
template <int Lines>
struct bundling {
  /// The bundle of lines that starts at `line`, as a view without the table's transforms.
  template <bool Repeats, view Table>
  WARPFOLD_HOST_DEVICE static auto arrays_of(const Table& table, int64_t line) {
    if constexpr (instance_of<Table, table_view>) {
      const auto first = pick_line{line}(table);
      using array = bundled_array<typename Table::item, Lines>;
      if constexpr (Repeats || instance_of<decltype(table.base), repeated_array>) return first;
      else
        return line_view<array, decltype(first.items)>{
            {table.length}, {{table.base.length}, table.base.data}, first.origin, first.items};
    } else if constexpr (instance_of<Table, transform_view>) {
      return arrays_of<Repeats>(table.base, line);
    } else if constexpr (instance_of<Table, zip_view>) {
      return detail::spread([line](const auto&... bases) { return detail::zipped(arrays_of<Repeats>(bases, line)...); },
                            table.bases);
    } else {
      using values = decltype(arrays_of<repeats_arrays<decltype(table.values)>>(table.values, line));
      return gather_view<values, decltype(table.indices), typename Table::checking>{
          arrays_of<repeats_arrays<decltype(table.values)>>(table.values, line), table.indices};
    }
  }

  /// The table's item in one line, from a present item of `arrays_of`.
  template <view Table, class Loaded>
  WARPFOLD_HOST_DEVICE static typename Table::item item_of(const Table& table, const Loaded& loaded, int line) {
    if constexpr (instance_of<Table, table_view>) {
      if constexpr (real_number<Loaded>) return loaded;
      else return loaded.of_line[line];
    } else if constexpr (instance_of<Table, transform_view>) {
      return table.from(item_of(table.base, loaded, line));
    } else if constexpr (instance_of<Table, zip_view>) {
      return zip_item_of(table, loaded, line, typename indices_below<field_count<Loaded>>::type{});
    } else {
      return typename Table::item(item_of(table.values, loaded, line));
    }
  }

 private:
  template <view Zip, class Loaded, size_t... I>
  WARPFOLD_HOST_DEVICE static auto zip_item_of(const Zip& zip, const Loaded& loaded, int line,
                                               index_list<I...> /*each*/) {
    return Zip::from(item_of(warpfold::get<I>(zip.bases), warpfold::get<I>(loaded), line)...);
  }
};

/// Applies a table's transforms to each line of a bundle. A bad index of a gather makes the whole bundle absent.
template <view Table, int Lines>
struct computes_bundle {
  using result = bundle<present_t<typename Table::item>, Lines>;
  const Table& table;

  template <class Loaded>
  WARPFOLD_HOST_DEVICE result operator()(const Loaded& loaded) const {
    return result::made_by([&](int line) { return detail::value_of(bundling<Lines>::item_of(table, loaded, line)); });
  }
};
template <view Table, int Lines>
inline constexpr bool only_rearranges<computes_bundle<Table, Lines>> = true;

template <class Base, class Function, class Value>
inline constexpr bool only_calculates<transform_view<Base, Function, Value>> =
    only_calculates<Function> && only_calculates<Base>;
template <class... Bases>
inline constexpr bool only_calculates<zip_view<Bases...>> = (only_calculates<Bases> && ...);
template <class Values, class Indices, class Checking>
inline constexpr bool only_calculates<gather_view<Values, Indices, Checking>> = only_calculates<Values>;
template <class Base, class Map>
inline constexpr bool only_calculates<table_view<Base, Map>> = true;
template <view Table, int Lines>
inline constexpr bool only_calculates<computes_bundle<Table, Lines>> = only_calculates<Table>;

/// `Fold` for each line of a bundle. It has the same bytes.
template <class Fold, class Input, int Lines>
struct bundled_fold : Fold {
  using state = bundle<typename Fold::state, Lines>;
  using results = bundle<maybe<typename Fold::result>, Lines>;
  static constexpr operator_kind kind = operator_kind::unknown;
  static constexpr bool any_order = false;

  [[nodiscard]] WARPFOLD_HOST_DEVICE const Fold& one_line() const { return *this; }

  template <class Items>
  WARPFOLD_HOST_DEVICE static Input item_of(const Items& items, int line) {
    if constexpr (may_be_absent<Items>) return detail::present_if(items.present, items.value.of_line[line]);
    else return items.of_line[line];
  }

  template <class Items>
  WARPFOLD_HOST_DEVICE state lift(const Items& items, int64_t index) const {
    return state::made_by([&](int line) { return Fold::lift(item_of(items, line), index); });
  }
  WARPFOLD_HOST_DEVICE state combine(const state& left, const state& right) const {
    return state::made_by([&](int line) { return Fold::combine(left.of_line[line], right.of_line[line]); });
  }
  WARPFOLD_HOST_DEVICE static state counted(const state& total, int64_t count) {
    return state::made_by([&](int line) { return Fold::counted(total.of_line[line], count); });
  }
  WARPFOLD_HOST_DEVICE results finish(const state& total) const {
    return results::made_by([&](int line) { return Fold::finish(total.of_line[line]); });
  }
  WARPFOLD_HOST_DEVICE results finish_empty() const {
    return results::made_by([&](int /*line*/) { return Fold::finish_empty(); });
  }
};

/// It has the bytes of a `Job`, but `lines` counts bundles, and its `outputs` give the place of each one's first line.
template <class Job>
struct bundled_job {
  static constexpr int bundle_lines = bundle_lines_for<Job>();
  static constexpr bool is_table = true;
  using table_type = typename Job::view_type;
  using fold_type = bundled_fold<typename Job::fold_type, typename table_type::item, bundle_lines>;
  using state = typename fold_type::state;
  using arrays =
      decltype(bundling<bundle_lines>::template arrays_of<repeats_arrays<table_type>>(declval<const table_type&>(), 0));
  using computing = computes_bundle<table_type, bundle_lines>;
  static constexpr bool is_as_loaded = !table_type::computes && real_number<present_t<typename table_type::item>>;
  using view_type = choose_t<is_as_loaded, arrays, transform_view<arrays, computing, typename computing::result>>;

  table_type input;
  many_lines lines;
  decltype(Job::out) out;
  fold_type fold;

  [[nodiscard]] WARPFOLD_HOST_DEVICE view_type line(int64_t number) const {
    const arrays loaded =
        bundling<bundle_lines>::template arrays_of<repeats_arrays<table_type>>(input, number * bundle_lines);
    if constexpr (is_as_loaded) return loaded;
    else return {loaded, {input}};
  }

  WARPFOLD_HOST_DEVICE void write(int64_t output, int64_t place, const typename fold_type::results& results) const {
    const auto first = out + ((output * lines.count * bundle_lines) + place);
    WARPFOLD_UNROLL
    for (int line = 0; line < bundle_lines; ++line)
      detail::store(first + (line * (lines.outputs.last_stride() / bundle_lines)), results.of_line[line]);
  }
};

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
