// The iterator behind `unzip`.
#pragma once

#include <warpfold/fold/fold.hpp>

WARPFOLD_BEGIN_SHARED_CODE
namespace warpfold::detail {

/// An output iterator that writes each field of a tuple to its own array. It is also its own proxy reference.
template <class... Fields>
struct columns {
  tuple<Fields*...> arrays;

  WARPFOLD_HOST_DEVICE columns operator+(int64_t rows) const {
    return detail::spread([rows](Fields*... array) { return columns{tuple<Fields*...>(array + rows...)}; }, arrays);
  }
  WARPFOLD_HOST_DEVICE columns operator*() const { return *this; }

  template <class... Results>
    requires converts_to<tuple<Results...>, tuple<Fields...>>
  // NOLINTNEXTLINE(*-unconventional-assign-operator,*-assignment-signature): it is a proxy.
  WARPFOLD_HOST_DEVICE void operator=(const tuple<Results...>& results) const {
    write(arrays, results);
  }

 private:
  template <class Arrays, class Results>
  WARPFOLD_HOST_DEVICE static void write(const Arrays& to, const Results& from) {
    *to.head = detail::convert<plain_t<decltype(*to.head)>>(from.head);
    if constexpr (has_tail<Arrays>) write(to.tail, from.tail);
  }
};

template <class... Fields>
columns(tuple<Fields*...>) -> columns<Fields...>;

}  // namespace warpfold::detail
WARPFOLD_END_SHARED_CODE
