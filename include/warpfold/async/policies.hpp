// Chooses a back end from an execution policy, or from the iterators alone. <warpfold/cccl.hpp> adds Thrust's policies.
#pragma once

#include <warpfold/async/order.hpp>

namespace warpfold::detail {

/// Specialised for each policy of another library, with a static `backend_of(policy)`.
template <class Policy>
struct foreign_policy {};

template <class Policy>
concept runnable = (backend<plain_t<Policy>> && !is_measure<plain_t<Policy>>) ||
                   requires(Policy& policy) { foreign_policy<plain_t<Policy>>::backend_of(policy); };

template <runnable Policy>
decltype(auto) backend_of(Policy& policy) {
  if constexpr (backend<plain_t<Policy>>) return (policy);
  else return foreign_policy<plain_t<Policy>>::backend_of(policy);
}

/// Where an iterator's items are. `any` is for iterators that compute their items, and `unknown` for those whose system
/// cannot be determined.
enum class memory_system : uint8_t { host, device, any, unknown };

template <class Iterator>
concept from_thrust = requires(Iterator first) { try_unwrap_contiguous_iterator(first); };

template <class Iterator>
inline constexpr memory_system system_of = from_thrust<Iterator> ? memory_system::unknown : memory_system::host;
template <>
inline constexpr memory_system system_of<none> = memory_system::any;

/// For an iterator, or a range.
template <class Argument>
constexpr memory_system system_of_argument() {
  if constexpr (view<plain_t<Argument>> || multi_span<plain_t<Argument>>) return memory_system::unknown;
  else if constexpr (has_ends<Argument>) return system_of<decltype(declval<Argument&>().begin())>;
  else return system_of<std::decay_t<Argument>>;
}

/// The back end for a call that names none. `PerThread` says what the calling file's default stream is.
template <bool PerThread, class Input, class Out>
auto chosen_backend() {
  using enum memory_system;
  constexpr memory_system in = system_of_argument<Input>();
  constexpr memory_system out = system_of_argument<Out>();
  static_assert(in != unknown && out != unknown,
                "warpfold: these arguments do not say where their items are; pass warpfold::cpu{} or warpfold::gpu{} "
                "first, or for Thrust's iterators include <warpfold/cccl.hpp>");
  static_assert(in == out || in == any || out == any || in == unknown || out == unknown,
                "warpfold: one of the input and the output is on the host and the other on the device; pass iterators "
                "of one system, or name the back end if it can reach both");
  if constexpr (in == host || out == host || in == unknown || out == unknown) {
    return cpu{};
  } else {
#if WARPFOLD_HAS_GPU
    return gpu<>{PerThread ? cudaStreamPerThread : cudaStreamLegacy};  // NOLINT(*-branch-clone)
#else
    static_assert(in != device && out != device, "warpfold: device iterators need a file that is compiled by nvcc");
    return cpu{};
#endif
  }
}

}  // namespace warpfold::detail
