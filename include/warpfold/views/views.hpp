// Views: inputs as the back ends see them. <warpfold/views.hpp> makes views from users' ranges.
//
// A view has:
//   item            the type it yields, which is `maybe<T>` if items can be absent
//   view[i]         item i
//   size()          its length, or an upper bound if `counted_late`
//   count()         its exact length; call it only on the back end that runs the work
//   computes        whether users' code produces its items
//
// A computed item is rounded before use, so that its last operation cannot be fused into the fold. On the GPU the view
// that computes the item rounds it. On the host the code that reads the view does, because a single compiler barrier
// after a whole batch lets the batch vectorise.
#pragma once

#include <warpfold/core/maybe.hpp>
#include <warpfold/core/numbers.hpp>
#include <warpfold/core/tuple.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

template <class T>
concept view = requires { T::counted_late; };

template <class T>
WARPFOLD_HOST_DEVICE T rounded_on_device(T value) {
#ifdef __CUDA_ARCH__
  return detail::rounded(std::move(value));
#else
  return value;
#endif
}

/// Prepares `input`, an item of `View`, for arithmetic: on the host, rounds it if the view computed it.
template <view View, class Item>
WARPFOLD_HOST_DEVICE decltype(auto) settled(const Item& input) {
#ifdef __CUDA_ARCH__
  return (input);
#else
  if constexpr (View::computes) return detail::rounded(input);
  else return (input);
#endif
}

/// Stands for the length of an input that is bounded only by offsets in device memory. It is the most items that the
/// GPU accepts.
inline constexpr int64_t unknown_length = int64_t{1} << 46;

/// The part common to views whose length the host knows.
struct known_length {
  static constexpr bool counted_late = false;
  static constexpr bool computes = false;
  int64_t length;

  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t size() const { return length; }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t count() const { return length; }
};

template <class T>
struct span_view : known_length {
  using item = plain_t<T>;
  T* data;

  WARPFOLD_HOST_DEVICE decltype(auto) operator[](int64_t i) const { return detail::value_at<item>(data + i); }
};

template <class Iterator, class Item, class Difference>
struct iterator_view : known_length {
  using item = Item;
  static constexpr bool computes = true;
  mutable Iterator first;

  WARPFOLD_HOST_DEVICE Item operator[](int64_t i) const {
    return rounded_on_device<Item>(first[static_cast<Difference>(i)]);
  }
};

template <class T>
struct iota_view : known_length {
  using item = T;
  T first;

  WARPFOLD_HOST_DEVICE T operator[](int64_t i) const {
    return static_cast<T>(static_cast<uint64_t>(first) + static_cast<uint64_t>(i));
  }
};

/// A view of bits, lowest first, from bit `offset` of the first byte. With a null pointer, all bits are set.
struct bitmap_view : known_length {
  using item = bool;
  span_view<const uint8_t> base;
  int offset;

  WARPFOLD_HOST_DEVICE bool operator[](int64_t i) const {
    return base.data == nullptr || ((base[(offset + i) >> 3] >> ((offset + i) & 7)) & 1) != 0;
  }
};

/// The first `*wanted` items of `base`, clamped to the size of `base`.
template <view Base, class Count>
struct prefix_view {
  using item = typename Base::item;
  static constexpr bool counted_late = true;
  static constexpr bool computes = Base::computes;
  Base base;
  const Count* wanted;

  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t size() const { return base.size(); }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t count() const {
    const Count n = *wanted;
    return n <= 0 ? 0 : static_cast<int64_t>(lesser(static_cast<uint64_t>(n), static_cast<uint64_t>(base.size())));
  }
  WARPFOLD_HOST_DEVICE decltype(auto) operator[](int64_t i) const { return base[i]; }
};

/// Whether `Function` is called with a zip's fields as separate arguments, instead of with the tuple.
template <class Function, class Item>
inline constexpr bool takes_fields = false;
template <class Function, class... Fields>
inline constexpr bool takes_fields<Function, tuple<Fields...>> =
    requires(Function& function, const Fields&... fields) { function(fields...); };

/// Implements a mask, as a transform of a zip of values and flags.
struct keep_if {
  template <class T, class Flag>
  WARPFOLD_HOST_DEVICE maybe<T> operator()(const T& value, Flag keep) const {
    return detail::present_if(keep != 0, value);
  }
};

/// Whether a transform's function only passes on what its base gave, so that its results need no rounding.
template <class Function>
inline constexpr bool only_rearranges = same<Function, keep_if>;

/// Whether a T is just numbers, so that making and assigning one runs none of the user's code.
template <class T>
inline constexpr bool is_plain_data = real_number<T>;
template <class... Fields>
inline constexpr bool is_plain_data<tuple<Fields...>> = (is_plain_data<Fields> && ...);

/// Whether a function does nothing but arithmetic, and so may be given the numbers that stand in an absent item.
template <class Function>
inline constexpr bool only_calculates = requires { typename Function::is_arithmetic; };

/// On the GPU, a branch round an absent item would keep its neighbours' loads from overlapping.
inline constexpr bool avoids_branches =
#ifdef __CUDA_ARCH__
    true;
#else
    false;
#endif

/// Whether any part of a view is a mask.
template <class View>
inline constexpr bool has_mask = same<View, keep_if>;
template <template <class...> class View, class... Parts>
inline constexpr bool has_mask<View<Parts...>> = (has_mask<Parts> || ...);

/// `Value` is what the function returns.
template <view Base, class Function, class Value>
struct transform_view {
  using argument = present_t<typename Base::item>;
  using value = Value;
  using item = choose_t<may_be_absent<typename Base::item>, maybe<present_t<Value>>, Value>;
  static constexpr bool counted_late = Base::counted_late;
  static constexpr bool computes = !only_rearranges<Function>;
  Base base;
  mutable Function function;

  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t size() const { return base.size(); }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t count() const { return base.count(); }
  WARPFOLD_HOST_DEVICE item operator[](int64_t i) const { return from(base[i]); }

  WARPFOLD_HOST_DEVICE item from(const typename Base::item& input) const {
    if constexpr (may_be_absent<typename Base::item>) {
      if constexpr (avoids_branches && only_calculates<Function> && is_plain_data<argument> && is_plain_data<Value>)
        return detail::present_if(input.present, computes ? detail::rounded(call(input.value)) : call(input.value));
      else if (!input.present) return {};
    }
    if constexpr (computes) return item(detail::rounded_on_device(call(settled<Base>(detail::value_of(input)))));
    else return item(call(settled<Base>(detail::value_of(input))));
  }

  WARPFOLD_HOST_DEVICE Value call(const argument& given) const {
    if constexpr (takes_fields<Function, argument>) return detail::spread(function, given);
    else return function(given);
  }
};

/// An item is absent if any of its fields is.
template <view... Bases>
struct zip_view {
  using fields = tuple<present_t<typename Bases::item>...>;
  using whole = choose_t<(may_be_absent<typename Bases::item> || ...), maybe<fields>, fields>;
  using item = choose_t<(has_mask<Bases> || ...), partly_absent<typename Bases::item...>, whole>;
  static constexpr bool counted_late = (Bases::counted_late || ...);
  static constexpr bool computes = (Bases::computes || ...);
  tuple<Bases...> bases;

  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t size() const { return bases.head.size(); }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t count() const {
    int64_t shortest = size();
    detail::spread([&](const Bases&... base) { ((shortest = lesser(shortest, base.count())), ...); }, bases);
    return shortest;
  }
  WARPFOLD_HOST_DEVICE item operator[](int64_t i) const {
    return detail::spread([i](const Bases&... base) { return from(base[i]...); }, bases);
  }

  WARPFOLD_HOST_DEVICE static item from(const typename Bases::item&... inputs) {
    if constexpr (same<item, whole>) return whole_of(inputs...);
    else return {whole_of(inputs...), tuple<typename Bases::item...>(inputs...)};
  }

  WARPFOLD_HOST_DEVICE static whole whole_of(const typename Bases::item&... inputs) {
    if constexpr (may_be_absent<whole> && avoids_branches && (is_plain_data<present_t<typename Bases::item>> && ...))
      return detail::present_if((int{detail::is_present(inputs)} & ...) != 0, fields(detail::value_of(inputs)...));
    else if constexpr (may_be_absent<whole>)
      return (detail::is_present(inputs) && ...) ? whole(fields(detail::value_of(inputs)...)) : whole();
    else return whole(inputs...);
  }
};

template <view... Bases>
WARPFOLD_HOST_DEVICE zip_view<Bases...> zipped(const Bases&... bases) {
  return {{bases...}};
}

template <class Index>
WARPFOLD_HOST_DEVICE bool is_good_index(const Index& index, int64_t count) {
  // A negative index becomes a huge one.
  return detail::is_present(index) && static_cast<uint64_t>(detail::value_of(index)) < static_cast<uint64_t>(count);
}

template <class Index>
WARPFOLD_HOST_DEVICE bool is_past_groups(Index index, int64_t groups) {
  return (!signed_integer<Index> || static_cast<int64_t>(index) >= 0) && !detail::is_good_index(index, groups);
}

/// Marks a gather whose indices are all known to be good.
struct checked_before {};
/// Marks a gather whose indices are known to be good, and whose items also carry their positions in `values`.
struct with_positions {};

template <class Item>
struct positioned {
  Item item;
  int64_t position;
};

/// `values[indices[i]]`, absent where the index is out of range.
template <view Values, view Indices, class Checking = none>
struct gather_view {
  using checking = Checking;
  using item =
      choose_t<same<Checking, none>, maybe<present_t<typename Values::item>>,
               choose_t<same<Checking, checked_before>, typename Values::item, positioned<typename Values::item>>>;
  static constexpr bool counted_late = Indices::counted_late;
  static constexpr bool computes = Values::computes;
  Values values;
  Indices indices;

  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t size() const { return indices.size(); }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t count() const { return indices.count(); }
  WARPFOLD_HOST_DEVICE item operator[](int64_t i) const { return from(indices[i]); }

  WARPFOLD_HOST_DEVICE item from(const typename Indices::item& index) const {
    using value = typename Values::item;
    if constexpr (same<Checking, none> && is_plain_data<value>) {
      // Nothing but the load depends on the test, so the loads of several items overlap.
      const bool good = detail::is_good_index(index, values.count());
      value found{};
      if (good) found = values[static_cast<int64_t>(detail::value_of(index))];
      return detail::present_if(good, found);
    } else if constexpr (same<Checking, none>) {
      if (!detail::is_good_index(index, values.count())) return {};
    }
    const auto position = static_cast<int64_t>(detail::value_of(index));
    if constexpr (same<Checking, with_positions>) return {values[position], position};
    else return item(values[position]);
  }
};

/// The items of `base` from `first` on, except the last `dropped`. `Base` may be a reference.
template <class Base>
struct slice_view {
  using item = typename plain_t<Base>::item;
  static constexpr bool counted_late = plain_t<Base>::counted_late;
  static constexpr bool computes = plain_t<Base>::computes;
  Base base;
  int64_t first;
  int64_t dropped = 0;

  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t size() const { return base.size() - first - dropped; }
  [[nodiscard]] WARPFOLD_HOST_DEVICE int64_t count() const {
    return greater<int64_t>(base.count() - first - dropped, 0);
  }
  WARPFOLD_HOST_DEVICE decltype(auto) operator[](int64_t i) const { return base[first + i]; }
};

/// The items of `base` from `first` on. The slice stores `base` as a `Held`, by default a copy. A slice of a
/// `span_view` is another `span_view`.
template <class Held = none, view View>
WARPFOLD_HOST_DEVICE auto sliced(const View& base, int64_t first) {
  if constexpr (instance_of<View, span_view>) return View{{base.length - first}, base.data + first};
  else return slice_view<choose_t<same<Held, none>, View, Held>>{base, first};
}

/// `count` items from `first`.
template <view View>
WARPFOLD_HOST_DEVICE auto window(const View& base, int64_t first, int64_t count) {
  if constexpr (instance_of<View, span_view>) return View{{count}, base.data + first};
  else return slice_view<View>{base, first, base.size() - first - count};
}

template <view View>
WARPFOLD_HOST_DEVICE auto borrowed_slice(const View& base, int64_t first) {
  return detail::sliced<const View&>(base, first);
}

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
