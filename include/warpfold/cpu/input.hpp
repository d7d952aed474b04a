// Checks a call's arguments for the CPU, which reports every bad count and index before it folds anything.
#pragma once

#include <warpfold/cpu/reduce.hpp>
#include <warpfold/fold/bind.hpp>
#include <warpfold/host/buffers.hpp>
#include <warpfold/host/driver.hpp>

namespace warpfold::detail {

/// The check that `check_buffers` and its kin apply to each address.
inline auto host_readable(const char* call) {
  return [call](const void* address, const char* role) {
    if (!is_device_only(address)) return;
    throw invalid_argument(
        call,
        std::string(role) + " is device memory, which the CPU cannot use; pass warpfold::gpu, or copy it to the host");
  };
}

inline void check_threads(const char* call, const cpu& where) {
  if (where.threads >= 0) return;
  throw invalid_argument(
      call, "asked for " + std::to_string(where.threads) + " threads; pass 1 or more, or 0 for the default");
}

/// Follows an index that is known to be good.
template <view Values>
struct look_up {
  Values values;

  template <class Index>
  auto operator()(Index index) const {
    return values[static_cast<int64_t>(index)];
  }
};

/// Gives a bad index's place, and `none_bad` for a good one.
struct place_if_bad {
  static constexpr int64_t none_bad = highest<int64_t>();
  int64_t limit;

  template <class Index>
  int64_t operator()(Index index, int64_t place) const {
    return static_cast<uint64_t>(index) < static_cast<uint64_t>(limit) ? none_bad : place;
  }
};

template <view Indices>
void check_gather(const char* call, const cpu& where, const Indices& indices, int64_t limit) {
  using numbered = zip_view<Indices, iota_view<int64_t>>;
  const transform_view<numbered, place_if_bad, int64_t> places{{{indices, {{indices.size()}, 0}}}, {limit}};
  const int64_t place = cpu_reduce(where, places, detail::bind<int64_t>(none{}, min{})).value;
  if (place == place_if_bad::none_bad) return;
  throw invalid_argument(call, "gather index " + std::to_string(indices[place]) + " at position " +
                                   std::to_string(place) + " is outside the " + std::to_string(limit) + " values");
}

/// `input` with its counts and indices checked, and so with no gathered item that could be absent.
template <view View>
auto verified(const char* call, const cpu& where, const View& input) {
  if constexpr (instance_of<View, prefix_view>) {
    if (static_cast<uint64_t>(*input.wanted) > static_cast<uint64_t>(input.size())) {
      throw invalid_argument(call, "the count is " + std::to_string(*input.wanted) + "; it must lie between 0 and " +
                                       std::to_string(input.size()));
    }
    return input;
  } else if constexpr (instance_of<View, transform_view>) {
    using function = decltype(input.function);
    static_assert(!is_device_lambda<function>,
                  "warpfold: a __device__ lambda cannot run on the CPU; make it __host__ __device__");
    auto base = verified(call, where, input.base);
    return transform_view<decltype(base), function, present_t<typename View::item>>{std::move(base), input.function};
  } else if constexpr (instance_of<View, zip_view>) {
    return detail::spread(
        [&](const auto&... bases) {
          return zip_view<decltype(verified(call, where, bases))...>{{verified(call, where, bases)...}};
        },
        input.bases);
  } else if constexpr (instance_of<View, gather_view>) {
    auto values = verified(call, where, input.values);
    auto indices = verified(call, where, input.indices);
    check_gather(call, where, indices, values.count());
    using function = look_up<decltype(values)>;
    return transform_view<decltype(indices), function, present_t<typename View::item>>{std::move(indices),
                                                                                       {std::move(values)}};
  } else {
    return input;
  }
}

}  // namespace warpfold::detail
