// The last argument of a CUB-shaped call: a stream, or one of CCCL's environments, which may also hold a memory
// resource.
#pragma once

#include <cuda/std/version>
#if CCCL_VERSION >= 3001000
#include <cuda/memory_resource>
#include <cuda/std/execution>
#include <cuda/stream>
#endif

#include <warpfold/compat/shared.hpp>

namespace warpfold::detail::compat {

template <class T>
concept plain_stream = std::is_convertible_v<const T&, cudaStream_t> ||
                       requires(const T& stream) { requires same<decltype(stream.get()), cudaStream_t>; };

#if CCCL_VERSION >= 3001000
template <class T>
concept has_stream = std::is_invocable_v<cuda::get_stream_t, const T&>;

template <class T>
concept has_resource = std::is_invocable_v<cuda::mr::get_memory_resource_t, T&>;

/// Its other properties, such as a requirement of determinism or a tuning, are ignored: no result depends on them.
template <class T>
concept environment = std::is_class_v<T> && !plain_stream<T> &&
                      (has_stream<T> || has_resource<T> || instance_of<T, cuda::std::execution::env> ||
                       instance_of<T, cuda::std::execution::prop>);
#else
template <class T>
concept environment = false;
#endif

/// The memory resource of an environment, which it borrows; or else the library's pool. One type for both keeps a call
/// from being compiled twice.
struct environment_memory {
  const void* source = nullptr;
  /// Gives `memory` back, or allocates if that is null.
  void* (*exchange)(const void* source, cudaStream_t stream, void* memory, size_t bytes, size_t alignment) = nullptr;

  void* allocate(cudaStream_t stream, size_t bytes, size_t alignment) const {
    return exchange(source, stream, nullptr, bytes, alignment);
  }
  void deallocate(cudaStream_t stream, void* memory, size_t bytes, size_t alignment) const {
    exchange(source, stream, memory, bytes, alignment);
  }
};

inline bool is_given(const environment_memory& memory) { return memory.source != nullptr; }

template <class Launch>
void lend(const cuda_launcher& call, environment_memory& memory, scratch_request request, const Launch& launch) {
  if (is_given(memory)) detail::lend(call, std::as_const(memory), request, launch);
  else detail::lend(call, library_pool{}, request, launch);
}

/// A `cudaStream_t`, a wrapper of one, or an environment. It is constructed in the caller's file, because that file's
/// compiler flags decide which stream 0 means.
class stream_argument {
 public:
  // NOLINTBEGIN(*-explicit-*)
  stream_argument(cudaStream_t stream = nullptr, default_stream zero = WARPFOLD_DEFAULT_STREAM)
      : handle_(stream == nullptr ? zero.handle : stream) {}

  template <plain_stream Stream>
    requires std::is_class_v<Stream>
  stream_argument(const Stream& stream, default_stream zero = WARPFOLD_DEFAULT_STREAM)
      : stream_argument(handle_of(stream), zero) {}

#if CCCL_VERSION >= 3001000
  template <environment Environment>
  stream_argument(const Environment& given, default_stream zero = WARPFOLD_DEFAULT_STREAM)
      : stream_argument(handle_of(given), zero) {
    if constexpr (has_resource<Environment>) memory_ = {&given, exchange<Environment>};
  }
#endif
  // NOLINTEND(*-explicit-*)

  [[nodiscard]] cudaStream_t handle() const { return handle_; }
  [[nodiscard]] environment_memory memory() const { return memory_; }

 private:
  template <class Given>
  static cudaStream_t handle_of([[maybe_unused]] const Given& given) {
    if constexpr (std::is_convertible_v<const Given&, cudaStream_t>) return given;
    else if constexpr (plain_stream<Given>) return given.get();
#if CCCL_VERSION >= 3001000
    else if constexpr (has_stream<Given>) return cuda::get_stream(given).get();
#endif
    else return nullptr;
  }

#if CCCL_VERSION >= 3001000
  template <class Environment>
  static void* exchange(const void* source, cudaStream_t stream, void* memory, size_t bytes, size_t alignment) {
    // CCCL finds a resource that is its own environment only if it is not const. Like CUB, this works on a copy of it.
    auto resource = cuda::mr::get_memory_resource(*static_cast<Environment*>(const_cast<void*>(source)));
    if (memory == nullptr) return resource.allocate(stream, bytes, alignment);
    resource.deallocate(stream, memory, bytes, alignment);
    return nullptr;
  }
#endif

  cudaStream_t handle_;
  environment_memory memory_;
};

}  // namespace warpfold::detail::compat
