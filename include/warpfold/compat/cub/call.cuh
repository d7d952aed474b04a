// What every CUB-shaped call shares: its stream, its scratch, its status, and CUB's rules for types.
#pragma once

#include <cub/util_type.cuh>
#include <cuda/std/iterator>
#include <cuda/std/limits>

#include <warpfold/compat/cub/environment.cuh>

namespace warpfold::cub {

using CUB_NS_QUALIFIER::FutureValue;
using CUB_NS_QUALIFIER::KeyValuePair;
using CUB_NS_QUALIFIER::NullType;

}  // namespace warpfold::cub

namespace warpfold::detail::compat {

// These concepts tell the overloads apart. No argument satisfies two of them, so neither `nullptr` nor `0` makes a call
// ambiguous.

template <class T>
concept count = std::is_integral_v<T>;

template <class T>
concept stream_like = std::is_convertible_v<T, stream_argument> || count<T>;

template <class T>
concept iterator = !stream_like<T> && requires(T first) {
  requires !std::is_void_v<decltype(*first)> && !std::is_function_v<std::remove_reference_t<decltype(*first)>>;
};

template <class T>
concept functor = !stream_like<T> && !iterator<T>;

/// The first two arguments of CUB's two-phase form, passed in place of a resource.
struct two_phase {
  void* storage;
  size_t& bytes;
};

template <class Resource>
concept resource = !stream_like<std::remove_cvref_t<Resource>> || environment<std::remove_cvref_t<Resource>>;

inline thread_local std::string last_message;

/// Calls `body(where)`, and turns what it throws into a status.
template <class Resource, class Body>
cudaError_t run(stream_argument stream, Resource& source, const Body& body) noexcept {
  const auto failed = [](cudaError_t status, const char* message) {
    last_message = message;
    return status;
  };
  const default_float_mode mode;
  try {
    if constexpr (same<Resource, library_pool>) {
      body(gpu<environment_memory>{stream.handle(), stream.memory()});
    } else if constexpr (std::is_const_v<Resource> && !allocates_async<Resource> && !allocates_stream_first<Resource>) {
      auto copy = source;  // libcu++'s references to resources have no const members.
      body(gpu<decltype(copy)&>{stream.handle(), copy});
    } else if constexpr (!same<Resource, two_phase>) {
      body(gpu<Resource&>{stream.handle(), source});
    } else if (source.storage != nullptr) {
      scratch given{source.storage, source.bytes};
      body(gpu<scratch&>{stream.handle(), given});
    } else {
      size_t needed = 0;
      body(measure{&needed});
      source.bytes = greater<size_t>(needed, 1);  // Allocating 0 bytes gives null, which would repeat the size query.
    }
    return cudaSuccess;
  } catch (const cuda_error& failure) {
    return failed(static_cast<cudaError_t>(failure.code()), failure.what());
  } catch (const invalid_argument& failure) {
    return failed(cudaErrorInvalidValue, failure.what());
  } catch (const out_of_memory& failure) {
    return failed(cudaErrorMemoryAllocation, failure.what());
  } catch (const std::exception& failure) {
    return failed(cudaErrorUnknown, failure.what());
  } catch (...) {
    return failed(cudaErrorUnknown, "warpfold::cub: an iterator, a functor or the memory resource threw");
  }
}

/// Unlike `warpfold::range`, this asks no more of an iterator than CUB does.
template <class Iterator, class Count>
auto items(Iterator first, Count length) {
  return view_from(first, checked_count("cub", length));
}

template <class Iterator>
using value_t = std::remove_cv_t<typename cuda::std::iterator_traits<Iterator>::value_type>;

/// An output's value type, or `Otherwise` if it has none.
template <class Out, class Otherwise>
using output_value_t = CUB_NS_QUALIFIER::detail::non_void_value_t<Out, Otherwise>;

template <class Op, class Init, class Item>
using accumulator_t = std::decay_t<cuda::std::invoke_result_t<Op, Init, Item>>;

/// `op`, with the accumulator type that CUB uses when there is no init.
template <class In, class Op>
auto over_items(Op op) {
  return accumulate_as<accumulator_t<Op, value_t<In>, value_t<In>>>(op);
}

using detail::extreme;

}  // namespace warpfold::detail::compat

namespace warpfold::cub {

namespace compat = detail::compat;

/// The message of this thread's latest failed call. The text is valid until the thread's next failure.
inline const char* last_error_message() { return detail::compat::last_message.c_str(); }

}  // namespace warpfold::cub
