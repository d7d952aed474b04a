// Checks a call's arguments for the CPU, which reports every bad count and index before it folds anything.
#pragma once

#include <warpfold/cpu/reduce.hpp>
#include <warpfold/fold/bind.hpp>
#include <warpfold/host/bad_places.hpp>
#include <warpfold/host/buffers.hpp>
#include <warpfold/host/driver.hpp>
#include <warpfold/host/strided.hpp>

namespace warpfold::detail {

inline void check_host_memory(const char* call, const void* address, const char* role) {
  if (!is_device_only(address)) return;
  throw invalid_argument(
      call,
      std::string(role) + " is device memory, which the CPU cannot use; pass warpfold::gpu, or copy it to the host");
}

/// Checks `where`, and that the CPU can reach each argument's memory.
template <class... Arguments>
void check_for_cpu(const char* call, const cpu& where, const named<Arguments>&... arguments) {
  if (where.threads < 0) {
    throw invalid_argument(
        call, "asked for " + std::to_string(where.threads) + " threads; pass 1 or more, or 0 for the default");
  }
  const auto reachable = [call](const void* address, const char* role) { check_host_memory(call, address, role); };
  check_buffers(call, reachable, arguments...);
}

/// Maps a bad index to its position, and a good one to `none_bad`.
struct place_if_bad {
  static constexpr int64_t none_bad = highest<int64_t>();
  int64_t limit;

  template <class Index>
  int64_t operator()(Index index, int64_t place) const {
    return is_good_index(index, limit) ? none_bad : place;
  }
};

template <view Indices>
void check_gather(const char* call, const cpu& where, const Indices& indices, int64_t limit) {
  using numbered = zip_view<Indices, iota_view<int64_t>>;
  const transform_view<numbered, place_if_bad, int64_t> places{{{indices, {{indices.size()}, 0}}}, {limit}};
  const int64_t place = cpu_reduce(where, places, detail::bind<typename decltype(places)::item>(none{}, min{})).value;
  if (place != place_if_bad::none_bad) throw_bad_index(call, place, detail::value_of(indices[place]), limit);
}

/// Checks the late counts and gather indices in `input`. In the returned view, only a mask can make an item absent.
template <view View>
auto verified(const char* call, const cpu& where, const View& input) {
  if constexpr (instance_of<View, prefix_view>) {
    check_late_count(call, *input.wanted, input.size());
    return input;
  } else if constexpr (instance_of<View, transform_view>) {
    using function = decltype(input.function);
    static_assert(!is_device_lambda<function>,
                  "warpfold: a __device__ lambda cannot run on the CPU; make it __host__ __device__");
    auto base = verified(call, where, input.base);
    return transform_view<decltype(base), function, typename View::value>{std::move(base), input.function};
  } else if constexpr (instance_of<View, zip_view>) {
    return detail::spread([&](const auto&... bases) { return detail::zipped(verified(call, where, bases)...); },
                          input.bases);
  } else if constexpr (instance_of<View, gather_view>) {
    auto values = verified(call, where, input.values);
    auto indices = verified(call, where, input.indices);
    check_gather(call, where, indices, values.count());
    using checking = choose_t<may_be_absent<typename decltype(indices)::item>, none, checked_before>;
    return gather_view<decltype(values), decltype(indices), checking>{std::move(values), std::move(indices)};
  } else if constexpr (instance_of<View, strided_view>) {
    return laid_out(verified(call, where, input.base), input.places);
  } else if constexpr (instance_of<View, slice_view>) {
    return detail::sliced(verified(call, where, input.base), input.first);
  } else {
    return input;
  }
}

}  // namespace warpfold::detail
