// How keys are given and compared.
#pragma once

#include <warpfold/backend.hpp>
#include <warpfold/views.hpp>

namespace warpfold {
namespace detail {

template <class Equal, class Key>
inline constexpr bool is_plain_equality = one_of<Equal, std::equal_to<>, std::equal_to<Key>>;

}  // namespace detail

/// Gives `keys` with a comparison of their own: `equal(left, right)` says whether two neighbours belong to one run.
template <input_range Keys, class Equal>
[[nodiscard]] auto compare_by(Keys&& keys, Equal equal) {
  static_assert(
      requires(const item_t<Keys>& key) { static_cast<bool>(equal(key, key)); },
      "warpfold: the comparison must take two keys and return a bool");
  static_assert(!detail::hides_return_type<Equal>,
                "warpfold: the host cannot see what this __device__ lambda returns; give it a trailing return type");
  detail::require_lasting<Keys>();
  // `std::equal_to` has no device code, so plain `==` takes its place.
  if constexpr (detail::is_plain_equality<Equal, item_t<Keys>>)
    return detail::keyed<detail::view_t<Keys>, detail::none>{detail::as_view(keys), {}};
  else return detail::keyed<detail::view_t<Keys>, Equal>{detail::as_view(keys), std::move(equal)};
}

/// An input, or the result of `compare_by`.
template <class Keys>
concept key_list = input_range<Keys> || detail::instance_of<std::remove_cvref_t<Keys>, detail::keyed>;

namespace detail {

template <class Keys>
auto as_keyed(Keys& keys) {
  if constexpr (instance_of<plain_t<Keys>, keyed>) return keys;
  else return keyed<view_t<Keys&>, none>{as_view(keys), {}};
}

template <class Where, class Keys, class Equal>
constexpr bool can_compare() {
  using key = present_t<typename Keys::item>;
  constexpr bool flat = !has_shape<Keys>;
  static_assert(flat, "warpfold: keys cannot be strided; zip the columns, or pass an iterator");
  constexpr bool comparable = !same<Equal, none> || requires(const key& k) { k == k; };
  static_assert(comparable, "warpfold: these keys have no ==; pass warpfold::compare_by(keys, equal)");
  constexpr bool runs_here = !is_cpu<Where> || !is_device_lambda<Equal>;
  static_assert(runs_here, "warpfold: a __device__ lambda cannot run on the CPU; make it __host__ __device__");
#if WARPFOLD_HAS_GPU
  if constexpr (!is_cpu<Where>) return flat && comparable && values_fit_gpu<key>();
#endif
  return flat && comparable && runs_here;
}

template <class Keys, class Equal>
auto verified(const char* call, const cpu& where, const keyed<Keys, Equal>& input) {
  return keyed<decltype(verified(call, where, input.keys)), Equal>{verified(call, where, input.keys), input.equal};
}

}  // namespace detail
}  // namespace warpfold
